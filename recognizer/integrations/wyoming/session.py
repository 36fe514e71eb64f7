"""The requests of one Wyoming client, and their responses."""

import asyncio
import locale
from typing import Any

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, NotDetected

from recognizer import __version__
from recognizer.integrations.wyoming.detection import DetectionTask
from recognizer.integrations.wyoming.protocol import AudioFormat, ClientError
from recognizer.integrations.wyoming.service import Service
from recognizer.integrations.wyoming.transcription import TranscriptionTask

# Takes may be in any language. Home Assistant has no code for that, and offers only the listed languages.
_LANGUAGES = sorted({name.split("_")[0] for name in locale.locale_alias.values() if "_" in name} | {"gsw"})


class Session:
    """Audio is searched for wake words, unless a `Transcribe` event preceded it."""

    def __init__(self, service: Service, address: str) -> None:
        self._service, self._address = service, address
        self._request: Detect | Transcribe = Detect()
        self._task: DetectionTask | TranscriptionTask | None = None
        self._audio_format: AudioFormat | None = None

    async def handle_event(self, event: Event) -> list[Event]:
        """Return the responses to `event`. The protocol requires unknown events to be ignored."""
        if AudioChunk.is_type(event.type):
            return await self._handle_chunk(AudioChunk.from_event(event))
        if Describe.is_type(event.type):
            return [(await asyncio.to_thread(_build_info, self._service)).event()]
        if Ping.is_type(event.type):
            return [Pong(Ping.from_event(event).text).event()]
        responses = []
        if AudioStop.is_type(event.type):
            empty_result = Transcript("") if isinstance(self._request, Transcribe) else NotDetected()
            responses = await self._task.flush() if self._task else [empty_result.event()]
        elif Detect.is_type(event.type):
            self._request = Detect.from_event(event)
        elif Transcribe.is_type(event.type):
            self._request = Transcribe.from_event(event)
        elif not AudioStart.is_type(event.type):
            return []
        self.close_task()
        return responses

    def close_task(self) -> None:
        task, self._task = self._task, None
        if task:
            task.close()

    async def _handle_chunk(self, chunk: AudioChunk) -> list[Event]:
        (audio_format := AudioFormat(chunk.rate, chunk.width, chunk.channels)).validate_pcm(chunk.audio)
        if self._task is None:
            self._audio_format, arguments = audio_format, (self._service, self._address, audio_format)
            if isinstance(self._request, Transcribe):
                self._task = TranscriptionTask(*arguments, self._request)
            else:
                self._task = await asyncio.to_thread(DetectionTask, *arguments, self._request.names)
        if audio_format != self._audio_format:
            raise ClientError("The audio format changed within a stream. Send audio-start first.")
        return await self._task.feed(chunk.audio, chunk.timestamp)


def _build_info(service: Service) -> Info:
    metadata: dict[str, Any] = {"attribution": Attribution("recognizer", ""), "installed": True, "version": __version__}
    words = service.list_wake_words() or service.list_words()
    # Home Assistant displays a wake word's description, and requests it by its name.
    wake_models = [WakeModel(word, description=word, phrase=word, languages=[], **metadata) for word in words]
    asr_model = AsrModel("words", description="The enrolled words", languages=_LANGUAGES, **metadata)
    return Info(
        wake=[WakeProgram("recognizer", description="Typed or recorded wake words", models=wake_models, **metadata)],
        asr=[AsrProgram("recognizer", description="Typed or recorded phrases", models=[asr_model], **metadata)],
    )
