"""Executes actions in the background: in order for each target, and concurrently across targets."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Literal, Self

from recognizer.errors import ActionError
from recognizer.integrations.actions.base import Action, Invocation
from recognizer.integrations.commands import Command

MAX_START_DELAY_S = 5.0

type JobStatus = Literal["pending", "succeeded", "failed", "dropped", "cooldown", "dry-run"]


@dataclass(eq=False)
class ActionJob:
    """One action of one invocation. A `status` of "pending" changes once, on another thread.

    Attributes:
        started_at, stopped_at: On the monotonic clock, once known. A detached program stops after it has succeeded.
    """

    action: Action
    invocation: Invocation
    timeout_s: float
    status: JobStatus = "pending"
    started_at: float | None = None
    stopped_at: float | None = None


@dataclass
class _TargetQueue:
    """The pending jobs of one target. The first is running, since `head_started_at` on the monotonic clock."""

    jobs: deque[ActionJob] = field(default_factory=deque)
    head_started_at: float = field(default_factory=time.monotonic)


class ActionRunner:
    """Runs each job once. A job whose target stays busy for `MAX_START_DELAY_S` is dropped.

    Args:
        dry_run: Whether to describe the actions to `warn` instead of executing them.
        warn: Called, from any thread, for each job that fails, is dropped or is skipped.
    """

    def __init__(self, *, dry_run: bool, warn: Callable[[str], None]) -> None:
        self._dry_run, self._warn = dry_run, warn
        self._last_executed_s: dict[str, float] = {}  # stream time, by command name
        self._queues: dict[Hashable, _TargetQueue] = {}
        self._queues_changed = threading.Condition()
        self._clock_offset_s = 0.0  # monotonic time minus stream time, when the runner was last idle
        self._is_cancelled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self.close(cancel_queued=exception_type is not None)

    def submit_command(self, command: Command, invocation: Invocation, stream_time_s: float) -> tuple[ActionJob, ...]:
        """Start the actions of `command`, unless it is within its cooldown. This never blocks."""
        jobs = tuple(ActionJob(action, invocation, command.timeout_s) for action in command.actions)
        if jobs and stream_time_s - self._last_executed_s.get(command.name, -math.inf) < command.cooldown_s:
            self._warn(f"Skipped command {command.name!r}: it is within its cooldown of {command.cooldown_s:g} s.")
            for job in jobs:
                job.status = "cooldown"
            return jobs
        self._last_executed_s[command.name] = stream_time_s
        for job in jobs:
            if self._dry_run:
                job.status = "dry-run"
                self._warn(f"Would {job.action.format_description(invocation)}")
            else:
                self._enqueue_job(job, stream_time_s)
        return jobs

    def close(self, *, cancel_queued: bool = False) -> None:
        """Wait until no job is pending. With `cancel_queued`, those that have not started are dropped."""
        with self._queues_changed:
            self._is_cancelled |= cancel_queued
            self._queues_changed.notify_all()
            self._queues_changed.wait_for(lambda: not self._queues)

    def _enqueue_job(self, job: ActionJob, stream_time_s: float) -> None:
        target, now = (job.action.kind, job.action.get_target()), time.monotonic()
        with self._queues_changed:
            if not self._queues:
                self._clock_offset_s = now - stream_time_s
            arguments = (job, target, now, stream_time_s + self._clock_offset_s)
            threading.Thread(target=self._process_job, args=arguments, name="action").start()
            self._queues.setdefault(target, _TargetQueue()).jobs.append(job)  # the thread waits for this lock

    def _process_job(self, job: ActionJob, target: Hashable, submitted_at: float, due_at: float) -> None:
        try:
            if self._wait_for_target(job, target, submitted_at, due_at):
                failure = _execute_job(job)
                job.status = "failed" if failure else "succeeded"
            else:
                job.status = "dropped"
                failure = (
                    "It was dropped, because listening has stopped."
                    if self._is_cancelled
                    else f"It was dropped after {MAX_START_DELAY_S:g} s, because an earlier action on that target is "
                    f"still running. Check the target{_format_detach_advice(job)}."
                )
            if failure:
                description = job.action.format_description(job.invocation)
                self._warn(f"Command {job.invocation.command!r} could not {description}. {failure}")
        finally:
            self._remove_job(job, target)

    def _wait_for_target(self, job: ActionJob, target: Hashable, submitted_at: float, due_at: float) -> bool:
        """Return whether `job` reached the head of its queue in time.

        A file is read faster than real time, so its commands arrive in a burst. While the queue keeps advancing, the
        delay therefore counts from `due_at`, when a live stream would have submitted the job.
        """
        with self._queues_changed:
            queue = self._queues[target]
            while queue.jobs[0] is not job:
                deadline = max(submitted_at, min(due_at, queue.head_started_at)) + MAX_START_DELAY_S
                if self._is_cancelled or time.monotonic() >= deadline:
                    return False
                self._queues_changed.wait(deadline - time.monotonic())
            return True

    def _remove_job(self, job: ActionJob, target: Hashable) -> None:
        with self._queues_changed:
            queue = self._queues[target]
            if queue.jobs[0] is job:
                queue.head_started_at = time.monotonic()
            queue.jobs.remove(job)
            if not queue.jobs:
                del self._queues[target]
            self._queues_changed.notify_all()


def _execute_job(job: ActionJob) -> str | None:
    """Return the cause of the failure and its remedy, or None on success."""
    job.started_at, wait_for_exit = time.monotonic(), None
    try:
        wait_for_exit = job.action.execute(job.invocation, job.timeout_s)
    except ActionError as error:
        return str(error)
    except TimeoutError:
        remedy = f"In a commands file, raise timeout_s{_format_detach_advice(job)}."
        return f"It was stopped after {job.timeout_s:g} s. {remedy}"
    except Exception as error:  # its message might contain a secret
        return f"It raised {type(error).__name__}. Check its settings."
    finally:
        if wait_for_exit:
            threading.Thread(target=_reap_program, args=(job, wait_for_exit), name="reaper", daemon=True).start()
        else:
            job.stopped_at = time.monotonic()
    return None


def _reap_program(job: ActionJob, wait_for_exit: Callable[[], object]) -> None:
    wait_for_exit()
    job.stopped_at = time.monotonic()


def _format_detach_advice(job: ActionJob) -> str:
    return ", or set detach = true for a program that stays open" if job.action.kind == "run" else ""
