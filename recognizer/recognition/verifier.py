"""The second pass: ranks a segment against every word, weighs the evidence for one, and words the verdict."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from recognizer.features.base import Slices
from recognizer.features.extraction import StoredSlices
from recognizer.features.learned import count_pause_lengths, get_foreground, trim_to_foreground
from recognizer.recognition import confidence_features as features
from recognizer.recognition.confidence import Context, Models, convert_to_probability, convert_to_threshold
from recognizer.recognition.confidence_features import ALIGNED_TAKE_COUNT, Features, Voice
from recognizer.recognition.history import Segment
from recognizer.recognition.results import Candidate, Match
from recognizer.recognition.search_space import Choices, SearchSpace
from recognizer.vocabulary.templates import DEFAULT_TOP, Distances, Templates, Vocabulary

_CLOSE_RATIO = 1.15  # a rival this near is named as the reason for a refusal
_MAX_TIE_DISTANCE = 0.2
_LOUD_BACKGROUND = -1.5  # bels under the word


class Hypothesis(NamedTuple):
    """That a segment is a word.

    Attributes:
        word: An index into the library's words. It is the nearest of those allowed, and never a sound to refuse.
        negative: The sound to refuse that is nearer still, if there is one.
        features: All but those that compare it with other words of its sentence.
        to_takes, to_words: By the library's own front end and constraint; inf for what an `Index` passed over.
    """

    word: int
    negative: int | None
    features: Features
    voice: Voice
    segment: Segment
    to_takes: Distances
    to_words: Distances


class Verifier:
    """Judges segments against one unchanging vocabulary. Threads can share it."""

    def __init__(self, vocabulary: Vocabulary, models: Models) -> None:
        self.vocabulary, self._models = vocabulary, models
        self.templates, learned = vocabulary
        self.settings = self.templates.settings
        # These hold no reference to the verifier, so that it is freed as soon as the library has changed.
        self.get_search_space = lru_cache(maxsize=8)(
            partial(SearchSpace, templates=learned, parameters=models.parameters)
        )
        self.get_max_pause = lru_cache(maxsize=2000)(partial(_measure_max_pause, learned))
        self._get_take = lru_cache(maxsize=2000)(lambda column: learned.get_slices([column])[0].astype(np.float32))
        self._get_spread = lru_cache(maxsize=2000)(partial(_compute_spread, learned))

    def create_hypothesis(self, segment: Segment, choices: Choices | None = None, top: int = DEFAULT_TOP) -> Hypothesis:
        """Rank the words, and gather the evidence for the nearest of `choices`, or of all."""
        templates = self.templates
        is_restricted = choices is not None and len(choices.outputs) < templates.positive_count
        allowed = np.fromiter(choices.outputs, np.int64) if choices and is_restricted else None
        to_takes = templates.measure_takes(segment.slices, allowed=allowed, top=top)
        to_words = templates.reduce_to_words(to_takes[None])[0]
        allowed = np.flatnonzero(~templates.negative) if allowed is None else allowed
        word = int(allowed[to_words[allowed].argmin()])
        word_features, voice = self._compute_features(
            segment, word, choices, to_takes if templates is self.vocabulary.learned else None
        )
        return Hypothesis(
            word, templates.find_nearer_negative(to_takes, word), word_features, voice, segment, to_takes, to_words
        )

    def _compute_features(
        self, segment: Segment, word: int, choices: Choices | None, to_takes: Distances | None
    ) -> tuple[Features, Voice]:
        """`to_takes` has the distances under the default settings, if they are known. A take at inf is left out."""
        learned, query = self.vocabulary.learned, segment.learned.astype(np.float32)
        columns = learned.get_columns(word)
        to_takes = learned.measure_takes(segment.learned, word=word) if to_takes is None else to_takes
        nearest = columns.start + np.argsort(to_takes[columns], kind="stable")[:ALIGNED_TAKE_COUNT]
        nearest = nearest[: max(1, np.isfinite(to_takes[nearest]).sum())]
        comparison = features.compare_with_takes(
            query, [*map(self._get_take, nearest.tolist())], learned.typed[nearest].tolist()
        )
        competitors, harmless = ~learned.negative, learned.negative.copy()
        if choices:
            competitors = np.zeros_like(harmless)
            competitors[[*choices.competitors, *choices.outputs]] = True
            harmless[[other for other, output in choices.outputs.items() if output == choices.outputs[word]]] = True
        harmless[word] = True
        to_words = learned.reduce_to_words(to_takes[None])[0]
        rank = features.compute_rank_features(
            to_words, word, competitors & ~harmless, harmless, learned.words[word].takes
        )
        parts = comparison.features, rank, self._get_spread(word), segment.surroundings
        return np.concatenate(parts), features.describe_voice(query, segment.level, comparison.fit)

    def compute_confidence(self, hypothesis: Hypothesis, context: Context, references: Sequence[Voice] = ()) -> float:
        """Return the probability that the hypothesis is right. `references` are the user's other words just now."""
        if hypothesis.to_words[hypothesis.word] == math.inf:
            return 0.0
        row = np.concatenate([hypothesis.features, features.compute_reference_features(hypothesis.voice, references)])
        return convert_to_probability(float(self._models.word.compute_log_odds(row)[context]))

    def compute_take_confidence(self, slices: StoredSlices, word: int, to_takes: Distances) -> float:
        """Return the probability that a take, heard in silence, is `word`, whether or not that is the nearest."""
        word_features, voice = self._compute_features(
            Segment(slices, slices, features.SILENT_SURROUNDINGS), word, None, to_takes
        )
        row = np.concatenate([word_features, features.compute_reference_features(voice, ())])
        return convert_to_probability(float(self._models.word.compute_log_odds(row)[Context.ALONE]))

    def is_user_speech(self, filler_features: Features, start: int, stop: int) -> bool:
        """Classify the unexplained frames start:stop."""
        return bool(self._models.filler.compute_log_odds(filler_features)[0] > 0)

    def get_threshold(self, word: int) -> float:
        sensitivity = self.templates.words[word].sensitivity
        return convert_to_threshold(self.settings.sensitivity if sensitivity is None else sensitivity)

    def is_accepted(self, hypothesis: Hypothesis, confidence: float) -> bool:
        return confidence > self.get_threshold(hypothesis.word) and hypothesis.negative is None

    def create_match(
        self, hypothesis: Hypothesis, confidence: float, *, top: int = DEFAULT_TOP, reject: bool = True
    ) -> Match:
        """Accept the hypothesis, or refuse it and name the nearest of all the words."""
        word, segment, threshold = hypothesis.word, hypothesis.segment, self.get_threshold(hypothesis.word)
        is_accepted = self.is_accepted(hypothesis, confidence)
        order = np.argsort(hypothesis.to_words, kind="stable")
        ranked = order[~self.templates.negative[order]][:top].tolist()
        if is_accepted or not reject:  # the grammar may have ruled out a nearer word, such as a homophone
            ranked = [word, *(other for other in ranked if other != word)][:top]
        candidates = tuple(self._create_candidate(hypothesis, other) for other in ranked)
        nearest, times = candidates[0], (segment.start_s, segment.end_s)
        no_path = 0 if self.settings.has_default_comparison else int(np.isinf(hypothesis.to_takes).sum())
        if nearest.distance == math.inf:
            reason = "No take has a path under this constraint: their lengths differ too much. Try the default one."
            return Match(None, None, math.inf, 0.0, threshold, reason, candidates, *times, no_path=no_path)
        reason = (
            f"It is near enough to {nearest.word!r}."
            if is_accepted
            else self._format_refusal_reason(hypothesis, order.tolist())
        )
        name, speaker = nearest.word if is_accepted or not reject else None, self.templates.speakers.get(nearest.take)
        decision = name, nearest.word, nearest.distance, confidence, threshold, reason
        return Match(*decision, candidates, *times, speaker=speaker, no_path=no_path)

    def _create_candidate(self, hypothesis: Hypothesis, word: int) -> Candidate:
        columns = self.templates.get_columns(word)
        take = self.templates.numbers[columns.start + hypothesis.to_takes[columns].argmin()]
        return Candidate(self.templates.words[word].word, float(hypothesis.to_words[word]), int(take))

    def _format_refusal_reason(self, hypothesis: Hypothesis, order: list[int]) -> str:
        words, to_words = self.templates.words, hypothesis.to_words
        name, (nearest, *rivals) = words[hypothesis.word].word, [word for word in order if not words[word].negative]
        if self.get_threshold(hypothesis.word) >= 1:
            return f"The sensitivity for {name!r} is 0, which refuses everything."
        if hypothesis.negative is not None:
            return f"It is too much like {words[hypothesis.negative].word!r}, which is a sound to refuse."
        if to_words[nearest] < to_words[hypothesis.word]:
            return f"It is nearest to {words[nearest].word!r}, which is not allowed there, and unlike {name!r}."
        if rivals and to_words[rivals[0]] <= _CLOSE_RATIO * to_words[nearest] and to_words[nearest] < _MAX_TIE_DISTANCE:
            return f"It is a near tie between {words[nearest].word!r} and {words[rivals[0]].word!r}."
        if hypothesis.segment.surroundings[features.TYPICAL_BACKGROUND] > _LOUD_BACKGROUND:
            return f"It is not close enough to {name!r} to be sure, and the background is loud."
        return f"It is not close enough to {name!r}, or to any known word."


def _measure_max_pause(learned: Templates, word: int) -> int:
    """Return the longest pause inside the takes of a word, in slices."""
    takes = learned.get_slices(learned.select_columns(word, ALIGNED_TAKE_COUNT + 1))
    return max(int(count_pause_lengths(get_foreground(trim_to_foreground(take))).max()) for take in takes)


def _compute_spread(learned: Templates, word: int) -> Features:
    columns = learned.select_columns(word, ALIGNED_TAKE_COUNT + 1)
    takes: list[Slices] = [take.astype(np.float32) for take in learned.get_slices(columns[~learned.typed[columns]])]
    return features.compute_spread(takes)
