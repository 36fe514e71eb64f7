"""What recognition returns."""

import math
from dataclasses import asdict, dataclass
from typing import Any

lazy from recognizer.recognition.grammar import Output, Sentence


@dataclass(frozen=True)
class Candidate:
    """A word, how far it is from the sound, and which of its takes is nearest."""

    word: str
    distance: float
    take: int


@dataclass(frozen=True)
class Match:
    """The answer for one spoken word.

    Attributes:
        word: The accepted word, or None.
        nearest: The nearest word, accepted or not; None only if the constraint leaves no path to any take.
        distance: To the nearest word.
        confidence: From 0 to 1: how likely it is that the nearest word was the one spoken.
        threshold: The confidence above which that word is accepted.
        reason: Why it was accepted or refused, in plain words.
        candidates: The nearest words, in order, beginning with `nearest`.
        start, end: Where the word lies in the audio, in seconds.
        error: In a batch, why this input could not be used; otherwise None.
        speaker: Who spoke the nearest take, if that was given when it was enrolled.
        no_path: How many takes the constraint leaves no path to.
    """

    word: str | None
    nearest: str | None
    distance: float
    confidence: float
    threshold: float
    reason: str
    candidates: tuple[Candidate, ...] = ()
    start: float = 0.0
    end: float = 0.0
    error: str | None = None
    speaker: str | None = None
    no_path: int = 0

    @classmethod
    def failed(cls, error: Exception) -> Match:
        return cls(None, None, math.inf, 0.0, 1.0, str(error), error=str(error))

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as JSON can hold them: only `error` if there is one, and None for infinity."""
        if self.error:
            return {"error": self.error}
        return asdict(
            self, dict_factory=lambda items: {k: None if v == math.inf else v for k, v in items if k != "error"}
        )


@dataclass(frozen=True)
class Event:
    """A stream's decision: a sentence, a refusal, a timeout, or a change to a command's confirmation.

    Attributes:
        matches: One for each word of a sentence, or one for the cause of a refusal.
        start, end: In seconds from the start of the stream.
        confidence: The lowest of the words'.
        sentence: The sentence that was accepted, if any.
        outputs: The name and the value of each of its slots, in order.
        pending, cancelled: The command that now awaits its confirmation, or that no longer does.
        state, mode: The listener's, after the event.
    """

    matches: tuple[Match, ...]
    start: float
    end: float
    confidence: float = 1.0
    sentence: Sentence | None = None
    outputs: tuple[Output, ...] = ()
    pending: Sentence | None = None
    cancelled: Sentence | None = None
    state: str = "awake"
    mode: str = ""
