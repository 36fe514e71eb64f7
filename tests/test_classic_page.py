"""The script that writes the tables and plots of docs/classic.md."""

import re

import numpy as np

from benchmarks import classic, classic_gains
from recognizer import Clip, evaluate
from tests.sounds import ROOT, list_take_paths


def test_each_table_of_the_page_has_an_experiment_and_is_replaced_in_place(tmp_path):
    text = (ROOT / "docs" / "classic.md").read_text("utf-8")
    assert re.findall(r"<!-- table: (\w+) -->\n\|", text) == list(classic.EXPERIMENTS)
    (page := tmp_path / "page.md").write_text("<!-- table: a -->\n| old |\n\n| other |\n")
    classic.replace_table(page, "a", [["x", "y"], ["1", "2"]])
    assert page.read_text() == "<!-- table: a -->\n| x | y |\n|---|---|\n| 1 | 2 |\n\n| other |\n"


def test_the_first_and_last_steps_of_the_gains_are_the_two_modes():
    clips = [
        Clip(word, take)
        for word in ("lights on", "lights off")
        for take in list_take_paths(word) + list_take_paths(word, "bryce")
    ]
    systems = [system for *_, system in classic_gains.list_steps()]
    for system, is_classic in ((systems[0], True), (systems[-1], False)):
        result = evaluate(
            clips, classic=is_classic, takes=1, seeds=classic_gains.SEED_COUNT, rules=system.settings.rule
        )
        error_rate = classic_gains.Scorer(result.dataset).compute_error_rate(system, "same-speaker", 1)
        assert result.best.settings == system.settings and np.isclose(error_rate, 1 - result.best.accuracy)
