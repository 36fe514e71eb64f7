"""A large library answers as the full search does. The limits are lowered, so that the samples make a large one."""

import gc
import shutil
import sqlite3
import weakref
from contextlib import closing

import numpy as np
import pytest

from recognizer import Recognizer, dtw
from recognizer.audio.decode import read_recording
from recognizer.library.records import Word
from recognizer.recognition import search_space
from recognizer.recognition.isolated import recognize_recording
from recognizer.vocabulary import loader
from recognizer.vocabulary.index import Index
from recognizer.vocabulary.settings import Settings
from recognizer.vocabulary.summaries import PART_COUNT, Probe, summarize_slices
from recognizer.vocabulary.templates import Templates
from tests.sounds import RATE, get_test_path, mix_with_noise, read_samples, read_word

WORDS = ("coffee", "music", "help", "open")


@pytest.fixture(params=["held", "on disk"])
def large(request, library, monkeypatch):
    monkeypatch.setattr(loader, "MAX_UNINDEXED_TAKES", 20)
    monkeypatch.setattr(loader, "MAX_RESIDENT_TAKES", 1000 if request.param == "held" else 20)
    with Recognizer(library) as words:
        yield words


@pytest.fixture(scope="module")
def full(demo_library):
    with Recognizer(demo_library) as words:
        return words.get_verifier()


