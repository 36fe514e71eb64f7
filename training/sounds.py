"""Synthesize commands that are not speech: whistled tunes, hummed tunes and rhythms of tongue clicks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.recording import SAMPLE_RATE, Samples

# A row for each note: its length in seconds, and its pitch (0 to 1) at its start and its end.
type Pattern = NDArray[np.float64]


def sample_pattern(rng: np.random.Generator) -> Pattern:
    notes = rng.integers(2, 5)
    starts = rng.random(notes)
    ends = np.where(rng.random(notes) < 0.5, starts, rng.random(notes))
    return np.column_stack([rng.uniform(0.12, 0.3, notes), starts, ends])


def synthesize_whistle(pattern: Pattern, rng: np.random.Generator) -> Samples:
    phase, envelope = _compute_phase_and_envelope(pattern, 900, 2400, rng)
    return _add_noise_floor(envelope * (np.sin(phase) + rng.uniform(0, 0.05) * np.sin(2 * phase)), rng)


def synthesize_hum(pattern: Pattern, rng: np.random.Generator) -> Samples:
    phase, envelope = _compute_phase_and_envelope(pattern, 110, 280, rng)
    slope = rng.uniform(1.5, 2.5)
    return _add_noise_floor(envelope * sum(np.sin(k * phase) / k**slope for k in range(1, 20)), rng)


def synthesize_clicks(pattern: Pattern, rng: np.random.Generator) -> Samples:
    """Each note is a click that rings briefly at its pitch, and the pause after it."""
    notes = []
    for seconds, pitch, _ in _perturb_pattern(pattern, rng):
        time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
        ring = np.sin(2 * np.pi * 700 * 5**pitch * time) + 0.3 * rng.standard_normal(len(time))
        notes.append(rng.uniform(0.6, 1) * ring * np.exp(-time / rng.uniform(0.008, 0.016)))
    notes[-1] = notes[-1][: SAMPLE_RATE // 12]
    return _add_noise_floor(np.concatenate(notes), rng)


SYNTHESIZERS: dict[str, Callable[[Pattern, np.random.Generator], Samples]] = {
    "whistle": synthesize_whistle,
    "hum": synthesize_hum,
    "clicks": synthesize_clicks,
}


def _perturb_pattern(pattern: Pattern, rng: np.random.Generator) -> Pattern:
    """Vary the tempo and the key, as two takes by a person do."""
    perturbed = pattern.copy()
    perturbed[:, 0] *= rng.uniform(0.85, 1.15) * rng.uniform(0.85, 1.15, len(pattern))
    perturbed[:, 1:] += rng.normal(0, 0.06) + rng.normal(0, 0.03, (len(pattern), 2))
    return perturbed


def _compute_phase_and_envelope(
    pattern: Pattern, low_hz: float, high_hz: float, rng: np.random.Generator
) -> tuple[Pattern, Pattern]:
    """Return the phase of the fundamental and the envelope, at each sample."""
    pitches, envelopes = [], []
    for seconds, start, end in _perturb_pattern(pattern, rng):
        count = round(seconds * SAMPLE_RATE)
        pitches.append(np.linspace(start, end, count))
        envelopes.append(rng.uniform(0.6, 1) * np.sqrt(np.hanning(count)) ** rng.uniform(0.3, 1))
    hz = low_hz * (high_hz / low_hz) ** np.concatenate(pitches)
    return 2 * np.pi * np.cumsum(hz) / SAMPLE_RATE, np.concatenate(envelopes)


def _add_noise_floor(sound: Pattern, rng: np.random.Generator) -> Samples:
    return (0.5 * sound / np.abs(sound).max() + 3e-4 * rng.standard_normal(len(sound))).astype(np.float32)
