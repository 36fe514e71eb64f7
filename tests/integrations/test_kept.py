"""`--keep` and `review`."""

import os

import numpy as np
import pytest
import soundfile

from recognizer import Match
from recognizer.audio.recording import Recording
from recognizer.cli import reviewing
from recognizer.errors import NoSpeechError
from recognizer.integrations.kept import Kept
from tests.library.files import sql
from tests.sounds import RATE, get_unknown_path, mix_with_noise, parse_json_lines, read_samples, read_word

STRANGERS = ("banana", "garden", "elephant")


@pytest.fixture
def kept(run, library):
    """Three refused words, kept from a recording that also has a known one."""
    parts = [part for word in STRANGERS for part in (read_samples(get_unknown_path(word)), 1.5)]
    soundfile.write("a.wav", mix_with_noise(1, read_word("lights on"), 1.5, *parts), RATE)
    assert [line["word"] for line in parse_json_lines(run("spot", "a.wav", "--json", "--keep").stdout)] == ["lights on"]
    return Kept(library)


def match_at(start, end, word=None, confidence=0.1):
    return Match(word, "open", 1.0, confidence, 0.5, "", start=start, end=end)


def test_nothing_is_kept_unasked(run, library, tmp_path):
    run("spot", get_unknown_path(), "--all")
    assert "Nothing is kept" in run("review").stderr and not Kept(library).path.exists()


def test_a_labelled_utterance_is_heard_from_then_on(kept, run):
    assert [(line["number"], line["word"]) for line in parse_json_lines(run("review", "--json").stdout)] == [
        (3, None),
        (2, None),
        (1, None),
    ]
    assert "Stored take" in run("review", 1, "banana").stdout
    assert [line["word"] for line in parse_json_lines(run("spot", "a.wav", "--json").stdout)] == ["lights on", "banana"]
    assert run("review", 1, "banana").exit_code == run("review", 10**30, "--discard").exit_code == 1
    assert run("review", 2).exit_code == run("review", 2, "--clear").exit_code == 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_kept_sound_is_private_and_gone_once_discarded(kept, run):
    sound = kept.wav(2)[5000:5064]
    assert kept.path.stat().st_mode & 0o777 == 0o600 and sound in kept.path.read_bytes()
    run("review", 2, "--discard")
    assert sound not in kept.path.read_bytes()
    assert "2 utterances" in run("review", "--clear").stderr and not kept.utterances()


def test_the_interview_plays_each_and_does_as_it_is_told(kept, run, words, monkeypatch):
    played = []
    monkeypatch.setitem(vars(reviewing), "play_recording", lambda recording: played.append(len(recording.samples)))
    run("review", input="/p\n/?\nelefant\nn\nelephant\ny\n\n/n\n")
    new = {word.word: word.negative for word in words.words() if word.takes == 1}
    assert new == {"elephant": False, "other sounds": True}
    assert len(played) == 4 and [utterance.number for utterance in kept.utterances()] == [2]
    run("review", input="/d\n")
    assert not kept.utterances()


def test_a_lower_limit_drops_nothing_that_was_kept_under_a_higher_one(tmp_path):
    kept, recording = Kept(tmp_path / "words.sqlite"), Recording(mix_with_noise(0.1), RATE, "hiss")
    for limit in [7] * 4 + [2] * 3:
        kept.add(recording, match_at(0, 0.1), limit=limit)
    assert [utterance.number for utterance in kept.utterances()] == [7, 6, 4, 3, 2, 1]
    for _ in range(2):
        kept.add(recording, match_at(0, 0.1), limit=7)
    assert [utterance.number for utterance in kept.utterances()] == [9, 8, 4, 3, 2, 1]


def test_utterances_of_a_file_with_no_limits_stay_until_they_are_reviewed(tmp_path):
    kept, recording = Kept(tmp_path / "words.sqlite"), Recording(mix_with_noise(0.1), RATE, "hiss")
    kept.add(recording, match_at(0, 0.1), limit=1)
    sql(kept.path, "DROP TABLE limits")  # as version 0.2.0 wrote it
    assert len(kept.utterances()) == 1
    for _ in range(2):
        kept.add(recording, match_at(0, 0.1), limit=1)
    assert [utterance.number for utterance in kept.utterances()] == [3, 1]


@pytest.mark.parametrize(("choice", "take_count"), [("split", 2), ("whole", 1)])
@pytest.mark.parametrize("is_interactive", [False, True], ids=["option", "interview"])
def test_review_splits_a_repeated_word_or_stores_it_whole(choice, take_count, is_interactive, library, words, run):
    recording = Recording(mix_with_noise(0.5, read_word("help"), 0.6, read_word("help"), 0.5), RATE, "twice")
    Kept(library).add(recording, match_at(0.5, 2), limit=5)
    assert f"--{choice}" in run("review", 1, "help").stderr
    assert run("review", 1, "help", "--split", "--whole").exit_code == 2
    result = run("review", input=f"help\n{choice}\n") if is_interactive else run("review", 1, "help", f"--{choice}")
    assert result.stdout.count("Stored take") == take_count
    assert len(words.takes("help")) == 9 + take_count and not Kept(library).utterances()


@pytest.mark.parametrize("arguments", [["--clear"], ["--list"], [], [1, "--discard"]], ids=str)
def test_review_refuses_a_missing_library(arguments, run):
    result = run("review", *arguments)
    assert result.exit_code == 1 and "no library" in result.stderr


def test_what_was_kept_for_a_deleted_library_can_be_cleared(kept, library, run):
    library.unlink()
    assert run("review", "--clear").exit_code == 0 and not kept.utterances()


def test_an_utterance_that_cannot_be_enrolled_stays(library, words):
    (kept := Kept(library)).add(Recording(np.zeros(RATE, np.float32), RATE, "silence"), match_at(0, 1), limit=5)
    with pytest.raises(NoSpeechError):
        kept.label(1, words, "open")
    assert len(kept.utterances()) == 1
