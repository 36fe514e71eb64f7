"""`recognize`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from recognizer.cli import options
from recognizer.cli.output import (
    Columns,
    format_count,
    measure_width,
    print_err,
    print_json,
    print_skipped,
    show_progress,
)
from recognizer.errors import RecognizerError
from recognizer.recognition.results import Match
lazy from recognizer.api import Recognizer
lazy from recognizer.audio.decode import read_recording
lazy from recognizer.report.explanation import draw_explanation
lazy from recognizer.report.figures import save_figure
lazy from recognizer.vocabulary.templates import DEFAULT_TOP


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.FILE_NAME, metavar="FILE...")
@click.option("--top", type=click.IntRange(1), metavar="K", help="List the K nearest words.")
@click.option("--no-reject", is_flag=True, help="Always answer with the nearest word.")
@click.option("--connected", is_flag=True, help="Each file is a string of words, with or without pauses.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="With --connected: how many words there are.")
@click.option(
    "--explain", type=options.PATH, metavar="PNG", help="Draw the alignments to the winner and the runner-up."
)
@options.sensitivity
@options.add_settings_options
@options.neighbours
@options.max_distance
@options.library
@options.as_json
def recognize(
    files: tuple[str, ...],
    top: int | None,
    no_reject: bool,
    connected: bool,
    count: int | None,
    explain: Path | None,
    library: Path,
    as_json: bool,
    **settings: Any,
) -> None:
    """Name the word in each file.

    A FILE may be in any audio format, a folder, or - for standard input. A word that was not enrolled is
    refused, with the reason; that is a result, not a failure.
    """
    names, skipped = options.expand_directories(files)
    if count and not connected:
        raise click.UsageError("--count goes with --connected.")
    if explain and (len(names) > 1 or connected):
        raise click.UsageError("--explain draws one word. Give one file, without --connected.")
    print_skipped(skipped)
    recognizer = options.open_library(library, **settings)
    audios: list[Any] = [options.resolve_input(name) for name in names]
    asked: dict[str, Any] = {"top": top or DEFAULT_TOP, "reject": not no_reject}
    if explain:
        audios = [read_recording(audios[0])]
        save_figure(
            draw_explanation(recognizer, audios[0], recognizer.recognize(audios[0], reject=not no_reject)), explain
        )
    if connected:
        results = _recognize_connected(recognizer, audios, count=count, **asked)
    else:
        results = ([match] for match in recognizer.recognize_each(audios, **asked))
    if not sys.stdout.isatty():  # otherwise the results show the progress
        results = show_progress(results, len(names), "Recognizing")
    if not print_matches(recognizer, names, results, top=top, as_json=as_json):
        raise SystemExit(1)


def _recognize_connected(recognizer: Recognizer, audios: Sequence[Any], **asked: Any) -> Iterator[list[Match]]:
    recognizer.get_verifier()  # a fault of the library's is not one of each file
    for audio in audios:
        try:
            yield recognizer.recognize_connected(audio, **asked)
        except RecognizerError as error:
            yield [Match.failed(error)]


def print_matches(
    recognizer: Recognizer, names: Sequence[str], results: Iterable[list[Match]], *, top: int | None, as_json: bool
) -> bool:
    """Print the matches of each file as they come. Return whether every file could be used."""
    word_width = max(9, *(measure_width(word.word) for word in recognizer.load_templates().words))
    widths = {
        "file": max(map(measure_width, names)),
        "word": word_width,
        "confidence": -1,
        "distance": -1,
        "seconds": 9,
    }
    table, all_used = Columns(widths | {"": 0}), True
    for name, matches in zip(names, results, strict=True):
        name = click.format_filename(name)
        for match in matches:
            all_used &= not match.error
            if as_json:
                print_json({"file": name, **match.as_dict()})
            elif match.error:
                print_err(f"Error: {match.error}")
            else:
                figures = f"{match.confidence:.2f}", f"{match.distance:.3f}", f"{match.start:.2f}-{match.end:.2f}"
                no_path = f"(no path to {format_count(match.no_path, 'take')})" if match.no_path else ""
                table.print(
                    name, match.word or "(refused)", *figures, f"{_format_remark(match, top)} {no_path}".strip()
                )
                for candidate in match.candidates[bool(match.word) :] if top else ():
                    table.print("", candidate.word, "", f"{candidate.distance:.3f}", "", "")
    return all_used


def _format_remark(match: Match, top: int | None) -> str:
    if not match.word:
        return match.reason
    return (
        ""
        if top or len(match.candidates) < 2
        else f"next: {match.candidates[1].word} {match.candidates[1].distance:.3f}"
    )
