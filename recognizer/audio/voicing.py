"""Voicing detection by normalized autocorrelation."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.audio.spectrum import HOP_SAMPLES

_WINDOW = np.hanning(640).astype(np.float32)  # three periods of the lowest pitch
_MAX_PERIOD = SAMPLE_RATE // 75  # excludes mains hum
_ANALYSED_FRAMES, _MIN_VOICED_FRAMES = 20, 5


def is_voiced(samples: Samples, min_correlation: float = 0.55) -> bool:
    """Return whether a sound has a pitch for longer than a click. Breath, rustle and knocks have none.

    Args:
        min_correlation: Of a voiced frame with itself one period later.
    """
    if len(samples) < len(_WINDOW):
        return False
    frames = sliding_window_view(samples, len(_WINDOW))[::HOP_SAMPLES]
    loudest_frames = frames[np.argsort(frames.var(axis=1))[-_ANALYSED_FRAMES:]]
    power = np.abs(np.fft.rfft(np.vstack([loudest_frames * _WINDOW, _WINDOW]), 1024)) ** 2
    power[:-1, :5] = 0  # rumble under 75 Hz
    correlations = np.fft.irfft(power)[:, :_MAX_PERIOD]
    correlations = correlations[:-1] / correlations[-1]  # compensates for the window's taper (Boersma 1993)
    is_past_first_zero = np.logical_or.accumulate(correlations < 0, axis=1)
    is_periodic = (correlations * is_past_first_zero).max(axis=1) > min_correlation * correlations[:, 0]
    return bool(np.count_nonzero(is_periodic) >= _MIN_VOICED_FRAMES)
