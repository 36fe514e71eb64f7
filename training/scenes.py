"""Streams for the trials: words laid out in time, in a held-out room, with the truth about each word."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
import torch

from recognizer.audio.recording import SAMPLE_RATE, Samples
from training import augmentation
from training.interference import load_interference
from training.tensors import SLICE_HOP
from training.words import Clip, Family, cut_speech

CONVOLUTION_SIZES = (2**16, 2**17)
MAX_SAMPLES = CONVOLUTION_SIZES[-1] - 8000
BACKGROUND_GAIN = 0.7  # the network's training is harsher than a home


class SpokenWord(NamedTuple):
    """`word` is None for one that was broken off. `start` and `stop` are in slices."""

    word: str | None
    start: float
    stop: float


class Scene(NamedTuple):
    samples: Samples
    words: list[SpokenWord]
    clips: list[Clip]


def change_tempo(samples: Samples, tempo: float) -> Samples:
    """Keep the pitch, by overlapping and adding windows that are shifted until they fit (WSOLA)."""
    size, reach = 480, 120
    padded = np.pad(samples, (reach, 2 * size))
    windows = [padded[reach : reach + size]]
    for position in np.arange(0, len(samples), size / 2 * tempo).astype(int)[1:]:
        shift = np.correlate(padded[position : position + size // 2 + 2 * reach], windows[-1][size // 2 :]).argmax()
        windows.append(padded[position + shift : position + shift + size])
    faded = np.array(windows, np.float32) * np.hanning(size + 1)[:-1].astype(np.float32)
    return (faded[1:, : size // 2] + faded[:-1, size // 2 :]).ravel()


def limit_bandwidth(samples: Samples) -> Samples:
    return soxr.resample(soxr.resample(samples, SAMPLE_RATE, 8000), 8000, SAMPLE_RATE)[: len(samples)]


def measure_level(samples: Samples) -> float:
    return float(augmentation.measure_level(torch.from_numpy(np.pad(samples, (0, -len(samples) % SLICE_HOP)))[None]))


def synthesize_room_tone(clip: Clip, length: int, rng: np.random.Generator) -> Samples:
    """Return noise with the spectrum of a clip's background, for that clip at unit level."""
    background = np.concatenate([clip.samples[: max(0, clip.start - 1200)], clip.samples[clip.stop + 2400 :]])
    frames = background[: len(background) // 512 * 512].reshape(-1, 512)
    power = np.full(257, 10 ** rng.uniform(-7, -5))
    if len(frames) > 1:
        power += (
            np.median(np.abs(np.fft.rfft(frames * np.hanning(512))) ** 2, axis=0)
            / 133
            / measure_level(clip.speech) ** 2
        )
    phases = np.exp(2j * np.pi * rng.random((length // 256 + 3, 257)))
    noise = np.fft.irfft(np.sqrt(512 * power) * phases) * np.sin(np.linspace(0, np.pi, 512))
    return (noise[1:, :256] + noise[:-1, 256:]).ravel()[:length].astype(np.float32)


class SceneRenderer:
    def __init__(self, work_directory: Path, families: Sequence[Family]) -> None:
        self._interference = load_interference(work_directory, held_out=True, convolution_size=CONVOLUTION_SIZES[-1])
        self._rooms = {
            size: self._interference.rooms[:, :: CONVOLUTION_SIZES[-1] // size].contiguous()
            for size in CONVOLUTION_SIZES
        }
        talk = [sentence[0].samples for family in families for sentence in family.sentences if len(sentence) > 3]
        order = np.random.default_rng(0).permutation(len(talk))
        self._talk = torch.from_numpy(np.concatenate([talk[index] / measure_level(talk[index]) for index in order]))

    def splice_words(self, clips: Sequence[Clip], rng: np.random.Generator, *, has_wake_word: bool = False) -> Scene:
        """Join takes with pauses. Now and then the speaker is slow or fast, blocks, or breaks a word off."""
        tempo = rng.choice([1, rng.uniform(0.38, 0.7), rng.uniform(1.4, 2.1)], p=[0.9, 0.05, 0.05])
        parts, words, level = (
            [np.zeros(int(rng.uniform(0.5, 2.2) * SAMPLE_RATE), np.float32)],
            [],
            measure_level(clips[0].speech),
        )
        max_gap_s = rng.choice([0.05, 0.3, 0.8])
        for index, clip in enumerate(clips):
            speech, word, fault = clip.speech, clip.word, rng.random()
            if fault < 0.04 and len(speech) > 0.4 * SAMPLE_RATE:
                speech, word = cut_speech(clip, 0, rng.uniform(0.35, 0.6)), None
            elif fault < 0.07 and len(clips) == 1:
                speech = np.insert(
                    speech, int(len(speech) * rng.uniform(0.3, 0.7)), np.zeros(int(rng.uniform(0.2, 0.8) * SAMPLE_RATE))
                )
            speech = speech if tempo == 1 else change_tempo(speech, tempo)
            gain_db = rng.normal(0, 2.5) - 10 * (rng.random() < 0.02) if index else 0
            start = sum(map(len, parts))
            if start + len(speech) > MAX_SAMPLES - SAMPLE_RATE and index:
                break
            words.append(SpokenWord(word, start / SLICE_HOP, (start + len(speech)) / SLICE_HOP))
            gap_s = rng.uniform(0, 1.2 if has_wake_word and not index and rng.random() < 0.5 else max_gap_s)
            parts += [
                speech / (level if not index else measure_level(speech)) * 10 ** (gain_db / 20),
                np.zeros(int(gap_s * SAMPLE_RATE)),
            ]
        voice = np.concatenate([*parts, np.zeros(int(rng.uniform(0.6, 1.6) * SAMPLE_RATE))], dtype=np.float32)[
            :MAX_SAMPLES
        ]
        return Scene(voice + synthesize_room_tone(clips[0], len(voice), rng), words, [*clips[: len(words)]])

    def lay_out_sentence(self, clips: Sequence[Clip], rng: np.random.Generator) -> Scene:
        """Take the words of a real sentence that fit in a scene."""
        first, lead = max(0, clips[0].start - 3200), int(rng.uniform(0.3, 1.5) * SAMPLE_RATE)
        kept = [clip for clip in clips if clip.stop - first + lead < MAX_SAMPLES - SAMPLE_RATE]
        speech = clips[0].samples[first : kept[-1].stop + 3200 * (len(kept) == len(clips))]
        voice = np.pad(speech / measure_level(speech), (lead, int(0.8 * SAMPLE_RATE)))
        words = [
            SpokenWord(clip.word, (clip.start - first + lead) / SLICE_HOP, (clip.stop - first + lead) / SLICE_HOP)
            for clip in kept
        ]
        outer = Clip("", "", clips[0].samples, clips[0].start, clips[-1].stop)
        return Scene(voice + synthesize_room_tone(outer, len(voice), rng), words, kept)

    def create_background(self, rng: np.random.Generator) -> Scene:
        """Nobody gives a command."""
        name = rng.choice([*augmentation.BACKGROUNDS, "talk", "talk", "talk", "household"])
        source = self._talk if name == "talk" else self._interference.backgrounds[name]
        samples = augmentation.crop_randomly(source, 1, MAX_SAMPLES)[0].float().numpy()
        return Scene(samples / max(measure_level(samples), 1e-3), [], [])

    def degrade(self, scene: Scene, rng: np.random.Generator) -> Scene:
        """Hear a scene as in use: across a room, over a background, or through poor hardware."""
        voice = torch.from_numpy(scene.samples[: len(scene.samples) // 1920 * 1920])[None]
        if scene.words and rng.random() < 0.05:
            voice = augmentation.convert_to_whisper(voice)
            voice /= augmentation.measure_level(voice)
        name = rng.choice([*augmentation.BACKGROUNDS], p=[share for share, _ in augmentation.BACKGROUNDS.values()])
        source = self._talk if name == "talk" else self._interference.backgrounds[name]
        background = augmentation.crop_randomly(source, 1, voice.shape[1]).float()
        snr_db = augmentation.BACKGROUNDS[name][1] + 20 * rng.random() ** 1.2
        gain = BACKGROUND_GAIN * 10 ** (-snr_db / 20) * (bool(scene.words) and rng.random() < 0.7)
        degraded, rooms = (
            torch.ones(1, 1, dtype=torch.bool),
            self._rooms[min(size for size in CONVOLUTION_SIZES if size > voice.shape[1] + 4000)],
        )
        samples = augmentation.mix_in_room(
            voice, background * gain / augmentation.measure_level(background).clamp(2e-3), rooms, degraded
        )
        return scene._replace(samples=augmentation.apply_capture_faults(samples, degraded)[0].numpy())
