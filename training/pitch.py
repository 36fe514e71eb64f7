"""Label the pitch of clean speech: autocorrelation peaks, and the cheapest path through them (Boersma 1993)."""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from training.tensors import DEVICE, SAMPLE_RATE, SLICE_HOP, arange, to_device

MIN_LAG, MAX_LAG = SAMPLE_RATE // 520, SAMPLE_RATE // 65
DECIMATION, WINDOW = 4, 192  # 48 ms at 4 kHz
CANDIDATE_COUNT = 4
SILENCE_DB = -24  # below 2 kHz, relative to the level of the speech
VOICING_THRESHOLD, OCTAVE_COST, JUMP_COST, VOICING_COST = 0.45, 0.02, 0.3, 0.1


def label_pitch(samples: Tensor) -> Tensor:
    """Return each slice's pitch in octaves from 160 Hz, or NaN if it is unvoiced."""
    lowpass = torch.hann_window(13, periodic=False, device=DEVICE)[None, None] / 6
    chunks = (
        F.conv1d(chunk.float().view(1, 1, -1), lowpass, stride=DECIMATION, padding=6) for chunk in samples.split(50_000)
    )
    hop = SLICE_HOP // DECIMATION
    frames = F.pad(torch.cat([*chunks], 2).flatten(), [(WINDOW - hop) // 2] * 2).unfold(0, WINDOW, hop)
    strengths, octaves = map(torch.cat, zip(*map(find_candidates, frames.split(50_000)), strict=True))
    levels_db = 10 * torch.log10(frames[:, (WINDOW - hop) // 2 :][:, :hop].var(1, keepdim=True) + 1e-9)
    strengths = torch.cat([VOICING_THRESHOLD + 0.6 * ((SILENCE_DB - levels_db) / 3).sigmoid(), strengths], 1)
    return to_device(find_best_track(strengths.cpu().numpy(), F.pad(octaves, (1, 0), value=torch.nan).cpu().numpy()))


def find_candidates(frames: Tensor) -> tuple[Tensor, Tensor]:
    """Return the strengths and the pitches of the highest peaks of each frame's normalized autocorrelation."""

    def autocorrelate(values: Tensor) -> Tensor:
        correlation = torch.fft.irfft(torch.fft.rfft(values, 256 + 64).abs().square(), DECIMATION * (256 + 64))
        return correlation[..., MIN_LAG - 1 : MAX_LAG + 2] / (correlation[..., :1] + 1e-9)

    window = torch.hann_window(WINDOW, device=DEVICE)
    correlation = autocorrelate((frames - frames.mean(1, keepdim=True)) * window) / autocorrelate(window)
    inner, octaves = correlation[:, 1:-1], torch.log2(SAMPLE_RATE / 160 / (MIN_LAG + arange(MAX_LAG + 1 - MIN_LAG)))
    is_peak = (inner > correlation[:, :-2]) & (inner >= correlation[:, 2:])
    strengths, indices = torch.where(is_peak, inner.clamp(max=1) + OCTAVE_COST * octaves, -1).topk(CANDIDATE_COUNT)
    return strengths, octaves[indices]


@numba.njit
def find_best_track(strengths: NDArray[np.float32], octaves: NDArray[np.float32]) -> NDArray[np.float32]:
    """Choose one candidate for each slice by the Viterbi algorithm. Candidate 0 is unvoiced."""
    slice_count, count = strengths.shape
    totals, previous, backpointers = np.zeros(count), np.zeros(count), np.zeros((slice_count, count), np.int8)
    for t in range(1, slice_count):
        totals, previous = previous, totals
        for j in range(count):
            totals[j] = -np.inf
            for i in range(count):
                cost = JUMP_COST * abs(octaves[t, j] - octaves[t - 1, i]) if i and j else VOICING_COST * (i != j)
                if previous[i] - cost + strengths[t, j] > totals[j]:
                    totals[j], backpointers[t, j] = previous[i] - cost + strengths[t, j], i
    track, j = np.empty(slice_count, np.float32), np.argmax(totals)
    for t in range(slice_count - 1, -1, -1):
        track[t], j = octaves[t, j], backpointers[t, j]
    return track
