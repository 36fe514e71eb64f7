"""Reads Home Assistant's sentence files as commands with no actions, each named after its intent."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import hassil
import yaml  # type: ignore[import-untyped]
from hassil.parser import ParseError

from recognizer.errors import CommandsError, SettingError
from recognizer.integrations.commands import Command, CommandSet
from recognizer.integrations.sentences.builder import GrammarBuilder
from recognizer.integrations.sentences.expressions import (
    EMPTY,
    ValueList,
    can_be_empty,
    create_choice,
    create_phrase,
    format_phrase,
)
from recognizer.integrations.sentences.templates import TemplateCompiler, UndefinedNameError, parse_template
from recognizer.integrations.toml_table import read_text, suggest_paste_fix
from recognizer.recognition.grammar import Expression, Sentence, Series

_MAX_LISTED_NAMES = 12
_LAYOUT = "Give `language`, and `intents` with a list `data` of `sentences` for each"


def read_sentence_files(path: Path, files: Sequence[Path]) -> CommandSet:
    """Merge `files`, as Home Assistant does. `path` is their directory, or the one file.

    Alternatives that need a wildcard, or a list or rule that no file defines, are left out and noted.
    """
    intents = _load_intents(path, files)
    reader = _IntentReader(intents)
    with _locate_errors(f"{path}, skip_words"):
        skippable = create_choice([*map(create_phrase, intents.skip_words), EMPTY])
    commands, sentence_count = [], 0
    for intent in intents.intents.values():
        for data in intent.data:
            if not isinstance(data.sentence_texts, list):
                raise CommandsError(
                    f"{path}, intent {intent.name!r}: `sentences` must be a list. Begin each with `- `."
                )
            for text in data.sentence_texts:
                sentence_count += 1
                with _locate_errors(f"{path}, intent {intent.name!r}"), suppress(UndefinedNameError):
                    expression = Series((skippable, reader.compile_sentence(text, data), skippable))
                    reader.builder.validate_sentence(expression)
                    commands.append(Command(intent.name, say=(text,), sentence=Sentence(expression, name=intent.name)))
    notes = reader.format_notes(path, sentence_count - len(commands), sentence_count)
    if not commands:
        raise CommandsError(" ".join(notes) or f"{path} has no sentences. {_LAYOUT}.")
    return CommandSet(path, tuple(commands), language=intents.language, notes=notes)


class _IntentReader:
    """Compiles sentences, and collects the names that could not be resolved."""

    def __init__(self, intents: hassil.Intents) -> None:
        self._intents, self.builder = intents, GrammarBuilder(intents.language)
        self._lists: dict[int, ValueList | None] = {}  # by the id of hassil's list; None while it is being converted
        self._undefined: dict[str, None] = {}
        self._wildcards: dict[str, None] = {}

    def compile_sentence(self, text: object, data: hassil.IntentData) -> Expression:
        if not isinstance(text, str):
            raise SettingError("a sentence is not a string. Put each in double quotes.")
        template = parse_template(text)
        lists, rules = self._intents.slot_lists | data.slot_lists, self._intents.expansion_rules | data.expansion_rules

        def get_list(name: str) -> ValueList:
            return self._convert_list(name, self._resolve_name(lists, name, f"{{{name}}}"), compiler)

        def get_rule(name: str) -> hassil.Expression:
            return self._resolve_name(rules, name, f"<{name}>").expression

        compiler = TemplateCompiler(self.builder, get_list, get_rule)
        if can_be_empty(expression := compiler.compile_template(template)) and (self._undefined or self._wildcards):
            raise UndefinedNameError("only optional words are left.")
        return expression

    def format_notes(self, path: Path, omitted_count: int, sentence_count: int) -> tuple[str, ...]:
        causes = {
            "No file defines {}: add them under `lists` or `expansion_rules`.": self._undefined,
            "Wildcards cannot be recognized: {}. Give them `values`, or use --fallback.": self._wildcards,
        }
        details = [text.format(_format_names(list(names))) for text, names in causes.items() if names]
        summary = f"{path}: left out {omitted_count} of {sentence_count} sentences, and some alternatives."
        return (" ".join([summary, *details]),) if details else ()

    def _resolve_name[T](self, definitions: Mapping[str, T], name: str, reference: str) -> T:
        if name not in definitions:
            self._undefined[reference] = None
            raise UndefinedNameError(f"{reference} is not defined.")
        return definitions[name]

    def _convert_list(self, name: str, slot_list: hassil.SlotList, compiler: TemplateCompiler) -> ValueList:
        if isinstance(slot_list, hassil.RangeSlotList):
            fractions = hassil.RangeFractionType.get_fractions(slot_list.fraction_type)
            return self.builder.get_range(name, slot_list.start, slot_list.stop, slot_list.step, fractions)
        if not isinstance(slot_list, hassil.TextSlotList):
            self._wildcards[f"{{{name}}}"] = None
            raise UndefinedNameError(f"{{{name}}} is a wildcard.")
        if id(slot_list) not in self._lists:
            self._lists[id(slot_list)], values = None, []
            for value in slot_list.values:
                with suppress(UndefinedNameError):
                    for phrase in compiler.list_phrases(value.text_in):
                        output = value.value_out
                        values.append(
                            (phrase, output if isinstance(output, str | int | float) else format_phrase(phrase))
                        )
            self._lists[id(slot_list)] = ValueList(name, "mapping", tuple(values))
        if (converted := self._lists[id(slot_list)]) is None:
            raise SettingError(f"the list {name!r} refers to itself. Move that slot to the sentence.")
        return self._resolve_name({name: converted} if converted.values else {}, name, f"{{{name}}}")


def _load_intents(path: Path, files: Sequence[Path]) -> hassil.Intents:
    if not files:
        raise CommandsError(
            f"There is no .yaml file in {path}. Give a commands file, or a directory of sentence files."
        )
    merged: dict[str, Any] = {"intents": {}}
    for file in files:
        document = _load_document(file)
        if merged.get("language", language := document.get("language")) != language and language:
            raise CommandsError(
                f"{file} has language {language!r}, and an earlier file has {merged['language']!r}. Give the "
                "directory of one language."
            )
        with _translate_layout_errors(file):
            hassil.Intents.from_dict({"language": "", "intents": {}} | document)
            hassil.merge_dict(merged, document)
    if not isinstance(merged.get("language"), str):
        raise CommandsError(f'{path}: `language` is missing or is not a string. Add it, as in language: "en".')
    return hassil.Intents.from_dict(merged)


def _load_document(file: Path) -> dict[str, Any]:
    text = read_text(file)
    try:
        document = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # ValueError is for an impossible date
        mark = getattr(error, "problem_mark", None)
        position = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        remedy = suggest_paste_fix(text) or "Indent with spaces, and put each sentence in straight double quotes."
        raise CommandsError(f"{file} is not valid YAML{position}. {remedy}") from error
    if not isinstance(document, dict | None):
        raise CommandsError(f"{file} is not a sentence file. {_LAYOUT}.")
    return {key: value for key, value in (document or {}).items() if value is not None}


@contextmanager
def _translate_layout_errors(file: Path) -> Iterator[None]:
    """hassil validates nothing, so a wrong layout raises whatever the first failing operation does."""
    try:
        yield
    except KeyError as error:
        raise CommandsError(f"{file}: the key {error} is missing. {_LAYOUT}.") from error
    except (ParseError, RecursionError) as error:
        raise CommandsError(f"{file}: a rule or a list's value is not a valid template. Check its brackets.") from error
    except (AssertionError, AttributeError, OverflowError, TypeError, ValueError) as error:
        raise CommandsError(
            f"{file} does not have the layout of a sentence file. {_LAYOUT}. Give each list `values`, `range` or "
            '`wildcard`, and quote values such as "on" and "1".'
        ) from error


@contextmanager
def _locate_errors(location: str) -> Iterator[None]:
    try:
        yield
    except (SettingError, TypeError) as error:
        cause = (
            error if isinstance(error, SettingError) else "it has a value of the wrong type. Give a list of strings."
        )
        raise CommandsError(f"{location}: {cause}") from error


def _format_names(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MAX_LISTED_NAMES], *["..."] * (len(names) > _MAX_LISTED_NAMES)])
