"""The scenes of a home, made of recorded backgrounds, in which the benchmarks of live sound renderer what is said."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from scipy import signal

from benchmarks.corpus import compute_frame_powers, find_speech, load_recordings
from recognizer.audio.recording import SAMPLE_RATE, Samples

SCENES = ("quiet", "room", "headset", "tv", "music")
BACKGROUNDS = ("dialogue", "music", "household")
LEAD_S, TAIL_S = 2.5, 1.0
_TELEPHONE = signal.butter(6, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")


class RenderedScene(NamedTuple):
    samples: Samples
    start_s: float  # of what is said
    end_s: float


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--surroundings", type=Path, required=True, help="holds dialogue, music, household and rooms")
    parser.add_argument("--noise", type=Path, required=True, help="a directory of recordings of appliances")
    parser.add_argument("--speakers", type=int, default=20, help="at most this many of each corpus")


def measure_active_power(samples: Samples) -> float:
    """Return the mean power of the frames within 20 dB of the loudest."""
    powers = compute_frame_powers(samples)
    return float(powers[powers > powers.max() / 100].mean())


class SceneRenderer:
    def __init__(self, surroundings: Path, noise: Path) -> None:
        directories = {name: surroundings / name for name in (*BACKGROUNDS, "rooms")} | {"noise": noise}
        self.sounds = {
            name: [recording.samples for recording in load_recordings(own)] for name, own in directories.items()
        }

    def add_reverberation(self, samples: Samples, rng: np.random.Generator) -> Samples:
        return signal.fftconvolve(samples, self._sample_sound("rooms", rng))[: len(samples)]

    def render(self, scene: str, samples: Samples, rng: np.random.Generator) -> RenderedScene:
        """Lay a recording in a hiss as loud as its own, a few seconds into a stream, and then in one of `SCENES`."""
        lead, speech = round(LEAD_S * SAMPLE_RATE), find_speech(samples)
        sound = np.pad(samples, (lead, round(TAIL_S * SAMPLE_RATE)))
        floor = max(float(np.percentile(compute_frame_powers(samples), 10)), measure_active_power(samples) / 3e5)
        hiss = signal.lfilter([1], [1, -0.9], rng.standard_normal(len(sound)))
        hiss[lead : lead + len(samples)] *= 0.1
        sound = sound + hiss * (0.19 * min(floor, measure_active_power(samples) / 300)) ** 0.5
        if scene == "room":
            sound = self._add_background(self.add_reverberation(sound, rng), "noise", 20, rng)
        elif scene == "headset":
            sound = soxr.resample(soxr.resample(signal.sosfilt(_TELEPHONE, sound), 2, 1), 1, 2)
        elif scene != "quiet":
            sound = self._add_background(sound, "dialogue" if scene == "tv" else scene, 10, rng)
        bounds = ((lead + place) / SAMPLE_RATE for place in (speech.start, speech.stop))
        return RenderedScene((sound * (0.3 / np.abs(sound).max())).astype(np.float32), *bounds)

    def _add_background(self, sound: Samples, kind: str, snr_db: float, rng: np.random.Generator) -> Samples:
        source = self._sample_sound(kind, rng)
        background = self.add_reverberation(source[rng.integers(len(source) - len(sound)) :][: len(sound)], rng)
        return (
            sound
            + background * (measure_active_power(sound) / measure_active_power(background) / 10 ** (snr_db / 10)) ** 0.5
        )

    def _sample_sound(self, kind: str, rng: np.random.Generator) -> Samples:
        return self.sounds[kind][rng.integers(len(self.sounds[kind]))]
