"""Detects clipped samples in one channel of a stream, at any ceiling, and for each polarity separately."""

import numpy as np
from numpy.typing import NDArray

SEGMENT_S = 0.01  # conditioning decides per segment, so chunk boundaries cannot change its output

# Durations, in segments.
_CEILING_TIMEOUT_SEGMENTS = 200  # a ceiling that is not reached for this long expires, since the gain may change
_MIN_FLAT_SEGMENTS = 0.025  # of flat tops establish a ceiling

# Distances from the ceiling, as fractions of a segment's range. Noise roughens the tops that an amplifier has clipped,
# but they still put more than half of the upper band's samples in the top band. A sine puts a third there.
_TOP_BAND, _UPPER_BAND = 0.005, 0.05
_MIN_RANGE = 0.005  # peak to peak, in full scale; the flat tops of a fainter signal are due to quantization
# Resampling and lossy codecs turn tops that were flat at full scale into ripples between these values.
_MIN_RIPPLE, _MAX_RIPPLE = 0.97, 1.5


class _Ceiling:
    """The upper limit of a signal. For the lower limit, pass negated samples.

    Attributes:
        threshold: A segment whose maximum is lower has no clipped sample.
        expiry_index: The segment from which `threshold` no longer applies.
    """

    def __init__(self) -> None:
        self.peak = self.threshold = -np.inf
        self.expiry_index = 0
        self._top_count = self._upper_count = self._flat_count = 0

    def update(self, segment: NDArray[np.float32], index: int, high: float, low: float) -> NDArray[np.bool_] | None:
        """Return a mask of the clipped samples, or None. `high` and `low` are the segment's maximum and minimum."""
        is_ripple = self.peak >= _MIN_RIPPLE and high < _MAX_RIPPLE
        if index >= self.expiry_index or (high > self.peak + _TOP_BAND * (high - low) and not is_ripple):
            self.peak, self._top_count, self._upper_count, self._flat_count = high, 0, 0, 0
        self.peak = self.threshold = peak = max(self.peak, high)
        self.expiry_index = index + _CEILING_TIMEOUT_SEGMENTS
        if peak - low < _MIN_RANGE:
            return None
        has_ripples = 1 < peak < _MAX_RIPPLE and low < _MIN_RIPPLE
        self.threshold = _MIN_RIPPLE if has_ripples else peak - _TOP_BAND * (peak - low)
        is_top = segment >= self.threshold
        # A plateau at either end of the segment is no evidence: it may be a step in the DC offset.
        inner = slice(int(is_top.argmin()), len(segment) - int(is_top[::-1].argmin()))
        self._top_count += int(np.count_nonzero(is_top[inner]))
        self._upper_count += int(np.count_nonzero(segment[inner] >= peak - _UPPER_BAND * (peak - low)))
        self._flat_count += int(np.count_nonzero(is_top[inner][1:] & is_top[inner][:-1]))
        is_ceiling = has_ripples or self._top_count < self._upper_count < 2 * self._top_count
        return is_top if is_ceiling and self._flat_count >= _MIN_FLAT_SEGMENTS * len(segment) else None


class ClippingDetector:
    """Decides for each segment from that segment and the earlier ones alone."""

    def __init__(self) -> None:
        self._upper, self._lower = _Ceiling(), _Ceiling()
        self._segment_count = 0

    def find_clipping(self, segments: NDArray[np.float32]) -> dict[int, NDArray[np.float32]]:
        """Examine the next segments, shape (n_segments, segment_length).

        Returns:
            By the stream index of each segment with clipping: 1 or -1 where a sample is at the upper or the lower
            ceiling, and 0 elsewhere.
        """
        upper, lower, directions = self._upper, self._lower, dict[int, NDArray[np.float32]]()
        lows, highs = np.minimum.reduce(segments, axis=1).tolist(), np.maximum.reduce(segments, axis=1).tolist()
        for index, (low, high) in enumerate(zip(lows, highs, strict=True), self._segment_count):
            if (
                high < upper.threshold
                and -low < lower.threshold
                and index < min(upper.expiry_index, lower.expiry_index)
            ):
                continue
            for sign, ceiling, peak, trough in ((1, upper, high, low), (-1, lower, -low, -high)):
                if peak >= ceiling.threshold or index >= ceiling.expiry_index:
                    is_clipped = ceiling.update(sign * segments[index - self._segment_count], index, peak, trough)
                    if is_clipped is not None:
                        directions.setdefault(index, np.zeros(len(is_clipped), np.float32))[is_clipped] = sign
        self._segment_count += len(segments)
        return directions


def count_clipped_samples(samples: NDArray[np.float32], sample_rate: int) -> int:
    """Count the samples that stay at a ceiling. One that only touches it may be an ordinary peak."""
    length = round(SEGMENT_S * sample_rate)
    directions = ClippingDetector().find_clipping(samples[: len(samples) // length * length].reshape(-1, length))
    return sum(int(np.count_nonzero(signs[1:] * signs[:-1] > 0)) for signs in directions.values())
