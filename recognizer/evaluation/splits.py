"""Partitions of a dataset into templates and queries."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.errors import CorpusError
lazy from recognizer.evaluation.dataset import Dataset

Indices = NDArray[np.int64]

SPLITS = ("leave-one-out", "same-speaker", "other-speakers")
DEFAULT_TAKES = 3
_OTHER_SPEAKER_TAKES = 5


class Fold(NamedTuple):
    """Templates and queries. A query is never compared with a template of its own group."""

    templates: Indices  # sorted by word
    queries: Indices
    groups: Indices  # of every item in the dataset


def create_folds(dataset: Dataset, split: str, takes: int | None, seed: int) -> list[Fold]:
    """Return the folds of `split`, which is in `SPLITS` or is "test". `takes` limits the templates of each word."""
    labels, speakers = dataset.labels, dataset.speakers
    all_indices = np.arange(len(labels))
    shuffled = np.random.default_rng(seed).permutation(all_indices)

    def create_fold(candidates: Indices, queries: Indices, groups: Indices = all_indices) -> Fold:
        templates = candidates[np.argsort(labels[candidates], kind="stable")]
        if takes is not None:
            templates = templates[_rank_within_groups(labels[templates]) < takes]
        if split == "same-speaker":
            queries = np.setdiff1d(queries, templates)
        # Keep the queries whose word has a template in another group; the others have no correct answer.
        pairs = np.unique(np.stack([labels[templates], groups[templates]]), axis=1)
        group_counts = np.bincount(pairs[0], minlength=len(dataset.words))
        only_group = np.zeros_like(group_counts)
        only_group[pairs[0]] = pairs[1]
        group_count, group = group_counts[labels[queries]], only_group[labels[queries]]
        return Fold(templates, queries[(group_count > 1) | (group_count == 1) & (group != groups[queries])], groups)

    if split == "leave-one-out":
        folds, requirement = [create_fold(all_indices, all_indices)], "a word with two different takes"
    elif split == "test":
        folds = [create_fold(shuffled[~dataset.is_test[shuffled]], all_indices[dataset.is_test])]
        requirement = "a test set with new recordings of the corpus's words"
    elif split == "same-speaker":
        indices_by_speaker = [shuffled[speakers[shuffled] == speaker] for speaker in np.unique(speakers)]
        folds = [create_fold(indices, indices) for indices in indices_by_speaker]
        requirement = f"a speaker with more than {takes} takes of a word"
    else:
        requirement = "a word by two speakers, named in a manifest, a --pattern or `enroll --speaker`"
        if takes is None:
            folds = [create_fold(all_indices, all_indices, speakers)]
        else:
            # Interleave the speakers, so that the first takes of a word come from different speakers.
            interleaved = shuffled[
                np.argsort(_rank_within_groups((labels * len(all_indices) + speakers)[shuffled]), kind="stable")
            ]
            folds = [
                create_fold(interleaved[speakers[interleaved] != speaker], all_indices[speakers == speaker])
                for speaker in np.unique(speakers)
            ]
    if not (folds := [fold for fold in folds if len(fold.queries)]):
        raise CorpusError(f"split={split!r} leaves no queries. It requires {requirement}.")
    return folds


def keep_common_queries(fold_lists: Sequence[Sequence[Fold]]) -> list[list[Fold]]:
    """Restrict the lists of folds to their common queries, so that their accuracies are comparable."""
    query_sets = [np.concatenate([fold.queries for fold in folds]) for folds in fold_lists]
    common = reduce(np.intersect1d, query_sets) if query_sets else np.empty(0, np.int64)
    restricted = [
        [fold._replace(queries=np.intersect1d(fold.queries, common)) for fold in folds] for folds in fold_lists
    ]
    return [[fold for fold in folds if len(fold.queries)] for folds in restricted]


def create_open_set_folds(dataset: Dataset, split: str, takes: int | None, seed: int) -> list[Fold]:
    """Return folds that enroll each half of the words in turn, and keep the queries of all words.

    No query is a template: the confidence uses the spread of a word's takes, so masking one distance is insufficient.
    """
    labels = dataset.labels
    if split == "leave-one-out":
        take_counts = np.bincount(labels * (dataset.speakers.max() + 1) + dataset.speakers)
        median_take_count = int(np.median(take_counts[take_counts > 0]))
        split, takes = (
            ("same-speaker", min(DEFAULT_TAKES, median_take_count - 1))
            if median_take_count > 1
            else ("other-speakers", None)
        )
    halves = [
        fold._replace(templates=fold.templates[np.isin(labels[fold.templates], half)])
        for fold in create_folds(
            dataset, split, takes or (_OTHER_SPEAKER_TAKES if split == "other-speakers" else None), seed
        )
        if len(words := np.unique(labels[fold.templates])) > 1
        for half in (words[::2], words[1::2])
    ]
    if not halves:
        raise CorpusError("open_set and scenes require at least 2 words in a fold, but each has 1. Add a word.")
    return halves


def _rank_within_groups(keys: Indices) -> Indices:
    """Return, for each key, the number of equal keys before it."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks
