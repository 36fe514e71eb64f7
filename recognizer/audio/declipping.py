"""Restores clipped peaks, whose flat tops fill the spectrum with harmonics."""

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.clipping import ClippingDetector

_HOP_SEGMENTS = 4  # half a frame
_MIN_CLIPPED_FRACTION = 0.005  # of a frame; less does no harm
_THRESHOLDS = np.geomspace(0.5, 0.003, 30, dtype=np.float32)  # relative to a frame's largest spectral magnitude
_MOMENTUM = 0.8


class Declipper:
    """Restores the clipped samples of one channel by overlap-add, and changes no other sample."""

    def __init__(self, segment_length: int) -> None:
        self._detector = ClippingDetector()
        self._segments = np.empty((0, segment_length), np.float32)  # the latest, from `_start_index` on
        self._start_index = self._output_index = self._next_frame = 0
        # By the index of a segment that has clipped samples.
        self._directions: dict[int, NDArray[np.float32]] = {}  # 1 or -1 where a sample is clipped, else 0
        self._corrections: dict[int, NDArray[np.float32]] = {}

    def process(self, segments: NDArray[np.float32], *, is_last: bool) -> NDArray[np.float32]:
        """Restore segments of shape (n_segments, segment_length). A clipped one waits for the two frames over it."""
        for index, directions in self._detector.find_clipping(segments).items():
            self._directions[index], self._corrections[index] = directions, np.zeros_like(directions)
        self._segments = np.concatenate([self._segments, segments])
        stop_index = end_index = self._start_index + len(self._segments)
        for index in self._directions:
            hop = index // _HOP_SEGMENTS
            if (hop + 2) * _HOP_SEGMENTS > end_index and not is_last:
                stop_index = index
                break
            for frame in range(max(hop, self._next_frame), hop + 2):
                self._restore_frame(frame)
            self._next_frame = max(self._next_frame, hop + 2)
        output = self._segments[self._output_index - self._start_index : stop_index - self._start_index]
        if restored_indices := [index for index in self._directions if index < stop_index]:
            output = output.copy()
            for index in restored_indices:
                if index >= self._output_index:
                    output[index - self._output_index] += self._corrections.pop(index)
                if index < stop_index - 2 * _HOP_SEGMENTS:
                    del self._directions[index]
        start_index = max(0, stop_index - 2 * _HOP_SEGMENTS)
        self._segments = self._segments[start_index - self._start_index :]
        self._start_index, self._output_index = start_index, stop_index
        return output

    def _restore_frame(self, frame: int) -> None:
        """Add the corrections of the frame that spans hops `frame - 1` and `frame`."""
        indices = range((frame - 1) * _HOP_SEGMENTS, (frame + 1) * _HOP_SEGMENTS)
        unclipped = np.zeros(self._segments.shape[1], np.float32)
        directions = np.concatenate([self._directions.get(index, unclipped) for index in indices])
        if np.count_nonzero(directions) < _MIN_CLIPPED_FRACTION * len(directions):
            return
        samples = self._segments.take(np.subtract(indices, self._start_index), axis=0, mode="clip").ravel()
        window = np.sin(np.linspace(0, np.pi, len(samples), endpoint=False, dtype=np.float32))  # its squares sum to 1
        corrections = window * _estimate_peaks(window * (samples - samples.mean()), directions)
        for index, correction in zip(indices, corrections.reshape(len(indices), -1), strict=True):
            if index in self._corrections:
                self._corrections[index] += correction


def _estimate_peaks(frame: NDArray[np.float32], directions: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate what clipping removed from a windowed frame, by iterative shrinkage toward a sparse spectrum."""
    max_magnitude = np.abs(np.fft.rfft(frame, norm="forward")).max()
    peaks = previous_peaks = np.zeros_like(frame)
    for threshold in _THRESHOLDS * max_magnitude + np.finfo(np.float32).tiny:
        spectrum = np.fft.rfft(frame + peaks + _MOMENTUM * (peaks - previous_peaks), norm="forward")
        spectrum *= 1 - (threshold / np.maximum(np.abs(spectrum), threshold)) ** 2
        estimate = np.fft.irfft(spectrum, norm="forward")
        previous_peaks, peaks = peaks, directions * np.maximum(0, directions * (estimate - frame))
    return peaks
