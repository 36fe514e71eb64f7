"""Forced alignment of the transcripts by Viterbi training from a flat start.

A phoneme has three Gaussian states and a log-normal duration, and a pause may precede each word. The first iterations
read spectra, which put the boundaries where the sound changes. The last read the teacher's states, which tell phonemes
apart better, but hold so much context that they would fit any consistent shift.
"""

from typing import NamedTuple

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.corpus import Corpus
from training.teacher import compute_group_means, fit_lda
from training.tensors import sample_categorical, to_device

SYMBOL, FIRST_CHARACTER, TONE, WORD_START = 0, 1, 5, 6  # columns of a phoneme's features
SPECTRAL_ITERATIONS, TEACHER_ITERATIONS, SAMPLE_SIZE, LDA_SIZE = 8, 3, 400_000, 40
ACOUSTIC_SCALE, SCORE_FLOOR = 0.35, -7.0
MAX_DURATION, DURATION_DEVIATION, DURATION_WEIGHT, PAUSE_PENALTY = 40, 0.45, 1.5, 2.0
REJECTED_FRACTION = 0.07  # of each corpus's words fit their transcript worst, and lose their labels
MAX_COMPRESSED_FRACTION = 0.22  # of one-slice phonemes; with more, the transcript has words that were not spoken


class Alignment(NamedTuple):
    """A row for each phoneme of the transcribed utterances. `starts` and `durations` are in slices of the corpus."""

    features: NDArray[np.int16]
    utterances: NDArray[np.int64]
    starts: NDArray[np.int64]
    durations: NDArray[np.int64]
    accepted: NDArray[np.bool_]

    @property
    def words(self) -> NDArray[np.int64]:
        return np.cumsum(self.features[:, WORD_START] > 0) - 1

    def expand_to_slices(self, slice_count: int) -> tuple[Tensor, Tensor]:
        """Return each slice's phoneme row (-1 for none), and its position in that phoneme (0 to 1)."""
        rows = np.repeat(np.arange(len(self.starts)), self.durations * self.accepted)
        offsets = np.arange(len(rows)) - (np.cumsum(self.durations * self.accepted) - self.durations)[rows]
        phonemes, positions = np.full(slice_count, -1), np.zeros(slice_count, np.float32)
        phonemes[self.starts[rows] + offsets] = rows
        positions[self.starts[rows] + offsets] = (offsets + 0.5) / self.durations[rows]
        return to_device(phonemes), to_device(positions)


def encode_column(values: NDArray[np.generic]) -> NDArray[np.int64]:
    return np.unique(values.astype(str), return_inverse=True)[1]


