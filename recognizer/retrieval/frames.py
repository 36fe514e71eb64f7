"""The frames of recordings of any length, block by block: from an index, or computed on all of a pool's workers."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recognizer.audio.decode import create_no_samples_error, decode_chunks, get_source_name
from recognizer.audio.rechunker import Rechunker
from recognizer.audio.recording import Samples
from recognizer.audio.stream import BlockStream
from recognizer.errors import AudioError, Failure
from recognizer.features import load_front_end
from recognizer.features.learned import Learned
from recognizer.features.network import PAST_SLICES, PEAK_PAST_FRAMES
from recognizer.parallel import Pool, Progress
from recognizer.retrieval.index import SEARCHED_SIZE, Entry, SearchFrames

_PIECE_SAMPLES = 1000 * Learned.hop  # of one job: 20 s, whose spectra still fit a processor's cache
# The overlap exceeds the network's receptive field, so that the frames do not depend on where pieces start.
_OVERLAP_SAMPLES = (PAST_SLICES + PEAK_PAST_FRAMES // 2 + 3) * Learned.hop
_PROGRESS_STEPS = 1000


class _Piece(NamedTuple):
    file: str
    samples: Samples  # the first `overlap` are only context, and the last are the network's look-ahead
    overlap: int


class FrameReader:
    """Reads recordings once. One that fails yields the frames before its error, and does not stop the others.

    Attributes:
        lengths: Of each recording that has been read, in samples at `SAMPLE_RATE`.
    """

    def __init__(self, files: Sequence[str], index: Path | None, pool: Pool, progress: Progress) -> None:
        self.lengths: dict[str, int] = {}
        self.failures: dict[str, Failure] = {}
        self._pool, self._sizes, self._entries = pool, dict.fromkeys(files, 0), dict[str, Entry]()
        for file in files:
            with suppress(OSError, ValueError):  # the error is reported when the file is opened
                self._sizes[file] = Path(file).stat().st_size
                if index and Path(file).is_file():
                    self._entries[file] = Entry(index, file)
        self._steps = iter(progress(range(_PROGRESS_STEPS), _PROGRESS_STEPS, "Searching"))
        self._total, self._finished, self._shown = sum(self._sizes.values()), 0, 0

    def __iter__(self) -> Iterator[tuple[str, Iterator[SearchFrames]]]:
        """Yield each recording with its blocks of frames, which must be consumed before the next recording."""
        unindexed = []
        for file in self._sizes:
            if cached := file in self._entries and self._entries[file].open():
                self.lengths[file], frames = cached
                yield file, frames
                self._report_progress(self._sizes[file], finished=True)
            else:
                unindexed.append(file)
        computed = self._pool.map(
            _compute_frames, (piece for file in unindexed for piece in self._split_into_pieces(file))
        )
        for file, group in groupby(computed, key=lambda result: result[0]):
            yield file, self._store_in_index(file, (frames for _, frames in group))
        deque(self._steps, maxlen=0)

    def _store_in_index(self, file: str, frames: Iterator[SearchFrames]) -> Iterator[SearchFrames]:
        entry = self._entries.get(file)
        return (
            entry.store_frames(frames, lambda: None if file in self.failures else self.lengths[file])
            if entry
            else frames
        )

    def _split_into_pieces(self, file: str) -> Iterator[_Piece]:
        pieces = Rechunker(_OVERLAP_SAMPLES + _PIECE_SAMPLES + Learned.look_ahead, _PIECE_SAMPLES)
        overlap = sample_count = 0
        for block in self._read_samples(file):
            pieces.append(block)
            sample_count += len(block)
            for samples in pieces.pop_windows():
                yield _Piece(file, samples, overlap)
                overlap = _OVERLAP_SAMPLES
        if sample_count:
            self.lengths[file] = sample_count
            yield _Piece(file, np.pad(pieces.pop_remainder(), (0, Learned.look_ahead)), overlap)
        self._report_progress(self._sizes[file], finished=True)

    def _read_samples(self, file: str) -> Iterator[Samples]:
        """Yield one channel at `SAMPLE_RATE`, conditioned as the engine does."""
        stream, failure = None, None
        try:
            with Path(file).open("rb") as opened:
                for channels, rate in join_short_chunks(decode_chunks(opened)):
                    stream = stream or BlockStream(rate)
                    yield from stream.feed(channels)
                    self._report_progress(opened.tell() if self._sizes[file] else 0)
            failure = None if stream else create_no_samples_error(get_source_name(file))
        except OSError as error:
            failure = AudioError(f"Cannot read {get_source_name(file)}: {error.strerror}. Check the path.")
        except AudioError as error:
            failure = error.with_traceback(None)
        if failure:
            self.failures[file] = Failure(file, failure)
        yield from stream.flush() if stream else ()

    def _report_progress(self, position: int, *, finished: bool = False) -> None:
        """Show progress in bytes, since a recording's duration is not known until it has been decoded."""
        step = _PROGRESS_STEPS * (self._finished + position) // max(1, self._total)
        deque(islice(self._steps, max(0, step - self._shown)), maxlen=0)
        self._shown, self._finished = max(step, self._shown), self._finished + position * finished


def join_short_chunks(chunks: Iterable[tuple[Samples, int]]) -> Iterator[tuple[Samples, int]]:
    """Join a decoder's chunks, which may be so short that handling each would cost more than the search."""
    pending, buffered = [], 0
    try:
        for channels, rate in chunks:
            pending.append(channels)
            if (buffered := buffered + channels.shape[1]) >= rate:
                yield np.concatenate(pending, axis=1), rate
                pending, buffered = [], 0
    except AudioError:
        yield from [(np.concatenate(pending, axis=1), rate)] if pending else ()
        raise
    yield from [(np.concatenate(pending, axis=1), rate)] if pending else ()


def _compute_frames(piece: _Piece) -> tuple[str, SearchFrames]:
    frames = load_front_end("learned").stream().feed(piece.samples)
    return piece.file, frames[piece.overlap // Learned.hop :, :SEARCHED_SIZE].astype(np.float16)


def remove_duplicate_files(files: Iterable[str]) -> list[str]:
    """Drop a second path to the same file, which would duplicate its hits."""
    first_paths: dict[str, str] = {}
    for file in files:
        first_paths.setdefault(os.path.realpath(file), file)
    return list(first_paths.values())
