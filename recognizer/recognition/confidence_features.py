"""The verifier's inputs: for a word, and for speech that no word explains.

A mean over the whole path hides one wrong sound. So a segment is aligned with the word's nearest takes, several kinds
of mismatch are followed along each path, and each is summarized by its means and by its worst stretches.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer import dtw
from recognizer.dtw.jit import inlined, kernel
from recognizer.features import learned
from recognizer.features.base import Frames, Slices
from recognizer.features.learned import (
    AGREEMENT,
    CONCENTRATION,
    FILLER,
    LEVEL,
    PAUSE,
    PITCH,
    TONE,
    VOICING,
    get_foreground,
)

type Features = NDArray[np.float32]

ALIGNED_TAKE_COUNT, RIVAL_COUNT = 3, 4
PAST_FRAMES, ADJACENT_FRAMES = 100, 3  # before a segment show the background; beside it, whether other sound touches it
TYPICAL_BACKGROUND = 1  # an index into the features of the surroundings
LOG_OFFSET = 0.02  # keeps the logarithm of a perfect match finite
FAR_DISTANCE = 0.9  # stands for a rival that a small library lacks

# The mismatches along a path: in `SOUND`; in the embedding, beyond what the network expects; in the likelihood ratio
# against any speech; in the cepstra, tone, voicing and level; sound that only the take has, or only the query; and
# steps that advance only the query, or only the take.
_SOUND, _DEFICIT, _RATIO, _CEPSTRA, _TONE, _VOICING, _LEVEL, _MISSING, _EXTRA, _SLOWER, _FASTER, _PROFILE_COUNT = range(
    12
)
_WINDOWS = (3, 8)  # cells: a consonant, and a vowel
_SUMMARY_COUNT = 3 + len(_WINDOWS)  # the mean, the means of the first and the last part, and the worst windows
_CUE_SCALES = dict(zip(range(AGREEMENT, LEVEL + 1), learned.CUE_SCALES.tolist(), strict=True))
_AGREEMENT_SCALE, _CONCENTRATION_SCALE, _FILLER_SCALE, _VOICING_SCALE, _PITCH_SCALE, _LEVEL_SCALE = _CUE_SCALES.values()
_CEPSTRA_START, _CEPSTRA_STOP = learned.CEPSTRA.start, learned.CEPSTRA.stop
_MIN_LEVEL = -4.5  # bels under a segment's peak: anything fainter is silence


class Comparison(NamedTuple):
    """How a segment fits a word's nearest takes.

    Attributes:
        fit: The mean and the worst mismatch in sound, deficit and cepstra, for the take that fits best.
    """

    features: Features
    fit: Features


class Voice(NamedTuple):
    """What an accepted or neighbouring word tells of the user's voice, and of how well it matches in this room."""

    level: float
    pitch: float
    agreement: float
    fit: Features


def compare_with_takes(query: Slices, takes: Sequence[Slices], typed: Sequence[bool]) -> Comparison:
    """Describe how a segment's slices fit up to `ALIGNED_TAKE_COUNT` takes, the nearest first."""
    summaries = np.empty((len(takes), _PROFILE_COUNT, _SUMMARY_COUNT), np.float32)
    least = np.full((2, len(query)), np.inf, np.float32)
    sounds = [take[:, learned.SOUND] for take in takes]
    alignments = dtw.align_templates(query[:, learned.SOUND], sounds, rule="symmetric-p0", norm="cosine")
    for index, (take, alignment) in enumerate(zip(takes, alignments, strict=True)):
        _summarize_path(
            query, take, np.ascontiguousarray(alignment.path_indices.T), not typed[index], summaries[index], least
        )
    least_summaries = np.empty((2, _SUMMARY_COUNT), np.float32)
    foreground = get_foreground(query)
    _summarize_profiles(least, foreground, least_summaries)
    best, weights = int(summaries[:, _SOUND, 0].argmin()), foreground / (foreground.sum() + 1e-6)
    cues, nearest = weights @ query[:, learned.CUES] / learned.CUE_SCALES, takes[best]
    take_weights, voicing = get_foreground(nearest), query[:, VOICING] + 1e-6
    pitch_shift = voicing @ query[:, PITCH] / voicing.sum() - nearest[:, VOICING] @ nearest[:, PITCH] / (
        nearest[:, VOICING].sum() + 1e-6
    )
    scalars = [
        *cues[[0, 1, 2, 3, 5]],
        np.log(foreground.sum() + 1),
        np.log(take_weights.sum() + 1),
        np.log(len(query) / len(nearest)),
        abs(pitch_shift) / _PITCH_SCALE * (not typed[best]),
        weights @ np.abs(query[:, TONE]),
        take_weights @ nearest[:, AGREEMENT] / (take_weights.sum() + 1e-6) / _AGREEMENT_SCALE,
        typed[best],
        sum(typed) / len(typed),
    ]
    positive = [_SOUND, _CEPSTRA]
    summaries[:, positive] = np.log(summaries[:, positive].clip(0) + LOG_OFFSET)
    parts = summaries[best], summaries[:, :_VOICING].mean(axis=0), summaries.min(axis=0), least_summaries, scalars
    return Comparison(
        np.concatenate(parts, axis=None, dtype=np.float32),
        summaries[best][[_SOUND, _DEFICIT, _CEPSTRA]][:, [0, 3]].ravel(),
    )


