"""Open ends, masks, matrices, nearest neighbours and averages, against brute force."""

import itertools

import numpy as np
import pytest

from recognizer import dtw
from recognizer.dtw import batch
from recognizer.dtw.matrices import compute_matrix_distances
from recognizer.errors import SettingError
from tests.dtw import naive
from tests.dtw.inputs import RULES, WINDOWS, each_rule, make_digits

each_exact_rule = pytest.mark.parametrize("rule", [r for r in RULES if not r.heuristic], ids=lambda rule: rule.name)


@each_exact_rule
def test_a_matrix_with_negative_values_under_a_mask(rule):
    rng = np.random.default_rng(0)
    for _ in range(15):
        matrix = rng.integers(-2, 3, rng.integers(1, 6, 2))
        mask = rng.random(matrix.shape) < 0.85
        paths = list(naive.enumerate_paths(np.where(mask, matrix, np.inf), rule))
        min_cost = min((cost for _, cost in paths), default=np.inf)
        alignment = dtw.align_matrix(matrix, rule=rule, window=mask)
        assert alignment.cost == pytest.approx(min_cost)
        assert set(map(tuple, alignment.paths())) == {
            tuple(cells) for cells, cost in paths if np.isclose(cost, min_cost)
        }


@each_rule
def test_matrix_distances_agree_with_align_matrix_and_read_only_the_window(rule):
    rng = np.random.default_rng(7)
    for window, (count, n, m) in itertools.product(WINDOWS, [(35, 8, 8), (3, 5, 7), (2, 9, 3), (1, 1, 1), (0, 2, 2)]):
        matrices = rng.integers(0, 4, (count, n, m)).astype(np.float32)
        expected = [dtw.align_matrix(matrix, rule=rule, **window).distance for matrix in matrices]
        matrices[:, np.isinf(naive.compute_local_distances(np.zeros(n), np.zeros(m), **window))] = -1e9
        np.testing.assert_allclose(compute_matrix_distances(matrices, rule=rule, **window), expected, rtol=1e-6)


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_a_window_by_name_as_a_mask_and_on_a_matrix(window):
    s, t = np.random.default_rng(1).normal(size=(2, 37, 2))
    named = dtw.align(s[:30], t, **window)
    mask = np.isfinite(named.local)
    for other in dtw.align(s[:30], t, window=mask), dtw.align_matrix(dtw.align(s[:30], t).local, **window):
        np.testing.assert_array_equal(other.table, named.table)
        assert other.path == named.path
    assert dtw.count_cells(30, 37, window=mask) == dtw.count_cells(30, 37, **window)
    assert dtw.distances([s[:30]], [t] * 4, window=mask).tolist() == [[named.distance] * 4]


@pytest.mark.parametrize("rule", [r for r in RULES if not r.heuristic and r.may_open_vertically], ids=lambda r: r.name)
@pytest.mark.parametrize(("open_begin", "open_end"), [(True, True), (True, False), (False, True)])
def test_open_ends_find_the_best_part_of_the_template(rule, open_begin, open_end):
    rng = np.random.default_rng(2)
    for _ in range(4):
        s, t = rng.random(4), rng.random(8)
        spans = itertools.product(range(8) if open_begin else [0], range(1, 9) if open_end else [8])
        parts = {(a, b): dtw.align(s, t[a:b], rule=rule) for a, b in spans if a < b}
        actual = dtw.align(s, t, rule=rule, open_begin=open_begin, open_end=open_end)
        measure = "cost" if open_begin else "distance"
        assert getattr(actual, measure) == pytest.approx(min(getattr(part, measure) for part in parts.values()))
        if actual.path:
            part = parts[actual.path[0][1], actual.path[-1][1] + 1]
            assert (actual.cost, actual.distance) == pytest.approx((part.cost, part.distance))
        if open_begin and not rule.virtual_origin:
            assert actual.backward[0].min() == pytest.approx(actual.cost)


@pytest.mark.parametrize("rule", ["basic-paper", "symmetric-p0", "symmetric-p1", "slope-exact"])
@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_align_templates_returns_the_path_of_each_cost_matrix(rule, window):
    rng = np.random.default_rng(6)
    query, *templates = (rng.normal(size=(length, 9)).astype(np.float32) for length in (12, 1, 10, 12, 19))
    alignments = dtw.align_templates(query, templates, rule=rule, norm="cosine", **window)
    for template, alignment in zip(templates, alignments, strict=True):
        local = naive.compute_local_distances(query.astype(float), template.astype(float), "cosine", **window)
        expected = dtw.align_matrix(local, rule=rule)
        assert alignment.distance == pytest.approx(expected.distance)
        assert alignment.path_indices.dtype == np.int64
        assert alignment.path_indices.shape == expected.path_indices.shape == (2, len(expected.path))
        assert list(zip(*alignment.path_indices, strict=True)) == expected.path == next(alignment.paths(), [])


