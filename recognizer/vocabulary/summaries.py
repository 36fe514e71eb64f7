"""A take in a fixed 768 bytes, and two quick estimates of its distance from a query.

They only choose which takes of a large library are measured. No distance that is reported comes from here.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recognizer.dtw.jit import inlined, kernel
from recognizer.dtw.matrices import compute_matrix_distances
from recognizer.features.base import Slices
from recognizer.features.extraction import StoredSlices
from recognizer.features.learned import CUES, TONE, get_foreground
from recognizer.features.weights import normalize_rows

type Summaries = NDArray[np.int8]  # shape (PART_COUNT, VALUE_COUNT) for one take
type Estimates = NDArray[np.float32]

PART_COUNT, VALUE_COUNT = 8, 96  # the values fill whole SIMD registers
REVISION = 3  # raise this when a take would get another summary, so that libraries make theirs again

# The cues and the last few deltas hardly count in a distance.
_KEPT_COLUMNS = np.r_[: CUES.start, TONE : TONE + VALUE_COUNT - CUES.start]
_SCALE = 127
_PAUSE_WEIGHT = 0.4  # the share of time that a pause is given, beside sound
_PART_CENTERS = np.arange(PART_COUNT, dtype=np.float32)[:, None] + 0.5
_OVERLAP, _BLUR = 0.4, 1.0  # standard deviations, in parts
_RADIUS = 3  # parts
_SPARE_ROWS = 1024
_MIN_ESTIMATE = 1e-3  # keeps an estimate above 0, whatever the rounding


def summarize_slices(slices: StoredSlices) -> Summaries:
    """Average `learned` slices over equal parts of their sound, and give each part the same length."""
    return _average_parts(slices.astype(np.float32), _OVERLAP)


class SummaryTable:
    """Summaries with spare rows, so that one more take copies none. No row is ever given out twice."""

    def __init__(self, count: int) -> None:
        self._rows, self._used_count = np.zeros((count + _SPARE_ROWS, PART_COUNT, VALUE_COUNT), np.int8), 0

    @property
    def filled(self) -> Summaries:
        return self._rows[: self._used_count]

    @property
    def spare_row_count(self) -> int:
        return len(self._rows) - self._used_count

    def reserve_rows(self, count: int) -> NDArray[np.int64]:
        """Return rows for the caller to fill."""
        self._used_count += count
        return np.arange(self._used_count - count, self._used_count)


class Probe:
    """A query, to be compared with summaries."""

    def __init__(self, query: StoredSlices, summaries: Summaries) -> None:
        slices, self._summaries = query.astype(np.float32), summaries
        self._sharp, self._blurred = _average_parts(slices, _OVERLAP), _average_parts(slices, _BLUR)

    def compare_linearly(self) -> Estimates:
        """Compare with every summary, part by part. The query is blurred in time, which forgives a little warping."""
        estimates = np.empty(len(self._summaries), np.float32)
        _compare_linearly(self._blurred.ravel(), self._summaries.reshape(len(estimates), -1), estimates)
        return estimates

    def compare_warped(self, rows: NDArray[np.int64]) -> Estimates:
        """Compare with some summaries by DTW of their parts, under the default step rule."""
        local = np.empty((len(rows), PART_COUNT, PART_COUNT), np.float32)
        _fill_local_distances(self._sharp, self._summaries, rows, local)
        return compute_matrix_distances(local, rule="symmetric-p0", window="band", radius=_RADIUS)


def _average_parts(slices: Slices, deviation: float) -> Summaries:
    weights = np.maximum(get_foreground(slices), _PAUSE_WEIGHT)
    positions = (weights.cumsum() - weights / 2) * (PART_COUNT / weights.sum())
    gaps = np.square((positions - _PART_CENTERS) / deviation)
    shares = np.exp((gaps.min(axis=1, keepdims=True) - gaps) / 2) * weights  # each part has a slice, however few
    return np.rint(_SCALE * normalize_rows(shares @ slices[:, _KEPT_COLUMNS])).astype(np.int8, order="C")


@inlined
def _compute_cosine_distance(first: Any, second: Any, part_count: int) -> Any:
    total = np.int32(0)
    for k in range(part_count * VALUE_COUNT):
        total = np.int32(total + np.int32(first[k]) * np.int32(second[k]))  # Numba would widen it to 64 bits
    return max(np.float32(1) - np.float32(total) * np.float32(1 / (part_count * _SCALE**2)), np.float32(_MIN_ESTIMATE))


@kernel
def _compare_linearly(query: Any, summaries: Any, estimates: Any) -> None:
    for row in range(len(estimates)):
        estimates[row] = _compute_cosine_distance(query, summaries[row], PART_COUNT)


@kernel
def _fill_local_distances(query: Any, summaries: Any, rows: Any, local: Any) -> None:
    for index in range(len(rows)):
        summary = summaries[rows[index]]
        for i in range(PART_COUNT):
            for j in range(max(0, i - _RADIUS), min(PART_COUNT, i + _RADIUS + 1)):
                local[index, i, j] = _compute_cosine_distance(query[i], summary[j], 1)
