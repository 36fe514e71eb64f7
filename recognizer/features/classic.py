"""The textbook features: pre-emphasis, Hamming frames, and then mel cepstra or linear prediction.

Each frame gives one slice. There is no lifter, noise subtraction or scaling.
"""

from dataclasses import astuple

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.audio.spectrum import compute_power_spectra, create_mel_filterbank, split_into_frames
from recognizer.dtw.prediction import solve_levinson
from recognizer.features.analysis import Analysis
from recognizer.features.base import VECTOR_NORMS, Framer, Frames, Slices
from recognizer.features.cepstra import compute_deltas
from recognizer.features.lpc import compute_lpc_cepstra
from recognizer.features.mfcc import create_dct_basis

PRE_EMPHASIS = 0.97
POWER_FLOOR = 1e-10  # keeps the logarithm and the predictor of a silent frame finite
_ROUNDING_MARGIN = 1e-6  # of lag 0: keeps autocorrelations positive definite when they are rounded to float32


class ClassicFrontEnd:
    """`features` is "mfcc" or "lpc". With `autocorrelations`, the slices are those that the norm `itakura` compares."""

    def __init__(self, features: str, analysis: Analysis, *, autocorrelations: bool = False) -> None:
        self.name = f"classic {features}{'-autocorrelations' * autocorrelations}"
        self.fingerprint = f"{self.name} {astuple(analysis)}"
        self.norms: tuple[str, ...] = ("itakura",) if autocorrelations else VECTOR_NORMS
        self.hop, self._analysis = analysis.hop_length, analysis
        self.look_ahead = analysis.frame_length + 1 - self.hop  # pre-emphasis consumes one sample
        self._window = np.hamming(analysis.frame_length).astype(np.float32)
        self._compute_features = (
            self._compute_mfcc
            if features == "mfcc"
            else self._compute_normalized_autocorrelations
            if autocorrelations
            else self._compute_lpc_cepstra
        )

    def compute_slices(self, samples: Samples) -> Slices:
        """Return a slice for each whole frame of a word's samples. Less than one frame is padded with zeros."""
        if (missing_count := self.hop + self.look_ahead - len(samples)) > 0:
            samples = np.pad(samples, (0, missing_count))
        return self.slices(self._compute_frames(samples), slice(None))

    def stream(self) -> Framer:
        return Framer(self._compute_frames, self.hop + self.look_ahead, self.hop)

    def slices(self, frames: Frames, word: slice) -> Slices:
        """Apply `mean_removal` and append `compute_deltas`. Both are 0 unless the user sets them."""
        columns = [frames[word]]
        if self._analysis.mean_removal:
            columns[0] = columns[0] - self._analysis.mean_removal * columns[0].mean(axis=0)
        for _ in range(self._analysis.deltas):
            columns.append(compute_deltas(np.pad(columns[-1], [(2, 2), (0, 0)], "edge")))
        return np.hstack(columns) if len(columns) > 1 else columns[0]

    def _compute_frames(self, samples: Samples) -> Frames:
        return self._compute_features(samples[1:] - PRE_EMPHASIS * samples[:-1]).astype(np.float32, copy=False)

    def _compute_mfcc(self, samples: Samples) -> NDArray[np.floating]:
        """Power spectrum, triangular mel filters, decibels, and the orthonormal DCT-II."""
        analysis = self._analysis
        spectra = compute_power_spectra(samples, self.hop, analysis.fft_size, len(self._window), self._window)
        band_powers = spectra @ create_mel_filterbank(analysis.bands, 0, SAMPLE_RATE / 2, analysis.fft_size)
        levels_db = 10 * np.log10(np.maximum(band_powers, POWER_FLOOR))
        cepstra: Frames = levels_db @ create_dct_basis(analysis.bands, analysis.cepstra) * (2 / analysis.bands) ** 0.5
        return cepstra

    def _compute_lpc_cepstra(self, samples: Samples) -> NDArray[np.floating]:
        """The cepstrum of each frame's all-pole model, whose c0 is the logarithm of the model's gain."""
        predictors, residuals = solve_levinson(self._compute_autocorrelations(samples))
        cepstra = compute_lpc_cepstra(predictors, self._analysis.cepstra)
        cepstra[:, 0] = np.log(residuals) / 2
        return cepstra

    def _compute_normalized_autocorrelations(self, samples: Samples) -> NDArray[np.floating]:
        lags = self._compute_autocorrelations(samples)
        lags[:, 0] *= 1 + _ROUNDING_MARGIN
        return lags / lags[:, :1]

    def _compute_autocorrelations(self, samples: Samples) -> NDArray[np.float64]:
        """Return lags 0 to `order` of each windowed frame."""
        frames = split_into_frames(samples, self.hop, len(self._window), self._window).astype(np.float64)
        length = frames.shape[1]
        lags = np.stack(
            [np.vecdot(frames[:, lag:], frames[:, : length - lag]) for lag in range(self._analysis.order + 1)], axis=1
        )
        lags[:, 0] += POWER_FLOOR
        return lags
