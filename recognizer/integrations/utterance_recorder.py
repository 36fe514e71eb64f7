"""Selects the utterances of a stream that `--keep` stores for review."""

import math
from collections.abc import Callable, Collection, Sequence

from numpy.typing import ArrayLike

from recognizer.api import Recognizer
from recognizer.audio.endpoints import MAX_WORD_S
from recognizer.audio.history import AudioHistory
from recognizer.audio.recording import Recording
from recognizer.errors import LibraryError
from recognizer.integrations.kept import Kept
from recognizer.library.records import compute_word_key
from recognizer.recognition.results import Match

# A near miss of a wake word. In a longer utterance, the confidence is that of a fragment amid other speech.
_NEAR_MISS_MIN_CONFIDENCE = 0.02
_NEAR_MISS_MAX_DURATION_S = 3


class UtteranceRecorder:
    """Stores the refused and low-confidence utterances of one stream.

    Args:
        limit: The maximum number of utterances in `store`.
        warn: Called once when `store` starts to fail, which never stops the stream.
    """

    def __init__(self, store: Kept, sample_rate: float, *, limit: int, warn: Callable[[str], None]) -> None:
        self._store, self._limit, self._warn = store, limit, warn
        self._history = AudioHistory(sample_rate)
        self._is_failing = False

    def append_chunk(self, chunk: ArrayLike) -> None:
        """Call this with each chunk, before the matches that it completes are recorded."""
        self._history.append_chunk(chunk)

    def record_matches(self, matches: Sequence[Match], *, near_misses_of: Collection[str] | None = None) -> None:
        """Store those of `matches` that need review. Pass every match of the stream, in order.

        Args:
            near_misses_of: If given, only near misses of these words are stored.
        """
        for index, match in enumerate(matches, 1):
            if not (_needs_review(match) and (near_misses_of is None or _is_near_miss(match, near_misses_of))):
                self._history.skip_utterance(match.end)
                continue
            next_start_s = matches[index].start if index < len(matches) else math.inf
            if excerpt := self._history.extract_utterance(match.start, match.end, next_start_s=next_start_s):
                self._store_recording(excerpt[0], match)

    def _store_recording(self, recording: Recording, match: Match) -> None:
        try:
            self._store.add(recording, match, limit=self._limit)
            self._is_failing = False
        except LibraryError as error:
            if not self._is_failing:
                self._warn(f"{error} No utterance is kept until then.")
            self._is_failing = True


class RecordedWordStream:
    """A stream of single words that also passes its audio and all its matches to `recorder`, if there is one.

    Args:
        refused: Whether `feed` and `flush` return refused utterances too.
    """

    def __init__(
        self, recognizer: Recognizer, sample_rate: float, *, refused: bool, recorder: UtteranceRecorder | None
    ) -> None:
        self._stream = recognizer.stream(sample_rate, refused=refused or bool(recorder))
        self._report_refused, self._recorder = refused, recorder

    def feed(self, chunk: ArrayLike) -> list[Match]:
        if self._recorder:
            self._recorder.append_chunk(chunk)
        return self._record_and_filter(self._stream.feed(chunk))

    def flush(self) -> list[Match]:
        return self._record_and_filter(self._stream.flush())

    def _record_and_filter(self, matches: list[Match]) -> list[Match]:
        if self._recorder:
            self._recorder.record_matches(matches)
        return [match for match in matches if match.word or self._report_refused]


def _needs_review(match: Match) -> bool:
    is_confident = match.word is not None and match.confidence >= (1 + match.threshold) / 2
    return not is_confident and match.end - match.start <= MAX_WORD_S  # a longer one could not be enrolled


def _is_near_miss(match: Match, words: Collection[str]) -> bool:
    return (
        match.nearest is not None
        and compute_word_key(match.nearest) in map(compute_word_key, words)
        and match.confidence >= _NEAR_MISS_MIN_CONFIDENCE
        and match.end - match.start <= _NEAR_MISS_MAX_DURATION_S
    )
