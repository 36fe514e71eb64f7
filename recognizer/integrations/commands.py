"""The parsed contents of a commands file."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from recognizer.errors import ActionError, CommandsError
from recognizer.integrations.actions.base import Action, Invocation
from recognizer.integrations.sentences.expressions import (
    EMPTY,
    ListSlot,
    ValueList,
    format_phrase,
    format_slot_name,
    iter_leaves,
)
from recognizer.integrations.sentences.spelling import spell_phrase, split_into_new_words
from recognizer.integrations.toml_table import format_suggestion
from recognizer.library.records import Word, compute_word_key
from recognizer.recognition.grammar import (
    DEFAULT_AWAKE_S,
    DEFAULT_PAUSE_S,
    Grammar,
    Output,
    Phrase,
    Sentence,
    create_command_grammar,
)

DEFAULT_TIMEOUT_S = 10.0
DEFAULT_LANGUAGE = "en"
_MAX_LISTED_WORDS = 10
_NO_SENTENCE = Sentence(EMPTY)


@dataclass(frozen=True, eq=False)
class Command:
    """Actions, and the sentence that starts them. `[on_wake]`, `[on_refusal]` and `--run` have no sentence.

    Attributes:
        say: As written: one template, or the elements of a list.
    """

    name: str
    actions: tuple[Action, ...] = ()
    say: tuple[str, ...] = ()
    sentence: Sentence = _NO_SENTENCE
    timeout_s: float = DEFAULT_TIMEOUT_S
    cooldown_s: float = 0.0

    @cached_property
    def slots(self) -> tuple[ListSlot, ...]:
        return tuple({leaf: None for leaf in iter_leaves(self.sentence.expression) if isinstance(leaf, ListSlot)})

    def create_invocation(
        self, words: Sequence[str], outputs: Iterable[Output] = (), speaker: str | None = None
    ) -> Invocation:
        """Name the outputs of a path. A word that is its own value has the library's letter case."""
        spellings, use_counts, values = {word.lower(): word for word in words}, Counter[str](), {}
        for name, value in outputs:
            if isinstance(value, str) and all(s.source.kind == "words" for s in self.slots if s.name == name):
                value = spellings.get(value.lower(), value)
            use_counts[name] += 1
            values[format_slot_name(name, use_counts[name])] = value
        return Invocation(self.name, tuple(words), values, speaker)

    def as_dict(self) -> dict[str, Any]:
        """Give only the kind of each action: its settings may contain a secret."""
        sentence = self.sentence
        return {
            "name": self.name,
            "say": self.say,
            "modes": sorted(sentence.modes),
            "set_mode": sentence.set_mode,
            "confirm": sentence.confirm and format_phrase(sentence.confirm),
            "actions": [action.kind for action in self.actions],
        }


class UnmetRequirement(NamedTuple):
    """A missing program, package or secret, and the first command that needs it."""

    command_name: str
    location: str
    message: str


class _PhraseUse(NamedTuple):
    location: str
    is_number: bool = False


