"""Simulated acoustic scenes: a word with a few seconds of noise, reverberation, band limiting or competing speech."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from recognizer.audio.endpoints import Utterance
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples
from recognizer.errors import SettingError
from recognizer.evaluation.noise import compute_speech_power, generate_noise


class Scene(NamedTuple):
    """`noise_db` and `talk_db` are signal-to-noise ratios."""

    description: str
    noise_db: float
    is_distant: bool = False
    is_telephone: bool = False
    talk_db: float | None = None


SCENES = {
    "quiet": Scene("close by, in a quiet room", noise_db=40),
    "room": Scene("from across a room", noise_db=20, is_distant=True),
    "telephone": Scene("through a telephone or headset", noise_db=30, is_telephone=True),
    "talk": Scene("over other talk, or your own noise", noise_db=40, talk_db=10),
}

_LEADING_SAMPLES = 2 * SAMPLE_RATE  # the verifier estimates the background from the 2 s before a word
_TRAILING_SAMPLES = SAMPLE_RATE
_FADE_SAMPLES = SAMPLE_RATE // 200
_GAP_RANGE_SAMPLES = SAMPLE_RATE // 50, SAMPLE_RATE // 5  # between the words of the competing speech
_RT60_S = 0.5  # typical of a living room
_REVERBERANT_TO_DIRECT_DB = 5  # at about 3 m in such a room
_PREDELAY_SAMPLES = SAMPLE_RATE // 250
_TELEPHONE_HZ = 300, 3400


def parse_scene_names(names: Iterable[str]) -> list[str]:
    scene_names = [scene for name in names for scene in (SCENES if name == "all" else [name])]
    if unknown := [name for name in scene_names if name not in SCENES]:
        raise SettingError(f"There is no scene {unknown[0]!r}. Choose from {', '.join(SCENES)}, or all.")
    return list(dict.fromkeys(scene_names))


def simulate_scene(
    scene: Scene, utterance: Utterance, talk: Recording | Callable[[], Utterance], rng: np.random.Generator
) -> Samples:
    """Mix a word into a scene, with a peak of 0.5.

    Args:
        talk: The interference, if the scene has `talk_db`: a recording, or a function that returns words.
    """
    samples = np.pad(_fade_edges(utterance.samples), (_LEADING_SAMPLES, _TRAILING_SAMPLES))
    samples = _normalize_power(add_reverberation(samples, rng) if scene.is_distant else samples)
    samples += 10 ** (-scene.noise_db / 20) * generate_noise(None, len(samples), SAMPLE_RATE, rng)
    if scene.talk_db is not None:
        if isinstance(talk, Recording):
            interference = generate_noise(talk, len(samples), SAMPLE_RATE, rng)
        else:
            interference = _normalize_power(add_reverberation(_generate_talk(talk, len(samples), rng), rng))
        samples += 10 ** (-scene.talk_db / 20) * interference
    samples = apply_telephone_filter(samples) if scene.is_telephone else samples
    scaled: Samples = samples / (2 * np.abs(samples).max())
    return scaled


def add_reverberation(samples: Samples, rng: np.random.Generator) -> Samples:
    """Convolve with a direct impulse plus exponentially decaying noise. The length is unchanged."""
    length = round(_RT60_S * SAMPLE_RATE)
    response = rng.normal(size=length) * np.geomspace(1, 1e-3, length)
    response[:_PREDELAY_SAMPLES] = 0
    response *= 10 ** (_REVERBERANT_TO_DIRECT_DB / 20) / np.linalg.norm(response)
    response[0] = 1
    fft_size = _choose_fft_size(len(samples) + length)
    return np.fft.irfft(np.fft.rfft(samples, fft_size) * np.fft.rfft(response, fft_size))[: len(samples)].astype(
        np.float32
    )


def apply_telephone_filter(samples: Samples) -> Samples:
    """Apply a Butterworth magnitude response: order 4 at the low edge of the band, and 16 at the high edge."""
    fft_size, (low, high) = _choose_fft_size(len(samples)), _TELEPHONE_HZ
    frequencies_hz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE).clip(1)
    gains = ((1 + (low / frequencies_hz) ** 8) * (1 + (frequencies_hz / high) ** 32)) ** -0.5
    return np.fft.irfft(np.fft.rfft(samples, fft_size) * gains)[: len(samples)].astype(np.float32)


def _generate_talk(get_next_word: Callable[[], Utterance], length: int, rng: np.random.Generator) -> Samples:
    talk = np.empty(0, np.float32)
    while len(talk) < length:
        utterance = get_next_word()
        word = _normalize_power(_fade_edges(utterance.samples[slice(*utterance.word)]))
        talk = np.concatenate([talk, word, np.zeros(rng.integers(*_GAP_RANGE_SAMPLES), np.float32)])
    return talk[:length]


def _fade_edges(samples: Samples) -> Samples:
    """Apply linear ramps to both ends, to avoid clicks."""
    positions = np.arange(1, len(samples) + 1, dtype=np.float32)
    faded: Samples = samples * np.minimum(np.minimum(positions, positions[::-1]) / _FADE_SAMPLES, 1)
    return faded


def _normalize_power(samples: Samples) -> Samples:
    scaled: Samples = samples / compute_speech_power(Recording(samples, SAMPLE_RATE, "")) ** 0.5
    return scaled


def _choose_fft_size(length: int) -> int:
    return 1 << (length - 1).bit_length()
