"""Converts the audio of a WebSocket to events: words, commands or takes."""

import base64
import itertools
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any

from recognizer.api import Recognizer
from recognizer.audio.history import AudioHistory
from recognizer.audio.recorder import TakeRecorder
from recognizer.audio.recording import Recording, Samples, validate_sample_rate
from recognizer.errors import SettingError
from recognizer.integrations.control import ControlEvent, VoiceControl
from recognizer.integrations.runner import ActionJob
from recognizer.integrations.utterance_recorder import RecordedWordStream, UtteranceRecorder
from recognizer.library.records import clean_name
from recognizer.recognition.results import Match
from recognizer.web.service import Service

type Event = dict[str, Any]

_action_ids = itertools.count(1)


class StreamHandler(ABC):
    """Converts the audio of one stream to events."""

    def build_ready_event(self) -> Event:
        return {"event": "ready"}

    @abstractmethod
    def feed(self, samples: Samples) -> list[Event]: ...

    @abstractmethod
    def flush(self) -> list[Event]: ...

    @property
    def has_pending_actions(self) -> bool:
        """Whether `collect_action_events` has results still to report."""
        return False

    def collect_action_events(self) -> list[Event]:
        """Return an event for each action that has finished since the last call. This never blocks."""
        return []

    def close(self) -> None:  # noqa: B027 - most handlers hold no resources
        """Release resources, however the stream ended."""


class WordHandler(StreamHandler):
    """Reports each match, and with `audio` its utterance."""

    def __init__(self, service: Service, sample_rate: float, *, refused: bool, audio: bool) -> None:
        sample_rate = validate_sample_rate(sample_rate, "the stream")
        recorder = _create_utterance_recorder(service, sample_rate)
        self._stream = RecordedWordStream(service.recognizer, sample_rate, refused=refused, recorder=recorder)
        self._history = AudioHistory(sample_rate) if audio else None

    def feed(self, samples: Samples) -> list[Event]:
        if self._history:
            self._history.append_chunk(samples)
        return [_build_match_event(match, self._history) for match in self._stream.feed(samples)]

    def flush(self) -> list[Event]:
        return [_build_match_event(match, self._history) for match in self._stream.flush()]


class CommandHandler(StreamHandler):
    """Reports commands, state changes and refused utterances, runs the actions, and reports their results."""

    def __init__(self, service: Service, sample_rate: float, *, refused: bool, audio: bool) -> None:
        if not service.commands:
            raise SettingError("This server has no commands file. Start it with --commands, or leave out `commands`.")
        self._history = AudioHistory(sample_rate) if audio else None
        self._pending_jobs: dict[int, ActionJob] = {}  # by action id
        self._control = VoiceControl(
            service.recognizer,
            service.commands,
            sample_rate,
            dry_run=service.dry_run,
            refused=refused,
            utterance_recorder=_create_utterance_recorder(service, sample_rate),
            warn=service.warn,
        )

    def build_ready_event(self) -> Event:
        return {"event": "ready", "state": self._control.state, "mode": self._control.mode}

    def feed(self, samples: Samples) -> list[Event]:
        if self._history:
            self._history.append_chunk(samples)
        return list(map(self._build_event, self._control.feed(samples)))

    def flush(self) -> list[Event]:
        return list(map(self._build_event, self._control.flush()))

    @property
    def has_pending_actions(self) -> bool:
        return bool(self._pending_jobs)

    def collect_action_events(self) -> list[Event]:
        finished_jobs = {action_id: job for action_id, job in self._pending_jobs.items() if job.status != "pending"}
        for action_id in finished_jobs:
            del self._pending_jobs[action_id]
        return [
            {"event": "action", "id": action_id, "kind": job.action.kind, "status": job.status}
            for action_id, job in finished_jobs.items()
        ]

    def close(self) -> None:
        self._control.close()

    def _build_event(self, event: ControlEvent) -> Event:
        if event.is_refusal:
            return _build_match_event(event.matches[0], self._history) | {"state": event.state, "mode": event.mode}
        if self._history and event.matches:
            self._history.skip_utterance(event.end)
        if event.command is None:
            return {"event": "state", **event.as_dict()}
        actions = list(map(self._register_job, event.jobs))
        return {"event": "command", **event.as_dict(), "state": event.state, "actions": actions}

    def _register_job(self, job: ActionJob) -> Event:
        """Describe a new job. One that was started is "pending" even if it has finished, so an event always follows."""
        action_id, is_skipped = next(_action_ids), job.status in ("cooldown", "dry-run")
        if not is_skipped:
            self._pending_jobs[action_id] = job
        return {"id": action_id, "kind": job.action.kind, "status": job.status if is_skipped else "pending"}


class TakeHandler(StreamHandler):
    """Reports when speech starts and stops, and each take with its findings. It stores nothing."""

    def __init__(self, recognizer: Recognizer, word: str, recorder: TakeRecorder) -> None:
        self._recognizer, self._word, self._recorder = recognizer, clean_name(word), recorder

    def feed(self, samples: Samples) -> list[Event]:
        was_speaking = self._recorder.is_recording
        take_events = list(map(self._build_event, self._recorder.feed(samples)))
        if self._recorder.is_recording == was_speaking:
            return take_events
        return [{"event": "speaking", "speaking": self._recorder.is_recording}, *take_events]

    def flush(self) -> list[Event]:
        return list(map(self._build_event, self._recorder.flush()))

    def _build_event(self, recording: Recording) -> Event:
        findings = self._recognizer.vet(self._word, recording)
        return {"event": "take", "findings": list(map(asdict, findings)), "audio": _encode_wav(recording)}


def _create_utterance_recorder(service: Service, sample_rate: float) -> UtteranceRecorder | None:
    return UtteranceRecorder(service.kept, sample_rate, limit=service.keep, warn=service.warn) if service.keep else None


def _build_match_event(match: Match, history: AudioHistory | None) -> Event:
    event = {"event": "match", **match.as_dict()}
    if history and (excerpt := history.extract_utterance(match.start, match.end)):
        event |= {"audio": _encode_wav(excerpt[0]), "audio_start": excerpt[1]}
    return event


def _encode_wav(recording: Recording) -> str:
    return base64.b64encode(recording.to_wav()).decode()
