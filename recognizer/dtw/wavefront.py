"""The kernel for the cost of one long pair: a float64 wavefront that uses every lane and stores no table.

The table is split into stripes of columns, one for each lane. Each lane lags one row behind the previous lane, so the
cells to the left of its stripe are already computed. They are copied into its halo (its negative columns), and the
recurrence runs as it does for separate tables. When the window leaves the first stripe, all shift down one lane.
"""

from typing import Any

import numpy as np

from recognizer.dtw.jit import allocate_vectors, check_signals, inlined, kernel
from recognizer.dtw.lanes import LANES, load, load_consecutive, select_if_less, shift_down, shift_up, store, subtract
from recognizer.dtw.local import allocate_zeros, fill_lanes, get_packed_size, pack_slice
from recognizer.dtw.plan import Plan
from recognizer.dtw.recurrence import ROW, compute_ring_size, fill_row, find_min_state, get_row
from recognizer.dtw.windows import get_column_range


@inlined
def _copy_halo(cells: Any, offset: int, previous: int, width: int, halo: int) -> None:
    """Fill a row's negative columns from the previous lane, which computed that row one step earlier."""
    for j in range(-halo, 0):
        store(cells, offset + j, shift_up(load(cells, previous + width + j), np.inf))


@inlined
def _shift_lanes_down(cells: Any) -> None:
    for offset in range(len(cells)):
        store(cells, offset, shift_down(load(cells, offset), np.inf))


@kernel
def compute_pair_cost(plan_fields: Any, constraint: tuple[int, int, int], query: Any, template: Any) -> float:
    """Return the minimum cost from corner to corner. `constraint` is (window code, radius, reduction)."""
    plan = Plan(*plan_fields)
    window, radius, reduction = constraint
    n, m, size, halo = len(query), len(template), get_packed_size(reduction, query.shape[1]), plan.column_lookback
    origin = allocate_zeros(size)

    # `lines` has one time series for each value of the query and for the window's two bounds. They are reversed, so
    # that one load gives each lane its row. The padding before and after has an empty window.
    line_length, row_0, max_window_width = n + 2 * LANES, n + LANES, 0
    lines, firsts, stops = allocate_zeros((size + 2) * line_length), size * line_length, (size + 1) * line_length
    for i in range(n):
        pack_slice(reduction, query, i, origin, lines, row_0 - i, line_length)
        first, stop = get_column_range(window, radius, i, n, m)
        lines[firsts + row_0 - i] = first
        lines[stops + row_0 - i] = stop if i or plan.may_open_vertically else min(stop, 1)
        max_window_width = max(max_window_width, stop - first)

    # In the worst case lane 0 holds one column of the window, and the other lanes hold the rest.
    width = max(halo, min(-(-m // LANES), -(-(max_window_width + halo) // (LANES - 1))))
    stride = halo + width
    depth, local_depth = compute_ring_size(plan.row_lookback + 1), compute_ring_size(plan.local_lookback + 1)
    stripes, slices = allocate_vectors(width * size, np.float64), allocate_vectors(size, np.float64)
    local = allocate_vectors(local_depth * stride, np.float64)
    table = allocate_vectors((1 + depth * plan.n_states) * stride, np.float64)
    rows, offsets, flat_stripes = np.empty(depth, ROW), allocate_zeros(LANES), stripes.reshape(stripes.size)
    for offset in range(len(local)):
        store(local, offset, np.inf)
    for offset in range(len(table)):
        store(table, offset, np.inf)

    first_stripe, last_stripe = 0, (m - 1) // width  # `first_stripe` is in lane 0
    loaded_stripe_count = operation_count = 0
    for step in range(n + last_stripe):
        window_first = lines[firsts + row_0 - min(step - first_stripe - 1, n - 1)]
        if first_stripe < last_stripe and window_first >= (first_stripe + 1) * width:
            first_stripe += 1
            _shift_lanes_down(stripes)
            _shift_lanes_down(local)
            _shift_lanes_down(table)
        for stripe in range(loaded_stripe_count, first_stripe + LANES):
            for j in range(width):
                column, offset = min(stripe * width + j, m - 1), j * size * LANES + stripe - first_stripe
                pack_slice(reduction, template, column, origin, flat_stripes, offset, LANES)
        if loaded_stripe_count < first_stripe + LANES:
            loaded_stripe_count = first_stripe + LANES
            for lane in range(LANES):
                offsets[lane] = (first_stripe + lane) * width
        if step - first_stripe >= n + LANES:  # the window never reaches the last stripe
            return np.inf

        row, row_offset = get_row(rows, step), row_0 - (step - first_stripe)
        row.first, row.stop, row.stride, row.n_start_columns, row.entry = -halo, width, stride, int(step == 0), 0.0
        row.local = halo + (step & (local_depth - 1)) * stride
        row.table = halo + (1 + (step & (depth - 1)) * plan.n_states) * stride
        _copy_halo(local, row.local, halo + ((step - 1) & (local_depth - 1)) * stride, width, halo)
        for state in range(plan.n_states):
            previous = halo + (1 + ((step - 1) & (depth - 1)) * plan.n_states + state) * stride
            _copy_halo(table, row.table + state * stride, previous, width, halo)

        for k in range(size):
            store(slices, k, load_consecutive(lines, k * line_length + row_offset))
        fill_lanes(reduction, slices, stripes, width, local, row.local)
        first_columns = subtract(load_consecutive(lines, firsts + row_offset), load_consecutive(offsets, 0))
        stop_columns = subtract(load_consecutive(lines, stops + row_offset), load_consecutive(offsets, 0))
        for j in range(width):
            distance = select_if_less(j, stop_columns, load(local, row.local + j), np.inf)
            store(local, row.local + j, select_if_less(j, first_columns, np.inf, distance))
        fill_row(plan, rows, step, local, table, None, False)
        operation_count = check_signals(operation_count + width * LANES * (size + len(plan.summands)))

    if last_stripe - first_stripe >= LANES:
        return np.inf
    last_row = get_row(rows, n + last_stripe - 1)
    return find_min_state(plan, last_row, table, (m - 1) % width, last_stripe - first_stripe)[0]