@pytest.fixture(scope="module")
def synthetic_vocabulary(full):
    """Return all the templates and an index of 100 words, each the start of one sample word and the end of another."""
    rng, known = (
        np.random.default_rng(0),
        [full.templates.get_slices(full.templates.select_columns(word, 9)) for word in range(10)],
    )
    takes = [
        np.concatenate([start[: len(start) // 2], end[len(end) // 2 :]])
        for starts in known
        for ends in known
        for start, end in zip(starts, ends, strict=True)
    ]
    words, numbers = [Word(str(k), 9, k % 7 == 3, None) for k in range(100)], rng.permutation(len(takes))
    fields = words, numbers, dict(zip(numbers.tolist(), takes, strict=True)), Settings()
    summaries = np.array([summarize_slices(take) for take in reversed(takes)])
    return Templates(*fields), Index(*fields, summaries=summaries, rows=np.arange(len(takes))[::-1], fetch_slices=None)


def create_query(word):
    return Recognizer().slices(get_test_path(word))


def count_summary_rows(library):
    with closing(sqlite3.connect(library)) as db:
        return db.execute("SELECT count(*) FROM cached_slices WHERE front_end = 'learned summary'").fetchone()[0]


def test_the_estimates_are_what_they_say(full):
    takes = full.templates.get_slices(slice(0, None, 7))
    summaries = np.array([summarize_slices(take) for take in takes])
    probe, parts = Probe(takes[0], summaries), summaries.astype(float)
    exact = dtw.distances(parts[:1], parts, rule="symmetric-p0", window="band", radius=3, norm="cosine")[0]
    assert probe.compare_warped(np.arange(len(takes))) == pytest.approx(exact, abs=0.02)
    assert probe.compare_linearly().argmin() == 0


@pytest.mark.parametrize("length", [1, 2, 400])
def test_every_part_of_a_summary_is_filled(full, length):
    take = np.resize(full.templates.get_slices([0])[0], (length, full.templates.get_slices([0])[0].shape[1]))
    assert np.linalg.norm(summarize_slices(take), axis=1) == pytest.approx([127] * PART_COUNT, abs=2)


@pytest.mark.parametrize("word", WORDS)
def test_a_few_takes_are_measured_exactly_and_give_the_same_word(synthetic_vocabulary, word):
    exhaustive, index = synthetic_vocabulary
    exact, found = exhaustive.measure_takes(create_query(word)), index.measure_takes(create_query(word))
    measured = np.isfinite(found)
    assert measured.sum() < 100 and found[measured] == pytest.approx(exact[measured], rel=1e-4)
    assert index.reduce_to_words(found[None]).argmin() == index.reduce_to_words(exact[None]).argmin()


def test_what_is_asked_for_is_measured_however_far_it_is(synthetic_vocabulary):
    exhaustive, index = synthetic_vocabulary
    farthest = exhaustive.reduce_to_words(exhaustive.measure_takes(create_query("coffee"))[None])[0].argsort()[::-1]

    def find_measured_words(**request):
        return np.isfinite(index.reduce_to_words(index.measure_takes(create_query("coffee"), **request)[None])[0])

    assert not find_measured_words()[farthest[:3]].any()
    assert find_measured_words(word=farthest[0])[farthest[0]]
    assert find_measured_words(allowed=farthest[:3])[[*farthest[:3], farthest[-1]]].all()
    assert (find_measured_words(top=60) & ~index.negative).sum() >= 60


@pytest.mark.parametrize("word", WORDS)
def test_a_large_library_gives_the_match_of_a_small_one(full, large, word):
    expected = recognize_recording(full, read_recording(get_test_path(word)), top=10, reject=True)
    match = large.recognize(get_test_path(word), top=10)
    assert isinstance(large.get_verifier().templates, Index)
    assert (match.word, match.speaker, match.candidates[0].take) == (
        word,
        expected.speaker,
        expected.candidates[0].take,
    )
    assert (match.distance, match.confidence) == pytest.approx((expected.distance, expected.confidence), abs=0.01)
    assert len(match.candidates) == 10 and np.isfinite(match.candidates[-1].distance)


def test_a_large_vocabulary_is_searched_too(large, monkeypatch):
    monkeypatch.setattr(search_space, "MAX_TEMPLATES", 30)
    monkeypatch.setattr("recognizer.recognition.isolated.SURE_CONFIDENCE", 2)
    assert large.recognize(get_test_path("music")).word == "music"
    heard = large.spot(mix_with_noise(1, read_word("coffee"), 1, read_word("help"), 1), sample_rate=RATE)
    assert [match.word for match in heard] == ["coffee", "help"]


@pytest.mark.parametrize("settings", [{"features": "mfcc"}, {"features": "lpc"}, {"rule": "basic"}, {"radius": 5}])
def test_other_settings_measure_every_take(large, library, settings):
    with Recognizer(library, **settings) as words:
        assert np.isfinite(words.get_verifier().templates.measure_takes(words.slices(get_test_path("help")))).all()
        assert words.recognize(get_test_path("help")).nearest == "help"


def test_changes_take_effect_at_once(large, library):
    assert large.recognize(get_test_path("help")).word == "help"
    with Recognizer(library) as other:
        other.remove("coffee")
        (take,) = other.enroll("aid", get_test_path("help"), speaker="new").added
    match = large.recognize(get_test_path("help"))
    assert (match.nearest, match.speaker) == ("aid", "new") and match.distance < 1e-3
    large.move(take.take, "zulu")
    assert large.recognize(get_test_path("help")).nearest == "zulu"
    assert large.recognize(get_test_path("music")).word == "music"


def test_more_takes_than_the_table_has_room_for(large, monkeypatch):
    monkeypatch.setattr("recognizer.vocabulary.summaries._SPARE_ROWS", 1)
    for word in WORDS:
        large.enroll(f"new {word}", get_test_path(word))
        assert large.recognize(get_test_path(word)).nearest == f"new {word}"


def test_the_library_as_it_was_is_freed_at_once(large):
    large.recognize(get_test_path("help"))
    earlier = weakref.ref(large.get_verifier().templates)
    gc.disable()
    try:
        large.remove("coffee")
        large.get_verifier()
        assert earlier() is None
    finally:
        gc.enable()


def test_a_number_that_is_another_sound_after_a_restore(large, library, tmp_path):
    saved = shutil.copy(library, tmp_path / "saved.sqlite")
    large.enroll("new", get_test_path("help"))
    assert large.recognize(get_test_path("help")).nearest == "new"
    with Recognizer(saved) as other:
        other.enroll("new", get_test_path("music"))
    shutil.copy(saved, library)
    assert [large.recognize(get_test_path(word)).nearest for word in ("help", "music")] == ["help", "new"]


def test_takes_may_go_while_a_batch_is_under_way(large):
    matches = large.recognize_each([get_test_path("coffee"), get_test_path("music")])
    large.remove("coffee")
    assert [match.error for match in matches] == [None, None]


@pytest.mark.parametrize("change", ["DELETE FROM cached_slices", "UPDATE cached_slices SET checksum = 0"])
def test_lost_summaries_are_made_again_and_kept(large, library, change):
    assert count_summary_rows(library) == len(large.takes())
    with closing(sqlite3.connect(library)) as db, db:
        db.execute(f"{change} WHERE front_end = 'learned summary' OR take_id < 3")
    assert large.recognize(get_test_path("help")).word == "help"
    assert count_summary_rows(library) == len(large.takes())


def test_check_finds_the_same_in_a_large_library(large):
    (take,) = large.enroll("coffee", read_samples(get_test_path("music")), sample_rate=RATE).added
    assert [(finding.kind, finding.take, finding.other) for finding in large.check()] == [
        ("mislabelled", take.take, "music")
    ]