def create_flat_alignment(corpus: Corpus) -> Alignment:
    """Spread each transcript evenly over its utterance's foreground."""
    foreground, rows = corpus.foreground.cpu().numpy(), []
    for index, record in enumerate(corpus.records):
        count = len(record["features"])
        active = record["first"] + np.flatnonzero(foreground[record["first"] :][: record["count"]] > 0.3)
        if 0 < count < 0.7 * len(active):
            starts = active[np.arange(count) * len(active) // count]
            rows.append((record["features"], np.full(count, index), starts, np.full(count, len(active) // count)))
    features, utterances, starts, durations = map(np.concatenate, zip(*rows, strict=True))
    return Alignment(features, utterances, starts, durations, np.ones(len(starts), bool))


def align_phonemes(corpus: Corpus, spectra: Tensor, teacher_states: Tensor, slice_weights: Tensor) -> Alignment:
    """Align every transcript. The models are fitted on slices drawn by `slice_weights`."""
    alignment, foreground = create_flat_alignment(corpus), corpus.foreground.cpu().numpy()
    utterances, phoneme_edges = np.unique(alignment.utterances, return_index=True)
    phoneme_edges = np.append(phoneme_edges, len(alignment.utterances))
    firsts, counts = corpus.get_column("first")[utterances], corpus.get_column("count")[utterances]
    speakers = corpus.expand_to_slices(encode_column(corpus.get_column("speaker")))
    # A state's mean is that of the phoneme's first character, plus an offset for its symbol, corpus and language.
    accents = encode_column(np.array([f"{record['corpus']} {record['voice']}" for record in corpus.records]))
    coarse = to_device(alignment.features[:, FIRST_CHARACTER], torch.int64).unique(return_inverse=True)[1]
    fine = np.unique(accents[alignment.utterances] * 10_000 + alignment.features[:, SYMBOL], return_inverse=True)[1]
    fine_count, coarse_count = 3 * (fine.max() + 1), 3 * (int(coarse.max()) + 1)
    levels = (spectra + 1e-2).log()
    levels -= compute_group_means(levels * corpus.foreground[:, None], speakers, int(speakers.max()) + 1, 100)[speakers]
    stacked = torch.cat([levels.roll(shift, 0).half() for shift in (-1, 0, 1)], 1)
    for iteration, states in enumerate([stacked] * SPECTRAL_ITERATIONS + [teacher_states] * TEACHER_ITERATIONS):
        phonemes, positions = alignment.expand_to_slices(len(states))
        sample = sample_categorical((slice_weights * (phonemes >= 0)).double().cumsum(0), SAMPLE_SIZE)
        thirds = (3 * positions[sample]).long()
        coarse_states, fine_states = (3 * classes[phonemes[sample]] + thirds for classes in (coarse, to_device(fine)))
        project, _ = fit_lda(states[sample].float(), coarse_states, speakers[sample], LDA_SIZE, speaker_weight=0)
        values = project(states)
        coarse_means = compute_group_means(values[sample], coarse_states, coarse_count)
        offsets = compute_group_means(values[sample] - coarse_means[coarse_states], fine_states, fine_count, 40)
        coarse_of_fine = coarse[np.unique(fine, return_index=True)[1]]
        means = coarse_means.view(-1, 3, LDA_SIZE)[coarse_of_fine] + (iteration > 3) * offsets.view(-1, 3, LDA_SIZE)
        pause_mean = values[corpus.foreground < 0.1].mean(0)
        expected = _estimate_log_durations(alignment, fine)
        alignment = alignment._replace(starts=alignment.starts.copy(), durations=alignment.durations.copy())
        _run_viterbi(
            values.cpu().numpy(),
            foreground,
            firsts,
            counts,
            phoneme_edges,
            fine,
            means.cpu().numpy(),
            pause_mean.cpu().numpy(),
            alignment.features[:, WORD_START] > 0,
            expected,
            alignment.starts,
            alignment.durations,
        )
    return _reject_worst_words(corpus, alignment, values, coarse_means, coarse)


def _estimate_log_durations(alignment: Alignment, classes: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each phoneme's expected log duration: the mean of its class, plus the tempo of its utterance."""

    def average_by(groups: NDArray[np.int64], values: NDArray[np.float64], prior_count: int) -> NDArray[np.float64]:
        return (np.bincount(groups, values) / (np.bincount(groups) + prior_count))[groups]

    logs = np.log(alignment.durations) - np.log(4.5)
    class_means = average_by(classes, logs, 10)
    return np.log(4.5) + class_means + average_by(alignment.utterances, logs - class_means, 2)


def _reject_worst_words(
    corpus: Corpus, alignment: Alignment, values: Tensor, means: Tensor, classes: Tensor
) -> Alignment:
    """Rank the words by how much better than their own states the best states fit."""
    phonemes, positions = alignment.expand_to_slices(len(values))
    labelled = torch.nonzero(phonemes >= 0)[:, 0]
    deficits = []
    for slices in labelled.split(200_000):
        scores = values[slices] @ means.T - means.square().sum(1) / 2
        states = 3 * classes[phonemes[slices]] + (3 * positions[slices]).long()
        deficits.append(scores.amax(1) - scores.gather(1, states[:, None])[:, 0])
    words = alignment.words[phonemes[labelled].cpu().numpy()]
    word_deficits = (np.bincount(words, torch.cat(deficits).cpu().numpy()) / np.bincount(words))[alignment.words]
    compressed = np.bincount(alignment.utterances, alignment.durations == 1) / np.bincount(alignment.utterances).clip(1)
    accepted, names = (
        compressed[alignment.utterances] < MAX_COMPRESSED_FRACTION,
        corpus.get_column("corpus")[alignment.utterances],
    )
    for name in np.unique(names):
        rows = names == name
        accepted[rows] &= word_deficits[rows] <= np.quantile(word_deficits[rows], 1 - REJECTED_FRACTION)
        print(
            f"{name}: {accepted[rows].mean():.0%} of the phonemes accepted, "
            f"{np.mean(alignment.durations[rows & accepted] == 1):.1%} of those one slice long"
        )
    return alignment._replace(accepted=accepted)


@numba.njit(parallel=True)
def _run_viterbi(
    values: NDArray[np.float32],
    foreground: NDArray[np.float32],
    firsts: NDArray[np.int64],
    counts: NDArray[np.int64],
    phoneme_edges: NDArray[np.int64],
    classes: NDArray[np.int64],
    means: NDArray[np.float32],
    pause_mean: NDArray[np.float32],
    word_starts: NDArray[np.bool_],
    log_durations: NDArray[np.float64],
    starts: NDArray[np.int64],
    durations: NDArray[np.int64],
) -> None:
    """Fill `starts` and `durations` with each utterance's best segmentation."""
    for job in numba.prange(len(firsts)):
        index = np.int64(job) * 1_000_003 % len(firsts)  # a permutation, which gives each thread long and short ones
        slices, rows = (
            slice(firsts[index], firsts[index] + counts[index]),
            slice(phoneme_edges[index], phoneme_edges[index + 1]),
        )
        sums = _accumulate_scores(values[slices], foreground[slices], means, classes[rows], pause_mean)
        _segment_utterance(sums, firsts[index], word_starts[rows], log_durations[rows], starts[rows], durations[rows])


@numba.njit
def _segment_utterance(
    sums: NDArray[np.float32],
    first: int,
    word_starts: NDArray[np.bool_],
    log_durations: NDArray[np.float64],
    starts: NDArray[np.int64],
    durations: NDArray[np.int64],
) -> None:
    size, count, pause = len(starts), sums.shape[1] - 1, sums[-1]
    totals = np.full(count + 1, -1e30)  # the best score of the phonemes so far, by the slice after their last
    totals[0] = 0
    lengths, pause_lengths = np.zeros((size, count + 1), np.int16), np.zeros((size + 1, count + 1), np.int16)
    for row in range(size + 1):
        if row == size or word_starts[row]:
            entry, entry_time, penalty = -1e30, 0, PAUSE_PENALTY if 0 < row < size else 0.0
            for t in range(count + 1):
                if totals[t] - pause[t] > entry:
                    entry, entry_time = totals[t] - pause[t], t
                if entry + pause[t] - penalty > totals[t]:
                    totals[t], pause_lengths[row, t] = entry + pause[t] - penalty, t - entry_time
        if row == size:
            break
        previous, totals = totals, np.full(count + 1, -1e30)
        onset, middle, offset = sums[3 * row], sums[3 * row + 1], sums[3 * row + 2]
        for length in range(1, min(MAX_DURATION, count) + 1):
            prior = DURATION_WEIGHT * ((np.log(length) - log_durations[row]) / DURATION_DEVIATION) ** 2 / 2
            third = (length + 1) // 3
            for t in range(max(length, row), count + 1):
                a, b = t - length + third, t - third
                score = onset[a] - onset[t - length] + middle[b] - middle[a] + offset[t] - offset[b]
                if score + previous[t - length] - prior > totals[t]:
                    totals[t], lengths[row, t] = score + previous[t - length] - prior, length
    t = count - pause_lengths[size, count]
    for row in range(size - 1, -1, -1):
        durations[row], starts[row] = lengths[row, t], first + t - lengths[row, t]
        t -= lengths[row, t]
        t -= pause_lengths[row, t]


@numba.njit(fastmath=True)
def _accumulate_scores(
    values: NDArray[np.float32],
    foreground: NDArray[np.float32],
    means: NDArray[np.float32],
    classes: NDArray[np.int64],
    pause_mean: NDArray[np.float32],
) -> NDArray[np.float32]:
    """Return the cumulative log-likelihood of each state, with the pause last: shape (3 * n_phonemes + 1, n + 1)."""
    state_count = 3 * len(classes) + 1
    sums, scores = np.zeros((state_count, len(values) + 1), np.float32), np.empty(state_count, np.float32)
    for t in range(len(values)):
        for state in range(state_count):
            mean = pause_mean if state == state_count - 1 else means[classes[state // 3], state % 3]
            distance = np.float32(0)
            for k in range(len(mean)):
                distance += (values[t, k] - mean[k]) * (values[t, k] - mean[k])
            scores[state] = -ACOUSTIC_SCALE * distance / 2
        best = scores.max()
        for state in range(state_count):
            energy_penalty = 5 * foreground[t] if state == state_count - 1 else 2 * (1 - foreground[t])
            sums[state, t + 1] = sums[state, t] + max(scores[state] - best, SCORE_FLOOR) - energy_penalty
    return sums
