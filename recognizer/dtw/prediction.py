"""Linear prediction from autocorrelations, for the Itakura norm and the LPC front end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recognizer.errors import SettingError


def solve_levinson(autocorrelations: NDArray[np.floating[Any]]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Solve for every slice's optimal predictor, by the Levinson-Durbin recursion.

    Args:
        autocorrelations: Lags 0 to p of each slice, shape (n_slices, p + 1).

    Returns:
        The prediction-error filters `1, a1, ..., ap`, in the same shape, and the residual energy of each.
    """
    lags = autocorrelations.astype(np.float64)
    predictors = np.zeros_like(lags)
    predictors[:, 0] = 1
    residuals = lags[:, 0].copy()
    is_valid = residuals > 0
    with np.errstate(all="ignore"):
        for order in range(1, lags.shape[1]):
            reflection = -np.einsum("ij,ij->i", predictors[:, :order], lags[:, order:0:-1]) / residuals
            predictors[:, 1 : order + 1] += reflection[:, None] * predictors[:, order - 1 :: -1]
            residuals *= 1 - reflection**2
            is_valid &= residuals > 0
    if not is_valid.all():
        raise SettingError(
            f"Slice {is_valid.argmin()} has a prediction residual <= 0. "
            "The norm 'itakura' needs slices that are autocorrelations, lags 0 to p. Use another norm."
        )
    return predictors, residuals
