import numpy as np
import pytest
import soxr
from scipy import signal

from recognizer.audio.conditioning import Conditioner, condition_recording
from recognizer.audio.highpass import CUTOFF_HZ
from recognizer.audio.recording import Recording
from recognizer.audio.stream import BlockStream
from tests.sounds import RATE, make_click, make_noise, make_silence, make_tone, mix_with_noise, read_word

WORD = read_word("music") / np.abs(read_word("music")).max()
CLEAN = 0.03 * mix_with_noise(1, WORD, 1)
TIME_S = np.arange(len(CLEAN)) / RATE


def condition(samples, rate=RATE):
    return condition_recording(np.array([samples], np.float32), rate, rate)[0]


def stream(channels, rate, boundaries=()):
    blocks = BlockStream(rate)
    output = [block for chunk in np.split(channels.astype(np.float32), boundaries, 1) for block in blocks.feed(chunk)]
    return np.concatenate([*output, *blocks.flush()])


def create_faulty_channel(rate, seed):
    """Return digital silence, a clipped word on an offset, a lost packet, a spike and an overflow."""
    word = soxr.resample(WORD, RATE, rate)
    noise = np.random.default_rng(seed).normal(0, 1e-3, rate // 3 + seed * 1000)
    noise[rate // 10 : rate // 8], noise[rate // 5] = -0.1, 0.5
    parts = np.zeros(rate // 7), noise + 0.1, np.clip(5 * word + 0.1, -1, 1), noise, (1.5 * word + 1) % 2 - 1
    return np.concatenate(parts)[: rate + rate // 2 + 7].astype(np.float32)


@pytest.mark.parametrize("rate", [4000, 11_025, 16_000, 44_100, 384_000])
def test_filter_is_a_butterworth_high_pass(rate):
    samples = np.random.default_rng(0).normal(0, 0.1, rate // 2 + 3)
    expected = signal.sosfilt(signal.butter(2, CUTOFF_HZ, "high", fs=rate, output="sos"), samples)
    assert np.abs(condition(samples, rate) - expected).max() < 2e-5


OFFSETS = {
    "constant": 0.1 + 0 * TIME_S,
    "drifting": 0.2 * np.sin(2 * np.pi * 0.1 * TIME_S + np.pi / 2),
    "stepping": 0.2 * (TIME_S > 0.504) - 0.5 * (TIME_S >= 0.8),
    "spiking": 0.5 * (np.arange(len(CLEAN)) % 2999 == 2998) * (TIME_S < 1),
}


@pytest.mark.parametrize("offset", OFFSETS.values(), ids=OFFSETS)
def test_offset_leaves_no_more_than_the_noise_floor_from_the_first_sample(offset):
    assert np.abs(condition(CLEAN + offset) - condition(CLEAN)).max() < np.abs(CLEAN[:RATE]).max()


@pytest.mark.parametrize("rate", [8000, RATE, 48_000])
@pytest.mark.parametrize("zero_count", [0, 1, 800, 837, 959])
def test_device_starts_without_a_click(rate, zero_count):
    samples = np.concatenate([np.zeros(zero_count), make_noise(1, level=1e-4) + 0.3])
    assert np.abs(stream(samples[None], rate)).max() < 1e-3


@pytest.mark.parametrize("offset", [0, 0.1])
@pytest.mark.parametrize("start", [RATE + 1600, RATE + 1677])
@pytest.mark.parametrize("length", [160, 320, 5001])
def test_digital_silence_stays_zero_and_has_no_click_at_either_end(offset, start, length):
    samples = CLEAN + offset
    samples[start : start + length] = 0
    output = condition(samples)
    assert not output[start : start + length].any()
    assert np.abs(output).max() < 2 * np.abs(CLEAN).max()


@pytest.mark.parametrize("rate", [RATE, 44_100])
@pytest.mark.parametrize("value", [0, 0.25, -1])
def test_constant_input_is_digital_silence(rate, value):
    assert not stream(np.full((2, rate), value), rate).any()


def test_integer_overflow_is_undone():
    loud = 3 * mix_with_noise(0.2, make_tone(0.3) * np.hanning(4800), 0.2)
    assert loud.max() > 1.3
    assert np.abs(condition((loud + 1) % 2 - 1) - 4 * condition(loud / 4)).max() < 1e-4


ABRUPT_SOUNDS = {
    "pop": make_click(),
    "key press": make_noise(0.005, level=0.2),
    "full-scale noise": np.random.default_rng(0).uniform(-0.99, 0.99, RATE),
    "full-scale 7 kHz tone": 0.99 * np.sin(2 * np.pi * 7001 * TIME_S),
}


@pytest.mark.parametrize("sound", ABRUPT_SOUNDS.values(), ids=ABRUPT_SOUNDS)
@pytest.mark.parametrize("level", [0, 1e-3])
def test_clicks_and_loud_noise_are_not_taken_for_faults(sound, level):
    samples = mix_with_noise(0.203, sound, 0.2, level=level)
    assert np.corrcoef(condition(samples), samples)[0, 1] > 0.98


def test_click_is_intact_at_any_position_in_its_segment():
    filter_sections = signal.butter(2, CUTOFF_HZ, "high", fs=RATE, output="sos")
    for start in range(800, 960):
        samples = mix_with_noise(start / RATE, make_click(), 0.05)
        assert np.abs(condition(samples) - signal.sosfilt(filter_sections, samples)).max() < 1e-5


@pytest.mark.parametrize("rate", [8000, RATE, 22_050, 48_000])
@pytest.mark.parametrize("channel_count", [1, 2])
def test_chunk_sizes_never_change_a_bit(rate, channel_count):
    channels = np.array([create_faulty_channel(rate, seed) for seed in range(channel_count)])
    expected = stream(channels, rate)
    assert len(expected) == round(channels.shape[1] * RATE / rate)
    for chunk_count in (3, 40, 2000):
        boundaries = np.sort(np.random.default_rng(chunk_count).integers(0, channels.shape[1], chunk_count))
        assert stream(channels, rate, boundaries).tobytes() == expected.tobytes()


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_file_and_stream_differ_only_in_gain(rate):
    samples = create_faulty_channel(rate, 0)
    streamed = stream(samples[None], rate, [1000])
    assert np.array_equal(Recording(samples, rate, "a file").condition_samples(), streamed / np.abs(streamed).max())


@pytest.mark.parametrize("length", [0, 1, 159, 160, 161])
def test_short_recording_keeps_its_length(length):
    assert len(Recording(make_noise(1)[:length], RATE, "a file").condition_samples()) == length


def test_only_clipped_segments_are_delayed():
    samples, conditioner, delays = np.clip(mix_with_noise(0.5, 4 * WORD, 0.5), -1, 1), Conditioner(1, RATE, RATE), [0]
    for segment in samples[: len(samples) // 160 * 160].reshape(-1, 1, 160):
        conditioner.append(segment)
        delays.append(delays[-1] + 160 - conditioner.pop_output().shape[1])
    assert not any(delays[:50] + delays[-40:]) and 0 < max(delays) <= 7 * 160


def test_word_is_heard_in_a_stream_from_a_device_with_an_offset(words):
    samples = np.concatenate([make_silence(0.3), CLEAN + 0.1 + 0.4 * np.exp(-TIME_S / 0.3)])
    assert [match.word for match in words.spot(samples, sample_rate=RATE)] == ["music"]
    assert words.recognize(samples, sample_rate=RATE).word == "music"
