"""The bundled synthetic speech, and simple sounds to mix it with."""

import json
import sys
from pathlib import Path

import numpy as np

from recognizer.audio.decode import read_recording
from recognizer.audio.endpoints import find_word

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "audio_samples"
RATE = 16_000
COMMAND = [sys.executable, "-m", "recognizer"]


def list_take_paths(word, voice="john"):
    return sorted((SAMPLES / "enroll" / word).glob(f"{voice}_*"))


def get_test_path(word, voice="john"):
    return SAMPLES / "test" / word / f"{voice}_3.ogg"


def get_unknown_path(word="banana", voice="john"):
    return SAMPLES / "unknown" / f"{word}_{voice}.ogg"


def read_samples(path):
    return read_recording(path).condition_samples() / 2


def read_word(word, voice="john"):
    """A new take, with the quiet around it cut away."""
    utterance = find_word(read_recording(get_test_path(word, voice)))
    return utterance.samples[utterance.word.start + 640 : utterance.word.stop - 640] / 2


def make_silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def make_noise(seconds, level=1e-3, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def make_tone(seconds, pitch=220):
    """A steady hum with five harmonics."""
    phase = 2 * np.pi * pitch * np.arange(round(seconds * RATE)) / RATE
    return sum(0.3 / k * np.sin(k * phase) for k in range(1, 6)).astype(np.float32)


def make_click(decay_s=0.004):
    seconds = np.arange(round(5 * decay_s * RATE)) / RATE
    return (0.5 * np.sin(2 * np.pi * 1500 * seconds) * np.exp(-seconds / decay_s)).astype(np.float32)


def mix_with_noise(*parts, level=1e-3):
    """Join sounds, and pauses given in seconds, over a steady hiss."""
    joined = np.concatenate([make_silence(part) if np.isscalar(part) else part for part in parts])
    return joined + make_noise(len(joined) / RATE, level)


def parse_json_lines(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]
