"""The one signal conditioning of files and streams: declipping, high-pass filtering, then resampling."""

import numpy as np
import soxr
from numpy.typing import NDArray

from recognizer.audio.clipping import SEGMENT_S
from recognizer.audio.declipping import Declipper
from recognizer.audio.highpass import HighPassFilter
from recognizer.audio.rechunker import Rechunker

_BATCH_LENGTH = 2**18  # samples of a recording are processed at once, so that no temporary array is large


class Conditioner:
    """Conditions each channel of a stream. The output is aligned with the input, and has the same duration.

    A sample is available when its segment is complete. Only a clipped segment waits longer, for up to seven more.
    """

    def __init__(self, channel_count: int, input_rate: int, output_rate: int) -> None:
        self.channel_count = channel_count
        self._segment_length = length = round(SEGMENT_S * input_rate)
        self._input = Rechunker(length)
        self._input.append(np.empty((channel_count, 0), np.float32))
        self._stages = [(Declipper(length), HighPassFilter(length, input_rate)) for _ in range(channel_count)]
        self._surplus = [np.empty(0, np.float32)] * channel_count  # of the channels that are ahead of the slowest
        self._resampler = (
            soxr.ResampleStream(input_rate, output_rate, channel_count) if input_rate != output_rate else None
        )

    def append(self, channels: NDArray[np.float32]) -> None:
        """Queue a copy of samples of shape (channels, n)."""
        self._input.append(channels)

    def pop_output(self, *, is_last: bool = False) -> NDArray[np.float32]:
        """Process the queued samples, and return those that are ready, shape (channels, n). `is_last` flushes."""
        channels = self._input.pop_remainder() if is_last else self._input.pop_span()
        if padding := -channels.shape[1] % self._segment_length:
            channels = np.pad(channels, [(0, 0), (0, padding)], "symmetric")
        outputs = []
        for samples, (declipper, highpass), surplus in zip(channels, self._stages, self._surplus, strict=True):
            segments = declipper.process(samples.reshape(-1, self._segment_length), is_last=is_last)
            samples = highpass.process(segments).ravel()
            outputs.append(np.concatenate([surplus, samples]) if len(surplus) else samples)
        length = min(map(len, outputs)) - padding
        self._surplus = [samples[length:] for samples in outputs]
        output = np.array([samples[:length] for samples in outputs])
        if self._resampler:
            output = self._resampler.resample_chunk(np.ascontiguousarray(output.T), last=is_last).T
        return output


def condition_recording(channels: NDArray[np.float32], input_rate: int, output_rate: int) -> NDArray[np.float32]:
    """Return what a `Conditioner` gives for a whole recording of shape (channels, n)."""
    conditioner, outputs = Conditioner(len(channels), input_rate, output_rate), []
    for start in range(0, max(1, channels.shape[1]), _BATCH_LENGTH):
        conditioner.append(channels[:, start : start + _BATCH_LENGTH])
        outputs.append(conditioner.pop_output(is_last=start + _BATCH_LENGTH >= channels.shape[1]))
    return np.concatenate(outputs, axis=1)
