"""A step rule flattened into the arrays that the kernels read."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.dtw.rules import D, Hop, Move, StepRule

START = -1  # the source state of a term that starts a path, from just outside the table

# One term of the recurrence: table[target](i, j) <- table[source](i - rows, j - columns) + its summands.
TERM = np.dtype([(name, np.int64) for name in ("target", "source", "rows", "columns", "first_summand", "last_summand")])
# One summand: weight * d(i - rows, j - columns).
SUMMAND = np.dtype([("rows", np.int64), ("columns", np.int64), ("weight", np.float64)])


class Plan(NamedTuple):
    terms: NDArray[Any]  # in tie-breaking order
    summands: NDArray[Any]
    n_states: int
    row_lookback: int  # the maximum `rows` of a term
    local_lookback: int  # the maximum `rows` of a summand
    column_lookback: int  # the maximum `columns` of either
    is_sequential: bool  # whether terms within a row depend on each other, and so must be applied cell by cell
    may_open_vertically: bool
    heuristic: bool
    diagonal_weight: float  # D's weight if the rule is a D of weight >= 1 with an H and a V of weight 1; else 0
    max_weight_per_slice: float  # an upper bound on a path's total weight, divided by N + M
    query_weight: int  # divisor = query_weight * N + template_weight * M
    template_weight: int


def _list_forward_terms(rule: StepRule) -> list[tuple[int, Move]]:
    start_hop = D.with_weight(rule.start_weight)
    terms = [(START, Move((start_hop,)))]
    if rule.virtual_origin:
        diagonal = [move for move in rule.blocks if move.hops[0][:2] == D[:2] and len(move.hops) > 1]
        terms += [(START, replace(move, hops=(start_hop, *move.hops[1:]))) for move in diagonal]
    return terms + [(rule.states.index(state), move) for move in rule.blocks for state in move.after or rule.states]


def _list_backward_terms(rule: StepRule) -> list[tuple[int, Move]]:
    """Reverse each move. A hop adds the distance of the cell that it leaves, so a cost omits its own cell's."""
    terms = [(START, Move((D.with_weight(0),), into=state)) for state in rule.states]
    for move in rule.blocks:
        steps, weights = [Hop(0, 0), *move.hops[::-1]], [*(hop.weight for hop in move.hops[::-1]), 0]
        hops = tuple(map(Hop.with_weight, steps, weights, strict=False))
        terms += [(rule.states.index(move.into), Move(hops, into=state)) for state in move.after or rule.states]
    return terms


@lru_cache(maxsize=128)
def compile_plan(rule: StepRule, backward: bool = False) -> tuple[Any, ...]:
    """Return the fields of a `Plan` as a plain tuple, which Numba types several times faster on each call."""
    terms, summands = [], list[Any]()
    for source, move in _list_backward_terms(rule) if backward else _list_forward_terms(rule):
        origin, visited_cells = move.get_offsets()
        summand_range = len(summands), len(summands) + len(visited_cells) - 1
        terms.append((rule.states.index(move.into), source, *origin, *summand_range))
        summands += map(tuple, visited_cells)
    term_array = np.array(terms, TERM)

    within_row = term_array[term_array["rows"] == 0]
    self_loops = within_row[within_row["source"] == within_row["target"]]
    is_separable = len(set(within_row["target"])) <= 1 and len(self_loops) <= 1
    is_separable = is_separable and bool(np.all(self_loops["first_summand"] == self_loops["last_summand"]))
    row_lookback = int(term_array["rows"].max())
    return (
        term_array,
        np.array(summands, SUMMAND),
        len(rule.states),
        row_lookback,
        max(rows for rows, _, _ in summands),
        int(term_array["columns"].max()),
        not is_separable,
        bool(rule.may_open_vertically),
        bool(rule.heuristic),
        _get_diagonal_weight(term_array[term_array["source"] != START], summands),
        float(max(rule.start_weight / 2, *(hop.weight / sum(hop[:2]) for move in rule.blocks for hop in move.hops))),
        *rule.length_weights,
    )


def _get_diagonal_weight(terms: NDArray[Any], summands: list[Any]) -> float:
    weights = {
        (rows, columns): float(summands[first][2])
        for target, source, rows, columns, first, last in terms.tolist()
        if target == source == 0 and first == last and summands[first][:2] == (0, 0)
    }
    is_plain = len(terms) == 3 and weights.get((0, 1)) == weights.get((1, 0)) == 1 and weights.get((1, 1), 0) >= 1
    return weights[1, 1] if is_plain else 0.0
