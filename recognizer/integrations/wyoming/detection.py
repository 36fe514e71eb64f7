"""Wake word detection on one stream."""

import asyncio
from collections.abc import Sequence

from wyoming.event import Event
from wyoming.wake import Detection, NotDetected

from recognizer.audio.endpoints import MAX_WORD_S
from recognizer.integrations.wyoming.handoff import LEAD_IN_S, WakeAudio
from recognizer.integrations.wyoming.protocol import AudioFormat, Batcher, ClientError
from recognizer.integrations.wyoming.service import Service, get_detection_grammar
from recognizer.library.records import compute_word_key
from recognizer.recognition.results import Match

_NO_WAKE_WORD = (
    "A client named no wake word, and the server has none, so nothing wakes it. Choose one in the client, or start the "
    "server with --wake or --commands."
)


class DetectionTask:
    """Reports the words in `names`, or else the server's wake words."""

    def __init__(self, service: Service, address: str, audio_format: AudioFormat, names: Sequence[str] | None) -> None:
        self._service, self._address, self._format = service, address, audio_format
        try:
            self._names_by_key = {compute_word_key(name): name for name in names or service.list_wake_words()}
        except ValueError as error:
            raise ClientError(str(error)) from error
        enrolled_keys = frozenset(map(compute_word_key, service.list_words()))
        if names and enrolled_keys.isdisjoint(self._names_by_key):
            raise ClientError(f"{names[0]!r} is not enrolled. Choose another wake word, or type or record that one.")
        self._recorder = service.create_recorder(audio_format.rate) if service.create_recorder else None
        grammar = get_detection_grammar(enrolled_keys.intersection(self._names_by_key))
        self._engine = service.recognizer.decode(audio_format.rate, grammar, refused=bool(self._recorder))
        if not self._names_by_key:
            service.warn(_NO_WAKE_WORD)
        self._recent_pcm, self._byte_count, self._timestamp_ms = bytearray(), 0, 0
        self._batcher = Batcher(audio_format)
        self._wake_audio: WakeAudio | None = None

    async def feed(self, pcm: bytes, timestamp_ms: int | None) -> list[Event]:
        elapsed_ms = self._byte_count * 1000 // self._format.count_bytes(1)
        self._timestamp_ms = elapsed_ms if timestamp_ms is None else timestamp_ms
        del self._recent_pcm[: -self._format.count_bytes(LEAD_IN_S + MAX_WORD_S)]
        self._recent_pcm += pcm
        self._byte_count += len(pcm)
        if self._wake_audio:
            self._wake_audio.append_pcm(pcm)
        if not self._batcher.append_pcm(pcm):
            return []
        return self._report_matches(await asyncio.to_thread(self._detect_words, is_final=False))

    async def flush(self) -> list[Event]:
        detections = self._report_matches(await asyncio.to_thread(self._detect_words, is_final=True))
        if not self._wake_audio:
            return [NotDetected().event()]
        self._wake_audio.is_stopped = True
        return detections

    def close(self) -> None:
        if self._wake_audio:
            self._wake_audio.ended.set()

    def _detect_words(self, *, is_final: bool) -> list[Match]:
        samples = self._format.decode_pcm(self._batcher.pop_pcm())
        if self._recorder:
            self._recorder.append_chunk(samples)
        events = self._engine.feed(samples) + (self._engine.flush() if is_final else [])
        matches = [match for event in events for match in event.matches]
        if self._recorder:
            self._recorder.record_matches(matches, near_misses_of=self._names_by_key)
        return matches

    def _report_matches(self, matches: Sequence[Match]) -> list[Event]:
        detections = []
        for match in matches:
            if match.word:
                self._retain_audio(match.word, match.start, match.end)
                detections.append(
                    Detection(self._names_by_key[compute_word_key(match.word)], self._timestamp_ms).event()
                )
        return detections

    def _retain_audio(self, word: str, start_s: float, end_s: float) -> None:
        self.close()
        origin = self._byte_count - len(self._recent_pcm)
        start = max(origin, self._format.count_bytes(start_s - LEAD_IN_S))
        wake_end = min(self._format.count_bytes(end_s), self._byte_count) - start
        self._wake_audio = WakeAudio(self._address, self._format, word, self._recent_pcm[start - origin :], wake_end)
        self._service.handoffs.add_entry(self._wake_audio)
