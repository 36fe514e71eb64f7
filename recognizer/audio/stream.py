"""Converts a stream's chunks to blocks of one size, so that results do not depend on the chunk size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognizer.audio.channels import BLOCK_S, ChannelSelector
from recognizer.audio.conditioning import Conditioner
from recognizer.audio.rechunker import Rechunker
from recognizer.audio.recording import MAX_CHANNELS, SAMPLE_RATE, Samples, convert_to_channels, validate_sample_rate
from recognizer.errors import AudioError

BLOCK_SAMPLES = round(BLOCK_S * SAMPLE_RATE)
_SOURCE = "the stream"


def convert_chunk(chunk: ArrayLike) -> Samples:
    """Convert a chunk of shape (n,) or (n, channels) to floats of shape (channels, n), even if n < channels."""
    shape: tuple[int, ...] = getattr(chunk, "shape", ())
    if len(shape) == 2 and shape[1] <= MAX_CHANNELS:
        return convert_to_channels(np.ravel(chunk), _SOURCE).reshape(shape).T
    return convert_to_channels(chunk, _SOURCE)


class RingBuffer:
    """The latest rows of an unbounded array, indexed from its first row."""

    def __init__(self, capacity: int, row_shape: tuple[int, ...] = ()) -> None:
        self._rows = np.empty((2 * capacity, *row_shape), np.float32)
        self._capacity, self._start_index, self.end = capacity, 0, 0

    def append(self, rows: NDArray[Any]) -> None:
        """Append at most `capacity` rows."""
        row_count = self.end - self._start_index
        if row_count + len(rows) > len(self._rows):
            self._rows[: self._capacity] = self._rows[row_count - self._capacity : row_count]
            self._start_index, row_count = self.end - self._capacity, self._capacity
        self._rows[row_count : row_count + len(rows)] = rows
        self.end += len(rows)

    def __getitem__(self, span: slice) -> NDArray[np.float32]:
        """Return a view of the available part of `span`, which is valid until the next `append`."""
        stop = self.end if span.stop is None else min(span.stop, self.end)
        return self._rows[max(0, span.start - self._start_index) : max(0, stop - self._start_index)]


class BlockStream:
    """Converts chunks to one conditioned channel at `SAMPLE_RATE`, in blocks of `BLOCK_SAMPLES` samples.

    A block is yielded as soon as the resampler has completed it: on average, under 30 ms after its last sample at
    44.1 or 48 kHz, and under 70 ms at 8 kHz.
    """

    def __init__(self, sample_rate: float | None) -> None:
        self.sample_rate = validate_sample_rate(sample_rate, _SOURCE)
        self._conditioner: Conditioner | None = None
        self._rechunker, self._selector = Rechunker(BLOCK_SAMPLES), ChannelSelector()
        self._input_count = self._block_count = 0

    def feed(self, channels: Samples) -> Iterator[Samples]:
        """Accept samples of shape (channels, n), and yield the blocks that they complete."""
        if not channels.size:
            return
        self._conditioner = conditioner = self._conditioner or Conditioner(len(channels), self.sample_rate, SAMPLE_RATE)
        if len(channels) != conditioner.channel_count:
            raise AudioError(
                f"The number of channels changed midway, from {conditioner.channel_count} to {len(channels)}. "
                f"Feed chunks of shape (n, {conditioner.channel_count})."
            )
        for start in range(0, channels.shape[1], self.sample_rate):  # one second at a time keeps the copies small
            conditioner.append(second := channels[:, start : start + self.sample_rate])
            self._input_count += second.shape[1]
            if self._may_complete_block():  # one call per block costs less than one per chunk
                yield from self._select_blocks(conditioner.pop_output())

    def flush(self) -> Iterator[Samples]:
        """Yield the remaining blocks; the last may be short."""
        if self._conditioner:
            yield from self._select_blocks(self._conditioner.pop_output(is_last=True))
            yield self._selector.feed(self._rechunker.pop_remainder())

    def _may_complete_block(self) -> bool:
        look_ahead = self.sample_rate != SAMPLE_RATE  # a resampler needs at least one more sample
        return (self._input_count - look_ahead) * SAMPLE_RATE >= (
            self._block_count + 1
        ) * BLOCK_SAMPLES * self.sample_rate

    def _select_blocks(self, channels: Samples) -> Iterator[Samples]:
        self._rechunker.append(channels)
        blocks = self._rechunker.pop_windows()
        self._block_count += len(blocks)
        return map(self._selector.feed, blocks)
