"""A stored reference to a word, which still finds it after any program has renamed it."""

import json
import sqlite3
from typing import NamedTuple

from recognizer.library.records import compute_word_key

_MAX_DIGESTS = 32


class WordReference(NamedTuple):
    """A word as it was at one time.

    Attributes:
        row_id: Survives a rename, but SQLite reuses it once the word is deleted.
        digests: Of some of its takes, which tell whether `row_id` is still this word's.
        last_take: The highest take number in the library at that time.
    """

    name: str
    negative: bool
    sensitivity: float | None
    row_id: int
    digests: list[str]
    last_take: int


class Resolution(NamedTuple):
    """A word's current name, or its last one. `is_name_taken` if it has gone and another word was renamed to that."""

    name: str
    exists: bool
    is_name_taken: bool = False


def create_reference(db: sqlite3.Connection, word: str) -> WordReference:
    """Describe a word that is in the library."""
    row_id, name, negative, sensitivity, last_take = db.execute(
        "SELECT id, name, negative, sensitivity, (SELECT max(id) FROM takes) FROM words WHERE key = ?",
        [compute_word_key(word)],
    ).fetchone()
    rows = db.execute("SELECT digest FROM takes WHERE word_id = ? ORDER BY id LIMIT ?", [row_id, _MAX_DIGESTS])
    return WordReference(name, bool(negative), sensitivity, row_id, [digest for (digest,) in rows], last_take)


def resolve_reference(db: sqlite3.Connection, reference: WordReference) -> Resolution:
    """Find the word by its takes; else by its name, since it may have been deleted and recorded again."""
    key = compute_word_key(reference.name)
    if row := db.execute(
        "SELECT name FROM json_each(?) CROSS JOIN takes ON digest = value JOIN words ON words.id = word_id"
        " WHERE (words.id = ? AND takes.id <= ?) OR words.key = ? ORDER BY words.id = ? DESC",
        [json.dumps(reference.digests), reference.row_id, reference.last_take, key, reference.row_id],
    ).fetchone():
        return Resolution(row[0], exists=True)
    name, row_id, first_take = db.execute(
        "SELECT name, words.id, min(takes.id) FROM words JOIN takes ON words.id = word_id WHERE key = ?", [key]
    ).fetchone()
    if first_take is None:
        return Resolution(reference.name, exists=False)
    if row_id != reference.row_id and first_take <= reference.last_take:
        return Resolution(reference.name, exists=False, is_name_taken=True)
    return Resolution(name, exists=True)
