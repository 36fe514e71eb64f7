"""The DTW recurrence: one row of the table, under any step rule.

A cell is a float for one alignment, or a SIMD vector for many in parallel. Only cells inside the window are stored.
`rows[i % len(rows)]` gives the layout of row i; `len(rows)` is a power of two unless `rows` holds every row.
"""

from typing import Any

import numpy as np

from recognizer.dtw.jit import inlined
from recognizer.dtw.lanes import add, add_product, broadcast, load, minimum, select_if_less, sqrt, store
from recognizer.dtw.plan import START
from recognizer.dtw.windows import get_column_range

inlined(get_column_range)  # registered here, so that importing `windows` does not import Numba

# Columns first <= j < stop exist. d(i, j) is local[local + j]; state s is table[table + s * stride + j].
# A path may start in this row at the columns j < n_start_columns, with the initial cost `entry`.
ROW = np.dtype(
    [(name, np.int64) for name in ("first", "stop", "local", "table", "stride", "n_start_columns")]
    + [("entry", np.float64)]
)


@inlined
def get_row(rows: Any, i: int) -> Any:
    return rows[i if i < len(rows) else i & (len(rows) - 1)]


@inlined
def compute_ring_size(rows: int) -> int:
    """Return the smallest power of two that is at least `rows`."""
    size = 1
    while size < rows:
        size *= 2
    return size


@inlined
def clip_columns(term: Any, summands: Any, rows: Any, i: int, first: int, stop: int) -> tuple[int, int]:
    """Clip `first, stop` to the columns for which every cell that `term` reads exists."""
    if i - term.rows < (-1 if term.source == START else 0):
        return 0, 0
    if term.source == START:
        n_start_columns = get_row(rows, i - term.rows + 1).n_start_columns
        first, stop = max(first, term.columns - 1), min(stop, term.columns - 1 + n_start_columns)
    else:
        origin = get_row(rows, i - term.rows)
        first, stop = max(first, origin.first + term.columns), min(stop, origin.stop + term.columns)
    for k in range(term.first_summand, term.last_summand + 1):
        row = get_row(rows, i - summands[k].rows)
        first, stop = max(first, row.first + summands[k].columns), min(stop, row.stop + summands[k].columns)
    return first, stop


@inlined
def _apply_term(
    term: Any, summands: Any, rows: Any, i: int, first: int, stop: int, local: Any, table: Any, starts: Any
) -> None:
    """Relax the cells of row i with one term: cell = min(cell, source cell + weighted local distances)."""
    first, stop = clip_columns(term, summands, rows, i, first, stop)
    if first >= stop:
        return
    row = get_row(rows, i)
    target = row.table + term.target * row.stride
    if term.source == START:
        source = 0
        for j in range(first, stop):
            store(table, j, get_row(rows, i - term.rows + 1).entry)
            if starts is not None:
                store(starts, j, i - term.rows + 1)
    else:
        source_row = get_row(rows, i - term.rows)
        source = source_row.table + term.source * source_row.stride - term.columns
    origin = source
    for k in range(term.first_summand, term.last_summand + 1):
        weight = summands[k].weight
        local_offset = get_row(rows, i - summands[k].rows).local - summands[k].columns
        if k < term.last_summand:
            for j in range(first, stop):
                store(table, j, add_product(load(table, source + j), load(local, local_offset + j), weight))
            source = 0
        elif source == target - 1 and starts is None:  # a loop-carried dependency: keep it in a register
            best = load(table, source + first)
            for j in range(first, stop):
                best = minimum(add_product(best, load(local, local_offset + j), weight), load(table, target + j))
                store(table, target + j, best)
        else:
            for j in range(first, stop):
                candidate = add_product(load(table, source + j), load(local, local_offset + j), weight)
                best = load(table, target + j)
                store(table, target + j, minimum(candidate, best))
                if starts is not None:
                    start = select_if_less(candidate, best, load(starts, origin + j), load(starts, target + j))
                    store(starts, target + j, start)


@inlined
def _apply_single_hops(
    diagonal_weight: float, source_row: Any, row: Any, first: int, local: Any, table: Any, is_squared: bool
) -> None:
    """Apply the three terms of a D, H, V rule in one pass. This is the fast path of the default rules."""
    best = diagonal = infinity = broadcast(table, np.inf)
    if source_row.first < first <= source_row.stop:
        diagonal = load(table, source_row.table + first - 1)
    if row.first < first:
        best = load(table, row.table + first - 1)
    source, source_stop, local_offset, target = source_row.table, source_row.stop, row.local, row.table
    for j in range(first, row.stop):
        cost, vertical = load(local, local_offset + j), load(table, source + j) if j < source_stop else infinity
        if is_squared:  # the square root unit is idle while this loop waits for `best`
            cost = sqrt(cost)
        if diagonal_weight != 1:
            diagonal = add_product(diagonal, cost, diagonal_weight - 1)
        best, diagonal = add(minimum(best, minimum(diagonal, vertical)), cost), vertical
        store(table, target + j, best)


@inlined
def fill_row(plan: Any, rows: Any, i: int, local: Any, table: Any, starts: Any, is_squared: bool) -> None:
    """Fill row i of every state, given its local distances and the previous rows.

    Args:
        table: Begins with a scratch row for partial sums. Negative columns are read, and the caller must fill them.
        starts: None, or an array in the layout of `table` for the row at which each cell's best path starts.
        is_squared: Whether row i of `local` holds the squares of the distances.
    """
    row = get_row(rows, i)
    first, stop = max(0, row.first), row.stop
    if plan.diagonal_weight and i > 0 and not row.n_start_columns and starts is None:
        _apply_single_hops(plan.diagonal_weight, get_row(rows, i - 1), row, first, local, table, is_squared)
        return
    for j in range(first, stop if is_squared else first):
        store(local, row.local + j, sqrt(load(local, row.local + j)))
    for state in range(plan.n_states):
        for j in range(first, stop):
            store(table, row.table + state * row.stride + j, np.inf)

    # Stage 0: terms from earlier rows. Stage 1: terms from other states of this row. Stage 2: self-loops.
    for stage in range(3):
        width = 1 if stage and plan.is_sequential else max(1, stop - first)
        for j in range(first, stop, width):
            for k in range(len(plan.terms)):
                term = plan.terms[k]
                is_self_loop = term.source == term.target and not plan.is_sequential
                if stage == (0 if term.rows else 2 if is_self_loop else 1):
                    _apply_term(term, plan.summands, rows, i, j, j + width, local, table, starts)

    if plan.heuristic:
        for state in range(1, plan.n_states):
            for j in range(first, stop):
                initial_state_cost = load(table, row.table + j)
                state_cost = load(table, row.table + state * row.stride + j)
                store(table, row.table + j, select_if_less(state_cost, initial_state_cost, np.inf, initial_state_cost))


@inlined
def find_min_state(plan: Any, row: Any, table: Any, j: int, lane: int) -> tuple[float, int]:
    """Return the minimum cost over the states at column j of one lane, and its index in `table`."""
    best, best_index = np.inf, 0
    for state in range(plan.n_states if row.first <= j < row.stop else 0):
        index = row.table + state * row.stride + j
        if table[index, lane] < best:
            best, best_index = table[index, lane], index
    return best, best_index
