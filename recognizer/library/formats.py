"""The schema of a library, and the migrations from older formats."""

import sqlite3

from recognizer.library.records import compute_word_key

APPLICATION_ID = int.from_bytes(b"RCGZ")

_FORMAT_1_SCHEMA = """
CREATE TABLE words (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    negative INTEGER NOT NULL,
    sensitivity REAL
);
CREATE TABLE takes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    word_id INTEGER NOT NULL REFERENCES words ON DELETE CASCADE,
    speaker TEXT,
    source TEXT NOT NULL,
    duration_s REAL NOT NULL,
    digest TEXT NOT NULL UNIQUE
);
CREATE INDEX takes_by_word ON takes (word_id);
CREATE TABLE recordings (
    take_id INTEGER PRIMARY KEY REFERENCES takes ON DELETE CASCADE,
    wav BLOB NOT NULL
);
CREATE TABLE cached_slices (
    take_id INTEGER NOT NULL REFERENCES takes ON DELETE CASCADE,
    front_end TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    n_slices INTEGER NOT NULL,
    n_values INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    slices BLOB NOT NULL,
    PRIMARY KEY (take_id, front_end)
);
CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL)
"""


def _recompute_word_keys(db: sqlite3.Connection) -> None:
    """Format 1 case-folded its keys, which merged "Maße" and "Masse"."""
    words = db.execute("SELECT name, id FROM words").fetchall()
    db.executemany(
        "UPDATE words SET key = ? WHERE id = ?", [(compute_word_key(name), word_id) for name, word_id in words]
    )


_TYPED_TEXTS_SCHEMA = """
CREATE TABLE typed_texts (
    take_id INTEGER PRIMARY KEY REFERENCES takes ON DELETE CASCADE,
    word_key TEXT NOT NULL,
    text TEXT NOT NULL,
    language TEXT NOT NULL,
    phonemes TEXT NOT NULL
)
"""


def _add_dates_and_typed_texts(db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE takes ADD COLUMN date TEXT")
    db.execute(_TYPED_TEXTS_SCHEMA)


# Each step converts a library from the format that is its key to the next. A new format adds a step.
_MIGRATIONS = {1: _recompute_word_keys, 2: _add_dates_and_typed_texts}
FORMAT_VERSION = max(_MIGRATIONS) + 1


def create_tables(db: sqlite3.Connection) -> None:
    """Create the tables of an empty library, within the caller's transaction."""
    for statement in _FORMAT_1_SCHEMA.split(";"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    _apply_migrations(db, 1)


def migrate_library(db: sqlite3.Connection) -> None:
    """Migrate a library to the current format, in one transaction of its own."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        (version,) = db.execute("PRAGMA user_version").fetchone()  # another process may have migrated it already
        _apply_migrations(db, version)


def _apply_migrations(db: sqlite3.Connection, first_version: int) -> None:
    for version in range(first_version, FORMAT_VERSION):
        _MIGRATIONS[version](db)
        db.execute(f"PRAGMA user_version = {version + 1}")
