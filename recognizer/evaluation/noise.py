"""Add background noise to a recording at a stated signal-to-noise ratio."""

from dataclasses import dataclass

import numpy as np
import soxr

from recognizer.audio.recording import Recording, Samples
from recognizer.errors import AudioError

_PADDING_S = 0.3


def compute_speech_power(recording: Recording) -> float:
    """Return the mean power of the 25 ms frames within 30 dB of the loudest, which excludes silence."""
    frame_length = min(recording.sample_rate // 40, len(recording.samples))
    frames = (
        recording.samples[: len(recording.samples) // frame_length * frame_length]
        .reshape(-1, frame_length)
        .var(axis=1, dtype=np.float64)
    )
    return float(frames[frames >= frames.max() / 1000].mean())


def generate_noise(noise: Recording | None, length: int, rate: int, rng: np.random.Generator) -> Samples:
    """Return `length` samples of unit power: a random excerpt of `noise`, looped if necessary, or pink noise."""
    if noise is None:
        spectrum = np.fft.rfft(rng.normal(size=length)) / np.sqrt(np.maximum(np.fft.rfftfreq(length, 1 / rate), 50))
        samples = np.fft.irfft(spectrum, length)
    else:
        indices = rng.integers(len(noise.samples)) + np.arange(length * noise.sample_rate // rate + 64)
        samples = soxr.resample(noise.samples.take(indices, mode="wrap"), noise.sample_rate, rate)[:length]
        if not samples.std():
            raise AudioError(f"noise={noise.source} has a silent segment. Use a recording of steady noise.")
    scaled: Samples = (samples / samples.std()).astype(np.float32)
    return scaled


def add_noise(recording: Recording, noise: Recording | None, snr_db: float, rng: np.random.Generator) -> Recording:
    """Mix a recording with noise at `snr_db`, after padding it with 0.3 s of silence on each side."""
    rate = recording.sample_rate
    samples = np.pad(recording.samples, round(_PADDING_S * rate))
    gain = (compute_speech_power(recording) / 10 ** (snr_db / 10)) ** 0.5
    return Recording(samples + gain * generate_noise(noise, len(samples), rate, rng), rate, recording.source)


@dataclass(frozen=True)
class Noise:
    """The noise that is added to the queries. A `recording` of None selects pink noise."""

    snr_db: float
    recording: Recording | None
    seed: int

    def add_to(self, recording: Recording) -> Recording:
        rng = np.random.default_rng([self.seed, int(recording.digest()[:8], 16)])
        return add_noise(recording, self.recording, self.snr_db, rng)
