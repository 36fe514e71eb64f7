"""The fitted confidence, through the decisions that rest on it."""

import numpy as np
import pytest

from recognizer import RecognizerError
from recognizer.recognition import confidence
from tests.recognition.helpers import create_library
from tests.sounds import RATE, SAMPLES, get_unknown_path, list_take_paths, mix_with_noise, read_samples, read_word

UNKNOWN = sorted((SAMPLES / "unknown").iterdir())


def list_accepted(words, mode, sound):
    samples = mix_with_noise(0.5, sound, 0.6)
    if mode == "recognize":
        matches = [words.recognize(samples, sample_rate=RATE)]
    else:
        matches = getattr(words, mode)(samples, sample_rate=RATE)
    return [match.word for match in matches if match.word]


MODES = pytest.mark.parametrize("mode", ["recognize", "spot", "recognize_connected"])


@MODES
def test_unknown_words_are_refused_and_known_ones_heard_in_every_mode(mode, words):
    names = [word.word for word in words.words()]
    assert [list_accepted(words, mode, read_word(name)) for name in names] == [[name] for name in names]
    assert sum(len(list_accepted(words, mode, read_samples(path))) for path in UNKNOWN) <= 1


@pytest.mark.parametrize("mode", ["recognize", "spot"])
@pytest.mark.parametrize(("word", "twin"), [("lights on", "lights off"), ("lights off", "lights on")])
def test_one_wrong_sound_is_refused_with_no_negative_example(mode, word, twin):
    words = create_library(word)
    assert (list_accepted(words, mode, read_word(word)), list_accepted(words, mode, read_word(twin))) == ([word], [])


@pytest.mark.parametrize("name", ["music", "coffee", "cancel"])
def test_a_word_that_is_broken_off_does_not_fire(name, words):
    assert list_accepted(words, "spot", read_word(name)[: len(read_word(name)) * 45 // 100]) == []


@MODES
@pytest.mark.parametrize("log_odds", [-30, 30])
def test_nothing_but_the_model_decides(mode, log_odds, words, monkeypatch):
    monkeypatch.setattr(
        confidence.Perceptron, "compute_log_odds", lambda *_: np.full(len(confidence.Context), log_odds)
    )
    assert bool(list_accepted(words, mode, read_word("music"))) == (log_odds > 0)
    assert bool(list_accepted(words, mode, read_word("music")[:-2400])) == (log_odds > 0)


def test_a_word_is_as_likely_after_many_commands_as_after_none(words):
    def compute_last_confidence(*earlier):
        parts = [part for name in earlier for part in (np.resize(read_word(name), 6400), 1.2)]
        return [*words.spot(mix_with_noise(2.4, *parts, read_word("help", "bryce"), 1), sample_rate=RATE)][
            -1
        ].confidence

    alone, after = (
        np.log(p / (1 - p))
        for p in (compute_last_confidence(), compute_last_confidence(*["open", "next", "close"] * 2))
    )
    assert after == pytest.approx(alone, abs=1)


@pytest.mark.parametrize("mode", ["recognize", "spot"])
def test_a_sound_to_refuse_that_wins_is_refused_at_any_sensitivity(mode):
    words = create_library("lights on")
    words.enroll("lights off", *list_take_paths("lights off"), negative=True)
    words.configure(sensitivity=1)
    assert (
        list_accepted(words, mode, read_word("lights off")),
        list_accepted(words, mode, read_word("lights on")),
    ) == (
        [],
        ["lights on"],
    )


def test_a_word_in_a_string_that_is_unknown_is_listed_as_refused(words):
    samples = mix_with_noise(
        0.5, read_word("open"), read_samples(get_unknown_path("garden"))[4000:-4000], read_word("music"), 0.5
    )
    heard = [match.word for match in words.recognize_connected(samples, sample_rate=RATE)]
    assert (heard[0], set(heard[1:-1]), heard[-1]) == ("open", {None}, "music")


def test_a_model_that_was_fitted_to_other_weights_is_not_used(tmp_path):
    with np.load(confidence.CONFIDENCE_PATH) as arrays:
        np.savez(tmp_path / "other.npz", **{**arrays, "front_end": "learned-00000000-2"})
    with pytest.raises(RecognizerError, match="fitted to other weights"):
        confidence.load_models(tmp_path / "other.npz")


@MODES
def test_one_take_of_a_sound_to_refuse_does_not_shut_out_a_word_with_several(mode):
    words = create_library("lights on", "music", "open")
    words.enroll("none of my words", list_take_paths("lights off")[0], negative=True)
    assert list_accepted(words, mode, read_word("lights on")) == ["lights on"]


def test_a_sound_to_refuse_is_compared_with_a_word_take_by_take():
    words = create_library("open")
    words.enroll("none of my words", get_unknown_path(), negative=True)
    templates = words.get_verifier().templates
    word, negative = np.argsort(templates.negative)
    to_takes = np.where(np.repeat(templates.negative, templates.counts), 0.15, 0.4)
    assert templates.find_nearer_negative(to_takes, word) == negative
    to_takes[templates.starts[word]] = 0.1  # the mean of the two nearest takes is still above 0.15
    assert templates.find_nearer_negative(to_takes, word) is None
