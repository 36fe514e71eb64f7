"""The closed-set, open-set and scene trials of one choice of settings, run locally or on a cluster."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import Recording, Samples
from recognizer.evaluation.dataset import Dataset, Features
from recognizer.evaluation.results import ClassicOpenSet, OpenSet, SceneScore
from recognizer.evaluation.scenes import SCENES, simulate_scene
from recognizer.evaluation.splits import Fold, Indices
from recognizer.evaluation.tasks import ClassificationTask, TrialLibrary, classify_queries, spot_words, verify_queries
from recognizer.features import load_front_end
from recognizer.library.records import Word
from recognizer.parallel import Pool, Progress
from recognizer.recognition.isolated import IsolatedWord
from recognizer.vocabulary.settings import Settings

# Limits for one task, which keep the memory independent of the square of the corpus size.
_MAX_PAIRS = 400_000
_MAX_QUERIES = 250
_MAX_STREAMS = 16


class Outcome(NamedTuple):
    """The answers of a closed-set trial. Indices are into the dataset."""

    queries: Indices
    takes: Indices  # each query's nearest take; -1 for no path
    distances: NDArray[np.float64]  # to those takes
    is_correct: NDArray[np.bool_]
    seconds: float
    cells: float
    pair_count: int
    no_path_pair_count: int


class Trials:
    """Runs trials on one version of a dataset's queries: clean, or with one noise added."""

    def __init__(self, dataset: Dataset, queries: Sequence[Features], pool: Pool, progress: Progress) -> None:
        self.dataset, self._queries, self._pool, self._progress = dataset, queries, pool, progress

    def run_closed_set(self, settings: Settings, folds: Sequence[Fold]) -> Outcome:
        """Classify every query among all the enrolled words."""
        batches = _split_into_batches(folds, _MAX_QUERIES)
        slices = self.dataset.get_slices(self._queries, settings.front_end)

        def create_task(fold: Fold) -> ClassificationTask:
            library = self._create_library(settings, fold, with_verifier=False)
            queries = [slices[index] for index in fold.queries]
            return ClassificationTask(library, fold.groups[fold.templates], queries, fold.groups[fold.queries])

        answers = self._run_tasks(classify_queries, create_task, batches, str(settings))
        takes = np.concatenate(
            [
                np.where(answer.takes < 0, -1, fold.templates[answer.takes])
                for answer, fold in zip(answers, batches, strict=True)
            ]
        )
        queries, labels = np.concatenate([fold.queries for fold in folds]), self.dataset.labels
        is_correct = (takes >= 0) & (labels[takes] == labels[queries])
        cells = sum(answer.cells for answer in answers) / sum(answer.total_cells for answer in answers)
        distances = np.concatenate([answer.distances for answer in answers])
        seconds = sum(answer.seconds for answer in answers)
        pair_counts = sum(answer.pair_count for answer in answers), sum(answer.no_path_pair_count for answer in answers)
        return Outcome(queries, takes, distances, is_correct, seconds, cells, *pair_counts)

    def run_open_set(self, settings: Settings, folds: Sequence[Fold]) -> OpenSet:
        """Recognize every query as a recording of one word, which may not be enrolled."""
        labels, is_known = map(np.array, zip(*self._iter_query_labels(folds), strict=True))
        if settings.classic:
            outcome = self.run_closed_set(settings, folds)
            return ClassicOpenSet(
                np.where(outcome.is_correct, outcome.distances, np.inf)[is_known], outcome.distances[~is_known]
            )
        slices = self.dataset.get_slices(self._queries, settings.front_end)

        def get_isolated_word(index: int) -> IsolatedWord:
            word = self._queries[index].isolated
            assert word, "The frames were not kept."
            return word._replace(segment=word.segment._replace(slices=slices[index]))

        def create_task(fold: Fold) -> tuple[TrialLibrary, list[IsolatedWord]]:
            return self._create_library(settings, fold, with_verifier=True), list(map(get_isolated_word, fold.queries))

        answers = self._run_tasks(
            verify_queries, create_task, _split_into_batches(folds, _MAX_QUERIES), f"{settings}: open set"
        )
        nearest, confidences = np.concatenate(answers).T
        return OpenSet(np.where(nearest == labels, confidences, -np.inf)[is_known], confidences[~is_known])

    def run_scene(
        self, settings: Settings, folds: Sequence[Fold], name: str, noise: Recording | None, seed: int
    ) -> SceneScore:
        """Stream every query in a scene. The signals depend on `seed`, and not on `settings`."""
        dataset = self.dataset
        load_utterance = lru_cache(maxsize=256)(lambda index: find_word(dataset.items[index].load()))

        def simulate_query(fold: Fold, index: int) -> Samples:
            rng = np.random.default_rng([seed, index, fold.templates[0]])
            # The competing speech has only unknown words, and is by other speakers if there are any.
            unknown = np.flatnonzero(~np.isin(dataset.labels, dataset.labels[fold.templates]))
            other_speakers = unknown[dataset.speakers[unknown] != dataset.speakers[index]]
            talk = noise or (
                lambda: load_utterance(int(rng.choice(other_speakers if len(other_speakers) else unknown)))
            )
            return simulate_scene(SCENES[name], load_utterance(index), talk, rng)

        def create_task(fold: Fold) -> tuple[TrialLibrary, list[Samples]]:
            return self._create_library(settings, fold, with_verifier=True), [
                simulate_query(fold, index) for index in fold.queries.tolist()
            ]

        answers = self._run_tasks(
            spot_words, create_task, _split_into_batches(folds, _MAX_STREAMS), f"{settings}: {name}"
        )
        spoken, missed, wrong, unknown, admitted = Counter[str](), Counter[str](), 0, 0, 0
        for (label, is_known), detections in zip(self._iter_query_labels(folds), chain(*answers), strict=True):
            if is_known:
                spoken[dataset.words[label]] += 1
                missed[dataset.words[label]] += detections.count(label) != 1
                wrong += any(other != label for other in detections)
            else:
                unknown, admitted = unknown + 1, admitted + bool(detections)
        return SceneScore(spoken, +missed, wrong, unknown, admitted)

    def _create_library(self, settings: Settings, fold: Fold, *, with_verifier: bool) -> TrialLibrary:
        """Create a fold's library. `with_verifier` adds the sounds to refuse and the `learned` slices."""
        dataset, takes = self.dataset, [self.dataset.takes[index] for index in fold.templates]
        with_verifier = with_verifier and not settings.classic
        counts = Counter(dataset.labels[fold.templates].tolist())
        words = [Word(str(label), count, False, dataset.sensitivities.get(label)) for label, count in counts.items()]
        for number, negative_takes in enumerate(dataset.negatives.values() if with_verifier else ()):
            words.append(Word(f"refused {number}", len(negative_takes), True, None))
            takes += negative_takes
        learned = dataset.get_slices(takes, load_front_end("learned")) if with_verifier else []
        return TrialLibrary(settings, words, dataset.get_slices(takes, settings.front_end), learned)

    def _iter_query_labels(self, folds: Sequence[Fold]) -> Iterator[tuple[int, bool]]:
        """Yield each query's label, and whether its word is enrolled."""
        for fold in folds:
            enrolled = set(self.dataset.labels[fold.templates].tolist())
            yield from ((label, label in enrolled) for label in self.dataset.labels[fold.queries].tolist())

    def _run_tasks[R, T](
        self, job: Callable[[T], R], create_task: Callable[[Fold], T], batches: Sequence[Fold], label: str
    ) -> list[R]:
        return list(self._progress(self._pool.map(job, map(create_task, batches)), len(batches), label))


def _split_into_batches(folds: Sequence[Fold], max_query_count: int) -> list[Fold]:
    """Split the queries of each fold into batches, one for each task."""
    return [
        fold._replace(queries=fold.queries[first : first + batch_size])
        for fold in folds
        for batch_size in [max(8, min(max_query_count, _MAX_PAIRS // len(fold.templates)))]
        for first in range(0, len(fold.queries), batch_size)
    ]
