"""Addresses, limits on a peer's events, and the decoding of its audio."""

import asyncio
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np

from recognizer.audio.channels import BLOCK_S
from recognizer.audio.recording import MIN_SAMPLE_RATE, SAMPLE_RATE, Samples, convert_to_floats
from recognizer.errors import RecognizerError, SettingError

MAX_CHANNELS = 8
MALFORMED_EVENT_ERRORS = (
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
    RecursionError,
)  # `wyoming` validates nothing
_MAX_SAMPLE_RATE = 96_000
_MAX_EVENT_BYTES = 2**22


class ClientError(RecognizerError):
    """An invalid request. This is the only error whose message is sent to the client."""


class BoundedReader(asyncio.StreamReader):
    """Rejects an oversized payload before it is read."""

    async def readexactly(self, n: int) -> bytes:
        if n > _MAX_EVENT_BYTES:
            raise ClientError(f"An event is larger than {_MAX_EVENT_BYTES // 2**20} MB. Send smaller chunks.")
        return await super().readexactly(n)


class AudioFormat(NamedTuple):
    """Little-endian PCM, unsigned at 8 bits and otherwise signed. `width` is in bytes."""

    rate: int
    width: int
    channels: int

    def validate_pcm(self, pcm: bytes) -> None:
        if not (
            all(type(value) is int for value in self)
            and MIN_SAMPLE_RATE <= self.rate <= _MAX_SAMPLE_RATE
            and 1 <= self.width <= 4
            and 1 <= self.channels <= MAX_CHANNELS
            and len(pcm) % self.frame_size == 0
        ):
            raise ClientError(
                f"Unsupported audio format. Send whole samples with a width of 1 to 4 bytes, up to {MAX_CHANNELS} "
                f"channels, and a rate of {MIN_SAMPLE_RATE:,} to {_MAX_SAMPLE_RATE:,} Hz."
            )

    @property
    def frame_size(self) -> int:
        return self.width * self.channels

    def count_bytes(self, duration_s: float) -> int:
        return round(duration_s * self.rate) * self.frame_size

    def decode_pcm(self, pcm: bytes | bytearray) -> Samples:
        """Return floats of shape (n, channels)."""
        samples = np.frombuffer(bytes(pcm), np.uint8).reshape(-1, self.width)
        if self.width > 1:
            padded = np.zeros((len(samples), 4), np.uint8)
            padded[:, 4 - self.width :] = samples
            samples = padded.view("<i4")
        return convert_to_floats(samples.reshape(-1, self.channels), "the client's audio")


class Batcher:
    """Gathers chunks up to each multiple of the engine's block, which needs no more latency and far fewer calls."""

    def __init__(self, audio_format: AudioFormat) -> None:
        # A resampler completes a block a little after its last sample.
        self._batch_size = audio_format.count_bytes(BLOCK_S if audio_format.rate == SAMPLE_RATE else BLOCK_S / 2)
        self._pcm, self._popped_count = bytearray(), 0

    def append_pcm(self, pcm: bytes) -> bool:
        """Return whether a batch is complete."""
        self._pcm += pcm
        return self._popped_count % self._batch_size + len(self._pcm) >= self._batch_size

    def pop_pcm(self) -> bytearray:
        pcm, self._pcm = self._pcm, bytearray()
        self._popped_count += len(pcm)
        return pcm


def parse_uri(uri: str, option: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(uri)
        if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
            return parts.hostname, parts.port
    raise SettingError(f"Invalid {option} {uri!r}. Give an address such as tcp://127.0.0.1:10400.")
