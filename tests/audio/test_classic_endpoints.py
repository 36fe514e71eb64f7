import numpy as np
import pytest
import soxr

from recognizer.audio.classic_endpoints import find_classic_word
from recognizer.audio.recording import Recording
from recognizer.errors import AudioError, NoSpeechError
from tests.sounds import RATE, make_noise, make_silence, make_tone, mix_with_noise


def find_times(samples, sample_rate=RATE):
    utterance = find_classic_word(Recording(samples.astype(np.float32), sample_rate, "a.wav"))
    return utterance.start_s, utterance.end_s


def add_hum(*parts):
    """Join the parts over a background with few zero crossings."""
    samples = np.concatenate(parts)
    return samples + 0.003 * np.sin(2 * np.pi * 100 * np.arange(len(samples)) / RATE)


@pytest.mark.parametrize("noise_level", [0, 1e-4, 3e-3])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1e-3, 0), (1, 0.1)])
def test_energy_gives_the_endpoints(noise_level, gain, offset):
    samples = mix_with_noise(0.5, make_tone(0.4, pitch=200), 0.5, level=0) + make_tone(1.4, pitch=100) * noise_level
    assert find_times(gain * samples + offset) == (0.5, 0.9)


def test_the_sample_rate_does_not_move_the_endpoints():
    samples = soxr.resample(add_hum(make_silence(0.5), make_tone(0.4), make_silence(0.5)), RATE, 44_100)
    assert find_times(samples, 44_100) == pytest.approx((0.5, 0.9), abs=0.011)


def test_a_sound_under_the_upper_threshold_counts_only_next_to_the_word():
    faint = 0.1 * make_tone(0.1)
    assert find_times(
        add_hum(make_silence(0.2), faint, make_silence(0.4), faint, make_tone(0.3), make_silence(0.5))
    ) == (0.7, 1.1)


def test_zero_crossings_add_a_weak_fricative_of_up_to_250_ms():
    short, long = make_noise(0.1, level=3e-3), make_noise(0.4, level=3e-3)
    assert find_times(add_hum(make_silence(0.4), short, make_tone(0.3), long, make_silence(0.4))) == (0.4, 1.05)


def test_a_recording_with_no_background_is_all_word():
    assert find_times(make_tone(0.3)) == (0, 0.3)


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        (make_silence(1) + 0.1, NoSpeechError, "a.wav: it is silent"),
        (make_tone(0.02), NoSpeechError, "a.wav: it lasts only 20 ms"),
        (make_tone(11), AudioError, "a.wav lasts 11.0 s, and the limit for a word is 10 s"),
    ],
)
def test_unusable_input_is_rejected(samples, error, message):
    with pytest.raises(error, match=message):
        find_times(samples)