def test_matches_are_sorted_by_cost_and_do_not_overlap():
    series = np.full(60, 9.0)
    series[40:43], series[10:15], series[25:28] = [1, 2, 3], [1, 2, 2, 2.1, 3], [1, 2.5, 3]
    actual = list(dtw.align([1, 2, 3], series, open_begin=True, open_end=True).matches())
    spans = [(match.path[0][1], match.path[-1][1]) for match in actual]
    assert spans[:3] == [(40, 42), (10, 14), (25, 27)]
    assert [match.cost for match in actual[:3]] == pytest.approx([0, 0.1, 0.5])
    assert all(before[1] < after[0] for before, after in itertools.pairwise(sorted(spans)))


def test_a_match_is_listed_although_the_best_path_to_its_end_overlaps_another():
    matches = list(dtw.align([1, 2, 3], [1, 1, 1, 2, 3, 1], open_begin=True, open_end=True).matches())
    (last,) = [match for match in matches if match.path[-1][1] == 5]
    assert (last.path, last.cost) == ([(0, 5), (1, 5), (2, 5)], 3)
    assert (last.local[:, 5].tolist(), last.table[-1, 5], last.backward[0, 5]) == ([0, 1, 2], 3, 3)


@pytest.mark.parametrize("options", [{}, {"window": "band", "radius": 9}, {"entry": [0, 1, 2, 9]}], ids=str)
@pytest.mark.parametrize("rule", [name for name, rule in dtw.STEP_RULES.items() if not rule.heuristic])
def test_each_match_has_the_minimum_cost_among_the_unused_slices(rule, options):
    options = options | {"rule": rule, "open_begin": True, "open_end": True}

    def compute_min_cost(local, is_used):
        gap_ids = np.where(is_used, -1, is_used.cumsum())
        gaps = [np.where(gap_ids == gap_id, local, np.inf) for gap_id in set(gap_ids) - {-1}]
        return min((dtw.align_matrix(gap, **options).cost for gap in gaps), default=np.inf)

    for local in np.random.default_rng(0).integers(0, 4, (5, 4, 20)):
        is_used = np.zeros(local.shape[1], bool)
        for match in dtw.align_matrix(local, **options).matches():
            assert match.cost == pytest.approx(compute_min_cost(local, is_used))
            columns = slice(match.path[0][1], match.path[-1][1] + 1)
            assert not is_used[columns].any()
            is_used[columns] = True
        assert compute_min_cost(local, is_used) == np.inf


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize("rule", ["basic", "symmetric-p1", "itakura", "max-run-2", "slope-exact", "shortcut"])
def test_nearest_is_exactly_the_sorted_distances(rule, window):
    rng = np.random.default_rng(3)
    # Small integers give ties, and large offsets let whole blocks be abandoned.
    templates = [make_digits(rng, 10, 25) + 4 * rng.integers(8) for _ in range(300)]
    queries = [templates[7], *(make_digits(rng, 4, 30) + 4 * rng.integers(8) for _ in range(5))]
    matrix = dtw.distances(queries, templates, rule=rule, **window)
    for k, workers in ((1, 1), (3, 1), (3, 2), (300, 1)):
        indices, distances = dtw.nearest(queries, templates, k, rule=rule, workers=workers, **window)
        np.testing.assert_array_equal(indices, np.argsort(matrix, kind="stable")[:, :k])
        np.testing.assert_array_equal(distances, np.sort(matrix)[:, :k])


def test_nearest_abandons_distant_templates(monkeypatch):
    matrices, select = [], batch._select_nearest
    monkeypatch.setattr(batch, "_select_nearest", lambda matrix, k: matrices.append(matrix) or select(matrix, k))
    assert dtw.nearest([np.full(30, 0.5)], np.arange(320)[:, None] * np.ones(30)).indices == 0
    assert np.isinf(matrices[0]).mean() > 0.8


def test_nearest_of_one_template_and_for_no_query():
    assert [part.tolist() for part in dtw.nearest([[1, 2]], [[1, 4]])] == [[[0]], [[0.5]]]
    assert dtw.nearest([], [[1], [2]], 2).indices.shape == dtw.PackedTemplates([[1], [2]]).nearest([], 2)[1].shape


@pytest.mark.parametrize("k", [0, 6, 1.5, None])
def test_nearest_rejects_an_invalid_k(k):
    with pytest.raises(SettingError, match=f"k is {k}.* from 1 to the number of templates, 5"):
        dtw.nearest([[1]], [[1]] * 5, k)


