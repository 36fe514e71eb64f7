"""The kernels that store the whole table of one pair, in float64, and trace paths back through it."""

from typing import Any

import numpy as np

from recognizer.dtw.jit import allocate_aligned, check_signals, inlined, kernel
from recognizer.dtw.lanes import HALF_LANES, as_half_vectors
from recognizer.dtw.local import STRIP_HEIGHT, allocate_zeros, fill_strip, get_packed_size, pack_slice, sum_squares
from recognizer.dtw.norms import ONE_MINUS_DOT
from recognizer.dtw.plan import START, Plan
from recognizer.dtw.recurrence import clip_columns, fill_row
from recognizer.dtw.windows import get_column_range

_TIE_TOLERANCE = 1e-10  # relative: sums of thirds and of square roots are inexact


@inlined
def _compute_layout(window: int, radius: int, m: int, n_states: int, rows: Any) -> tuple[int, int]:
    n = len(rows)
    cell_count = vectors = step = first_vector = 0
    for i in range(n):
        if i % STRIP_HEIGHT == 0:
            first_vector = get_column_range(window, radius, i, n, m)[0] // HALF_LANES
            stop_column = get_column_range(window, radius, i + STRIP_HEIGHT - 1, n, m)[1]
            step = max(0, -(-stop_column // HALF_LANES) - first_vector)
            vectors += STRIP_HEIGHT * step
        row = rows[i]
        row.first, row.stop = get_column_range(window, radius, i, n, m)
        row.stride = max(0, row.stop - row.first)
        row.local = (vectors - (STRIP_HEIGHT - i % STRIP_HEIGHT) * step - first_vector) * HALF_LANES
        row.table = m + cell_count * n_states - row.first
        row.n_start_columns, row.entry = int(i == 0), 0.0
        cell_count += row.stride
    return cell_count, vectors * HALF_LANES


@kernel
def compute_layout(window: int, radius: int, m: int, n_states: int, rows: Any) -> tuple[int, int]:
    """Fill `rows` with the layout of a window. Return its cell count, and the size of its array of local distances."""
    return _compute_layout(window, radius, m, n_states, rows)


@inlined
def _fill_local(reduction: int, query: Any, template: Any, rows: Any, local: Any, buffers: Any) -> None:
    """Compute the local distances in the layout of `rows`. The lanes of a vector are consecutive template slices."""
    origin, slices, packed = buffers
    n, m, size = len(query), len(template), slices.shape[1]
    for i in range(n if reduction == ONE_MINUS_DOT else 0):  # under other norms, `slices` is the query itself
        pack_slice(reduction, query, i, origin, slices[i], 0, 1)
    for j in range(m + -m % HALF_LANES):
        offset = j // HALF_LANES * size * HALF_LANES + j % HALF_LANES
        pack_slice(reduction, template, min(j, m - 1), origin, packed, offset, HALF_LANES)
    operation_count, vectors, out = 0, as_half_vectors(packed), as_half_vectors(local)
    for i in range(0, n, STRIP_HEIGHT):
        first, stop = rows[i].first // HALF_LANES, -(-rows[min(i + STRIP_HEIGHT, n) - 1].stop // HALF_LANES)
        step = (rows[i + 1].local - rows[i].local) // HALF_LANES if i + 1 < n else 0
        fill_strip(reduction, slices, i, vectors, first, stop, out, rows[i].local // HALF_LANES, step)
        operation_count = check_signals(operation_count + (stop - first) * size * HALF_LANES * STRIP_HEIGHT)


@inlined
def _get_min_cost(n_states: int, row: Any, table: Any, j: int) -> float:
    best = np.inf
    for state in range(n_states if row.first <= j < row.stop else 0):
        best = min(best, table[row.table + state * row.stride + j])
    return best


@inlined
def _fill_table(plan: Any, rows: Any, local: Any, table: Any, last_row: Any) -> None:
    operation_count = 0
    for i in range(len(rows)):
        fill_row(plan, rows, i, local, table, None, False)
        operation_count = check_signals(operation_count + rows[i].stride * len(plan.summands))
    for j in range(len(last_row)):
        last_row[j] = _get_min_cost(plan.n_states, rows[len(rows) - 1], table, j)


@kernel
def fill_table(plan_fields: Any, rows: Any, local: Any, table: Any, last_row: Any) -> None:
    """Fill `table` in the layout of `rows`, and `last_row` with the last row's minimum over the states."""
    _fill_table(Plan(*plan_fields), rows, local, table, last_row)


@inlined
def _find_next_term(plan: Any, rows: Any, local: Any, table: Any, i: int, j: int, state: int, first_term: int) -> int:
    """Return the index of the first term from `first_term` on that attains the cost of `state` at (i, j), or -1."""
    cost = table[rows[i].table + state * rows[i].stride + j]
    for term_index in range(first_term, len(plan.terms)):
        term = plan.terms[term_index]
        if term.target != state or (term.source == START and not rows[max(0, i - term.rows + 1)].n_start_columns):
            continue
        first, stop = clip_columns(term, plan.summands, rows, i, j, j + 1)
        if first >= stop:
            continue
        if term.source == START:
            candidate = rows[i - term.rows + 1].entry
        else:
            origin = rows[i - term.rows]
            candidate = table[origin.table + term.source * origin.stride + j - term.columns]
        magnitude = abs(candidate)  # the sum of absolute values, since the terms may cancel
        for k in range(term.first_summand, term.last_summand + 1):
            summand = plan.summands[k]
            weighted_distance = summand.weight * local[rows[i - summand.rows].local + j - summand.columns]
            candidate, magnitude = candidate + weighted_distance, magnitude + abs(weighted_distance)
        if candidate < np.inf and candidate <= cost + _TIE_TOLERANCE * magnitude:
            return term_index
    return -1


@inlined
def _trace_path(plan: Any, rows: Any, local: Any, table: Any, end: int, stack: Any, path: Any) -> int:
    """Write the next optimal path to column `end` of the last row. Return its length, or 0 when there are no more.

    Args:
        stack: The state of the depth-first search, shape (n + m + 1, 4): the row, column, state and term of each step
            of the previous path. `stack[0, 0]` is the depth and `stack[0, 2]` the next final state; both start at 0.
        path: Output of shape (2, n + m): the rows and the columns of the cells.
    """
    n, depth = len(rows), stack[0, 0]
    last_row_layout = rows[n - 1]
    cost = _get_min_cost(plan.n_states, last_row_layout, table, end)
    while True:
        if depth == 0:
            state = stack[0, 2]
            if state == plan.n_states:
                return 0
            stack[0, 2] += 1
            if table[last_row_layout.table + state * last_row_layout.stride + end] > cost + _TIE_TOLERANCE * abs(cost):
                continue
            depth = 1
            stack[1, 0], stack[1, 1], stack[1, 2], stack[1, 3] = n - 1, end, state, -1
        i, j = stack[depth, 0], stack[depth, 1]
        stack[depth, 3] = _find_next_term(plan, rows, local, table, i, j, stack[depth, 2], stack[depth, 3] + 1)
        if stack[depth, 3] < 0:
            depth -= 1
            continue
        term = plan.terms[stack[depth, 3]]
        if term.source == START:
            break
        depth += 1
        stack[depth, 0], stack[depth, 1] = i - term.rows, j - term.columns
        stack[depth, 2], stack[depth, 3] = term.source, -1

    stack[0, 0], length = depth, 0
    for step in range(depth, 0, -1):
        term = plan.terms[stack[step, 3]]
        for k in range(term.first_summand, term.last_summand + 1):
            path[0, length] = stack[step, 0] - plan.summands[k].rows
            path[1, length] = stack[step, 1] - plan.summands[k].columns
            length += 1
    return length


@kernel
def trace_path(plan_fields: Any, rows: Any, local: Any, table: Any, end: int, stack: Any, path: Any) -> int:
    """Call `_trace_path` from Python."""
    return _trace_path(Plan(*plan_fields), rows, local, table, end, stack, path)


@kernel
def align_pair(
    plan_fields: Any, constraint: tuple[int, int, int], query: Any, template: Any, cells: Any, path: Any
) -> tuple[int, float]:
    """Run all the steps of an alignment in one call, since for short sequences a call costs as much as a step.

    Args:
        constraint: The window's code, its radius and the norm's reduction.
        cells: The outputs `(rows, local, table, last_row)`. NumPy allocates them, since it uses huge pages.
        path: Output for the first optimal path from corner to corner, shape (2, n + m). If it is empty, only `rows`
            and `local` are filled in.

    Returns:
        The length of the path, and the sum of the squares of all input values, by which the caller validates them.
    """
    plan, (window, radius, reduction), (rows, local, table, last_row) = Plan(*plan_fields), constraint, cells
    n, m, size, length = len(query), len(template), get_packed_size(reduction, query.shape[1]), 0
    _compute_layout(window, radius, m, plan.n_states, rows)
    slices = np.empty((n, size)) if reduction == ONE_MINUS_DOT else query
    buffers = allocate_zeros(size), slices, allocate_aligned((m + HALF_LANES) * size, np.float64)
    _fill_local(reduction, query, template, rows, local, buffers)
    if path.size:
        if not plan.may_open_vertically:
            rows[0].stop = min(rows[0].stop, 1)
        _fill_table(plan, rows, local, table, last_row)
        if last_row[m - 1] < np.inf:
            stack = np.empty((n + m + 1, 4), np.int64)
            stack[0, 0] = stack[0, 2] = 0
            length = _trace_path(plan, rows, local, table, m - 1, stack, path)
    return length, sum_squares(query, query.size) + sum_squares(template, template.size)
