"""When to commit: a rule for each role of a sentence, and the tests that apply the rules."""

from typing import NamedTuple

from recognizer.features.learned import FRAME_S
from recognizer.recognition.decoder import Decoder, SentenceSpan
from recognizer.recognition.grammar import Role


class Rule(NamedTuple):
    """A sentence has ended once `trailing_frames` follow it, and no longer sentence competes for its frames.

    Attributes:
        is_isolated: Whether other speech by the user, next to it, refuses it.
    """

    trailing_frames: int
    is_isolated: bool


_AMID_SPEECH, _ISOLATED = Rule(trailing_frames=5, is_isolated=False), Rule(trailing_frames=22, is_isolated=True)
RULES = dict.fromkeys(Role, _AMID_SPEECH) | {Role.COMMAND: _ISOLATED, Role.CONFIRMATION: _ISOLATED}

# A longer sentence competes if its path costs less than the complete one plus this margin. A path in its last word must
# also have some states left, or else it is only another word of the same length.
COMPETITOR_MARGIN, MIN_REMAINING_STATES = 3.0, 6
OVERLAP_FRAMES = 3  # by which two adjacent words' boundaries may disagree
MIN_FILLER_FRAMES = 12  # a filler that has only just begun is too short to classify
REFUSAL_TRAILING_FRAMES = 15  # after unexplained speech, where no command can follow
MAX_BLOCK_FRAMES = round(2.4 / FRAME_S)  # of silence inside a word or phrase
MAX_REFUSAL_FRAMES = round(10 / FRAME_S)  # unbroken talk is reported in pieces of this length
MAX_SENTENCE_FRAMES = round(60 / FRAME_S)


def is_contested(decoder: Decoder, stop: int, silent_frames: int, last_word: int = -1) -> bool:
    """Tell whether an unfinished sentence that began before the frame `stop` could still explain those frames.

    Args:
        silent_frames: How long the stream has been silent.
        last_word: The word that ends at `stop`. Its other templates are no longer sentence.
    """
    if silent_frames > max(MAX_BLOCK_FRAMES, decoder.space.grammar.pause_s / FRAME_S + MIN_FILLER_FRAMES):
        return False
    measure, before = decoder.tokens.measure_open_sentences, stop - OVERLAP_FRAMES
    return measure(before, last_word, MIN_REMAINING_STATES) < COMPETITOR_MARGIN or measure(before) < -COMPETITOR_MARGIN


def has_ended(decoder: Decoder, span: SentenceSpan, silent_frames: int) -> bool:
    """Tell whether the first pass is done with a sentence. An isolated one must still wait for its trailing frames."""
    trailing_frames = decoder.tokens.frame_count - span.stop
    if trailing_frames < _AMID_SPEECH.trailing_frames:
        return False
    return trailing_frames > MAX_SENTENCE_FRAMES // 2 or not is_contested(
        decoder, span.stop, silent_frames, span.words[-1].word
    )
