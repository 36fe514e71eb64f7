"""Removes DC offset, drift, rumble, glitches and integer overflow from one channel of a stream, with no look-ahead."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

CUTOFF_HZ = 40  # of a second-order Butterworth filter, which is 0.3 dB down at 80 Hz
# A difference between two samples is a glitch if it is this many times any other in its segment and the previous one.
_GLITCH_RATIO = 5
# An integer that overflows jumps by twice full scale. Such jumps are sparse, and hold most of the differences' energy.
_MIN_WRAP_DIFFERENCE, _MAX_WRAP_FRACTION, _MIN_WRAP_ENERGY_RATIO = 1.3, 0.2, 3
_FULL_SCALE = 32767 / 32768
_MIN_SILENCE_SEGMENTS = 0.1  # a shorter run of zeros may be part of a faint signal


class HighPassFilter:
    """Filters the differences between samples, so that a step is removed by setting its difference to zero.

    Digital silence stays zero, and the filter restarts from the level of the first sample after it. Digital silence is
    any constant segment, and any run of zeros that reaches the end of a segment.
    """

    def __init__(self, segment_length: int, sample_rate: int) -> None:
        self._input_weights, self._output_weights, self._decay = _design_filter(segment_length, sample_rate)
        self._state = 0j
        self._last_sample = self._previous_peak = 0.0
        self._min_silence_length = self._silence_length = round(_MIN_SILENCE_SEGMENTS * segment_length)

    def process(self, segments: NDArray[np.float32]) -> NDArray[np.float32]:
        """Filter the next segments, shape (n_segments, segment_length)."""
        if not len(segments):
            return segments
        samples, differences = segments.ravel(), np.empty(segments.shape, np.float32)
        np.subtract(samples[1:], samples[:-1], out=differences.ravel()[1:])
        differences[0, 0] = samples[0] - np.float32(self._last_sample)
        restarts, silences = self._repair_differences(segments, differences)
        # s[n] = pole * s[n - 1] + d[n] is pole**n times a cumulative sum, which NumPy computes without scipy.signal.
        sums = differences * self._input_weights
        np.add.accumulate(sums, axis=1, out=sums)
        states = []
        for index, total in enumerate(sums[:, -1].tolist()):
            states.append(0j if index in restarts else self._state)
            self._state = (states[-1] + total) * self._decay
        sums += np.array(states, np.complex64)[:, None]
        # Real products, since the rounding of complex ones may depend on an element's position in the array.
        output: NDArray[np.float32] = sums.real * self._output_weights[0]
        output -= sums.imag * self._output_weights[1]
        for silence in silences:
            output[silence] = 0
        return output

    def _repair_differences(
        self, segments: NDArray[np.float32], differences: NDArray[np.float32]
    ) -> tuple[set[int], list[tuple[int, slice]]]:
        """Remove glitches and the edges of digital silence from `differences`, in place.

        Returns:
            The indices of the segments at which the filter restarts, and the index of each silence in `segments`.
        """
        restarts, silences = set(), []
        peaks = np.maximum.reduce(np.abs(differences), axis=1).tolist()
        for index, (peak, last_sample) in enumerate(zip(peaks, segments[:, -1].tolist(), strict=True)):
            if not peak:
                restarts.add(index)
                self._silence_length = segments.shape[1]
            else:
                if self._silence_length:
                    onset = int(differences[index].nonzero()[0][0])
                    if self._silence_length + onset >= self._min_silence_length:
                        restarts.add(index)
                        if not (sound := segments[index, onset:]).min() <= self._last_sample <= sound.max():
                            differences[index, onset] = 0
                    self._silence_length = 0
                if peak > _MIN_WRAP_DIFFERENCE:
                    _unwrap_overflow(segments[index], differences[index])
                if peak > _GLITCH_RATIO * self._previous_peak:
                    peak = _remove_glitch(differences[index], self._previous_peak)
                if not last_sample:
                    end = int(segments[index].nonzero()[0].max(initial=-1)) + 1
                    silences.append((index, slice(end, None)))
                    self._silence_length = segments.shape[1] - end
            self._previous_peak, self._last_sample = peak, last_sample
        return restarts, silences


def _unwrap_overflow(segment: NDArray[np.float32], differences: NDArray[np.float32]) -> None:
    """Undo the jumps of integer overflow, unless the segment is merely loud or is clipped."""
    jumps = 2 * np.round(differences / 2)
    if (
        np.abs(segment).max() < _FULL_SCALE
        and np.count_nonzero(jumps) < _MAX_WRAP_FRACTION * len(jumps)
        and np.square(differences).sum() > _MIN_WRAP_ENERGY_RATIO * np.square(differences - jumps).sum()
    ):
        differences -= jumps


def _remove_glitch(differences: NDArray[np.float32], previous_peak: float) -> float:
    """Zero the one difference of a step or the two of a spike, if there is one. Return the largest that remains."""
    magnitudes = np.abs(differences)
    third, _, largest = np.partition(magnitudes, [-3, -1])[-3:].tolist()
    # An outlier in the last two differences may be the onset of a real click.
    if largest <= _GLITCH_RATIO * max(third, previous_peak) or magnitudes[-2:].max() > third:
        return float(largest)
    differences[magnitudes > largest / 2] = 0
    return float(third)


@cache
def _design_filter(segment_length: int, sample_rate: int) -> tuple[NDArray[np.complex64], NDArray[np.float32], complex]:
    """Return the weights of a segment's input, those of its output (real and imaginary), and the decay over it.

    As a function of the differences, the filter is gain * (1 - 1/z) / ((1 - pole/z) * (1 - conj(pole)/z)), which is
    the real part of residue / (1 - pole/z).
    """
    analog_pole = np.tan(np.pi * CUTOFF_HZ / sample_rate) * np.exp(0.75j * np.pi)
    pole = (1 + analog_pole) / (1 - analog_pole)  # the bilinear transform
    gain = abs(1 + pole) ** 2 / 4
    residue = 2 * gain * (pole - 1) / (pole - pole.conjugate())
    powers = pole ** np.arange(segment_length)
    output_weights = np.array([(residue * powers).real, (residue * powers).imag], np.float32)
    return (1 / powers).astype(np.complex64), output_weights, complex(pole**segment_length)
