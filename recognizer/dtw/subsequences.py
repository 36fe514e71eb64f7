"""Subsequence DTW on a stream: the cost and the start of each template's best match that ends at each slice."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognizer.dtw.batch import PackedTemplates
from recognizer.dtw.catalogue import step_rule
from recognizer.dtw.jit import allocate_vectors, check_signals, kernel
from recognizer.dtw.lanes import LANES
from recognizer.dtw.local import STRIP_HEIGHT, fill_strip
from recognizer.dtw.norms import Floats, as_slices, check_slice_sizes, get_norm, validate_entry
from recognizer.dtw.packing import pack_queries
from recognizer.dtw.plan import Plan, compile_plan
from recognizer.dtw.recurrence import ROW, compute_ring_size, fill_row, find_min_state, get_row
from recognizer.dtw.rules import StepRule
from recognizer.errors import SettingError


class Matches(NamedTuple):
    """Each template's best match that ends at each slice. Both have the shape (n_slices, n_templates).

    Attributes:
        costs: Not normalised; inf where no match ends.
        starts: The slice at which the match began, counted from the start of the stream; -1 where there is none.
    """

    costs: Floats
    starts: NDArray[np.int64]


class Subsequences:
    """Matches packed templates against a query that arrives in chunks, with paths that may start at any slice.

    It works in float64, and its memory does not grow with the stream.
    """

    def __init__(self, templates: PackedTemplates, *, rule: str | StepRule = "basic") -> None:
        if not isinstance(templates, PackedTemplates) or not len(templates):
            problem = "is empty" if isinstance(templates, PackedTemplates) else f"has type {type(templates).__name__}"
            raise SettingError(f"templates {problem}. Pass PackedTemplates([template, ...]).")
        self._templates, self._rule, self._slice_count = templates, step_rule(rule), 0
        plan, widths = Plan(*compile_plan(self._rule)), templates.exact_blocks.lengths[:, -1]
        depth, column_count = compute_ring_size(plan.row_lookback + 1), int(widths.sum())
        local = allocate_vectors(
            (compute_ring_size(STRIP_HEIGHT + plan.local_lookback) + STRIP_HEIGHT) * column_count, np.float64
        )
        table, starts = (allocate_vectors((1 + depth * plan.n_states) * column_count, np.float64) for _ in range(2))
        self._buffers = np.zeros((len(widths), depth), ROW), local, table, starts

    def match(self, slices: ArrayLike, entry: ArrayLike = 0.0) -> Matches:
        """Consume the query's next slices, and return the best matches that end at them.

        Args:
            slices: One or more slices.
            entry: The cost of starting a path at each of them; inf forbids it.
        """
        query, norm, size = as_slices(slices, "the query"), get_norm(self._templates.norm), self._templates.n_values
        check_slice_sizes({query.shape[1], size})
        packed, costs = pack_queries([query], norm, np.zeros(size), np.float64), validate_entry(entry, len(query))
        shape = len(query), len(self._templates)
        matches, blocks = Matches(np.empty(shape), np.empty(shape, np.int64)), tuple(self._templates.exact_blocks)
        _advance_rows(
            compile_plan(self._rule),
            norm.reduction,
            packed.slices,
            costs,
            self._slice_count,
            blocks,
            self._buffers,
            *matches,
        )
        self._slice_count += len(query)
        return matches

    def feed(self, slices: ArrayLike, entry: ArrayLike = 0.0) -> Floats:
        """Run `match`, and return only the costs."""
        return self.match(slices, entry).costs


@kernel
def _advance_rows(
    plan_fields: Any,
    reduction: int,
    query: Any,
    entry: Any,
    slice_count: int,
    blocks: Any,
    buffers: Any,
    costs: Any,
    match_starts: Any,
) -> None:
    plan = Plan(*plan_fields)
    vectors, block_starts, members, lengths, _ = blocks
    all_rows, all_local, all_table, all_starts = buffers
    local_depth, depth = compute_ring_size(STRIP_HEIGHT + plan.local_lookback), all_rows.shape[1]
    column_offset = operation_count = 0
    for block in range(len(members)):
        width, templates, rows = lengths[block, LANES - 1], vectors[block_starts[block] :], all_rows[block]
        local, table_offset = (
            all_local[(local_depth + STRIP_HEIGHT) * column_offset :],
            (1 + depth * plan.n_states) * column_offset,
        )
        table, starts = all_table[table_offset:], all_starts[table_offset:]
        column_offset += width
        for k in range(len(query)):
            i = slice_count + k
            row = get_row(rows, i)
            row.first, row.stop, row.stride = 0, width if i or plan.may_open_vertically else 1, width
            row.local, row.table = (i & (local_depth - 1)) * width, (1 + (i & (depth - 1)) * plan.n_states) * width
            row.n_start_columns, row.entry = 1, entry[k]
            if k == 0 or i % STRIP_HEIGHT == 0:  # the ring buffer is padded for a strip that overruns it
                fill_strip(reduction, query, k, templates, 0, width, local, row.local, width)
            fill_row(plan, rows, i, local, table, starts, False)
            for lane in range(LANES):
                cost, index = find_min_state(plan, row, table, lengths[block, lane] - 1, lane)
                costs[k, members[block, lane]] = cost
                match_starts[k, members[block, lane]] = starts[index, lane] if cost < np.inf else -1
            operation_count = check_signals(operation_count + width * LANES * (query.shape[1] + len(plan.summands)))
