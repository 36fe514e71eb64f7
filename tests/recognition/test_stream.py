import io
import tracemalloc

import numpy as np
import pytest
import soxr

from recognizer import Recognizer
from recognizer.audio.recording import Recording
from recognizer.errors import AudioError
from tests.sounds import (
    RATE,
    SAMPLES,
    get_unknown_path,
    list_take_paths,
    make_noise,
    mix_with_noise,
    read_samples,
    read_word,
)

SESSION = SAMPLES / "session.ogg"
LABELS = [line.split("\t") for line in (SAMPLES / "session.txt").read_text().splitlines()]
NAMES = ["cancel", "close", "coffee", "help", "music", "next", "open", "repeat"]


def spot(words, samples, **options):
    return [match.word for match in words.spot(samples, sample_rate=RATE, **options)]


def join_unknown_words(*names):
    """Unknown words with no pauses between them."""
    return np.concatenate([read_samples(get_unknown_path(name))[4400:-4400] for name in names])


@pytest.mark.parametrize("features", ["learned", "mfcc"])
def test_each_word_of_a_recording_gives_one_event_at_its_time(features, library):
    matches = list(Recognizer(library, features=features).spot(SESSION))
    assert [match.word for match in matches] == [word for *_, word in LABELS]
    times = [(float(start), float(end)) for start, end, _ in LABELS]
    np.testing.assert_allclose([(match.start, match.end) for match in matches], times, atol=0.2)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_chunk_size_never_changes_the_result(rate, words):
    samples = mix_with_noise(
        0.5,
        read_word("help"),
        0.6,
        join_unknown_words("garden", "banana"),
        read_word("music"),
        join_unknown_words("elephant"),
        0.5,
    )
    samples = soxr.resample(samples, RATE, rate)
    expected = list(words.spot(samples, sample_rate=rate))
    assert [match.word for match in expected] == ["help", "music"]
    for size in (7, 160, 4411):
        stream, buffer, found = words.stream(rate), np.empty((size, 2), np.float32), []
        for first in range(0, len(samples), size):
            chunk = samples[first : first + size]
            buffer[: len(chunk)] = np.outer(chunk, [0, 1])  # as a sound card does, in one buffer
            found += stream.feed(buffer[: len(chunk)])
        assert found + stream.flush() == expected


def test_an_event_comes_within_400_ms_of_sound(words):
    stream = words.stream(RATE)
    assert [match.word for match in stream.feed(mix_with_noise(1, read_word("repeat"), 0.4))] == ["repeat"]


def test_a_word_that_fills_the_file_is_found(words):
    assert spot(words, read_word("close")) == spot(words, mix_with_noise(1, read_word("close"))) == ["close"]


def test_room_noise_gives_nothing_and_then_each_word_fires_once():
    words = Recognizer()
    for name in NAMES:
        words.enroll(name, *list_take_paths(name))
    room = make_noise(60, 0.003) * np.repeat(np.random.default_rng(0).uniform(0.5, 2, 60), RATE)
    assert spot(words, mix_with_noise(room, *(part for name in NAMES for part in (0.5, read_word(name))))) == NAMES


def test_a_click_after_a_word_gives_no_second_event(words):
    assert spot(words, mix_with_noise(1, read_word("next"), 5, make_noise(0.005, level=0.9), 2)) == ["next"]


def test_it_follows_the_noise_floor_up_and_down(words):
    quiet, loud = (
        mix_with_noise(4, read_word(name) * gain, 1, level=gain / 150) for name, gain in (("open", 0.03), ("music", 1))
    )
    assert spot(words, np.concatenate([quiet, loud, quiet])) == ["open", "music", "open"]


def test_a_word_deep_in_speech_with_no_pauses_is_found(words):
    filler = join_unknown_words("garden", "banana", "magazine", "tomorrow")
    (match,) = words.spot(mix_with_noise(0.5, *[filler] * 5, read_word("lights off"), filler), sample_rate=RATE)
    assert (match.word, match.start) == ("lights off", pytest.approx(0.5 + 5 * len(filler) / RATE, abs=0.15))


def test_a_phrase_with_a_pause_inside_is_one_event():
    words, pairs = Recognizer(), zip(list_take_paths("music"), list_take_paths("next"), strict=True)
    words.enroll(
        "music, next", *(np.concatenate([read_samples(a), read_samples(b)]) for a, b in pairs), sample_rate=RATE
    )
    assert spot(words, mix_with_noise(1, read_word("music"), 0.5, read_word("next"), 1)) == ["music, next"]


