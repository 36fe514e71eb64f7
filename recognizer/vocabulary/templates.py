"""A library's takes in memory, and a query's distance to every one of them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer import dtw
from recognizer.features.extraction import StoredSlices
from recognizer.library.records import Word
from recognizer.vocabulary.settings import Settings

type Distances = NDArray[np.float64]
type Indices = NDArray[np.int64]

DEFAULT_TOP = 5
# A typed template has no voice, so it is farther than a take from the same word. This maps one scale onto the other.
TYPED_OFFSET, TYPED_SCALE = 0.09, 1.15
_MAX_UNPACKED_TAKES = 128  # new takes are packed apart up to this count, so that one more take costs little


class _Pack(NamedTuple):
    numbers: Indices
    packed: dtw.PackedTemplates


class Templates:
    """Never changes once made, so threads can share it. A take's column is its index in `numbers`.

    Args:
        words: Each with its number of takes.
        numbers: The takes, word after word.
        slices: Those of each take, by number.
        speakers: Who spoke each take, by number, where that is known.
        typed: For each column, whether the take is typed. By default none is.
        previous: Templates with the same front end and norm, whose packing can be used again.
    """

    def __init__(
        self,
        words: Sequence[Word],
        numbers: Sequence[int] | Indices,
        slices: Mapping[int, StoredSlices],
        settings: Settings,
        speakers: Mapping[int, str | None] | None = None,
        typed: NDArray[np.bool_] | None = None,
        previous: Templates | None = None,
    ) -> None:
        self.words, self.slices, self.settings, self.speakers = words, slices, settings, speakers or {}
        self.numbers = np.array(numbers, np.int64)
        self.typed = np.zeros(len(self.numbers), bool) if typed is None else typed
        self.counts: Indices = np.array([word.takes for word in words])
        self.starts = np.cumsum(self.counts) - self.counts
        self.negative = np.array([word.negative for word in words])
        self.positive_count, self._has_typed = int(np.count_nonzero(~self.negative)), bool(self.typed.any())
        self._main_pack: _Pack | None = previous._main_pack if previous else None

    def get_columns(self, word: int) -> slice:
        return slice(self.starts[word], self.starts[word] + self.counts[word])

    def get_slices(self, columns: slice | Sequence[int] | Indices) -> list[StoredSlices]:
        return self._read_slices(self.numbers[columns].tolist())

    def select_columns(self, word: int, limit: int, *, excluded: int | None = None) -> Indices:
        """Choose up to `limit` of a word's takes: the newest few, and the rest evenly, to cover every speaker."""
        columns: Indices = self.starts[word] + np.arange(self.counts[word])
        columns = columns if excluded is None else columns[columns != excluded]
        if len(columns) <= limit:
            return columns
        newest_count = max(1, limit // 3)
        older = np.arange(limit - newest_count) * (len(columns) - newest_count) // max(1, limit - newest_count)
        return np.concatenate([columns[older], columns[-newest_count:]])

    def measure_takes(
        self, query: StoredSlices, *, allowed: Indices | None = None, top: int = DEFAULT_TOP, word: int | None = None
    ) -> Distances:
        """Return the distance to each take, or inf for one that a shortlist left out. This class leaves out none.

        A shortlist always has the nearest words, the `top` nearest of those `allowed`, and `word`.
        """
        return self.measure_queries([query]).ravel()

    def measure_queries(self, queries: Sequence[StoredSlices]) -> Distances:
        """Return the distance from each query to each take, shape (n_queries, n_takes)."""
        packs, columns = self._packs
        distances = np.hstack([pack.packed.distances(queries, **self.settings.constraint) for pack in packs])[
            :, columns
        ]
        return self._rescale_typed(distances, slice(None))

    def reduce_to_words(self, distances: Distances) -> Distances:
        """Reduce distances to takes to distances to words, shape (n_queries, n_words)."""
        return compute_word_distances(distances, self.counts)

    def find_nearer_negative(self, to_takes: Distances, word: int) -> int | None:
        """Return the sound to refuse that has a take nearer than all of `word`'s, if there is one.

        Single takes are compared: a mean over two would handicap a word against a sound that has only one.
        """
        if self.positive_count == len(self.words):
            return None
        nearest = np.minimum.reduceat(to_takes, self.starts)
        negative = int(np.where(self.negative, nearest, np.inf).argmin())
        return negative if self.negative[negative] and nearest[negative] < nearest[word] else None

    def _rescale_typed[F: np.floating](self, distances: NDArray[F], columns: slice | Indices) -> NDArray[F]:
        if self._has_typed:
            np.copyto(distances, np.maximum(distances - TYPED_OFFSET, 0.01) * TYPED_SCALE, where=self.typed[columns])
        return distances

    @cached_property
    def _packs(self) -> tuple[list[_Pack], Indices]:
        main = self._main_pack
        new = np.setdiff1d(self.numbers, main.numbers, assume_unique=True) if main else self.numbers
        if main and len(new) <= _MAX_UNPACKED_TAKES < len(main.numbers) <= len(self.numbers) + _MAX_UNPACKED_TAKES // 4:
            packs = [main, self._pack_takes(new)] if len(new) else [main]
        else:
            self._main_pack = main = None  # frees the old packing before the new one is made
            packs = [self._pack_takes(self.numbers)]
            self._main_pack = packs[0]
        packed_numbers = np.concatenate([pack.numbers for pack in packs])
        order = np.argsort(packed_numbers)
        return packs, order[np.searchsorted(packed_numbers, self.numbers, sorter=order)]

    def _pack_takes(self, numbers: Indices) -> _Pack:
        return _Pack(
            numbers, dtw.PackedTemplates(self._read_slices(numbers.tolist()), norm=self.settings.norm, copy=False)
        )

    def _read_slices(self, numbers: list[int]) -> list[StoredSlices]:
        return [self.slices[number] for number in numbers]


class Vocabulary(NamedTuple):
    """The same takes twice: under the library's settings, which rank the words, and under the default settings."""

    templates: Templates
    learned: Templates


def compute_word_distances(distances: NDArray[np.floating], counts: Indices) -> Distances:
    """Give each word the geometric mean of its two nearest takes, or the one that has a path.

    One odd take cannot win alone, while a recording that is enrolled is still at 0 from its word.

    Args:
        distances: Shape (n_queries, n_takes), the takes word after word.
        counts: How many takes each word has.
    """
    starts = np.cumsum(counts) - counts
    first = np.minimum.reduceat(distances, starts, axis=1)
    is_first = distances == np.repeat(first, counts, axis=1)
    second = np.minimum.reduceat(np.where(is_first, np.inf, distances), starts, axis=1)
    has_no_second = (second == np.inf) | (np.add.reduceat(is_first, starts, axis=1) > 1)
    means: Distances = np.sqrt(first * np.where(has_no_second, first, second))
    return means
