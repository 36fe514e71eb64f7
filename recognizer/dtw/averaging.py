"""The average of sequences, by DTW barycentre averaging (Petitjean, Ketterlin and Gançarski, 2011)."""

from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognizer.dtw.alignment import Window, align
from recognizer.dtw.batch import distances
from recognizer.dtw.catalogue import step_rule
from recognizer.dtw.norms import Floats, as_array, as_slices, validate_floats
from recognizer.dtw.packing import as_list, as_sequences
from recognizer.dtw.rules import StepRule
from recognizer.errors import SettingError
from recognizer.parallel import open_pool

_MAX_CANDIDATES = 64  # medoid candidates: keeps the work linear in the number of sequences
_MIN_RELATIVE_IMPROVEMENT = 1e-6  # of the total cost; a smaller one ends the iteration


def average(
    sequences: Iterable[ArrayLike],
    *,
    initial: ArrayLike | None = None,
    iterations: int = 30,
    rule: str | StepRule = "basic",
    window: Window = "none",
    radius: int | None = None,
    norm: str = "sqeuclidean",
    workers: int = 1,
) -> Floats:
    """Return the DTW barycentre of sequences of any lengths.

    Each iteration aligns the sequences with the average, and sets each slice to the mean of those aligned with it.

    Args:
        sequences: Each of shape (n_slices,) or (n_slices, n_values).
        initial: The initial estimate, which sets the length. By default, the medoid of the sequences.
        iterations: The maximum number of iterations. It stops early once the total cost no longer decreases.
        rule, window, radius, norm, workers: As in `distances`, with the average as the template.

    Returns:
        Shape (n_slices,) if the sequences are of numbers, else (n_slices, n_values).
    """
    inputs = [as_array(sequence, "a sequence") for sequence in as_list(sequences, "sequence")]
    arrays = [validate_floats(slices, f"sequence {n}") for n, slices in enumerate(as_sequences(inputs, "sequence"))]
    if not arrays:
        raise SettingError("There are no sequences to average. Give a list of one or more.")
    if not isinstance(iterations, Integral) or iterations < 0:
        raise SettingError(f"iterations is {iterations!r}. Give an integer, 0 or more.")
    options: dict[str, Any] = {"rule": step_rule(rule), "window": window, "radius": radius, "norm": norm}
    if initial is None:
        candidates = arrays[:: -(-len(arrays) // _MAX_CANDIDATES)]
    else:
        candidates = [validate_floats(as_slices(initial, "initial"), "initial")]
    divisors = options["rule"].compute_divisor(*np.ix_([len(s) for s in arrays], [len(s) for s in candidates]))
    costs = distances(arrays, candidates, workers=workers, **options) * divisors
    medoid_index = costs.sum(axis=0).argmin()
    if np.isinf(costs[:, medoid_index]).any():
        raise SettingError(
            f"No path joins sequence {costs[:, medoid_index].argmax()} to the average under "
            f"rule={options['rule'].name!r}, window={window!r}, radius={radius!r}. Use a looser constraint."
        )

    best, estimate, best_cost = candidates[medoid_index], candidates[medoid_index], np.inf
    with open_pool(threads=workers) as pool:
        for _ in range(iterations + 1):
            sums, counts, total = np.zeros_like(estimate), np.zeros((len(estimate), 1)), 0.0
            aligned = pool.map(partial(_align_to_average, template=estimate, **options), arrays)
            for slices, (cost, (rows, columns)) in zip(arrays, aligned, strict=True):
                np.add.at(sums, columns, slices[rows])
                counts[:, 0] += np.bincount(columns, minlength=len(estimate))
                total += cost
            if not total < best_cost * (1 - _MIN_RELATIVE_IMPROVEMENT):
                break
            best, best_cost = estimate, total
            estimate = np.divide(sums, counts, out=estimate.copy(), where=counts > 0)  # a jump can skip a slice
    return (best[:, 0] if inputs[0].ndim == 1 else best).copy()


def _align_to_average(query: Floats, template: Floats, **options: Any) -> tuple[float, NDArray[np.int64]]:
    alignment = align(query, template, **options)
    return alignment.cost, alignment.path_indices
