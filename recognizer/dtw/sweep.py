"""The kernel that compares queries with blocks of `LANES` templates, keeping the latest rows in ring buffers."""

import math
from typing import Any

import numpy as np

from recognizer.dtw.jit import allocate_vectors, check_signals, inlined, kernel
from recognizer.dtw.lanes import LANES, broadcast, load, minimum, select_if_less, store
from recognizer.dtw.local import STRIP_HEIGHT, fill_strip
from recognizer.dtw.norms import ONE_MINUS_DOT, ROOT_OF_SQUARES, SUM_OF_ABSOLUTES, SUM_OF_SQUARES
from recognizer.dtw.plan import Plan
from recognizer.dtw.recurrence import ROW, compute_ring_size, fill_row, find_min_state, get_row
from recognizer.dtw.windows import NONE, get_column_range

# Each float32 addition has a relative error of up to 6e-8, and in a constant sequence these errors accumulate.
MAX_SLICES = 2048
_MAX_CELLS = 4 * MAX_SLICES**2  # for one pair: signals are checked only between pairs
# Rounding moves a slice by 6e-8 of its extent, which is a relative error of 6e-5 in a difference of this size.
_MIN_RELATIVE_DIFFERENCE = 1e-3
_MIN_EXTENT = 1e-12  # the squares of smaller differences underflow
_MIN_WEIGHT, _MAX_COST = 1e-3, 1e37  # beyond these, sums may underflow or overflow


@inlined
def _compute_precision_floor(reduction: int, size: int, extent: float, weight: float) -> float:
    """Return the cost at or below which a float32 result may be imprecise.

    Args:
        extent: The sum of the query's and the template's extents.
        weight: An upper bound on the total weight of a path.
    """
    if weight < _MIN_WEIGHT or max(1.0, weight) * size * max(1.0, extent * extent) > _MAX_COST:
        return np.inf
    min_difference = _MIN_RELATIVE_DIFFERENCE * (extent + _MIN_EXTENT)
    if reduction == SUM_OF_SQUARES:
        return weight * min_difference * min_difference
    if reduction == ONE_MINUS_DOT:  # the dot product's rounding error grows with `size`
        return weight * min_difference * max(1.0, math.sqrt(size) / 8)
    return weight * min_difference * (math.sqrt(size) if reduction == SUM_OF_ABSOLUTES else 1.0)


@inlined
def _mask_outside_windows(
    window: int, radius: int, i: int, n: int, lengths: Any, row: Any, local: Any, bounds: Any
) -> None:
    """Set to inf the local distances that are in the union of the lanes' windows, but not in their own lane's."""
    shared_first = get_column_range(window, radius, i, n, lengths[LANES - 1])[0]
    shared_stop = get_column_range(window, radius, i, n, lengths[0])[1]
    if shared_first <= row.first and shared_stop >= row.stop:
        return
    for lane in range(LANES):
        bounds[0, lane], bounds[1, lane] = get_column_range(window, radius, i, n, lengths[lane])
    for j in range(row.first, min(shared_first, row.stop)):
        store(local, row.local + j, select_if_less(j, load(bounds, 0), np.inf, load(local, row.local + j)))
    for j in range(max(shared_stop, row.first), row.stop):
        store(local, row.local + j, select_if_less(j, load(bounds, 1), load(local, row.local + j), np.inf))


@inlined
def _exceeds_limits(plan: Any, rows: Any, i: int, table: Any, limits: Any, scratch: Any) -> bool:
    """Return whether, in every lane, all partial paths after row i cost more than the lane's limit."""
    min_costs = broadcast(table, np.inf)
    for lookback in range(plan.row_lookback):
        row = get_row(rows, i - lookback)
        for state in range(plan.n_states):
            for j in range(row.first, row.stop):
                min_costs = minimum(load(table, row.table + state * row.stride + j), min_costs)
    store(scratch, 0, min_costs)
    lane = 0
    while lane < LANES and scratch[0, lane] > limits[lane]:
        lane += 1
    return lane == LANES


@inlined
def _fill_rows(plan: Any, constraint: Any, query: Any, templates: Any, lengths: Any, limits: Any, buffers: Any) -> bool:
    """Fill the rows of one query against one block. Return False if it was abandoned because of `limits`."""
    window, radius, reduction = constraint
    is_squared = reduction == ROOT_OF_SQUARES and query.shape[1] > 1
    if is_squared:
        reduction = SUM_OF_SQUARES
    rows, local, table, scratch = buffers
    n, shortest, width = len(query), lengths[0], lengths[LANES - 1]
    local_depth = compute_ring_size(STRIP_HEIGHT + plan.local_lookback)
    for i in range(n):
        if i % STRIP_HEIGHT == 0:
            can_abandon = limits[0] < np.inf and i > plan.row_lookback
            if can_abandon and _exceeds_limits(plan, rows, i - 1, table, limits, scratch):
                return False
            first = get_column_range(window, radius, i, n, shortest)[0]
            stop = get_column_range(window, radius, i + STRIP_HEIGHT - 1, n, width)[1]
            fill_strip(reduction, query, i, templates, first, stop, local, (i & (local_depth - 1)) * width, width)
        row = get_row(rows, i)
        row.first = get_column_range(window, radius, i, n, shortest)[0]
        row.stop = get_column_range(window, radius, i, n, width)[1]
        if i == 0 and not plan.may_open_vertically:
            row.stop = min(row.stop, 1)
        row.local, row.table = (i & (local_depth - 1)) * width, (1 + (i & (len(rows) - 1)) * plan.n_states) * width
        row.stride, row.n_start_columns, row.entry = width, int(i == 0), 0.0
        if window != NONE and shortest < width:
            _mask_outside_windows(window, radius, i, n, lengths, row, local, scratch)
        fill_row(plan, rows, i, local, table, None, is_squared)
    return True


