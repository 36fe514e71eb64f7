"""Distances from many queries to many templates.

They are computed in float32, with one template in each SIMD lane. A pair for which float32 is too imprecise, because
it is long or its differences are tiny relative to its values, is recomputed in float64.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognizer.dtw.alignment import Window
from recognizer.dtw.lanes import LANES
from recognizer.dtw.norms import LOG_OF_DOT, ONE_MINUS_DOT, Floats, check_slice_sizes, get_norm
from recognizer.dtw.packing import (
    Blocks,
    Indices,
    as_list,
    as_sequences,
    concatenate_sequences,
    pack_queries,
    pack_templates,
)
from recognizer.dtw.pairs import Options, compute_pair_distance, fill_missing_distances
from recognizer.dtw.plan import compile_plan
from recognizer.dtw.rules import StepRule
from recognizer.dtw.sweep import MAX_SLICES, sweep_blocks
from recognizer.errors import SettingError
from recognizer.parallel import open_pool

_MAX_UNPACKED_COUNT = 3  # with at most this many templates or pairs, most lanes of a block would be unused
_MAX_SLICES_IN_SPARSE_BLOCK = 256
_OPERATIONS_PER_TASK = 2e9  # multiply-adds, or about 0.1 s: bounds the delay of Ctrl-C with several workers
_DISTANCES_PER_BATCH = 1 << 22  # in `nearest`


class Neighbours(NamedTuple):
    """For each query, its nearest templates in order. Both have the shape (n_queries, k)."""

    indices: Indices
    distances: Floats


def distances(
    queries: Iterable[ArrayLike],
    templates: Iterable[ArrayLike] | None = None,
    *,
    rule: str | StepRule = "basic",
    window: Window = "none",
    radius: int | None = None,
    norm: str = "l2",
    workers: int = 1,
) -> Floats:
    """Compute the distance from every query to every template.

    Args:
        queries, templates: Sequences of any lengths, each of shape (n_slices,) or (n_slices, n_values). Without
            templates, the queries are compared with each other, each pair once if the options are symmetric.
        rule, window, radius, norm: As in `align`.
        workers: The number of threads.

    Returns:
        The normalised distances of `align`, to four digits at least and mostly to six; inf where there is no path.
        Shape (n_queries, n_templates).
    """
    options = Options.parse(rule, window, radius, norm, workers)
    rows, is_symmetric = as_sequences(queries, "query"), templates is None or templates is queries
    columns = as_list(rows if templates is None or is_symmetric else templates, "template")
    if len(rows) * len(columns) <= _MAX_UNPACKED_COUNT:
        return _compute_pairwise(rows, columns, options)
    packed = PackedTemplates(columns, norm=norm, copy=False)
    return packed._compute_distances(rows, options, is_symmetric=is_symmetric and options.are_symmetric())


def nearest(
    queries: Iterable[ArrayLike],
    templates: Iterable[ArrayLike],
    k: int = 1,
    *,
    rule: str | StepRule = "basic",
    window: Window = "none",
    radius: int | None = None,
    norm: str = "l2",
    workers: int = 1,
) -> Neighbours:
    """Find each query's k nearest templates: the result of a stable sort of `distances`, with early abandoning.

    Returns:
        `(indices, distances)`, each of shape (n_queries, k). A template with no path comes last, at inf.
    """
    options = Options.parse(rule, window, radius, norm, workers)
    rows = as_sequences(queries, "query")
    columns = as_list(rows if templates is queries else templates, "template")
    if len(rows) * len(columns) <= _MAX_UNPACKED_COUNT:
        return _select_nearest(_compute_pairwise(rows, columns, options), _validate_k(k, len(columns)))
    return PackedTemplates(columns, norm=norm, copy=False)._find_nearest(rows, k, options)


class PackedTemplates:
    """Templates packed once in the kernels' layout, for use with many queries.

    The original arrays are kept for recomputation in float64. With `copy=False`, the caller must not modify them.

    Attributes:
        lengths: The length of each template, in slices.
        n_values: The number of values in a slice.
        norm: The name of the norm.
    """

    def __init__(self, templates: Iterable[ArrayLike], *, norm: str = "l2", copy: bool = True) -> None:
        self.norm, self._norm = norm, get_norm(norm)
        self._templates = [slices.copy() if copy else slices for slices in as_sequences(templates, "template")]
        self.lengths = np.array([len(slices) for slices in self._templates], np.int64)
        self.n_values: int = self._templates[0].shape[1] if self._templates else 0
        # Differences do not depend on the origin, and one inside the data leaves them more float32 digits.
        self._zero = np.zeros(self.n_values)
        is_translation_invariant = self._templates and self._norm.reduction < ONE_MINUS_DOT
        self._origin = (
            concatenate_sequences(self._templates, [0], "template")[0] if is_translation_invariant else self._zero
        )
        # Itakura's norm suffers from cancellation, so float32 is too imprecise for most pairs.
        self._dtype = np.float64 if self._norm.reduction == LOG_OF_DOT else np.float32
        is_short = self.lengths <= (MAX_SLICES if len(self) > _MAX_UNPACKED_COUNT else _MAX_SLICES_IN_SPARSE_BLOCK)
        self._all_short = bool(is_short.all())
        self._blocks = pack_templates(self._templates, np.flatnonzero(is_short), self._norm, self._origin, self._dtype)
        for index in np.flatnonzero(~is_short).tolist():
            concatenate_sequences(self._templates, [index], "template")  # validates the unpacked templates

    def __len__(self) -> int:
        return len(self.lengths)

    def distances(
        self,
        queries: Iterable[ArrayLike],
        *,
        rule: str | StepRule = "basic",
        window: Window = "none",
        radius: int | None = None,
        workers: int = 1,
    ) -> Floats:
        """Run the function `distances` on these templates."""
        options = Options.parse(rule, window, radius, self.norm, workers)
        return self._compute_distances(as_sequences(queries, "query"), options)

    def nearest(
        self,
        queries: Iterable[ArrayLike],
        k: int = 1,
        *,
        rule: str | StepRule = "basic",
        window: Window = "none",
        radius: int | None = None,
        workers: int = 1,
    ) -> Neighbours:
        """Run the function `nearest` on these templates."""
        options = Options.parse(rule, window, radius, self.norm, workers)
        return self._find_nearest(as_sequences(queries, "query"), k, options)

    @cached_property
    def exact_blocks(self) -> Blocks:
        """All the templates, in float64."""
        return pack_templates(self._templates, np.arange(len(self)), self._norm, self._zero, np.float64)

    def _find_nearest(self, queries: list[NDArray[Any]], k: int, options: Options) -> Neighbours:
        k = _validate_k(k, len(self))
        batch_size = max(1, _DISTANCES_PER_BATCH // len(self))
        pruning_k = k if k * LANES < len(self) else 0  # for a larger k, almost no block can be abandoned
        parts = [
            _select_nearest(self._compute_distances(queries[first : first + batch_size], options, k=pruning_k), k)
            for first in range(0, max(1, len(queries)), batch_size)
        ]
        return Neighbours(*map(np.concatenate, zip(*parts, strict=True)))

    def _compute_distances(
        self, queries: list[NDArray[Any]], options: Options, *, k: int = 0, is_symmetric: bool = False
    ) -> Floats:
        """Return the distance matrix. If k > 0, entries that cannot be among a row's k smallest may be inf."""
        matrix = np.full((len(queries), len(self)), np.nan)  # NaN marks an unresolved distance
        if not matrix.size:
            return matrix
        check_slice_sizes({queries[0].shape[1], self.n_values})
        if options.constraint is None or not len(self._blocks.members):
            return fill_missing_distances(queries, self._templates, options, matrix, is_symmetric)
        if not _run_sweep(queries, self._blocks, self._origin, options, (k, is_symmetric), matrix) and self._all_short:
            return matrix
        if is_symmetric and options.are_reflexive():
            np.fill_diagonal(matrix, 0)
        # One pair costs about as much as one block, so a query with many unresolved pairs is swept in float64.
        is_unresolved = np.isnan(matrix)
        retry_rows = np.flatnonzero(is_unresolved.sum(axis=1) > max(_MAX_UNPACKED_COUNT, len(self._blocks.members)))
        if len(retry_rows) and self._all_short:
            exact = np.full((len(retry_rows), len(self)), np.nan)
            _run_sweep([queries[row] for row in retry_rows], self.exact_blocks, self._zero, options, (0, False), exact)
            matrix[retry_rows] = np.where(is_unresolved[retry_rows], exact, matrix[retry_rows])
        return fill_missing_distances(queries, self._templates, options, matrix, is_symmetric)


