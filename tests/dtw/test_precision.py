"""`distances` agrees with `align` where float32 is too imprecise."""

import numpy as np
import pytest

from recognizer import dtw

NORMS = ["l1", "l2", "sqeuclidean", "linf", "cosine"]


def compute_reference_distances(queries, templates, **options):
    return np.array([[dtw.align(query, template, **options).distance for template in templates] for query in queries])


def make_noise_sequences(count, seed, n_values=3):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, n_values)) for length in rng.integers(8, 20, count)]


def insert_spike(sequence):
    return np.vstack([sequence[:4], np.full_like(sequence[:1], 1e9), sequence[4:]])


DISTORTIONS = {
    "offset": lambda sequence, _: sequence + 1e6,
    "two offsets": lambda sequence, index: sequence + 1e8 * (index % 2),
    "one far off": lambda sequence, index: sequence + 1e8 * (index == 0),
    "spike": lambda sequence, _: insert_spike(sequence) + 0.1,
    "tiny": lambda sequence, _: sequence * 1e-30,
    "huge": lambda sequence, _: sequence * 2e14,
    "integers": lambda sequence, _: (sequence * 3).astype(np.int64) + 2**40,
    "float32": lambda sequence, _: (sequence + 1e4).astype(np.float32),
}


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("distort", DISTORTIONS.values(), ids=DISTORTIONS)
def test_values_of_any_magnitude(distort, norm):
    queries, templates = (
        [distort(s, k) for k, s in enumerate(make_noise_sequences(count, count))] for count in (4, 40)
    )
    expected = compute_reference_distances(queries, templates, norm=norm)
    np.testing.assert_allclose(dtw.distances(queries, templates, norm=norm), expected, rtol=1e-4)
    np.testing.assert_allclose(dtw.nearest(queries, templates, norm=norm).distances[:, 0], expected.min(axis=1), 1e-4)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("change", [1e-1, 1e-2, 1e-3, 1e-5, 1e-7])
def test_near_copies(change, norm):
    templates = make_noise_sequences(20, 0)
    queries = [template + change * np.sin(1000 * template) for template in templates[:6]]
    expected = compute_reference_distances(queries, templates, norm=norm)
    np.testing.assert_allclose(dtw.distances(queries, templates, norm=norm), expected, rtol=1e-4)


def test_nearly_parallel_slices_of_many_values():
    template, *changes = np.random.default_rng(0).normal(size=(300, 1, 1000))
    queries = [template + scale * change for scale, change in zip(np.geomspace(0.05, 0.3, 299), changes, strict=True)]
    actual = dtw.distances(queries, [template], norm="cosine")
    np.testing.assert_allclose(actual, compute_reference_distances(queries, [template], norm="cosine"), rtol=1e-4)


@pytest.mark.parametrize("copies", [1, 5])
def test_a_small_difference_between_large_values(copies):
    assert dtw.distances([[1e8, 1e8 + 1, 1e8 + 2]], [[1e8 + 3] * 3] * copies).tolist() == [[1] * copies]


@pytest.mark.parametrize(("length", "copies"), [(1_000_000, 1), (2048, 5), (50_000, 5)])
def test_long_constant_sequences_do_not_accumulate_rounding_error(length, copies):
    actual = dtw.distances([np.full(length, 0.1)], [np.zeros(length)] * copies, window="band", radius=1)
    np.testing.assert_allclose(actual, 0.05, rtol=1e-4)


def test_a_long_query_or_template_among_short_ones():
    sequences = [*make_noise_sequences(20, 1), np.full((3000, 3), 0.1)]
    expected = compute_reference_distances(sequences[-1:], sequences[:-1])[0]
    actual = dtw.distances(sequences, sequences.copy())
    np.testing.assert_allclose([actual[-1, :-1], actual[:-1, -1]], [expected, expected], rtol=1e-12)


def test_a_query_too_long_for_any_block():
    actual = dtw.distances([np.full(20_000, 0.1)], [np.zeros(1000)] * 5)
    np.testing.assert_allclose(actual, 2000 / 21_000, rtol=1e-10)


@pytest.mark.parametrize("weight", [1e-45, 1e38])
def test_weights_of_any_magnitude(weight):
    rule = dtw.StepRule("odd", [[(1, 1, weight)], [(1, 0, weight)], [(0, 1, weight)]], start_weight=weight)
    queries, templates = make_noise_sequences(2, 0), make_noise_sequences(5, 1)
    np.testing.assert_allclose(
        dtw.distances(queries, templates, rule=rule), compute_reference_distances(queries, templates, rule=rule)
    )


def test_a_stream_far_from_the_origin():
    stream = dtw.Subsequences(dtw.PackedTemplates([[1e9 + 1, 1e9 + 2]]))
    assert stream.feed([1e9, 1e9 + 1, 1e9 + 2])[:, 0].tolist() == [3, 1, 0]


def test_packed_templates_keep_their_own_copy():
    templates = [np.arange(5.0) + k for k in range(5)]
    packed = dtw.PackedTemplates(templates)
    templates[2][:] = 0
    assert packed.distances([np.arange(5.0) + 2])[0, 2] == 0
