"""The recordings of an evaluation, with their features computed once for each front end."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from recognizer.api import Recognizer
from recognizer.audio.decode import get_source_name, read_recording
from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import Recording
from recognizer.errors import CorpusError, Failure, RecognizerError
from recognizer.evaluation.noise import Noise
from recognizer.features import load_front_end
from recognizer.features.base import FrontEnd
from recognizer.features.extraction import StoredSlices, extract_slices, find_utterance
from recognizer.library.corpus import read_corpus
from recognizer.library.manifest import Clip
from recognizer.library.records import clean_name, compute_word_key
from recognizer.parallel import Progress, map_catching_errors
from recognizer.recognition.isolated import IsolatedWord
from recognizer.vocabulary.settings import check_sensitivity

type Source = str | os.PathLike[str] | Recognizer | Sequence[Clip]


class Item(NamedTuple):
    """A labelled recording, which `load` reads on demand."""

    word: str
    speaker: str | None
    source: str
    load: Callable[[], Recording]
    negative: bool
    sensitivity: float | None  # the override of its word, if any
    is_test: bool = False


class Features(NamedTuple):
    """The features that are retained for a recording."""

    slices: tuple[StoredSlices, ...]  # one array for each of `Dataset.front_ends`
    start_s: float
    isolated: IsolatedWord | None  # the `learned` frames that the verifier needs for a query


def list_items(source: Source, pattern: str | None) -> tuple[list[Item], int]:
    """List the recordings of a corpus or library, and count the files that were skipped."""
    if isinstance(source, Recognizer):
        if all(word.negative for word in source.words()):
            source.load_templates()  # raises the appropriate NoWordsError
        return [
            Item(
                take.word,
                take.speaker,
                f"take {take.take} ({take.source})",
                partial(source.recording, take.take),
                word.negative,
                word.sensitivity,
            )
            for word in source.words()
            for take in source.takes(word.word)
            if not take.typed
        ], 0
    corpus = read_corpus(source, pattern=pattern) if isinstance(source, str | os.PathLike) else None
    items = [
        Item(
            clip.word,
            clip.speaker,
            get_source_name(clip.audio),
            partial(read_recording, clip.audio),
            clip.negative,
            clip.sensitivity,
        )
        for clip in (corpus.clips if corpus else cast(Sequence[Clip], source))
        if clip.audio is not None
    ]
    return items, corpus.skipped if corpus else 0


class Dataset:
    """Valid, distinct recordings. Duplicates are dropped, so that no query is compared with itself.

    Args:
        keep_frames: Whether to retain the `learned` frames of the clean recordings, for the verifier.

    Attributes:
        items, takes: The recordings of words, and the features of each.
        words: The distinct words; `labels` holds an index into it for each item.
        sensitivities: The per-word overrides, by label.
        negatives: The takes of each sound to refuse.
    """

    def __init__(
        self, items: Sequence[Item], front_ends: Sequence[FrontEnd], progress: Progress, *, keep_frames: bool
    ) -> None:
        self.front_ends, self._progress = list(dict.fromkeys(front_ends)), progress
        self.items: list[Item] = []
        self.takes: list[Features] = []
        self.negatives: dict[str, list[Features]] = {}
        self.failures: list[Failure] = []
        self.duplicate_count = 0

        def analyze_item(item: Item) -> tuple[str, Features]:
            clean_name(item.word)
            if item.sensitivity is not None:
                check_sensitivity(item.sensitivity)
            recording = item.load()
            return recording.digest(), self._extract_features(recording, keep_frames, strict=True)

        digests, results = set(), map_catching_errors(analyze_item, items)
        for item, result in zip(items, progress(results, len(items), "Reading"), strict=True):
            if isinstance(result, RecognizerError):
                self.failures.append(Failure(item.source, result))
            elif result[0] in digests:
                self.duplicate_count += 1
            else:
                digests.add(result[0])
                self._add_item(item, result[1])
        if not self.items:
            cause = self.failures[0].error if self.failures else "Add some words."
            raise CorpusError(f"None of the recordings can be used. {cause}")
        _, first_indices, self.labels = np.unique(
            [compute_word_key(item.word) for item in self.items], return_index=True, return_inverse=True
        )
        self.words = [clean_name(self.items[first].word) for first in first_indices]
        self.speakers = np.unique([(item.speaker or "").casefold() for item in self.items], return_inverse=True)[1]
        self.is_test = np.array([item.is_test for item in self.items])
        self.sensitivities: dict[int, float] = {
            label: item.sensitivity
            for label, item in zip(self.labels.tolist(), self.items, strict=True)
            if item.sensitivity is not None and not item.is_test
        }

    def extract_noisy_features(self, noise: Noise, *, keep_frames: bool) -> list[Features]:
        """Extract each item's features with `noise` added. An item with no detectable word is retained whole."""

        def analyze_item(item: Item) -> Features:
            return self._extract_features(noise.add_to(item.load()), keep_frames, strict=False)

        noisy_features, label = [], f"Adding noise at {noise.snr_db:g} dB"
        for result in self._progress(map_catching_errors(analyze_item, self.items), len(self.items), label):
            if isinstance(result, RecognizerError):
                raise result
            noisy_features.append(result)
        return noisy_features

    def get_slices(self, recordings: Sequence[Features], front_end: FrontEnd) -> list[StoredSlices]:
        column = self.front_ends.index(front_end)
        return [features.slices[column] for features in recordings]

    def _add_item(self, item: Item, features: Features) -> None:
        if item.negative:
            self.negatives.setdefault(compute_word_key(item.word), []).append(features)
        else:
            self.items.append(item)
            self.takes.append(features)

    def _extract_features(self, recording: Recording, keep_frames: bool, *, strict: bool) -> Features:
        utterance = find_word(recording, strict=strict)  # in either mode, enrollment rejects what this rejects
        isolated = IsolatedWord.from_utterance(utterance, load_front_end("learned")) if keep_frames else None
        computed_slices = {load_front_end("learned"): isolated.segment.learned} if isolated else {}
        endpointed = find_utterance(self.front_ends[0], recording, default=utterance)  # all are of one mode
        slices = tuple(
            computed_slices[front_end] if front_end in computed_slices else extract_slices(front_end, endpointed)
            for front_end in self.front_ends
        )
        return Features(slices, utterance.start_s, isolated)
