"""What happens to speech on its way to the network: another voice, a room, a background and a capture chain.

Each function takes a batch of scenes, shape (n_scenes, n_samples), and draws new conditions for each. `degraded`,
shape (n_scenes, 1), marks the scenes that are heard as in use rather than as at enrollment.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from training.interference import Interference
from training.tensors import (
    DEVICE,
    SAMPLE_RATE,
    arange,
    convert_from_db,
    interpolate_knots,
    sample_bernoulli,
    sample_integers,
    sample_normal,
    sample_uniform,
)

# Each background's share of the scenes, and its lowest signal-to-noise ratio in dB.
BACKGROUNDS = {"talk": (0.36, 4), "music": (0.16, -1), "synthetic_music": (0.12, -1), "household": (0.12, -1)}
BACKGROUNDS |= {"noise": (0.12, 1), "alarm": (0.12, -7)}


def measure_level(samples: Tensor) -> Tensor:
    """Return the RMS of the 20 ms blocks that are within 20 dB of the loudest."""
    powers = torch.linalg.vector_norm(samples.unflatten(1, (-1, 320)), dim=2).square() / 320
    loud = powers >= powers.amax(1, keepdim=True) / 100
    return ((powers * loud).sum(1, keepdim=True) / loud.sum(1, keepdim=True) + 1e-10).sqrt()


def crop_randomly(samples: Tensor, count: int, length: int) -> Tensor:
    return samples.unfold(0, length, 1)[sample_integers(len(samples) - length, count)]


def resample(samples: Tensor, rates: Tensor, length: int) -> Tensor:
    """Play each scene `rates` times faster, by cubic interpolation. That scales its pitch and its formants."""
    times = arange(length) * rates + 1
    indices, fraction = times.long(), times.frac()
    p0, p1, p2, p3 = (
        samples[:, offset:].gather(1, indices - 1) if offset else samples.gather(1, indices - 1) for offset in range(4)
    )
    cubic = torch.addcmul(2 * p0 - 5 * p1 + 4 * p2 - p3, fraction, 3 * (p1 - p2) + p3 - p0)
    return torch.addcmul(p1, fraction, torch.addcmul(p2 - p0, fraction, cubic), value=0.5)


def convert_to_whisper(samples: Tensor) -> Tensor:
    """Excite each frame's spectral envelope with noise, and attenuate the low frequencies."""
    count, window = len(samples), torch.hann_window(384, device=DEVICE)
    power = torch.fft.rfft(F.pad(samples, (192, 192)).unfold(1, 384, 96) * window).abs().square()
    lags = torch.minimum(arange(384), 384 - arange(384))
    lifter = (-((lags / sample_uniform(20, 36, count, 1, 1)) ** 4)).exp()
    envelope = torch.fft.rfft(torch.fft.irfft(power**0.2) * lifter).real.clamp(0) ** 2.5
    hz = torch.linspace(10, 8000, 193, device=DEVICE)
    tilt = hz ** sample_uniform(0.1, 1, count, 1, 1) / (1 + (sample_uniform(250, 700, count, 1, 1) / hz) ** 2)
    envelope = envelope * tilt
    # A voiced frame keeps about its own energy, so vowels stay louder than pauses.
    gains = (power.sum(2, keepdim=True) / (envelope.square().sum(2, keepdim=True) + 1e-20)).sqrt()
    gains = gains * (power.sum(2, keepdim=True) + 1e-20) ** -sample_uniform(0, 0.12, count, 1, 1)
    frames = torch.fft.irfft(gains * envelope * torch.randn(power.shape, dtype=torch.complex64, device=DEVICE)) * window
    return F.fold(frames.transpose(1, 2), (1, samples.shape[1] + 384), (1, 384), stride=(1, 96))[:, 0, 0, 192:-192]


def sample_backgrounds(
    interference: Interference, talk: Tensor, degraded: Tensor, length: int
) -> tuple[Tensor, Tensor]:
    """Return a background for each scene, scaled for speech at unit level; and whether it is audible talk."""
    count, parts, floors = len(degraded), [], []
    for name, (share, min_snr_db) in reversed(BACKGROUNDS.items()):
        size = count - sum(map(len, parts)) if name == "talk" else round(share * count)
        parts.append(crop_randomly(talk if name == "talk" else interference.backgrounds[name], size, length))
        floors.append(torch.full([size, 1], float(min_snr_db), device=DEVICE))
    order = torch.rand(count, device=DEVICE).argsort()
    background, present = torch.cat(parts)[order].float(), degraded & sample_bernoulli(0.8, count, 1)
    snr_db = torch.cat(floors)[order] + 20 * sample_uniform(0, 1, count, 1) ** 1.4
    gains = present * convert_from_db(-snr_db) / measure_level(background).clamp(2e-3)
    return background * gains, present & (order >= count - len(parts[-1]))[:, None]


