"""Words, takes and settings in the library file."""

import difflib
import sqlite3
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from recognizer.errors import AudioError, LibraryError, NoWordsError
from recognizer.library.database import Database
from recognizer.library.dates import DateLike, normalize_date
from recognizer.library.integrity import decode_verified_recording, is_typed_text_intact
from recognizer.library.records import Take, TypedText, Word, clean_name, compute_word_key
lazy from recognizer.audio.recording import Recording

_SELECT_TAKES = """
SELECT takes.id, name, speaker, source, duration_s, date, text, language, phonemes
FROM takes JOIN words ON words.id = word_id LEFT JOIN typed_texts ON take_id = takes.id
"""
_HAS_TAKES = "EXISTS (SELECT 1 FROM takes WHERE word_id = words.id)"  # see `Library.move`
_MAX_INTEGER = 2**63 - 1


class TakeContent(NamedTuple):
    """All that is stored of a take, except its word and its number. It has either `wav`, or `typed` and `word_key`."""

    digest: str
    source: str
    date: str | None
    speaker: str | None = None
    duration_s: float = 0.0
    wav: bytes | None = None
    typed: TypedText | None = None
    word_key: str | None = None


class Library(Database):
    """Each method is one transaction, or part of the caller's."""

    def list_words(self) -> list[Word]:
        with self.reading() as db:
            rows = db.execute(
                "SELECT name, count(*), negative, sensitivity, count(take_id) FROM words"
                " JOIN takes ON words.id = word_id LEFT JOIN typed_texts ON take_id = takes.id"
                " GROUP BY words.id ORDER BY key"
            ).fetchall()
        return [
            Word(name, take_count, bool(negative), sensitivity, typed=typed_count)
            for name, take_count, negative, sensitivity, typed_count in rows
        ]

    def list_takes(self, word: str | None = None) -> list[Take]:
        with self.reading() as db:
            if word is None:
                return _query_takes(db, "ORDER BY key, takes.id")
            return _query_takes(db, "WHERE word_id = ? ORDER BY takes.id", self._get_word_id(db, word))

    def get_digests(self) -> dict[int, str]:
        """Return the digest of every take by its number, grouped by word in the order of `words`.

        Key derived data by digest: after a backup is restored, a number can refer to another take.
        """
        with self.reading() as db:
            return dict(
                db.execute("SELECT takes.id, digest FROM words JOIN takes ON words.id = word_id ORDER BY key, takes.id")
            )

    def get_take(self, number: int) -> Take:
        with self.reading() as db:
            takes = _query_takes(db, "WHERE takes.id = ?", max(0, min(number, _MAX_INTEGER)))
        if not takes:
            message = f"There is no take {number} in {self.label}. `recognizer words --takes` lists them."
            raise LibraryError(message, kind="not-found")
        return takes[0]

    def find_take_by_digest(self, digest: str) -> Take | None:
        with self.reading() as db:
            return next(iter(_query_takes(db, "WHERE digest = ?", digest)), None)

    def find_duplicate(self, word: str, content: TakeContent) -> Take | None:
        """Return the take of `word` that has this recording or pronunciation, if any.

        Raises:
            LibraryError: A take of another word has this digest.
        """
        if typed := content.typed:  # the digest alone would miss a take that was typed under the word's former name
            with self.reading() as db:
                condition = "WHERE key = ? AND language = ? AND phonemes = ? ORDER BY digest = ? DESC"
                if takes := _query_takes(
                    db, condition, compute_word_key(word), typed.language, typed.phonemes, content.digest
                ):
                    return takes[0]
        duplicate = self.find_take_by_digest(content.digest)
        if duplicate is None or compute_word_key(duplicate.word) == compute_word_key(word):
            return duplicate
        if typed:
            raise LibraryError(
                f"Cannot type {typed.text!r} as {word!r}: it was typed already, and is now take {duplicate.take} of "
                f"{duplicate.word!r}. Move that take back with `recognizer move`, or remove it."
            )
        raise LibraryError(
            f"Cannot enroll {content.source} as {word!r}: it is the same recording as {duplicate.source}, "
            f"a take of {duplicate.word!r}. Remove the one that is wrong."
        )

    def read_recording(self, number: int) -> Recording:
        with self.reading() as db:
            if (take := self.get_take(number)).typed:
                raise LibraryError(
                    f"Take {number} of {take.word!r} was typed, so it has no recording. "
                    "Use a recorded take, or add one with `recognizer record`.",
                    kind="typed",
                )
            query = "SELECT wav, digest FROM takes LEFT JOIN recordings ON id = take_id WHERE id = ?"
            wav, digest = db.execute(query, [number]).fetchone()
        if recording := decode_verified_recording(wav, digest, f"take {number}"):
            return recording
        raise self._create_damaged_take_error(number)

    def get_typed_text(self, number: int) -> TypedText:
        """Return a typed take's text and pronunciation, verified against its digest."""
        with self.reading():
            if (take := self.get_take(number)).typed:
                self.read_content(number)
                return take.typed
        raise LibraryError(
            f"Take {number} of {take.word!r} was recorded, so it has no typed text. Use a typed take.", kind="recorded"
        )

    def read_content(self, number: int) -> TakeContent:
        """Return what `add` needs to store a take again, verified against its digest."""
        with self.reading() as db:
            take = self.get_take(number)
            query = "SELECT digest, word_key FROM takes LEFT JOIN typed_texts ON id = take_id WHERE id = ?"
            digest, word_key = db.execute(query, [number]).fetchone()
            if take.typed and not is_typed_text_intact(take.typed, word_key, digest):
                raise self._create_damaged_take_error(number)
            wav = None if take.typed else self.read_recording(number).to_wav()
        return TakeContent(digest, take.source, take.date, take.speaker, take.duration, wav, take.typed, word_key)

    def add_take(self, word: str, content: TakeContent, *, negative: bool, sensitivity: float | None = None) -> Take:
        """Store a take, and its word if that is new. A word that has its own sensitivity keeps it."""
        with self.writing() as db:
            self._delete_word_without_takes(db, word)
            self.require_role(word, negative=negative)
            word_id = self._find_or_add_word(db, word, negative=negative)
            db.execute("UPDATE words SET sensitivity = ifnull(sensitivity, ?) WHERE id = ?", [sensitivity, word_id])
            number = db.execute(
                "INSERT INTO takes (word_id, speaker, source, duration_s, digest, date) VALUES (?, ?, ?, ?, ?, ?)",
                [word_id, content.speaker, content.source, content.duration_s, content.digest, content.date],
            ).lastrowid
            if typed := content.typed:
                row = [number, content.word_key, typed.text, typed.language, typed.phonemes]
                db.execute("INSERT INTO typed_texts VALUES (?, ?, ?, ?, ?)", row)
            else:
                db.execute("INSERT INTO recordings VALUES (?, ?)", [number, content.wav])
            return self.get_take(number or 0)

    def move_take(self, number: int, word: str) -> Take:
        """Assign a take to another word, such that moving it back restores the library.

        A new word has the role of the old one, and with its last take also its sensitivity. A word whose last take
        joins an existing word keeps its row, with no takes, if that holds a sensitivity or a role that would be lost.
        """
        self.get_take(number)  # a refusal must not create the file
        with self.writing() as db:
            old_id = self._get_word_id(db, self.get_take(number).word)
            settings_query = "SELECT negative, sensitivity FROM words WHERE id = ?"
            negative, sensitivity = db.execute(settings_query, [old_id]).fetchone()
            is_last = db.execute("SELECT count(*) FROM takes WHERE word_id = ?", [old_id]).fetchone() == (1,)
            is_new = not db.execute("SELECT 1 FROM words WHERE key = ?", [compute_word_key(word)]).fetchone()
            new_id = self._find_or_add_word(db, word, negative=negative, sensitivity=sensitivity if is_last else None)
            db.execute("UPDATE takes SET word_id = ? WHERE id = ?", [new_id, number])
            if is_new or (sensitivity is None and db.execute(settings_query, [new_id]).fetchone() == (negative, None)):
                db.execute(f"DELETE FROM words WHERE id = ? AND NOT {_HAS_TAKES}", [old_id])
            return self.get_take(number)

    def remove_word(self, word: str, numbers: Iterable[int] | None = None) -> list[Take]:
        """Delete a word, or these takes of it."""
        self.list_takes(word)  # a refusal must not create the file
        with self.writing():
            word_numbers = [take.take for take in self.list_takes(word)]
            numbers = word_numbers if numbers is None else list(numbers)
            if unknown_numbers := set(numbers).difference(word_numbers):
                listed = ", ".join(map(str, word_numbers[:20]))
                raise LibraryError(
                    f"{word!r} has no take {min(unknown_numbers)}. Its takes are {listed}.", kind="not-found"
                )
            return self.remove_takes(numbers)

    def remove_takes(self, numbers: Iterable[int]) -> list[Take]:
        """Delete takes of any words: all of them, or none. A word is deleted with its last take."""
        self.require_takes()  # a refusal must not create the file
        with self.writing() as db:
            takes = [self.get_take(number) for number in dict.fromkeys(numbers)]
            db.executemany("DELETE FROM takes WHERE id = ?", [[take.take] for take in takes])
            for word in {take.word for take in takes}:
                self._delete_word_without_takes(db, word)
        return takes

    def remove_before(self, date: DateLike, *words: str, undated: bool = False) -> list[Take]:
        """Delete the recorded takes that are older than `date`. A word that would lose every take keeps its newest.

        Args:
            date: ISO 8601 text, a date or a datetime. With no UTC offset, it is in local time.
            words: The words whose takes may be deleted. By default, all.
            undated: Whether takes with no date count as older. Otherwise they are kept.
        """
        cutoff, numbers = normalize_date(date), []
        self.require_takes()  # a refusal must not create the file
        with self.writing():
            takes = [take for word in words or [None] for take in self.list_takes(word)]
            for _, group in groupby(dict.fromkeys(takes), lambda take: take.word):
                word_takes = sorted(group, key=lambda take: (take.date or "", take.take))
                old = [take for take in word_takes if not take.typed and (take.date < cutoff if take.date else undated)]
                numbers += [take.take for take in old[: len(word_takes) - 1]]
            return self.remove_takes(numbers)

    def rename_word(self, old: str, new: str) -> None:
        self.list_takes(old)
        with self.writing() as db:
            word_id = self._get_word_id(db, old)
            self._delete_word_without_takes(db, new)
            if db.execute("SELECT 1 FROM words WHERE key = ? AND id != ?", [compute_word_key(new), word_id]).fetchone():
                raise LibraryError(f"There is already a word {new!r}. Choose another name, or remove that word first.")
            db.execute(
                "UPDATE words SET key = ?, name = ? WHERE id = ?", [compute_word_key(new), clean_name(new), word_id]
            )

    def set_sensitivity(self, word: str, sensitivity: float | None) -> None:
        self.list_takes(word)
        with self.writing() as db:
            db.execute("UPDATE words SET sensitivity = ? WHERE id = ?", [sensitivity, self._get_word_id(db, word)])

    def get_settings(self) -> dict[str, Any]:
        with self.reading() as db:
            return dict(db.execute("SELECT name, value FROM settings"))

    def set_settings(self, settings: Mapping[str, Any]) -> None:
        with self.writing() as db:
            db.execute("DELETE FROM settings")
            db.executemany(
                "INSERT INTO settings VALUES (?, ?)", [item for item in settings.items() if item[1] is not None]
            )

    def require_file(self) -> None:
        if not self.exists():
            raise NoWordsError(
                f"There is no library at {self.path}. "
                "Start one with `recognizer enroll WORD FILE...`, or name another with --library."
            )

    def require_takes(self) -> None:
        """Raise `NoWordsError` if the library is missing or empty."""
        with self.reading() as db:
            if db.execute("SELECT 1 FROM takes").fetchone():
                return
        self.require_file()
        raise NoWordsError(f"There are no words in {self.label}. Add one with `recognizer enroll WORD FILE...`.")

    def require_role(self, word: str, *, negative: bool) -> None:
        """Raise if `word` is enrolled, and whether it is a sound to refuse differs from `negative`."""
        with self.reading() as db:
            row = db.execute(
                f"SELECT name, negative FROM words WHERE key = ? AND {_HAS_TAKES}", [compute_word_key(word)]
            ).fetchone()
        if row and row[1] != negative:
            role, remedy = ("word", "Leave out --negative") if negative else ("sound to refuse", "Add --negative")
            raise LibraryError(
                f"{row[0]!r} is enrolled as a {role}. {remedy}, choose another name, or `recognizer remove` it first.",
                kind="role",
            )

    def _create_damaged_take_error(self, number: int) -> AudioError:
        message = f"Take {number} of {self.label} is damaged. Use `recognizer remove --take {number}`."
        return AudioError(message, kind="damaged")

    def _find_or_add_word(
        self, db: sqlite3.Connection, word: str, *, negative: bool, sensitivity: float | None = None
    ) -> int:
        db.execute(
            "INSERT INTO words (key, name, negative, sensitivity) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [compute_word_key(word), clean_name(word), negative, sensitivity],
        )
        return int(db.execute("SELECT id FROM words WHERE key = ?", [compute_word_key(word)]).fetchone()[0])

    def _delete_word_without_takes(self, db: sqlite3.Connection, word: str) -> None:
        db.execute(f"DELETE FROM words WHERE key = ? AND NOT {_HAS_TAKES}", [compute_word_key(word)])

    def _get_word_id(self, db: sqlite3.Connection, word: str) -> int:
        if row := db.execute(
            f"SELECT id FROM words WHERE key = ? AND {_HAS_TAKES}", [compute_word_key(word)]
        ).fetchone():
            return int(row[0])
        self.require_takes()
        close_matches = difflib.get_close_matches(word, [known.word for known in self.list_words()], n=1)
        remedy = f"Did you mean {close_matches[0]!r}?" if close_matches else "`recognizer words` lists them."
        raise LibraryError(f"There is no word {word!r} in {self.label}. {remedy}", kind="not-found")


def _query_takes(db: sqlite3.Connection, clauses: str, *parameters: object) -> list[Take]:
    return [
        Take(*row[:5], date=row[5], typed=None if row[6] is None else TypedText(*row[6:]))
        for row in db.execute(f"{_SELECT_TAKES} {clauses}", parameters)
    ]
