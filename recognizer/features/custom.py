"""A front end built from a user-supplied function. See docs/front-ends.md."""

import zlib
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.audio.spectrum import FRAME_SAMPLES, HOP_SAMPLES
from recognizer.errors import SettingError
from recognizer.features.base import VECTOR_NORMS, Framer, Frames, Slices

_MAX_FRAME_LENGTH = SAMPLE_RATE // 10  # a longer frame would be incomplete when a stream verifies a word
_MAX_MAGNITUDE = float(np.finfo(np.float16).max)  # slices are stored as float16


class CustomFrontEnd:
    """Adapts a frame-by-frame analysis function to the `FrontEnd` protocol.

    Args:
        name: The name in results.
        analyse: Takes samples at 16 kHz, and returns a row for each whole frame in them, with no padding.
        frame, hop: In samples. Row k describes `samples[k * hop :][:frame]`.
        finish: Converts the rows of one word to its slices, for example by mean subtraction.
    """

    norms = VECTOR_NORMS

    def __init__(
        self,
        name: str,
        analyse: Callable[[Samples], ArrayLike],
        *,
        frame: int = FRAME_SAMPLES,
        hop: int = HOP_SAMPLES,
        finish: Callable[[Frames], ArrayLike] = np.asarray,
    ) -> None:
        if not (isinstance(frame, int) and isinstance(hop, int) and 0 < hop <= frame <= _MAX_FRAME_LENGTH):
            raise SettingError(
                f"The front end {name!r} has frame={frame!r} and hop={hop!r}. "
                f"Give both in samples, with 0 < hop <= frame <= {_MAX_FRAME_LENGTH}."
            )
        self.name, self.hop, self.look_ahead = name, hop, frame - hop
        self._analyse, self._finish = analyse, finish
        # The fingerprint is the output for a fixed signal, so editing either function invalidates cached slices.
        probe = np.random.default_rng(0).normal(size=SAMPLE_RATE // 2) * np.geomspace(1e-4, 0.3, SAMPLE_RATE // 2)
        slices = self.slices(self._compute_frames(probe.astype(np.float32)), slice(None))
        self.fingerprint = f"custom-{zlib.crc32(slices.tobytes()):08x}"

    def stream(self) -> Framer:
        return Framer(self._compute_frames, self.hop + self.look_ahead, self.hop)

    def slices(self, frames: Frames, word: slice) -> Slices:
        slices = np.asarray(self._finish(frames[word].copy()), np.float32)
        if slices.ndim != 2 or not slices.size or not np.abs(slices).max() <= _MAX_MAGNITUDE:
            raise SettingError(
                f"The front end {self.name!r} returned invalid slices of shape {slices.shape}. "
                f"Return (n_slices, n_values) finite numbers within ±{_MAX_MAGNITUDE:,.0f}, also for silence."
            )
        return slices

    def _compute_frames(self, samples: Samples) -> Frames:
        frames = np.asarray(self._analyse(samples), np.float32)
        frame_count = (len(samples) - self.look_ahead) // self.hop
        if frames.ndim != 2 or len(frames) != frame_count:
            raise SettingError(
                f"The front end {self.name!r} returned shape {frames.shape} for {frame_count} frames. Return a row for "
                "each whole frame, and check `frame` and `hop`. With librosa, pass center=False and transpose."
            )
        return frames
