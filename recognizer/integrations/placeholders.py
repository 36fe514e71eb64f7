"""An action's placeholders: `{level}` for a slot, `{speaker}`, and `{env:NAME}` and `{file:PATH}` for a secret."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from recognizer.errors import ActionError
from recognizer.integrations.toml_table import TomlTable, format_suggestion
from recognizer.recognition.grammar import SlotValue

type SlotValues = Mapping[str, SlotValue]  # by slot name

SPEAKER = "speaker"  # a placeholder in every action, unless the command has a slot of that name
SLOT_NAME_PATTERN = r"[^\W\d][\w-]*"
SECRET_PATTERN = r"\{(?:env|file):[^{}]+\}"
# `${NAME}` is left for the program that reads it, and `{{name}}` gives `{name}`.
PLACEHOLDER = re.compile(
    rf"\{{(?P<escaped>\{{{SLOT_NAME_PATTERN}\}})\}}"
    rf"|(?<!\$)\{{(?:(?P<slot>{SLOT_NAME_PATTERN})|(?P<source>env|file):(?P<secret>[^{{}}]+))\}}"
)

percent_encode = partial(quote, safe="", errors="surrogateescape")


@dataclass(frozen=True)
class TemplateContext:
    """What the templates of one command may refer to. A template is a string, or nested lists and tables of them.

    Attributes:
        allowed_values: The possible values of each slot, by its name. Those of `SPEAKER` are not known in advance.
        base_directory: The directory that relative paths are resolved against.
    """

    allowed_values: Mapping[str, tuple[SlotValue, ...]]
    base_directory: Path

    def read_template(self, table: TomlTable, key: str, default: str = "", *, allow_secrets: bool = False) -> str:
        template = table.get_value(key, default)
        self.validate_template(table, key, template, allow_secrets=allow_secrets)
        return template

    def validate_template(self, table: TomlTable, key: str, template: Any, *, allow_secrets: bool = False) -> None:
        """Raise `CommandsError` for a NUL character, an unknown slot, or a secret that is not allowed."""
        if any("\0" in string for string in _iter_strings(template)):
            raise table.make_error(key, "it contains a NUL character. Remove it.")
        for match in _iter_placeholders(template):
            if match["secret"] and not allow_secrets:
                raise table.make_error(key, f"the secret {match[0]} would be visible to other users here. Remove it.")
            if (slot := match["slot"]) and slot not in self.allowed_values:
                remedy = format_suggestion(slot, self.allowed_values)
                remedy = remedy or f"Add it to say, or write {{{match[0]}}} for the literal text."
                raise table.make_error(key, f"{match[0]} is not a slot of this command. {remedy}")

    def find_slot_value(self, template: str, pattern: str, values: SlotValues | None = None) -> str | None:
        """Return a value of a slot in `template` that contains a match of `pattern`: in `values`, or any possible."""
        candidates = self.allowed_values if values is None else {name: (value,) for name, value in values.items()}
        slots = [match["slot"] for match in _iter_placeholders(template) if match["slot"]]
        strings = (format_value(value) for slot in slots for value in candidates.get(slot, ()))
        return next((string for string in strings if re.search(pattern, string)), None)

    def render_string(self, template: str, values: SlotValues, escape: Callable[[str], str] = str) -> str:
        """Substitute slots and secrets, each passed through `escape`. An absent slot is the empty string.

        Substituted text is never scanned again.
        """

        def render_placeholder(match: re.Match[str]) -> str:
            if match["escaped"]:
                return match["escaped"]
            return escape(format_value(values.get(match["slot"], "")) if match["slot"] else self._read_secret(match))

        return PLACEHOLDER.sub(render_placeholder, template)

    def render_structure(self, template: Any, values: SlotValues) -> Any:
        """Render every string of a nested template. A string that is exactly one slot takes the value's type.

        If that slot is absent, the string is left out of its table or list.
        """
        if isinstance(template, dict):
            items = ((key, item) for key, item in template.items() if not _is_absent_slot(item, values))
            return {self.render_string(key, values): self.render_structure(item, values) for key, item in items}
        if isinstance(template, list):
            return [self.render_structure(item, values) for item in template if not _is_absent_slot(item, values)]
        if not isinstance(template, str):
            return template
        match = PLACEHOLDER.fullmatch(template)
        return values.get(match["slot"]) if match and match["slot"] else self.render_string(template, values)

    def check_secrets(self, *templates: Any) -> None:
        """Raise `ActionError` if a secret in `templates` cannot be read."""
        for match in _iter_placeholders(templates):
            if match["secret"]:
                self._read_secret(match)

    def _read_secret(self, placeholder: re.Match[str]) -> str:
        name = placeholder["secret"]
        if placeholder["source"] == "env":
            if not (secret := os.environ.get(name, "").strip()):
                raise ActionError(f"{name} is not set. Set it in the environment of the listener.")
            return secret
        path = self.base_directory / os.path.expanduser(name)  # noqa: PTH111 - Path's raises for an unknown user
        try:
            return path.read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise ActionError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
        except ValueError:
            raise ActionError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from None


def contains_secret(template: Any) -> bool:
    return any(match["secret"] for match in _iter_placeholders(template))


def contains_slot(template: Any) -> bool:
    return any(match["slot"] for match in _iter_placeholders(template))


def format_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_absent_slot(template: Any, values: SlotValues) -> bool:
    match = PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
    return bool(match and match["slot"] and match["slot"] not in values)


def _iter_placeholders(template: Any) -> Iterator[re.Match[str]]:
    return (match for string in _iter_strings(template) for match in PLACEHOLDER.finditer(string))


def _iter_strings(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list | tuple):
        for item in template.items() if isinstance(template, dict) else template:
            yield from _iter_strings(item)
