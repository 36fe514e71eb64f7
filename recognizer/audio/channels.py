"""Reduces several channels to one, by selecting the channel that has the speech.

A mix would cancel channels of opposite polarity, and add the noise of one channel to the speech of another.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.conditioning import condition_recording
from recognizer.audio.recording import Samples

BLOCK_S = 0.08  # so the bins of a block's spectrum are 12.5 Hz apart, at any sample rate
_FIRST_BIN, _BAND_COUNT, _BAND_BINS = 8, 16, 20  # 100 to 4,100 Hz
_BACKGROUND_BLOCKS = 12
_CROSSFADE_DIVISOR = 16  # a crossfade lasts this fraction of a block: 5 ms

# Ratios of power.
_FOREGROUND_RATIO = 10  # to a band's noise floor
_SWITCH_RATIO = 4  # to the current channel's score: hysteresis, for two microphones in one room
_SCORE_DECAY = 0.25  # per block, which holds a channel through the gaps in a word
_MIN_RELATIVE_POWER = 0.01  # to the loudest block of a file; weaker blocks are ignored

_MAX_TONAL_CHANGE = 0.03  # cosine distance between the spectra of a tone in consecutive blocks


class ChannelSelector:
    """Selects a channel for each block of `BLOCK_S`, and switches only to one with a much higher speech score."""

    def __init__(self, channel: int | None = None) -> None:
        self.channel = channel
        self._recent_bands: deque[NDArray[np.float32]] = deque(maxlen=_BACKGROUND_BLOCKS)
        self._spectra: NDArray[np.float32] | None = None
        self._window = np.empty(0, np.float32)
        self._held_score = 0.0

    def feed(self, block: Samples) -> Samples:
        """Reduce shape (channels, n) to (n,). Only the last block may be short."""
        if len(block) == 1 or (block[0] == block[1:]).all():
            return np.ascontiguousarray(block[0])
        _, foreground, change = self.measure_block(block)
        return self.select_channel(block, foreground * change)

    def measure_block(self, block: Samples) -> NDArray[np.float32]:
        """Return three rows, with a column for each channel.

        They are the power, the foreground power (above the noise floor), and the spectral change since the previous
        block, from 0 to 1. Speech is high in the last two. Noise has no foreground, and a tone has no change.
        """
        if not len(self._window):
            self._window = np.hanning(block.shape[1]).astype(np.float32)
        spectra = np.zeros((len(block), _BAND_COUNT * _BAND_BINS), np.float32)
        bins = np.fft.rfft(block * self._window[: block.shape[1]], len(self._window), norm="forward")
        bins = bins[:, _FIRST_BIN : _FIRST_BIN + spectra.shape[1]]
        spectra[:, : bins.shape[1]] = np.abs(bins)
        bands = np.square(spectra).reshape(len(block), _BAND_COUNT, _BAND_BINS).sum(axis=2)
        self._recent_bands.append(bands)
        foreground = bands.sum(axis=1, where=bands > _FOREGROUND_RATIO * np.minimum.reduce(self._recent_bands))
        power = bands.sum(axis=1)
        spectra /= np.sqrt(power + 1e-30)[:, None]
        change = 1 - (spectra * (0 if self._spectra is None else self._spectra)).sum(axis=1)
        self._spectra = spectra
        return np.array([power, foreground, change.clip(0)])

    def select_channel(self, block: Samples, scores: NDArray[np.float32]) -> Samples:
        """Return the samples of the selected channel, given a speech score for each channel."""
        previous_channel = int(block.var(axis=1).argmax()) if self.channel is None else self.channel
        self.channel = previous_channel
        self._held_score = max(float(scores[previous_channel]), _SCORE_DECAY * self._held_score)
        if scores.max() <= _SWITCH_RATIO * self._held_score:
            return np.ascontiguousarray(block[previous_channel])
        self.channel, self._held_score = int(scores.argmax()), float(scores.max())
        samples: Samples = block[self.channel].copy()
        fade = np.linspace(1, 0, len(samples) // _CROSSFADE_DIVISOR, dtype=np.float32)
        samples[: len(fade)] += fade * (block[previous_channel, : len(fade)] - samples[: len(fade)])
        return samples


def select_speech_channel(channels: Samples, sample_rate: int) -> Samples:
    """Reduce a whole recording of shape (channels, n) to (n,).

    If one channel has all the speech, it is returned unchanged. Otherwise the result is spliced from conditioned
    channels, since unequal DC offsets would put a step at each splice.
    """
    if all(np.array_equal(channels[0], other) for other in channels[1:]):
        return np.ascontiguousarray(channels[0])
    conditioned = condition_recording(channels, sample_rate, sample_rate)
    block_length = round(BLOCK_S * sample_rate)
    blocks = [conditioned[:, start : start + block_length] for start in range(0, channels.shape[1], block_length)]
    power, foreground, change = np.stack(list(map(ChannelSelector().measure_block, blocks)), axis=1)
    is_loud = power >= _MIN_RELATIVE_POWER * power.max(axis=0)
    is_tonal = np.count_nonzero(is_loud & (change < _MAX_TONAL_CHANGE), axis=0) >= is_loud.sum(axis=0) / 3
    # A channel of noise or of one tone is a candidate only if no other channel has speech.
    has_foreground = foreground.any(axis=0)
    is_candidate = next(
        mask for mask in (has_foreground & ~is_tonal, has_foreground, np.ones_like(is_tonal)) if mask.any()
    )
    scores = foreground * change * is_candidate
    scores[:-1] = np.maximum(scores[:-1], scores[1:])  # switch one block early, for the weak onset of a word
    scores[scores < _MIN_RELATIVE_POWER * scores.max()] = 0
    selector = ChannelSelector(int((power.sum(axis=0) * is_candidate).argmax()))
    samples, selected_channels = np.empty(channels.shape[1], np.float32), set()
    for index, block in enumerate(blocks):
        samples[index * block_length :][:block_length] = selector.select_channel(block, scores[index])
        selected_channels.add(selector.channel)
    return samples if len(selected_channels) > 1 else np.ascontiguousarray(channels[selector.channel])
