"""`search`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from recognizer.cli import options
from recognizer.cli.output import (
    escape_controls,
    format_count,
    print_err,
    print_json,
    print_skipped,
    print_table,
    print_utf8,
    show_progress,
)
from recognizer.cli.termination import unwind_on_termination
from recognizer.errors import SettingError
from recognizer.library.manifest import write_csv
from recognizer.library.private_files import write_private_file
lazy from recognizer import retrieval
lazy from recognizer.audio.decode import read_recording
lazy from recognizer.audio.recording import Recording
lazy from recognizer.report.hits import render_hits
lazy from recognizer.retrieval import Hits, exports
lazy from recognizer.retrieval.exports import write_clips
lazy from recognizer.retrieval.ranking import select_examples

_MAX_ON_A_PAGE = 400  # hits, whose sound then takes about 80 MB


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.FILE_NAME, metavar="EXAMPLE PATH...")
@click.option("--word", metavar="NAME", help="Search for the recorded takes of this word, and give no EXAMPLE.")
@click.option("--top", default=20, show_default=True, metavar="K", help="How many places to list, over all files.")
@click.option("--index", type=options.PATH, metavar="FOLDER", help="Keep the files' frames here, for later searches.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, one row for each hit.")
@click.option("--labels", is_flag=True, help="Print an Audacity label track.")
@click.option("--textgrid", is_flag=True, help="Print a Praat TextGrid.")
@click.option("--into", type=options.PATH, metavar="FOLDER", help="Write those two here, one for each recording.")
@click.option("--clips", type=options.PATH, metavar="FOLDER", help="Write each hit here as a WAV file.")
@click.option("--report", type=options.PATH, metavar="HTML", help="Write a page on which each hit plays in context.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@options.library
@options.as_json
@unwind_on_termination()
def search(
    paths: tuple[str, ...],
    word: str | None,
    as_csv: bool,
    labels: bool,
    textgrid: bool,
    into: Path | None,
    clips: Path | None,
    report: Path | None,
    library: Path,
    as_json: bool,
    **asked: Any,
) -> None:
    """Rank the places where a word is said, by anyone.

    EXAMPLE is a recording of the word, or a folder of them. Each PATH is a recording of any length, or a folder.
    It needs no library and has no threshold: the nearest places come first, whether or not they are the word.

    \b
    recognizer search water.wav interviews/ --top 50 --report water.html
    recognizer search --word water interviews/ --index frames/ --textgrid --into grids/
    """

    if not (searched := paths if word is not None else paths[1:]) or "-" in searched:
        raise click.UsageError("Give an EXAMPLE or --word, and then the files or folders to search.")
    files, skipped = options.expand_directories(searched)
    suffixes = [suffix for suffix, wanted in ((".txt", labels), (".TextGrid", textgrid)) if wanted]
    if into and not suffixes:
        raise click.UsageError("--into goes with --labels or --textgrid.")
    if as_json + as_csv + (0 if into else len(suffixes)) > 1:
        raise click.UsageError("Choose one of --json, --csv, --labels and --textgrid to print.")
    if suffixes and not into and len(files) > 1:
        raise click.UsageError("Labels and a TextGrid are for one recording. Add --into FOLDER, to get one for each.")
    _check_paths([folder for folder in (into, clips) if folder], report, asked["top"])
    name, examples = _list_examples(paths[0]) if word is None else _load_takes(word, library)
    print_skipped(skipped)
    found = retrieval.search(examples, files, progress=show_progress, **asked)

    _print_hits(found, as_json=as_json, as_csv=as_csv, as_table=not suffixes or bool(into))
    for suffix in suffixes:
        _annotate(found, name, suffix, into)
    if clips:
        write_clips(found, clips)
        print_err(f"Wrote {format_count(len(found), 'clip')} in {clips}.")
    if report:
        write_private_file(report, render_hits(found, name, examples).encode())
        print_err(f"Wrote {report}.")
    if found.failed:
        raise SystemExit(1)


def _check_paths(folders: list[Path], report: Path | None, top: int) -> None:
    """Refuse now what would fail after a long search, or would write over someone's own annotations."""
    for folder in folders:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise SettingError(f"Cannot write into {folder}: it is a file, or has files. Give a new or empty folder.")
    options.check_report(report)
    if report and top > _MAX_ON_A_PAGE:
        raise SettingError(f"A page cannot hold {top:,} hits. Give --top {_MAX_ON_A_PAGE} or fewer, or use --clips.")


def _list_examples(path: str) -> tuple[str, list[Recording]]:

    examples = select_examples(list(map(options.resolve_input, options.expand_directories((path,))[0])))
    return escape_controls(click.format_filename(Path(path).stem)) if path != "-" else "example", list(
        map(read_recording, examples)
    )


def _load_takes(word: str, library: Path) -> tuple[str, list[Recording]]:

    recognizer = options.open_library(library)
    if not (takes := [take for take in recognizer.takes(word) if not take.typed]):
        raise SettingError(
            f"{word!r} has only typed takes, and a search needs a recording. "
            f'Add one with `recognizer record "{word}"`, or give an EXAMPLE.'
        )
    return takes[0].word, [recognizer.recording(take.take) for take in select_examples(takes)]


def _print_hits(found: Hits, *, as_json: bool, as_csv: bool, as_table: bool) -> None:
    for file, error in found.failed:
        print_json({"file": click.format_filename(file), "error": str(error)}) if as_json else print_err(
            f"Error: {error}"
        )
    records = [asdict(hit) | {"file": click.format_filename(hit.file)} for hit in found]
    if as_json:
        for record in records:
            print_json(record)
    elif as_csv:
        write_csv(sys.stdout, [("file", "start", "end", "distance"), *(list(record.values()) for record in records)])
    elif as_table and records:
        rows = [
            (k, f"{r['start']:.2f}", f"{r['end']:.2f}", f"{r['distance']:.3f}", r["file"])
            for k, r in enumerate(records, 1)
        ]
        print_table(("rank", "start", "end", "distance", "file"), rows)
    if not records and not found.failed:
        print_err("No recording is long enough to hold the example.")


def _annotate(found: Hits, word: str, suffix: str, folder: Path | None) -> None:

    write = exports.format_audacity_labels if suffix == ".txt" else exports.format_text_grid
    files, stems = exports.group_by_file(found), exports.get_relative_stems(found.durations)
    for file, ranked in files.items():
        text = write(ranked, word, found.durations[file])
        if folder:
            (path := folder / f"{stems[file]}{suffix}").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        else:
            print_utf8(text.removesuffix("\n"))
    if folder:
        print_err(f"Wrote {format_count(len(files), f'{suffix} file')} in {folder}.")
