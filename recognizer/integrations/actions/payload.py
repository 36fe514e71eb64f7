"""The payload of an MQTT message or the body of a POST, serialized so that substituted text stays data."""

import html
import json
import re
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlencode

from recognizer.integrations.actions.base import Invocation
from recognizer.integrations.placeholders import PLACEHOLDER, TemplateContext, format_value, percent_encode
from recognizer.integrations.toml_table import TomlTable, check_limits

_JSON_STRING_OR_PLACEHOLDER = re.compile(rf'(?P<string>"(?:[^"\\]|\\.)*")|{PLACEHOLDER.pattern}')
_JSON_PREFIX = re.compile(r'[\s\[]*[{\[]\s*"')  # a string that begins so is meant as JSON, even if it is invalid
_INVALID_JSON = 'it is not valid JSON. Write it as a table, as in { level = "{level}" }.'


@dataclass(frozen=True)
class Payload:
    """A payload template.

    Attributes:
        template: A value to serialize if `is_structured`, with None for the invocation itself. Otherwise a string.
        is_json: Whether the result is JSON. A JSON string with no placeholders is sent verbatim.
    """

    template: Any
    context: TemplateContext
    is_structured: bool
    is_json: bool

    @classmethod
    def from_table(cls, table: TomlTable, key: str, context: TemplateContext) -> Self:
        template = table.entries.get(key)
        is_structured = is_json = not isinstance(template, str)
        if isinstance(template, str):
            parsed = _parse_json_template(template)
            is_json = parsed is not None or bool(_JSON_PREFIX.match(template))
            if is_json and PLACEHOLDER.search(template):
                if parsed is None:
                    raise table.make_error(key, _INVALID_JSON)
                template, is_structured = parsed, True
        try:
            json.dumps(template, allow_nan=False, ensure_ascii=False).encode()
        except TypeError, ValueError:
            raise table.make_error(key, _INVALID_JSON) from None
        context.validate_template(table, key, template, allow_secrets=True)
        return cls(template, context, is_structured, is_json)

    def serialize(self, invocation: Invocation, media_type: str = "") -> bytes:
        """Render the template, with the escaping that `media_type` requires."""
        media_type = media_type.partition(";")[0].strip().lower()
        is_form = media_type == "application/x-www-form-urlencoded"
        if not self.is_structured:
            escape = percent_encode if is_form else html.escape if media_type.endswith(("xml", "html")) else str
            return self.context.render_string(self.template, invocation.placeholders, escape).encode()
        if self.template is None:
            value = invocation._asdict()
        else:
            value = self.context.render_structure(self.template, invocation.placeholders)
        if is_form and isinstance(value, dict):
            return urlencode({name: format_value(item) for name, item in value.items()}).encode()
        return json.dumps(value, ensure_ascii=False).encode()


def _parse_json_template(template: str) -> Any:
    """Parse a JSON object, array or string that may contain placeholders. Return None for any other text."""
    if '"' in template:  # without any quotes, `[{room}]` is plain text
        template = _JSON_STRING_OR_PLACEHOLDER.sub(lambda match: match["string"] or json.dumps(match[0]), template)
    try:
        check_limits(parsed := json.loads(template))
    except ValueError, RecursionError:
        return None
    return parsed if isinstance(parsed, dict | list | str) else None