@dataclass(frozen=True, eq=False)
class CommandSet:
    """One version of a file.

    Attributes:
        language: As the file declares it, or None.
        assumed_language: That of its number words, if it has some and declares none.
        notes: What was left out of Home Assistant's sentence files.
    """

    path: Path
    commands: tuple[Command, ...]
    wake: tuple[str, ...] = ()
    awake_s: float = DEFAULT_AWAKE_S
    pause_s: float = DEFAULT_PAUSE_S
    sleep: tuple[str, ...] = ()
    resume: tuple[str, ...] = ()
    on_wake: Command | None = None
    on_refusal: Command | None = None
    language: str | None = None
    assumed_language: str | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def grammar(self) -> Grammar:
        return create_command_grammar(
            [command.sentence for command in self.commands],
            wake=self.wake,
            sleep=self.sleep,
            resume=self.resume,
            awake_s=self.awake_s,
            pause_s=self.pause_s,
        )

    @cached_property
    def commands_by_sentence(self) -> dict[Sentence | None, Command]:
        return {command.sentence: command for command in self.commands}

    def find_missing_words(self, library_words: Iterable[Word]) -> list[str]:
        """List the words to add, for the phrases that no sequence of `library_words` spells."""
        return list(self._locate_missing_words(_collect_keys(library_words)))

    def find_unrecorded_words(self, library_words: Iterable[Word], recorded_words: Iterable[str]) -> list[str]:
        """List the words to record, so that recordings spell every phrase. Words of the library are preferred."""
        library_keys, recorded_keys = _collect_keys(library_words), set(map(compute_word_key, recorded_words))
        unrecorded: dict[str, str] = {}
        for phrase, use in self._phrase_uses.items():
            if spell_phrase(phrase, recorded_keys) is None:
                for word in spell_phrase(phrase, library_keys) or split_into_new_words(phrase, is_number=use.is_number):
                    unrecorded.setdefault(compute_word_key(word), word)
        return [word for key, word in unrecorded.items() if key not in recorded_keys]

    def require_enrolled_words(self, library_words: Sequence[Word]) -> None:
        """Raise `CommandsError` if `library_words` cannot spell a phrase of the file."""
        if not (locations := self._locate_missing_words(_collect_keys(library_words))):
            return
        word, *other_words = locations
        if any(compute_word_key(other.word) == compute_word_key(word) for other in library_words):
            cause = "is enrolled as a sound to refuse, so it is never recognized. Use another word."
        else:
            suggestion = format_suggestion(word, [other.word for other in library_words if not other.negative])
            cause = f"is not enrolled. {f'{suggestion} If not, add' if suggestion else 'Add'} it with "
            cause += f"{self.format_remedy(word)}."
        if other_words:
            ellipsis = ", ..." if len(other_words) > _MAX_LISTED_WORDS else ""
            cause += f" Also missing: {', '.join(map(repr, other_words[:_MAX_LISTED_WORDS]))}{ellipsis}."
        raise CommandsError(f"{self.path}, {locations[word]}: {word!r} {cause}")

    def format_remedy(self, missing_word: str) -> str:
        path = f'"{self.path}"' if " " in str(self.path) else self.path
        return f'`recognizer type --commands {path}`, or `recognizer record "{missing_word}"`'

    def find_unmet_requirements(self) -> list[UnmetRequirement]:
        locations = {hook: hook.name for hook in (self.on_wake, self.on_refusal) if hook}
        locations |= {command: f"command {command.name!r}" for command in self.commands}
        unmet: dict[str, UnmetRequirement] = {}
        for command, location in locations.items():
            for action in command.actions:
                try:
                    action.check_requirements()
                except ActionError as error:
                    requirement = UnmetRequirement(command.name, f"{self.path}, {location}, {action.kind}", str(error))
                    unmet.setdefault(str(error), requirement)
        return list(unmet.values())

    def as_dict(self) -> dict[str, Any]:
        """Return the grammar, with no action's settings."""
        settings = {key: getattr(self, key) for key in ("wake", "awake_s", "pause_s", "sleep", "resume")}
        hooks = {"on_wake": self.on_wake, "on_refusal": self.on_refusal}
        return (
            settings
            | {name: [action.kind for action in hook.actions] if hook else [] for name, hook in hooks.items()}
            | {"commands": [command.as_dict() for command in self.commands]}
            | {"lists": list(map(_describe_list, self._lists))}
        )

    @cached_property
    def _lists(self) -> list[ValueList]:
        return list(dict.fromkeys(slot.source for command in self.commands for slot in command.slots))

    @cached_property
    def _phrase_uses(self) -> dict[Phrase, _PhraseUse]:
        uses: dict[Phrase, _PhraseUse] = {}
        for phrase, use in self._iter_phrase_uses():
            uses.setdefault(phrase, use)
        return uses

    def _iter_phrase_uses(self) -> Iterator[tuple[Phrase, _PhraseUse]]:
        """Lists precede sentences, since a typed word keeps its first spelling, and that becomes a slot's value."""
        for location, words in (("wake", self.wake), ("sleep", self.sleep), ("resume", self.resume)):
            yield from ((Phrase((word,)), _PhraseUse(location)) for word in words)
        yield from self._iter_list_uses(is_number=False)
        for command in self.commands:
            use = _PhraseUse(f"command {command.name!r}, say")
            yield from ((leaf, use) for leaf in iter_leaves(command.sentence.expression) if isinstance(leaf, Phrase))
            if command.sentence.confirm:
                yield command.sentence.confirm, _PhraseUse(f"command {command.name!r}, confirm")
        yield from self._iter_list_uses(is_number=True)

    def _iter_list_uses(self, *, is_number: bool) -> Iterator[tuple[Phrase, _PhraseUse]]:
        for source in self._lists:
            if (source.kind == "range") == is_number:
                yield from ((phrase, _PhraseUse(f"lists, {source.name}", is_number)) for phrase, _ in source.values)

    def _locate_missing_words(self, word_keys: Container[str]) -> dict[str, str]:
        """Return the location of each missing word's first use."""
        missing: dict[str, tuple[str, str]] = {}
        for phrase, use in self._phrase_uses.items():
            if spell_phrase(phrase, word_keys) is None:
                for word in split_into_new_words(phrase, is_number=use.is_number):
                    missing.setdefault(compute_word_key(word), (word, use.location))
        return dict(pair for key, pair in missing.items() if key not in word_keys)


def _collect_keys(library_words: Iterable[Word]) -> set[str]:
    return {compute_word_key(word.word) for word in library_words if not word.negative}


def _describe_list(source: ValueList) -> dict[str, Any]:
    if source.kind == "range":
        return {"name": source.name, "words": [], "range": [source.values[0][1], source.values[-1][1]]}
    return {"name": source.name, "words": [format_phrase(phrase) for phrase, _ in source.values], "range": None}
