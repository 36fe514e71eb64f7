"""The teacher: middle layers of Whisper-small's encoder, and linear discriminant analysis of them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperModel
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from training.corpus import Corpus
from training.tensors import DEVICE, FRAME, HOP, SLICE_HOP, arange, create_autocast, to_device

MODEL = "openai/whisper-small"
LAYERS = (4, 6, 8)
WIDTH, COMPONENTS_PER_LAYER = 768, 320
PADDING_SLICES = 10
BATCH_SLICES = 40_000 if DEVICE == "cuda" else 2000


def export_teacher(path: Path) -> None:
    """Save the layers that are used, in 8 bits with a scale for each row."""
    encoder, arrays = WhisperModel.from_pretrained(MODEL).encoder, {}
    encoder.layers = encoder.layers[: max(LAYERS)]
    for name, tensor in encoder.state_dict().items():
        arrays[name] = values = tensor.float().numpy()
        if values.ndim > 1:
            scale = arrays[f"{name}.scale"] = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True) / 127
            arrays[name] = np.round(values / (scale + 1e-20)).astype(np.int8)
    np.savez_compressed(path, **arrays)


class Teacher:
    def __init__(self, path: Path) -> None:
        config = WhisperConfig(d_model=WIDTH, encoder_layers=max(LAYERS), encoder_attention_heads=12)
        config.encoder_ffn_dim, config._attn_implementation = 4 * WIDTH, "sdpa"
        with torch.device(DEVICE):
            self._encoder = WhisperEncoder(config).eval()
        arrays = dict(np.load(path))
        weights = {name: arrays[name] * arrays.get(f"{name}.scale", 1) for name in self._encoder.state_dict()}
        self._encoder.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})
        self._mel_bank = to_device(WhisperFeatureExtractor().mel_filters, torch.float32)

    @torch.no_grad()
    def compute_states(self, corpus: Corpus) -> Tensor:
        """Return the principal components of each layer, for every slice of the corpus."""
        firsts, counts = corpus.get_column("first"), corpus.get_column("count")
        order = np.argsort(counts)
        batches = np.split(
            order, np.flatnonzero(np.diff(np.cumsum(counts[order] + 2 * PADDING_SLICES) // BATCH_SLICES)) + 1
        )

        def encode_batch(batch: np.ndarray) -> tuple[Tensor, Tensor]:
            offsets = arange(counts[batch].max())
            slices = (to_device(firsts[batch])[:, None] + offsets) * (offsets < to_device(counts[batch])[:, None])
            return slices[slices > 0], self._encode(corpus.samples[slices].flatten(1).float())[slices > 0]

        sample = torch.cat([encode_batch(batch[::8])[1][::4] for batch in batches[:: max(1, len(batches) // 40)]])
        mean, deviation = sample.mean(0), sample.std(0)
        standardized = ((sample - mean) / deviation).transpose(0, 1)
        components = torch.linalg.eigh(standardized.mT @ standardized)[1][..., -COMPONENTS_PER_LAYER:]
        states = corpus.samples.new_zeros(len(corpus.samples), len(LAYERS) * COMPONENTS_PER_LAYER)
        for slices, values in map(encode_batch, batches):
            states[slices] = torch.einsum("nlw,lwc->nlc", (values - mean) / deviation, components).flatten(1).half()
        return states

    def _encode(self, samples: Tensor) -> Tensor:
        """Return shape (n_utterances, n_slices, len(LAYERS), WIDTH). The encoder's own `forward` requires 30 s."""
        padded = F.pad(0.08 * samples, (PADDING_SLICES * SLICE_HOP - HOP, PADDING_SLICES * SLICE_HOP + HOP))
        spectra = torch.stft(padded, FRAME, HOP, window=torch.hann_window(FRAME, device=DEVICE), return_complex=True)
        mel = (self._mel_bank.T @ spectra[..., :-1].abs().square()).clamp(1e-10).log10()
        mel = (torch.maximum(mel, mel.amax((1, 2), keepdim=True) - 8) + 4) / 4
        encoder, outputs = self._encoder, []
        with create_autocast():
            state = F.gelu(encoder.conv2(F.gelu(encoder.conv1(mel)))).transpose(1, 2)
            state = state + encoder.embed_positions.weight[: state.shape[1]]
            for number, layer in enumerate(encoder.layers, 1):
                state = layer(state, None)
                if number in LAYERS:
                    outputs.append(state[:, PADDING_SLICES:-PADDING_SLICES].float())
        return F.layer_norm(torch.stack(outputs, 2), [WIDTH])


def compute_group_means(values: Tensor, groups: Tensor, group_count: int, prior_count: float = 5) -> Tensor:
    """Return the mean of each group, shrunk toward zero as by `prior_count` more members."""
    sizes = torch.bincount(groups, minlength=group_count)[:, None]
    return values.new_zeros(group_count, values.shape[1]).index_add_(0, groups, values) / (sizes + prior_count)


def fit_lda(
    values: Tensor, classes: Tensor, speakers: Tensor, size: int, *, speaker_weight: float
) -> tuple[Callable[[Tensor], Tensor], Tensor]:
    """Find the directions that separate `classes`. Differences between `speakers` count `speaker_weight` times more.

    Returns:
        The projection, under which the variance within a class is about 1; and each direction's variance ratio.
    """
    mean, classes = values.mean(0), classes.unique(return_inverse=True)[1]
    class_means = compute_group_means(values - mean, classes, int(classes.max()) + 1)[classes]
    residuals = values - mean - class_means
    voices = compute_group_means(residuals, speakers, int(speakers.max()) + 1, 50)[speakers]
    within = (residuals.T @ residuals + speaker_weight * voices.T @ voices).double() / len(values)
    within = 0.95 * within + 0.05 * within.diagonal().mean() * torch.eye(len(within), device=DEVICE)
    whitening = torch.linalg.inv(torch.linalg.cholesky(within)).T
    ratios, directions = torch.linalg.eigh(
        whitening.T @ (class_means.T @ class_means).double() @ whitening / len(values)
    )
    projection = (whitening @ directions[:, -size:]).float()

    def project(states: Tensor) -> Tensor:
        return torch.cat([(chunk.float() - mean) @ projection for chunk in states.split(200_000)])

    return project, ratios[-size:].float()
