"""The local distances by name, and validation of the input arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognizer.dtw.prediction import solve_levinson
from recognizer.errors import SettingError

type Floats = NDArray[np.float64]

# The reductions of two slices to a distance. For ONE_MINUS_DOT, the slices are first normalised to length 1.
SUM_OF_ABSOLUTES, SUM_OF_SQUARES, ROOT_OF_SQUARES, MAX_OF_ABSOLUTES, ONE_MINUS_DOT, LOG_OF_DOT = range(6)
MAX_MAGNITUDE = 1e15  # sums of squares must not overflow float32
_BLAS_THREADING_THRESHOLD = 10_000  # in values; BLAS's threads would then spin, and compete with ours


def _identity(slices: Floats) -> Floats:
    return slices


def _normalise_by_residual(autocorrelations: Floats) -> Floats:
    """Divide by the residual of the slice's own predictor. Lags above 0 occur twice in a Toeplitz matrix."""
    _, residuals = solve_levinson(autocorrelations)
    scaled: Floats = autocorrelations / residuals[:, None]
    scaled[:, 1:] *= 2
    return scaled


def _autocorrelate_predictors(autocorrelations: Floats) -> Floats:
    predictors, _ = solve_levinson(autocorrelations)
    size = predictors.shape[1]
    return np.stack([(predictors[:, : size - lag] * predictors[:, lag:]).sum(axis=1) for lag in range(size)], axis=1)


class Norm(NamedTuple):
    """A reduction, and the preprocessing of the query's and the template's slices."""

    reduction: int
    prepare_query: Callable[[Floats], Floats] = _identity
    prepare_template: Callable[[Floats], Floats] = _identity

    @property
    def is_symmetric(self) -> bool:
        return self.prepare_query is self.prepare_template


NORMS = {
    "l1": Norm(SUM_OF_ABSOLUTES),
    "l2": Norm(ROOT_OF_SQUARES),  # computed from differences: a matrix product would cancel near zero
    "sqeuclidean": Norm(SUM_OF_SQUARES),
    "linf": Norm(MAX_OF_ABSOLUTES),
    "cosine": Norm(ONE_MINUS_DOT),
    # Itakura (1975): the log of the query's residual under the template's predictor, over that under its own.
    "itakura": Norm(LOG_OF_DOT, _normalise_by_residual, _autocorrelate_predictors),
}


def get_norm(name: str) -> Norm:
    if str(name) not in NORMS:
        raise SettingError(f"There is no norm {name!r}. Choose from {', '.join(NORMS)}.")
    return NORMS[name]


def as_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """Run `np.asarray`, but reject masked values, whose mask it would discard. Ragged input gives an empty array."""
    if type(values) is np.ndarray:
        return values
    parts = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(part, np.ndarray) and np.ma.is_masked(part) for part in parts):
        raise SettingError(f"Some values of {name} are masked. Fill them in, or leave them out.")
    try:
        return np.asarray(values)
    except ValueError:
        return np.empty(0)


def describe_array(array: NDArray[Any]) -> str:
    """Describe a result of `as_array`, as the predicate of an error message."""
    return "is empty or ragged" if array.shape == (0,) else f"has shape {array.shape} and dtype {array.dtype}"


def as_slices(sequence: ArrayLike, name: str) -> NDArray[Any]:
    """Return a sequence of numbers or of vectors with the shape (n_slices, n_values)."""
    slices = as_array(sequence, name)
    if slices.dtype.kind not in "biuf" or slices.ndim not in (1, 2) or not slices.size:
        raise SettingError(
            f"Cannot use {name}: it {describe_array(slices)}. "
            "Give one or more numbers, or vectors of one size, with time on axis 0."
        )
    return slices if slices.ndim == 2 else slices[:, None]


def as_floats(slices: NDArray[Any]) -> Floats:
    """Convert to the array type that the kernels are compiled for: C-contiguous, aligned, writable float64."""
    floats = np.ascontiguousarray(slices, np.float64)
    return floats if floats.flags.behaved else floats.copy()


def validate_floats(slices: NDArray[Any], name: str) -> Floats:
    """Run `as_floats`, and reject values that are NaN or beyond `MAX_MAGNITUDE`."""
    floats = as_floats(slices)
    # The sum of squares is a sufficient test, and much faster than the maximum.
    squares = (
        np.vdot(floats, floats) if floats.size < _BLAS_THREADING_THRESHOLD else np.einsum("ij,ij->", floats, floats)
    )
    if not (squares <= MAX_MAGNITUDE**2 or np.abs(floats).max() <= MAX_MAGNITUDE):
        raise SettingError(
            f"Some values of {name} are NaN, infinite or beyond {MAX_MAGNITUDE:g}: the largest magnitude is "
            f"{np.abs(floats).max():g}. Remove or scale them."
        )
    return floats


def prepare_pair(
    query: ArrayLike, template: ArrayLike, norm: Norm, template_name: str = "the template"
) -> tuple[Floats, Floats]:
    query_slices = validate_floats(as_slices(query, "the query"), "the query")
    template_slices = validate_floats(as_slices(template, template_name), template_name)
    check_slice_sizes({query_slices.shape[1], template_slices.shape[1]})
    return norm.prepare_query(query_slices), norm.prepare_template(template_slices)


def validate_entry(entry: ArrayLike, n_slices: int) -> Floats:
    """Return the cost of starting a path at each of the query's `n_slices` slices."""
    costs = as_array(entry, "entry")
    if costs.dtype.kind not in "biuf" or costs.shape not in ((), (1,), (n_slices,)):
        raise SettingError(
            f"Cannot use entry: it {describe_array(costs)}. "
            f"Give one number, or one for each of the query's {n_slices} slices."
        )
    if not costs.min() > -np.inf:
        raise SettingError("Some values of entry are NaN or -inf. Give numbers, or inf where no path may start.")
    return np.full(n_slices, costs, np.float64)


def check_slice_sizes(sizes: set[int]) -> None:
    if len(sizes) > 1:
        formatted_sizes = " and ".join(map(str, sorted(sizes)))
        raise SettingError(f"The slices have {formatted_sizes} values. Give slices of one size, with time on axis 0.")
