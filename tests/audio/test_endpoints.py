import numpy as np
import pytest

from recognizer.audio.endpoints import find_word, split_takes
from recognizer.audio.recording import Recording
from recognizer.errors import AudioError, NoSpeechError, SeveralWordsError
from tests.sounds import RATE, make_click, make_noise, make_silence, make_tone, mix_with_noise, read_word

WORD = read_word("music")
WORD_S = len(WORD) / RATE
CLICK = make_noise(0.005, level=0.9)


def create_recording(samples):
    return Recording(samples.astype(np.float32), RATE, "take.wav")


def add_hum(samples):
    seconds = np.arange(len(samples)) / RATE
    return samples + sum(0.1 / k * np.sin(2 * np.pi * 50 * k * seconds) for k in (1, 2, 3))


@pytest.mark.parametrize(
    "samples",
    [
        mix_with_noise(2, WORD, 30),
        mix_with_noise(2, WORD, 2, level=0),
        mix_with_noise(2, WORD, 2, level=0.01),
        mix_with_noise(2, WORD, 2) * 1e-4,
        mix_with_noise(1, CLICK, 0.995, WORD, 0.15, CLICK, 1),
        add_hum(mix_with_noise(2, WORD, 2)),
        np.concatenate([make_silence(1), mix_with_noise(1, WORD, 1), make_silence(5)]),
    ],
    ids=["long silence", "digital silence", "hiss", "quiet", "clicks", "hum", "hiss between zeros"],
)
def test_word_is_found(samples):
    utterance = find_word(create_recording(samples))
    assert (utterance.start_s, utterance.end_s) == pytest.approx((2, 2 + WORD_S), abs=0.15)


def test_tightly_trimmed_word_is_kept_whole():
    utterance = find_word(create_recording(WORD))
    assert (utterance.start_s, utterance.end_s) == pytest.approx((0, WORD_S), abs=0.03)


@pytest.mark.parametrize("pause", [0.2, 0.6, 1.2, 2])
def test_phrase_keeps_its_pauses(pause):
    utterance = find_word(create_recording(mix_with_noise(1, WORD, pause, WORD, 1)))
    assert utterance.end_s - utterance.start_s == pytest.approx(2 * WORD_S + pause, abs=0.2)


@pytest.mark.parametrize("pause", [0.5, 1.5])
def test_loud_breath_is_no_part_of_a_phrase(pause):
    breath = make_noise(0.4, level=0.1, seed=1)
    utterance = find_word(create_recording(mix_with_noise(1, breath, pause, WORD, pause, breath, 1)))
    assert (utterance.start_s, utterance.end_s) == pytest.approx((1.4 + pause, 1.4 + pause + WORD_S), abs=0.15)


def test_talk_in_the_background_is_no_part_of_a_phrase():
    talk = [0.1 * read_word("open", "bryce"), 0.3, 0.4 * read_word("coffee", "bryce")]
    samples = mix_with_noise(0.5, *talk, 1, WORD, 1, *talk[::-1], 0.5)
    utterance = find_word(create_recording(samples))
    assert utterance.end_s - utterance.start_s == pytest.approx(WORD_S, abs=0.2)


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("level", [0, 1e-3, 5e-3])
@pytest.mark.parametrize("sound", [CLICK, make_click(0.004), make_click(0.02)], ids=["click", "pop", "ringing pop"])
def test_every_click_of_a_command_is_kept(sound, level, count):
    parts = [part for gain in (1, 0.4, 0.7)[:count] for part in (0.2, gain * sound)]
    utterance = find_word(create_recording(mix_with_noise(1, *parts, 1, level=level)))
    last = 1.2 + (count - 1) * (0.2 + len(sound) / RATE)
    assert 1.1 < utterance.start_s < 1.2 and last < utterance.end_s < last + 0.25


@pytest.mark.parametrize("pitch", [90, 120, 220, 1500])
def test_tightly_trimmed_hum_is_a_word(pitch):
    utterance = find_word(create_recording(make_tone(0.15, pitch)))
    assert (utterance.start_s, utterance.end_s) == pytest.approx((0, 0.15), abs=0.01)


@pytest.mark.parametrize(
    "samples",
    [
        make_silence(1),
        make_noise(0.15),
        make_noise(0.3),
        make_noise(60),
        add_hum(make_noise(1)),
        add_hum(make_noise(3)),
        make_tone(3, 200),
    ],
    ids=range(7),
)
def test_signal_without_speech_raises(samples):
    with pytest.raises(NoSpeechError, match=r"take\.wav"):
        find_word(create_recording(samples))


def test_errors_for_several_words_and_long_speech_name_the_remedy():
    with pytest.raises(SeveralWordsError, match=r"3 words.*spot.*--split"):
        find_word(create_recording(mix_with_noise(1, WORD, 3, WORD, 1, WORD, 1)))
    with pytest.raises(AudioError, match=r"10 s.*spot"):
        find_word(create_recording(mix_with_noise(1, *[WORD, 0.1] * 20, 1)))


@pytest.mark.parametrize(("take", "pause"), [([WORD], 0.4), ([WORD], 2), ([WORD, 0.4, WORD], 1.2)], ids=range(3))
def test_split_cuts_between_takes_and_not_inside_them(take, pause):
    takes = split_takes(create_recording(mix_with_noise(0.5, CLICK, 0.5, *[*take, pause] * 3)))
    lengths = [utterance.end_s - utterance.start_s for utterance in map(find_word, takes)]
    assert lengths == pytest.approx([len(mix_with_noise(*take)) / RATE] * 3, abs=0.2)


@pytest.mark.parametrize("pause", [0.5, 1.5])
@pytest.mark.parametrize("gains", [(1, 0.3, 1), (0.1, 1, 1), (0.2, 0.2, 1)], ids=str)
def test_split_keeps_quiet_takes(gains, pause):
    assert (
        len(
            split_takes(
                create_recording(mix_with_noise(0.5, *[part for gain in gains for part in (gain * WORD, pause)]))
            )
        )
        == 3
    )
