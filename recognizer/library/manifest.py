"""CSV manifests, read as spreadsheets save them, and written with formulas escaped."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from recognizer.errors import CorpusError, SettingError
from recognizer.library.dates import normalize_date
from recognizer.library.records import TypedText, clean_name, clean_typed_text, compute_word_key
lazy from recognizer.audio.decode import Audio

MANIFEST_NAME = "manifest.csv"
SETTINGS_NAME = "recognizer-settings.json"
MAX_MANIFEST_BYTES = 50_000_000
_COLUMN_ALIASES = {
    "path": ("path", "filepath", "file", "filename", "audio", "recording"),
    "word": ("word", "label", "phrase", "command"),
    "speaker": ("speaker", "speakerid", "voice"),
    "negative": ("negative",),
    "sensitivity": ("sensitivity",),
    "date": ("enrolledat",),  # a corpus's own "date" column may be in any format
    "text": ("text",),
    "language": ("language",),
    "phonemes": ("phonemes",),
}
_TRUE_VALUES, _FALSE_VALUES = ("1", "1.0", "true", "yes", "y", "x"), ("", "0", "0.0", "false", "no", "n")
_FORMULA = re.compile(r"'*[=+\-@]")


@dataclass(frozen=True)
class Clip:
    """A recording or a typed text, with its label. A `sensitivity` becomes the word's own, unless it has one."""

    word: str
    audio: Audio | None = None
    speaker: str | None = None
    negative: bool = False
    sensitivity: float | None = None
    whole: bool = False  # it is one take, even if it repeats itself
    exported: bool = False  # a library accepted it before, so it is stored without vetting
    date: str | None = None  # of its first enrollment; None is now, or unknown if it was exported
    typed: TypedText | None = None  # in place of `audio`


def read_manifest(path: Path) -> list[Clip]:
    """Read the columns `path` and `word`, and the optional ones. A row with `phonemes` and no path is typed."""
    lines = _read_lines(path)
    start, delimiter, header, columns = _find_header(lines, path)
    rows, clips = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True), []
    sensitivities: dict[str, float] = {}
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and cells != header:
                if any(cells[len(header) :]):
                    raise SettingError(
                        f"It has {len(cells)} cells, and the header has {len(header)}. "
                        f"Put quotes around any {delimiter!r}."
                    )
                clip = _parse_row(
                    {name: "".join(cells[index : index + 1]) for name, index in columns.items()}, path.parent
                )
                if (sensitivity := clip.sensitivity) is not None and sensitivities.setdefault(
                    compute_word_key(clip.word), sensitivity
                ) != sensitivity:
                    raise SettingError(f"An earlier row gives {clip.word!r} another sensitivity. Give a word only one.")
                clips.append(clip)
    except (SettingError, csv.Error) as error:
        raise CorpusError(f"Cannot use line {start + 1 + rows.line_num} of {path}. {error}") from error
    if not clips:
        raise CorpusError(f"The manifest {path} lists no recordings. Add a row for each, under the header.")
    return [replace(clip, sensitivity=sensitivities.get(compute_word_key(clip.word))) for clip in clips]


def read_settings(path: Path) -> dict[str, Any]:
    """Read the settings that an export wrote beside its manifest. A missing file has none."""
    remedy = "Correct it, or delete it to enroll without them."
    try:
        settings = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError, RecursionError) as error:
        raise CorpusError(f"Cannot read the settings in {path}: {error}. {remedy}") from error
    if not isinstance(settings, dict) or any(isinstance(value, list | dict) for value in settings.values()):
        raise CorpusError(f"Cannot use the settings in {path}: they are not a JSON object of single values. {remedy}")
    return settings


def _read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise CorpusError(f"Cannot use {path} as a manifest: it is over 50 MB. Split it, or give a directory.")
        return io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}. Give a directory or a CSV manifest.") from error
    except UnicodeDecodeError as error:
        raise CorpusError(f"Cannot use {path} as a manifest: it is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str], dict[str, int]]:
    for line_index, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            header = [cell.strip() for cell in next(csv.reader([line[:10_000]], delimiter=delimiter))]
            headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]
            present_aliases = {
                name: [alias for alias in aliases if alias in headings] for name, aliases in _COLUMN_ALIASES.items()
            }
            if present_aliases["path"] and present_aliases["word"]:
                chosen = {name: aliases[0] for name, aliases in present_aliases.items() if aliases}
                if duplicates := [heading for heading in chosen.values() if headings.count(heading) > 1]:
                    raise CorpusError(f"The manifest {path} has two columns named {duplicates[0]!r}. Rename one.")
                return line_index, delimiter, header, {name: headings.index(alias) for name, alias in chosen.items()}
    raise CorpusError(f"Found no header in {path}. A manifest needs a row that names the columns 'path' and 'word'.")


def _parse_row(cells: dict[str, str], directory: Path) -> Clip:
    cells = {name: cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for name, cell in cells.items()}
    if not cells["path"] and not cells.get("phonemes"):
        raise SettingError("The path is blank. Fill it in, or the phonemes of a typed take, or delete the row.")
    negative = cells.get("negative", "").casefold()
    if negative not in _TRUE_VALUES + _FALSE_VALUES:
        raise SettingError(f"The column 'negative' holds {negative!r}. Write yes or no.")
    clip = Clip(
        clean_name(cells["word"]),
        negative=negative in _TRUE_VALUES,
        sensitivity=_parse_sensitivity(cells.get("sensitivity")),
        date=normalize_date(cells["date"]) if cells.get("date") else None,
    )
    if not cells["path"]:
        typed = TypedText(cells.get("text") or clip.word, cells.get("language", ""), cells["phonemes"])
        return replace(clip, typed=clean_typed_text(typed))
    path = directory / cells["path"]
    if "\\" in cells["path"] and not os.path.exists(path):  # noqa: PTH110 - Path.exists can raise
        path = directory / cells["path"].replace("\\", "/")  # written on Windows
    return replace(clip, audio=path, speaker=clean_name(cells["speaker"], "speaker") if cells.get("speaker") else None)


def _parse_sensitivity(cell: str | None) -> float | None:
    if not cell:
        return None
    with suppress(ValueError):
        if 0 <= (sensitivity := float(cell.replace(",", "."))) <= 1:
            return sensitivity
    raise SettingError(f"The column 'sensitivity' holds {cell!r}. Write a number from 0 to 1, or leave it blank.")


def write_csv(file: IO[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows, with an apostrophe before any text that a spreadsheet would evaluate as a formula."""
    csv.writer(file, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
