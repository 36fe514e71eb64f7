"""Verified copies of a library, made and restored while it may be in use."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

from recognizer.errors import DamagedLibraryError, LibraryError
from recognizer.library.private_files import OWNER_ONLY
from recognizer.library.rescue import find_takes, passes_integrity_check
from recognizer.library.staging import open_staging_directory
from recognizer.library.store import Library

_PAGES_PER_STEP = 1024
_MAX_LISTED_TAKES = 10


class _CopyError(Exception):
    """Writing a copy failed. As an `sqlite3.Error`, the open library would report it as its own failure."""


def write_backup(library: Library, path: Path) -> None:
    """Copy a library, in its own format, to a new file that appears only once it is complete and verified."""
    exists_error = LibraryError(f"Cannot back up to {path}: it exists already. Name a new file.")
    if os.path.lexists(path):
        raise exists_error
    if os.path.lexists(journal := _get_journal_path(path)):
        raise LibraryError(
            f"Cannot back up to {path}: {journal} belongs to the file that had this name, which is damaged without it. "
            "Move that file back, or name another. To replace a library, use `recognizer restore`."
        )
    library.require_file()
    with _translate_errors(f"back up to {path}"), _stage_verified_copy(library, path.parent) as copy:
        try:
            _publish_file(copy, path)
        except FileExistsError:
            raise exists_error from None


def restore_backup(library: Library, backup_path: Path) -> Path | None:
    """Replace a library's content with a backup's. Return the path of the old library, or None if there was none."""
    action = f"restore {library.label} from {backup_path}"
    if library.location is None:
        raise LibraryError(f"Cannot {action}: it is in memory. Open the backup with Recognizer(path).")
    path = Path(os.path.realpath(library.location))
    with _translate_errors(action), closing(Library(backup_path)) as source:
        if not backup_path.is_file():
            raise LibraryError(f"Cannot {action}: there is no such file. Name one that `recognizer backup` wrote.")
        if path.exists() and (not path.is_file() or path.samefile(backup_path)):
            raise LibraryError(f"Cannot {action}: {path} is the backup itself, or is not a file. Check --library.")
        with _stage_verified_copy(source, path.parent) as copy, ExitStack() as stack:
            previous_path = _find_unused_path(path)
            if (connection := _lock_if_readable(library, stack)) is None:
                return _replace_unreadable_file(path, copy, previous_path)
            _copy_to_file(connection, previous_copy := copy.with_name("previous"))
            _publish_file(previous_copy, previous_path)
            # One transaction of the library's own file: its mode, its links and other processes' locks stay valid.
            with closing(sqlite3.connect(copy)) as restored:
                _copy_pages(restored, connection)
            return previous_path


def _lock_if_readable(library: Library, stack: ExitStack) -> sqlite3.Connection | None:
    """Lock the library until `stack` closes, which also rolls back its journal. None if SQLite cannot read it."""
    try:
        return stack.enter_context(library.locking_exclusively()) if library.exists() else None
    except DamagedLibraryError:
        return None


def _replace_unreadable_file(path: Path, copy: Path, previous_path: Path) -> Path | None:
    """Move a damaged or missing library aside together with its journal, and put `copy` at its path."""
    for source, target in ((path, previous_path), (_get_journal_path(path), _get_journal_path(previous_path))):
        if source.exists():
            _publish_file(source, target)
    _publish_file(copy, path)
    return previous_path if previous_path.exists() else None


@contextmanager
def _stage_verified_copy(library: Library, directory: Path) -> Iterator[Path]:
    """Yield a temporary copy in `directory` whose structure and takes are intact. The source is not migrated."""
    directory.mkdir(parents=True, exist_ok=True)
    with open_staging_directory(directory) as staging:
        with library.reading_unmigrated() as source:
            if not _has_takes(source):
                raise LibraryError(f"Cannot copy {library.label}: it has no takes. Check the path.", kind="empty")
            _copy_to_file(source, copy := staging / "copy")
        with closing(sqlite3.connect(copy)) as connection:
            _verify_copy(connection, library)
        yield copy


def _has_takes(connection: sqlite3.Connection) -> bool:
    return all(connection.execute(f"SELECT 1 FROM {table}").fetchone() for table in ("sqlite_master", "takes"))


def _verify_copy(connection: sqlite3.Connection, library: Library) -> None:
    if not passes_integrity_check(connection):
        raise library.create_damaged_error()
    if damaged_numbers := [str(take.take) for take in find_takes(connection) if not take.is_intact]:
        listed = ", ".join(damaged_numbers[:_MAX_LISTED_TAKES]) + ", and more" * (
            len(damaged_numbers) > _MAX_LISTED_TAKES
        )
        subject = f"takes {listed} are" if len(damaged_numbers) > 1 else f"take {listed} is"
        raise LibraryError(
            f"Cannot copy {library.label}: {subject} damaged. "
            "Use `recognizer remove --take N` on that library, or rescue its other takes with `recognizer export`.",
            kind="damaged",
        )


def _copy_to_file(source: sqlite3.Connection, path: Path) -> None:
    path.touch(OWNER_ONLY)
    with closing(sqlite3.connect(path)) as target:
        _copy_pages(source, target)


def _copy_pages(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    try:
        # The callback returns control to Python between steps, so that signal handlers run.
        source.backup(target, pages=_PAGES_PER_STEP, progress=lambda *_: None)
    except sqlite3.OperationalError as error:
        raise _CopyError(str(error)) from error


def _publish_file(source: Path, target: Path) -> None:
    """Rename a file, or raise `FileExistsError`. A hard link would do that in one call, but FAT has none."""
    target.touch(OWNER_ONLY, exist_ok=False)
    source.replace(target)


def _find_unused_path(path: Path) -> Path:
    candidates = (path.with_name(f"{path.name}.before-restore-{number}") for number in count(1))
    return next(
        candidate
        for candidate in candidates
        if not any(map(os.path.lexists, (candidate, _get_journal_path(candidate))))
    )


def _get_journal_path(path: Path) -> Path:
    return Path(f"{path}-journal")


@contextmanager
def _translate_errors(action: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, _CopyError) as error:
        cause = getattr(error, "strerror", error)
        raise LibraryError(
            f"Cannot {action}: {cause}. Check the path, its permissions and the disk's free space.", kind="storage"
        ) from error
