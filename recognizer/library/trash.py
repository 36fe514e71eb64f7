"""Deletions that can be undone, stored in an owner-only file beside the library."""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

from recognizer.errors import AudioError, LibraryError
from recognizer.library.lineage import WordReference, create_reference, resolve_reference
from recognizer.library.records import Take, TypedText
from recognizer.library.sidecar import open_sidecar
from recognizer.library.store import Library, TakeContent

MAX_DELETIONS = 100
MAX_BYTES = 200_000_000  # of recordings; the latest deletion is retained whatever its size
MAX_AGE_S = 30 * 24 * 3600

_SCHEMA = """
CREATE TABLE IF NOT EXISTS deletions (
    id INTEGER PRIMARY KEY,
    ticket TEXT NOT NULL UNIQUE,
    deleted_at REAL NOT NULL,
    is_whole_word INTEGER NOT NULL,
    word_reference TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS takes (
    deletion_id INTEGER NOT NULL REFERENCES deletions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    speaker TEXT,
    source TEXT NOT NULL,
    duration_s REAL NOT NULL,
    digest TEXT NOT NULL,
    wav BLOB NOT NULL,
    PRIMARY KEY (deletion_id, number)
);
CREATE TABLE IF NOT EXISTS take_details (
    deletion_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    date TEXT,
    word_key TEXT,
    typed_text TEXT,
    PRIMARY KEY (deletion_id, number),
    FOREIGN KEY (deletion_id, number) REFERENCES takes ON DELETE CASCADE
);
"""
_DELETE_EXCESS = """
DELETE FROM deletions WHERE id IN (
    SELECT id FROM (
        SELECT id, row_number() OVER newest AS rank, sum(size) OVER newest AS total_size
        FROM (
            SELECT id, (SELECT total(length(wav)) FROM takes WHERE deletion_id = id) AS size FROM deletions
        )
        WINDOW newest AS (ORDER BY id DESC)
    )
    WHERE rank > ? OR (rank > 1 AND total_size > ?)
)
"""


class Deletion(NamedTuple):
    """`word` is the word's current name, and `takes` are the numbers that the takes had."""

    ticket: str
    word: str
    takes: list[int]
    is_whole_word: bool


class Restoration(NamedTuple):
    """The new takes, those that the word had already, and the errors of those that stay in the trash."""

    added: list[Take]
    repeated: list[Take]
    errors: list[LibraryError]


