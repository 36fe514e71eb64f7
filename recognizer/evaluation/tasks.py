"""Self-contained tasks, which give the same result on a thread or on a remote worker."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from recognizer import dtw
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.evaluation.splits import Indices
from recognizer.features.extraction import StoredSlices
from recognizer.library.records import Word
from recognizer.recognition.classic import ClassicStream, rank_words
from recognizer.recognition.confidence import load_models
from recognizer.recognition.engine import WordStream
from recognizer.recognition.isolated import IsolatedWord, recognize_word
from recognizer.recognition.verifier import Verifier
from recognizer.vocabulary.settings import Settings
from recognizer.vocabulary.templates import Distances, Templates, Vocabulary


class TrialLibrary(NamedTuple):
    """The library of one trial. A word's name is its label, and a take's number is its index."""

    settings: Settings
    words: list[Word]
    slices: list[StoredSlices]  # sorted by word
    learned: list[StoredSlices]  # of the same takes, if a verifier is required

    def create_templates(self) -> Templates:
        return Templates(self.words, range(len(self.slices)), dict(enumerate(self.slices)), self.settings)

    def create_verifier(self) -> Verifier:
        templates = self.create_templates()
        default = self._replace(settings=Settings(), slices=self.learned)
        return Verifier(
            Vocabulary(templates, templates if self.settings.has_default_comparison else default.create_templates()),
            load_models(),
        )

    def create_stream_factory(self) -> Callable[[], WordStream | ClassicStream]:
        if self.settings.classic:
            templates = self.create_templates()
            return partial(ClassicStream, lambda: templates, SAMPLE_RATE, refused=False)
        verifier = self.create_verifier()
        return partial(WordStream, lambda: verifier, SAMPLE_RATE, refused=False)


class ClassificationTask(NamedTuple):
    """The input of `classify_queries`. A query is never compared with a take of its own group."""

    library: TrialLibrary
    take_groups: Indices
    queries: list[StoredSlices]
    query_groups: Indices


class Answers(NamedTuple):
    takes: Indices  # the nearest take of each query's winning word; -1 where there is no path
    distances: Distances  # to those takes
    seconds: float
    pair_count: int
    no_path_pair_count: int
    cells: int
    total_cells: int


def classify_queries(task: ClassificationTask) -> Answers:
    """Classify each query by the same ranking as `recognize`."""
    templates = task.library.create_templates()
    templates.measure_queries(task.library.slices[:1])  # excludes packing and compilation from the timing
    start_time = time.thread_time()
    to_takes = templates.measure_queries(task.queries)
    seconds = time.thread_time() - start_time
    is_compared = task.query_groups[:, None] != task.take_groups
    pair_counts = int(is_compared.sum()), int((np.isinf(to_takes) & is_compared).sum())
    to_takes[~is_compared] = np.inf
    if templates.settings.classic:
        takes = np.array([rank_words(templates, row)[0].column for row in to_takes])
    else:
        to_words = templates.reduce_to_words(to_takes)
        word_indices = np.arange(len(templates.words)).repeat(templates.counts)
        takes = np.where(word_indices == to_words.argmin(axis=1)[:, None], to_takes, np.inf).argmin(axis=1)
    distances = to_takes[np.arange(len(takes)), takes]
    return Answers(np.where(np.isinf(distances), -1, takes), distances, seconds, *pair_counts, *_count_cells(task))


def verify_queries(task: tuple[TrialLibrary, list[IsolatedWord]]) -> list[tuple[int, float]]:
    """Return each query's nearest word, and the library threshold below which it is accepted.

    That is the confidence, unless the library's threshold does not apply: it is -inf if a sound to refuse is nearest,
    and -inf or inf for a word that overrides the sensitivity.
    """
    library, queries = task
    verifier = library._replace(settings=replace(library.settings, sensitivity=1)).create_verifier()
    overriding_words = {word.word for word in library.words if word.sensitivity is not None}
    return [
        (
            int(match.nearest or -1),
            -np.inf if not match.word else np.inf if match.word in overriding_words else match.confidence,
        )
        for match in (recognize_word(verifier, query, top=1) for query in queries)
    ]


def spot_words(task: tuple[TrialLibrary, list[Samples]]) -> list[list[int]]:
    """Feed each signal to a new stream, and return the labels of its detections."""
    create_stream, detections = task[0].create_stream_factory(), []
    for samples in task[1]:
        stream = create_stream()
        detections.append([int(match.word) for match in stream.feed(samples) + stream.flush() if match.word])
    return detections


def _count_cells(task: ClassificationTask) -> tuple[int, int]:
    """Count the cells inside the window, and all the cells."""
    query_lengths, template_lengths = Counter(map(len, task.queries)), Counter(map(len, task.library.slices))
    window, radius = task.library.settings.window, task.library.settings.radius
    pairs = [(n, m, query_lengths[n] * template_lengths[m]) for n in query_lengths for m in template_lengths]
    window_cell_count = sum(
        pair_count * dtw.count_cells(n, m, window=window, radius=radius) for n, m, pair_count in pairs
    )
    return window_cell_count, sum(pair_count * n * m for n, m, pair_count in pairs)