@kernel
def _summarize_path(query: Any, take: Any, path: Any, is_recorded: bool, summaries: Any, least: Any) -> None:
    """Fill `summaries`, and lower `least` to each query slice's deficit and cepstral distance with this take."""
    profiles, weights = np.zeros((_PROFILE_COUNT, len(path)), np.float32), np.empty(len(path), np.float32)
    for step in range(len(path)):
        row = path[step, 0]
        a, b, profile = query[row], take[path[step, 1]], profiles[:, step]
        product, query_share, take_share = _dot(a, b, 0, PAUSE), 1 - a[PAUSE] ** 2, 1 - b[PAUSE] ** 2
        both = np.sqrt(max(query_share * take_share, 0))
        weights[step] = max(query_share, take_share) + 1e-3
        profile[_SOUND] = 1 - product - a[PAUSE] * b[PAUSE]
        profile[_DEFICIT] = both * a[AGREEMENT] / _AGREEMENT_SCALE - product
        profile[_RATIO] = a[CONCENTRATION] / _CONCENTRATION_SCALE * (both * a[FILLER] / _FILLER_SCALE - product) / 10
        profile[_MISSING], profile[_EXTRA] = take_share * (1 - query_share), query_share * (1 - take_share)
        if step:
            profile[_SLOWER] = query_share * (path[step, 1] == path[step - 1, 1])
            profile[_FASTER] = take_share * (row == path[step - 1, 0])
        if is_recorded:
            first, stop = _CEPSTRA_START, _CEPSTRA_STOP
            profile[_CEPSTRA] = both * (
                1 - _dot(a, b, first, stop) / np.sqrt(_dot(a, a, first, stop) * _dot(b, b, first, stop) + 1e-12)
            )
            profile[_TONE] = abs(a[TONE] - b[TONE])
            profile[_VOICING] = both * abs(a[VOICING] - b[VOICING]) / _VOICING_SCALE
            profile[_LEVEL] = both * abs(a[LEVEL] - b[LEVEL]) / _LEVEL_SCALE
        least[0, row] = min(least[0, row], profile[_DEFICIT] + profile[_EXTRA] / 2)
        least[1, row] = min(least[1, row], profile[_CEPSTRA])
    _fill_summaries(profiles, weights, summaries)


@kernel
def _summarize_profiles(profiles: Any, weights: Any, summaries: Any) -> None:
    _fill_summaries(profiles, weights, summaries)


@inlined
def _fill_summaries(profiles: Any, weights: Any, summaries: Any) -> None:
    total = 1e-6
    for weight in weights:
        total += weight
    for kind in range(len(profiles)):
        profile, progress, mean, onset, offset = profiles[kind], 0.0, 0.0, 0.0, 0.0
        for step in range(len(weights)):
            progress += weights[step] / total
            mean += profile[step]
            onset += profile[step] * 4 * (1 - progress) ** 3
            offset += profile[step] * 4 * progress**3
        summaries[kind, 0], summaries[kind, 1], summaries[kind, 2] = mean / total, onset / total, offset / total
        for index, size in enumerate(_WINDOWS):
            window, worst = 0.0, -np.inf
            for step in range(len(weights)):
                window += profile[step] - (profile[step - size] if step >= size else 0)
                if step >= min(size, len(weights)) - 1:
                    worst = max(worst, window)
            summaries[kind, 3 + index] = worst / size


@inlined
def _dot(a: Any, b: Any, first: int, stop: int) -> Any:
    total = np.float32(0)
    for index in range(first, stop):
        total += a[index] * b[index]
    return total


def compute_rank_features(
    to_words: NDArray[np.float64],
    word: int,
    competitors: NDArray[np.bool_],
    harmless: NDArray[np.bool_],
    take_count: int,
) -> Features:
    """Describe a word's lead over the others.

    Args:
        competitors: Marks the words that the grammar allows in its position, with another meaning.
        harmless: Marks the word, and those that would mean the same.
    """
    distance, others = min(to_words[word], FAR_DISTANCE), np.minimum(to_words[~harmless], FAR_DISTANCE)
    rivals = np.sort(np.append(others, [FAR_DISTANCE] * RIVAL_COUNT))[:RIVAL_COUNT]
    nearest = [
        others[selected].min(initial=FAR_DISTANCE) for selected in (competitors[~harmless], ~competitors[~harmless])
    ]
    logs = np.log(np.array([distance, *nearest, rivals[1], rivals.mean()]) + LOG_OFFSET)
    sizes = [
        1 / len(to_words),
        np.log(min(len(to_words), 50)),
        np.log(min(int(competitors.sum()) + 1, 50)),
        1 / take_count,
    ]
    return np.concatenate([logs, np.tanh(5 * (logs[1:3] - logs[0])), sizes], dtype=np.float32)


