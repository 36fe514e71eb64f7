"""Which utterances `--keep` stores, and where it cuts them."""

import numpy as np
import pytest
import soundfile

from recognizer import Match
from recognizer.errors import LibraryError
from recognizer.integrations.kept import Kept
from recognizer.integrations.utterance_recorder import UtteranceRecorder
from tests.integrations.helpers import build_audio
from tests.sounds import RATE, get_unknown_path, make_tone, mix_with_noise, read_samples


@pytest.fixture
def store(tmp_path):
    return Kept(tmp_path / "words.sqlite")


@pytest.fixture
def recorder(store):
    return UtteranceRecorder(store, RATE, limit=50, warn=pytest.fail)


def make_match(start, end, word=None, confidence=0.1, nearest="open"):
    return Match(word, nearest, 1.0, confidence, 0.5, "", start=start, end=end)


@pytest.mark.parametrize("chunk_length", [100, 1000])
def test_the_latest_low_confidence_utterances_are_cut_exactly_from_a_long_stream(chunk_length, store):
    ramp, buffer = np.arange(100 * RATE, dtype=np.float32) / 2**21, np.empty(chunk_length, np.float32)
    recorder = UtteranceRecorder(store, RATE, limit=2, warn=pytest.fail)
    for offset in range(0, len(ramp), chunk_length):
        buffer[:] = ramp[offset : offset + chunk_length]
        recorder.append_chunk(buffer)
    recorder.record_matches([make_match(1, 2), make_match(65, 79)])  # out of the history, and too long to enroll
    recorder.record_matches([make_match(80, 81)])
    recorder.record_matches([make_match(90, 91, "open", 0.6), make_match(91.1, 92, "open", 0.99), make_match(95, 96)])
    assert [(utterance.number, utterance.word) for utterance in store.utterances()] == [(3, None), (2, "open")]
    assert np.array_equal(store.recording(2).samples, ramp[round(89.7 * RATE) : round(91.1 * RATE)])


@pytest.mark.parametrize("gap_s", [0.06, 0.15, 0.25])
@pytest.mark.parametrize("is_previous_reported", [False, True])
def test_an_utterance_contains_no_part_of_an_adjacent_word(gap_s, is_previous_reported, store, recorder):
    neighbour, word = make_tone(0.5), make_tone(0.5, pitch=330) / 3
    recorder.append_chunk(mix_with_noise(1, neighbour, gap_s, word, gap_s, neighbour, 1))
    if is_previous_reported:
        recorder.record_matches([make_match(1, 1.5, "open", 0.99)])
    recorder.record_matches([make_match(1.5 + gap_s, 2 + gap_s)])
    recording = store.recording(1)
    assert abs(recording.samples).max() == pytest.approx(abs(word).max(), abs=0.01)
    assert recording.duration_s == pytest.approx(0.5 + 2 * gap_s, abs=0.041)


def test_a_word_that_touches_the_previous_one_begins_at_its_end(store, recorder):
    recorder.append_chunk(samples := mix_with_noise(1, make_tone(1), 1))
    recorder.record_matches([make_match(1, 1.5, "open", 0.99)])
    recorder.record_matches([make_match(1.5, 2)])
    assert np.array_equal(store.recording(1).samples, samples[round(1.5 * RATE) : round(2.3 * RATE)])


def test_a_near_miss_is_short_similar_and_nearest_to_the_wake_word(store, recorder):
    recorder.append_chunk(mix_with_noise(12))
    matches = [
        make_match(0, 1, confidence=0.3, nearest="Hey House"),
        make_match(2, 3, confidence=0.001, nearest="Hey House"),
        make_match(4, 5, confidence=0.3, nearest="open"),
        make_match(5, 6, confidence=0, nearest=None),
        make_match(6, 11, confidence=0.3, nearest="Hey House"),
    ]
    recorder.record_matches(matches, near_misses_of=["hey house"])
    assert [(utterance.nearest, utterance.confidence) for utterance in store.utterances()] == [("Hey House", 0.3)]


def test_idle_speech_is_not_kept_but_a_missed_wake_word_and_speech_after_one_are(run, words, store, write_commands):
    path = write_commands('wake = "lights on"\nawake_s = 3\n[[command]]\nsay = "open"')
    speech = [part for word in ("banana", "garden", "tomorrow") for part in (read_samples(get_unknown_path(word)), 1)]

    def spot_and_list_kept(*parts):
        store.clear()
        soundfile.write("a.wav", build_audio(*parts), RATE)
        assert run("spot", "a.wav", "--commands", path, "--keep").exit_code == 0
        return store.utterances()

    assert spot_and_list_kept(*speech, "open", 1, "music") == []
    assert len(spot_and_list_kept("lights on", 1, speech[0], 5, *speech)) == 1
    words.set_sensitivity("lights on", 0)  # refuses even a perfect match
    assert [(u.word, u.nearest) for u in spot_and_list_kept(*speech, "lights on")] == [(None, "lights on")]


def test_a_damaged_store_is_reported_once_and_does_not_raise(store):
    warnings = []
    store.path.write_bytes(b"not a database" * 100)
    recorder = UtteranceRecorder(store, RATE, limit=5, warn=warnings.append)
    recorder.append_chunk(mix_with_noise(3))
    recorder.record_matches([make_match(0.5, 1), make_match(2, 2.5)])
    assert len(warnings) == 1
    with pytest.raises(LibraryError, match="delete that file"):
        store.utterances()
