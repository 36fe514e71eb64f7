"""The two models in PyTorch. `recognizer.features.network` and `recognizer.features.templates` run them in NumPy."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from training.tensors import arange, sample_bernoulli

EMBEDDING_SIZE, STEM_FRAMES = 63, 4
FOREGROUND, VOICING, AGREEMENT, CONCENTRATION, FILLER, FIRST_PITCH = range(EMBEDDING_SIZE, EMBEDDING_SIZE + 6)
PAUSE, UNKNOWN_NEIGHBOUR, UNKNOWN_SYMBOL = 1, 2, 3  # the reserved phoneme features
CONTEXT_RADIUS, PHASE_COUNT = 2, 4


class AcousticNetwork(nn.Module):
    def __init__(self, input_size: int, pitch_count: int, taps: tuple[tuple[int, ...], ...], width: int = 128) -> None:
        super().__init__()
        self.taps, self.stem = taps, nn.Linear(STEM_FRAMES * input_size, width)
        self.expand = nn.ModuleList(nn.Linear(3 * width, width) for _ in taps)
        self.merge = nn.ModuleList(nn.Linear(width, width) for _ in taps)
        self.output = nn.Linear(width, FIRST_PITCH + pitch_count)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map normalized frames, shape (n_scenes, 2 * n_slices, input_size), to the state that `output` reads."""
        state = self.stem(F.pad(inputs, (0, 0, STEM_FRAMES - 2, 0)).unfold(1, STEM_FRAMES, 2).mT.flatten(2))
        for taps, expand, merge in zip(self.taps, self.expand, self.merge, strict=True):
            padded, length = F.pad(state, (0, 0, -taps[0], taps[-1])), state.shape[1]
            windows = torch.cat([padded.narrow(1, tap - taps[0], length) for tap in taps], 2)
            state = state + merge(expand(windows).relu())
        return F.rms_norm(state.float(), state.shape[-1:], eps=1e-7)


class TemplateModel(nn.Module):
    """Maps a position in a phoneme, and that phoneme's neighbours, to an embedding."""

    def __init__(self, feature_count: int, accent_count: int, size: int = 48, width: int = 448) -> None:
        super().__init__()
        self.features, self.accents = (
            nn.Parameter(0.2 * torch.randn(feature_count, size)),
            nn.Parameter(torch.zeros(accent_count, 12)),
        )
        self.first = nn.Linear((2 * CONTEXT_RADIUS + 1) * size + 12 + PHASE_COUNT, width)
        self.second, self.output = nn.Linear(width, width), nn.Linear(width, EMBEDDING_SIZE + 3)

    def forward(self, contexts: Tensor, accents: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Take feature indices, shape (n, 2 * CONTEXT_RADIUS + 1, n_features), and `positions` from 0 to 1.

        Returns:
            Unit embeddings; and for each a log duration in slices, a foreground logit and the cosine to expect.
        """
        counts = torch.zeros(*contexts.shape[:2], len(self.features), device=contexts.device).scatter_(2, contexts, 1.0)
        context = F.dropout((counts[..., 1:] @ self.features[1:]).flatten(1), 0.08, self.training)
        phases = torch.cos(math.pi * positions[:, None] * arange(PHASE_COUNT))
        hidden = self.first(torch.cat([context, self.accents.index_select(0, accents), phases], 1)).relu()
        outputs = self.output(hidden + self.second(hidden).relu()).float()
        return F.normalize(outputs[:, :EMBEDDING_SIZE]), outputs[:, EMBEDDING_SIZE:]


def gather_contexts(labels: dict[str, Tensor], phonemes: Tensor, *, augment: bool) -> tuple[Tensor, Tensor]:
    """Return the contexts and the accents of rows of the phoneme table.

    A typed word has unknown neighbours, and may have unknown symbols or be in an unknown language. `augment` hides
    each of these at random; without it, only the neighbouring words are hidden.
    """
    count, offsets = len(phonemes), arange(2 * CONTEXT_RADIUS + 1) - CONTEXT_RADIUS
    rows = (phonemes[:, None] + offsets).clamp(0, len(labels["phoneme_word"]) - 1)
    in_word, in_phrase = (
        labels[name][rows] == labels[name][phonemes, None] for name in ("phoneme_word", "phoneme_phrase")
    )
    left_hidden, right_hidden = (sample_bernoulli(0.5 if augment else 1, count, 1) for _ in "lr")
    hidden = ~in_word & torch.where(offsets < 0, left_hidden, right_hidden)
    contexts = labels["phoneme_features"][rows] * (in_phrase & ~hidden)[..., None]
    symbols = contexts[..., 0].masked_fill(sample_bernoulli(0.1 * augment, *rows.shape), UNKNOWN_SYMBOL)
    contexts[..., 0] = symbols.masked_fill(~in_phrase, PAUSE).masked_fill(hidden, UNKNOWN_NEIGHBOUR)
    return contexts, labels["phoneme_accent"][phonemes] * sample_bernoulli(0.65 if augment else 1, count)


def import_weights(model: nn.Module, arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> None:
    """Reverse `export_weights`, for the `arrays` whose names have `prefix`."""
    tensors = {name: torch.from_numpy(arrays[prefix + name]) for name in model.state_dict()}
    model.load_state_dict({name: tensor.T if name.endswith(".weight") else tensor for name, tensor in tensors.items()})


def export_weights(model: nn.Module) -> dict[str, NDArray[np.float16]]:
    """Return half-precision arrays. A layer's weight is transposed, to multiply rows of inputs from the right."""
    arrays = {name: tensor.half().cpu().numpy() for name, tensor in model.state_dict().items()}
    return {
        name: np.ascontiguousarray(array.T if name.endswith(".weight") else array) for name, array in arrays.items()
    }
