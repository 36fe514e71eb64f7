"""Splits a live stream into takes, with the voice activity detector."""

import numpy as np
from numpy.typing import ArrayLike

from recognizer.audio.channels import select_speech_channel
from recognizer.audio.endpoints import CONTEXT_SAMPLES, MAX_WORD_S
from recognizer.audio.recording import SAMPLE_RATE, Recording
from recognizer.audio.spectrum import HOP_SAMPLES
from recognizer.audio.stream import BlockStream, RingBuffer, convert_chunk
from recognizer.audio.voice_activity import TAKE_PAUSE_FRAMES, Span, VoiceActivity
from recognizer.errors import NoSpeechError

_PRE_ROLL_SAMPLES = int(1.5 * SAMPLE_RATE)  # before a take, from which the detector estimates the noise floor
_MIN_SNR_DB = 9  # a weaker sound is a fluctuation of the noise


class TakeRecorder:
    """Starts a take on speech, and ends it on a pause. Takes keep the stream's own rate.

    Args:
        pause_s: The duration of the pause that ends a take.
        clicks: Whether clicks or pops alone make a take. It is off by default, since each key press would make one.

    Attributes:
        level_db: The RMS level of the latest block, in dBFS.
        is_recording: Whether a take has begun and not yet ended.
        has_ignored_clicks: Whether any clicks have been ignored.
    """

    def __init__(self, sample_rate: float, *, pause_s: float = TAKE_PAUSE_FRAMES / 100, clicks: bool = False) -> None:
        self._blocks = BlockStream(sample_rate)
        self._rate, self._pause_frames, self._accepts_clicks = self._blocks.sample_rate, round(100 * pause_s), clicks
        self._history_s = MAX_WORD_S + round(pause_s) + 6
        self._conditioned = RingBuffer(self._history_s * SAMPLE_RATE)
        self._original = RingBuffer(0)  # replaced once the first chunk has given the channel count
        self._start_index = 0  # of the detector's window in `_conditioned`
        self.level_db, self.is_recording, self.has_ignored_clicks = -100.0, False, False

    def feed(self, chunk: ArrayLike) -> list[Recording]:
        """Accept samples of shape (n,) or (n, channels), and return the takes that have ended."""
        channels, takes = convert_chunk(chunk), []
        if not self._original.end:
            self._original = RingBuffer(self._history_s * self._rate, (len(channels),))
        for start in range(0, channels.shape[1], self._rate):
            second = channels[:, start : start + self._rate]
            blocks = list(self._blocks.feed(second))  # first, since it checks the channel count
            self._original.append(second.T)
            for block in blocks:
                self.level_db = 20 * float(np.log10(max(float(block.std()), 1e-5)))
                self._conditioned.append(block)
                takes += self._pop_finished_take(is_last=False)
        return takes

    def flush(self) -> list[Recording]:
        """End the stream, and return the take that was still open."""
        for block in self._blocks.flush():
            self._conditioned.append(block)
        return self._pop_finished_take(is_last=True)

    def _pop_finished_take(self, *, is_last: bool) -> list[Recording]:
        end_index = self._conditioned.end
        span, is_active = self._find_first_sound()
        self.is_recording = span is not None
        if span is None:
            self._start_index = max(self._start_index, end_index - _PRE_ROLL_SAMPLES)
            return []
        has_paused = end_index - span.stop >= self._pause_frames * HOP_SAMPLES and not is_active
        is_too_long = end_index - span.start > (MAX_WORD_S + 1) * SAMPLE_RATE + self._pause_frames * HOP_SAMPLES
        if not (has_paused or is_last or is_too_long):
            self._start_index = max(self._start_index, span.start - _PRE_ROLL_SAMPLES)
            return []
        first, stop = max(self._start_index, span.start - CONTEXT_SAMPLES), min(end_index, span.stop + CONTEXT_SAMPLES)
        self._start_index, self.is_recording = span.stop, False
        rows = self._original[first * self._rate // SAMPLE_RATE : stop * self._rate // SAMPLE_RATE]
        return [Recording(select_speech_channel(rows.T.copy(), self._rate), self._rate, "microphone")]

    def _find_first_sound(self) -> tuple[Span | None, bool]:
        """Return the span of the next take so far, and whether the last frame is active."""
        samples = self._conditioned[self._start_index :]
        try:
            activity = VoiceActivity(samples, "microphone")
        except NoSpeechError:
            return None, False
        if activity.has_only_clicks and not self._accepts_clicks:
            self.has_ignored_clicks |= not activity.ends_in_sound()  # the onset of a word is as short as a click
            return None, False
        # The caller times the pause, so whatever has begun by now belongs to the take.
        for (start, stop), *_, snr_db in activity.find_phrases(2 * self._pause_frames):
            fills_window = start == 0 and stop > len(samples) - 2 * HOP_SAMPLES  # such a sound may be the background
            if snr_db > _MIN_SNR_DB and not fills_window:
                return Span(self._start_index + start, self._start_index + stop), activity.ends_in_sound()
        return None, False
