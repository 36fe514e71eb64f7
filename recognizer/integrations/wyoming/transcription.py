"""Speech to text for one utterance. Part of a sentence can mean its opposite, so any refusal empties the transcript."""

import asyncio
from collections.abc import Sequence
from itertools import dropwhile

from wyoming.asr import Transcribe, Transcript
from wyoming.event import Event as WyomingEvent

from recognizer.audio.recording import Samples
from recognizer.errors import AudioError
from recognizer.integrations.commands import Command, CommandSet
from recognizer.integrations.sentences.expressions import join_words
from recognizer.integrations.wyoming.handoff import Prefix
from recognizer.integrations.wyoming.protocol import MAX_CHANNELS, AudioFormat, Batcher
from recognizer.integrations.wyoming.service import MAX_UTTERANCE_S, Service
from recognizer.recognition.grammar import Role
from recognizer.recognition.results import Event, Match

type Result = tuple[str, list[Match]]  # the transcript, and the matches after any wake word


class TranscriptionTask:
    """An utterance longer than `MAX_UTTERANCE_S` has an empty transcript, and is not passed to the fallback."""

    def __init__(self, service: Service, address: str, audio_format: AudioFormat, request: Transcribe) -> None:
        self._service, self._address, self._format, self._request = service, address, audio_format, request
        self._pcm, self._prefix, self._is_too_long = bytearray(), Prefix(), False
        self._batcher = Batcher(audio_format)
        self._decoder: _SentenceDecoder | _WordDecoder | None = None

    async def feed(self, pcm: bytes, _timestamp_ms: int | None) -> list[WyomingEvent]:
        self._is_too_long |= len(self._pcm) + len(pcm) > self._format.count_bytes(MAX_UTTERANCE_S)
        if self._is_too_long:
            return []
        self._pcm += pcm
        is_batch_complete = self._batcher.append_pcm(pcm)
        if self._decoder is None:
            if (
                prefix := await self._service.handoffs.claim_prefix(self._address, self._format, bytes(self._pcm))
            ) is None:
                return []
            self._prefix = prefix
            self._decoder = await asyncio.to_thread(self._start_decoder)
        if is_batch_complete:
            await asyncio.to_thread(self._decoder.feed, self._format.decode_pcm(self._batcher.pop_pcm()))
        return []

    async def flush(self) -> list[WyomingEvent]:
        if self._is_too_long:
            return [Transcript("").event()]
        pcm = self._prefix.pcm + self._pcm
        text = await asyncio.to_thread(self._finish_decoder, pcm)
        if not text and self._pcm and self._service.fallback:
            text = await self._service.fallback.transcribe(self._request, self._format, pcm[self._prefix.wake_end :])
        return [Transcript(text).event()]

    def close(self) -> None:
        """It holds no resources."""

    def _start_decoder(self) -> _SentenceDecoder | _WordDecoder:
        decoder: _SentenceDecoder | _WordDecoder
        if command_set := self._service.get_command_set():
            decoder = _SentenceDecoder(self._service, command_set, self._format.rate, self._prefix.word)
        else:
            decoder = _WordDecoder(
                self._service, self._format.rate, self._prefix.wake_end / self._format.count_bytes(1)
            )
        decoder.feed(self._format.decode_pcm(self._prefix.pcm))
        return decoder

    def _finish_decoder(self, pcm: bytes) -> str:
        samples = self._format.decode_pcm(pcm)
        (decoder := self._decoder or self._start_decoder()).feed(self._format.decode_pcm(self._batcher.pop_pcm()))
        text, matches = decoder.finish(samples)
        if self._service.create_recorder:
            recorder = self._service.create_recorder(self._format.rate)
            recorder.append_chunk(samples)
            recorder.record_matches(matches)
        return text


class _WordDecoder:
    """Any sequence of the library's words, which is decoded once it is complete."""

    def __init__(self, service: Service, sample_rate: int, wake_end_s: float) -> None:
        self._recognizer, self._sample_rate, self._wake_end_s = service.recognizer, sample_rate, wake_end_s

    def feed(self, samples: Samples) -> None:
        """The task buffers the audio."""

    def finish(self, all_samples: Samples) -> Result:
        if len(all_samples) <= MAX_CHANNELS:  # its axes would be ambiguous
            return "", []
        try:
            matches = self._recognizer.recognize_connected(all_samples, sample_rate=self._sample_rate)
        except AudioError as error:
            if error.kind == "damaged":  # a take of the library, not the client's audio
                raise
            return "", []
        # A refusal that reaches past the wake word may hide the first word of the sentence.
        matches = [m for m in matches if ((m.start + m.end) / 2 if m.word else m.end) > self._wake_end_s]
        words = [match.word for match in matches if match.word]
        return join_words(words) if len(words) == len(matches) else "", matches


class _SentenceDecoder:
    """The sentences of a file, which are decoded as the audio arrives."""

    def __init__(self, service: Service, command_set: CommandSet, sample_rate: int, wake_word: str | None) -> None:
        grammar = service.get_transcription_grammar(command_set, wake_word)
        sentences = (sentence for sentence in grammar.sentences if sentence.role == Role.COMMAND)
        self._commands = dict(zip(sentences, command_set.commands, strict=True))
        self._engine = service.recognizer.decode(sample_rate, grammar, refused=True)
        self._events: list[Event] = []

    def feed(self, samples: Samples) -> None:
        self._events += self._engine.feed(samples)

    def finish(self, _all_samples: Samples) -> Result:
        events = list(dropwhile(lambda event: event.state == "idle", self._events + self._engine.flush()))
        spoken = [e for e in events if e.matches and not (e.sentence and e.sentence.role == Role.WAKE)]
        sentence = spoken[0].sentence if len(spoken) == 1 else None  # Home Assistant parses one at a time
        text = _format_sentence(self._commands[sentence], spoken[0]) if sentence else ""
        return text, [match for event in spoken for match in event.matches]


def _format_sentence(command: Command, event: Event) -> str:
    """Write the numbers of ranges as digits: Home Assistant cannot parse a compound that was split into words."""
    words, position = " ".join(match.word or "" for match in event.matches).split(), 0
    for name, value in event.outputs:
        ranges = (slot for slot in command.slots if slot.name == name and slot.source.kind == "range")
        spellings = [phrase.parts for slot in ranges for phrase, number in slot.values if number == value]
        if span := _find_words(words, spellings, position):
            words[span], position = [str(value)], span.start + 1
    return join_words(words)


def _find_words(words: Sequence[str], spellings: Sequence[Sequence[str]], first_index: int) -> slice | None:
    for start in range(first_index, len(words)):
        for parts in sorted(spellings, key=len, reverse=True):
            if " ".join(words[span := slice(start, start + len(parts))]).lower() == " ".join(parts).lower():
                return span
    return None
