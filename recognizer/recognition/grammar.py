"""What may be said, as sentence templates, and their compilation to a finite-state graph of words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from recognizer.errors import SettingError

type SlotValue = str | int | float | bool
type Output = tuple[str, SlotValue]  # a slot's name and value
type Expression = Phrase | Series | Choice | AnyOrder | Slot | AnyWord

DEFAULT_MODE = "default"
DEFAULT_AWAKE_S, DEFAULT_PAUSE_S, DEFAULT_CONFIRM_S = 6.0, 1.5, 5.0
MAX_COUNT = 50


@dataclass(frozen=True)
class Phrase:
    """Text that library words spell out. A library word may be one of `parts`, or several in a row."""

    parts: tuple[str, ...]


@dataclass(frozen=True)
class Series:
    """All of `items`, in order. With none, it is the empty sentence."""

    items: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Choice:
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class AnyOrder:
    items: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Slot:
    """One of a list's phrases. The path reports `name` with that phrase's value."""

    name: str
    values: tuple[tuple[Phrase, SlotValue], ...]


@dataclass(frozen=True)
class AnyWord:
    """Any word of the library that is, or is not, a sound to refuse."""

    negative: bool = False


class Role(Enum):
    """What a sentence means to the listener. `endpointing.RULES` says when each kind has ended."""

    WORD = auto()  # a lone word, amid any other sound
    WAKE = auto()
    SLEEP = auto()
    RESUME = auto()
    COMMAND = auto()
    CONFIRMATION = auto()
    NEGATIVE = auto()  # a sound to refuse
    RECORDING = auto()  # all of a recording: it ends when the sound does


@dataclass(frozen=True, eq=False)
class Sentence:
    """A sentence template.

    Attributes:
        modes: Those in which it is searched for; empty for all.
        set_mode: The mode that it switches to.
        confirm: The word that must follow within `confirm_s` seconds, for it to take effect.
    """

    expression: Expression
    role: Role = Role.COMMAND
    name: str = ""
    modes: frozenset[str] = frozenset()
    set_mode: str | None = None
    confirm: Phrase | None = None
    confirm_s: float = DEFAULT_CONFIRM_S


@dataclass(frozen=True, eq=False)
class Grammar:
    """Of two sentences that the same words say, the first wins.

    Attributes:
        awake_s: How long after a wake word or a command another command may begin.
        pause_s: The longest pause inside a sentence.
        is_prompted: Whether the stream starts because the user asked for it, so that a command is expected at once.
    """

    sentences: tuple[Sentence, ...]
    awake_s: float = DEFAULT_AWAKE_S
    pause_s: float = DEFAULT_PAUSE_S
    is_prompted: bool = False


SPOTTING_GRAMMAR = Grammar((Sentence(AnyWord(), Role.WORD),))


@cache
def get_counted_grammar(count: int) -> Grammar:
    """Return the grammar of a recording of exactly `count` words."""
    if not (isinstance(count, int) and 1 <= count <= MAX_COUNT):
        raise SettingError(f"Invalid count={count!r}. Give an integer from 1 to {MAX_COUNT}, or omit it.")
    return Grammar((Sentence(Series((AnyWord(),) * count), Role.RECORDING),))


def create_command_grammar(
    commands: Sequence[Sentence],
    *,
    wake: Iterable[str] = (),
    sleep: Iterable[str] = (),
    resume: Iterable[str] = (),
    awake_s: float = DEFAULT_AWAKE_S,
    pause_s: float = DEFAULT_PAUSE_S,
) -> Grammar:
    """Allow `commands` at any time, or only after a `wake` word. A `sleep` word stops that until a `resume` word."""
    words_by_role = {Role.WAKE: wake, Role.SLEEP: sleep, Role.RESUME: resume}
    controls = [Sentence(Phrase((word,)), role) for role, words in words_by_role.items() for word in words]
    confirmations = dict.fromkeys(command.confirm for command in commands if command.confirm)
    return Grammar(
        (*controls, *commands, *(Sentence(each, Role.CONFIRMATION) for each in confirmations)), awake_s, pause_s
    )
