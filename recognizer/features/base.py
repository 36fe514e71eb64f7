"""The interface of a front end: a stream from samples to frames, and a function from a word's frames to slices."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.rechunker import Rechunker
from recognizer.audio.recording import Samples
from recognizer.audio.spectrum import FRAME_SAMPLES, HOP_SAMPLES

type Frames = NDArray[np.float32]
type Slices = NDArray[np.float32]

VECTOR_NORMS = ("cosine", "l2", "l1", "linf")


class FrameStream(Protocol):
    """Incremental frame analysis of an unbounded signal."""

    def feed(self, samples: Samples) -> Frames:
        """Take more samples at 16 kHz, and return the frames that they complete. Frame k begins at sample k * hop."""
        ...


class FrontEnd(Protocol):
    """Turns samples into the slices that DTW compares."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """Changes whenever the slices would, so that libraries rebuild their cache."""
        ...

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        ...

    @property
    def look_ahead(self) -> int:
        """Samples that must follow a frame's hop before a stream returns the frame."""
        ...

    @property
    def norms(self) -> tuple[str, ...]:
        """The norms that suit the slices."""
        ...

    def stream(self) -> FrameStream: ...

    def slices(self, frames: Frames, word: slice) -> Slices:
        """Return a word's slices, which should not depend on its gain.

        Args:
            frames: The word's frames, with up to 0.3 s of context on each side for estimating the noise.
            word: The range of the word in `frames`; not empty.

        Returns:
            Shape (n_slices, n_values), with at least one slice, all finite.
        """
        ...


class Framer:
    """Adapts a function that returns one row for each whole frame of its samples to `FrameStream`."""

    def __init__(
        self, compute_frames: Callable[[Samples], Frames], frame: int = FRAME_SAMPLES, hop: int = HOP_SAMPLES
    ) -> None:
        self._compute_frames, self._frame, self._rechunker = compute_frames, frame, Rechunker(frame, hop)

    def feed(self, samples: Samples) -> Frames:
        self._rechunker.append(samples)
        if not len(span := self._rechunker.pop_span()):
            return self._compute_frames(np.zeros(self._frame, np.float32))[:0]
        return self._compute_frames(span)
