"""The textbook recognizer of isolated words, after Itakura (1975) and Sakoe and Chiba (1978).

    samples -> endpoints -> slices -> the DTW distance to every template -> the word of the nearest

The endpoints are in audio/classic_endpoints.py, the slices in features/classic.py, and DTW in the package `dtw`.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from recognizer.audio.classic_endpoints import Segmenter, find_classic_word
from recognizer.audio.endpoints import Utterance
from recognizer.audio.recording import Recording, Samples
from recognizer.audio.stream import BlockStream, convert_chunk
from recognizer.errors import DamagedLibraryError, NoWordsError, SettingError
from recognizer.features.extraction import extract_slices
from recognizer.recognition.results import Candidate, Match
from recognizer.vocabulary.settings import Settings
from recognizer.vocabulary.templates import DEFAULT_TOP, Distances, Templates


def recognize_classic(templates: Templates, recording: Recording, *, top: int, reject: bool) -> Match:
    """Name the one word in a recording."""
    return classify_utterance(templates, find_classic_word(recording), top=top, reject=reject)


def classify_utterance(
    templates: Templates, utterance: Utterance, *, top: int = DEFAULT_TOP, reject: bool = True
) -> Match:
    """Answer with the word that wins the vote. It is refused only if its distance exceeds `max_distance`."""
    settings = templates.settings
    distances = templates.measure_takes(
        extract_slices(settings.front_end, utterance)
    )  # dtw.distances, packed in advance
    scores = rank_words(templates, distances)
    candidates = tuple(
        Candidate(templates.words[word].word, float(distances[column]), int(templates.numbers[column]))
        for word, column, _ in scores[:top]
    )
    winner, voter_count = candidates[0], sum(score.vote_count for score in scores)
    has_path = winner.distance < math.inf
    is_accepted = has_path and (settings.max_distance is None or winner.distance <= settings.max_distance)
    if not has_path:
        reason = f"No take has a path under {settings}: their lengths differ too much. Relax the constraint."
    elif not is_accepted:
        reason = f"The distance to {winner.word!r} exceeds max_distance={settings.max_distance:g}."
    elif voter_count == 1:
        reason = f"The nearest take is of {winner.word!r}."
    else:
        reason = f"{winner.word!r} has {scores[0].vote_count} of the {voter_count} nearest takes."
    return Match(
        word=winner.word if is_accepted or (has_path and not reject) else None,
        nearest=winner.word if has_path else None,
        distance=winner.distance,
        confidence=scores[0].vote_count / voter_count if is_accepted else 0.0,
        threshold=0.0,
        reason=reason,
        candidates=candidates,
        start=utterance.start_s,
        end=utterance.end_s,
        speaker=templates.speakers.get(winner.take) if has_path else None,
        no_path=int(np.count_nonzero(distances == math.inf)),
    )


class WordScore(NamedTuple):
    word: int  # an index into `Templates.words`
    column: int  # of its nearest take
    vote_count: int


def rank_words(templates: Templates, distances: Distances) -> list[WordScore]:
    """Rank the words by their votes among the `neighbours` nearest takes, and then by their nearest take.

    A take with no path has no vote. Sounds to refuse are ignored.

    Args:
        distances: From one query to each take.
    """
    columns = distances.argsort(kind="stable")
    words = templates.starts.searchsorted(columns, "right") - 1
    is_word = ~templates.negative[words]
    nearest_columns, votes = dict[int, int](), Counter[int]()
    for rank, (word, column) in enumerate(zip(words[is_word].tolist(), columns[is_word].tolist(), strict=True)):
        nearest_columns.setdefault(word, column)
        if rank < templates.settings.neighbours:
            votes[word] += bool(distances[column] < math.inf)
        elif len(nearest_columns) == templates.positive_count:
            break
    scores = [WordScore(word, column, votes.get(word, 0)) for word, column in nearest_columns.items()]
    return sorted(scores, key=lambda score: -score.vote_count)  # the sort is stable, so distance breaks a tie


class ClassicStream:
    """Cuts a stream at its pauses, and recognizes each segment as a recording. The size of the chunks has no effect.

    Args:
        get_templates: Returns the library's current templates, so that new words take effect at once.
        refused: Whether to report refused segments too.
    """

    def __init__(self, get_templates: Callable[[], Templates], sample_rate: float, *, refused: bool) -> None:
        check_stream_settings(get_templates().settings)
        self._get_templates, self._report_refused = get_templates, refused
        self._blocks, self._segmenter, self._has_ended = BlockStream(sample_rate), Segmenter(), False

    def feed(self, chunk: ArrayLike) -> list[Match]:
        """Take samples of shape (n,) or (n, channels), and return the words that they complete."""
        return list(self.iter_matches(convert_chunk(chunk)))

    def iter_matches(self, channels: Samples) -> Iterator[Match]:
        """Do as `feed`, lazily, for floats of shape (channels, n)."""
        if self._has_ended:
            raise SettingError("This stream has been flushed. Start another.")
        return self._classify_segments(self._cut_segments(self._blocks.feed(channels)))

    def flush(self) -> list[Match]:
        """End the stream, and return its last words."""
        if self._has_ended:
            return []
        self._has_ended = True
        return list(self._classify_segments([*self._cut_segments(self._blocks.flush()), *self._segmenter.flush()]))

    def _cut_segments(self, blocks: Iterable[Samples]) -> Iterator[tuple[Recording, float]]:
        return (segment for block in blocks for segment in self._segmenter.feed(block))

    def _classify_segments(self, segments: Iterable[tuple[Recording, float]]) -> Iterator[Match]:
        for recording, start_s in segments:
            with suppress(NoWordsError, DamagedLibraryError):  # the library is empty, deleted, or half copied over
                check_stream_settings((templates := self._get_templates()).settings)
                match = classify_utterance(templates, find_classic_word(recording, strict=False))
                if match.word or self._report_refused:
                    yield replace(match, start=start_s + match.start, end=start_s + match.end)


def check_stream_settings(settings: Settings) -> None:
    if not settings.classic:
        raise SettingError("The library was changed to classic=False during a classic stream. Start the stream again.")
    if settings.max_distance is None:
        raise SettingError(
            "A stream with classic=True requires max_distance, or every sound would be a word. "
            "Give --max-distance; `recognizer evaluate --classic --open-set` suggests a value."
        )
