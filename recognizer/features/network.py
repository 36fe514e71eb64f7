"""The acoustic network of the `learned` front end, a dilated convolution run as a stream. See docs/model-card.md.

Every stage reads a short window of the one before, so a stream keeps only the last few rows of each.
"""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.recording import SAMPLE_RATE
from recognizer.audio.spectrum import FFT_SIZE, FRAME_SAMPLES, HOP_SAMPLES

type Array = NDArray[np.float32]

BAND_COUNT, LOW_HZ, HIGH_HZ = 48, 60, 7600
PITCHES_HZ = np.geomspace(65, 520, 32)
PITCH_OCTAVES = np.log2(PITCHES_HZ / 160).astype(np.float32)
SPECTRAL_SIZE = BAND_COUNT + len(PITCHES_HZ)
PEAK_PAST_FRAMES, PEAK_FUTURE_FRAMES = 27, 3  # of 10 ms: a frame's level is relative to the loudest in this window
STEM_FRAMES = 4  # the input frames of one output row, which advances by two
SLICE_HOP = 2 * HOP_SAMPLES
# The offsets of the three rows that each residual block reads. They include 0.
TAPS = ((-1, 0, 1), (-2, 0, 2), (-1, 0, 1), (-4, -2, 0), (-2, 0, 1), (-4, -1, 0), (-10, -5, 0), (-6, -1, 0))
PAST_SLICES = -sum(taps[0] for taps in TAPS)
FUTURE_SLICES = sum(taps[-1] for taps in TAPS)
LOOK_AHEAD = FUTURE_SLICES * SLICE_HOP + PEAK_FUTURE_FRAMES * HOP_SAMPLES + FRAME_SAMPLES - HOP_SAMPLES  # samples

# The outputs: a phonetic embedding, five scalars, and the logits of `PITCHES_HZ`.
EMBEDDING_SIZE = 63
FOREGROUND, VOICING, AGREEMENT, CONCENTRATION, FILLER = range(EMBEDDING_SIZE, EMBEDDING_SIZE + 5)
OUTPUT_SIZE = FILLER + 1 + len(PITCHES_HZ)
PITCH_LOGITS = slice(FILLER + 1, OUTPUT_SIZE)
MAX_CONCENTRATION = 24  # CONCENTRATION is the logit of a share of this

_LAYERS = ["stem", *(f"{part}.{block}" for block in range(len(TAPS)) for part in ("expand", "merge")), "output"]
_PITCH_BINS = 80  # up to 2.5 kHz


@cache
def create_mel_bank(warp_factor: float = 1.0) -> Array:
    """Return triangular filters, shape (n_bins, BAND_COUNT). Training warps the frequencies below 5.5 kHz."""
    edges_hz = np.geomspace(700 + LOW_HZ, 700 + HIGH_HZ, BAND_COUNT + 2) - 700
    bins_hz = np.interp(np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE), [0, 5500, 8000], [0, 5500 * warp_factor, 8000])
    filters = [np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(BAND_COUNT)]
    return np.stack(filters, axis=1).astype(np.float32)


@cache
def create_harmonic_combs() -> Array:
    """Return a filter for each pitch that is positive on its first few harmonics and negative between them."""
    harmonic = np.arange(_PITCH_BINS)[:, None] * SAMPLE_RATE / FFT_SIZE / PITCHES_HZ
    taper = np.interp(harmonic, [0.3, 0.7, 4, 8], [0, 1, 1, 0])
    combs = taper * np.cos(2 * np.pi * harmonic)
    combs -= taper * combs.sum(axis=0) / taper.sum(axis=0)
    gains = 70 * np.maximum(1, 200 / PITCHES_HZ) ** 1.5  # a 25 ms frame resolves low harmonics poorly
    return np.array(gains * combs / np.linalg.norm(combs, axis=0), np.float32)


