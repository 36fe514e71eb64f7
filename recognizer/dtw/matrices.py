"""DTW distances of many small matrices of local distances, all of one shape, with one matrix in each SIMD lane."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recognizer.dtw.catalogue import step_rule
from recognizer.dtw.jit import allocate_vectors, kernel
from recognizer.dtw.lanes import LANES
from recognizer.dtw.plan import Plan, compile_plan
from recognizer.dtw.recurrence import ROW, fill_row, find_min_state
from recognizer.dtw.rules import StepRule
from recognizer.dtw.windows import encode_window, get_column_range
from recognizer.errors import SettingError


def compute_matrix_distances(
    matrices: NDArray[np.float32], *, rule: str | StepRule = "basic", window: str = "none", radius: int | None = None
) -> NDArray[np.float32]:
    """Compute `align_matrix(matrix).distance` for each matrix, in float32.

    Args:
        matrices: Shape (n_matrices, query_length, template_length). The values are not checked for NaN. Cells outside
            the window are never read, so they may be uninitialised.
        rule, window, radius: As in `align`, with the window given by name.

    Returns:
        Shape (n_matrices,); inf where there is no path.
    """
    rule, matrices = step_rule(rule), np.ascontiguousarray(matrices, np.float32)
    if matrices.ndim != 3 or 0 in matrices.shape[1:]:
        raise SettingError(
            f"matrices has shape {matrices.shape}. Give (n_matrices, query_length, template_length), with lengths >= 1."
        )
    costs = np.empty(len(matrices), np.float32)
    _compute_costs(compile_plan(rule), *encode_window(window, radius), matrices, costs)
    return costs / np.float32(rule.compute_divisor(*matrices.shape[1:]))


@kernel
def _compute_costs(plan_fields: Any, window: int, radius: int, matrices: Any, costs: Any) -> None:
    plan, (matrix_count, n, m) = Plan(*plan_fields), matrices.shape
    rows = np.empty(n, ROW)
    local, table = allocate_vectors(n * m, np.float32), allocate_vectors((1 + n * plan.n_states) * m, np.float32)
    for i in range(n):
        row = rows[i]
        row.first, row.stop = get_column_range(window, radius, i, n, m)
        row.local, row.table, row.stride = i * m, (1 + i * plan.n_states) * m, m
        row.n_start_columns, row.entry = int(i == 0), 0.0
    if not plan.may_open_vertically:
        rows[0].stop = min(rows[0].stop, 1)
    for first_matrix in range(0, matrix_count, LANES):
        for i in range(n):
            for j in range(rows[i].first, rows[i].stop):
                for lane in range(LANES):  # the last block repeats the last matrix
                    local[i * m + j, lane] = matrices[min(first_matrix + lane, matrix_count - 1), i, j]
            fill_row(plan, rows, i, local, table, None, False)
        for lane in range(min(LANES, matrix_count - first_matrix)):
            costs[first_matrix + lane] = find_min_state(plan, rows[n - 1], table, m - 1, lane)[0]
