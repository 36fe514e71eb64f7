"""What each difference between the textbook recognizer and the default one gains, added one at a time."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from recognizer import Clip, dtw, evaluate
from recognizer.audio.classic_endpoints import find_classic_word
from recognizer.audio.endpoints import find_word
from recognizer.evaluation.dataset import Dataset
from recognizer.evaluation.noise import Noise
from recognizer.evaluation.splits import Fold, create_folds, create_open_set_folds
from recognizer.features.analysis import DEFAULT_ANALYSIS
from recognizer.features.base import FrontEnd
from recognizer.features.extraction import extract_slices
from recognizer.vocabulary.settings import CLASSIC_SETTINGS, Settings
from recognizer.vocabulary.templates import compute_word_distances

TAKE_COUNT, OTHER_SPEAKER_TAKE_COUNT, SEED_COUNT, SNR_DB = 3, 5, 3, 10


class System(NamedTuple):
    settings: Settings
    has_default_endpoints: bool = False
    averages_two_takes: bool = False


def list_steps() -> Iterator[tuple[str, str, System]]:
    """Yield what the textbook does, what the default does, and the system with that and all earlier differences."""
    yield "**The textbook recognizer**", "", System(settings := CLASSIC_SETTINGS)
    analysis = {name: getattr(DEFAULT_ANALYSIS, name) for name in ("cepstra", "bands", "deltas", "mean_removal")}
    for textbook, default, changes in (
        ("13 cepstra of 26 bands", "16 of 32, deltas, partial mean removal", analysis),
        ("Euclidean norm", "Cosine", {"norm": "cosine"}),
        ("Rule `basic`", "`symmetric-p0`", {"rule": "symmetric-p0"}),
    ):
        yield textbook, default, System(settings := settings.apply_changes(changes))
    yield "Energy and zero crossings", "[Conditioning and a spectral detector](audio.md)", System(settings, True)
    settings = Settings().apply_changes({"features": "mfcc", "window": "none"})
    yield "Logarithm, 10 ms slices", "[Root, lifter, noise subtraction](front-ends.md), 20 ms", System(settings, True)
    yield "No window", "`band` 10", System(settings := Settings(features="mfcc"), True)
    yield "The nearest take", "The mean of a word's two nearest", System(settings, True, True)
    yield "Cepstra alone", "[A network](model-card.md) and cepstra", System(Settings(), True, True)


def compute_half_total_error(known: np.ndarray, unknown: np.ndarray) -> float:
    """Return the mean of the false reject and false accept rates, at the best threshold on these distances."""
    thresholds = np.concatenate([known, unknown])
    thresholds = thresholds[thresholds < np.inf]
    false_rejects = 1 - np.sort(known).searchsorted(thresholds, "right") / len(known)
    false_accepts = np.sort(unknown).searchsorted(thresholds, "right") / len(unknown)
    return float((false_rejects + false_accepts).min(initial=1) / 2)


class Scorer:
    """Scores systems on the folds that `evaluate` uses."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._get_slices = dataset, cache(self._compute_slices)

    def compute_error_rate(
        self, system: System, split: str, take_count: int, *, extract_noisy_features: bool = False
    ) -> float:
        folds = [fold for seed in range(SEED_COUNT) for fold in create_folds(self._dataset, split, take_count, seed)]
        return 1 - float(
            np.concatenate([self._classify(system, fold, extract_noisy_features)[0] for fold in folds]).mean()
        )

    def compute_open_set_error(self, system: System) -> float:
        known, unknown, labels = [], [], self._dataset.labels
        for fold in create_open_set_folds(self._dataset, "same-speaker", TAKE_COUNT, 0):
            is_correct, distances = self._classify(system, fold, in_noise=False)
            is_known = np.isin(labels[fold.queries], labels[fold.templates])
            known += [*np.where(is_correct, distances, np.inf)[is_known]]
            unknown += [*distances[~is_known]]
        return compute_half_total_error(np.array(known), np.array(unknown))

    def _classify(self, system: System, fold: Fold, in_noise: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each query's nearest word is correct, and the distance to that word."""
        settings, labels = system.settings, self._dataset.labels
        queries, templates = (
            [self._get_slices(settings.front_end, system.has_default_endpoints, is_noisy)[index] for index in indices]
            for indices, is_noisy in ((fold.queries, in_noise), (fold.templates, False))
        )
        distances = dtw.distances(queries, templates, norm=settings.norm, **settings.constraint)
        words = labels[fold.templates]
        if system.averages_two_takes:
            words, take_counts = np.unique(words, return_counts=True)
            distances = compute_word_distances(distances, take_counts)
        return words[distances.argmin(axis=1)] == labels[fold.queries], distances.min(axis=1)

    def _compute_slices(self, front_end: FrontEnd, has_default_endpoints: bool, in_noise: bool) -> list[np.ndarray]:
        recordings = (item.load() for item in self._dataset.items)
        recordings = map(Noise(SNR_DB, None, 0).add_to, recordings) if in_noise else recordings
        find = find_word if has_default_endpoints else find_classic_word
        return [extract_slices(front_end, find(recording, strict=False)) for recording in recordings]


def compute_gains_table(clips: Sequence[Clip]) -> list[list[str]]:
    """Return a header, and a row of error rates for each step."""
    default = evaluate(clips, takes=TAKE_COUNT, windows="band", open_set=True)
    scorer = Scorer(default.dataset)
    rows = [["Textbook", "Default", "Same speaker", f"At {SNR_DB} dB SNR", "Other speakers", "Open set"]]
    for textbook, replacement, system in list_steps():
        rates = (
            scorer.compute_error_rate(system, "same-speaker", TAKE_COUNT),
            scorer.compute_error_rate(system, "same-speaker", TAKE_COUNT, extract_noisy_features=True),
            scorer.compute_error_rate(system, "other-speakers", OTHER_SPEAKER_TAKE_COUNT),
            scorer.compute_open_set_error(system),
        )
        rows.append([textbook, replacement, *(f"{rate:.1%}" for rate in rates)])
    error = compute_half_total_error(-default.best.open_set.known, -default.best.open_set.unknown)
    return [*rows, ["A limit on the distance", "A fitted confidence", "", "", "", f"{error:.1%}"]]
