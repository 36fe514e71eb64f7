"""Parses the `[lists]` table of a commands file, and the `say` of its commands."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from recognizer.errors import CommandsError, SettingError
from recognizer.integrations.placeholders import SLOT_NAME_PATTERN
from recognizer.integrations.sentences.builder import GrammarBuilder
from recognizer.integrations.sentences.expressions import ValueList, count_slot_uses, create_phrase, format_phrase
from recognizer.integrations.toml_table import TomlTable, format_suggestion
from recognizer.library.records import clean_name, compute_word_key
from recognizer.recognition.grammar import Expression, Phrase, Series
lazy from recognizer.integrations.sentences.templates import TemplateCompiler, parse_template

_MAX_ELEMENTS = 20
_TEMPLATE_SYNTAX = re.compile(r"[(){}<>\[\]|;\\]")


@contextmanager
def locate_errors(table: TomlTable, key: str) -> Iterator[None]:
    """Prefix the location of `key` to the message of a `SettingError` that has none."""
    try:
        yield
    except CommandsError:
        raise
    except SettingError as error:
        raise table.make_error(key, str(error)) from error


def index_words(table: TomlTable, key: str, words: Iterable[str]) -> dict[str, str]:
    """Return the normalized words by their keys."""
    with locate_errors(table, key):
        return {compute_word_key(word): clean_name(word) for word in words}


class SayParser:
    """Parses sentences against the lists of `lists_table`."""

    def __init__(self, lists_table: TomlTable, builder: GrammarBuilder) -> None:
        self._builder = builder
        self._lists = {name: self._parse_list(lists_table, name) for name in lists_table.entries}

    def parse_say(self, command_table: TomlTable) -> tuple[tuple[str, ...], Expression]:
        """Return the text of `say` and its expression."""
        command_table.require_key("say", '"volume {level}"')
        say = tuple(text.strip() for text in command_table.get_strings("say"))
        with locate_errors(command_table, "say"):
            if isinstance(command_table.entries["say"], list):
                if len(say) > _MAX_ELEMENTS:
                    raise SettingError(f"it has more than {_MAX_ELEMENTS} words. Shorten it.")
                expression: Expression = Series(tuple(map(self._parse_element, say)))
            elif _TEMPLATE_SYNTAX.search(say[0]):
                compiler = TemplateCompiler(self._builder, self._get_list, _reject_rule)
                expression = compiler.compile_template(parse_template(say[0]))
            else:
                expression = create_phrase(" ".join(say[0].split()))
            self._builder.validate_sentence(expression)
            for name in count_slot_uses(expression):
                if not re.fullmatch(SLOT_NAME_PATTERN, name):
                    raise SettingError(f"the slot name {name!r} must begin with a letter, and have no spaces.")
        return say, expression

    def _parse_element(self, text: str) -> Expression:
        """An element of a list is one library word, or one slot."""
        if not (slot := re.search(rf"\{{({SLOT_NAME_PATTERN})\}}", text)):
            return Phrase((clean_name(text),))
        if slot[0] != text:
            raise SettingError(
                f'{slot[0]} must be a separate element, as in ["volume", "{slot[0]}"]. For a template, give one '
                "string, without the square brackets."
            )
        return self._builder.get_slot(self._get_list(slot[1]), slot[1])

    def _get_list(self, name: str) -> ValueList:
        if name in self._lists:
            return self._lists[name]
        if re.match(r"-?\d+\.\.", name):
            raise SettingError(
                f"{{{name}}} is not a valid inline range. Give bounds from 0 up and a slot name, as in "
                "{0..100:level}, or add a range under [lists]."
            )
        remedy = format_suggestion(name, self._lists) or f'Add it under [lists], as in {name} = ["one", "two"].'
        raise SettingError(f"there is no list {name!r}. {remedy}")

    def _parse_list(self, table: TomlTable, name: str) -> ValueList:
        """Parse an array of words, a table that maps words to values, or a range."""
        if not re.fullmatch(SLOT_NAME_PATTERN, name):
            raise table.make_error(repr(name), "a list name must begin with a letter, and have no spaces. Rename it.")
        entry = table.entries[name]
        if isinstance(entry, dict) and isinstance(entry.get("range"), list | dict):
            return self._parse_range(table.get_table(name), name)
        if not (words := index_words(table, name, entry if isinstance(entry, dict) else table.get_strings(name))):
            raise table.make_error(name, 'it is empty. Give its words, as in ["one", "two"].')
        phrases = list(map(create_phrase, words.values()))
        if not isinstance(entry, dict):
            return ValueList(name, "words", tuple((phrase, format_phrase(phrase)) for phrase in phrases))
        if len(words) < len(entry) or not all(map(_is_slot_value, entry.values())):
            raise table.make_error(
                name, "give each word once, with a string or a number, as in { one = 10, two = 20 }."
            )
        return ValueList(name, "mapping", tuple(zip(phrases, entry.values(), strict=True)))

    def _parse_range(self, table: TomlTable, name: str) -> ValueList:
        table.reject_unknown_keys("range", "step")
        bounds, step = table.entries["range"], table.get_value("step", 1)
        if list(map(type, bounds)) != [int, int]:
            raise table.make_error("range", "it must be two integers, as in { range = [0, 100], step = 5 }.")
        with locate_errors(table, "range"):
            return self._builder.get_range(name, bounds[0], bounds[1], step)


def _reject_rule(name: str) -> NoReturn:
    raise SettingError(f"<{name}> is an expansion rule, and a commands file has none. Write it out, or use a list.")


def _is_slot_value(value: object) -> bool:
    return "\0" not in value if isinstance(value, str) else isinstance(value, int | float) and math.isfinite(value)
