"""Prints the events of a stream as they occur."""

from collections.abc import Iterable

import click

from recognizer.cli.output import Columns, escape_controls, print_json, print_utf8
from recognizer.recognition.grammar import DEFAULT_MODE
from recognizer.recognition.results import Match
lazy from recognizer.integrations.control import ControlEvent


class EventPrinter:
    """Prints a table, JSON Lines, or an Audacity label track."""

    def __init__(self, *, labels: bool = False, as_json: bool = False, file: str | None = None) -> None:
        if labels and as_json:
            raise click.UsageError("Choose --json or --labels.")
        self._labels, self._as_json, self._file = labels, as_json, file
        self.is_machine_readable, self.result_count = labels or as_json, 0
        self._table: Columns | None = None

    def print_words(self, matches: Iterable[Match]) -> None:
        for match in matches:
            self.result_count += 1
            if self._as_json:
                print_json({"file": self._file, **match.as_dict()})
            else:
                self._print_row(match, "word", match.word or f"(refused) {match.reason}")

    def print_commands(self, events: Iterable[ControlEvent]) -> None:
        for event in events:
            self.result_count += event.command is not None
            if self._as_json:
                print_json(event.as_dict())
            elif event.matches or not self._labels:  # a timeout has no audio to label
                self._print_row(event, "command", _format_event(event))

    def _print_row(self, event: Match | ControlEvent, heading: str, text: str) -> None:
        if self._labels:
            print_utf8(f"{event.start:.3f}\t{event.end:.3f}\t{escape_controls(text)}")
        else:
            self._table = self._table or Columns({"start": -8, "end": -8, "confidence": -1, heading: 1})
            self._table.print(f"{event.start:.2f}", f"{event.end:.2f}", f"{event.confidence:.2f}", text)


def _format_event(event: ControlEvent) -> str:
    words = " ".join(event.words)
    if event.command is not None:
        mode = "" if event.mode == DEFAULT_MODE else f" (mode {event.mode})"
        return (words if words == event.command else f"{event.command}: {words}") + mode
    if event.is_refusal:
        return f"(refused) {event.matches[0].reason}"
    if event.cancelled:
        return f"(cancelled) {event.cancelled}"
    return f"({event.state}) {words or 'Waiting for a wake word.'}"
