"""Short-time power spectra and mel bands, in NumPy alone because librosa takes seconds to load."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.recording import SAMPLE_RATE, Samples

FRAME_SAMPLES = 400  # 25 ms
HOP_SAMPLES = 160  # 10 ms
FFT_SIZE = 512


@cache
def _create_hann_window(frame: int) -> Samples:
    return np.hanning(frame + 1)[:-1].astype(np.float32)


def split_into_frames(
    samples: Samples, hop: int = HOP_SAMPLES, frame: int = FRAME_SAMPLES, window: Samples | None = None
) -> Samples:
    """Split samples into frames under `window` (default Hann), shape (n_frames, frame). Frame k starts at k * hop."""
    frame_count = max(0, (len(samples) - frame) // hop + 1)
    samples, step = np.ascontiguousarray(samples), samples.itemsize
    frames: Samples = np.ndarray((frame_count, frame), samples.dtype, samples, strides=(hop * step, step))
    return frames * (_create_hann_window(frame) if window is None else window)


def compute_power_spectra(
    samples: Samples,
    hop: int = HOP_SAMPLES,
    fft_size: int = FFT_SIZE,
    frame: int = FRAME_SAMPLES,
    window: Samples | None = None,
) -> NDArray[np.float32]:
    """Return the power in each frame and frequency bin, shape (n_frames, fft_size // 2 + 1)."""
    frames = split_into_frames(samples, hop, frame, window)
    padded = np.zeros((len(frames), fft_size), np.float32)
    padded[:, :frame] = frames
    # NumPy's transform is several times faster when it need not pad, and a norm keeps it in float32.
    magnitudes = np.abs(np.fft.rfft(padded, norm="forward"))
    magnitudes *= fft_size
    power: NDArray[np.float32] = np.square(magnitudes, out=magnitudes)
    return power


@cache
def create_mel_filterbank(n_bands: int, low_hz: float, high_hz: float, fft_size: int = FFT_SIZE) -> NDArray[np.float32]:
    """Return triangular filters of height 1, evenly spaced on the HTK mel scale, shape (n_bins, n_bands)."""
    edges_hz = np.geomspace(700 + low_hz, 700 + high_hz, n_bands + 2) - 700
    bins_hz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)
    filters = [np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(n_bands)]
    return np.stack(filters, axis=1).astype(np.float32)