def mix_in_room(voice: Tensor, background: Tensor, rooms: Tensor, degraded: Tensor) -> Tensor:
    """Reverberate both, add noise of a random colour, and filter the sum by a random microphone."""
    count, convolution_size = len(voice), 2 * (rooms.shape[1] - 1)

    def filter_keeping_energy(samples: Tensor, transfer: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(samples, convolution_size)
        filtered = spectrum * transfer
        before, after = (torch.view_as_real(each).flatten(1).norm(dim=1, keepdim=True) for each in (spectrum, filtered))
        return filtered * (before / (after + 1e-9))

    distant = degraded & sample_bernoulli(0.55, count, 1)
    near_wetness = sample_uniform(0, 0.55, count, 1) * sample_bernoulli(0.35, count, 1)
    wetness = torch.where(distant, sample_uniform(0.5, 2.5, count, 1).clamp(max=1), near_wetness)
    spectrum = filter_keeping_energy(voice, wetness * rooms[sample_integers(len(rooms), count)] + (1 - wetness))
    background_wetness = sample_uniform(0, 4, count, 1).clamp(max=1)
    transfer = background_wetness * rooms[sample_integers(len(rooms), count)] + (1 - background_wetness)
    spectrum += filter_keeping_energy(background, transfer)
    hz = torch.linspace(0, SAMPLE_RATE / 2, 513, device=DEVICE)
    scale = (hz / hz[-1]).sqrt()
    noise = convert_from_db(interpolate_knots(sample_normal(6, count, 9), scale)) * (hz + 100) ** sample_uniform(
        -1, 0.2, count, 1
    )
    snr_db = torch.where(degraded, sample_uniform(7, 60, count, 1), sample_uniform(18, 75, count, 1))
    noise *= convert_from_db(-snr_db) * convolution_size**0.5 / noise.square().mean(1, keepdim=True).sqrt()
    narrowband = sample_bernoulli(0.3, count, 1)
    telephone = narrowband & sample_bernoulli(0.5, count, 1) | sample_bernoulli(0.05, count, 1)
    low_hz = torch.where(telephone, sample_uniform(200, 400, count, 1), sample_uniform(20, 200, count, 1))
    high_hz = torch.where(narrowband, sample_uniform(3300, 3900, count, 1), sample_uniform(5000, 14000, count, 1))
    microphone = ((hz / low_hz - 0.65) / 0.35).clamp(0, 1) * (
        1 - (hz - high_hz) / sample_uniform(100, 400, count, 1)
    ).clamp(0, 1)
    microphone *= convert_from_db(interpolate_knots(sample_uniform(0, 6, count, 1) * sample_normal(1, count, 9), scale))
    microphone /= 1 + sample_bernoulli(0.04, count, 1) * (hz / sample_uniform(600, 1500, count, 1)) ** 2
    noise, microphone = (
        F.interpolate(gains[:, None], spectrum.shape[1], mode="linear", align_corners=True)[:, 0]
        for gains in (noise, microphone)
    )
    return torch.fft.irfft((spectrum + noise * torch.randn_like(spectrum)) * microphone)[:, : voice.shape[1]]


def apply_capture_faults(samples: Tensor, degraded: Tensor) -> Tensor:
    """Apply automatic gain control, clipping, coarse quantization and packet loss, each to a few scenes."""
    count, length = samples.shape
    blocks = samples.unflatten(1, (-1, 128))
    envelope = F.avg_pool1d(F.pad(torch.linalg.vector_norm(blocks, dim=2), (30, 0))[:, None], 31, 1)[:, 0]
    compression = sample_bernoulli(0.08, count, 1) * sample_uniform(-0.5, 0.7, count, 1)  # below 0 it is a noise gate
    gains = (envelope / (envelope.amax(1, keepdim=True) + 1e-9) + 0.03) ** -compression
    packets = (arange(length // 128) / sample_uniform(1.5, 6, count, 1)).long()
    loss_rate = (degraded & sample_bernoulli(0.09, count, 1)) * sample_uniform(0.03, 0.16, count, 1)
    gains = gains * (torch.rand_like(gains).gather(1, packets) >= loss_rate)
    samples = (blocks * gains[..., None]).flatten(1)
    overdrive = 1 + sample_bernoulli(0.05, count, 1) * sample_uniform(0, 5, count, 1)
    samples = (samples * (overdrive / (samples.abs().amax(1, keepdim=True) + 1e-9))).clamp(-1, 1)
    steps = torch.where(sample_bernoulli(0.04, count, 1), sample_uniform(20, 200, count, 1), 2.0**15)
    return (samples * steps).round() / steps