def _compute_pairwise(queries: list[NDArray[Any]], templates: list[ArrayLike], options: Options) -> Floats:
    columns = as_sequences(templates, "template")
    if len(queries) == len(columns) == 1:
        return np.array([[compute_pair_distance(queries[0], columns[0], options)]])
    return fill_missing_distances(queries, columns, options, np.full((len(queries), len(columns)), np.nan))


def _validate_k(k: int, n_templates: int) -> int:
    if not isinstance(k, Integral) or not 1 <= k <= n_templates:
        raise SettingError(f"k is {k!r}. Give an integer from 1 to the number of templates, {n_templates}.")
    return int(k)


def _select_nearest(matrix: Floats, k: int) -> Neighbours:
    order = matrix.argmin(axis=1)[:, None] if k == 1 else np.argsort(matrix, axis=1, kind="stable")[:, :k].copy()
    return Neighbours(order, np.take_along_axis(matrix, order, axis=1))


def _run_sweep(
    queries: list[NDArray[Any]],
    blocks: Blocks,
    origin: Floats,
    options: Options,
    selection: tuple[int, bool],
    matrix: Floats,
) -> int:
    """Run the kernel on all the workers, and return the number of distances that it left unresolved."""
    packed = pack_queries(queries, get_norm(options.norm), origin, blocks.vectors.dtype)
    operands = compile_plan(options.rule), options.constraint, tuple(packed), tuple(blocks)
    n_blocks = len(blocks.members)
    if options.workers == 1:
        return sweep_blocks(*operands, (0, len(queries), 0, n_blocks), selection, matrix)
    operation_count = len(packed.slices) * blocks.vectors.size
    n_tasks = max(8 * options.workers, math.ceil(operation_count / _OPERATIONS_PER_TASK))
    tasks = _split_tasks(len(queries), n_blocks, n_tasks)
    with open_pool(threads=min(options.workers, len(tasks))) as pool:
        return sum(pool.map(lambda task: sweep_blocks(*operands, task, selection, matrix), tasks))


def _split_tasks(n_queries: int, n_blocks: int, n_tasks: int) -> list[tuple[int, int, int, int]]:
    """Partition the work by queries, then by blocks if queries are too few. Long blocks go first, for balance."""
    queries, blocks = math.ceil(n_queries / n_tasks), math.ceil(n_blocks / math.ceil(n_tasks / n_queries))
    return [
        (query, min(query + queries, n_queries), block, min(block + blocks, n_blocks))
        for block in reversed(range(0, n_blocks, blocks))
        for query in range(0, n_queries, queries)
    ]
