"""The named rules of Mizutani (2006), whose equation numbers are cited here, and of Sakoe & Chiba (1978)."""

import re
from dataclasses import replace
from functools import cache

from recognizer.dtw.rules import D, H, Hop, J, K, Move, StepRule, V
from recognizer.errors import SettingError


@cache
def max_run(k: int, *, augmented: bool = False) -> StepRule:
    """Allow at most k horizontal hops in a row: by stage unfolding (eq. 13), or by state augmentation (Ex. 2.6)."""
    if not augmented:
        moves = [(first, *[H] * run) for run in range(k + 1) for first in (D, V)]
        return StepRule(f"max-run-{k}", moves, virtual_origin=True)
    runs = [Move((H,), into=f"B{run + 1}", after=(f"B{run}" if run else "A",)) for run in range(k)]
    return StepRule(f"max-run-{k}-augmented", [(D,), (V,), *runs])


def _close_first_row(rule: StepRule) -> StepRule:
    return replace(rule, name=f"{rule.name}-paper", may_open_vertically=False, virtual_origin=False)


def _make_symmetric_rule(p: str, *moves: tuple[Hop, ...]) -> StepRule:
    """Weight each hop by the slices that it advances, so that every path's weights sum to N + M."""
    weighted = [[hop.with_weight(hop.query + hop.template) for hop in move] for move in moves]
    return StepRule(f"symmetric-p{p}", weighted, start_weight=2)


def _make_asymmetric_rule(p: str, *moves: tuple[Hop, ...]) -> StepRule:
    """Divide a move's query advance equally among its hops, so that every path's weights sum to N."""
    weighted = [[hop.with_weight(sum(step.query for step in move) / len(move)) for hop in move] for move in moves]
    return StepRule(f"asymmetric-p{p}", weighted, divide_by="query_length")


_SINGLE_H = Move((H,), into="B", after=("A",))
_BASIC = StepRule("basic", [(D,), (H,), (V,)])  # eq. 5
_ITAKURA_EXACT = StepRule("itakura-exact", [(D,), (J,), _SINGLE_H], divide_by="query_length")
_INDICATOR = StepRule("indicator", [(D,), (V,), _SINGLE_H], heuristic=True)  # eq. 12
# P is the minimum number of diagonal hops for each horizontal or vertical one.
_SLOPE_LIMITS: dict[str, list[tuple[Hop, ...]]] = {
    "0": [(D,), (H,), (V,)],
    "0.5": [(D,), (D, H), (D, V), (D, H, H), (D, V, V)],
    "1": [(D,), (D, H), (D, V)],
    "2": [(D,), (D, D, H), (D, D, V)],
}

STEP_RULES = {
    rule.name: rule
    for rule in (
        _BASIC,
        _close_first_row(_BASIC),
        StepRule("itakura-actions", [(D,), (H,), (J,)], divide_by="query_length"),  # Ex. 2.1
        replace(_ITAKURA_EXACT, name="itakura", heuristic=True),  # eqs. 10 and 11
        _ITAKURA_EXACT,
        _INDICATOR,
        _close_first_row(_INDICATOR),
        max_run(1),
        _close_first_row(max_run(1)),
        max_run(2),
        StepRule("slope", [(D,), (D, H), (D, V)]),  # Fig. 9(b)
        StepRule("slope-corners", [(D,), (D, H), (D, V), (V, H), (H, V)]),  # Fig. 9(a)
        StepRule("slope-exact", [(D,), Move((H,), "B", ("A", "E")), Move((V,), "E", ("A", "B"))]),  # Ex. 2.8
        StepRule("shortcut", [(D,), (J,), (K,)]),  # Fig. 9(c), eq. 14
        *(_make_symmetric_rule(p, *moves) for p, moves in _SLOPE_LIMITS.items()),
        *(_make_asymmetric_rule(p, *moves) for p, moves in _SLOPE_LIMITS.items()),
    )
}


def step_rule(rule: str | StepRule) -> StepRule:
    """Look up a rule by name: one of `STEP_RULES`, or `max-run-K` or `max-run-K-augmented` for K up to 999."""
    if isinstance(rule, StepRule):
        return rule
    if str(rule) in STEP_RULES:
        return STEP_RULES[rule]
    if run := re.fullmatch(r"max-run-([0-9]{1,3})(-augmented)?", str(rule)):
        return max_run(int(run[1]), augmented=bool(run[2]))
    raise SettingError(f"There is no rule {rule!r}. Choose from {', '.join(STEP_RULES)}, or max-run-K[-augmented].")