def compute_spread(takes: Sequence[Slices]) -> Features:
    """Describe how a few recorded takes of a word fit each other. It is all zeros for fewer than two."""
    fits = []
    for index in range(min(ALIGNED_TAKE_COUNT, len(takes)) if len(takes) > 1 else 0):
        others = [*takes[:index], *takes[index + 1 :]]
        fit = compare_with_takes(takes[index], others, [False] * len(others)).fit
        if fit[0] > np.log(1.25 * LOG_OFFSET):  # or else it is one utterance, saved twice
            fits.append([1, *fit])
    return np.mean(fits, axis=0, dtype=np.float32) if fits else np.zeros(7, np.float32)


def compute_surroundings(
    past: Frames, frames: Frames, following: Frames, blocked_frames: int = 0
) -> tuple[Features, float]:
    """Describe the sound around a segment's `frames`, and return its peak level too.

    First come levels, in bels under that peak: of the past when loud, typical and quiet, and the loudest just before
    and just after. Then the foreground's share of the past, just before and just after. Last come the amounts of loud
    foreground before, and farther on (which only a recording has), and of a block inside the segment.
    """
    parts, peak = (past, past[-ADJACENT_FRAMES:], following[:ADJACENT_FRAMES]), frames[:, LEVEL].max()
    levels = np.sort(past[:, LEVEL])[[len(past) * tenths // 10 for tenths in (9, 5, 1)]] if len(past) else [-99] * 3
    levels = np.array([*levels, *(part[:, LEVEL].max(initial=-99) for part in parts[1:])]) - peak
    shares = [get_foreground(part).sum() / max(1, len(part)) for part in parts]
    amounts = [
        get_foreground(part) @ 10 ** np.minimum(part[:, LEVEL] - peak, 0)
        for part in (past, following[ADJACENT_FRAMES:])
    ]
    return np.array(
        [*np.maximum(levels, _MIN_LEVEL), *shares, *np.log1p([*amounts, blocked_frames])], np.float32
    ), float(peak)


SILENT_SURROUNDINGS = np.array([_MIN_LEVEL] * 5 + [0] * 6, np.float32)


def describe_voice(slices: Slices, level: float, fit: Features) -> Voice:
    voicing, foreground = slices[:, VOICING] + 1e-6, get_foreground(slices) + 1e-6
    pitch = voicing @ slices[:, PITCH] / voicing.sum() / _PITCH_SCALE
    return Voice(
        level, float(pitch), float(foreground @ slices[:, AGREEMENT] / foreground.sum() / _AGREEMENT_SCALE), fit
    )


def compute_reference_features(voice: Voice, references: Sequence[Voice]) -> Features:
    """Compare a word with the wake word and the other words of its sentence. It is all zeros if there are none."""
    if not references:
        return np.zeros(4 + 2 * len(voice.fit), np.float32)
    fits, (level, pitch) = (
        np.array([each.fit for each in references]),
        np.mean([each[:2] for each in references], axis=0),
    )
    scalars = [1, np.log(min(len(references), 6)), voice.level - level, abs(voice.pitch - pitch)]
    return np.concatenate([scalars, voice.fit - fits.mean(axis=0), voice.fit - fits.min(axis=0)], dtype=np.float32)


def compute_filler_features(
    frames: Frames, past: Frames, references: Sequence[Voice], gap_before: int, gap_after: int
) -> Features:
    """Describe unexplained sound beside the user's words.

    Args:
        past: The frames before it that are no words.
        gap_before, gap_after: The frames since the last word, and until the next.
    """
    foreground, levels = get_foreground(frames) + 1e-6, frames[:, LEVEL]
    level, pitch, agreement = np.mean([each[:3] for each in references], axis=0)
    weights, voicing = foreground / foreground.sum(), frames[:, VOICING] * foreground + 1e-6
    relative = np.clip(levels - level, _MIN_LEVEL, 1)
    surroundings, peak = compute_surroundings(past, frames, frames[:0])
    background = (
        np.sort(past[:, LEVEL])[[len(past) * tenths // 10 for tenths in (9, 5)]] - level
        if len(past)
        else [_MIN_LEVEL] * 2
    )
    scalars = [
        relative.max(),
        weights @ relative,
        max(peak - min(each.level for each in references), _MIN_LEVEL),
        *np.log1p(
            [
                len(frames),
                foreground.sum(),
                voicing.sum(),
                foreground @ 10 ** relative.clip(max=0),
                foreground @ 10 ** (relative / 2),
            ]
        ),
        foreground.mean(),
        foreground[levels.argmax()],
        *(weights @ frames[:, [AGREEMENT, CONCENTRATION, FILLER]]),
        weights @ frames[:, AGREEMENT] - agreement,
        abs(voicing @ frames[:, PITCH] / voicing.sum() - pitch),
        levels.argmax() / len(frames),
        *np.log1p(np.clip([gap_before, gap_after], 0, PAST_FRAMES)),
        len(past) / PAST_FRAMES,
    ]
    return np.concatenate(
        [scalars, np.maximum(background, _MIN_LEVEL), surroundings[[0, 1, 2, 3, 5, 6, 8]]], dtype=np.float32
    )
