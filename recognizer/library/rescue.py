"""Read all that can be read of a library, which may be damaged. A missing table or column reads as empty."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from recognizer.errors import SettingError
from recognizer.library.dates import normalize_date
from recognizer.library.records import TypedText, clean_name, clean_typed_text
from recognizer.library.store import intact_recording, is_typed_text_intact

_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)


class Label(NamedTuple):
    word: str
    negative: bool
    sensitivity: float | None


class Found(NamedTuple):
    """What is left of a take. `wav` and `typed` are None unless they match its digest."""

    take: int
    label: Label | None
    speaker: str | None
    date: str | None
    wav: bytes | None
    typed: TypedText | None

    @property
    def is_intact(self) -> bool:
        return bool(self.label and (self.wav or self.typed))


def find_takes(db: sqlite3.Connection) -> Iterator[Found]:
    """Yield every take of which there is a trace, by number."""
    labels = {
        word_id: Label(name, bool(negative), sensitivity if isinstance(sensitivity, float) else None)
        for word_id, name, negative, sensitivity in _scan(db, "SELECT id, name, negative, sensitivity FROM words", "id")
        if _is_name(name)
    }
    # One page of the table holds dozens of takes. If it is lost, the indexes still have their words and digests.
    word_ids = dict(_scan(db, "SELECT id, word_id FROM takes INDEXED BY takes_by_word", "word_id"))
    digests = dict(_scan(db, "SELECT id, digest FROM takes INDEXED BY sqlite_autoindex_takes_1", "digest"))
    speakers = {}
    for number, word_id, speaker, digest in _scan(db, "SELECT id, word_id, speaker, digest FROM takes", "id"):
        word_ids.setdefault(number, word_id)
        digests.setdefault(number, digest)
        speakers[number] = speaker if _is_name(speaker) else None
    recorded = {number for (number,) in _scan(db, "SELECT take_id FROM recordings", "take_id")}
    dates = {number: _read_date(date) for number, date in _scan(db, "SELECT id, date FROM takes", "id")}
    typed_rows = _scan(db, "SELECT take_id, word_key, text, language, phonemes FROM typed_texts", "take_id")
    typed_texts = {number: _read_typed_text(digests.get(number), *row) for number, *row in typed_rows}
    for number in sorted(
        number for number in {*word_ids, *digests, *recorded, *typed_texts} if isinstance(number, int)
    ):
        wav = _first(db, "SELECT wav FROM recordings WHERE take_id = ?", number)
        wav = wav if intact_recording(wav, digests.get(number), f"take {number}") else None
        label = labels.get(word_ids.get(number))
        yield Found(number, label, speakers.get(number), dates.get(number), wav, typed_texts.get(number))


def find_settings(db: sqlite3.Connection) -> dict[str, Any]:
    rows = _scan(db, "SELECT name, value FROM settings", "rowid")
    return {name: value for name, value in rows if isinstance(name, str) and isinstance(value, str | int | float)}


def is_whole(db: sqlite3.Connection) -> bool:
    """Tell whether SQLite finds the file's structure whole."""
    return bool(_first(db, "PRAGMA integrity_check(1)") == "ok")


def _scan(db: sqlite3.Connection, query: str, order: str) -> Iterator[Any]:
    """Yield rows up to any damage, and then those from the other end."""
    for direction in ("ASC", "DESC"):
        with suppress(*_UNREADABLE):
            yield from db.execute(f"{query} ORDER BY {order} {direction}")
            return


def _first(db: sqlite3.Connection, query: str, *parameters: object) -> Any:
    with suppress(*_UNREADABLE):
        return next(db.execute(query, parameters), [None])[0]
    return None


def _read_date(date: Any) -> str | None:
    with suppress(SettingError):
        return normalize_date(date) if isinstance(date, str) else None
    return None


def _read_typed_text(digest: object, word_key: object, *columns: Any) -> TypedText | None:
    with suppress(SettingError):
        typed = clean_typed_text(TypedText(*columns))
        return typed if is_typed_text_intact(typed, word_key, digest) else None
    return None


def _is_name(text: Any) -> bool:
    with suppress(SettingError):
        return bool(clean_name(text))
    return False
