"""A Wyoming client for the tests."""

import numpy as np
import soxr
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.ping import Ping

from tests.sounds import RATE, mix_with_noise


def build_audio_events(*parts, rate=RATE, width=2, channels=1, chunk_length=1024):
    """Return the events of one audio stream."""
    samples = np.repeat(soxr.resample(mix_with_noise(*parts), RATE, rate), channels)
    pcm = (samples * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, -width:]
    data, size = (pcm ^ 128 if width == 1 else pcm).tobytes(), chunk_length * width * channels
    chunks = [AudioChunk(rate, width, channels, data[k : k + size]) for k in range(0, len(data), size)]
    return [AudioStart(rate, width, channels), *chunks, AudioStop()]


async def send_requests(uri, *requests):
    """Return every response to these requests."""
    async with AsyncClient.from_uri(uri) as client:
        for request in (*requests, Ping()):
            await client.write_event(request.event())
        responses = []
        while (response := await client.read_event()) and response.type != "pong":
            responses.append(response)
        return responses


def summarize_events(responses):
    return [(response.type, response.data.get("name", response.data.get("text"))) for response in responses]
