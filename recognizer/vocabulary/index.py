"""The shortlist of a large library: only the takes whose summaries are near the query's are measured."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer import dtw
from recognizer.features.extraction import StoredSlices
from recognizer.vocabulary.summaries import Estimates, Probe, Summaries
from recognizer.vocabulary.templates import DEFAULT_TOP, Distances, Indices, Templates, compute_word_distances


class _Quota(NamedTuple):
    """How many takes go on from one pass to the next."""

    shared: int  # among the nearest words, so that more words go on if they have few takes
    per_word: int
    nearest: int  # of these words' takes, whichever word has them


_WARPED_QUOTA, _MEASURED_QUOTA = _Quota(shared=480, per_word=20, nearest=256), _Quota(shared=40, per_word=5, nearest=16)
# Where the nearest words are within this ratio, a take that was left out could decide between them.
_TIE_RATIO, _MAX_TIED_WORDS, _TIE_WARPED_COUNT, _TIE_MEASURED_COUNT = 1.2, 3, 256, 64
_MAX_TIE_DISTANCE = 0.3  # a tie at this distance is refused whichever word wins, and other talk has many


class _Request(NamedTuple):
    may_win: NDArray[np.bool_]  # for each word
    top: int
    word: int | None


class _Shortlist(NamedTuple):
    """Some words, and some takes of each, in the library's order."""

    words: Indices
    counts: Indices
    columns: Indices

    def keep_nearest(self, estimates: Estimates, request: _Request, quota: _Quota) -> _Shortlist:
        """`estimates` has a value for each of `columns`."""
        order = compute_word_distances(estimates[None], self.counts)[0].argsort(kind="stable")
        may_win, is_kept = request.may_win[self.words], self.words == (-1 if request.word is None else request.word)
        word_count = int(quota.shared / np.minimum(self.counts, quota.per_word).mean())
        is_kept[order[:word_count]] = True  # the confidence weighs these rivals, allowed or not
        is_kept[order[may_win[order]][: request.top + word_count - DEFAULT_TOP]] = True
        has_few, starts = self.counts <= quota.per_word, self.counts.cumsum() - self.counts
        is_chosen = (is_kept & has_few).repeat(self.counts)
        contenders = np.flatnonzero((is_kept & may_win).repeat(self.counts))
        is_chosen[contenders[_find_smallest(estimates[contenders], quota.nearest)]] = True
        for start, count in zip(
            starts[is_kept & ~has_few].tolist(), self.counts[is_kept & ~has_few].tolist(), strict=True
        ):
            is_chosen[start : start + count][_find_smallest(estimates[start : start + count], quota.per_word)] = True
        return _Shortlist(self.words[is_kept], np.add.reduceat(is_chosen, starts)[is_kept], self.columns[is_chosen])


class Index(Templates):
    """Many takes under the default settings, of which only the likely ones are measured.

    Every take's summary is compared with the query's part by part, a few hundred of those by DTW, and then a few dozen
    takes in full.

    Args:
        arguments: As `Templates` takes them. Its `slices` are those that are held in memory.
        summaries, rows: For each column, `rows` has its row of `summaries`.
        fetch_slices: Reads the slices of the other takes, by number.
    """

    def __init__(
        self,
        *arguments: Any,
        summaries: Summaries,
        rows: Indices,
        fetch_slices: Callable[[list[int]], Mapping[int, StoredSlices]],
    ) -> None:
        super().__init__(*arguments)
        self._summaries, self._rows, self._fetch_slices = summaries, rows, fetch_slices
        self._all_takes = _Shortlist(np.arange(len(self.words)), self.counts, np.arange(len(self.numbers)))

    def measure_takes(
        self, query: StoredSlices, *, allowed: Indices | None = None, top: int = DEFAULT_TOP, word: int | None = None
    ) -> Distances:
        may_win = np.zeros(len(self.words), bool)
        may_win[~self.negative if allowed is None else allowed] = True
        request, probe = _Request(may_win, top, word), Probe(query, self._summaries)

        def estimate_warped(columns: Indices) -> Estimates:
            return self._rescale_typed(probe.compare_warped(self._rows[columns]), columns)

        linear = self._rescale_typed(probe.compare_linearly()[self._rows], slice(None))
        warped = self._all_takes.keep_nearest(linear, request, _WARPED_QUOTA)
        measured = warped.keep_nearest(estimate_warped(warped.columns), request, _MEASURED_QUOTA)
        to_takes = np.full(len(self.numbers), np.inf)
        to_takes[measured.columns] = distances = self._measure_columns(query, measured.columns)

        to_words = np.where(
            may_win[measured.words], compute_word_distances(distances[None], measured.counts)[0], np.inf
        )
        order = to_words.argsort()[:_MAX_TIED_WORDS]
        tied_words = measured.words[order[to_words[order] < _TIE_RATIO * to_words.min()]]
        if len(tied_words) > 1 and to_words.min() < _MAX_TIE_DISTANCE:
            columns = np.concatenate([self._all_takes.columns[self.get_columns(tied)] for tied in tied_words])
            columns = columns[to_takes[columns] == np.inf]
            columns = columns[_find_smallest(linear[columns], _TIE_WARPED_COUNT * len(tied_words))]
            columns = columns[_find_smallest(estimate_warped(columns), _TIE_MEASURED_COUNT)]
            to_takes[columns] = self._measure_columns(query, columns)
        return to_takes

    def estimate_distances(self, query: StoredSlices) -> Estimates:
        """Return the first and roughest estimate of the distance to each take."""
        return self._rescale_typed(Probe(query, self._summaries).compare_linearly()[self._rows], slice(None))

    def _measure_columns(self, query: StoredSlices, columns: Indices) -> Distances:
        distances = dtw.distances(
            [query], self.get_slices(columns), norm=self.settings.norm, **self.settings.constraint
        )
        return self._rescale_typed(distances.ravel(), columns)

    def _read_slices(self, numbers: list[int]) -> list[StoredSlices]:
        missing = [number for number in numbers if number not in self.slices]
        fetched = self._fetch_slices(missing) if missing else {}
        return [fetched[number] if number in fetched else self.slices[number] for number in numbers]


def _find_smallest(values: Estimates, count: int) -> Indices | slice:
    return values.argpartition(count)[:count] if count < len(values) else slice(None)
