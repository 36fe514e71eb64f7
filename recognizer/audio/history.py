"""The recent audio of a stream, from which utterances are extracted after they have been recognized."""

import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from recognizer.audio.channels import select_speech_channel
from recognizer.audio.endpoints import CONTEXT_SAMPLES, MAX_WORD_S
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples, validate_sample_rate
from recognizer.audio.stream import convert_chunk

_HISTORY_S = 4 * MAX_WORD_S  # exceeds the duration of a command plus the delay before it is reported
_MIN_CHUNK_SAMPLES = 256  # shorter chunks are merged, which bounds the per-array overhead
_MARGIN_S = CONTEXT_SAMPLES / SAMPLE_RATE  # of background on each side, from which enrollment estimates the noise floor
_FRAME_S = 0.02

# Amplitude ratios. A frame of the margin belongs to an adjacent sound if it exceeds both of the first two.
_ONSET_TO_MINIMUM = 3  # relative to the quietest frame between it and the utterance
_ONSET_TO_PEAK = 0.03  # relative to the loudest frame of the utterance
_BACKGROUND_TO_MINIMUM = 1.5


class AudioHistory:
    """Holds the latest chunk, whatever its length, and at least 40 s before it. Times are from the stream's start."""

    def __init__(self, sample_rate: float) -> None:
        self._sample_rate = validate_sample_rate(sample_rate, "the stream")
        self._chunks: deque[Samples] = deque()  # each of shape (channels, n)
        self._start_index = self._end_index = 0
        self._previous_end_s = 0.0

    def append_chunk(self, chunk: ArrayLike) -> None:
        """Copy samples of shape (n,) or (n, channels)."""
        oldest_index = self._end_index - _HISTORY_S * self._sample_rate
        while self._chunks and self._start_index + self._chunks[0].shape[1] < oldest_index:
            self._start_index += self._chunks.popleft().shape[1]
        if not (channels := convert_chunk(chunk)).size:
            return
        self._end_index += channels.shape[1]
        if self._chunks and self._chunks[-1].shape[1] < _MIN_CHUNK_SAMPLES and len(self._chunks[-1]) == len(channels):
            self._chunks[-1] = np.hstack([self._chunks[-1], channels])
        else:
            self._chunks.append(channels.copy())

    def skip_utterance(self, end_s: float) -> None:
        """Exclude an utterance that is not extracted from the margin of the next one."""
        self._previous_end_s = end_s

    def extract_utterance(
        self, start_s: float, end_s: float, *, next_start_s: float = math.inf
    ) -> tuple[Recording, float] | None:
        """Extract an utterance with up to 0.3 s of background on each side, and no part of an adjacent sound.

        Pass every utterance of the stream, in order, to this method or to `skip_utterance`.

        Returns:
            The mono recording and its start time, or None if the utterance is not in the history.
        """
        margin_start_s = min(start_s, max(start_s - _MARGIN_S, self._previous_end_s))
        margin_end_s = max(end_s, min(end_s + _MARGIN_S, next_start_s))
        self.skip_utterance(end_s)
        first, start, end, last = (
            min(max(0, round(time_s * self._sample_rate)), self._end_index)
            for time_s in (margin_start_s, start_s, end_s, margin_end_s)
        )
        if first < self._start_index or start >= end:
            return None
        samples = self._read_samples(first, last)
        before, utterance, after = np.split(samples, [start - first, end - first])
        peak_level = float(self._compute_levels(utterance).max(initial=0))
        start -= self._count_background_samples(before[::-1], peak_level)
        end += self._count_background_samples(after, peak_level)
        recording = Recording(samples[start - first : end - first], self._sample_rate, "the stream")
        return recording, start / self._sample_rate

    def _read_samples(self, start_index: int, end_index: int) -> Samples:
        parts, offset = [], self._start_index
        for chunk in self._chunks:
            parts.append(chunk[:, max(0, start_index - offset) : max(0, end_index - offset)])
            offset += chunk.shape[1]
        return select_speech_channel(np.hstack(parts), self._sample_rate)

    def _compute_levels(self, samples: Samples) -> Samples:
        """Return the RMS level of each complete frame, without its DC offset."""
        frame_length = round(_FRAME_S * self._sample_rate)
        levels: Samples = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length).std(axis=1)
        return levels

    def _count_background_samples(self, margin: Samples, peak_level: float) -> int:
        """Count the samples of `margin`, ordered away from the utterance, before an adjacent sound begins.

        The recognizer does not report every sound, so the times of other utterances are not sufficient.
        """
        levels = self._compute_levels(margin)
        minimums = np.minimum.accumulate(levels)
        onsets = np.flatnonzero(levels > np.maximum(_ONSET_TO_MINIMUM * minimums, _ONSET_TO_PEAK * peak_level))
        if not len(onsets):
            return len(margin)
        background_frames = np.flatnonzero((levels <= _BACKGROUND_TO_MINIMUM * minimums)[: onsets[0]])
        return int(background_frames[-1] + 1) * round(_FRAME_S * self._sample_rate)
