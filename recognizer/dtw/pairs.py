"""The options of a batch, and the float64 fallback that computes its distances pair by pair."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.dtw.alignment import Window, align
from recognizer.dtw.catalogue import step_rule
from recognizer.dtw.norms import ONE_MINUS_DOT, Floats, get_norm, prepare_pair
from recognizer.dtw.plan import compile_plan
from recognizer.dtw.rules import StepRule
from recognizer.dtw.wavefront import compute_pair_cost
from recognizer.dtw.windows import ITAKURA, encode_window
from recognizer.errors import SettingError
from recognizer.parallel import open_pool

_MAX_TABLE_CELLS = 4096  # up to this size, the full table is faster than the wavefront


class Options(NamedTuple):
    rule: StepRule
    window: Window
    radius: int | None
    norm: str
    workers: int
    constraint: tuple[int, int, int] | None  # (window code, radius, reduction); None for a mask

    @classmethod
    def parse(cls, rule: str | StepRule, window: Window, radius: int | None, norm: str, workers: int) -> Options:
        if not isinstance(workers, int | Integral) or workers < 1:
            raise SettingError(f"workers is {workers!r}. Give an integer, 1 or more.")
        reduction = get_norm(norm).reduction
        constraint = (*encode_window(window, radius), reduction) if isinstance(window, str) else None
        return cls(step_rule(rule), window, radius, norm, int(workers), constraint)

    def are_symmetric(self) -> bool:
        """Return whether every distance is invariant to swapping the query and the template."""
        is_symmetric_window = self.constraint is not None and self.constraint[0] != ITAKURA
        return is_symmetric_window and self.rule.is_symmetric and get_norm(self.norm).is_symmetric

    def are_reflexive(self) -> bool:
        """Return whether every sequence is at exactly 0 from itself, along the diagonal path."""
        has_diagonal_move = any(
            [hop[:2] for hop in move.hops] == [(1, 1)] and not move.after for move in self.rule.blocks
        )
        return has_diagonal_move and self.constraint is not None and self.constraint[2] < ONE_MINUS_DOT


def fill_missing_distances(
    queries: list[NDArray[Any]],
    templates: list[NDArray[Any]],
    options: Options,
    matrix: Floats,
    is_symmetric: bool = False,
) -> Floats:
    """Compute the entries of `matrix` that are NaN. If `is_symmetric`, each pair is computed once."""
    rows, columns = np.nonzero(np.triu(np.isnan(matrix)) if is_symmetric else np.isnan(matrix))
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    with open_pool(threads=max(1, min(options.workers, len(rows)))) as pool:
        matrix[rows, columns] = list(
            pool.map(lambda pair: compute_pair_distance(queries[pair[0]], templates[pair[1]], options), pairs)
        )
    if is_symmetric:
        matrix[columns, rows] = matrix[rows, columns]
    return matrix


def compute_pair_distance(query: NDArray[Any], template: NDArray[Any], options: Options) -> float:
    rule, window, radius, norm, _, constraint = options
    n, m = len(query), len(template)
    if constraint is None or n * m <= _MAX_TABLE_CELLS:
        return align(query, template, rule=rule, window=window, radius=radius, norm=norm).distance
    cost = compute_pair_cost(compile_plan(rule), constraint, *prepare_pair(query, template, get_norm(norm)))
    return float(cost / rule.compute_divisor(n, m))