def test_refusals_are_reported_when_asked_for(words):
    assert spot(words, mix_with_noise(1, read_samples(get_unknown_path()), 1, read_word("help"), 1), refused=True) == [
        None,
        "help",
    ]


def test_hiss_that_follows_digital_silence_is_no_utterance(words):
    assert spot(words, np.pad(mix_with_noise(1, read_word("help"), 1), (RATE // 10, 0)), refused=True) == ["help"]


def test_a_word_enrolled_by_another_process_takes_effect_at_once(words, library):
    stream, sound = words.stream(RATE), mix_with_noise(1, read_samples(get_unknown_path("garden")), 1)
    assert stream.feed(sound) == []
    Recognizer(library).enroll("garden", get_unknown_path("garden"))
    assert [match.word for match in stream.feed(sound)] == ["garden"]


@pytest.mark.parametrize("take_count", [8, 9, 20, 41])
def test_a_stream_searches_for_the_newest_take_of_a_word(take_count):
    words, originals = Recognizer(), [read_samples(path) for path in list_take_paths("music")]
    takes = (soxr.resample(originals[index % 3], 1 + index / 500, 1) for index in range(take_count))
    words.enroll("music", *takes, sample_rate=RATE)
    sound = mix_with_noise(1, read_samples(get_unknown_path("garden")), 1)
    assert spot(words, sound) == []
    words.enroll("music", get_unknown_path("garden"))
    assert spot(words, sound) == ["music"]


def test_memory_is_flat(words):
    stream, sound = (
        words.stream(RATE),
        mix_with_noise(0.5, read_word("help"), 0.5, *[join_unknown_words("garden", "banana")] * 3),
    )
    tracemalloc.start()
    used = [(len(stream.feed(sound)), tracemalloc.get_traced_memory()[0]) for _ in range(16)]
    tracemalloc.stop()
    assert used[-1][0] == 1 and used[-1][1] - used[4][1] < 200_000


def test_raw_samples_and_empty_input(words):
    raw = Recording(np.round(mix_with_noise(1, read_word("help")) * 32767) / 32768, RATE, "").to_wav()[44:]
    assert spot(words, io.BytesIO(raw + b"\0"), raw=True) == ["help"]
    with pytest.raises(AudioError, match="no samples"):
        spot(words, io.BytesIO(), raw=True)


@pytest.mark.parametrize("pause", [0, 0.1, 1])
@pytest.mark.parametrize("count", [None, 5])
def test_connected_words(pause, count, words):
    names = ["open", "next", "next", "coffee", "lights on"]
    samples = mix_with_noise(0.5, *(part for name in names for part in (read_word(name), pause)), 0.5)
    matches = words.recognize_connected(samples, sample_rate=RATE, count=count)
    assert [match.word for match in matches] == names
    starts = 0.5 + np.cumsum([0, *(len(read_word(name)) / RATE + pause for name in names[:-1])])
    assert [match.start for match in matches] == pytest.approx(starts, abs=0.15)


@pytest.mark.parametrize("quiet_index", [0, 3])
def test_a_quiet_word_in_a_string_is_not_dropped(quiet_index):
    names, words = ["open", "coffee", "music", "repeat"], Recognizer()
    for name in names:  # by another voice, since a very close match is kept even where no speech is expected
        words.enroll(name, read_word(name, "ljspeech"), sample_rate=RATE)
    parts = [read_word(name) * (0.1 if index == quiet_index else 1) for index, name in enumerate(names)]
    samples = mix_with_noise(0.5, *(sound for part in parts for sound in (part, 0.4)), level=1e-4)
    assert [match.nearest for match in words.recognize_connected(samples, sample_rate=RATE)] == names


def test_a_known_count_is_obeyed_or_refused(words):
    samples = mix_with_noise(0.3, read_word("open"), read_word("help"), read_word("music"), 0.3)
    assert len(words.recognize_connected(samples, sample_rate=RATE, count=3)) == 3
    too_few = words.recognize_connected(samples, sample_rate=RATE, count=2)
    assert sum(match.word is not None for match in too_few) <= 2 and any(match.word is None for match in too_few)
    with pytest.raises(AudioError, match="No path with count=40"):
        words.recognize_connected(samples, sample_rate=RATE, count=40)