@each_rule
def test_sequences_against_each_other(rule):
    rng = np.random.default_rng(4)
    sequences = [rng.normal(size=length) for length in rng.integers(5, 12, 40)]
    for window in [*WINDOWS[:4], {"window": "sakoe-chiba", "radius": 2}]:
        expected = dtw.distances(sequences, sequences.copy(), rule=rule, **window)
        np.testing.assert_array_equal(dtw.distances(iter(sequences), rule=rule, workers=2, **window), expected)


def test_which_rules_are_symmetric():
    symmetric = {name for name, rule in dtw.STEP_RULES.items() if rule.is_symmetric}
    assert symmetric == {"basic", "slope", "slope-corners", "shortcut", *(f"symmetric-p{p}" for p in (0, 0.5, 1, 2))}


def test_the_average_of_shifted_bumps_is_a_bump():
    bumps = [np.exp(-(((np.arange(length) - peak) / 3) ** 2)) for length, peak in [(50, 12), (60, 30), (55, 41)]]
    average = dtw.average(bumps)
    assert average.ndim == 1 and average.max() == pytest.approx(1) and average.sum() == pytest.approx(bumps[0].sum())


@pytest.mark.parametrize("rule", ["basic", "symmetric-p1", "shortcut"])
def test_averaging_iterations_lower_the_cost(rule):
    sequences = np.random.default_rng(5).normal(size=(7, 20, 2)).cumsum(axis=1)
    averages = [dtw.average(sequences, iterations=rounds, rule=rule, workers=2) for rounds in (0, 1, 30)]
    costs = [sum(dtw.align(s, average, rule=rule, norm="sqeuclidean").cost for s in sequences) for average in averages]
    assert costs[0] > costs[1] > costs[2]
    assert dtw.average(sequences, initial=np.zeros((15, 2)), rule=rule).shape == (15, 2)


def test_average_in_a_strict_band_starts_from_a_sequence_that_reaches_all_others():
    sequences = [np.ones(length) for length in (6, 8, 10)]
    assert dtw.average(sequences, window="sakoe-chiba", radius=2).tolist() == [1] * 8
    with pytest.raises(SettingError, match="No path joins sequence"):
        dtw.average(sequences, window="sakoe-chiba", radius=1)


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_count_cells_agrees_with_the_definition_of_the_window(window):
    for n, m in itertools.product([1, 2, 5, 9, 40], repeat=2):
        expected = np.isfinite(naive.compute_local_distances(np.zeros(n), np.zeros(m), **window)).sum()
        assert dtw.count_cells(n, m, **window) == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dtw.align([1, 2], [1], entry=[0, 0, 0]), "each of the query's 2 slices"),
        (lambda: dtw.align([1, 2], [1], entry="a"), "Cannot use entry"),
        (lambda: dtw.align([1, 2], [1], entry=[0, np.nan]), "entry are NaN"),
        (lambda: dtw.Subsequences(dtw.PackedTemplates([[1]])).feed([1, 2], [0, 0, 0]), "query's 2 slices"),
        (lambda: dtw.Subsequences(dtw.PackedTemplates([])), "templates is empty"),
        (lambda: dtw.Subsequences([[1]]), "templates has type list"),
        (
            lambda: dtw.align([1, 2], [1], window=np.ones((1, 2), bool)),
            r"shape \(1, 2\) and dtype bool.* shape \(2, 1\)",
        ),
        (lambda: dtw.align([1, 2], [1], window=np.ones((2, 1), bool), radius=1), "no radius"),
        (lambda: dtw.align_templates([1], [[1], [np.nan]]), "template 1 are NaN"),
        (lambda: dtw.align_templates([1], [[[1, 2]]]), "1 and 2 values"),
        (lambda: dtw.align([np.inf], [1], open_end=True), "query are NaN"),
        (lambda: dtw.align([[np.nan, 0]], [[1, 0]], norm="itakura"), "query are NaN"),
        (lambda: compute_matrix_distances(np.ones((2, 0, 3))), r"shape \(2, 0, 3\)"),
        (lambda: dtw.align_matrix([1, 2]), "row of numbers"),
        (lambda: dtw.align_matrix([[1, np.nan]]), "NaN"),
        (lambda: dtw.distances([[1]], [[1], [2], [np.inf], [3]]), "template 2 are NaN"),
        (lambda: dtw.distances([[1], [np.nan]], [[1], [2]]), "query 1 are NaN"),
        (lambda: dtw.distances([[1]], [[1], []]), "template 1"),
        (lambda: dtw.distances(3, [[1]]), "list was expected"),
        (lambda: dtw.distances([[1]], workers=0), "workers is 0"),
        (lambda: dtw.average([]), "no sequences"),
        (lambda: dtw.average([[1], [2]], iterations=-1), "iterations is -1"),
        (lambda: dtw.average([[1], [1, 2, 3]], rule="slope"), "No path joins sequence 1"),
    ],
)
def test_invalid_input_raises_a_specific_error(call, message):
    with pytest.raises(SettingError, match=message):
        call()
