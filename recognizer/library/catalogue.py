"""A library's takes as arrays. SQLite concatenates each column into one value, which is faster than fetching rows."""

import json
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.library.records import Word
from recognizer.library.store import Library

_DIGEST_DTYPE = np.dtype("S64")
_SELECT_TAKE_COLUMNS = """
SELECT group_concat(id), group_concat(word_id), CAST(group_concat(digest, '') AS BLOB), json_group_array(speaker)
FROM takes NOT INDEXED
"""


class Catalogue(NamedTuple):
    """A library's words and takes at one moment. A take's row is its index in ascending order of number.

    Attributes:
        numbers, digests: For each row.
        rows_by_word: The rows, grouped by word in the order of `words`.
        speakers: By number; None if unknown.
        typed: For each row, whether the take is typed.
    """

    words: list[Word]
    numbers: NDArray[np.int64]
    digests: NDArray[np.bytes_]
    rows_by_word: NDArray[np.int64]
    speakers: dict[int, str | None]
    typed: NDArray[np.bool_]

    @classmethod
    def from_library(cls, library: Library) -> Catalogue:
        with library.reading() as db:
            library.require_takes()
            rows = db.execute("SELECT id, name, negative, sensitivity FROM words ORDER BY key").fetchall()
            numbers, take_word_ids, digests, speakers = db.execute(_SELECT_TAKE_COLUMNS).fetchone()
            typed_numbers = [number for (number,) in db.execute("SELECT take_id FROM typed_texts")]
        word_ids = np.array([row[0] for row in rows], np.int64)
        order = word_ids.argsort()
        try:
            numbers, take_word_ids = (np.fromstring(column, np.int64, sep=",") for column in (numbers, take_word_ids))
            word_indices = order[word_ids[order].searchsorted(take_word_ids)]
            is_valid = digests.isascii() and len(numbers) == len(take_word_ids) == len(digests) / _DIGEST_DTYPE.itemsize
        except ValueError, TypeError, IndexError, AttributeError:
            is_valid = False
        if not is_valid or (np.diff(numbers) <= 0).any() or (word_ids[word_indices] != take_word_ids).any():
            raise library.create_damaged_error()
        typed = np.isin(numbers, typed_numbers)
        counts, typed_counts = (
            np.bincount(indices, minlength=len(rows)).tolist() for indices in (word_indices, word_indices[typed])
        )
        words = [
            Word(name, count, bool(negative), sensitivity, typed=typed_count)
            for (_, name, negative, sensitivity), count, typed_count in zip(rows, counts, typed_counts, strict=True)
            if count
        ]
        rows_by_word = word_indices.argsort(kind="stable")
        speakers_by_number = dict(zip(numbers.tolist(), json.loads(speakers), strict=True))
        return cls(words, numbers, np.frombuffer(digests, _DIGEST_DTYPE), rows_by_word, speakers_by_number, typed)

    def find_rows_in(self, other: Catalogue) -> NDArray[np.int64]:
        """Return each take's row in `other`, or -1. Both number and digest must match: see `Library.digests`."""
        rows = other.numbers.searchsorted(self.numbers).clip(max=len(other.numbers) - 1)
        return np.where((other.numbers[rows] == self.numbers) & (other.digests[rows] == self.digests), rows, -1)

    def get_digests(self, numbers: NDArray[np.int64] | list[int]) -> dict[int, str]:
        rows = self.numbers.searchsorted(numbers)
        return dict(zip(self.numbers[rows].tolist(), self.digests[rows].astype(str).tolist(), strict=True))
