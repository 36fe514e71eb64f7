"""Microphones, through PortAudio."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import soxr

from recognizer.audio.portaudio import load_portaudio
from recognizer.audio.pulse_source import SourceGuard
from recognizer.audio.recording import Samples
from recognizer.errors import MicrophoneError

_CHUNK_S = 0.04
_BACKLOG_S = 120  # of audio is queued for a slow reader
_STALL_TIMEOUT_S = 3
_RETRY_INTERVAL_S = 1
_MUTE_TIMEOUT_S = 3
_MAX_CHANNEL_COUNT = 8  # a device that offers more is a sound server, which upmixes from two
MUTED_MESSAGE = "The microphone gives only silence. Unmute it, or choose another with --device."


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    sample_rate: int
    default: bool
    channels: int  # the number of inputs that are captured
    host_api: int


def list_input_devices() -> list[Device]:
    """List the microphones. Raise `MicrophoneError` if there is none."""
    portaudio = load_portaudio()
    devices = [
        Device(
            info["index"],
            info["name"],
            round(info["default_samplerate"]),
            info["index"] == portaudio.default.device[0],
            info["max_input_channels"] if info["max_input_channels"] <= _MAX_CHANNEL_COUNT else 2,
            info["hostapi"],
        )
        for info in portaudio.query_devices()
        if info["max_input_channels"]
    ]
    if not devices:
        raise MicrophoneError("Found no microphone. Plug one in, and check that this program may use it.")
    return devices


def find_device(query: str | int | None) -> Device:
    """Find a microphone by its number, its name or part of its name. None is the system's default."""
    devices = list_input_devices()
    if query is None:
        return next((device for device in devices if device.default), devices[0])
    text = str(query).casefold()
    matches = [device for device in devices if text in (str(device.number), device.name.casefold())]
    matches = matches or [device for device in devices if text in device.name.casefold() and not text.isdecimal()]
    # Windows lists each microphone once for each host API, and the first of those is its default.
    matches = [device for device in matches if device.host_api == min(other.host_api for other in matches)]
    if len(matches) != 1:
        choices = "; ".join(f"{device.number}: {device.name}" for device in matches or devices)
        raise MicrophoneError(
            f"{'More than one' if matches else 'No'} microphone matches {query!r}. Choose from {choices}."
        )
    return matches[0]


class Microphone:
    """Yields chunks of shape (n, channels) at `sample_rate`, for as long as it is open.

    Args:
        warn: Called when audio was lost, and when the microphone seems muted, disconnects or reconnects.
        wait: Whether to wait for a disconnected microphone, rather than raise. It must be connected at the start.
    """

    def __init__(self, device: str | int | None = None, *, warn: Callable[[str], None], wait: bool = True) -> None:
        self.device, self._warn, self._wait = find_device(device), warn, wait
        # A device's number may change when it is plugged in again, and so may the end of an ALSA name: (hw:1,0).
        self._device_query = self.device.name.partition(" (hw:")[0] if str(device).isdecimal() else device
        self.sample_rate, self._channel_count = self.device.sample_rate, self.device.channels
        self.has_signal = False
        self._chunks: queue.Queue[Samples] = queue.Queue(round(_BACKLOG_S / _CHUNK_S))
        self._overflow_count = self._reported_overflow_count = 0
        self._stream: Any = None
        self._guard: SourceGuard | None = None
        self._discarding = threading.Event()  # set while the stream may be routed to another source

    def __enter__(self) -> Self:
        try:
            self._open_stream()
            self._guard = SourceGuard.create_for_open_stream()
        except BaseException:
            self._close_stream()
            raise
        self._start_capture()
        return self

    def __exit__(self, *_: object) -> None:
        self._close_stream()

    def __iter__(self) -> Iterator[Samples]:
        yield from self._read_until_stall()
        while self._wait:
            self._warn(f"The microphone {self.device.name!r} has stopped. Waiting for it to come back.")
            while not self._try_reopen():
                time.sleep(_RETRY_INTERVAL_S)
            self._warn(f"Listening on {self.device.name} again.")
            yield from self._convert_to_initial_format(self._read_until_stall())
        raise MicrophoneError(f"The microphone {self.device.name!r} has stopped. Plug it in again, and start over.")

    def _open_stream(self) -> None:
        """Open the stream. Its audio is discarded until `_start_capture`."""
        portaudio = load_portaudio()
        self._discarding.set()
        try:
            self._stream = portaudio.InputStream(
                device=self.device.number,
                samplerate=self.device.sample_rate,
                blocksize=round(_CHUNK_S * self.device.sample_rate),
                channels=self.device.channels,
                dtype="float32",
                callback=self._enqueue_chunk,
            )
            self._stream.start()
        except portaudio.PortAudioError as error:
            raise MicrophoneError(
                f"Cannot open the microphone {self.device.name!r}: {error.args[0]}. "
                "Close any program that holds it, or choose another with --device."
            ) from error

    def _start_capture(self) -> None:
        self._discarding.clear()
        if self._guard:
            self._guard.start_watching(self._discarding.set)  # the reader then sees a stall, as for any disconnection

    def _close_stream(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close(ignore_errors=True)
        if self._guard:
            self._guard.stop_watching()

    def _try_reopen(self) -> bool:
        """Make one attempt to find the microphone and to read a chunk from it."""
        self._close_stream()
        if self._guard and not self._guard.is_source_available():
            return False
        portaudio = load_portaudio()
        try:
            # PortAudio lists devices only as it starts, and sounddevice has no public way to restart it.
            with suppress(portaudio.PortAudioError):  # the previous attempt may have left it terminated
                portaudio._terminate()
            portaudio._initialize()
            self.device = find_device(self._device_query)
            self._open_stream()
            self._guard = self._guard or SourceGuard.create_for_open_stream()
            if self._guard and not self._guard.restore_routing():
                return False
            self._start_capture()
            self._chunks.get(timeout=_STALL_TIMEOUT_S)
        except MicrophoneError, portaudio.PortAudioError, queue.Empty:
            return False
        self.has_signal = False
        return True

    def _read_until_stall(self) -> Iterator[Samples]:
        for chunk_count in itertools.count(1):
            try:
                chunk = self._chunks.get(timeout=_STALL_TIMEOUT_S)
            except queue.Empty:
                return
            has_caught_up = self._chunks.qsize() < self._chunks.maxsize // 2
            if self._overflow_count > self._reported_overflow_count and has_caught_up:
                self._reported_overflow_count = self._overflow_count
                self._warn("Some sound was lost, because it was not read in time. Close other busy programs.")
            self.has_signal = self.has_signal or bool(chunk.any())
            if not self.has_signal and chunk_count == round(_MUTE_TIMEOUT_S / _CHUNK_S):
                self._warn(MUTED_MESSAGE)
            yield chunk

    def _convert_to_initial_format(self, chunks: Iterator[Samples]) -> Iterator[Samples]:
        """Convert to the initial sample rate and channel count, which a reconnected device may not have."""
        resampler = soxr.ResampleStream(self.device.sample_rate, self.sample_rate, self._channel_count)
        columns = np.arange(self._channel_count) % self.device.channels
        return (resampler.resample_chunk(chunk.take(columns, axis=1)) for chunk in chunks)

    def _enqueue_chunk(self, samples: Samples, _frame_count: int, _time: object, status: Any) -> None:
        """Queue a copy. This runs on PortAudio's thread, which must not block, and which reuses `samples`."""
        if self._discarding.is_set():
            return
        try:
            self._chunks.put_nowait(samples.copy())
        except queue.Full:
            self._overflow_count += 1
        self._overflow_count += bool(status.input_overflow)
