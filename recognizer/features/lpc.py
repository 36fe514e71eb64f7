"""Linear prediction by the autocorrelation method, as in Itakura (1975)."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognizer.dtw.prediction import solve_levinson
from recognizer.features.base import Frames, Slices
from recognizer.features.cepstra import CepstralFrontEnd, compute_emphasis_gains, convert_to_slices, create_lifter

_NOISE_FLOOR = 1e-3  # relative to the word's mean power; regularizes silent frames


@cache
def _create_lag_weights(order: int, fft_size: int) -> NDArray[np.floating]:
    # The band to 4 kHz holds the formants. In a wider one, the poles would model the recording channel.
    return np.fft.irfft(np.diag(compute_emphasis_gains(0.9, fft_size // 4 + 1)))[:, : order + 1]


def add_noise_floor(autocorrelations: Frames) -> NDArray[np.float64]:
    """Scale a word's autocorrelations to a mean power of 1, and add white noise at `_NOISE_FLOOR`."""
    lags = autocorrelations.astype(np.float64) / (autocorrelations[:, 0].mean() or 1)
    lags[:, 0] += _NOISE_FLOOR
    return lags


def compute_lpc_cepstra(predictors: NDArray[np.float64], cepstrum_count: int) -> NDArray[np.float64]:
    """Return the cepstra of all-pole filters `1 / A(z)`, shape (n_frames, n_cepstra), with c0 left at 0."""
    coefficients = np.pad(predictors, ((0, 0), (0, cepstrum_count)))
    cepstra = np.zeros((len(predictors), cepstrum_count))
    for n in range(1, cepstrum_count):
        products = cepstra[:, 1:n] * coefficients[:, n - 1 : 0 : -1]
        cepstra[:, n] = -coefficients[:, n] - products @ np.arange(1, n) / n
    return cepstra


class LpcCepstra(CepstralFrontEnd):
    """A frame is the autocorrelation, from lag 0 to the order."""

    name = "lpc"

    def get_weights(self) -> NDArray[np.floating]:
        return _create_lag_weights(self.analysis.order, self.fft_size)

    def slices(self, frames: Frames, word: slice) -> Slices:
        lags, analysis = add_noise_floor(frames[word]), self.analysis
        predictors, residuals = solve_levinson(lags)
        cepstra = compute_lpc_cepstra(predictors, analysis.cepstra)
        cepstra[:, 0] = np.log(residuals) / 2
        return convert_to_slices(
            (cepstra * create_lifter(analysis.cepstra)).astype(np.float32),
            lags[:, 0].astype(np.float32) ** 0.15,
            analysis,
        )


class LpcAutocorrelations(LpcCepstra):
    """Slices for the norm `itakura`: the autocorrelation of every second frame."""

    name = "lpc-autocorrelations"
    norms = ("itakura",)

    def slices(self, frames: Frames, word: slice) -> Slices:
        lags = add_noise_floor(frames[word])[::2]
        lags[:, 0] *= 1 + 1e-4  # keeps a pure tone's lags positive definite in float32
        return (lags / lags[:, :1]).astype(np.float32)