@inlined
def _insert_sorted(nearest: Any, distance: float) -> None:
    """Insert `distance` into the ascending array `nearest`, and drop the largest element."""
    index = len(nearest) - 1
    while index >= 0 and distance < nearest[index]:
        nearest[index] = max(distance, nearest[index - 1]) if index else distance
        index -= 1


@kernel
def sweep_blocks(
    plan_fields: Any,
    constraint: Any,
    queries: Any,
    blocks: Any,
    task: tuple[int, int, int, int],
    selection: tuple[int, bool],
    out: Any,
) -> int:
    """Write normalised distances into `out`, of shape (n_queries, n_templates). Return the count left unwritten.

    It skips long queries, and float32 results that may be imprecise.

    Args:
        plan_fields: From `compile_plan`.
        constraint: The window's code, its radius and the norm's reduction.
        queries, blocks: The fields of a `Queries` and of a `Blocks`.
        task: `(first_query, stop_query, first_block, stop_block)`.
        selection: `(k, is_symmetric)`. If k > 0, a distance that cannot be among a query's k smallest may be written as
            inf. If `is_symmetric`, the queries are the templates, and each pair is computed once.
    """
    plan, (k, is_symmetric) = Plan(*plan_fields), selection
    slices, query_starts, query_extents = queries
    vectors, block_starts, all_members, all_lengths, extents = blocks
    first_query, stop_query, first_block, stop_block = task
    max_width, size, is_float32 = all_lengths[stop_block - 1, LANES - 1], slices.shape[1], slices.itemsize < 8
    rows = np.empty(compute_ring_size(plan.row_lookback + 1), ROW)
    local = allocate_vectors(compute_ring_size(STRIP_HEIGHT + plan.local_lookback) * max_width, vectors.dtype)
    table = allocate_vectors((1 + len(rows) * plan.n_states) * max_width, vectors.dtype)
    buffers = rows, local, table, allocate_vectors(2, vectors.dtype)
    floors, limits, nearest = np.empty(LANES), np.empty(LANES), np.empty((stop_query - first_query, k))
    for query_index in range(len(nearest)):
        for rank in range(k):
            nearest[query_index, rank] = np.inf

    unresolved_count = operation_count = 0
    for block in range(first_block, stop_block):
        templates, members, lengths = vectors[block_starts[block] :], all_members[block], all_lengths[block]
        for query_index in range(first_query, stop_query):
            query = slices[query_starts[query_index] : query_starts[query_index + 1]]
            query_nearest = nearest[query_index - first_query]
            n, width = len(query), lengths[LANES - 1]
            if is_symmetric and (n > width or (n == width and query_index > members[LANES - 1])):
                continue  # the query is a template of a later block, where the transposed pair is computed
            if (is_float32 and n > MAX_SLICES) or n * width > _MAX_CELLS:
                unresolved_count += 1
                continue
            has_end_cell = False
            for lane in range(LANES):
                extent, m = query_extents[query_index] + extents[block, lane], lengths[lane]
                first, stop = get_column_range(constraint[0], constraint[1], n - 1, n, m)
                has_end_cell |= first < stop == m
                max_weight = plan.max_weight_per_slice * (n + m)
                floors[lane] = _compute_precision_floor(constraint[2], size, extent, max_weight) if is_float32 else -1
                limit = query_nearest[k - 1] * (plan.query_weight * n + plan.template_weight * m) if k else np.inf
                limits[lane] = max(floors[lane], limit * (1 + 1e-9))  # the margin keeps ties
            is_complete = has_end_cell and _fill_rows(plan, constraint, query, templates, lengths, limits, buffers)
            for lane in range(LANES):
                m = lengths[lane]
                cost = find_min_state(plan, get_row(rows, n - 1), table, m - 1, lane)[0] if is_complete else np.inf
                if cost <= floors[lane]:
                    unresolved_count += 1
                    continue
                out[query_index, members[lane]] = distance = cost / (plan.query_weight * n + plan.template_weight * m)
                if is_symmetric:
                    out[members[lane], query_index] = distance
                if lane == 0 or members[lane] != members[lane - 1]:
                    _insert_sorted(query_nearest, distance)
            operation_count = check_signals(operation_count + n * width * (size + len(plan.summands)) * LANES // 4)
    return unresolved_count