class Trash:
    """Deletes takes from `library`, whose file is `library_path`, and restores them exactly as they were stored.

    Where both files are locked, the library is locked first.
    """

    def __init__(self, library: Library, library_path: Path) -> None:
        self._library = library
        self.path = Path(f"{library_path.expanduser()}.deleted")

    def list_deletions(self) -> list[Deletion]:
        """List the deletions that can be undone, latest first."""
        with self._library.reading() as library_db, self._open_database() as db:
            self._delete_expired(db)
            rows = db.execute(
                "SELECT ticket, word_reference, json_group_array(number), is_whole_word"
                " FROM deletions JOIN takes ON deletion_id = id GROUP BY id ORDER BY id DESC"
            ).fetchall()
            return [
                Deletion(
                    ticket,
                    resolve_reference(library_db, _decode_reference(word)).name,
                    json.loads(numbers),
                    bool(passes_integrity_check),
                )
                for ticket, word, numbers, passes_integrity_check in rows
            ]

    def delete_takes(self, takes: list[Take]) -> str:
        """Delete takes of one word: all of them, or none. Return the ticket that `restore_takes` accepts."""
        ticket, library = secrets.token_hex(8), self._library
        library.require_takes()
        try:
            with library.writing() as library_db:
                word = library.get_take(takes[0].take).word
                is_whole_word = len(library.list_takes(word)) == len(takes)
                deletion = [ticket, time.time(), is_whole_word, json.dumps(create_reference(library_db, word))]
                contents = {}
                for take in takes:
                    with suppress(AudioError):  # a damaged take must still be deletable
                        contents[take.take] = library.read_content(take.take)
                with self._open_database() as db:
                    self._update_references(db, library_db)
                library.remove_takes([take.take for take in takes])
                # This commits before the library does, so that a kill between the two loses nothing.
                with self._open_database(create=True) as db:
                    deletion_id = db.execute("INSERT INTO deletions VALUES (NULL, ?, ?, ?, ?)", deletion).lastrowid
                    for number, content in contents.items():
                        _insert_content(db, deletion_id, number, content)
                    db.execute(_DELETE_EXCESS, [MAX_DELETIONS, MAX_BYTES])
        except LibraryError:
            with suppress(LibraryError), self._open_database() as db:
                db.execute("DELETE FROM deletions WHERE ticket = ?", [ticket])
            raise
        return ticket

    def restore_takes(self, ticket: str) -> Restoration:
        """Store the takes again, under new numbers. One that another word now has stays in the trash."""
        with self._open_database() as db:
            self._get_deletion(db, ticket)  # a refusal must not create the library
        with self._library.writing() as library_db, self._open_database(create=True) as db:  # adds any missing table
            deletion_id, reference = self._get_deletion(db, ticket)
            restoration, numbers = self._store_takes(db, deletion_id, self._resolve_target(library_db, reference))
        # The library has committed, so that a kill before this loses nothing.
        with self._library.reading() as library_db, self._open_database() as db:
            deletion = "SELECT id FROM deletions WHERE ticket = ?"
            db.executemany(
                f"DELETE FROM takes WHERE deletion_id = ({deletion}) AND number = ?", [(ticket, n) for n in numbers]
            )
            if restoration.errors:
                db.execute("UPDATE deletions SET is_whole_word = 0 WHERE ticket = ?", [ticket])
            else:
                db.execute("DELETE FROM deletions WHERE ticket = ?", [ticket])
            self._update_references(db, library_db)
        return restoration

    def clear(self) -> None:
        """Erase every deleted recording."""
        with self._open_database() as db:
            db.execute("DELETE FROM deletions")

    def _open_database(self, *, create: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        return open_sidecar(self.path, _SCHEMA, create=create)

    def _get_deletion(self, db: sqlite3.Connection, ticket: str) -> tuple[int, WordReference]:
        row = db.execute(
            "SELECT id, word_reference, EXISTS (SELECT 1 FROM takes WHERE deletion_id = id)"
            " FROM deletions WHERE ticket = ? AND deleted_at > ?",
            [ticket, time.time() - MAX_AGE_S],
        ).fetchone()
        if row is None:
            raise LibraryError(
                "That deletion cannot be undone: it was undone already, or is too old.", kind="not-found"
            )
        if not row[2]:
            raise AudioError("That deletion cannot be undone: the recording was damaged. Record it again.")
        return row[0], _decode_reference(row[1])

    def _resolve_target(self, library_db: sqlite3.Connection, reference: WordReference) -> WordReference:
        resolution = resolve_reference(library_db, reference)
        if resolution.is_name_taken:
            raise LibraryError(
                f"Cannot bring {resolution.name!r} back: another word now has its name. Rename that first."
            )
        self._library.require_role(resolution.name, negative=reference.negative)
        return reference._replace(
            name=resolution.name, sensitivity=None if resolution.exists else reference.sensitivity
        )

    def _store_takes(
        self, db: sqlite3.Connection, deletion_id: int, word: WordReference
    ) -> tuple[Restoration, list[int]]:
        """Also return the former numbers of the takes that are in the library afterwards."""
        restoration, numbers = Restoration([], [], []), []
        for number, content in _read_contents(db, deletion_id):
            try:
                duplicate = self._library.find_duplicate(word.name, content)
            except LibraryError as error:
                restoration.errors.append(error)
                continue
            if duplicate:
                restoration.repeated.append(duplicate)
            else:
                restoration.added.append(
                    self._library.add_take(word.name, content, negative=word.negative, sensitivity=word.sensitivity)
                )
            numbers.append(number)
        if not numbers:
            raise restoration.errors[0]
        return restoration, numbers

    def _update_references(self, db: sqlite3.Connection, library_db: sqlite3.Connection) -> None:
        """Record each word's current name and takes, so that it is found after those that identified it have gone."""
        for deletion_id, word in db.execute("SELECT id, word_reference FROM deletions").fetchall():
            reference = _decode_reference(word)
            if not (resolution := resolve_reference(library_db, reference)).exists:
                continue
            if (current := create_reference(library_db, resolution.name)).negative == reference.negative:
                db.execute("UPDATE deletions SET word_reference = ? WHERE id = ?", [json.dumps(current), deletion_id])

    def _delete_expired(self, db: sqlite3.Connection) -> None:
        expired, cutoff = "FROM deletions WHERE deleted_at <= ?", [time.time() - MAX_AGE_S]
        if db.execute(f"SELECT 1 {expired}", cutoff).fetchone():  # a listing takes no write lock otherwise
            db.execute(f"DELETE {expired}", cutoff)


def _insert_content(db: sqlite3.Connection, deletion_id: int | None, number: int, content: TakeContent) -> None:
    row = [content.speaker, content.source, content.duration_s, content.digest, content.wav or b""]
    db.execute("INSERT INTO takes VALUES (?, ?, ?, ?, ?, ?, ?)", [deletion_id, number, *row])
    details = [content.date, content.word_key, content.typed and json.dumps(astuple(content.typed))]
    db.execute("INSERT INTO take_details VALUES (?, ?, ?, ?, ?)", [deletion_id, number, *details])


def _read_contents(db: sqlite3.Connection, deletion_id: int) -> Iterator[tuple[int, TakeContent]]:
    rows = db.execute(
        "SELECT number, digest, source, date, speaker, duration_s, wav, typed_text, word_key"
        " FROM takes LEFT JOIN take_details USING (deletion_id, number) WHERE deletion_id = ? ORDER BY number",
        [deletion_id],
    )
    for number, digest, source, date, speaker, duration_s, wav, typed_text, word_key in rows:
        typed = TypedText(*json.loads(typed_text)) if typed_text else None
        yield number, TakeContent(digest, source, date, speaker, duration_s, wav or None, typed, word_key)


def _decode_reference(word_reference: str) -> WordReference:
    return WordReference(*json.loads(word_reference))
