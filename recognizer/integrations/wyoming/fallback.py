"""Passes an utterance to another Wyoming speech-to-text service."""

import asyncio
from collections.abc import Callable

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import async_read_event, async_write_event

from recognizer.integrations.actions.network import translate_connection_error
from recognizer.integrations.wyoming.protocol import MALFORMED_EVENT_ERRORS, AudioFormat, parse_uri

_FORWARDED_KEY = "recognizer_fallback"  # in a request's context, so that servers that name each other do not loop
_CHUNK_S = 0.1


class Fallback:
    """`timeout_s` limits the whole exchange, from connecting to the transcript."""

    def __init__(self, uri: str, timeout_s: float, *, warn: Callable[[str], None]) -> None:
        self._uri, self._address, self._timeout_s, self._warn = uri, parse_uri(uri, "--fallback"), timeout_s, warn

    async def transcribe(self, request: Transcribe, audio_format: AudioFormat, pcm: bytes) -> str:
        """Return the other service's transcript. On any failure, warn and return the empty string."""
        if isinstance(request.context, dict) and _FORWARDED_KEY in request.context:
            return ""
        try:
            async with asyncio.timeout(self._timeout_s):
                if (text := await self._request_transcript(request, audio_format, pcm)) is not None:
                    return text
            cause = "It gave no transcript. Check its log, and that it is a speech-to-text service."
        except TimeoutError:
            cause = f"It did not respond within {self._timeout_s:g} s. Use a faster model, or raise --fallback-timeout."
        except OSError as error:
            cause = str(translate_connection_error(error, "service"))
        except (EOFError, *MALFORMED_EVENT_ERRORS):
            cause = "It sent a malformed event. Check that it is a Wyoming service."
        self._warn(f"The fallback {self._uri} failed. {cause}")
        return ""

    async def _request_transcript(self, request: Transcribe, audio_format: AudioFormat, pcm: bytes) -> str | None:
        forwarded = Transcribe(
            language=request.language,
            context={_FORWARDED_KEY: True},
            transcript_names=request.transcript_names,
            transcript_terms=request.transcript_terms,
        )
        size = audio_format.count_bytes(_CHUNK_S)
        chunks = [AudioChunk(*audio_format, pcm[offset : offset + size]) for offset in range(0, len(pcm), size)]
        reader, writer = await asyncio.open_connection(*self._address)
        try:
            for message in (forwarded, AudioStart(*audio_format), *chunks, AudioStop()):
                await async_write_event(message.event(), writer)
            while (event := await async_read_event(reader)) and not Error.is_type(event.type):
                if Transcript.is_type(event.type):
                    return Transcript.from_event(event).text.strip()
            return None
        finally:
            writer.transport.abort()  # a graceful close would wait for a peer that has stopped reading