def compute_spectral_frames(power: Array) -> Array:
    """Reduce power spectra to mel bands, followed by the response of each harmonic comb."""
    roots = np.sqrt(np.sqrt(power[:, :_PITCH_BINS]))
    roots /= roots.sum(axis=1, keepdims=True) + 1e-12
    return np.concatenate([power @ create_mel_bank(), roots @ create_harmonic_combs()], axis=1)


def normalize_frames(frames: Array) -> Array:
    """Make spectral frames independent of the gain.

    Returns:
        For all but the first `PEAK_PAST_FRAMES + 1` and the last `PEAK_FUTURE_FRAMES` frames: each band's level
        relative to the nearby peak, the change in that peak, and the comb responses. All are in about [-2, 2].
    """
    totals, window = frames[:, :BAND_COUNT].sum(axis=1), PEAK_PAST_FRAMES + 1 + PEAK_FUTURE_FRAMES
    windows = np.ndarray((window, len(totals) - window + 1), totals.dtype, totals, strides=2 * totals.strides)
    peaks = windows.max(axis=0)[:, None] + 1e-25
    inner = frames[PEAK_PAST_FRAMES + 1 : -PEAK_FUTURE_FRAMES]
    levels = np.log(inner[:, :BAND_COUNT] / peaks[1:] + 1e-6) / 3 + 3
    log_peaks = np.log(peaks)
    peak_changes = np.maximum(np.minimum(log_peaks[1:] - log_peaks[:-1], 3), -3)
    return np.concatenate([levels, peak_changes, inner[:, BAND_COUNT:]], axis=1)


class NetworkStream:
    """Turns spectral frames into the network's outputs, a row for each two frames.

    Args:
        weights: By the names that `training.models.export_weights` gives them.
    """

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._layers = [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in _LAYERS]
        self._frames = np.zeros((PEAK_PAST_FRAMES + STEM_FRAMES - 1, SPECTRAL_SIZE), np.float32)
        self._states = [np.zeros((-taps[0], len(weights["stem.bias"])), np.float32) for taps in TAPS]

    def feed(self, frames: Array) -> Array:
        """Take more frames, and return the rows that now have their `LOOK_AHEAD`."""
        frames = np.concatenate([self._frames, frames])
        count = max(0, (len(frames) - PEAK_PAST_FRAMES - 1 - PEAK_FUTURE_FRAMES - STEM_FRAMES) // 2 + 1)
        self._frames = frames[2 * count :]
        if not count:
            return np.empty((0, OUTPUT_SIZE), np.float32)
        stem, *inner, output = self._layers
        state = _apply_linear(*stem, _gather_windows(normalize_frames(frames), tuple(range(STEM_FRAMES)), count, 2))
        for block, taps in enumerate(TAPS):
            state = np.concatenate([self._states[block], state])
            count = max(0, len(state) - (taps[-1] - taps[0]))
            self._states[block] = state[count:]
            hidden = _apply_linear(*inner[2 * block], _gather_windows(state, taps, count))
            residual = _apply_linear(*inner[2 * block + 1], np.maximum(hidden, 0, out=hidden))
            state = np.add(residual, state[-taps[0] : count - taps[0]], out=residual)
        return _apply_linear(*output, state / np.sqrt(np.vecdot(state, state) / state.shape[1] + 1e-7)[:, None])


def _apply_linear(weight: Array, bias: Array, values: Array) -> Array:
    result: Array = values.dot(weight)
    result += bias
    return result


def _gather_windows(rows: Array, taps: tuple[int, ...], count: int, step: int = 1) -> Array:
    """Concatenate the rows that each of `count` outputs reads."""
    return rows.take(_compute_row_indices(taps, count, step), axis=0).reshape(count, len(taps) * rows.shape[1])


@lru_cache(maxsize=1024)
def _compute_row_indices(taps: tuple[int, ...], count: int, step: int) -> NDArray[np.intp]:
    return np.add.outer(step * np.arange(count), np.subtract(taps, taps[0]))
