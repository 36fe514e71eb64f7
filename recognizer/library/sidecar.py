"""Owner-only SQLite files beside a library, for recordings that are not among its takes."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from recognizer.errors import LibraryError
from recognizer.library.private_files import OWNER_ONLY

_PRAGMAS = "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"


@contextmanager
def open_sidecar(path: Path, schema: str, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Open one transaction. Until `create` has made the file, an empty in-memory database is used.

    Args:
        schema: Statements that create the missing tables. They run only with `create`, or for the in-memory database.
    """
    try:
        if create:
            path.touch(OWNER_ONLY)
        is_stored = create or (path.exists() and path.stat().st_size > 0)
        with closing(sqlite3.connect(path if is_stored else ":memory:")) as db, db:
            db.executescript(_PRAGMAS)
            if create or not is_stored:
                db.executescript(f"PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE; {schema}")
            yield db
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        raise LibraryError(
            f"Cannot use {path}: {cause}. Check the disk, or delete that file.", kind="storage"
        ) from error
