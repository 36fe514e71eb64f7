"""Exports a library's takes to a directory that can be enrolled again."""

import io
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import astuple
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from recognizer.errors import IncompleteExportError, LibraryError
from recognizer.library.manifest import MANIFEST_NAME, SETTINGS_NAME, write_csv
from recognizer.library.private_files import OWNER_ONLY_DIRECTORY, write_private_file
from recognizer.library.rescue import RescuedTake, find_settings, find_takes, passes_integrity_check
from recognizer.library.staging import open_staging_directory, remove_abandoned_staging
from recognizer.library.store import Library

_UNLABELLED_DIRECTORY = "_unlabelled_"
_UNSAFE_NAME_PARTS = re.compile(
    r'[<>:"/\\|?*]|^[-=+@.]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)|__MACOSX$)', re.IGNORECASE
)
_MAX_NAME_BYTES = 120
_COLUMNS = "path word speaker take negative sensitivity enrolled_at text language phonemes".split()


class Export(NamedTuple):
    """The WAV files that were written, and the number of takes, which includes the typed ones."""

    files: list[Path]
    take_count: int


def export_library(library: Library, output_directory: Path) -> list[Path]:
    """Call `write_export`, and return the WAV files."""
    return write_export(library, output_directory).files


def write_export(library: Library, output_directory: Path) -> Export:
    """Write a subdirectory of WAV files for each word, a manifest and the settings. A typed take is a manifest row.

    Raises:
        IncompleteExportError: The library is damaged. All its intact takes have been written.
    """
    library.require_file()
    with library.reading_unmigrated() as db:
        is_intact, takes = passes_integrity_check(db), find_takes(db)
        if not (first_take := next(takes, None)):
            cause = "it has no takes. Enroll some first" if is_intact else "it is too damaged to read. Restore a backup"
            raise LibraryError(f"Cannot export {library.label}: {cause}.")
        try:
            remove_abandoned_staging(output_directory)
            if output_directory.exists() and any(output_directory.iterdir()):
                raise LibraryError(
                    f"Cannot export to {output_directory}: it is not empty. Choose a new or empty directory."
                )
            output_directory.mkdir(OWNER_ONLY_DIRECTORY, parents=True, exist_ok=True)
            # Staged until complete. The manifest is moved first, so that the import of a partial export fails.
            with open_staging_directory(output_directory) as staging, ExitStack() as rollback:
                names, faults = _write_files(chain([first_take], takes), find_settings(db), staging)
                for entry in sorted(staging.iterdir(), key=Path.is_dir):
                    rollback.callback(entry.rename(output_directory / entry.name).rename, entry)
                rollback.pop_all()
        except OSError as error:
            raise LibraryError(
                f"Cannot export to {output_directory}: {error.strerror}. Choose another directory."
            ) from error
    files = [output_directory / name for name in names if name]
    if faults or not is_intact:
        raise IncompleteExportError.from_faults(library.label, output_directory, files, faults, len(names))
    return Export(files, len(names))


def _write_files(
    takes: Iterable[RescuedTake], settings: Mapping[str, Any], directory: Path
) -> tuple[list[str], list[str]]:
    """Return the path of each row of the manifest, blank for a typed take, and the fault of each other take."""
    rows: list[tuple[Any, ...]] = []
    faults, directory_names, used_names = [], dict[str, str](), {MANIFEST_NAME, SETTINGS_NAME, _UNLABELLED_DIRECTORY}
    for take in takes:
        number, label, speaker, date, wav, typed = take
        if label and take.is_intact:
            name = ""
            if wav:
                if label.word not in directory_names:
                    directory_names[label.word] = _create_directory_name(label.word, used_names)
                name = f"{directory_names[label.word]}/{number}.wav"
                write_private_file(directory / name, wav)
            negative, typed_cells = "yes" if label.negative else "", astuple(typed) if typed else [""] * 3
            rows.append((name, label.word, speaker, number, negative, label.sensitivity, date, *typed_cells))
        else:
            faults.append(_describe_fault(take))
            if wav:
                write_private_file(directory / _UNLABELLED_DIRECTORY / f"{number}.wav", wav)
    rows.sort(key=lambda row: row[1].lower())
    manifest = io.StringIO()
    write_csv(manifest, [_COLUMNS, *rows])
    # With the byte order mark, Excel decodes the file as UTF-8.
    write_private_file(directory / MANIFEST_NAME, manifest.getvalue().encode("utf-8-sig"))
    write_private_file(directory / SETTINGS_NAME, f"{json.dumps(settings, indent=2)}\n".encode())
    return [row[0] for row in rows], faults


def _describe_fault(take: RescuedTake) -> str:
    if take.wav:
        return (
            f"Take {take.take} has lost its word. Its recording is in {_UNLABELLED_DIRECTORY}, and not in the manifest."
        )
    if typed := take.typed:
        return (
            f"Take {take.take} has lost its word. It was typed as {typed.text!r} ({typed.language}: {typed.phonemes})."
        )
    word = f" of {take.label.word!r}" if take.label else ""
    return f"Take {take.take}{word} is damaged, and was left out."


def _create_directory_name(word: str, used_names: set[str]) -> str:
    """Return a name that is valid on every file system and is not in `used_names`, and add it there."""
    name = _UNSAFE_NAME_PARTS.sub("_", word.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip())
    unique_name, count = name, 1
    while unique_name.casefold() in used_names:
        count += 1
        unique_name = f"{name} ({count})"
    used_names.add(unique_name.casefold())
    return unique_name
