"""Statistics of correct and incorrect answers. SciPy is slow to import, so it is imported lazily."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.stats import binomtest


def compute_wilson_interval(correct_count: int, total_count: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of a proportion. Unlike the normal approximation, it holds near 100%."""

    low, high = binomtest(correct_count, total_count).proportion_ci(method="wilson")
    return float(low), float(high)


def run_sign_test(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Return the two-sided p-value that two systems are equally accurate.

    Args:
        first, second: Each system's number of correct answers to each recording. With one seed, this is McNemar's
            exact test. With several, a recording still counts as one observation.
    """

    wins, losses = int((first > second).sum()), int((second > first).sum())
    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for multiple comparisons by Holm's step-down method, which SciPy lacks."""
    adjusted, running_maximum = list(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        adjusted[index] = running_maximum = max(running_maximum, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
