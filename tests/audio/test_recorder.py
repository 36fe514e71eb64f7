import numpy as np
import pytest
import soxr

from recognizer.audio.endpoints import find_word
from recognizer.audio.recorder import TakeRecorder
from tests.sounds import RATE, make_click, make_noise, make_silence, mix_with_noise, read_word

OPEN, MUSIC = read_word("open"), read_word("music")


def measure_durations(takes):
    return [word.end_s - word.start_s for word in map(find_word, takes)]


def approximate_duration(*parts):
    return pytest.approx(len(mix_with_noise(*parts)) / RATE, abs=0.2)


@pytest.mark.parametrize("level", [0, 1e-3, 1e-2])
def test_takes_keep_their_pauses_and_rate_and_a_key_press_is_ignored(level):
    samples = mix_with_noise(
        1, OPEN, 1.5, make_noise(0.005, level=0.9), 1.5, MUSIC, 0.5, OPEN, 1.1, MUSIC / 3, 1.2, level=level
    )
    takes = TakeRecorder(48_000).feed(soxr.resample(samples, RATE, 48_000))
    assert measure_durations(takes) == [
        approximate_duration(OPEN),
        approximate_duration(MUSIC, 0.5, OPEN),
        approximate_duration(MUSIC),
    ]
    assert {take.sample_rate for take in takes} == {48_000}


def test_pause_s_sets_the_pause_that_ends_a_take():
    takes = TakeRecorder(RATE, pause_s=2).feed(mix_with_noise(1, MUSIC, 1.8, OPEN, 2.4))
    assert measure_durations(takes) == [approximate_duration(MUSIC, 1.8, OPEN)]


def test_clicks_are_takes_only_if_enabled():
    samples, default_recorder = (
        mix_with_noise(1, make_click(), 1.5, make_click(), 0.2, make_click(), 0.2, make_click(), 1.2),
        TakeRecorder(RATE),
    )
    assert measure_durations(TakeRecorder(RATE, clicks=True).feed(samples)) == [
        approximate_duration(0.1),
        approximate_duration(0.55),
    ]
    assert default_recorder.feed(samples) == [] and default_recorder.has_ignored_clicks


def test_end_of_the_stream_ends_a_take():
    recorder = TakeRecorder(RATE)
    samples = mix_with_noise(1, OPEN, 0.1)
    assert not any(recorder.feed(chunk) for chunk in np.array_split(samples, 77))
    assert recorder.is_recording and not recorder.has_ignored_clicks
    assert measure_durations(recorder.flush()) == [approximate_duration(OPEN)]


@pytest.mark.parametrize("before", [make_silence(1), make_noise(2)], ids=["unmuted", "a fan starts"])
def test_louder_background_starts_no_take(before):
    recorder = TakeRecorder(RATE)
    assert recorder.feed(np.concatenate([before, make_noise(13, level=0.01)])) == [] and not recorder.is_recording
