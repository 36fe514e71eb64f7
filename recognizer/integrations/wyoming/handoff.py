"""Passes the audio around a detection to the transcription that continues the same stream.

A wake word is detected after it has ended, and Home Assistant sends only later audio for transcription. It opens a new
connection for that, from one address for all satellites and with no identifier. So the audio itself must show that it
is the same stream: by repeating samples exactly, or by continuing the waveform.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from recognizer.audio.recording import Samples
from recognizer.integrations.wyoming.protocol import AudioFormat

LEAD_IN_S = 1.0  # before the wake word, for the front end's context
CONTEXT_S = 0.03  # on each side of the junction
_MAX_TAIL_S = 5.0
_EXPIRY_S = 1.0  # after the last audio of the detection's stream
# A busy server may read that stream's last chunks after the transcription's first.
_DRAIN_IDLE_S, _DRAIN_TIMEOUT_S = 0.5, 2.0
_PROBE_S, _MIN_DISTINCT_BYTES = 0.005, 3
_LEVEL_FRAME_S, _WORD_DECAY_S, _MIN_SOUND_TO_FLOOR = 0.02, 0.04, 3
_PREDICTOR_ORDER, _ERROR_WINDOW = 16, 4  # in samples
_MAX_ERROR_RATIO = 1.5  # in speech, passes 99% of true junctions, and 1% of those with the start of another recording
_QUANTIZATION_POWER = 2.0**-30


@dataclass(eq=False)
class WakeAudio:
    """A detection's stream from before its wake word on. `wake_end` is a byte offset into `pcm`."""

    address: str
    audio_format: AudioFormat
    word: str
    pcm: bytearray
    wake_end: int
    updated_at: float = field(default_factory=time.monotonic)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    is_truncated: bool = False
    is_stopped: bool = False  # by audio-stop, after which a repeat of the wake word is a new request

    def append_pcm(self, pcm: bytes) -> None:
        self.is_truncated |= len(self.pcm) > self.wake_end + self.audio_format.count_bytes(_MAX_TAIL_S)
        if not self.is_truncated:
            self.pcm += pcm
            self.updated_at = time.monotonic()


class Prefix(NamedTuple):
    """The audio that precedes a transcription's own. The wake word `word` ends at byte `wake_end` of the two joined."""

    pcm: bytes = b""
    word: str | None = None
    wake_end: int = 0


class HandoffRegistry:
    """The latest detections of a server. Only its event loop uses it."""

    def __init__(self) -> None:
        self._entries: list[WakeAudio] = []

    def add_entry(self, entry: WakeAudio) -> None:
        self._entries = [*self._list_live_entries(), entry]

    async def claim_prefix(self, address: str, audio_format: AudioFormat, head: bytes) -> Prefix | None:
        """Find the one detection that `head`, the start of a transcription, continues.

        Returns:
            An empty prefix if there is none or it is ambiguous, or None if more of `head` is needed.
        """
        entries = [e for e in self._list_live_entries() if (e.address, e.audio_format) == (address, audio_format)]
        if entries and len(head) < audio_format.count_bytes(CONTEXT_S):
            return None
        await asyncio.gather(*(_wait_for_stream(entry, head) for entry in entries))
        entries = [entry for entry in entries if entry in self._entries]
        offsets = {entry: offset for entry in entries if (offset := _find_overlap(entry, head)) is not None}
        if any(offset + len(head) < entry.wake_end for entry, offset in offsets.items()):
            return None
        offsets = offsets or {entry: len(entry.pcm) for entry in entries if _is_continued_by(entry, head)}
        if len(offsets) != 1:
            return Prefix()
        ((entry, offset),) = offsets.items()
        self._entries.remove(entry)
        return Prefix(bytes(entry.pcm[:offset]), entry.word, entry.wake_end)

    def _list_live_entries(self) -> list[WakeAudio]:
        return [entry for entry in self._entries if time.monotonic() - entry.updated_at < _EXPIRY_S]


async def _wait_for_stream(entry: WakeAudio, head: bytes) -> None:
    """Wait until all of a detection's stream has been read. A client may also leave it open, or go on sending."""
    deadline, length = time.monotonic() + _DRAIN_TIMEOUT_S, 0
    while not entry.ended.is_set() and _find_overlap(entry, head) is None:
        if len(entry.pcm) == length or time.monotonic() > deadline:
            return
        length = len(entry.pcm)
        with suppress(TimeoutError):
            await asyncio.wait_for(entry.ended.wait(), _DRAIN_IDLE_S)


def _find_overlap(entry: WakeAudio, head: bytes) -> int | None:
    """Return the offset from which `entry.pcm` is identical to `head`, for as long as both last."""
    probe = head[: entry.audio_format.count_bytes(_PROBE_S)]
    offset = (
        entry.pcm.find(probe, entry.wake_end if entry.is_stopped else 0)
        if len(set(probe)) >= _MIN_DISTINCT_BYTES
        else -1
    )
    is_aligned = offset >= 0 and offset % entry.audio_format.frame_size == 0
    return offset if is_aligned and head.startswith(entry.pcm[offset : offset + len(head)]) else None


def _is_continued_by(entry: WakeAudio, head: bytes) -> bool:
    """Silence continues any stream, and nothing is lost with it, so a silent tail is never joined."""
    audio_format = entry.audio_format
    before, after = (audio_format.decode_pcm(pcm).mean(axis=1) for pcm in (entry.pcm, head))
    frame_length, context_length = (round(seconds * audio_format.rate) for seconds in (_LEVEL_FRAME_S, CONTEXT_S))
    levels = before[len(before) % frame_length :].reshape(-1, frame_length).std(axis=1)
    tail_start = (entry.wake_end + audio_format.count_bytes(_WORD_DECAY_S)) // audio_format.count_bytes(_LEVEL_FRAME_S)
    has_sound = bool(levels[tail_start:].max(initial=0) > _MIN_SOUND_TO_FLOOR * np.percentile(levels, 10))
    return not entry.is_truncated and has_sound and is_continuous(before[-context_length:], after[:context_length])


def is_continuous(before: Samples, after: Samples) -> bool:
    """Tell whether each side of a junction predicts the other about as well as it predicts itself."""
    return max(_measure_error_ratio(before, after), _measure_error_ratio(after[::-1], before[::-1])) < _MAX_ERROR_RATIO


def _measure_error_ratio(known: Samples, following: Samples) -> float:
    """Fit a linear predictor to `known`. Return its error power just past the end, over the highest inside."""
    joined = np.concatenate([known, following[:_ERROR_WINDOW]], dtype=np.float64)
    rows = sliding_window_view(joined, _PREDICTOR_ORDER + 1)
    coefficients = np.linalg.lstsq(rows[:-_ERROR_WINDOW, :-1], rows[:-_ERROR_WINDOW, -1])[0]
    powers = sliding_window_view(np.square(rows[:, -1] - rows[:, :-1] @ coefficients), _ERROR_WINDOW).mean(axis=1)
    return float(powers[-1] / (powers[:-_ERROR_WINDOW].max() + _QUANTIZATION_POWER))
