"""Keeps a listener from obeying the sound that its own programs play.

An utterance is attributed to a program if the program ran long enough, and at the right time, to have played it. Such
an utterance may start any command except the one that started the program, and those that led to that one.
"""

import math
import time
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from recognizer.integrations.actions.base import Invocation
from recognizer.integrations.runner import ActionJob

type Causes = frozenset[Hashable]

_OUTPUT_LATENCY_S = 0.5  # from a program's exit to the end of its sound in the stream
_MIN_COMMAND_OVERLAP = 0.8  # the share of an utterance that a program must cover
_MIN_REFUSAL_OVERLAP = 0.3  # a refusal also includes any sound beside the program's
_MAX_BACKLOG_S = 5.0
_BACKLOG_DECAY = 0.1  # seconds per second of stream, so that lost audio and clock drift do not count for long
_RETENTION_S = 120  # exceeds the longest delay from an utterance to its event


class _ProgramRun(NamedTuple):
    """A job, the stream time at which its command ended, and the clock offset when it was submitted."""

    job: ActionJob
    causes: Causes
    trigger_end_s: float
    clock_offset_s: float


class EchoGuard:
    """Follows one stream. A file that is read faster than real time outruns the programs, and is not affected."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._stream_time_s = clock, 0.0
        self._clock_offset_s = math.inf  # the clock minus the stream time, for audio that has just been captured
        self._runs: list[_ProgramRun] = []

    def advance_stream(self, duration_s: float) -> None:
        """Call this as each chunk arrives."""
        self._stream_time_s += duration_s
        offset_s = self._clock() - self._stream_time_s
        decayed_s = self._clock_offset_s + _BACKLOG_DECAY * duration_s
        self._clock_offset_s = max(offset_s - _MAX_BACKLOG_S, min(offset_s, decayed_s))
        oldest_s = self._stream_time_s - duration_s - _RETENTION_S
        self._runs = [
            run
            for run in self._runs
            if run.job.status == "pending" or self._get_stop_time(run.job) - run.clock_offset_s > oldest_s
        ]

    def find_causes(self, start_s: float, end_s: float, *, is_refusal: bool = False) -> Causes:
        """Identify the invocations whose programs may have played an utterance, directly or through other commands."""
        min_overlap_s = (_MIN_REFUSAL_OVERLAP if is_refusal else _MIN_COMMAND_OVERLAP) * (end_s - start_s)
        causes: Causes = frozenset()
        for run in self._runs:
            if run.job.started_at is not None:
                stopped_at = self._get_stop_time(run.job)
                last_sound_s = stopped_at - run.clock_offset_s + _OUTPUT_LATENCY_S
                overlap_s = min(end_s, last_sound_s) - max(start_s, run.trigger_end_s)
                if min(overlap_s, stopped_at - run.job.started_at) >= min_overlap_s:
                    causes |= run.causes
        return causes

    def track_jobs(self, jobs: Iterable[ActionJob], causes: Causes, trigger_end_s: float) -> None:
        """Remember the programs that an utterance with these `causes` has started."""
        self._runs += (
            _ProgramRun(job, causes | {identify_invocation(job.invocation)}, trigger_end_s, self._clock_offset_s)
            for job in jobs
            if job.action.kind == "run"
        )

    def _get_stop_time(self, job: ActionJob) -> float:
        """Return when a program exited, or else now, but no later than its timeout."""
        if job.started_at is None:
            return -math.inf
        return min(job.stopped_at or self._clock(), job.started_at + job.timeout_s)


def identify_invocation(invocation: Invocation) -> Hashable:
    return invocation.command, frozenset(invocation.values.items())
