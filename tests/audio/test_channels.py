import numpy as np
import pytest
import soxr

from recognizer.audio.decode import read_recording
from recognizer.audio.recorder import TakeRecorder
from recognizer.audio.stream import BLOCK_SAMPLES, BlockStream
from tests.sounds import RATE, make_noise, make_tone, mix_with_noise, read_word

WORD = read_word("music")
LEFT = mix_with_noise(1, WORD, 1)


def select_in_stream(channels, rate=RATE, chunk_count=1):
    blocks = BlockStream(rate)
    output = [block for chunk in np.array_split(channels, chunk_count, axis=1) for block in blocks.feed(chunk)]
    return np.concatenate([*output, *blocks.flush()])


def select_in_file(channels):
    return read_recording(channels, sample_rate=RATE).samples


def insert_at(sound, at_s):
    return mix_with_noise(at_s, sound, 3)[: len(LEFT)]


OTHER_CHANNELS = {
    "silence": 0 * LEFT,
    "opposite polarity": -0.9 * LEFT,
    "a second microphone": 0.7 * np.roll(LEFT, 40),
    "loud hiss": make_noise(3, level=0.3)[: len(LEFT)],
    "a DC offset": make_noise(3, seed=1)[: len(LEFT)] + 0.5,
    "a step in the offset": make_noise(3, seed=1)[: len(LEFT)] + np.float32(0.9) * (np.arange(len(LEFT)) > 1.1 * RATE),
    "a loud drone": 2 * make_tone(3)[: len(LEFT)],
    "a loud note before": insert_at(2 * make_tone(0.5), 0.2),
    "a loud note over it": insert_at(2 * make_tone(1.5), 0.5),
}


@pytest.mark.parametrize("other", OTHER_CHANNELS.values(), ids=OTHER_CHANNELS)
@pytest.mark.parametrize("order", [1, -1])
def test_file_returns_its_speech_channel_unchanged(other, order):
    assert np.array_equal(select_in_file(np.array([LEFT, other][::order])), LEFT)


@pytest.mark.parametrize(
    "name", [name for name in OTHER_CHANNELS if name not in ("opposite polarity", "a second microphone")]
)
@pytest.mark.parametrize("order", [1, -1])
def test_stream_selects_the_speech_channel(name, order):
    word = slice(RATE + BLOCK_SAMPLES, RATE + len(WORD) - BLOCK_SAMPLES)
    assert (
        np.corrcoef(
            select_in_stream(np.array([LEFT, OTHER_CHANNELS[name]][::order]))[word], select_in_stream(LEFT[None])[word]
        )[0, 1]
        > 0.98
    )


@pytest.mark.parametrize("convert", [select_in_file, select_in_stream])
def test_words_that_alternate_between_channels_are_all_kept(convert):
    words = [mix_with_noise(0.3, gain * WORD, 0.3) for gain in (1, 0.5, 0.5, 1)]
    channels = np.hstack(
        [np.array([word, make_noise(len(word) / RATE)][:: (-1) ** index]) for index, word in enumerate(words)]
    )
    for selected, word in zip(np.split(convert(channels), 4), words, strict=True):
        assert np.corrcoef(selected, select_in_stream(word[None]))[0, 1] > 0.98


@pytest.mark.parametrize("convert", [select_in_file, select_in_stream])
def test_unequal_offsets_leave_no_step_where_the_channel_changes(convert):
    channels = np.array([mix_with_noise(0.3, WORD, 1.3), mix_with_noise(1.3, WORD, 0.3)]) / 20
    assert np.abs(convert(channels + np.array([[0.3], [-0.2]])) - convert(channels)).max() < 1e-4


def test_take_is_recorded_from_the_second_input():
    (take,) = TakeRecorder(RATE).feed(np.array([make_noise(len(LEFT) / RATE, seed=1), LEFT]).T)
    assert take.samples.max() == LEFT.max()


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
@pytest.mark.parametrize("count", [1, 2])
def test_chunks_never_change_the_blocks(rate, count):
    channels = np.array([soxr.resample(samples, RATE, rate) for samples in (LEFT, np.roll(LEFT, 9000))[:count]])
    assert np.array_equal(select_in_stream(channels, rate), select_in_stream(channels, rate, chunk_count=313))


def test_block_is_yielded_before_the_next_is_complete():
    assert len(list(BlockStream(48_000).feed(np.zeros((1, 48 * (800 + 40)), np.float32)))) == 10
