"""`VoiceControl`: connects the engine's events to a commands file and its actions."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from numpy.typing import ArrayLike

from recognizer.api import Recognizer
from recognizer.audio.stream import convert_chunk
from recognizer.errors import CommandsError, LibraryError
from recognizer.integrations.commands import CommandSet
from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.dispatcher import Dispatcher
from recognizer.integrations.placeholders import SlotValues
from recognizer.integrations.runner import ActionJob
from recognizer.integrations.utterance_recorder import UtteranceRecorder
from recognizer.library.records import Word
from recognizer.recognition.grammar import DEFAULT_MODE, Role
from recognizer.recognition.results import Event, Match

_ACCEPTING_STATES = ("awake", "confirming")
_LIBRARY_POLL_INTERVAL_S = 1.0


@dataclass(frozen=True)
class ControlEvent:
    """A command, a state change, or a refused utterance.

    Attributes:
        state: The listener's state after the event: "idle" (waiting for a wake word), "awake", "confirming" or
            "asleep".
        matches: One for each word; none for a timeout.
        start, end: In seconds from the start of the stream.
        command: The name of the command, or None for any other event.
        values: The command's slot values.
        mode: The mode after the event.
        speaker: Who recorded most of the nearest takes, if that is known.
        pending, cancelled: The name of the command that now awaits its confirmation, or that no longer does.
        jobs: One for each action that the event started.
    """

    state: str
    matches: tuple[Match, ...]
    start: float
    end: float
    confidence: float
    command: str | None = None
    values: SlotValues = field(default_factory=dict)
    mode: str = DEFAULT_MODE
    speaker: str | None = None
    pending: str | None = None
    cancelled: str | None = None
    jobs: tuple[ActionJob, ...] = field(default=(), compare=False, repr=False)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(match.word for match in self.matches if match.word)

    @property
    def is_refusal(self) -> bool:
        return bool(self.matches) and not self.words

    def as_dict(self) -> dict[str, Any]:
        """Return a JSON-serializable form. Only a command has the key `command`."""
        fields = {"start": self.start, "end": self.end, "confidence": self.confidence}
        context = {"speaker": self.speaker, "mode": self.mode}
        if self.command is not None:
            return {
                "command": self.command,
                "words": list(self.words),
                "values": dict(self.values),
                **fields,
                **context,
            }
        if self.is_refusal:
            return {"state": self.state, **self.matches[0].as_dict(), "mode": self.mode}
        confirmation = {key: name for key, name in (("pending", self.pending), ("cancelled", self.cancelled)) if name}
        return {"state": self.state, "word": " ".join(self.words) or None, **fields, **context, **confirmation}


def find_speaker(matches: Sequence[Match]) -> str | None:
    """Return the speaker of the nearest takes, weighted by the words' durations. Typed takes have none."""
    durations = Counter[str]()
    for match in matches:
        if match.word and match.speaker:
            durations[match.speaker] += round(1000 * (match.end - match.start))
    return max(durations, key=durations.__getitem__, default=None)


def _print_to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


