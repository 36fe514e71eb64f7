"""Alignment of one query with one template: the cost, the tables and every optimal path."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognizer.dtw.catalogue import step_rule
from recognizer.dtw.lanes import HALF_LANES
from recognizer.dtw.local import STRIP_HEIGHT
from recognizer.dtw.norms import (
    MAX_MAGNITUDE,
    Norm,
    as_array,
    as_floats,
    as_slices,
    describe_array,
    get_norm,
    prepare_pair,
    validate_entry,
)
from recognizer.dtw.plan import compile_plan
from recognizer.dtw.recurrence import ROW
from recognizer.dtw.rules import StepRule
from recognizer.dtw.table import align_pair, compute_layout, fill_table, trace_path
from recognizer.dtw.windows import NONE, encode_window
from recognizer.errors import SettingError

type Path = list[tuple[int, int]]
type Table = NDArray[np.float64]
type Window = str | ArrayLike  # a name, or a mask

MAX_CELLS = 100_000_000
_MAX_DENSE_CELLS = 1 << 14  # up to this size, allocating the whole table is faster than computing the window's size


class _Cells(NamedTuple):
    """The cells inside a window, in the kernels' layout."""

    rows: NDArray[Any]
    local: Table
    table: Table
    last_row: Table


@dataclass(eq=False)  # not frozen, which would add 5% to a short alignment
class Alignment:
    """The result of `align`. Indices start at 0, and the query's comes first.

    Attributes:
        cost: The minimum total of any admissible path; inf if there is none.
        distance: The cost over the rule's divisor. With open ends, only the matched part of the template counts.
        rule: The step rule.
        shape: The lengths of the query and the template.
    """

    cost: float
    distance: float
    rule: StepRule
    shape: tuple[int, int]
    _cells: _Cells = field(repr=False)
    _end: int = field(repr=False)  # the column in which the path ends
    _open_end: bool = field(repr=False)
    _offset: int = field(default=0, repr=False)  # the template slice at column 0 of `_cells`
    _first_path: NDArray[np.int64] | None = field(default=None, repr=False)  # if it has been traced already

    @property
    def path(self) -> Path:
        """One optimal path, chosen deterministically; empty if there is none."""
        query_indices, template_indices = self.path_indices.tolist()
        return list(zip(query_indices, template_indices, strict=True))

    @property
    def path_indices(self) -> NDArray[np.int64]:
        """`path` as an array of shape (2, length): the query's indices, then the template's."""
        if self._first_path is not None:
            return self._first_path
        return np.array(next(self.paths(), []), np.int64).reshape(-1, 2).T

    def paths(self) -> Iterator[Path]:
        """Yield each optimal path once. Their number can be exponential, so they are traced lazily."""
        if self.cost < np.inf:
            for path in _iterate_paths(self.rule, self._cells, self._end):
                yield [(i, j + self._offset) for i, j in path] if self._offset else path

    def matches(self) -> Iterator[Alignment]:
        """With both ends open, yield non-overlapping matches greedily, in ascending order of cost."""
        costs, is_used = self._cells.last_row.tolist(), np.zeros(len(self._cells.last_row), bool)
        ends = range(len(costs)) if self._open_end else [self._end]
        # Heap entries: (cost, end column, the cells that gave that cost, their first column).
        queue = sorted((costs[end], end, self._cells, 0) for end in ends if costs[end] < np.inf)
        while queue:
            _, end, cells, offset = heapq.heappop(queue)
            if is_used[end]:
                continue
            first = offset + _find_start_column(self.rule, cells, end - offset)
            if len(used := np.flatnonzero(is_used[first:end])):
                # A costlier path to the same end may avoid the used slices.
                offset = first + int(used[-1]) + 1
                cells = _solve_columns(self._cells, self.rule, offset, end + 1)
                if (cost := cells.last_row.item(-1)) < np.inf:
                    heapq.heappush(queue, (cost, end, cells, offset))
            else:
                is_used[first : end + 1] = True
                match = _make_alignment(self.rule, cells, first - offset, end - offset, self._open_end)
                yield replace(match, shape=self.shape, _offset=self._offset + offset)

    @cached_property
    def table(self) -> Table:
        """The minimum cost from the first cell to each cell; inf where the cell is unreachable."""
        rows, _, table, _ = self._cells
        offsets = (rows["table"] + state * rows["stride"] for state in range(len(self.rule.states)))
        tables = (_expand_to_matrix(table, rows, offset, self.shape, -self._offset) for offset in offsets)
        return reduce(np.minimum, tables)

    @cached_property
    def local(self) -> Table:
        """The distance between each pair of slices; inf outside the window."""
        rows, local, _, _ = self._cells
        return _expand_to_matrix(local, rows, rows["local"], self.shape, -self._offset)

    @cached_property
    def backward(self) -> Table:
        """The minimum cost from each cell to the end, including both, of a path that starts at that cell."""
        rule, (_, m) = self.rule, self.shape
        if rule.heuristic or rule.virtual_origin:
            raise SettingError(
                f"The rule {rule.name!r} has no backward table, since it is a heuristic or has a virtual origin. "
                "Use an exact rule, or max-run-K-augmented for max-run-K."
            )
        cells = _allocate_cells(self.local[::-1, ::-1], rule)
        rows = cells.rows
        rows["n_start_columns"][0] = m if self._open_end else 1
        rows["first"][-1] = m - self._offset - self._cells.rows["stop"][0]
        fill_table(compile_plan(rule, backward=True), *cells)
        cost_to_go = _expand_to_matrix(cells.table, rows, rows["table"], self.shape)[::-1, ::-1]
        return cost_to_go + rule.start_weight * np.nan_to_num(self.local, posinf=0)


