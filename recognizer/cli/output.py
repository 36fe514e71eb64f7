"""Results go to standard output; messages and progress go to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from time import monotonic
from typing import Any

import click
lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"(-?[\d.,]+%?|inf|-)?")
_SPEECH_GRACE_S = 0.5


def escape_controls(text: str) -> str:
    """Escape what a terminal would act on. File names can hold anything."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def print_out(text: str = "") -> None:
    click.echo(escape_controls(text))


def print_err(message: str) -> None:
    click.echo(escape_controls(message), err=True)


def print_utf8(line: str) -> None:
    """Print a line of a file format that is UTF-8. Windows would give redirected output its local code page."""
    click.echo(line if sys.stdout.isatty() else line.encode(errors="backslashreplace"))


def print_json(record: Mapping[str, Any]) -> None:
    click.echo(json.dumps(record, ensure_ascii=getattr(sys.stdout, "encoding", "").lower() != "utf-8", allow_nan=False))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_skipped(count: int) -> None:
    if count:
        print_err(f"Skipped {format_count(count, 'file')}: hidden, not audio, or with no word.")


def measure_width(text: str) -> int:
    if text.isascii():
        return len(escape_controls(text))

    return cell_len(escape_controls(text))


class Columns:
    """A table whose rows can be printed as they come. A negative width aligns to the right."""

    def __init__(self, widths: Mapping[str, int]) -> None:
        self._widths = [max(abs(width), len(name)) * (-1 if width < 0 else 1) for name, width in widths.items()]
        self._header: list[str] | None = list(widths)

    def print(self, *cells: str) -> None:
        if self._header:
            click.secho(self._line(self._header), bold=True)
            self._header = None
        click.echo(self._line(cells))

    def _line(self, cells: Sequence[str]) -> str:
        padded = []
        for cell, width in zip(cells, self._widths, strict=True):
            space = " " * (abs(width) - measure_width(cell))
            padded.append(space + escape_controls(cell) if width < 0 else escape_controls(cell) + space)
        return "  ".join(padded).rstrip()


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = {}
    for k, name in enumerate(header):
        numeric = name != "word" and all(_NUMBER.fullmatch(row[k]) for row in cells)
        widths[name] = max(1, *(measure_width(row[k]) for row in cells)) * (-1 if numeric else 1)
    columns = Columns(widths)
    for row in cells:
        columns.print(*row)


def show_progress[T](results: Iterable[T], total: int, label: str, /) -> Iterator[T]:
    """Show a bar on a terminal, once the work has proved slow enough to need one."""
    results, started = iter(results), monotonic()
    for done, result in enumerate(results, 1):
        yield result
        if monotonic() - started > _SPEECH_GRACE_S and done < total and sys.stderr.isatty():
            with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
                yield from bar.track(results, total=total, completed=done, description=label)
