"""Batches of word pairs: a key, heard as at enrollment, and a query that says the same, heard as in use.

Words are laid out three to a scene, between pauses or in their own sentences. All shapes are fixed, so that a CUDA
graph can replay a step.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from training import augmentation
from training.corpus import Corpus
from training.interference import Interference
from training.tensors import (
    DEVICE,
    FFT_SIZE,
    FRAME,
    HOP,
    SLICE_HOP,
    arange,
    convert_from_db,
    interpolate_knots,
    sample_bernoulli,
    sample_categorical,
    sample_normal,
    sample_uniform,
    to_device,
)
from training.warping import WORD_POINTS, append_pause, find_best_columns

WORDS_PER_SCENE = 3
SOURCE_SLICES, SCENE_SAMPLES, SCENE_SLICES = 256, 180 * SLICE_HOP, 184
PEAK_PAST_FRAMES, PEAK_FUTURE_FRAMES, PITCH_BINS = 27, 3, 80


class Conditions(NamedTuple):
    """Probabilities, for each pair."""

    degraded_query: float = 0.85
    degraded_key: float = 0.12
    same_speaker: float = 0.25  # where a group has several takes by one speaker
    typed_key: float = 0.25  # where the key has phonemes


@dataclass
class Batch:
    """The scenes of all keys, then those of all queries. Labels have shape (n_scenes, SCENE_SLICES).

    Attributes:
        source: The corpus slice that each slice was made from.
        valid: Whether a slice and its look-ahead are inside the scene.
        foreground_known: False for talk with no louder voice near it, which could be the user's.
        word_slices: Flat indices of evenly spaced points in each word, shape (2, n_pairs, WORD_POINTS).
        word_valid: Whether a word is wholly inside its scene, shape (2, n_pairs).
        key_points: The point of the key that the teacher aligns with each point of the query.
        groups: Equal for the pairs that say the same.
    """

    inputs: Tensor
    source: Tensor
    valid: Tensor
    foreground: Tensor
    foreground_known: Tensor
    pitch: Tensor
    word_slices: Tensor
    word_valid: Tensor
    key_points: Tensor
    groups: Tensor
    typed: Tensor


class BatchSampler:
    """Draws spans in proportion to `span_weights`, and renders them under `interference`."""

    def __init__(self, corpus: Corpus, spec: dict[str, Any], interference: Interference, span_weights: Tensor) -> None:
        self._corpus, self._interference = corpus, interference
        self._spans = {name.removeprefix("span_"): column for name, column in corpus.labels.items()}
        self.set_span_weights(span_weights)
        self._mel_banks, self._combs = (to_device(spec[name], torch.float32) for name in ("mel_banks", "combs"))
        self._window = torch.hann_window(FRAME, device=DEVICE)
        talkers = [
            record for record in corpus.records if record["corpus"] in ("fillets", "asterisk", "learners", "piper")
        ]
        talkers = [record for record in talkers if not record["held_out"] and record["count"] > 60]
        self._talk = torch.cat([corpus.samples[record["first"] :][: record["count"]] for record in talkers]).flatten()

    def set_span_weights(self, span_weights: Tensor) -> None:
        self._cumulative_weights = span_weights.cumsum(0)

    @torch.no_grad()
    def sample_batch(self, scene_pair_count: int, conditions: Conditions) -> Batch:
        corpus, count = self._corpus, 2 * scene_pair_count
        spans = self._sample_pairs(WORDS_PER_SCENE * scene_pair_count, conditions.same_speaker)
        layout, gains, word_starts, word_stops = self._lay_out_scenes(spans.view(count, WORDS_PER_SCENE))
        is_query = (arange(count) >= scene_pair_count)[:, None]
        degraded = sample_uniform(0, 1, count, 1) < torch.where(
            is_query, conditions.degraded_query, conditions.degraded_key
        )
        rates = (sample_normal(0.08, count, 1) + 0.2 * sample_bernoulli(0.07, count, 1)).clamp(-0.22, 0.33).exp()
        voice = augmentation.resample((corpus.samples[layout] * gains[..., None]).flatten(1), rates, SCENE_SAMPLES)
        whispered = (arange(count) >= count - (whisper_count := max(1, count // 40)))[:, None] & degraded
        whispers = augmentation.convert_to_whisper(voice[-whisper_count:])
        whispers *= augmentation.measure_level(voice[-whisper_count:]) / augmentation.measure_level(whispers)
        voice[-whisper_count:] = torch.where(whispered[-whisper_count:], whispers, voice[-whisper_count:])
        background, has_talk = augmentation.sample_backgrounds(self._interference, self._talk, degraded, SCENE_SAMPLES)
        samples = augmentation.mix_in_room(voice, background, self._interference.rooms, degraded)
        # A tightly trimmed file has digital silence where its word is not.
        source_positions = ((arange(SCENE_SAMPLES // HOP) + 0.5) * HOP / SLICE_HOP * rates).long()
        is_trimmed = sample_uniform(0, 1, count, 1) < torch.where(degraded, 0.04, 0.3)
        kept = ~is_trimmed | (layout.gather(1, source_positions) > 0)
        samples = augmentation.apply_capture_faults(
            (samples.unflatten(1, (-1, HOP)) * kept[..., None]).flatten(1), degraded
        )
        offsets = self._sample_frame_offsets(rates)
        inside = offsets[:, 1::2] < SCENE_SAMPLES - FRAME
        valid = F.pad(inside[:, 6:], (0, 6))
        centers = (offsets.unflatten(1, (-1, 2)).float().mean(2) + FRAME / 2) * rates / SLICE_HOP
        source = layout.gather(1, centers.long().clamp(max=SOURCE_SLICES - 1))
        foreground = corpus.foreground[source]
        near_voice = F.max_pool1d(F.pad(foreground, (35, 3))[:, None], 39, 1)[:, 0] > 0.5
        points = (
            word_starts[..., None] + (word_stops - word_starts)[..., None] * (arange(WORD_POINTS) + 0.5) / WORD_POINTS
        )
        indices = torch.searchsorted((centers[:, 1:] + centers[:, :-1]) / 2, points.flatten(1))
        word_slices = (indices + SCENE_SLICES * arange(count)[:, None]).view(2, -1, WORD_POINTS)
        word_sources = source.flatten()[word_slices]
        targets = append_pause(corpus.labels["target"][word_sources].float(), corpus.foreground[word_sources])
        return Batch(
            inputs=self._compute_inputs(samples, offsets.clamp(max=SCENE_SAMPLES - FRAME)),
            source=source,
            valid=valid,
            foreground=foreground,
            foreground_known=valid & (near_voice | ~has_talk),
            pitch=(corpus.labels["pitch"][source] + rates.log2()).masked_fill(whispered, torch.nan),
            word_slices=word_slices,
            word_valid=valid.flatten()[word_slices[..., -1]],
            key_points=find_best_columns(targets[1] @ targets[0].mT),
            groups=self._spans["group_first"][spans[0]],
            typed=sample_bernoulli(conditions.typed_key, spans.shape[1]),
        )

    def _sample_pairs(self, count: int, same_speaker_probability: float) -> Tensor:
        """Return span indices, shape (2, count). The last third are minimal pairs of the first, where they have one."""
        spans, rival_count = self._spans, count // 3
        first = sample_categorical(self._cumulative_weights, count)
        rivals = spans["rival"][first[:rival_count]]
        rival_spans = rivals + (sample_uniform(0, 0.999, rival_count) * spans["group_size"][rivals]).long()
        first[-rival_count:] = torch.where(rivals >= 0, rival_spans, first[-rival_count:])
        group_first, size = spans["group_first"][first], spans["group_size"][first]
        offsets = 1 + (sample_uniform(0, 0.999, count) * (size - 1)).long() * ~sample_bernoulli(
            same_speaker_probability, count
        )
        second = group_first + (first - group_first + offsets) % size
        return torch.where(sample_bernoulli(0.5, count), torch.stack([first, second]), torch.stack([second, first]))

    def _lay_out_scenes(self, spans: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return each scene's corpus slices and their gains, and where in it each word starts and stops."""
        shape, starts, stops = spans.shape, self._spans["start"][spans], self._spans["stop"][spans]
        has_context = sample_bernoulli(0.6, *shape)
        before, after = (
            torch.where(has_context, sample_uniform(0, 22, *shape), sample_uniform(-1.6, 2, *shape)).long()
            for _ in "ab"
        )
        crop_starts = torch.maximum(starts - before, self._spans["utterance_start"][spans])
        sizes = torch.minimum(stops + after, self._spans["utterance_stop"][spans]) - crop_starts
        gaps = (45 * sample_uniform(0, 1, *shape) ** 2.5).long()
        gaps += (sample_bernoulli(0.04, *shape) * sample_uniform(40, 150, *shape)).long()  # the background alone
        ends, times = (gaps + sizes).cumsum(1), arange(SOURCE_SLICES).repeat(len(spans), 1)
        crops = torch.searchsorted(ends, times, right=True).clamp(max=WORDS_PER_SCENE - 1)
        offsets = times - (ends - sizes).gather(1, crops)
        layout = (crop_starts.gather(1, crops) + offsets) * ((offsets >= 0) & (offsets < sizes.gather(1, crops)))
        gains = convert_from_db(sample_normal(2.2, *shape)).gather(1, crops)
        shifts = ends - sizes - crop_starts
        return layout, gains, starts + shifts - 0.5, stops + shifts + 0.5

    def _sample_frame_offsets(self, rates: Tensor) -> Tensor:
        """Vary the tempo, and not the pitch, by the hop between frames."""
        count = len(rates)
        slow, fast = (sample_bernoulli(0.08, count, 1) * sample_uniform(0.35, limit, count, 1) for limit in (0.95, 0.8))
        local = interpolate_knots(sample_normal(0.15, count, 24), torch.linspace(0, 1, 2 * SCENE_SLICES, device=DEVICE))
        hops = HOP * (sample_normal(0.12, count, 1) - slow + fast + local).exp() / rates
        return (hops.cumsum(1) - hops).long()

    def _compute_inputs(self, samples: Tensor, offsets: Tensor) -> Tensor:
        """Do as `compute_spectral_frames` and `normalize_frames` of the package, with a random vocal tract length."""
        count, bank_count = len(samples), len(self._mel_banks)
        frames = samples.unfold(1, FRAME, 1)[arange(count)[:, None], offsets]
        magnitudes = torch.fft.rfft(frames * self._window, FFT_SIZE).abs()
        banks = self._mel_banks[(bank_count // 2 + sample_normal(2.3, count)).round().long().clamp(0, bank_count - 1)]
        bands, roots = magnitudes.square() @ banks, magnitudes[..., :PITCH_BINS].sqrt()
        # A noise suppressor leaves holes in the spectrum.
        noise = bands.sort(1).values[:, SCENE_SLICES // 2, None] * (
            sample_bernoulli(0.08, count, 1, 1) * sample_uniform(1, 4, count, 1, 1)
        )
        bands = torch.maximum(bands - noise, bands * 10 ** sample_uniform(-3, -1, count, 1, 1))
        totals = F.pad(bands.sum(2), (PEAK_PAST_FRAMES + 1, PEAK_FUTURE_FRAMES))[:, None]
        peaks = F.max_pool1d(totals, PEAK_PAST_FRAMES + 1 + PEAK_FUTURE_FRAMES, 1).mT + 1e-25
        levels = torch.log(bands / peaks[:, 1:] + 1e-6) / 3 + 3
        combs = roots / (roots.sum(2, keepdim=True) + 1e-12) @ self._combs
        return torch.cat([levels, peaks.log().diff(dim=1).clamp(-3, 3), combs], 2)
