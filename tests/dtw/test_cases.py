"""Expected costs, tables and paths, found by enumerating every path. In the file, null is infinite."""

import json
from pathlib import Path

import numpy as np
import pytest

from recognizer import dtw

EXPECTED = json.loads(Path(__file__).with_name("cases.json").read_text())
each_case = pytest.mark.parametrize("case", EXPECTED["cases"], ids=lambda case: case["id"])


def assert_costs_close(actual, expected):
    expected = np.array(expected, float)
    np.testing.assert_allclose(actual, np.where(np.isnan(expected), np.inf, expected), atol=1e-8, rtol=0)


@each_case
def test_costs(case):
    s, t, norm = case["s"], case["t"], case["norm"]
    assert_costs_close(dtw.rigid_distance(s, t, norm=norm), case["rigid"])
    for rule in EXPECTED["rules"]:
        windows = [{"window": window["name"], "radius": window.get("radius")} for window in EXPECTED["windows"]]
        assert_costs_close(
            [dtw.align(s, t, rule=rule, norm=norm, **window).cost for window in windows], case["cost"][rule]
        )


@each_case
def test_tables_and_paths(case):
    for rule in EXPECTED["rules"]:
        alignment = dtw.align(case["s"], case["t"], rule=rule, norm=case["norm"])
        paths = sorted([[i + 1, j + 1] for i, j in path] for path in alignment.paths())
        assert bool(paths) == (case["cost"][rule][0] is not None)
        if "path_count" in case:
            assert len(paths) == case["path_count"][rule]
        if detail := case.get("detail", {}).get(rule):
            assert paths == detail["paths"]
            assert_costs_close(alignment.table, detail["table"])
            if "backward" in detail:
                assert_costs_close(alignment.backward, detail["backward"])


def test_the_align_command_finds_a_subsequence(run):
    result = json.loads(run("align", "1 2 3", "9 1 2 2 3 9", "--open-begin", "--open-end", "--json").stdout)
    assert (result["cost"], result["path"]) == (0, [[0, 1], [1, 2], [1, 3], [2, 4]])
