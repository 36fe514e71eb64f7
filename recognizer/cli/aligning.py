"""`align`."""

import math
import os
from itertools import islice
from pathlib import Path
from typing import Any

import click

from recognizer import dtw
from recognizer.cli import options
from recognizer.cli.output import format_count, print_json, print_out
from recognizer.errors import SettingError
from recognizer.features.analysis import PARAMETERS
from recognizer.report.table_text import draw_table, format_moves
lazy from recognizer.audio.decode import read_recording
lazy from recognizer.features.extraction import extract_slices, find_utterance
lazy from recognizer.report.alignment import Side, draw_alignment
lazy from recognizer.report.figures import save_figure
lazy from recognizer.vocabulary.settings import Settings

_MAX_TABLE_SLICES = 16  # in each sequence
_MAX_PATHS = 50


@click.command(context_settings={"ignore_unknown_options": True})  # a list may begin with a minus sign
@click.argument("a")
@click.argument("b")
@click.option("--open-begin", is_flag=True, help="Let the path begin anywhere in B.")
@click.option("--open-end", is_flag=True, help="Let the path end anywhere in B. With both, A is looked for inside B.")
@click.option("--backward", is_flag=True, help="Show the cost to go from each cell, not the cost so far.")
@click.option("--plot", type=options.PATH, metavar="FILE", help="Draw the alignment as PNG, SVG or PDF.")
@options.add_settings_options
@options.add_analysis_options
@options.as_json
def align(
    a: str, b: str, open_begin: bool, open_end: bool, backward: bool, plot: Path | None, as_json: bool, **settings: Any
) -> None:
    """Align two recordings, or two lists of numbers.

    A is the query and B the template. Recordings are compared as a new library would compare them; numbers
    under the rule basic with no window. Cells are counted from 1, and in --json from 0.

    \b
    recognizer align "2 4 6 3" "1 5 4 3" --rule basic
    recognizer align a.wav b.wav --window parallelogram --plot ab.png
    """
    numbers = [_parse_numbers(a), _parse_numbers(b)]
    overrides = {name: value for name, value in settings.items() if value is not None}
    end_options: dict[str, Any] = {"open_begin": open_begin, "open_end": open_end}
    if numbers[0] and numbers[1]:
        if unsupported_names := overrides.keys() & {"features", *PARAMETERS}:
            flag = min(unsupported_names).replace("_", "-")
            raise SettingError(f"--{flag} does not apply to lists of numbers. Omit it, or give two recordings.")
        band_window = Settings().apply_changes({"classic": overrides.pop("classic", None)}).band_window
        if "radius" in overrides:
            overrides.setdefault("window", band_window)
        sides: tuple[Side, Side] = numbers[0], numbers[1]
        alignment = dtw.align(numbers[0], numbers[1], **overrides, **end_options)
    elif numbers[0] or numbers[1]:
        raise SettingError(f"Only one of {a!r} and {b!r} is a list of numbers. Give two lists, or two recordings.")
    else:
        sides, alignment = _align_recordings(a, b, overrides, end_options)

    is_small = max(alignment.shape) <= _MAX_TABLE_SLICES
    table = (alignment.backward if backward else alignment.table) if is_small or backward else None
    paths = list(islice(alignment.paths(), _MAX_PATHS + 1 if is_small else 1))
    if plot:
        save_figure(draw_alignment(alignment, *sides, backward=backward), plot)
    if as_json:
        record: dict[str, Any] = {
            "cost": _convert_inf_to_none(alignment.cost),
            "distance": _convert_inf_to_none(alignment.distance),
            "path": alignment.path,
        }
        if is_small and table is not None:
            record |= {
                "paths": paths[:_MAX_PATHS],
                "table": [list(map(_convert_inf_to_none, row)) for row in table.tolist()],
            }
        print_json(record)
        return
    if is_small and table is not None:
        labels = [values or list(range(1, n + 1)) for values, n in zip(numbers, alignment.shape, strict=True)]
        print_out("Cost to go:" if backward else "Cost so far:")
        click.echo(draw_table(alignment, table, *labels, backward=backward))
    _print_paths(alignment, paths, listed=is_small)


def _parse_numbers(text: str) -> list[float] | None:
    if os.path.exists(text):  # noqa: PTH110 - Path.exists raises on a long list
        return None
    try:
        return [float(item) for item in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        return None


def _align_recordings(
    a: str, b: str, overrides: dict[str, Any], end_options: dict[str, Any]
) -> tuple[tuple[Side, Side], dtw.Alignment]:

    settings = Settings().apply_changes(overrides)
    query, template = (
        find_utterance(settings.front_end, read_recording(options.resolve_input(name))) for name in (a, b)
    )
    first, second = extract_slices(settings.front_end, query), extract_slices(settings.front_end, template)
    return (query, template), dtw.align(first, second, norm=settings.norm, **settings.constraint, **end_options)


def _convert_inf_to_none(value: float) -> float | None:
    return value if value < math.inf else None


def _print_paths(alignment: dtw.Alignment, paths: list[list[tuple[int, int]]], *, listed: bool) -> None:
    rule, (n, m) = alignment.rule, alignment.shape
    if not paths:
        print_out("cost inf")
        verdict = "This heuristic found no path, though one may exist," if rule.heuristic else "No path exists"
        print_out(f"{verdict} between {n} and {m} slices under the rule {rule.name} in this window.")
        return
    print_out(f"cost {alignment.cost:.6g}, distance {alignment.distance:.6g} ({rule.name}, {n} by {m} slices)")
    if listed:
        heading = f"The first {_MAX_PATHS} paths" if len(paths) > _MAX_PATHS else format_count(len(paths), "path")
        print_out(
            f"{heading}, found by a heuristic:" if rule.heuristic else heading.replace("path", "optimal path") + ":"
        )
    for path in paths[:_MAX_PATHS]:
        cells = " ".join(f"({i + 1},{j + 1})" for i, j in path)
        print_out(f"  {format_moves(path):<{n + m - 2}}  {cells}" if listed else f"path {cells}")
