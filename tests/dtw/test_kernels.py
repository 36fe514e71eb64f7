"""The kernels against brute force, and against each other."""

import itertools
import math

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz, toeplitz

from recognizer import dtw
from recognizer.dtw import Hop, Move, StepRule
from recognizer.errors import SettingError
from tests.dtw import naive
from tests.dtw.inputs import WINDOWS, each_rule, make_digits


@each_rule
def test_align_agrees_with_brute_force(rule):
    rng = np.random.default_rng(0)
    for window, _ in itertools.product(WINDOWS, range(20)):
        s, t = make_digits(rng, 1, 6), make_digits(rng, 1, 6)
        local = naive.compute_local_distances(s, t, **window)
        paths = list(naive.enumerate_paths(local, rule))
        min_cost = min((cost for _, cost in paths), default=np.inf)
        expected = naive.compute_indicator_cost(local, rule) if rule.heuristic else min_cost
        best = {tuple(cells) for cells, cost in paths if math.isclose(cost, expected, abs_tol=1e-9)}

        alignment = dtw.align(s, t, rule=rule, norm="l1", **window)
        actual = [tuple(path) for path in alignment.paths()]
        assert alignment.cost == alignment.table[-1, -1] == pytest.approx(expected)
        assert len(actual) == len(set(actual))
        assert bool(actual) == (expected < np.inf)
        assert set(actual) <= best if rule.heuristic else set(actual) == best
        if not (rule.heuristic or rule.virtual_origin):
            assert alignment.backward[0, 0] == pytest.approx(expected)


@each_rule
@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_distances_agree_with_align_across_blocks(rule, window):
    rng = np.random.default_rng(1)
    queries, templates = [make_digits(rng, 1, 50) for _ in range(4)], [make_digits(rng, 1, 70) for _ in range(70)]
    expected = [[dtw.align(s, t, rule=rule, norm="l1", **window).distance for t in templates] for s in queries]
    np.testing.assert_allclose(dtw.distances(queries, templates, rule=rule, norm="l1", **window), expected, rtol=1e-5)


