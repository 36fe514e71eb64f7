import numpy as np
import pytest
import soxr

from recognizer.audio.declipping import Declipper
from tests.sounds import RATE, make_noise, make_silence, mix_with_noise, read_word

WORD = read_word("music") / np.abs(read_word("music")).max()


def declip(samples):
    segments = np.pad(samples.astype(np.float32), (0, -len(samples) % 160), "symmetric").reshape(-1, 160)
    return Declipper(160).process(segments, is_last=True).ravel()[: len(samples)]


@pytest.mark.parametrize("gain", [2, 4])
@pytest.mark.parametrize("ceiling", [1, 0.01], ids=["at full scale", "made quieter later"])
def test_declipping_removes_most_of_the_error(gain, ceiling):
    original = WORD * gain * ceiling
    clipped = np.clip(original, -ceiling, ceiling)
    restored = declip(clipped)
    assert np.square(restored - original).sum() < 0.3 * np.square(clipped - original).sum()
    whole = np.abs(clipped) < 0.99 * ceiling
    assert np.array_equal(restored[whole], clipped[whole])


@pytest.mark.parametrize("ceiling", [0.99, 0.3])
def test_clipped_peaks_with_added_noise_are_restored(ceiling):
    original = WORD * 4 * ceiling
    clipped = mix_with_noise(np.clip(original, -ceiling, ceiling), level=1e-3 * ceiling)
    assert np.square(declip(clipped) - original).sum() < 0.3 * np.square(clipped - original).sum()


def test_clipping_of_one_polarity_is_restored():
    original = 0.8 * WORD + 0.1
    clipped = np.minimum(original, 0.3)
    assert np.square(declip(clipped) - original).sum() < 0.3 * np.square(clipped - original).sum()


def test_lower_ceiling_is_found_after_the_gain_has_changed():
    original = mix_with_noise(0.2, WORD * 4, 0.2, level=0)
    clipped = np.clip(original, -1, 1)
    restored = 4 * declip(np.concatenate([clipped, make_noise(2.1), clipped / 4]))[-len(clipped) :]
    assert np.square(restored - original).sum() < 0.3 * np.square(clipped - original).sum()


UNCLIPPED = {
    "16-bit hiss": np.round(make_noise(1, level=1)) / 32768,
    "8-bit hiss": np.round(make_noise(1, level=0.7)) / 128,
    "normalised": WORD,
    "offset": WORD / 100 + 0.5,
    "faint on an offset": WORD / 500 + 0.5,
    "hiss": make_noise(1),
    "silence": make_silence(1),
    "constant": make_silence(1) + 1,
    "tone": np.sin(np.arange(RATE) * np.pi / 8),
    "low tone": np.sin(np.arange(RATE) * 0.06),
}


@pytest.mark.parametrize("samples", UNCLIPPED.values(), ids=UNCLIPPED)
def test_unclipped_signal_is_unchanged(samples):
    assert np.array_equal(declip(samples), samples.astype(np.float32))


@pytest.mark.parametrize("rate", [RATE, 48_000])
def test_clipped_word_is_accepted_in_a_file_and_in_a_stream(words, rate):
    clipped = np.clip(soxr.resample(mix_with_noise(1, WORD * 6, 1), RATE, rate), -1, 1)
    in_file, (in_stream,) = words.recognize(clipped, sample_rate=rate), words.spot(clipped, sample_rate=rate)
    assert in_file.word == in_stream.word == "music"
