"""Hidden directories in which output is assembled, and the removal of those that a killed process left."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from recognizer.library.private_files import OWNER_ONLY_DIRECTORY

_PREFIX = ".unfinished-"
_PATTERN = _PREFIX + "[a-z0-9_]" * 8  # the names that `tempfile` generates


@contextmanager
def open_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield an empty owner-only directory on the file system of `parent`, which is deleted when the block ends."""
    remove_abandoned_staging(parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as directory, _lock_directory(Path(directory)):
        (content := Path(directory, "content")).mkdir(OWNER_ONLY_DIRECTORY)
        yield content


def remove_abandoned_staging(parent: Path) -> None:
    """Delete the staging directories in `parent` that no running process has locked."""
    for directory in parent.glob(_PATTERN):
        with suppress(sqlite3.Error):  # it is in use, or is another user's
            if not directory.is_symlink():
                with _lock_directory(directory):
                    pass
                shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold SQLite's file lock, which works on every platform and is released when its process dies."""
    with closing(sqlite3.connect(directory / "lock", timeout=0, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
        yield
