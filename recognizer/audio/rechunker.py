"""Regroups chunks of any length into windows of a fixed length."""

import numpy as np
from numpy.typing import NDArray


class Rechunker:
    """A queue of samples, with time as the last axis. Window k starts at sample `k * hop`.

    Args:
        length: Samples in a window.
        hop: Samples from one window to the next, at most `length`. By default, windows do not overlap.
    """

    def __init__(self, length: int, hop: int | None = None) -> None:
        self._length, self._hop = length, hop or length
        self._chunks: list[NDArray[np.float32]] = []
        self._sample_count = 0

    def append(self, samples: NDArray[np.float32]) -> None:
        """Queue a copy of `samples`, since the caller may reuse its buffer."""
        self._chunks.append(np.array(samples, np.float32, order="C"))
        self._sample_count += samples.shape[-1]

    def pop_span(self) -> NDArray[np.float32]:
        """Consume all complete windows, and return the samples that they cover. It is empty if there are none."""
        if self._sample_count < self._length:
            return self._chunks[0][..., :0] if self._chunks else np.empty(0, np.float32)
        samples = self.pop_remainder()
        last_start = (samples.shape[-1] - self._length) // self._hop * self._hop
        self.append(samples[..., last_start + self._hop :])
        return samples[..., : last_start + self._length]

    def pop_windows(self) -> list[NDArray[np.float32]]:
        """Consume and return all complete windows."""
        span = self.pop_span()
        starts = range(0, span.shape[-1] - self._length + 1, self._hop)
        return [span[..., start : start + self._length] for start in starts]

    def pop_remainder(self) -> NDArray[np.float32]:
        """Consume and return all samples from the start of the next window."""
        chunks = self._chunks or [np.empty(0, np.float32)]
        self._chunks, self._sample_count = [], 0
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks, axis=-1)