def align(
    query: ArrayLike,
    template: ArrayLike,
    *,
    rule: str | StepRule = "basic",
    window: Window = "none",
    radius: int | None = None,
    norm: str = "l2",
    open_begin: bool = False,
    open_end: bool = False,
    entry: ArrayLike | None = None,
) -> Alignment:
    """Align a query with a template.

    Args:
        query, template: Shape (n_slices,) for numbers, or (n_slices, n_values).
        rule: A name from `STEP_RULES`, or a `StepRule`.
        window: A name from `WINDOWS`, or a boolean mask of shape (len(query), len(template)) that is True at the cells
            that a path may visit.
        radius: The radius of "band" or "sakoe-chiba", in slices.
        norm: "l1", "l2", "sqeuclidean", "linf", "cosine", or "itakura" for slices that are autocorrelations.
        open_begin, open_end: Whether the path may begin, or end, at any slice of the template. With both, the query
            is searched for in the template (subsequence DTW). The end column minimises the cost, or the distance if
            only the end is open.
        entry: The cost of starting a path at each query slice; 0 lets it start anywhere in the query.
            By default it starts at the first slice.
    """
    rule, query, template = step_rule(rule), as_slices(query, "the query"), as_slices(template, "the template")
    code, mask = _parse_window(window, radius, (len(query), len(template)))
    if mask is None and entry is None and not (open_begin or open_end):
        return _run_kernel(query, template, rule, code, get_norm(norm))
    cells = _run_kernel(query, template, rule, code, get_norm(norm), solve=False)._cells
    if mask is not None:
        _view_local_matrix(cells)[~mask] = np.inf
    return _solve(cells, rule, open_begin, open_end, entry)


def align_templates(
    query: ArrayLike,
    templates: Iterable[ArrayLike],
    *,
    rule: str | StepRule = "basic",
    window: str = "none",
    radius: int | None = None,
    norm: str = "l2",
) -> list[Alignment]:
    """Return `align(query, template)` for each template, converting the query and the options only once."""
    options = step_rule(rule), encode_window(window, radius), get_norm(norm)
    query = as_floats(as_slices(query, "the query"))
    return [
        _run_kernel(query, as_slices(template, name := f"template {index}"), *options, template_name=name)
        for index, template in enumerate(templates)
    ]


