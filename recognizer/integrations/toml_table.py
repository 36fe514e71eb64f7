"""Typed access to TOML tables, with errors that give the location and the remedy."""

import difflib
import io
import json
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recognizer.errors import CommandsError

_MAX_FILE_BYTES = 2**20
_MAX_DURATION_S = 86_400
_MAX_DEPTH = 32
_TYPE_DESCRIPTIONS = {
    str: "a string, in quotes",
    int: "an integer, without quotes",
    bool: "true or false, without quotes",
    dict: 'a table, such as { key = "value" }',
}


@dataclass(frozen=True)
class TomlTable:
    """A table and its location in the file. Errors never quote a value, which may be a secret."""

    entries: Mapping[str, Any]
    location: str

    def make_error(self, key: str, message: str) -> CommandsError:
        return CommandsError(f"{self.location}, {key}: {message}")

    def reject_unknown_keys(self, *known_keys: str) -> None:
        for key in self.entries:
            if key not in known_keys:
                remedy = format_suggestion(key, known_keys) or f"The valid keys are {', '.join(known_keys)}."
                raise CommandsError(f"{self.location}: unknown key {key!r}. {remedy}")

    def require_key(self, key: str, example: str) -> None:
        if self.entries.get(key) in (None, "", []):
            raise self.make_error(key, f"it is missing or empty. Write it as in {key} = {example}.")

    def get_value[T](self, key: str, default: T) -> T:
        """Return the value of `key`, which must have the type of `default`."""
        value: T = self.entries.get(key, default)
        if type(value) is not type(default):
            raise self.make_error(key, f"it must be {_TYPE_DESCRIPTIONS[type(default)]}.")
        return value

    def get_table(self, key: str) -> TomlTable:
        return TomlTable(self.get_value(key, dict[str, Any]()), f"{self.location}, {key}")

    def get_strings(self, key: str) -> tuple[str, ...]:
        """Return a list of strings. A scalar is a list of one, and integers are converted."""
        value = self.entries.get(key, [])
        items = value if isinstance(value, list) else [value]
        if any(type(item) not in (str, int) for item in items):
            raise self.make_error(key, 'it must be a list of strings, each in quotes, as in ["one", "two"].')
        return tuple(map(str, items))

    def get_duration_s(
        self, key: str, default: float, *, minimum: float = 0.1, maximum: float = _MAX_DURATION_S
    ) -> float:
        value = self.entries.get(key, default)
        if type(value) not in (int, float) or not minimum <= value <= maximum:
            raise self.make_error(
                key, f"it must be a number of seconds from {minimum:g} to {maximum:g}, without quotes."
            )
        return float(value)


def read_toml_table(path: Path) -> TomlTable:
    text = read_text(path)
    try:
        entries = tomllib.loads(text)
        check_limits(entries)
    except (ValueError, RecursionError) as error:
        raise CommandsError(f"{path} is not valid TOML: {error}. {_suggest_syntax_fix(str(error), text)}") from error
    return TomlTable(entries, str(path))


def format_suggestion(name: str, known_names: Collection[str]) -> str:
    """Return "Did you mean ...?" for the most similar of `known_names`, or "" if none is similar."""
    similar_names = difflib.get_close_matches(name.lower(), known_names, n=1)
    return f"Did you mean {similar_names[0]!r}?" if similar_names else ""


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise CommandsError(f"{path} is larger than 1 MB. Give a commands file, or split the sentence file.")
        # Notepad and PowerShell save UTF-8 or UTF-16, with or without a byte order mark: the encodings of JSON.
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise CommandsError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise CommandsError(f"Cannot read {path}: it is not Unicode text. Save it as UTF-8.") from error


def check_limits(value: Any, depth: int = 0) -> None:
    """Raise `ValueError` for what a parser accepts, but `str` or a recursive traversal would fail on."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"values are nested more than {_MAX_DEPTH} deep")
    if isinstance(value, int) and value.bit_length() > 64:
        raise ValueError("an integer exceeds 64 bits")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            check_limits(item, depth + 1)


def _suggest_syntax_fix(parser_message: str, text: str) -> str:
    if "\\" in parser_message or "hex value" in parser_message:
        return r"Put a string that contains backslashes in single quotes, as in 'C:\tools\lamp.exe'."
    if "Cannot declare" in parser_message or "Cannot overwrite" in parser_message:
        return "Give each key once, and begin each command with [[command]], in double brackets."
    if "Invalid value" in parser_message and any(quote in text for quote in "\u201c\u201d\u201e\u2018"):
        return 'Use straight quotes ("), not curly ones.'
    return suggest_paste_fix(text) or "Check the quotes, commas and brackets there."


def suggest_paste_fix(text: str) -> str | None:
    """Return the remedy for what copying from a web page or a chat adds to a file, if `text` has any of it."""
    if "\u00a0" in text:
        return "The file contains no-break spaces, as text copied from a web page does. Retype the spaces there."
    if "```" in text:
        return "Remove the Markdown code fences (```)."
    return None
