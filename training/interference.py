"""Rooms and backgrounds: recorded ones from the pack, and synthetic rooms, music, alarms and hum."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from training.corpus import load_records
from training.tensors import (
    DEVICE,
    SAMPLE_RATE,
    arange,
    convert_from_db,
    sample_bernoulli,
    sample_integers,
    sample_normal,
    sample_uniform,
    to_device,
)

RESPONSE_LENGTH = 12_000
CLIP_LENGTH = 8 * SAMPLE_RATE
CLIP_COUNT = 600 if DEVICE == "cuda" else 60  # of each synthetic background


@dataclass
class Interference:
    """`rooms` are transfer functions of unit energy. Each background is one long array of samples."""

    rooms: Tensor
    backgrounds: dict[str, Tensor]


def load_interference(work_directory: Path, *, held_out: bool, convolution_size: int = 2**16) -> Interference:
    def load(name: str) -> list[np.ndarray]:
        records = load_records(work_directory, name)
        return [record["samples"] for record in records if record["held_out"] == held_out or name == "noise"]

    backgrounds = {}
    for name in ("music", "household", "noise"):
        samples = to_device(np.concatenate(load(name)))[None, None]
        variants = (F.interpolate(samples, scale_factor=scale, mode="linear") for scale in (0.78, 0.9, 1, 1.15, 1.35))
        backgrounds[name] = torch.cat([variant.flatten().half() for variant in variants])
    for name, synthesize in {"synthetic_music": synthesize_music, "alarm": synthesize_alarms}.items():
        clips = torch.cat([synthesize(20) for _ in range(CLIP_COUNT // (100 if held_out else 20) + 1)])
        backgrounds[name] = (0.1 * clips / (clips.std(1, keepdim=True) + 1e-6)).flatten().half()
    responses = torch.cat([perturb_responses(load("homes"), 40), simulate_responses(0 if held_out else 900)])
    return Interference(torch.fft.rfft(F.normalize(responses), convolution_size), backgrounds)


def perturb_responses(responses: list[np.ndarray], variant_count: int) -> Tensor:
    """Start each measured response at its direct sound, and vary the room's size and the distance."""
    variants, rng = [], np.random.default_rng(0)
    for response in responses:
        response = response[max(0, np.argmax(np.abs(response) > np.abs(response).max() / 4) - 8) :]
        for _ in range(variant_count):
            times = np.arange(RESPONSE_LENGTH) * rng.uniform(0.8, 1.25)
            gains = np.where(times < 40, 10 ** rng.normal(0, 0.15), np.exp(-times * rng.uniform(0, 2e-4)))
            variants.append(gains * np.interp(times, np.arange(len(response)), response, right=0))
    return to_device(variants, torch.float32)


