"""The training objective. docs/model-card.md describes each loss."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training import models
from training.batches import Batch
from training.corpus import Corpus
from training.tensors import arange, compute_weighted_mean, create_autocast, to_device
from training.warping import WORD_POINTS, append_pause, find_best_columns

BASE_CONCENTRATION = 12.0  # the inverse temperature of a slice whose CONCENTRATION output is 0
EXAMPLES_PER_PAIR = 7  # slices for each contrastive loss
RIVAL_COUNT = 11


class LossSettings(NamedTuple):
    """The weight of each loss, and two temperatures."""

    imitation: float = 10.0
    slices: float = 0.6
    phonemes: float = 0.6
    templates: float = 2.0
    words: float = 0.8
    foreground: float = 3.0
    calibration: float = 6.0
    voicing: float = 0.5
    pitch: float = 0.3
    teacher_temperature: float = 0.07
    word_temperature: float = 0.04


class Student(nn.Module):
    """The two models that are shipped, and a head that only training uses."""

    def __init__(
        self, corpus: Corpus, spec: dict[str, Any], accent_count: int, settings: LossSettings, **options: Any
    ) -> None:
        super().__init__()
        pitch_count = len(spec["pitch_octaves"])
        self.network = models.AcousticNetwork(
            len(spec["mel_banks"][0][0]) + 1 + pitch_count, pitch_count, spec["taps"], **options
        )
        self.template_model = models.TemplateModel(len(spec["feature_names"]), accent_count)
        self.imitation_head = nn.Linear(self.network.output.in_features, corpus.labels["target"].shape[1])
        self.settings, self._labels, self._octaves = (
            settings,
            corpus.labels,
            to_device(spec["pitch_octaves"], torch.float32),
        )

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return each loss by its name in `LossSettings`, and the word error rate."""
        with create_autocast():
            states = self.network(batch.inputs)
            predictions = self.imitation_head(states)
        outputs, spoken = self.network.output(states), batch.foreground * batch.valid
        imitation = F.cosine_similarity(predictions.float(), self._labels["target"][batch.source].float(), dim=2)
        voiced = ~batch.pitch.isnan()
        pitch_targets = (-((batch.pitch.nan_to_num()[..., None] - self._octaves) / 0.08).square()).softmax(2)
        pitch_losses = -(outputs[..., models.FIRST_PITCH :].log_softmax(2) * pitch_targets).sum(2)

        def compute_binary_loss(column: int, targets: Tensor) -> Tensor:
            losses = F.binary_cross_entropy_with_logits(outputs[..., column], targets, reduction="none")
            return compute_weighted_mean(losses, batch.foreground_known)

        flat = outputs[..., : models.FIRST_PITCH].flatten(0, 1)
        return {
            "imitation": compute_weighted_mean(1 - imitation, spoken),
            "foreground": compute_binary_loss(models.FOREGROUND, batch.foreground),
            "voicing": compute_binary_loss(models.VOICING, voiced.float()),
            "pitch": compute_weighted_mean(pitch_losses, voiced * spoken),
            **self._compute_slice_losses(flat, batch),
            **self._compute_phoneme_losses(flat, batch),
            **self._compute_word_loss(flat, batch),
        }

    def _compute_slice_losses(self, outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        """A query's slice must choose its key's slice. Slices that the teacher finds alike share the probability."""
        key_slices, query_slices = batch.word_slices[0].gather(1, batch.key_points), batch.word_slices[1]
        foreground = batch.foreground.flatten()
        usable = (foreground[key_slices] > 0.5) & (foreground[query_slices] > 0.5) & batch.word_valid.all(0)[:, None]
        chosen = _choose_examples(usable, len(usable))
        key_slices, query_slices = key_slices.flatten()[chosen], query_slices.flatten()[chosen]
        keys, queries = outputs.index_select(0, key_slices), outputs.index_select(0, query_slices)
        cosines, concentration = _get_embeddings(queries) @ _get_embeddings(keys).T, _get_concentration(queries)
        targets = self._labels["target"][batch.source.flatten()[key_slices]].float()
        expected = (targets @ targets.T / self.settings.teacher_temperature).softmax(1)
        logits = cosines * concentration[:, None]
        log_partition = logits.logsumexp(1)
        # With these three outputs, concentration * (cosine - filler) is a log-likelihood ratio against any speech.
        filler = ((log_partition - torch.full_like(log_partition, len(chosen)).log()) / concentration).detach()
        errors = queries[:, models.AGREEMENT] - cosines.diagonal().detach(), queries[:, models.FILLER] - filler
        return {
            "slices": (log_partition - (expected * logits).sum(1)).mean(),
            "calibration": sum(error.square().mean() for error in errors),
        }

    def _compute_phoneme_losses(self, outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        """A slice must choose the template of its phoneme in context, among other phonemes of the same accent.

        Phonemes of other accents are no rivals: the voice alone would tell them apart.
        """
        labels, source = self._labels, batch.source.flatten()
        slices = _choose_examples((labels["phoneme"][source] >= 0) & batch.valid.flatten(), len(batch.groups))
        phonemes, selected = labels["phoneme"][source[slices]].clamp(0), outputs.index_select(0, slices)
        contexts, accents = models.gather_contexts(labels, phonemes, augment=self.training)
        templates, extras = self.template_model(contexts, accents, labels["position"][source[slices]])
        embeddings, foreground = _get_embeddings(selected), batch.foreground.flatten()[slices]
        symbols, accents = labels["phoneme_features"][phonemes, 0], labels["phoneme_accent"][phonemes]
        excluded = ((symbols[:, None] == symbols) | (accents[:, None] != accents)).fill_diagonal_(False)
        logits = (embeddings * _get_concentration(selected)[:, None] @ templates.T).masked_fill(excluded, -1e4)
        cosines, durations = (embeddings.detach() * templates).sum(1), labels["phoneme_duration"][phonemes].float()
        return {
            "phonemes": compute_weighted_mean(logits.logsumexp(1) - logits.diagonal(), foreground + 0.1),
            "templates": 2
            * compute_weighted_mean(1 - cosines + (extras[:, 2] - cosines.detach()).square(), foreground + 0.1)
            + compute_weighted_mean((extras[:, 0] - durations.log()).square(), 1 / durations) / 2
            + F.binary_cross_entropy_with_logits(extras[:, 1], foreground) / 2,
        }

    def _compute_word_loss(self, outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        """By DTW, a query must be nearer to its key than to the nearest other keys. Some keys are typed."""
        selected = outputs.index_select(0, batch.word_slices.flatten()).unflatten(0, batch.word_slices.shape)
        keys, queries = append_pause(_get_embeddings(selected), selected[..., models.FOREGROUND].detach().sigmoid())
        keys = self._substitute_typed_keys(keys, batch)
        count, own = len(keys), arange(len(keys))[:, None]
        with torch.no_grad():
            query_summaries, key_summaries = (each.unflatten(1, (7, -1)).mean(2).flatten(1) for each in (queries, keys))
            excluded = (batch.groups[:, None] == batch.groups) | ~batch.word_valid[0]
            rivals = (query_summaries @ key_summaries.T).masked_fill(excluded, -1e4).topk(RIVAL_COUNT).indices
        candidates = keys.index_select(0, torch.cat([own, rivals], 1).flatten()).view(count, -1, keys.shape[2])
        similarity = (queries @ candidates.mT).unflatten(2, (-1, WORD_POINTS)).transpose(1, 2)
        scores = similarity.gather(3, find_best_columns(similarity)[..., None]).mean((2, 3))
        logits, valid = scores / self.settings.word_temperature, batch.word_valid.all(0)
        # Other queries' rivals count a little too, so that one threshold suits all words.
        shared_rivals = compute_weighted_mean((logits[:, 1:] - 25).exp().sum(1), valid)
        losses = torch.logaddexp(logits.logsumexp(1), (0.2 * shared_rivals + 1e-30).log() + 25) - logits[:, 0]
        errors = scores.argmax(1) > 0
        return {"words": compute_weighted_mean(losses, valid), "word_error": compute_weighted_mean(errors, valid)}

    def _substitute_typed_keys(self, keys: Tensor, batch: Batch) -> Tensor:
        source = batch.source.flatten()[batch.word_slices[0]]
        phonemes = self._labels["phoneme"][source]
        contexts, accents = models.gather_contexts(self._labels, phonemes.flatten().clamp(0), augment=False)
        with create_autocast():
            templates, extras = self.template_model(contexts, accents, self._labels["position"][source].flatten())
        typed = append_pause(templates, extras[:, 1].detach().sigmoid().clamp(max=0.999)).view_as(keys)
        use_typed = (batch.typed & ((phonemes >= 0).float().mean(1) > 0.8))[:, None] & (phonemes >= 0)
        return torch.where(use_typed[..., None], typed, keys)


def _choose_examples(usable: Tensor, pair_count: int) -> Tensor:
    """Return flat indices of `EXAMPLES_PER_PAIR * pair_count` random elements for which `usable` is true."""
    scores = torch.rand(usable.numel(), device=usable.device) * usable.flatten()
    return scores.topk(EXAMPLES_PER_PAIR * pair_count, sorted=False).indices


def _get_embeddings(outputs: Tensor) -> Tensor:
    return F.normalize(outputs[..., : models.EMBEDDING_SIZE], dim=-1)


def _get_concentration(outputs: Tensor) -> Tensor:
    return 2 * BASE_CONCENTRATION * outputs[..., models.CONCENTRATION].sigmoid() + 0.5
