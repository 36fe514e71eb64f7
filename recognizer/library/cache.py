"""The cache of each take's slices, and of other arrays that are derived from it.

Takes are identified by digest, since a number can refer to another take after a backup is restored.
"""

import json
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.library.store import Library

type Array = NDArray[Any]

_COLUMNS = "digest, n_slices, n_values, checksum, slices"
# CROSS JOIN fixes the order of the loops. All takes are read in the order they were stored, and a few by digest.
_SELECT_ALL = (
    f"SELECT {_COLUMNS} FROM takes CROSS JOIN cached_slices ON take_id = id WHERE front_end = ? AND fingerprint = ?"
)
_SELECT_BY_DIGEST = (
    f"SELECT {_COLUMNS} FROM json_each(?) CROSS JOIN takes ON digest = value"
    " CROSS JOIN cached_slices ON take_id = takes.id WHERE front_end = ? AND fingerprint = ?"
)
_DTYPES = {1: "i1", 2: "<f2", 4: "<f4"}  # by bytes per value


class CacheKey(NamedTuple):
    """The producer of the slices. A take keeps one array for each front end: that of the latest fingerprint."""

    front_end: str
    fingerprint: str


def fetch_slices(
    library: Library, key: CacheKey, digests: Collection[str] | None = None
) -> Iterator[tuple[str, Array]]:
    """Yield the digest and slices of these takes, or of all, from one query. The read lock lasts until the end.

    A take whose slices are missing, stale or damaged is omitted.
    """
    with library.reading() as db:
        rows = (
            db.execute(_SELECT_ALL, key)
            if digests is None
            else db.execute(_SELECT_BY_DIGEST, [json.dumps(list(digests)), *key])
        )
        for digest, n_slices, n_values, checksum, data in rows:
            try:
                slices = np.frombuffer(data, _DTYPES[len(data) // (n_slices * n_values)]).reshape(n_slices, n_values)
            except TypeError, ValueError, ZeroDivisionError, KeyError:
                continue
            if zlib.crc32(data) == checksum:
                yield digest, slices


def store_slices(library: Library, key: CacheKey, slices: Mapping[str, Array]) -> None:
    """Store slices of shape (n_slices, n_values), in int8, float16 or float32. Unknown digests are ignored."""
    library.require_takes()  # a write would create a new library in place of a deleted or partly copied one
    with library.writing(is_cache=True) as db:
        for digest, values in slices.items():
            data = values.astype(values.dtype.newbyteorder("<")).tobytes()
            db.execute(
                "INSERT OR REPLACE INTO cached_slices SELECT id, ?, ?, ?, ?, ?, ? FROM takes WHERE digest = ?",
                [*key, *values.shape, zlib.crc32(data), data, digest],
            )