def simulate_responses(count: int) -> Tensor:
    """Direct sound, sparse early reflections, and a diffuse tail that decays faster at high frequencies."""
    if not count:
        return torch.empty(0, RESPONSE_LENGTH, device=DEVICE)
    seconds, rt60 = arange(RESPONSE_LENGTH) / SAMPLE_RATE, sample_uniform(0.2, 1.0, count, 1)
    onset = (seconds - sample_uniform(0.001, 0.008, count, 1)).clamp(0) / sample_uniform(0.02, 0.08, count, 1)
    density = onset.square().clamp(max=1)
    noise = torch.randn_like(density) * (torch.rand_like(density) < density) / (density + 0.02).sqrt()
    low = torch.fft.irfft(
        torch.fft.rfft(noise) * (arange(RESPONSE_LENGTH // 2 + 1) < sample_uniform(700, 3000, count, 1))
    )
    high_rt60 = rt60 * sample_uniform(0.5, 1, count, 1)
    responses = F.normalize(low * 10 ** (-3 * seconds / rt60) + (noise - low) * 10 ** (-3 * seconds / high_rt60))
    responses[:, :1] = convert_from_db(sample_uniform(-13, 5, count, 1))
    return responses


def _sum_harmonics(hz: Tensor, amplitudes: Tensor, decay: Tensor | float = 1.0) -> Tensor:
    """`hz` has shape (n_clips, n_samples), and `amplitudes` (n_harmonics, n_clips, 1). `decay` damps high harmonics."""
    cycles = (hz.double() / SAMPLE_RATE).cumsum(1).frac().float()
    return sum(
        amplitude
        * decay ** (number - 1)
        * (number * hz < 7800)
        * torch.sin(2 * math.pi * number * cycles + 100 * amplitude)
        for number, amplitude in enumerate(amplitudes, 1)
    )


def _sample_timbres(count: int, harmonic_count: int, min_slope: float) -> Tensor:
    slopes = (1 + arange(harmonic_count)[:, None, None]) ** -sample_uniform(min_slope, 2.5, count, 1)
    return slopes * sample_uniform(0.15, 1, harmonic_count, count, 1)


def synthesize_music(count: int) -> Tensor:
    """Five plucked or sustained voices in a major scale, over drums."""
    seconds, beat_s = arange(CLIP_LENGTH) / SAMPLE_RATE, sample_uniform(0.3, 0.8, count, 1)
    scale, key, music = to_device([0, 2, 4, 5, 7, 9, 11, 12, 14, 16]), sample_uniform(0, 1, count, 1), 0
    for base_hz in (45, 110, 140, 220, 350):
        note_s = beat_s * 2.0 ** (sample_integers(4, count, 1) - 1)
        notes, age = (seconds / note_s).long(), seconds % note_s
        vibrato = sample_uniform(-0.03, 0.02, count, 1).clamp(0) * torch.sin(2 * math.pi * 5.5 * seconds)
        hz = base_hz * 2 ** (key + scale[sample_integers(len(scale), count, 64)].gather(1, notes) / 12 + vibrato)
        damping = sample_uniform(-2, 9, count, 1).clamp(0)
        attack = (age / 10 ** sample_uniform(-2.7, -0.8, count, 1)).clamp(max=1) * ((note_s - age) / 0.01).clamp(max=1)
        gains = (sample_uniform(-0.2, 1, count, 64).clamp(0) * convert_from_db(sample_normal(6, count, 1))).gather(
            1, notes
        )
        music += (
            gains
            * attack
            * (-damping * age).exp()
            * _sum_harmonics(hz, _sample_timbres(count, 14, 0.4), (-0.15 * damping * age).exp())
        )
    hz = torch.fft.rfftfreq(CLIP_LENGTH, 1 / SAMPLE_RATE, device=DEVICE)
    for center_hz, division in ((80, 1), (1200, 2), (6000, 0.5)):
        band = (-((hz + 1) / (center_hz * sample_uniform(0.6, 1.5, count, 1))).log().square()).exp()
        noise = torch.fft.irfft(torch.fft.rfft(sample_normal(1, count, CLIP_LENGTH)) * band)
        envelope = (-(seconds % (division * beat_s)) * sample_uniform(10, 50, count, 1)).exp()
        music += noise / noise.std(1, keepdim=True) * envelope * sample_uniform(-1, 1.2, count, 1).clamp(0)
    return music


def synthesize_alarms(count: int) -> Tensor:
    """Beeps in bursts, two alternating tones, steady tones, and mains hum."""
    seconds, is_hum = arange(CLIP_LENGTH) / SAMPLE_RATE, sample_bernoulli(0.2, count, 1)
    hz = torch.where(is_hum, sample_uniform(48, 125, count, 1), 400 * 10 ** sample_uniform(0, 1, count, 1))
    period, burst_period = 0.1 * 9 ** sample_uniform(0, 1, count, 1), sample_uniform(0.8, 2.5, count, 1)
    first_part = seconds % period < period * sample_uniform(0.3, 0.7, count, 1)
    in_burst = seconds % burst_period < burst_period * sample_uniform(0.4, 1.3, count, 1)
    alternates, is_steady = ~is_hum & sample_bernoulli(0.15, count, 1), is_hum | sample_bernoulli(0.12, count, 1)
    hz = hz * torch.where(alternates & first_part, sample_uniform(1.1, 1.5, count, 1), 1.0)
    return _sum_harmonics(hz, _sample_timbres(count, 14, 0.6)) * (is_steady | (first_part | alternates) & in_burst)
