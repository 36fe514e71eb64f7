"""Step rules as data, from which the kernels' plans, the diagrams and the printed recurrences derive."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple

from recognizer.errors import SettingError


class Hop(NamedTuple):
    """One step of a path."""

    query: int  # slices advanced
    template: int
    weight: float = 1  # multiplies the local distance at the target cell

    def with_weight(self, weight: float) -> Hop:
        return self._replace(weight=weight)


# The paper draws the query from left to right: horizontal, diagonal, vertical, and two jumps.
H, D, V, J, K = Hop(1, 0), Hop(1, 1), Hop(0, 1), Hop(1, 2), Hop(2, 1)


@dataclass(frozen=True)
class Move:
    """A sequence of hops with a source and a target state (state augmentation)."""

    hops: tuple[Hop, ...]
    into: str = "A"  # the target state; a path starts in "A"
    after: tuple[str, ...] = ()  # the allowed source states; empty for all

    def get_offsets(self) -> tuple[tuple[int, int], list[Hop]]:
        """Return the offsets, back from the last cell, of the origin and of each visited cell with its weight."""
        rows, columns, visited_cells = 0, 0, []
        for hop in reversed(self.hops):
            visited_cells.append(Hop(rows, columns, hop.weight))
            rows, columns = rows + hop.query, columns + hop.template
        return (rows, columns), visited_cells[::-1]


@dataclass(frozen=True, eq=False)
class StepRule:
    """Defines the admissible paths and their weights.

    Attributes:
        name: The rule's name in messages.
        moves: Each is a sequence of hops, or a `Move`. On a tie, the earlier move wins.
        divide_by: The normalisation of a cost to a distance.
        start_weight: Multiplies the distance at the first cell.
        virtual_origin: Whether a move that begins diagonally may begin just outside the first cell.
        may_open_vertically: If false, the cells (0, j) with j > 0 are excluded, as in the paper's eq. 6.
        heuristic: Whether a cell discards state "A" when another state has a strictly lower cost, as Itakura's
            indicator does. Such a rule can miss the best path, or every path.
    """

    name: str
    moves: Sequence[Sequence[Hop] | Move]
    divide_by: Literal["both_lengths", "query_length", "template_length"] = "both_lengths"
    start_weight: float = 1
    virtual_origin: bool = False
    may_open_vertically: bool = True
    heuristic: bool = False

    def __post_init__(self) -> None:
        if problem := self._find_problem():
            raise SettingError(f"The rule {self.name!r} cannot be used: {problem}.")

    def _find_problem(self) -> str | None:
        try:
            hops = [hop for move in self.blocks for hop in move.hops]
        except TypeError:
            return "each move must be a sequence of Hop(query, template, weight), or a Move"
        if not self.blocks or not all(move.hops for move in self.blocks):
            return "it needs at least one move, and each move at least one hop"
        for hop in hops:
            if not all(isinstance(step, int) and step >= 0 for step in hop[:2]) or hop[:2] == (0, 0):
                return f"{hop} must advance by integers >= 0, and by at least 1 in the query or the template"
        for weight in (self.start_weight, *(hop.weight for hop in hops)):
            if not 0 <= weight < math.inf:
                return f"the weight {weight!r} must be finite and >= 0"
        if unknown := {state for move in self.blocks for state in move.after} - set(self.states):
            return f"`after` names {unknown.pop()!r}, but the states are {', '.join(self.states)}"
        if self.divide_by not in ("both_lengths", "query_length", "template_length"):
            return f"`divide_by` is {self.divide_by!r}, and must be both_lengths, query_length or template_length"
        return None

    @cached_property
    def blocks(self) -> tuple[Move, ...]:
        """The moves, all in the form of `Move`."""
        moves = (move if isinstance(move, Move) else Move(tuple(move)) for move in self.moves)
        return tuple(Move(tuple(Hop(*hop) for hop in move.hops), move.into, tuple(move.after)) for move in moves)

    @cached_property
    def states(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(["A", *(move.into for move in self.blocks)]))

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether every distance is invariant to swapping the query and the template."""
        swapped = {
            replace(move, hops=tuple(Hop(hop.template, hop.query, hop.weight) for hop in move.hops))
            for move in self.blocks
        }
        has_symmetric_options = self.divide_by == "both_lengths" and self.may_open_vertically and not self.heuristic
        return has_symmetric_options and swapped == set(self.blocks)

    @cached_property
    def length_weights(self) -> tuple[int, int]:
        """The coefficients of the query's length and the template's in the divisor."""
        return int(self.divide_by != "template_length"), int(self.divide_by != "query_length")

    def compute_divisor(self, n: Any, m: Any) -> Any:
        """Return cost / distance for a query of n slices and a template of m. Both may be arrays."""
        query_weight, template_weight = self.length_weights
        return query_weight * n + template_weight * m

    def recurrence(self) -> str:
        """Format the rule as equations, one for each state. `C` is the minimum over the states."""
        lines = []
        for state in self.states:
            terms = [term for move in self.blocks if move.into == state for term in _format_terms(move)]
            head = f"{state if len(self.states) > 1 else 'C'}(i,j) = min("
            lines.append(head + f",\n{' ' * len(head)}".join(terms) + ")")
        return "\n".join(lines)


def _format_terms(move: Move) -> list[str]:
    def format_cell(rows: int, columns: int) -> str:
        return f"(i{-rows or ''},j{-columns or ''})"

    def format_weight(weight: float) -> str:
        return "" if weight == 1 else f"{Fraction(weight).limit_denominator(1000)} "

    origin, visited_cells = move.get_offsets()
    costs = "".join(f" + {format_weight(hop.weight)}d{format_cell(*hop[:2])}" for hop in visited_cells if hop.weight)
    return [f"{state}{format_cell(*origin)}{costs}" for state in move.after or "C"]
