"""People who speak differently, and rooms in which more is going on."""

import numpy as np
import pytest
import scipy

from recognizer import Recognizer
from tests.sounds import RATE, SAMPLES, list_take_paths, mix_with_noise, read_samples, read_word

NAMES = ["cancel", "coffee", "lights on", "music", "repeat"]


def spot(words, *parts):
    return [match.word for match in words.spot(mix_with_noise(1, *parts, 1.5), sample_rate=RATE)]


def change_tempo(samples, tempo):
    """Stretch a sound and keep its pitch, by overlapping pieces that are shifted until they fit."""
    size, pieces = 480, [samples[:480]]
    for position in np.arange(120, len(samples) - 2 * size, size / 2 * tempo).astype(int):
        near = samples[position - 120 : position + size + 120]
        best = np.correlate(near[: size // 2 + 240], pieces[-1][size // 2 :]).argmax()
        pieces.append(near[best : best + size])
    faded = np.array(pieces) * np.hanning(size + 1)[:-1]
    return (faded[1:, : size // 2] + faded[:-1, size // 2 :]).ravel()


def test_slow_speech_is_heard_with_plain_takes(words):
    assert sum(spot(words, change_tempo(read_word(name), 0.45)) == [name] for name in NAMES) >= 4


def test_a_block_inside_a_word_is_heard_with_plain_takes(words):
    halves = {name: np.array_split(read_word(name), 2) for name in NAMES}
    assert sum(spot(words, first, 0.5, second) == [name] for name, (first, second) in halves.items()) >= 4


def create_phrase_library(pause_s):
    words = Recognizer()
    words.enroll("music", *list_take_paths("music"))
    words.enroll("repeat", *list_take_paths("repeat"))
    cores = ([read_samples(path)[3600:-3600] for path in list_take_paths(name)] for name in ("music", "coffee"))
    words.enroll(
        "phrase", *(mix_with_noise(0.3, a, pause_s, b, 0.3) for a, b in zip(*cores, strict=True)), sample_rate=RATE
    )
    return words


@pytest.mark.parametrize("pause_s", [0, 0.35, 1.3])
def test_a_phrase_wins_over_the_word_that_starts_it(pause_s):
    words = create_phrase_library(pause_s)
    assert spot(words, read_word("music"), pause_s, read_word("coffee")) == ["phrase"]
    assert spot(words, read_word("music")) == ["music"]
    assert spot(words, read_word("music"), pause_s, read_word("repeat")) == ["music", "repeat"]


def test_only_a_word_that_starts_a_phrase_waits():
    words = create_phrase_library(0.8)
    for name, expected in (("repeat", ["repeat"]), ("music", [])):
        assert [match.word for match in words.stream(RATE).feed(mix_with_noise(1, read_word(name), 0.4))] == expected


def test_clicks_are_counted():
    rng, time = np.random.default_rng(0), np.arange(300)

    def create_clicks(count):
        pops = (0.4 * np.sin(time * rng.normal(0.8, 0.04)) * np.exp(-time / 60) for _ in range(count))
        return [part for pop in pops for part in (pop, rng.normal(0.2, 0.02))]

    words = Recognizer()
    for count in (1, 2, 3):
        words.enroll(str(count), *(mix_with_noise(0.5, *create_clicks(count), 0.5) for _ in range(3)), sample_rate=RATE)
    assert [spot(words, *create_clicks(count)) for count in (3, 1, 2)] == [["3"], ["1"], ["2"]]


def test_a_short_hum_that_was_trimmed_tightly_is_a_command():
    def create_hum(hz):
        phases = 2 * np.pi * hz * np.arange(round(0.15 * RATE)) / RATE
        return 0.2 * sum(np.sin(k * phases) / k**2 for k in range(1, 12))

    words = Recognizer()
    words.enroll("hum", create_hum(140), create_hum(146), create_hum(151), sample_rate=RATE)
    words.enroll("music", *list_take_paths("music"))
    assert words.recognize(create_hum(143), sample_rate=RATE).word == "hum" and spot(words, create_hum(143)) == ["hum"]


def add_reverberation(samples, rng):
    response = rng.normal(size=RATE // 3) * np.geomspace(0.04, 4e-4, RATE // 3)
    response[0] = 1
    return scipy.signal.fftconvolve(samples, response)[: len(samples)]


def create_television_sound(seconds, rng):
    talk = [read_samples(path)[3500:-3500] for path in rng.permutation(sorted(SAMPLES.glob("unknown/*_ljspeech.ogg")))]
    return add_reverberation(np.resize(np.concatenate(talk), round(seconds * RATE)), rng)


@pytest.mark.parametrize("scene", ["room", "television"])
def test_commands_are_heard_across_a_room_and_over_talk(scene, words):
    rng, heard = np.random.default_rng(0), []
    for name in NAMES:
        sound, talk = (
            mix_with_noise(2, read_word(name), 1),
            create_television_sound(3 + len(read_word(name)) / RATE, rng),
        )
        sound = (
            add_reverberation(sound, rng)
            if scene == "room"
            else sound + 0.3 * talk * read_word(name).std() / talk.std()
        )
        heard.append([match.word for match in words.spot(sound, sample_rate=RATE)])
    assert sum(own == [name] for own, name in zip(heard, NAMES, strict=True)) >= 4
    assert all(own in ([], [name]) for own, name in zip(heard, NAMES, strict=True))


def test_talk_alone_fires_nothing(words):
    assert spot(words, create_television_sound(20, np.random.default_rng(1))) == []
