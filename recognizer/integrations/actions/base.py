"""The interface of an action."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import ClassVar, NamedTuple

from recognizer.integrations.placeholders import SPEAKER, SlotValues


class Invocation(NamedTuple):
    """A recognized command with its slot values. As JSON, it is the default payload of an action."""

    command: str
    words: tuple[str, ...]
    values: SlotValues
    speaker: str | None = None

    @property
    def placeholders(self) -> SlotValues:
        return self.values if self.speaker is None else {SPEAKER: self.speaker, **self.values}


class Action(ABC):
    """One effect of a command. Its descriptions and errors never contain a secret.

    Attributes:
        kind: Its key in a `[[command]]` table.
    """

    kind: ClassVar[str]

    @abstractmethod
    def get_target(self) -> Hashable:
        """Identify the program, broker or server. Actions of one kind with equal targets run in sequence."""

    @abstractmethod
    def format_description(self, invocation: Invocation) -> str:
        """Return a verb phrase for what `execute` would do."""

    @abstractmethod
    def check_requirements(self) -> None:
        """Raise `ActionError` if a program, package or secret is missing. Nothing is started or connected."""

    @abstractmethod
    def execute(self, invocation: Invocation, timeout_s: float) -> Callable[[], object] | None:
        """Block a worker thread until done. Raise `ActionError` on failure, or `TimeoutError` after `timeout_s`.

        Returns:
            For a program that is left running, a function that waits for its exit.
        """
