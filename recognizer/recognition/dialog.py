"""The listener's state between sentences: idle, awake, confirming or asleep, and its mode."""

import math
from dataclasses import replace

from recognizer.library.records import compute_word_key
from recognizer.recognition.confidence import Context
from recognizer.recognition.grammar import DEFAULT_MODE, Grammar, Role, Sentence
from recognizer.recognition.results import Event
from recognizer.recognition.word_graph import Gate


class Dialog:
    """Says which sentences may come next, and follows the events.

    Attributes:
        deadline_s: When the state ends, unless a sentence has begun by then.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.mode, self._is_asleep, self._awake_until_s = DEFAULT_MODE, False, -math.inf
        self._unconfirmed: Event | None = None
        self._is_expecting = grammar.is_prompted  # also true just after a wake word
        self.set_grammar(grammar)

    def set_grammar(self, grammar: Grammar) -> None:
        """Keep as much of the state as the new grammar has. A command that awaits its confirmation is cancelled."""
        self._grammar, roles = grammar, {sentence.role for sentence in grammar.sentences}
        self._needs_wake_word, self.has_commands, self._unconfirmed = Role.WAKE in roles, Role.COMMAND in roles, None
        self._is_asleep &= Role.RESUME in roles
        if not any(self.mode in sentence.modes or self.mode == sentence.set_mode for sentence in grammar.sentences):
            self.mode = DEFAULT_MODE

    @property
    def state(self) -> str:
        if self._is_asleep or self._unconfirmed:
            return "asleep" if self._is_asleep else "confirming"
        return "idle" if self._needs_wake_word and self._awake_until_s == -math.inf else "awake"

    @property
    def accepts_commands(self) -> bool:
        return self.has_commands and self.state in ("awake", "confirming")

    @property
    def deadline_s(self) -> float:
        if self._unconfirmed and self._unconfirmed.sentence:
            return self._unconfirmed.end + self._unconfirmed.sentence.confirm_s
        return self._awake_until_s if self._needs_wake_word and self.state == "awake" else math.inf

    def is_gate_open(self, gate: Gate, after_wake: bool = False) -> bool:
        match gate.role:
            case Role.COMMAND | Role.CONFIRMATION:
                is_awake = self.accepts_commands or (after_wake and not self._is_asleep)
                return is_awake and (not gate.modes or self.mode in gate.modes)
            case Role.NEGATIVE:
                return True
            case _:
                return self._is_asleep == (gate.role == Role.RESUME)

    def allows(self, sentence: Sentence, start_s: float, previous: Sentence | None = None) -> bool:
        """Tell whether a sentence may begin at a time. `previous` precedes it, and has not been applied yet."""
        if not self.is_gate_open(Gate(sentence.role, sentence.modes)):
            return False
        if sentence.role == Role.CONFIRMATION:
            asking = previous or (self._unconfirmed.sentence if self._unconfirmed else None)
            if not asking or asking.confirm != sentence.expression:
                return False
        if previous and previous.set_mode and sentence.modes and previous.set_mode not in sentence.modes:
            return False
        return bool(previous) or start_s <= self.deadline_s or sentence.role not in (Role.COMMAND, Role.CONFIRMATION)

    def get_context(self, sentence: Sentence) -> Context:
        """Return the prior of a sentence that nothing precedes."""
        if sentence.role in (Role.COMMAND, Role.CONFIRMATION) and (self._is_expecting or self._unconfirmed):
            return Context.EXPECTED
        return Context.OPENING if sentence.role in (Role.WAKE, Role.COMMAND) else Context.AMID_SOUND

    def apply_sentence(self, event: Event) -> list[Event]:
        """Take an accepted sentence, and return the events to report for it."""
        assert event.sentence
        sentence, unconfirmed = event.sentence, self._unconfirmed
        if confirmed := unconfirmed and unconfirmed.sentence and _confirms(event, unconfirmed.sentence) and unconfirmed:
            self._unconfirmed, event = (
                None,
                replace(confirmed, end=event.end, confidence=min(event.confidence, confirmed.confidence)),
            )
        events = self.cancel_confirmation(event.start)
        self._is_expecting, self._is_asleep = sentence.role == Role.WAKE, sentence.role == Role.SLEEP
        is_awake = sentence.role not in (Role.SLEEP, Role.RESUME)
        self._awake_until_s = event.end + self._grammar.awake_s if is_awake else -math.inf
        if sentence.confirm and not confirmed:
            self._unconfirmed = event
            return [*events, self.label_event(replace(event, sentence=None, pending=sentence))]
        if event.sentence and event.sentence.set_mode:
            self.mode = event.sentence.set_mode
        return [*events, self.label_event(event)]

    def cancel_confirmation(self, time_s: float) -> list[Event]:
        unconfirmed, self._unconfirmed = self._unconfirmed, None
        return [self.label_event(Event((), time_s, time_s, cancelled=unconfirmed.sentence))] if unconfirmed else []

    def apply_timeout(self) -> list[Event]:
        """End the state whose deadline has passed."""
        deadline_s = self.deadline_s
        if self._unconfirmed:
            self._awake_until_s = max(self._awake_until_s, deadline_s)
            return self.cancel_confirmation(deadline_s)
        self._awake_until_s, self._is_expecting = -math.inf, False
        return [self.label_event(Event((), deadline_s, deadline_s))]

    def label_event(self, event: Event) -> Event:
        return replace(event, state=self.state, mode=self.mode)


def _confirms(event: Event, command: Sentence) -> bool:
    """Compare by words, since the confirmation word may be a command too."""
    words = " ".join(match.word or "" for match in event.matches)
    return command.confirm is not None and compute_word_key(words) == compute_word_key(" ".join(command.confirm.parts))
