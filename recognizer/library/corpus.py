"""Labelled recordings on disk: a directory for each word, a manifest, or file names that match a pattern."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from recognizer.errors import CorpusError, SettingError
from recognizer.library.layouts import compile_layout, label_by_known_layouts, label_by_layout
from recognizer.library.manifest import MANIFEST_NAME, SETTINGS_NAME, Clip, read_manifest, read_settings

AUDIO_SUFFIXES = frozenset(
    ".3g2 .3ga .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .awb .caf .flac .gsm .m4a .m4b .m4v .mka .mkv .mov .mp2 "
    ".mp3 .mp4 .oga .ogg .opus .rf64 .snd .sph .spx .w64 .wav .wave .weba .webm .wma .wv".split()
)

_EXCLUDED_DIRECTORIES = frozenset({"_background_noise_", "_silence_", "_unknown_"})  # in Speech Commands


@dataclass(frozen=True)
class Corpus:
    """Labelled clips.

    Attributes:
        skipped: The number of other files, which were hidden, not audio, or had no label.
        unlisted: The number of those that are audio files that the manifest does not list.
        settings: Those of the library that it was exported from, if it was.
    """

    clips: tuple[Clip, ...]
    skipped: int = 0
    unlisted: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)


def list_audio_files(directory: Path) -> tuple[list[Path], int]:
    """Return the audio files below a directory, in natural order, and the number of other files."""
    entries = list(_walk_directory(directory, {directory.resolve()}))
    files = [path for path in entries if path and path.suffix.lower() in AUDIO_SUFFIXES]
    return files, len(entries) - len(files)


def _walk_directory(directory: Path, visited: set[Path]) -> Iterator[Path | None]:
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: _get_natural_sort_key(entry.name))
    except OSError as error:
        raise CorpusError(f"Cannot list {directory}: {error.strerror}. Check the path and its permissions.") from error
    for entry in entries:
        path = Path(entry.path)
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            yield None
        elif not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir can raise
            # Reading a pipe or a device could block indefinitely. A broken link is yielded, to be reported.
            yield path if os.path.isfile(path) or not os.path.exists(path) else None  # noqa: PTH110, PTH113
        elif (target := path.resolve()) not in visited:  # links can form a cycle
            yield from _walk_directory(path, visited | {target})


def _get_natural_sort_key(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def read_corpus(source: str | os.PathLike[str], *, pattern: str | None = None) -> Corpus:
    """Label the recordings of a corpus.

    Args:
        source: A CSV manifest, or a directory with one subdirectory for each word. If the directory has a
            `manifest.csv`, only that is used.
        pattern: Labels a directory's files by their names instead, such as "{word}_{speaker}_{take}.wav".
    """
    source = Path(source)
    if not source.is_dir():
        if pattern:
            raise SettingError(
                f"The pattern {pattern!r} needs a directory, and {source} is not one. Omit it to read a manifest."
            )
        return _read_manifest_corpus(source)
    files, skipped = list_audio_files(source)
    if not pattern and (manifest := _find_manifest(source)):
        return _read_directory_manifest(manifest, files, skipped)
    paths = {path: path.relative_to(source) for path in files}
    names = {path: name.as_posix() for path, name in paths.items() if _EXCLUDED_DIRECTORIES.isdisjoint(name.parts)}
    if pattern:
        clips = label_by_layout(names, compile_layout(pattern))
    else:
        for directory in sorted({directory for name in paths.values() for directory in name.parents}):
            if manifest := _find_manifest(source / directory):  # its words would all be named after the directory
                raise CorpusError(
                    f"Cannot label {source} by its subdirectories, since it contains {manifest}. Give that instead."
                )
        clips = label_by_known_layouts(names)
    if not clips:
        cause = f"no file name matches {pattern!r}" if pattern else "it has no subdirectory with audio files"
        raise CorpusError(
            f"Found no labelled recordings in {source}: {cause}. "
            "Use one subdirectory for each word, a CSV manifest, or a --pattern such as '{word}_{speaker}_{take}.wav'."
        )
    return Corpus(tuple(clips), skipped + len(files) - len(clips))


def _find_manifest(directory: Path) -> Path | None:
    return max((path for path in directory.iterdir() if path.name.lower() == MANIFEST_NAME), default=None)


def _read_manifest_corpus(manifest: Path) -> Corpus:
    """A settings file beside the manifest marks an export."""
    clips, settings_path = read_manifest(manifest), manifest.with_name(SETTINGS_NAME)
    exported = settings_path.is_file()
    return Corpus(tuple(replace(clip, exported=exported) for clip in clips), settings=read_settings(settings_path))


def _read_directory_manifest(manifest: Path, files: list[Path], skipped: int) -> Corpus:
    corpus = _read_manifest_corpus(manifest)
    listed = {os.path.realpath(str(c.audio)) for c in corpus.clips if not c.typed and "\0" not in str(c.audio)}
    unlisted = sum(os.path.realpath(path) not in listed for path in files)
    metadata_file_count = 1 + manifest.with_name(SETTINGS_NAME).exists()
    return replace(corpus, skipped=skipped - metadata_file_count + unlisted, unlisted=unlisted)
