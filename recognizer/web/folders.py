"""Label the files of a folder that is on the client's disk, by the rules of `Recognizer.enroll_from`."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from recognizer.errors import CorpusError, SettingError
from recognizer.library.corpus import list_audio_files, read_corpus
from recognizer.library.manifest import MANIFEST_NAME, SETTINGS_NAME, Clip
from recognizer.web import schemas


def label_files(name: str, paths: Sequence[str], manifest: bytes | None) -> list[schemas.Label]:
    """Lay the folder out as empty files, and read that. With no other labels, the folder's own name is the word."""
    with tempfile.TemporaryDirectory() as parent:
        for path in paths:
            if manifest is None or path.lower() not in (MANIFEST_NAME, SETTINGS_NAME):  # these would be read
                _create(Path(parent), f"{name}/{path}")
        if manifest is not None:
            _create(Path(parent), f"{name}/{MANIFEST_NAME}").write_bytes(manifest)
        folder = Path(parent, name)
        try:
            clips = _read_clips(folder, has_manifest=manifest is not None)
        except CorpusError as error:
            raise CorpusError(str(error).replace(f"{parent}{os.sep}", ""), kind=error.kind) from error
    exported = manifest is not None and SETTINGS_NAME in paths
    return [
        schemas.Label(
            **vars(replace(clip, exported=exported)),
            path=None if clip.typed else Path(os.path.relpath(str(clip.audio), folder)).as_posix(),
        )
        for clip in clips
    ]


def _read_clips(folder: Path, *, has_manifest: bool) -> tuple[Clip, ...]:
    files, _ = list_audio_files(folder)
    if not (files or has_manifest):
        raise CorpusError(f"There are no audio files in {folder}. Give a folder of takes, or a folder of such folders.")
    try:
        return read_corpus(folder).clips
    except CorpusError:
        if has_manifest or any(file.parent != folder for file in files):
            raise
        return read_corpus(folder.parent).clips


def _create(root: Path, relative: str) -> Path:
    path = root.joinpath(*PurePosixPath(relative).parts)
    if not path.is_relative_to(root) or ".." in path.parts:
        raise SettingError(f"The path {relative!r} leads out of the folder. Give paths within it.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    except (OSError, ValueError) as error:
        raise SettingError(f"The server's system has no such path as {relative!r}. Rename that file.") from error
    return path
