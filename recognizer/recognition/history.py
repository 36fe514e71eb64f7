"""The latest frames of a stream, and the segments that are cut from them to be verified as words."""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.endpoints import CONTEXT_SAMPLES, MAX_WORD_S
from recognizer.audio.recording import Samples
from recognizer.audio.stream import RingBuffer
from recognizer.features import load_front_end
from recognizer.features.base import Frames, FrontEnd
from recognizer.features.extraction import FramedUtterance, StoredSlices, compute_word_slices
from recognizer.features.learned import EMBEDDING, FRAME_S, PAUSE, Learned, count_pause_lengths, get_foreground
from recognizer.recognition.confidence_features import ADJACENT_FRAMES, PAST_FRAMES, Features, compute_surroundings

MARGIN_FRAMES = 2  # on each side of a word, as a take has them
MAX_SEGMENT_FRAMES = round(2 * MAX_WORD_S / FRAME_S)
_ECHO_FRAMES = 15  # after a word are still its own sound


class Segment(NamedTuple):
    """All that the second pass reads of a stretch of sound.

    Attributes:
        slices: By the library's front end.
        learned: By the default front end, which the confidence reads.
        surroundings: Features of the sound around it.
        level: Its peak, in bels.
    """

    slices: StoredSlices
    learned: StoredSlices
    surroundings: Features
    level: float = 0.0
    start_s: float = 0.0
    end_s: float = 0.0


class History:
    """Computes a stream's frames once, and keeps the last `capacity` of them.

    Args:
        origin_s: The time at which the first frame begins.
        future_frames: How many frames after a segment count as its surroundings.

    Attributes:
        frames: Those of the `learned` front end, indexed from the stream's first.
    """

    def __init__(self, capacity: int, origin_s: float = 0.0, future_frames: int = ADJACENT_FRAMES) -> None:
        self.origin_s, self._capacity, self._future_frames = origin_s, capacity, future_frames
        self._learned = load_front_end("learned")
        self._stream, self._sample_count = self._learned.stream(), 0
        self.frames = RingBuffer(capacity, self._stream.feed(np.empty(0, np.float32)).shape[1:])
        self._other: _OtherFrames | None = None
        self._explained: deque[tuple[int, int]] = deque(maxlen=PAST_FRAMES // 5)

    def set_front_end(self, front_end: FrontEnd) -> None:
        """From now on, keep the frames of the library's own front end too."""
        if front_end is self._learned:
            self._other = None
        elif self._other is None or self._other.front_end is not front_end:
            self._other = _OtherFrames(front_end, self._sample_count, self._capacity * Learned.hop // front_end.hop)

    def feed(self, samples: Samples) -> None:
        """Take samples at `SAMPLE_RATE`."""
        self._sample_count += len(samples)
        if self._other:
            self._other.feed(samples)
        self.frames.append(self._stream.feed(samples))

    def get_time_s(self, frame: int) -> float:
        return self.origin_s + frame * FRAME_S

    def mark_explained(self, start: int, stop: int) -> None:
        """Mark frames as an accepted sentence, so that they do not count as background against the next one."""
        self._explained.append((start, stop))

    def get_past(self, frame: int, excluded: Iterable[tuple[int, int]] = ()) -> Frames:
        """Return the `PAST_FRAMES` before `frame`, without those of accepted sentences and of `excluded` spans."""
        first = max(0, frame - PAST_FRAMES)
        past = self.frames[first:frame]
        is_kept = np.ones(len(past), bool)
        for start, stop in (*self._explained, *excluded):
            is_kept[max(0, start - MARGIN_FRAMES - first) : max(0, stop + _ECHO_FRAMES - first)] = False
        return past if is_kept.all() else past[is_kept]

    def cut_segment(
        self, start: int, stop: int, max_pause: float = math.inf, excluded: Iterable[tuple[int, int]] = ()
    ) -> Segment:
        """Cut out a word. A pause in it is shortened to `max_pause` frames, and its margins are treated as pauses."""
        start = max(start, stop - MAX_SEGMENT_FRAMES)
        first, last = max(0, start - MARGIN_FRAMES), min(stop + MARGIN_FRAMES, self.frames.end)
        lead = min(first, CONTEXT_SAMPLES // Learned.hop)
        frames = self.frames[first - lead : last + ADJACENT_FRAMES].copy()
        inner = frames[lead : lead + last - first]
        for margin in (inner[: start - first], inner[stop - first :]):
            margin[:, EMBEDDING], margin[:, PAUSE] = 0, 1
        is_kept = count_pause_lengths(get_foreground(inner)) <= max_pause
        learned = compute_word_slices(
            self._learned, _drop_frames(FramedUtterance(frames, slice(lead, lead + len(inner))), is_kept)
        )
        following = self.frames[stop : last + self._future_frames]
        surroundings, level = compute_surroundings(
            self.get_past(start, excluded), inner, following, len(inner) - int(is_kept.sum())
        )
        slices = self._other.compute_slices(first * Learned.hop, is_kept) if self._other else learned
        return Segment(slices, learned, surroundings, level, self.get_time_s(first), self.get_time_s(last))


class _OtherFrames:
    """The frames of a front end other than `learned`, from the sample `first_sample` on."""

    def __init__(self, front_end: FrontEnd, first_sample: int, capacity: int) -> None:
        self.front_end, self._first_sample, self._stream = front_end, first_sample, front_end.stream()
        self._frames = RingBuffer(capacity, self._stream.feed(np.empty(0, np.float32)).shape[1:])

    def feed(self, samples: Samples) -> None:
        self._frames.append(self._stream.feed(samples))

    def compute_slices(self, start_sample: int, is_kept: NDArray[np.bool_]) -> StoredSlices:
        """Describe the sound from `start_sample` on. `is_kept` has an entry for each of its `learned` frames."""
        hop = self.front_end.hop
        first = max(0, min((start_sample - self._first_sample) // hop, self._frames.end - 1))
        lead, count = (
            min(first, CONTEXT_SAMPLES // hop),
            max(1, min(len(is_kept) * Learned.hop // hop, self._frames.end - first)),
        )
        framed = FramedUtterance(
            self._frames[first - lead : first + count + CONTEXT_SAMPLES // hop], slice(lead, lead + count)
        )
        return compute_word_slices(self.front_end, _drop_frames(framed, is_kept[np.arange(count) * hop // Learned.hop]))


def _drop_frames(framed: FramedUtterance, is_kept: NDArray[np.bool_]) -> FramedUtterance:
    if is_kept.all():
        return framed
    frames, word = framed
    return FramedUtterance(
        np.delete(frames, word.start + np.flatnonzero(~is_kept), axis=0), slice(word.start, word.start + is_kept.sum())
    )
