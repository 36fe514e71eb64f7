"""A directory that stores the frames of recordings, so that they are analysed once.

Each recording has a file, named after its real path: a header, and then its frames as little-endian float16.
"""

import hashlib
import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from recognizer.errors import RecognizerError
from recognizer.features import load_front_end
from recognizer.features.extraction import get_fingerprint
from recognizer.features.learned import FILLER, Learned
from recognizer.library.private_files import create_private_file

type SearchFrames = NDArray[np.float16]  # the first `SEARCHED_SIZE` values of frames

SEARCHED_SIZE = FILLER + 1  # a search reads no more of a frame
_HEADER = struct.Struct("<32sQI")  # the stamp, the recording's length in samples, and the CRC-32 of the frames
_DTYPE = np.dtype("<f2")
_FRAME_BYTES = SEARCHED_SIZE * _DTYPE.itemsize
_FRAMES_PER_READ = 15_000


class Entry:
    """A recording's file in an index. It is valid for one content of the recording and one set of weights."""

    def __init__(self, directory: Path, file: str) -> None:
        self._path = directory / f"{hashlib.sha256(os.fsencode(os.path.realpath(file))).hexdigest()[:32]}.frames"
        self._recording_path = Path(file)
        self._recording_version = _get_file_version(self._recording_path)

    def open(self) -> tuple[int, Iterator[SearchFrames]] | None:
        """Return the recording's length in samples, and its frames. None if they are missing, stale or damaged."""
        with suppress(OSError), ExitStack() as stack:
            file = stack.enter_context(self._path.open("rb"))
            stamp, length, checksum = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
            has_all_frames = os.fstat(file.fileno()).st_size == _HEADER.size + length // Learned.hop * _FRAME_BYTES
            if has_all_frames and stamp == self._compute_stamp(length) and checksum == _compute_checksum(file):
                file.seek(_HEADER.size)
                stack.pop_all()
                return length, _read_frames(file)
        return None

    def store_frames(self, blocks: Iterable[SearchFrames], length: Callable[[], int | None]) -> Iterator[SearchFrames]:
        """Pass a recording's frames through, and store them if `length` then gives its samples: it was read whole.

        The header is written last, so the file of a process that is killed is never valid.
        """
        try:
            with ExitStack() as cleanup, create_private_file(self._path) as file:
                cleanup.callback(self._path.unlink, missing_ok=True)
                file.seek(_HEADER.size)
                checksum = 0
                for frames in blocks:
                    file.write(data := frames.astype(_DTYPE).tobytes())
                    checksum = zlib.crc32(data, checksum)
                    yield frames
                if (sample_count := length()) and (stamp := self._compute_stamp(sample_count)):
                    file.seek(0)
                    file.write(_HEADER.pack(stamp, sample_count, checksum))
                    cleanup.pop_all()
        except OSError as error:
            raise RecognizerError(
                f"Cannot write the index in {self._path.parent}: {error.strerror}. "
                "Give a directory that can be written, with room."
            ) from error

    def _compute_stamp(self, sample_count: int) -> bytes | None:
        """Hash the weights and the recording. None if that cannot be read, or has changed since this search began."""
        prefix = f"{get_fingerprint(load_front_end('learned'))} {sample_count} ".encode()
        with suppress(OSError), self._recording_path.open("rb") as file:
            stamp = hashlib.file_digest(file, lambda: hashlib.sha256(prefix)).digest()
            if _get_file_version(self._recording_path) == self._recording_version:
                return stamp
        return None


def _get_file_version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _compute_checksum(file: IO[bytes]) -> int:
    checksum = 0
    while data := file.read(2**20):
        checksum = zlib.crc32(data, checksum)
    return checksum


def _read_frames(file: IO[bytes]) -> Iterator[SearchFrames]:
    with file:
        while data := file.read(_FRAMES_PER_READ * _FRAME_BYTES):
            yield np.frombuffer(data, _DTYPE).reshape(-1, SEARCHED_SIZE)
