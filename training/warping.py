"""Batched DTW between words that are sampled at `WORD_POINTS` evenly spaced points, in tensor operations."""

import torch
from torch import Tensor
from torch.nn import functional as F

from training.tensors import arange

WORD_POINTS, BAND_RADIUS, DIAGONAL_BIAS = 28, 8, 0.004


def append_pause(embeddings: Tensor, foreground: Tensor) -> Tensor:
    """Scale unit vectors by their `foreground`, and add a value in which all pauses are alike."""
    return torch.cat([foreground[..., None].sqrt() * embeddings, (1 - foreground[..., None]).sqrt()], -1)


@torch.no_grad()
def find_best_columns(similarity: Tensor) -> Tensor:
    """Return the column that each row is aligned with, for matrices of shape (..., WORD_POINTS, WORD_POINTS).

    Each row advances by 0, 1 or 2 columns, from one of the first two to one of the last two.
    """
    distances = (arange(WORD_POINTS)[:, None] - arange(WORD_POINTS)).abs()
    rows = (similarity - DIAGONAL_BIAS * distances - 100 * (distances > BAND_RADIUS)).flatten(0, -3).unbind(1)
    totals, backpointers = rows[0] - 100 * (arange(WORD_POINTS) > 1), []
    for row in rows[1:]:
        best, indices = F.max_pool1d(F.pad(totals, (2, 0), value=-1e4)[:, None], 3, 1, return_indices=True)
        totals = best[:, 0] + row
        backpointers.append(indices[:, 0])
    columns = [WORD_POINTS - 2 + totals[:, -2:].argmax(1, keepdim=True)]
    for indices in reversed(backpointers):
        columns.append((indices.gather(1, columns[-1]) - 2).clamp(0))
    return torch.cat(columns[::-1], 1).view(similarity.shape[:-1])
