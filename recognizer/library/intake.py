"""Stores a batch of analysed recordings or typed texts atomically, without duplicates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from recognizer.errors import EnrollmentError, Failure, LibraryError, SettingError
from recognizer.library.cache import Array, CacheKey, store_slices
from recognizer.library.dates import get_current_date, normalize_date
from recognizer.library.manifest import Clip
from recognizer.library.records import (
    Take,
    TypedText,
    clean_name,
    clean_typed_text,
    compute_typed_digest,
    compute_word_key,
)
from recognizer.library.store import Library, TakeContent


@dataclass(frozen=True)
class Enrollment:
    """The result of an enrollment: the new takes, the takes that existed already, and the refused inputs.

    `skipped` counts a directory's files that were hidden, not audio, or had no label or no row in its manifest.
    """

    added: tuple[Take, ...]
    repeated: tuple[Take, ...]
    failed: tuple[Failure, ...]
    skipped: int = 0


class PreparedRecording(NamedTuple):
    """A recording that is ready to be stored."""

    source: str
    duration_s: float
    digest: str
    wav: bytes
    slices: Array


def store_recordings(
    library: Library,
    key: CacheKey,
    prepared: Sequence[tuple[Clip, PreparedRecording]],
    failures: Sequence[Failure],
    *,
    skip_bad: bool,
) -> Enrollment:
    """Store recordings with their slices. `failures` are those of the batch that could not be analysed."""
    contents = [(clip, _create_recorded_content(clip, item)) for clip, item in prepared]
    with library.writing():
        existing = {item.digest for _, item in prepared if library.find_take_by_digest(item.digest)}
        enrollment = _store_contents(library, contents, failures, skip_bad=skip_bad)
        store_slices(library, key, {item.digest: item.slices for _, item in prepared if item.digest not in existing})
    return enrollment


def store_typed(
    library: Library, items: Iterable[tuple[str, TypedText, bool] | Clip], *, skip_bad: bool = False
) -> Enrollment:
    """Store typed takes in one transaction, with no slices.

    Args:
        items: Each a word, its text and whether it is a sound to refuse; or a manifest's clip that has `typed` set.
        skip_bad: Whether to store the other items if some are refused, rather than raise `EnrollmentError`.
    """
    contents, failures = [], []
    for item in items:
        clip = item if isinstance(item, Clip) else Clip(item[0], typed=item[1], negative=item[2])
        try:
            contents.append((clip, _create_typed_content(clip)))
        except SettingError as error:
            failures.append(Failure(str(clip.word), error))
    if failures and not (skip_bad and contents):  # a refusal must not create the file
        raise EnrollmentError.from_failures(failures)
    if not contents:
        return Enrollment((), (), ())
    with library.writing():
        return _store_contents(library, contents, failures, skip_bad=skip_bad)


def _store_contents(
    library: Library,
    contents: Sequence[tuple[Clip, TakeContent]],
    failures: Sequence[Failure],
    *,
    skip_bad: bool,
) -> Enrollment:
    added, repeated, failed = [], [], list(failures)
    for clip, content in contents:
        try:
            library.require_role(clip.word, negative=clip.negative)
            if duplicate := library.find_duplicate(clip.word, content):
                repeated.append(duplicate)
            else:
                # A library may be shared, and the names of the source's directories are private.
                stored = content if content.typed else content._replace(source=PurePath(content.source).name)
                added.append(library.add_take(clip.word, stored, negative=clip.negative, sensitivity=clip.sensitivity))
        except LibraryError as error:
            if error.kind == "storage":  # it concerns the library, not this take
                raise
            failed.append(Failure(content.source, error))
    if failed and not skip_bad:
        raise EnrollmentError.from_failures(failed)
    return Enrollment(tuple(added), tuple(repeated), tuple(failed))


def _create_recorded_content(clip: Clip, item: PreparedRecording) -> TakeContent:
    speaker = clean_name(clip.speaker, "speaker") if clip.speaker else None
    return TakeContent(item.digest, item.source, _choose_date(clip), speaker, item.duration_s, item.wav)


def _create_typed_content(clip: Clip) -> TakeContent:
    if clip.typed is None:
        raise SettingError(f"The clip of {clip.word!r} has typed=None. Give a TypedText, or enroll it as a recording.")
    typed, word_key = clean_typed_text(clip.typed), compute_word_key(clip.word)
    digest = compute_typed_digest(word_key, typed)
    return TakeContent(digest, typed.text, _choose_date(clip), typed=typed, word_key=word_key)


def _choose_date(clip: Clip) -> str | None:
    if clip.date:
        return normalize_date(clip.date)
    return None if clip.exported else get_current_date()
