"""Verifies the parts of a path: a sentence's words together, and the unexplained sound around them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from recognizer.features.learned import get_foreground
from recognizer.recognition.confidence import Context
from recognizer.recognition.confidence_features import Voice, compute_filler_features
from recognizer.recognition.decoder import SentenceSpan, Span, WordSpan
from recognizer.recognition.history import History
from recognizer.recognition.results import Event, Match
from recognizer.recognition.verifier import Hypothesis, Verifier
from recognizer.vocabulary.templates import DEFAULT_TOP

MAX_FILLER_FRAMES = 40  # a longer one is classified in pieces
MIN_SPEECH_FRAMES = 5  # of foreground: less is a click or a breath
MAX_REFERENCES = 6
_BLOCK_TOLERANCE_FRAMES = 5  # by which a pause may outlast those in a word's takes, and not be cut out as a block
_FAR_FRAMES = 1000


class Verdict(NamedTuple):
    """A sentence, with a hypothesis and a confidence for each word."""

    span: SentenceSpan
    hypotheses: list[Hypothesis]
    confidences: list[float]
    refused_words: list[int]  # indices into those

    @property
    def voices(self) -> list[Voice]:
        return [hypothesis.voice for hypothesis in self.hypotheses]


class UtteranceJudge:
    """The second pass over one stream's frames."""

    def __init__(self, verifier: Verifier, history: History, top: int = DEFAULT_TOP) -> None:
        self.verifier, self._history, self._top = verifier, history, top

    def create_hypothesis(self, span: WordSpan | Span, neighbours: Sequence[WordSpan] = ()) -> Hypothesis:
        """`neighbours` are other words of the user's, which do not count as background."""
        excluded = [(each.start, each.stop) for each in neighbours if each.stop <= span.start]
        if isinstance(span, Span):
            return self.verifier.create_hypothesis(self._history.cut_segment(*span, excluded=excluded), top=self._top)
        max_pause = self.verifier.get_max_pause(span.word) + _BLOCK_TOLERANCE_FRAMES
        segment = self._history.cut_segment(span.start, span.stop, max_pause, excluded)
        return self.verifier.create_hypothesis(segment, span.choices, self._top)

    def verify_sentence(self, span: SentenceSpan, context: Context, references: Sequence[Voice] = ()) -> Verdict:
        """Verify each word beside the others and `references`.

        Once one word of a sentence has passed in `context`, the others are expected. So that applies to the best word.
        """
        hypotheses = [self.create_hypothesis(word, span.words) for word in span.words]
        voices, confidences = [hypothesis.voice for hypothesis in hypotheses], []
        inner_context = context if len(voices) == 1 or context == Context.CONNECTED else Context.EXPECTED
        for index, hypothesis in enumerate(hypotheses):
            neighbours = [
                *voices[max(0, index - MAX_REFERENCES // 2) : index],
                *voices[index + 1 : index + 1 + MAX_REFERENCES // 2],
            ]
            confidences.append(self.verifier.compute_confidence(hypothesis, inner_context, [*references, *neighbours]))
        if inner_context != context:
            best = max(range(len(hypotheses)), key=confidences.__getitem__)
            confidences[best] = min(confidences[best], self.verifier.compute_confidence(hypotheses[best], context))
        pairs = enumerate(zip(hypotheses, confidences, strict=True))
        return Verdict(
            span, hypotheses, confidences, [index for index, pair in pairs if not self.verifier.is_accepted(*pair)]
        )

    def create_event(self, verdict: Verdict) -> Event:
        """Report a sentence that was accepted."""
        matches = tuple(map(self.create_match, verdict.hypotheses, verdict.confidences, strict=True))
        outputs = (
            word.choices.outputs[hypothesis.word]
            for word, hypothesis in zip(verdict.span.words, verdict.hypotheses, strict=True)
        )
        slots = tuple(output for output in outputs if output and output[0])
        return Event(matches, matches[0].start, matches[-1].end, min(verdict.confidences), verdict.span.sentence, slots)

    def create_match(self, hypothesis: Hypothesis, confidence: float, *, reject: bool = True) -> Match:
        return self.verifier.create_match(hypothesis, confidence, top=self._top, reject=reject)

    def create_filler_match(self, span: Span, known_word_reason: str, *, reject: bool = True) -> Match:
        """Refuse unexplained speech. A known word gets `known_word_reason`, with that word for {}."""
        hypothesis = self.create_hypothesis(span)
        match = self.create_match(
            hypothesis, self.verifier.compute_confidence(hypothesis, Context.AMID_SOUND), reject=reject
        )
        return (
            replace(match, word=None, reason=known_word_reason.format(repr(match.word)))
            if match.word and reject
            else match
        )

    def has_speech(self, span: Span) -> bool:
        return bool(get_foreground(self._history.frames[span.start : span.stop]).sum() >= MIN_SPEECH_FRAMES)

    def find_user_speech(self, span: Span, words: Sequence[WordSpan], references: Sequence[Voice]) -> Iterator[Span]:
        """Yield the pieces of `span` that the user said, judging by the voice of `references` in `words`."""
        piece_count = -((span.start - span.stop) // MAX_FILLER_FRAMES)
        for index in range(piece_count):
            start, stop = (span.start + (span.stop - span.start) * edge // piece_count for edge in (index, index + 1))
            gap_before = min((start - word.stop for word in words if word.start < start), default=_FAR_FRAMES)
            gap_after = min((word.start - stop for word in words if word.start >= start), default=_FAR_FRAMES)
            past = self._history.get_past(span.start, [(word.start, word.stop) for word in words if word.start < start])
            features = compute_filler_features(
                self._history.frames[start:stop], past, references, gap_before, gap_after
            )
            if self.verifier.is_user_speech(features, start, stop):
                yield Span(start, stop)
