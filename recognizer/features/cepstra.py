"""The steps that the MFCC and LPC front ends share."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.spectrum import compute_power_spectra
from recognizer.features.analysis import DEFAULT_ANALYSIS, Analysis
from recognizer.features.base import VECTOR_NORMS, Framer, Frames, Slices

_DELTA_WEIGHTS = (5, 2)  # of each order relative to the previous one, which equalizes their variances
_COSINE_BIAS = 0.4  # a constant component, which keeps the angle between two near-zero slices small


class CepstralFrontEnd(ABC):
    """A front end whose frames are weighted sums of a power spectrum."""

    name: str
    norms: tuple[str, ...] = VECTOR_NORMS

    def __init__(self, analysis: Analysis = DEFAULT_ANALYSIS) -> None:
        self.analysis = analysis
        self.frame, self.hop, self.fft_size = analysis.frame_length, analysis.hop_length, analysis.fft_size
        self.look_ahead = self.frame - self.hop

    @property
    def fingerprint(self) -> str:
        return self.analysis.format_label(self.name)

    @abstractmethod
    def get_weights(self) -> NDArray[np.floating]:
        """Return shape (n_bins, n_values), for as many of the lowest bins as are used."""

    def stream(self) -> Framer:
        weights = self.get_weights()

        def compute_frames(samples: NDArray[np.float32]) -> Frames:
            power = compute_power_spectra(samples, self.hop, self.fft_size, self.frame)
            return (power[:, : len(weights)] @ weights).astype(np.float32, copy=False)

        return Framer(compute_frames, self.frame, self.hop)


def compute_emphasis_gains(coefficient: float, bin_count: int) -> NDArray[np.float32]:
    """Return the power response of the pre-emphasis filter `1 - coefficient / z`, from 0 Hz to the Nyquist rate."""
    return (1 + coefficient**2 - 2 * coefficient * np.cos(np.linspace(0, np.pi, bin_count))).astype(np.float32)


@cache
def create_lifter(cepstrum_count: int) -> NDArray[np.float32]:
    """Return the sine lifter of length 22, or a longer one if that would zero the last cepstra."""
    length = max(22, cepstrum_count + 6)
    return (1 + length / 2 * np.sin(np.pi * np.arange(cepstrum_count) / length)).astype(np.float32)


def compute_deltas(padded: Slices) -> Slices:
    """Return regression slopes over five frames, for all frames but the first two and the last two."""
    return (2 * (padded[4:] - padded[:-4]) + padded[3:-1] - padded[1:-3]) / 10


def average_frame_pairs(frames: Slices) -> Slices:
    """Average adjacent pairs of frames, which quarters the DTW cells at about the same accuracy."""
    return (frames[:-1:2] + frames[1::2]) / 2 if len(frames) > 1 else frames


def convert_to_slices(cepstra: Slices, frame_levels: NDArray[np.float32], analysis: Analysis) -> Slices:
    """Convert a word's liftered cepstra to slices of two frames each, with deltas, scaled to unit RMS norm."""
    weights = frame_levels + 1e-9
    mean = weights @ cepstra / weights.sum()
    mean[1:] *= analysis.mean_removal  # the mean of c0 is the gain, and is always removed in full
    columns, values = [cepstra - mean], cepstra
    for weight in _DELTA_WEIGHTS[: analysis.deltas]:
        # Padding with half of the edge frames gives the same onset deltas however the recording was trimmed.
        values = weight * compute_deltas(np.concatenate([values[[0, 0]] / 2, values, values[[-1, -1]] / 2]))
        columns.append(values)
    pairs = average_frame_pairs(np.hstack(columns))
    slices = np.full((len(pairs), pairs.shape[1] + 1), _COSINE_BIAS, np.float32)
    slices[:, :-1] = pairs / (np.sqrt(np.vdot(pairs, pairs) / len(pairs)) or 1)
    return slices