@each_rule
def test_one_long_pair_agrees_with_align(rule):
    """These run as a wavefront, whose lanes are stripes of one table."""
    rng = np.random.default_rng(9)
    shapes = [(70, 70), (65, 129), (130, 66), (1, 5000), (5000, 1), (3, 1500), (400, 400), (420, 390), (333, 450)]
    wide_windows = [{"window": "band", "radius": 21}, {"window": "sakoe-chiba", "radius": 64}]
    for (n, m), window in itertools.product(shapes, [*WINDOWS, *wide_windows]):
        s, t = rng.integers(0, 4, n), rng.integers(0, 4, m)
        expected = dtw.align(s, t, rule=rule, **window).distance
        assert dtw.distances([s], [t], rule=rule, **window)[0, 0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_distance_corner_and_path_agree_for_all_lengths(window):
    rng = np.random.default_rng(2)
    sequences = [rng.normal(size=length) for length in range(3, 60)]
    matrix = dtw.distances(sequences, sequences, **window)
    for (row, s), (column, t) in itertools.product(enumerate(sequences), repeat=2):
        alignment = dtw.align(s, t, **window)
        path_cost = sum(abs(s[i] - t[j]) for i, j in alignment.path) if alignment.path else np.inf
        assert path_cost == pytest.approx(alignment.cost)
        assert path_cost == pytest.approx(matrix[row, column] * (len(s) + len(t)), rel=1e-5)


@pytest.mark.parametrize("norm", naive.NORMS)
@pytest.mark.parametrize("n_values", [1, 7])
def test_norms(norm, n_values):
    s, t = np.random.default_rng(3).normal(size=(2, 75, n_values))
    options = {"norm": norm, "window": "band", "radius": 3}
    alignment = dtw.align(s[:68], t, **options)
    np.testing.assert_allclose(alignment.local, naive.compute_local_distances(s[:68], t, **options), atol=1e-12)
    for copies in (1, 5):
        np.testing.assert_allclose(dtw.distances([s[:68]], [t] * copies, **options), alignment.distance, 1e-5)


def test_itakura_norm_is_the_log_ratio_of_residuals():
    noises = np.random.default_rng(4).normal(size=(9, 300))
    signals = [np.convolve(noise, noise[:5]) for noise in noises]
    lags = np.array([[signal[: len(signal) - lag] @ signal[lag:] for lag in range(9)] for signal in signals])
    filters = [np.append(1, -solve_toeplitz(r[:-1], r[1:])) for r in lags]
    residuals = np.array([[a @ toeplitz(r) @ a for a in filters] for r in lags])
    alignment = dtw.align(lags[:5], lags[3:], norm="itakura")
    np.testing.assert_allclose(alignment.local, np.log(residuals / residuals.diagonal()[:, None])[:5, 3:], atol=1e-9)
    assert dtw.distances([lags[:5]], [lags[3:]] * 5, norm="itakura") == pytest.approx(alignment.distance)


@pytest.mark.parametrize("norm", naive.NORMS)
def test_a_sequence_is_at_zero_from_itself_even_far_from_the_origin_or_with_zero_slices(norm):
    sequence = 1000 + np.random.default_rng(5).normal(size=(40, 26))
    sequence[10:20] = 0
    assert dtw.distances([sequence], [sequence] * 5, norm=norm) == pytest.approx(0, abs=1e-15)


@pytest.mark.parametrize("k", [0, 1, 2, 5, 12])
def test_unfolding_equals_augmentation(k):
    rng = np.random.default_rng(k)
    for window, _ in itertools.product(WINDOWS, range(10)):
        s, t = make_digits(rng, 1, 16), make_digits(rng, 1, 6)
        unfolded, augmented = (dtw.align(s, t, rule=f"max-run-{k}{form}", **window) for form in ("", "-augmented"))
        np.testing.assert_array_equal(unfolded.table, augmented.table)
        assert sorted(unfolded.paths()) == sorted(augmented.paths())


def test_both_forms_of_figure_9_fill_the_same_table():
    for s, t in np.random.default_rng(6).integers(0, 9, (30, 2, 12)):
        np.testing.assert_array_equal(*(dtw.align(s, t, rule=rule).table for rule in ("slope", "slope-corners")))


def test_forward_and_backward_meet_on_the_optimal_paths():
    alignment = dtw.align([2, 4, 6, 3], [1, 5, 4, 3])
    costs_through_cell = alignment.table + alignment.backward - alignment.local
    assert set(zip(*np.nonzero(costs_through_cell == 4), strict=True)) == set().union(*alignment.paths())


def test_the_path_reaches_both_corners():
    alignment = dtw.align([1, 2, 3, 4, 5], [1, 1, 1, 2, 4, 5, 6, 5, 5], norm="l1")
    assert (alignment.cost, alignment.path[0], alignment.path[-1]) == (2, (0, 0), (4, 8))


def test_paths_are_lazy():
    assert len(list(itertools.islice(dtw.align(np.zeros(300), np.zeros(300)).paths(), 5))) == 5


def test_a_template_with_no_path_is_infinite_and_does_not_affect_the_others():
    templates = [np.ones(40), np.ones(90)] * 2
    assert dtw.distances([np.ones(100)], templates, rule="symmetric-p1").tolist() == [[np.inf, 0] * 2]


@pytest.mark.parametrize("query_length", [20, 100, 2100])  # in blocks, as a wavefront, and too long for float32
def test_the_strict_band_has_a_path_only_if_the_lengths_differ_by_at_most_its_radius(query_length):
    query, options = np.ones(query_length), {"window": "sakoe-chiba", "radius": 3}
    templates = [np.zeros(query_length + difference) for difference in (-19, -4, -3, 0, 3, 4, 200)]
    expected = [max(query_length, len(template)) / (query_length + len(template)) for template in templates]
    expected = np.where([False, False, True, True, True, False, False], expected, np.inf)
    alignments = [dtw.align(query, template, **options) for template in templates]
    np.testing.assert_allclose([alignment.distance for alignment in alignments], expected)
    assert [bool(alignment.path) for alignment in alignments] == np.isfinite(expected).tolist()
    np.testing.assert_allclose(dtw.distances([query], templates, **options)[0], expected)
    np.testing.assert_allclose(
        [dtw.distances([query], [template], **options).item() for template in templates], expected
    )
    assert dtw.nearest([query], templates, 7, **options).indices.tolist() == [[3, 4, 2, 0, 1, 5, 6]]


def test_cells_outside_the_window_are_not_stored():
    ramp = np.arange(200_000.0)
    assert len(dtw.align(ramp, ramp, window="band", radius=2).path) == len(ramp)
    with pytest.raises(SettingError, match="100,000,000 cells"):
        dtw.align(ramp, ramp)


@pytest.mark.parametrize(("n_queries", "n_templates"), [(1, 1), (3, 700), (50, 5), (0, 3), (3, 0)])
def test_threads_do_not_change_the_result(n_queries, n_templates):
    rng = np.random.default_rng(7)
    queries, templates = ([make_digits(rng, 2, 9) for _ in range(count)] for count in (n_queries, n_templates))
    single_threaded = dtw.distances(queries, templates)
    assert single_threaded.shape == (n_queries, n_templates)
    np.testing.assert_array_equal(dtw.distances(queries, templates, workers=3), single_threaded)


@pytest.mark.parametrize("rule", ["basic", "symmetric-p1", "asymmetric-p2", "max-run-2", "slope-exact"])
@pytest.mark.parametrize("chunk", [1, 3, 40])
def test_subsequences_find_the_best_start_for_any_chunk_size(rule, chunk):
    rng = np.random.default_rng(8)
    query, entry, templates = (
        make_digits(rng, 23, 23),
        make_digits(rng, 23, 23),
        [make_digits(rng, 2, 7) for _ in range(35)],
    )
    stream = dtw.Subsequences(dtw.PackedTemplates(templates), rule=rule)
    parts = [stream.match(query[k : k + chunk], entry[k : k + chunk]) for k in range(0, 23, chunk)]
    costs, starts = map(np.vstack, zip(*parts, strict=True))
    assert np.array_equal(starts == -1, np.isinf(costs))
    for template, actual, template_starts in zip(templates[::6], costs.T[::6], starts.T[::6], strict=True):
        ends = range(1, 24)
        best = [min(entry[a] + dtw.align(query[a:b], template, rule=rule).cost for a in range(b)) for b in ends]
        np.testing.assert_allclose(actual, best)
        for a, b, cost in zip(template_starts, ends, actual, strict=True):
            assert a < 0 or entry[a] + dtw.align(query[a:b], template, rule=rule).cost == pytest.approx(cost)
        np.testing.assert_allclose(dtw.align(query, template, rule=rule, entry=entry).table[:, -1], best)


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ([], {}, "one or more numbers"),
        ([[1], [2, 3]], {}, "vectors of one size"),
        (["a"], {}, "numbers"),
        ([1, np.nan], {}, "NaN"),
        (np.ma.masked_equal([1, 2], 2), {}, "masked"),
        (list(np.ma.masked_equal([[1], [2]], 2)), {}, "masked"),
        ([1], {"window": np.ones((1, 2))}, "mask of booleans"),
        ([1], {"window": None}, "Give its name"),
        ([1e300], {}, "beyond"),
        ([[1, 2]], {}, "1 and 2 values"),
        ([1], {"rule": "nope"}, "no rule 'nope'"),
        ([1], {"window": "nope"}, "no window"),
        ([1], {"norm": "nope"}, "no norm"),
        ([1], {"radius": 3}, "has no radius"),
        ([1], {"window": "band", "radius": -1}, "from 0 to"),
        ([-1], {"norm": "itakura"}, "autocorrelations"),
    ],
)
def test_invalid_input_raises_a_specific_error(query, options, message):
    with pytest.raises(SettingError, match=message):
        dtw.align(query, [1, 2], **options)
    for copies in (1, 5):
        with pytest.raises(SettingError, match=message):
            dtw.distances([query], [[1, 2]] * copies, **options)


@pytest.mark.parametrize(
    "moves",
    [[], [[]], [[Hop(0, 0)]], [[Hop(-1, 1)]], [[Hop(1, 1, -1)]], [Hop(1, 1)], [Move((Hop(1, 1),), "A", ("Z",))]],
)
def test_an_invalid_rule_is_rejected(moves):
    with pytest.raises(SettingError, match="'mine' cannot be used"):
        StepRule("mine", moves)


def test_a_rule_prints_its_recurrence():
    assert "C(i-1,j-2) + 2 d(i,j-1) + d(i,j)" in dtw.step_rule("symmetric-p1").recurrence()
