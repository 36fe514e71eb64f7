"""Recordings to time, new on each run: the synthetic samples at random speeds, in noise."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.corpus import LabelledSamples, load_samples
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.cli.demo import get_samples_directory
from recognizer.library.corpus import read_corpus

RNG = np.random.default_rng()


@cache
def _load_originals() -> list[LabelledSamples]:
    return [
        LabelledSamples(clip.word, load_samples(clip.audio))
        for clip in read_corpus(get_samples_directory() / "enroll").clips
    ]


def create_takes(count: int, per_word: int) -> list[LabelledSamples]:
    """Make takes that last about a second. Words beyond the samples' ten sound like those ten."""
    names = sorted({take.word for take in _load_originals()})
    by_word = [[take.samples for take in _load_originals() if take.word == name] for name in names]
    made = []
    for word in np.arange(count) // per_word:
        sounds = by_word[word % len(names)]
        samples = soxr.resample(sounds[RNG.integers(len(sounds))], RNG.uniform(0.95, 1.15), 1)
        made.append(LabelledSamples(f"word {word}", quantize_to_16_bits(samples + RNG.normal(0, 1e-3, len(samples)))))
    return made


def quantize_to_16_bits(samples: Samples) -> Samples:
    return (np.round(samples * 32768) / 32768).astype(np.float32)


def write_wav_files(spoken: list[LabelledSamples], directory: Path) -> list[Path]:
    paths = [directory / take.word / f"{number}.wav" for number, take in enumerate(spoken)]
    for path, take in zip(paths, spoken, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, take.samples, SAMPLE_RATE)
    return paths


def create_room_sound(minutes: float, *, pause_s: float) -> Samples:
    """Make a long recording: a word, a pause, and so on."""
    words = [np.pad(take.samples, (0, round(pause_s * SAMPLE_RATE))) for take in create_takes(30, 3)]
    samples = np.resize(np.concatenate(words), round(minutes * 60 * SAMPLE_RATE))
    return quantize_to_16_bits(samples + RNG.standard_normal(len(samples), np.float32) * 2e-3)
