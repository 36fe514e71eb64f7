"""The commands that list, edit, back up and configure a library."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from recognizer.cli import options
from recognizer.cli.output import format_count, print_err, print_json, print_out, print_table
from recognizer.cli.termination import unwind_on_termination
from recognizer.errors import IncompleteExportError
from recognizer.library.backup import restore_backup as restore_backup
from recognizer.library.backup import write_backup as write_backup
from recognizer.library.dates import format_local_date
from recognizer.library.export import write_export
from recognizer.library.records import Take, Word
from recognizer.library.store import Library
lazy from recognizer.integrations.checks import check_commands
lazy from recognizer.integrations.parser import read_commands


def _open_library(library: Path) -> Library:
    """Open a library until the command ends, without the loading and the checks of a `Recognizer`."""
    return click.get_current_context().with_resource(closing(Library(library.expanduser())))


@click.command()
@click.argument("word", required=False)
@click.option("--takes", "each_take", is_flag=True, help="List every take: its number, date and any phonemes.")
@options.library
@options.as_json
def words(word: str | None, each_take: bool, library: Path, as_json: bool) -> None:
    """List the known words, or the takes of one."""
    store = _open_library(library)
    store.require_file()
    takes = store.list_takes(word) if each_take or word is not None else []
    known_words = [] if takes else store.list_words()
    if as_json:
        for record in takes or known_words:
            print_json(asdict(record))
    elif takes:
        _print_takes(takes)
    elif known_words:
        print_table(("word", "takes", ""), [(item.word, item.takes, _format_remarks(item)) for item in known_words])
    if not takes and not known_words:
        print_err(f"There are no words in {library}. Add one with `recognizer enroll WORD FILE...`.")


def _print_takes(takes: Sequence[Take]) -> None:
    header = ["take", "word", "speaker", "seconds", "date", "source"]
    header += ["language", "phonemes"] if any(take.typed for take in takes) else []
    rows = []
    for take in takes:
        duration, date = "" if take.typed else f"{take.duration:.2f}", take.date and format_local_date(take.date)
        pronunciation = (take.typed.language, take.typed.phonemes) if take.typed else ("", "")
        rows.append((take.take, take.word, take.speaker, duration, date, take.source, *pronunciation)[: len(header)])
    print_table(header, rows)


def _format_remarks(word: Word) -> str:
    remarks = [f"{word.typed} typed"] if word.typed else []
    if word.negative:
        remarks.append("a sound to refuse")
    elif word.sensitivity is not None:
        remarks.append(f"sensitivity {word.sensitivity:g}")
    return ", ".join(remarks)


@click.command()
@options.commands
@options.library
@options.as_json
def check(commands: Path | None, library: Path, as_json: bool) -> None:
    """Find bad takes, and words that are too alike.

    With --commands, also find mistakes in that file, the words that it lacks, and wake words that are too short.
    """

    recognizer = options.open_library(library)
    command_findings = check_commands(read_commands(commands.expanduser()), recognizer) if commands else []
    findings = recognizer.check() + command_findings
    for finding in findings:
        if as_json:
            print_json(asdict(finding))
        else:
            print_out(f"{finding.message} {finding.remedy}")
    if not findings:
        print_err("Nothing to fix.")


@click.command()
@click.argument("names", nargs=-1, metavar="[WORD]...")
@click.option(
    "--take",
    "numbers",
    type=int,
    multiple=True,
    metavar="N",
    help="Only this take; repeat it for several. `words --takes` shows the numbers.",
)
@click.option(
    "--before", metavar="DATE", help="Only recorded takes older than this, such as 2027-01-31, in local time."
)
@click.option("--undated", is_flag=True, help="With --before: also takes that were enrolled before dates were stored.")
@options.library
@options.as_json
def remove(
    names: tuple[str, ...], numbers: tuple[int, ...], before: str | None, undated: bool, library: Path, as_json: bool
) -> None:
    """Delete a word, some takes, or old takes.

    If any of the takes does not exist, none is deleted. --before applies to each WORD, or to all words, and never
    deletes a word's last take.
    """
    store = _open_library(library)
    if before is not None:
        if numbers:
            raise click.UsageError("Give --before or --take, not both.")
        removed = store.remove_before(before, *names, undated=undated)
        if not removed:
            print_err(f"Removed nothing: no word has a recorded take older than {before}, other than its last.")
        remaining = {take for name in names or [None] for take in store.list_takes(name)}
        if not undated and (undated_count := sum(not (take.date or take.typed) for take in remaining)):
            print_err(
                f"Kept {format_count(undated_count, 'take')} with no date. Add --undated to count those as older."
            )
    elif undated:
        raise click.UsageError("--undated needs --before DATE.")
    elif len(names) > 1:
        raise click.UsageError(f"Got {len(names)} words. Give one WORD, in quotes if it has spaces.")
    elif names or numbers:
        removed = store.remove_word(names[0], numbers or None) if names else store.remove_takes(numbers)
    else:
        raise click.UsageError("Give a WORD, --take with a take's number, or --before with a date.")
    if as_json:
        for take in removed:
            print_json(asdict(take))
    else:
        for name, take_count in Counter(take.word for take in removed).items():
            print_out(f"Removed {format_count(take_count, 'take')} of {name!r}.")


@click.command()
@click.argument("old")
@click.argument("new")
@options.library
@options.as_json
def rename(old: str, new: str, library: Path, as_json: bool) -> None:
    """Give a word another name."""
    options.open_library(library).rename(old, new)
    print_json({"word": new, "was": old}) if as_json else print_out(f"Renamed {old!r} to {new!r}.")


@click.command()
@click.argument("take", type=int)
@click.argument("word")
@options.library
@options.as_json
def move(take: int, word: str, library: Path, as_json: bool) -> None:
    """Give a take to another word.

    TAKE is its number, which it keeps. `words --takes` shows the numbers.
    """
    moved = _open_library(library).move_take(take, word)
    print_json(asdict(moved)) if as_json else print_out(f"Moved take {take} to {moved.word!r}.")


@click.command()
@click.argument("file", type=options.PATH)
@options.library
@options.as_json
@unwind_on_termination()
def backup(file: Path, library: Path, as_json: bool) -> None:
    """Copy the library, even while it is in use.

    FILE must be new. The copy is a library like any other, and is written only if every take is intact.
    """
    write_backup(_open_library(library), file)
    print_json({"file": click.format_filename(file)}) if as_json else print_out(f"Backed up {library} to {file}.")


@click.command()
@click.argument("file", type=options.PATH, metavar="BACKUP")
@options.library
@options.as_json
@unwind_on_termination()
def restore(file: Path, library: Path, as_json: bool) -> None:
    """Replace the library with a backup.

    The old library is kept whole beside it. Programs that use the library can go on running.
    """
    previous = restore_backup(_open_library(library), file)
    if as_json:
        print_json({"file": click.format_filename(file), "previous": previous and click.format_filename(previous)})
    else:
        print_out(f"Restored {library} from {file}." + (f" The old library is now {previous}." if previous else ""))


@click.command()
@click.argument("folder", type=options.PATH)
@options.library
@options.as_json
@unwind_on_termination()
def export(folder: Path, library: Path, as_json: bool) -> None:
    """Write the takes as WAV files.

    FOLDER must be new or empty. `enroll --from FOLDER` reads it back, with its settings and typed takes. Of a
    damaged library, every intact take is written, and the others are named.
    """
    try:
        files, take_count = write_export(_open_library(library), folder)
    except IncompleteExportError as error:
        _print_files(error.files if as_json else ())
        for fault in error.faults:
            print_json({"file": None, "error": fault}) if as_json else print_err(fault)
        raise
    _print_files(files) if as_json else print_out(f"Exported {format_count(take_count, 'take')} to {folder}.")


def _print_files(files: Sequence[Path]) -> None:
    for file in files:
        print_json({"file": click.format_filename(file)})


@click.command()
@options.add_settings_options
@options.add_analysis_options
@options.neighbours
@options.max_distance
@options.sensitivity
@click.option("--word", help="Set --sensitivity for this word alone. With none, the word follows the library again.")
@options.library
@options.as_json
def configure(word: str | None, library: Path, as_json: bool, **changes: Any) -> None:
    """Show or change a library's settings.

    New features are made from the stored recordings, so nothing needs recording again.
    """
    recognizer = options.open_library(library)
    changes = {name: value for name, value in changes.items() if value is not None}
    if word is not None:
        if changes.keys() - {"sensitivity"}:
            raise click.UsageError("A word can have its own --sensitivity, and no other setting.")
        recognizer.set_sensitivity(word, changes.get("sensitivity"))
        values = {"word": word, "sensitivity": changes.get("sensitivity", recognizer.settings.sensitivity)}
    else:
        values = (recognizer.configure(**changes) if changes else recognizer.settings).as_dict()
        if not library.expanduser().exists():
            print_err(f"There is no library at {library} yet. A new one gets these settings.")
    if as_json:
        print_json(values)
    else:
        print_table(("setting", "value"), [item for item in values.items() if item[1] is not None])
