import numpy as np
import pytest

from benchmarks.no_harm import SYNTHESIZERS, generate_sound_trials, measure_error_rate
from recognizer.audio.endpoints import Span, Utterance
from recognizer.features import load_front_end
from recognizer.features.extraction import extract_slices
from recognizer.features.learned import EMBEDDING
from recognizer.features.network import NetworkStream
from recognizer.features.templates import load_template_model
from recognizer.features.weights import WEIGHTS_PATH, load_weights, normalize_rows
from tests.sounds import RATE, ROOT, mix_with_noise, read_word

LEARNED = load_front_end("learned")
SOUND = mix_with_noise(0.2, read_word("music"), read_word("coffee"), 0.5)


def test_the_weights_are_small_and_need_no_pickle():
    assert sum(path.stat().st_size for path in WEIGHTS_PATH.parent.glob("*.npz")) < 6e6
    with np.load(WEIGHTS_PATH, allow_pickle=False) as arrays:
        assert all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f")


def test_the_numpy_network_is_the_one_that_was_trained():
    with np.load(ROOT / "tests/features/learned-reference.npz") as reference:  # made by training.reference
        outputs = NetworkStream(load_weights(WEIGHTS_PATH)).feed(reference["frames"])
        np.testing.assert_allclose(outputs[: len(reference["outputs"])], reference["outputs"], atol=2e-3)


def test_the_numpy_template_model_is_the_one_that_was_trained():
    slices = load_template_model().create_slices((("m", "j", "ˈuː", "z", "ɪ", "k"),), "en")[1:-1, EMBEDDING]
    with np.load(ROOT / "tests/features/learned-reference.npz") as reference:
        np.testing.assert_allclose(normalize_rows(slices), reference["template"], atol=2e-3)


@pytest.mark.parametrize("features", ["learned", "mfcc", "lpc"])
@pytest.mark.parametrize("size", [7, 333, 5000])
def test_a_stream_gives_the_frames_of_the_whole(features, size):
    front_end = load_front_end(features)
    stream = front_end.stream()
    fed = np.concatenate([stream.feed(SOUND[first : first + size]) for first in range(0, len(SOUND), size)])
    assert len(fed) == (len(SOUND) - front_end.look_ahead) // front_end.hop
    np.testing.assert_allclose(fed, front_end.stream().feed(SOUND), atol=1e-3, rtol=1e-3)


def test_it_looks_ahead_by_less_than_200_ms():
    assert len(LEARNED.stream().feed(SOUND[:RATE])) > 0.8 * RATE / LEARNED.hop


def test_skipping_the_network_in_a_quiet_room_changes_no_word():
    sound, stream = mix_with_noise(6, read_word("music"), 0.5), LEARNED.stream()
    streamed = np.concatenate([stream.feed(sound[first : first + 1280]) for first in range(0, len(sound), 1280)])
    whole = LEARNED.stream().feed(sound)
    assert np.array_equal(streamed[200:204], streamed[240:244])  # the network was skipped
    assert np.vecdot(streamed[-60:, :64], whole[-60:, :64]).min() > 0.97


def test_gain_does_not_matter():
    faint, loud = (
        extract_slices(LEARNED, Utterance(SOUND * gain, Span(3200, len(SOUND) - 8000))) for gain in (1e-3, 1)
    )
    np.testing.assert_allclose(faint, loud, atol=3e-3)


@pytest.mark.parametrize("kind", SYNTHESIZERS)
def test_sounds_that_are_not_words_are_told_apart_as_well_as_by_mfcc(kind):
    trials = list(generate_sound_trials(kind, 4))
    assert (
        measure_error_rate(trials, "learned") <= measure_error_rate(trials, "mfcc") + 0.02
    )  # the margin is three of 160 queries
