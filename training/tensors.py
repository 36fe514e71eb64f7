"""The device, and small tensor helpers. All run under CUDA graph capture: none reads a value back to the host."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SAMPLE_RATE, FRAME, HOP, SLICE_HOP, FFT_SIZE = 16_000, 400, 160, 320, 512


def to_device(values: ArrayLike, dtype: torch.dtype | None = None) -> Tensor:
    return torch.as_tensor(np.asarray(values), dtype=dtype, device=DEVICE)


def create_autocast() -> torch.autocast:
    return torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda", cache_enabled=False)


def arange(stop: int) -> Tensor:
    return torch.arange(stop, device=DEVICE)


def sample_uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape, device=DEVICE)


def sample_normal(deviation: float, *shape: int) -> Tensor:
    return deviation * torch.randn(shape, device=DEVICE)


def sample_bernoulli(probability: float, *shape: int) -> Tensor:
    return torch.rand(shape, device=DEVICE) < probability


def sample_integers(stop: int, *shape: int) -> Tensor:
    return torch.randint(stop, shape, device=DEVICE)


def sample_categorical(cumulative_weights: Tensor, *shape: int) -> Tensor:
    values = torch.rand(shape, device=DEVICE, dtype=cumulative_weights.dtype) * cumulative_weights[-1]
    return torch.searchsorted(cumulative_weights, values, right=True).clamp(max=len(cumulative_weights) - 1)


def convert_from_db(decibels: Tensor) -> Tensor:
    return (decibels * (math.log(10) / 20)).exp()


def interpolate_knots(knots: Tensor, positions: Tensor) -> Tensor:
    """Interpolate each row of `knots` linearly, at `positions` from 0 to 1."""
    return knots @ (1 - (positions * (knots.shape[1] - 1) - arange(knots.shape[1])[:, None]).abs()).clamp(0)


def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-6)
