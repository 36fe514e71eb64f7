"""Unsure and refused utterances, kept for someone to label."""

import hashlib
import io
import os
import sqlite3
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from recognizer.audio.decode import read_recording
from recognizer.audio.recording import Recording
from recognizer.errors import LibraryError
from recognizer.library.intake import Enrollment
from recognizer.library.sidecar import open_sidecar
from recognizer.recognition.results import Match
lazy from recognizer.api import Recognizer

_SCHEMA = """
CREATE TABLE IF NOT EXISTS utterances (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    heard_at TEXT, duration_s REAL, word TEXT, nearest TEXT, confidence REAL, wav BLOB
);
CREATE TABLE IF NOT EXISTS limits (
    number INTEGER PRIMARY KEY REFERENCES utterances ON DELETE CASCADE,
    max_rank INTEGER
);
"""
_DELETE_EXCESS = """
DELETE FROM utterances WHERE number IN (
    SELECT number FROM (SELECT number, row_number() OVER (ORDER BY number DESC) AS rank FROM utterances)
    JOIN limits USING (number) WHERE rank > max_rank
)
"""
_SELECT = "SELECT number, heard_at, duration_s, word, nearest, confidence FROM utterances"
_MAX_INTEGER = 2**63 - 1


@dataclass(frozen=True)
class KeptUtterance:
    """`word` is None if it was refused; `heard_at` is in ISO 8601; `duration` is in seconds.

    Unlike `number`, `id` does not also fit an utterance of another library, or of a file that replaced this one.
    """

    number: int
    heard_at: str
    duration: float
    word: str | None
    nearest: str | None
    confidence: float
    id: str


class Kept:
    """The utterances kept for one library, in a file beside it that only its owner can read."""

    def __init__(self, library: str | os.PathLike[str]) -> None:
        self.path = Path(f"{Path(library).expanduser()}.kept")

    def utterances(self) -> list[KeptUtterance]:
        """List them, newest first."""
        with self._open() as db:
            return [self._create_utterance(row) for row in db.execute(f"{_SELECT} ORDER BY number DESC")]

    def get_utterance(self, number: int, utterance_id: str | None = None) -> KeptUtterance:
        """Return an utterance. With `utterance_id`, refuse another one that has its number."""
        with self._open() as db:
            row = db.execute(f"{_SELECT} WHERE number = ?", [_storable(number)]).fetchone()
        if row is None or utterance_id not in (None, (utterance := self._create_utterance(row)).id):
            raise self._gone(number)
        return utterance

    def wav(self, number: int) -> bytes:
        with self._open() as db:
            row = db.execute("SELECT wav FROM utterances WHERE number = ?", [_storable(number)]).fetchone()
        if row is None:
            raise self._gone(number)
        return bytes(row[0])

    def add(self, recording: Recording, match: Match, *, limit: int) -> None:
        """Keep an utterance until `limit` newer ones are kept. Older ones are dropped by their own limits."""
        heard_at = datetime.now(UTC).isoformat(timespec="seconds")
        row = [heard_at, recording.duration_s, match.word, match.nearest, match.confidence, recording.to_wav()]
        with self._open(create=True) as db:
            number = db.execute("INSERT INTO utterances VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
            db.execute("INSERT INTO limits VALUES (?, ?)", [number, _storable(limit)])
            db.execute(_DELETE_EXCESS)

    def restore(self, utterance: KeptUtterance, recording: Recording) -> KeptUtterance:
        """Put back an utterance that was labelled or discarded. It then stays until it is reviewed again."""
        row: tuple[Any, ...] = (utterance.number, utterance.heard_at, recording.duration_s)
        row += (utterance.word, utterance.nearest, utterance.confidence)
        if self._create_utterance(row) != utterance:
            raise LibraryError(
                f"Cannot put back utterance {utterance.number}: it was not kept for this library.", kind="not-found"
            )
        with self._open(create=True) as db:
            db.execute("INSERT OR IGNORE INTO utterances VALUES (?, ?, ?, ?, ?, ?, ?)", [*row, recording.to_wav()])
        return self.get_utterance(utterance.number, utterance.id)

    def recording(self, number: int) -> Recording:
        sound = read_recording(io.BytesIO(self.wav(number)))
        return Recording(sound.samples, sound.sample_rate, f"kept utterance {number}")

    def label(
        self,
        number: int,
        recognizer: Recognizer,
        word: str,
        *,
        speaker: str | None = None,
        negative: bool = False,
        split: bool = False,
        whole: bool = False,
    ) -> Enrollment:
        """Enroll an utterance as `Recognizer.enroll` does. It is discarded only once that has succeeded."""
        recording = self.recording(number)
        enrollment = recognizer.enroll(word, recording, speaker=speaker, negative=negative, split=split, whole=whole)
        self._delete(number)
        return enrollment

    def discard(self, number: int) -> None:
        if not self._delete(number):
            raise self._gone(number)

    def clear(self) -> int:
        """Discard them all, and return how many there were."""
        with self._open() as db:
            return db.execute("DELETE FROM utterances").rowcount

    def _create_utterance(self, row: tuple[Any, ...]) -> KeptUtterance:
        identity = ascii((str(self.path.absolute()), row))
        fields: list[Any] = [*row, hashlib.sha256(identity.encode()).hexdigest()[:16]]
        return KeptUtterance(*fields)

    def _delete(self, number: int) -> bool:
        with self._open() as db:
            return bool(db.execute("DELETE FROM utterances WHERE number = ?", [_storable(number)]).rowcount)

    def _gone(self, number: int) -> LibraryError:
        return LibraryError(
            f"There is no kept utterance {number}. It has been reviewed, or has made room for others.", kind="not-found"
        )

    def _open(self, *, create: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        return open_sidecar(self.path, _SCHEMA, create=create)


def _storable(number: int) -> int:
    return max(0, min(number, _MAX_INTEGER))
