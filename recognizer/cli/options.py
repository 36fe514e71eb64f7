"""Options that several commands share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import click

from recognizer.cli.output import show_progress
from recognizer.dtw import NORMS, WINDOWS
from recognizer.errors import CorpusError, SettingError
from recognizer.features import FRONT_ENDS
from recognizer.features.analysis import PARAMETERS
lazy from recognizer.api import Recognizer
lazy from recognizer.library.corpus import list_audio_files

DEFAULT_LIBRARY = Path("templates/words.sqlite")
PATH = click.Path(path_type=Path, readable=False)  # we say what is wrong with a path ourselves, file by file
FILE_NAME = click.Path(readable=False, allow_dash=True)

library = click.option(
    "--library",
    type=PATH,
    default=DEFAULT_LIBRARY,
    envvar="RECOGNIZER_LIBRARY",
    help=f"The library file.  [default: $RECOGNIZER_LIBRARY, else {DEFAULT_LIBRARY.as_posix()}]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object for each result.")
sensitivity = click.option(
    "--sensitivity", type=float, metavar="0..1", help="Higher accepts more words, and more wrong ones."
)
classic = click.option("--classic/--no-classic", default=None, help="The textbook recognizer, or the default one.")
neighbours = click.option("--neighbours", type=int, metavar="K", help="With --classic: the K nearest takes vote.")
max_distance = click.option(
    "--max-distance", type=float, metavar="D", help="With --classic: refuse a word that is farther."
)
device = click.option("--device", metavar="NAME", help="The microphone, by name or number; see `recognizer devices`.")
commands = click.option("--commands", type=PATH, metavar="FILE", help="A TOML file of wake words and commands.")
keep = click.option(
    "--keep",
    type=click.IntRange(1, 10_000),
    is_flag=False,
    flag_value=50,
    metavar="[N]",
    help="Keep the latest N unsure or refused utterances for `recognizer review`; 50 if N is left out.",
)
pattern = click.option(
    "--pattern", metavar="TEXT", help="Label a folder's files by name, as in '{word}_{speaker}_{take}.wav'."
)


def add_settings_options[F: Callable[..., Any]](command: F) -> F:
    """Add the options that choose the features, the constraint and the norm."""
    for option in (
        click.option("--norm", type=click.Choice(list(NORMS)), help="The distance between two slices."),
        click.option("--radius", type=int, metavar="N", help="The band's radius, in slices."),
        click.option("--window", type=click.Choice(WINDOWS), help="Which cells a path may visit."),
        click.option("--rule", metavar="NAME", help="The step rule, such as basic, symmetric-p1 or itakura."),
        click.option("--features", type=click.Choice(list(FRONT_ENDS)), help="The front end."),
        classic,
    ):
        command = option(command)
    return command


def add_analysis_options[F: Callable[..., Any]](command: F) -> F:
    """Add the settings of the front ends `mfcc` and `lpc`."""
    for name, (kind, least, most, meaning) in reversed(PARAMETERS.items()):
        flag, text = f"--{name.replace('_', '-')}", f"{meaning[0].upper()}{meaning[1:]}."
        command = click.option(flag, type=kind, metavar=f"{least}..{most}", help=text)(command)
    return command


def open_library(path: Path | None, **overrides: Any) -> Recognizer:
    """Open a library until the command ends."""

    return click.get_current_context().with_resource(Recognizer(path, progress=show_progress, **overrides))


def check_report(path: Path | None) -> None:
    if path and (path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir()):
        raise SettingError(f"Cannot write the report to {path}. Give a name ending in .html, in a folder that exists.")


def resolve_input(name: str) -> str | IO[bytes]:
    if name != "-":
        return name
    if sys.stdin.isatty():
        raise SettingError("'-' reads audio from standard input, which is a terminal. Pipe a recording in.")
    return sys.stdin.buffer


def expand_directories(names: tuple[str, ...]) -> tuple[list[str], int]:
    """Replace each folder by the audio files in it. Also count the files that were skipped."""

    if names.count("-") > 1:
        raise SettingError("Standard input can be read only once. Give '-' once.")
    files, skipped = list[str](), 0
    for name in names:
        found, others = list_audio_files(Path(name)) if name != "-" and os.path.isdir(name) else ([name], 0)  # noqa: PTH112
        files += map(str, found)
        skipped += others
    if not files:
        raise CorpusError(f"There are no audio files in {', '.join(names)}. Give files, or a folder that has some.")
    return files, skipped
