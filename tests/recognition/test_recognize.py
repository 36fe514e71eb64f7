import dataclasses

import numpy as np
import pytest
import soxr

from recognizer import Clip, Recognizer, dtw
from recognizer.audio.recording import Recording
from recognizer.errors import LibraryError
from recognizer.vocabulary.templates import compute_word_distances
from tests.recognition.helpers import create_library
from tests.sounds import (
    RATE,
    SAMPLES,
    get_test_path,
    get_unknown_path,
    list_take_paths,
    make_noise,
    mix_with_noise,
    read_samples,
    read_word,
)

VOICES = ("bryce", "john", "ljspeech")
UNKNOWN = sorted((SAMPLES / "unknown").iterdir())


def test_a_match_has_every_field(words):
    match = words.recognize(mix_with_noise(1.5, read_word("close"), 1), sample_rate=RATE, top=3)
    assert match.word == match.nearest == match.candidates[0].word == "close"
    assert 0 < match.distance == match.candidates[0].distance < match.candidates[1].distance
    assert len(match.candidates) == 3 and words.take(match.candidates[0].take).word == "close"
    assert match.threshold < match.confidence < 1
    assert (match.start, match.end) == pytest.approx((1.5, 1.5 + len(read_word("close")) / RATE), abs=0.1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        match.word = "open"


def test_an_enrolled_recording_is_at_zero(words):
    match = words.recognize(list_take_paths("open")[0])
    assert (match.word, match.distance) == ("open", pytest.approx(0, abs=1e-3))


def test_a_batch_keeps_its_order_and_survives_a_bad_file(words):
    names = [word.word for word in words.words()]
    matches = words.recognize_many([*map(get_test_path, names), "missing.wav", get_test_path("help")])
    assert [match.word for match in matches] == [*names, None, "help"]
    assert "missing.wav" in matches[-2].error


@pytest.mark.parametrize("speed", [0.2, 4])
def test_by_default_any_speed_has_a_nearest_word(speed, words):
    assert np.isfinite(words.recognize(soxr.resample(read_word("music"), speed, 1), sample_rate=RATE).distance)


def test_with_no_path_the_refusal_says_so():
    match = create_library("help", rule="symmetric-p1").recognize(np.tile(read_word("lights on"), 3), sample_rate=RATE)
    assert (match.word, match.nearest, match.as_dict()["distance"]) == (None, None, None)
    assert "path" in match.reason


@pytest.mark.parametrize("rule", [*dtw.STEP_RULES, dtw.StepRule("mine", [[(1, 1)], [(1, 0)], [(0, 1, 2)]])], ids=str)
def test_every_rule_can_recognize(rule, demo_library):
    assert Recognizer(demo_library, rule=rule).recognize(get_test_path("coffee")).word == "coffee"


def test_a_word_is_as_near_as_its_two_nearest_takes():
    distances = np.array([[4, 1, 9, 5, np.inf, 3, 2, 2, 8, np.inf]])
    assert compute_word_distances(distances, np.array([3, 1, 2, 3, 1])).tolist() == [[2, 5, 3, 2, np.inf]]


def test_an_empty_library_says_what_to_do(tmp_path):
    (tmp_path / "empty.sqlite").touch()
    for library in (None, tmp_path / "empty.sqlite"):
        with pytest.raises(LibraryError, match=r"no words.*enroll"):
            Recognizer(library).recognize(get_unknown_path())


@pytest.mark.parametrize("features", ["learned", "mfcc", "lpc"])
@pytest.mark.parametrize("takes", [1, 3])
@pytest.mark.parametrize("names", [["music"], ["music", "open", "next", "cancel", "coffee"]], ids=len)
def test_unknown_words_are_refused_in_any_library(features, takes, names):
    words = create_library(*names, takes=takes, features=features)
    known, others = words.recognize_many(map(get_test_path, names)), words.recognize_many(UNKNOWN)
    assert [match.word for match in known] == names
    assert sum(match.word is not None for match in others) <= 1
    assert max(match.confidence for match in others) < min(match.confidence for match in known)


def test_a_refusal_gives_the_nearest_word_and_the_reason(words):
    cough = mix_with_noise(0.5, make_noise(0.3, level=0.3) * np.geomspace(1, 0.02, 4800), 0.5)
    for audio in (read_samples(get_unknown_path()), cough):
        match = words.recognize(audio, sample_rate=RATE)
        assert match.word is None and repr(match.nearest) in match.reason
        assert words.recognize(audio, sample_rate=RATE, reject=False).word == match.nearest


@pytest.mark.parametrize("order", [1, -1])
def test_phrases_that_share_a_word_are_told_apart_in_either_order(order):
    words = create_library(*["lights on", "lights off"][::order])
    assert [words.recognize(get_test_path(name)).word for name in ("lights on", "lights off")] == [
        "lights on",
        "lights off",
    ]


def test_a_negative_never_fires():
    words = create_library("lights on")
    words.enroll("lights off", *list_take_paths("lights off"), negative=True)
    match = words.recognize(get_test_path("lights off"))
    assert (match.word, match.nearest) == (None, "lights on") and "sound to refuse" in match.reason
    assert words.recognize(get_test_path("lights on")).word == "lights on"
    with pytest.raises(LibraryError, match="--negative"):
        words.enroll("lights off", get_test_path("lights off"))


def test_a_near_tie_is_reported_as_one():
    words = create_library("music", "open", "next")
    words.enroll(
        "tune", *(mix_with_noise(read_samples(path), level=1e-6) for path in list_take_paths("music")), sample_rate=RATE
    )
    match = words.recognize(get_test_path("music"))
    assert match.word is None and "near tie" in match.reason


def test_one_word_keeps_its_own_sensitivity(words, library):
    words.set_sensitivity("help", 0)
    refused, accepted = Recognizer(library).recognize_many([get_test_path("help"), get_test_path("next")])
    assert (refused.word, refused.threshold, accepted.word, accepted.threshold) == (None, 1, "next", 0.5)
    words.set_sensitivity("help", None)
    assert words.recognize(get_test_path("help")).word == "help"


def test_one_take_saved_twice_does_not_make_its_word_strict():
    words = create_library("music", "open", takes=1)
    words.enroll("music", mix_with_noise(read_samples(list_take_paths("music")[0]), level=1e-5), sample_rate=RATE)
    assert words.recognize(get_test_path("music")).word == "music"


def test_a_steady_sound_can_be_a_word():
    def whistle(hz, seconds):
        return mix_with_noise(0.3, 0.3 * np.sin(2 * np.pi * hz * np.arange(int(seconds * RATE)) / RATE), 0.3)

    words = Recognizer()
    words.enroll("high", whistle(2000, 0.6), whistle(2040, 0.7), whistle(1960, 0.8), sample_rate=RATE)
    assert words.recognize(whistle(2015, 0.65), sample_rate=RATE).word == "high"
    assert words.recognize(get_unknown_path()).word is None


def test_more_takes_never_hurt_and_growing_changes_no_distance(tmp_path):
    rng, names, words = np.random.default_rng(0), ["open", "close"], Recognizer(tmp_path / "words.sqlite")
    originals = {
        name: [read_samples(path) for voice in VOICES for path in list_take_paths(name, voice)] for name in names
    }
    queries, error_counts, take_count = [get_test_path(name, "bryce") for name in names] + UNKNOWN, [], 0
    for count in (1, 3, 8, 20, 200, 203):
        words.enroll_clips(
            Clip(name, Recording(soxr.resample(takes[k % 9], rng.uniform(0.93, 1.07), 1), RATE, "take"))
            for name, takes in originals.items()
            for k in range(take_count, count)
        )
        matches, take_count = words.recognize_many(queries), count
        error_counts.append(sum(match.word != name for match, name in zip(matches, names + [None] * 15, strict=True)))
    assert max(error_counts[1:]) <= error_counts[0] + 1 <= 2
    words.remove("open", take=1)
    assert words.recognize_many(queries) == Recognizer(tmp_path / "words.sqlite").recognize_many(queries)
