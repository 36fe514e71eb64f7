"""A recording of one word: rank the templates for it, and verify the nearest."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recognizer.audio.endpoints import Utterance, find_word
from recognizer.audio.recording import SAMPLE_RATE, Recording
from recognizer.errors import AudioError
from recognizer.features import load_front_end
from recognizer.features.base import FrontEnd
from recognizer.features.extraction import FramedUtterance, compute_utterance_frames, compute_word_slices
from recognizer.features.learned import FRAME_S
from recognizer.recognition.confidence import Context
from recognizer.recognition.confidence_features import compute_surroundings
from recognizer.recognition.decoder import Decoder, SentenceSpan
from recognizer.recognition.engine import WordStream
from recognizer.recognition.grammar import Role, get_counted_grammar
from recognizer.recognition.history import History, Segment
from recognizer.recognition.results import Match
from recognizer.recognition.utterances import UtteranceJudge
from recognizer.recognition.verifier import Hypothesis, Verifier
from recognizer.vocabulary.templates import DEFAULT_TOP

SURE_CONFIDENCE = 0.9  # a word that voice activity marks out this surely is not searched for again
_SEARCHED_WORD_COUNT = 8  # the nearest


class IsolatedWord(NamedTuple):
    """The segment that voice activity marks out in a recording, and the `learned` frames in which it lies."""

    segment: Segment
    framed: FramedUtterance
    part_count: int  # stretches of sound, with pauses between them

    @classmethod
    def from_utterance(cls, utterance: Utterance, front_end: FrontEnd) -> IsolatedWord:
        default = load_front_end("learned")
        frames, word = framed = compute_utterance_frames(default, utterance)
        learned = compute_word_slices(default, framed)
        slices = (
            learned
            if front_end is default
            else compute_word_slices(front_end, compute_utterance_frames(front_end, utterance))
        )
        surroundings, level = compute_surroundings(frames[: word.start], frames[word], frames[word.stop :])
        segment = Segment(slices, learned, surroundings, level, utterance.start_s, utterance.end_s)
        return cls(segment, framed, 1 if utterance.has_only_clicks else utterance.part_count)


def recognize_recording(verifier: Verifier, recording: Recording, *, top: int, reject: bool) -> Match:
    """Name the one word in a recording. One in which the level shows no single word may still hold one."""
    try:
        utterance = find_word(recording)
    except AudioError:
        stream = WordStream(lambda: verifier, SAMPLE_RATE, refused=False)
        if len(matches := stream.feed(recording.condition_samples()) + stream.flush()) != 1:
            raise
        return replace(matches[0], candidates=matches[0].candidates[:top])
    return recognize_word(
        verifier, IsolatedWord.from_utterance(utterance, verifier.settings.front_end), top=top, reject=reject
    )


def recognize_word(verifier: Verifier, word: IsolatedWord, *, top: int = DEFAULT_TOP, reject: bool = True) -> Match:
    """Verify the segment that voice activity marks out, as it does a take's.

    Under the default front end, if that is not sure, the decoder proposes another.
    """
    hypothesis = verifier.create_hypothesis(word.segment, top=top)
    confidence = verifier.compute_confidence(hypothesis, Context.ALONE)
    may_search = verifier.settings.features == "learned" and hypothesis.to_words.min() < math.inf
    if may_search and confidence < SURE_CONFIDENCE and (other := _search_word(verifier, word, hypothesis, top)):
        other_confidence = verifier.compute_confidence(other, Context.ALONE)
        if other_confidence > confidence and verifier.is_accepted(other, other_confidence):
            hypothesis, confidence = other, other_confidence
    match = verifier.create_match(hypothesis, confidence, top=top, reject=reject)
    if match.confidence <= match.threshold < 1 and word.part_count > 1 and match.nearest:
        return replace(match, reason=f"{match.reason} It has {word.part_count} parts, and may be several words.")
    return match


def _search_word(verifier: Verifier, word: IsolatedWord, first: Hypothesis, top: int) -> Hypothesis | None:
    frames, span = word.framed
    history = History(len(frames), word.segment.start_s - span.start * FRAME_S, len(frames))
    history.frames.append(frames)
    nearest = np.argsort(first.to_words, kind="stable")[:_SEARCHED_WORD_COUNT].tolist()
    is_large = len(first.to_takes) > 512
    space = verifier.get_search_space(
        get_counted_grammar(1), words=frozenset([first.word, *nearest]) if is_large else None
    )
    (decoder := Decoder(space)).advance(frames)
    for item in decoder.get_path():
        if isinstance(item, SentenceSpan) and item.sentence.role != Role.NEGATIVE:
            return UtteranceJudge(verifier, history, top).create_hypothesis(item.words[0])
    return None
