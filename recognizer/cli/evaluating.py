"""`evaluate`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from recognizer.cli import options
from recognizer.cli.output import (
    format_count,
    print_err,
    print_json,
    print_out,
    print_skipped,
    print_table,
    show_progress,
)
from recognizer.features.analysis import PARAMETERS
from recognizer.library.manifest import write_csv
lazy from recognizer import evaluation
lazy from recognizer.evaluation import Evaluation, Score
lazy from recognizer.evaluation.results import ClassicOpenSet, OpenSet
lazy from recognizer.library.private_files import write_private_file
lazy from recognizer.report.page import render_report


def _create_list_option[F: Callable[..., Any]](
    *names: str, parse_item: Callable[[str], Any] = str, example: str, description: str = ""
) -> Callable[[F], F]:
    def parse_list(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[Any]:
        try:
            return [parse_item(part.strip()) for value in values for part in value.split(",")]
        except ValueError as error:
            raise click.BadParameter(f"Cannot parse {','.join(values)!r}. Give a list such as {example}.") from error

    return click.option(
        *names, multiple=True, callback=parse_list, metavar="LIST", help=f"{description} Such as {example}.".lstrip()
    )


def _add_analysis_options[F: Callable[..., Any]](command: F) -> F:
    examples = ("8,13,16", "20,32,40", "8,12,16", "20,25,40", "5,10,20", "0,1,2", "0,0.55,1")
    for (name, parameter), example in reversed(list(zip(PARAMETERS.items(), examples, strict=True))):
        command = _create_list_option(f"--{name.replace('_', '-')}", parse_item=parameter.kind, example=example)(
            command
        )
    return command


def _parse_snr(text: str) -> float | None:
    return None if text.lower() == "clean" else float(text)


@click.command()
@click.argument("corpus", required=False, type=options.PATH)
@options.pattern
@_create_list_option("--features", example="learned,mfcc,lpc")
@click.option("--classic/--no-classic", default=None, help="The textbook recognizer, or the default one.")
@_create_list_option(
    "--neighbours", parse_item=int, example="1,3,5", description="With --classic: how many nearest takes vote."
)
@click.option("--max-distance", type=float, metavar="D", help="With --classic: for --open-set and --scenes.")
@_add_analysis_options
@_create_list_option("--rule", "--rules", "rules", example="basic,symmetric-p1,itakura")
@_create_list_option("--window", "--windows", "windows", example="none,band,sakoe-chiba,parallelogram")
@_create_list_option("--radius", "--radii", "radii", parse_item=int, example="2,5,10")
@_create_list_option("--norm", "--norms", "norms", example="cosine,l2")
@click.option("--split", metavar="NAME", help="leave-one-out (the default), same-speaker or other-speakers.")
@_create_list_option(
    "--takes", parse_item=int, example="1,2,3", description="How many of each word to enroll; alone, same-speaker."
)
@click.option("--test", type=options.PATH, help="Enroll all of CORPUS, and ask this corpus.")
@_create_list_option(
    "--snr", "snr_db", parse_item=_parse_snr, example="clean,20,10", description="Add noise to the queries at these dB."
)
@click.option("--noise", type=options.PATH, help="The recording to add, for --snr or the scene talk.")
@click.option("--open-set", is_flag=True, help="Also measure rejection, with half the words enrolled.")
@_create_list_option(
    "--scenes", example="quiet,room,telephone,talk or all", description="Also listen in simulated scenes."
)
@click.option("--seed", default=0, show_default=True, help="For the choice of takes, the noise and the scenes.")
@click.option("--seeds", default=1, metavar="N", help="Repeat with N seeds, from --seed on.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--report", type=options.PATH, metavar="HTML", help="Write a page with charts and the worst mistakes.")
@click.option("--apply", is_flag=True, help="Store the best choice in the library.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, one row for each choice.")
@options.library
@options.as_json
def evaluate(
    corpus: Path | None, report: Path | None, apply: bool, as_csv: bool, library: Path, as_json: bool, **arguments: Any
) -> None:
    """Compare constraints, norms and features.

    CORPUS is a folder with a sub-folder for each word, or a CSV manifest. Without it, the library's own takes
    are used. Every combination of the lists is tried; with no rule, window or radius, a useful set is,
    unless --classic, settings of the front end, several --takes or --snr, or --scenes are given.

    \b
    recognizer evaluate --apply
    recognizer evaluate recordings/ --takes 3 --radius 2,5,10 --report report.html
    recognizer evaluate recordings/ --features mfcc --cepstra 8,13 --snr clean,10 --seeds 5
    recognizer evaluate recordings/ --classic --window sakoe-chiba,parallelogram --radius 5,10
    recognizer evaluate --scenes all
    """

    if as_csv and as_json:
        raise click.UsageError("--json conflicts with --csv. Give one of them.")
    options.check_report(report)
    recognizer = options.open_library(library)
    source = corpus or recognizer
    result = evaluation.evaluate(
        source, base=recognizer.settings, curves=bool(report), progress=show_progress, **arguments
    )

    print_skipped(result.skipped)
    for failure in result.dataset.failures:
        print_err(f"Left out: {failure.error}")
    if result.dataset.duplicate_count:
        print_err(f"Left out {format_count(result.dataset.duplicate_count, 'duplicate recording')}.")
    records = [score.as_dict() for score in result.scores]
    if as_json:
        for score, record in zip(result.scores, records, strict=True):
            print_json(record | ({"trade_off": score.open_set.compute_curve()} if score.open_set else {}))
    elif as_csv:
        header = list(dict.fromkeys(name for record in records for name in record))  # front ends differ in settings
        write_csv(sys.stdout, [header, *([record.get(name) for name in header] for record in records)])
    else:
        _print_ranking(result)
        _print_trade_off(result.best.open_set)
        _print_scenes(result)
    if report:
        write_private_file(report, render_report(result).encode())
        print_err(f"Wrote {report}.")
    if apply:
        recognizer.configure(**result.best.settings.as_dict())
        print_err(f"{library} now uses {result.best.settings}.")
    if result.dataset.failures:
        raise SystemExit(1)


def _print_ranking(result: Evaluation) -> None:
    best, rows = result.best, []
    print_err(f"{format_count(len(result.dataset.words), 'word')}, {best.queries:,} queries; {result.split}.")
    for score in result.scores:
        row = _format_row_labels(result, score)
        row |= {"accuracy": f"{score.accuracy:.1%}", "95% interval": f"{score.low:.1%}-{score.high:.1%}"}
        if score.seeds > 1:
            row["over seeds"] = f"{score.least:.1%}-{score.most:.1%}"
        row |= {"vs best": score.verdict, "no path": str(score.no_path)}
        if any(other.no_path_pairs for other in result.scores):
            row["pairs with no path"] = f"{score.no_path_pairs:,} of {score.pairs:,}"
        row |= {"cells": f"{score.cells:.0%}", "DTW s": f"{score.seconds:.2f}"}
        if score.open_set:
            row["missed"], row["admitted"] = (
                f"{share:.1%}" for share in score.open_set.get_error_rates(score.settings)
            )
        if isinstance(score.open_set, ClassicOpenSet):
            row["suggested max distance"] = str(score.open_set.suggest_max_distance() or "-")
        rows.append(row)
    _print_rows(rows)
    print_out()
    for line in result.format_settings():
        print_out(line)


def _print_trade_off(open_set: OpenSet | None) -> None:
    if not (open_set and (curve := open_set.compute_curve())):
        return
    name = open_set.parameter
    print_out()
    print_out(f"The best choice at other values of {name}:")
    print_table(
        list(curve[0]), [(point[name], f"{point['missed']:.1%}", f"{point['admitted']:.1%}") for point in curve]
    )
    if isinstance(open_set, ClassicOpenSet) and (limit := open_set.suggest_max_distance()) is not None:
        missed, admitted = open_set.compute_error_rates(limit)
        print_out(f"Suggested: --max-distance {limit:g} ({missed:.1%} missed, {admitted:.1%} admitted).")


def _print_scenes(result: Evaluation) -> None:
    if not result.best.scenes:
        return
    print_out()
    print_out("Simulated scenes, with half the words enrolled:")
    rows = [
        (_format_row_labels(result, score) if len(result.scores) > 1 else {})
        | {"scene": name, "known": f"{scene.spoken.total():,}", "unknown": f"{scene.unknown:,}"}
        | {measure: f"{share:.1%}" for measure, share in scene.compute_rates().items()}
        | {"missed most": scene.format_most_missed()}
        for score in result.scores
        for name, scene in score.scenes.items()
    ]
    _print_rows(rows)


def _format_row_labels(result: Evaluation, score: Score) -> dict[str, str]:
    """Return the cells that identify a row's condition and settings."""
    cells = {
        name: score.format_condition()[name] for name in result.list_swept_conditions()
    } | score.settings.format_columns()
    is_voting = any(other.settings.neighbours > 1 for other in result.scores)
    return cells | ({"neighbours": str(score.settings.neighbours)} if is_voting else {})


def _print_rows(rows: list[dict[str, str]]) -> None:
    print_table(list(rows[0]), [list(row.values()) for row in rows])
