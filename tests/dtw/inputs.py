"""The rules, windows and sequences that the tests share."""

import pytest

from recognizer import dtw
from recognizer.dtw import Hop, Move, StepRule

WINDOWS = [{"window": name} for name in ("none", "parallelogram", "itakura")]
WINDOWS += [{"window": name, "radius": radius} for name in ("band", "sakoe-chiba") for radius in (0, 2)]
CUSTOM_RULES = [
    StepRule("long-jumps", [[Hop(1, 1, 2)], [Hop(3, 1, 0.5)], [Hop(0, 1)], [Hop(0, 2, 1.5)]], "template_length"),
    StepRule("double-vertical", [[Hop(1, 0)], [Hop(0, 1), Hop(0, 1, 0)]]),
    StepRule("alternating", [[Hop(1, 1)], Move((Hop(0, 1),), "B", ("A",)), Move((Hop(0, 1, 3),), "A", ("B",))]),
]
RULES = [*dtw.STEP_RULES.values(), dtw.max_run(3), dtw.max_run(2, augmented=True), *CUSTOM_RULES]
each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)


def make_digits(rng, min_length, max_length):
    """Small integers force ties and add up exactly."""
    return rng.integers(0, 4, rng.integers(min_length, max_length + 1))
