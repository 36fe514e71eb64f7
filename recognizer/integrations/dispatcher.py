"""Starts the actions of what one stream has heard, unless the stream heard its own programs."""

from collections.abc import Callable
from typing import Self

from recognizer.integrations.actions.base import Invocation
from recognizer.integrations.commands import Command
from recognizer.integrations.echo_guard import EchoGuard, identify_invocation
from recognizer.integrations.runner import ActionJob, ActionRunner


class Dispatcher:
    """Leaving its context waits for the pending actions; after an exception, only for those that have started."""

    def __init__(self, sample_rate: float, *, dry_run: bool, warn: Callable[[str], None]) -> None:
        self._sample_rate, self._warn = sample_rate, warn
        self._runner, self._guard = ActionRunner(dry_run=dry_run, warn=warn), EchoGuard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self._runner.close(cancel_queued=exception_type is not None)

    def close(self) -> None:
        self._runner.close()

    def advance_stream(self, sample_count: int) -> None:
        """Call this as each chunk arrives, before it is decoded."""
        self._guard.advance_stream(sample_count / self._sample_rate)

    def dispatch_command(
        self, command: Command, invocation: Invocation, start_s: float, end_s: float
    ) -> tuple[ActionJob, ...] | None:
        """Start the actions. Return None if the utterance is an echo, which is ignored."""
        if identify_invocation(invocation) in (causes := self._guard.find_causes(start_s, end_s)):
            self._warn(f"Ignored {command.name!r}: a program that it started may have played that sound.")
            return None
        jobs = self._runner.submit_command(command, invocation, end_s)
        self._guard.track_jobs(jobs, causes, end_s)
        return jobs

    def dispatch_refusal(self, command: Command, start_s: float, end_s: float) -> tuple[ActionJob, ...]:
        """Start the actions of `[on_refusal]`, unless any program may have played the sound, such as a spoken reply."""
        if self._guard.find_causes(start_s, end_s, is_refusal=True):
            return ()
        return self.dispatch_command(command, command.create_invocation(()), start_s, end_s) or ()