def align_matrix(
    local: ArrayLike,
    *,
    rule: str | StepRule = "basic",
    window: Window = "none",
    radius: int | None = None,
    open_begin: bool = False,
    open_end: bool = False,
    entry: ArrayLike | None = None,
) -> Alignment:
    """Run `align` on given local distances, of shape (len(query), len(template)); inf excludes a cell."""
    rule, matrix = step_rule(rule), as_array(local, "local")
    if matrix.dtype.kind not in "biuf" or matrix.ndim != 2 or not matrix.size:
        raise SettingError(
            f"Cannot use local: it {describe_array(matrix)}. Give a row of numbers for each slice of the query."
        )
    if not matrix.min() > -np.inf:
        raise SettingError("Some values of local are NaN or -inf. Give numbers, or inf to exclude a cell.")
    n, m = matrix.shape
    code, mask = _parse_window(window, radius, (n, m))
    cells = _allocate_cells(matrix, rule)
    if mask is not None:
        _view_local_matrix(cells)[~mask] = np.inf
    window_rows = np.empty(n, ROW)
    compute_layout(*code, m, 1, window_rows)
    cells.rows["first"], cells.rows["stop"] = window_rows["first"], window_rows["stop"]
    return _solve(cells, rule, open_begin, open_end, entry)


def rigid_distance(query: ArrayLike, template: ArrayLike, *, norm: str = "l2") -> float:
    """Sum the distances between slices of equal index, with the shorter sequence zero-padded (eq. 1)."""
    pair = as_slices(query, "the query"), as_slices(template, "the template")
    length = max(map(len, pair))
    first, second = (np.pad(slices, ((0, length - len(slices)), (0, 0))) for slices in pair)
    return align(first, second, window="band", radius=0, norm=norm).cost


def count_cells(n: int, m: int, *, window: Window = "none", radius: int | None = None) -> int:
    """Count the cells of an n by m table that lie inside a window."""
    code, mask = _parse_window(window, radius, (n, m))
    return compute_layout(*code, m, 1, np.empty(n, ROW))[0] if mask is None else int(mask.sum())


def _parse_window(
    window: Window, radius: int | None, shape: tuple[int, int]
) -> tuple[tuple[int, int], NDArray[np.bool_] | None]:
    if isinstance(window, str):
        return encode_window(window, radius), None
    mask = as_array(window, "the window")
    if mask.dtype != bool or mask.shape != shape:
        raise SettingError(
            f"Cannot use the window: it {describe_array(mask)}. "
            f"Give its name, or a mask of booleans of shape {shape}, True inside the window."
        )
    if radius is not None:
        raise SettingError(
            f"A mask has no radius, but radius={radius!r} was given. Omit it, or give the window by name."
        )
    return (NONE, 0), mask


def _run_kernel(
    query: NDArray[Any],
    template: NDArray[Any],
    rule: StepRule,
    window: tuple[int, int],
    norm: Norm,
    *,
    solve: bool = True,
    template_name: str = "the template",
) -> Alignment:
    """Align two arrays of slices from corner to corner. With `solve=False`, only the local distances are valid."""
    (n, query_size), (m, template_size) = query.shape, template.shape
    if norm.is_symmetric and query_size == template_size:  # nothing to prepare, and the kernel screens the values
        first, second = as_floats(query), as_floats(template)
    else:
        first, second = prepare_pair(query, template, norm, template_name)
    arrays, path = _allocate_arrays(n, m, window, len(rule.states)), np.empty((2, n + m if solve else 0), np.int64)
    length, squares = align_pair(compile_plan(rule), (*window, norm.reduction), first, second, arrays, path)
    if not squares <= MAX_MAGNITUDE**2:
        prepare_pair(query, template, norm, template_name)  # raises if any single value is out of range
    cells = _Cells(*arrays)
    cost = cells.last_row.item(-1)
    return Alignment(cost, cost / rule.compute_divisor(n, m), rule, (n, m), cells, m - 1, False, 0, path[:, :length])


def _allocate_arrays(n: int, m: int, window: tuple[int, int], n_states: int) -> tuple[Any, ...]:
    """Return the uninitialised fields of a `_Cells` as a plain tuple, which Numba types faster."""
    rows = np.empty(n, ROW)
    if n * m <= _MAX_DENSE_CELLS:
        cell_count, local_size = n * m, (n + -n % STRIP_HEIGHT) * (m + -m % HALF_LANES)
    else:
        cell_count, local_size = compute_layout(*window, m, n_states, rows)
        _check_cell_count(cell_count * n_states, (n, m), "Use a narrower window, or `distances`, which keeps no table.")
    return rows, np.empty(local_size), np.empty(m + cell_count * n_states), np.empty(m)


