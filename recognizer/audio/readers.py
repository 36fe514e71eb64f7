"""Adapters that present a file or a pipe to the decoder."""

import os
import tempfile
from contextlib import ExitStack
from typing import IO

from recognizer.audio import headers
from recognizer.errors import AudioError

_MAX_SPOOLED_BYTES = 2**30


class _DecoderInterrupt(KeyboardInterrupt, Exception):
    """A `KeyboardInterrupt` that propagates through PyAV, which re-raises only subclasses of `Exception`."""


class PipeReader:
    """Reads the bytes that were peeked at, then the rest of the pipe as soon as it arrives."""

    def __init__(self, file: IO[bytes], peeked: bytes) -> None:
        self._read = getattr(file, "read1", file.read)
        self._peeked = peeked
        self.size = 0

    def read(self, size: int) -> bytes:
        try:
            data: bytes = self._peeked or self._read(size)
        except KeyboardInterrupt:
            raise _DecoderInterrupt from None
        self._peeked = b""
        self.size += len(data)
        return data


class _SeekableReader:
    """Hides a file's name, so that the decoder cannot choose a format by a wrong extension."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.read, self.tell = file.read, file.tell
        self.size = file.seek(0, os.SEEK_END)
        file.seek(0)

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError, ValueError, OverflowError:  # a damaged header can give any offset
            return -1


def create_reader(file: IO[bytes], head: bytes, source: str, stack: ExitStack) -> PipeReader | _SeekableReader:
    if getattr(file, "seekable", bool)():
        return _SeekableReader(file)
    pipe = PipeReader(file, head)
    if not headers.may_have_trailing_index(head):
        return pipe
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while data := pipe.read(2**20):
        if pipe.size > _MAX_SPOOLED_BYTES:
            raise AudioError(f"More than 1 GB of MP4 or CAF came from {source}. Save it, and give the file's path.")
        spool.write(data)
    return _SeekableReader(spool)