class VoiceControl:
    """Recognizes the commands of a file in an audio stream, and runs their actions. It reloads the file on change.

    Args:
        commands: The path of the commands file.
        dry_run: Whether to describe the actions to `warn` instead of running them.
        refused: Whether to report refused utterances too.
        utterance_recorder: Stores utterances for review: while idle only near misses of a wake word, while asleep none.
        warn: Called, from any thread, for reloads, invalid edits and actions that did not succeed.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        commands: str | os.PathLike[str] | CommandsFile,
        sample_rate: float,
        *,
        dry_run: bool = False,
        refused: bool = False,
        utterance_recorder: UtteranceRecorder | None = None,
        warn: Callable[[str], None] = _print_to_stderr,
    ) -> None:
        self._recognizer, self._report_refused, self._recorder = recognizer, refused, utterance_recorder
        self._file = commands if isinstance(commands, CommandsFile) else CommandsFile(commands, warn=warn)
        self._command_set = self._file.get_command_set(recognizer)
        self._library_words: list[Word] | None = recognizer.words()
        self._command_set.require_enrolled_words(self._library_words)
        self._library_polled_at, self._missing_words_message = time.monotonic(), ""
        # An edit may add [on_refusal] at any time, so the engine always reports refusals.
        self._engine = recognizer.decode(sample_rate, self._command_set.grammar, refused=True)
        self._dispatcher, self._warn = Dispatcher(sample_rate, dry_run=dry_run, warn=warn), warn
        self._warn_of_unmet_requirements()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self._dispatcher.__exit__(exception_type)

    def close(self) -> None:
        """Wait for the pending actions."""
        self._dispatcher.close()

    @property
    def state(self) -> str:
        return self._engine.state

    @property
    def mode(self) -> str:
        return self._engine.mode

    def feed(self, chunk: ArrayLike) -> list[ControlEvent]:
        """Process samples of shape (n,) or (n, channels), start the actions of any commands, and return the events."""
        channels = convert_chunk(chunk)
        self._dispatcher.advance_stream(channels.shape[1])
        self._apply_changes()
        if self._recorder:
            self._recorder.append_chunk(chunk)
        return list(self._handle_events(list(self._engine.iter_events(channels))))

    def flush(self) -> list[ControlEvent]:
        """End the stream, and return its last events."""
        self._apply_changes()
        return list(self._handle_events(self._engine.flush()))

    def _handle_events(self, engine_events: Iterable[Event]) -> Iterator[ControlEvent]:
        for source in engine_events:
            if (event := self._dispatch_event(source)) and (self._report_refused or not event.is_refusal):
                yield event
            if self._recorder:
                near_misses_of = {"idle": self._command_set.wake, "asleep": ()}.get(source.state)
                self._recorder.record_matches(source.matches, near_misses_of=near_misses_of)

    def _dispatch_event(self, source: Event) -> ControlEvent | None:
        """Start the actions of an event. Return None for a command that the listener's own program played."""
        command_set = self._command_set
        event = ControlEvent(
            source.state,
            source.matches,
            source.start,
            source.end,
            source.confidence,
            mode=source.mode,
            speaker=find_speaker(source.matches),
            pending=source.pending.name if source.pending else None,
            cancelled=source.cancelled.name if source.cancelled else None,
        )
        if command := command_set.commands_by_sentence.get(source.sentence):
            invocation = command.create_invocation(event.words, source.outputs, event.speaker)
            jobs = self._dispatcher.dispatch_command(command, invocation, event.start, event.end)
            return None if jobs is None else replace(event, command=command.name, values=invocation.values, jobs=jobs)
        if (command := command_set.on_wake) and source.sentence and source.sentence.role == Role.WAKE:
            invocation = command.create_invocation(event.words, speaker=event.speaker)
            return replace(
                event, jobs=self._dispatcher.dispatch_command(command, invocation, event.start, event.end) or ()
            )
        if (command := command_set.on_refusal) and event.is_refusal and event.state in _ACCEPTING_STATES:
            return replace(event, jobs=self._dispatcher.dispatch_refusal(command, event.start, event.end))
        return event

    def _apply_changes(self) -> None:
        """Apply a valid edit at once, even if it has words that are not enrolled: it may also remove a command."""
        self._set_command_set(self._file.get_command_set())
        if self._library_words is not None and time.monotonic() - self._library_polled_at < _LIBRARY_POLL_INTERVAL_S:
            return
        self._library_polled_at = time.monotonic()
        try:
            if (library_words := self._recognizer.words()) != self._library_words:
                self._set_command_set(self._file.get_command_set(self._recognizer))
                self._library_words = library_words
                self._warn_of_missing_words(library_words)
        except LibraryError:  # it is locked or being replaced; the next poll retries
            self._library_words = []

    def _set_command_set(self, command_set: CommandSet) -> None:
        if command_set is not self._command_set:
            self._command_set, self._engine.grammar, self._library_words = command_set, command_set.grammar, None
            self._warn(f"Reloaded {command_set.path}.")
            self._warn_of_unmet_requirements()

    def _warn_of_missing_words(self, library_words: Sequence[Word]) -> None:
        try:
            self._command_set.require_enrolled_words(library_words)
            self._missing_words_message = ""
        except CommandsError as error:
            if str(error) != self._missing_words_message:
                self._missing_words_message = str(error)
                self._warn(str(error))

    def _warn_of_unmet_requirements(self) -> None:
        for requirement in self._command_set.find_unmet_requirements():
            self._warn(f"{requirement.location}: {requirement.message}")