def _allocate_cells(matrix: NDArray[Any], rule: StepRule) -> _Cells:
    """Return unwindowed cells whose local distances are a copy of `matrix`."""
    (n, m), n_states = matrix.shape, len(rule.states)
    cells = _Cells._make(_allocate_arrays(n, m, (NONE, 0), n_states))
    compute_layout(NONE, 0, m, n_states, cells.rows)
    _view_local_matrix(cells)[:] = matrix
    return cells


def _view_local_matrix(cells: _Cells) -> Table:
    """Return the local distances of unwindowed `cells` as a 2-D view. Rows are padded to whole vectors."""
    n, m = len(cells.rows), len(cells.last_row)
    return cells.local.reshape(-1, m + -m % HALF_LANES)[:n, :m]


def _solve(cells: _Cells, rule: StepRule, open_begin: bool, open_end: bool, entry: ArrayLike | None) -> Alignment:
    rows, _, _, costs = cells
    n, m = len(rows), len(costs)
    if entry is not None:
        rows["entry"], rows["n_start_columns"] = validate_entry(entry, n), m if open_begin else 1
    elif open_begin:
        rows["n_start_columns"][0] = m
    if not (rule.may_open_vertically or open_begin):
        rows["stop"][0] = min(rows["stop"][0], 1)
    fill_table(compile_plan(rule), *cells)
    end = m - 1
    if open_end:
        end = int(np.argmin(costs if open_begin else costs / rule.compute_divisor(n, np.arange(1, m + 1))))
    first = _find_start_column(rule, cells, end) if open_begin and costs[end] < np.inf else 0
    return _make_alignment(rule, cells, first, end, open_end)


def _solve_columns(cells: _Cells, rule: StepRule, first: int, stop: int) -> _Cells:
    """Fill a new table for the paths that stay within columns `first <= j < stop` of `cells`."""
    rows = cells.rows
    part = _allocate_cells(_expand_to_matrix(cells.local, rows, rows["local"], (len(rows), stop - first), first), rule)
    part.rows["entry"] = rows["entry"]
    part.rows["n_start_columns"] = np.clip(rows["n_start_columns"] - first, 0, stop - first)
    fill_table(compile_plan(rule), *part)
    return part


def _make_alignment(rule: StepRule, cells: _Cells, first: int, end: int, open_end: bool) -> Alignment:
    cost, n, m = cells.last_row.item(end), len(cells.rows), len(cells.last_row)
    return Alignment(cost, cost / rule.compute_divisor(n, end + 1 - first), rule, (n, m), cells, end, open_end)


def _iterate_paths(rule: StepRule, cells: _Cells, end: int) -> Iterator[Path]:
    rows, local, table, _ = cells
    max_length = len(rows) + end + 1
    stack, path_buffer, seen = np.zeros((max_length + 1, 4), np.int64), np.empty((2, max_length), np.int64), set()
    while length := trace_path(compile_plan(rule), rows, local, table, end, stack, path_buffer):
        path = path_buffer[:, :length]
        if (key := path.tobytes()) not in seen:  # some rules can build one path from different moves
            seen.add(key)
            yield list(zip(*path.tolist(), strict=True))


def _find_start_column(rule: StepRule, cells: _Cells, end: int) -> int:
    return next(_iterate_paths(rule, cells, end))[0][1]


def _expand_to_matrix(
    values: Table, rows: NDArray[Any], offsets: NDArray[np.int64], shape: tuple[int, int], origin: int = 0
) -> Table:
    """Copy the stored cells into a dense matrix, whose column 0 is their column `origin`."""
    _check_cell_count(shape[0] * shape[1], shape, "Use the path, which needs no full table.")
    matrix = np.full(shape, np.inf)
    firsts, stops = np.maximum(rows["first"], origin), np.minimum(rows["stop"], origin + shape[1])
    for matrix_row, first, stop, offset in zip(matrix, firsts, stops, offsets, strict=True):
        if first < stop:
            matrix_row[first - origin : stop - origin] = values[offset + first : offset + stop]
    return matrix


def _check_cell_count(cell_count: int, shape: tuple[int, int], remedy: str) -> None:
    if cell_count > MAX_CELLS:
        raise SettingError(
            f"{shape[0]:,} by {shape[1]:,} slices need {cell_count:,} cells, and the limit is {MAX_CELLS:,} cells. "
            f"{remedy}"
        )
