"""Labels audio files by their relative paths."""

import re
from pathlib import Path

from recognizer.errors import SettingError
from recognizer.library.manifest import Clip

_WORD_DIRECTORY_LAYOUT = re.compile(r"(?P<word>[^/]+)/.*", re.DOTALL)
# The layouts of public corpora. Each is strict, since a false match would mislabel files silently.
_FSDD_LAYOUT = re.compile(r"(?:(?:.*/)?recordings/)?(?P<word>\d)_(?P<speaker>[a-z]+)_\d+\.\w+")
_SPEECH_COMMANDS_LAYOUT = re.compile(r"(?:.*/)?(?P<word>[^/]+)/(?:(?P<speaker>[0-9a-f]{8})_nohash_\d+\.\w+|[^/]+)")


def label_by_layout(names: dict[Path, str], layout: re.Pattern[str]) -> list[Clip]:
    matches = ((path, layout.fullmatch(name)) for path, name in names.items())
    return [Clip(match["word"], path, match.groupdict().get("speaker")) for path, match in matches if match]


def label_by_known_layouts(names: dict[Path, str]) -> list[Clip]:
    """Label by a public corpus's layout if at least half the files match it, or else by a directory for each word."""
    clips = label_by_layout(names, _SPEECH_COMMANDS_LAYOUT)
    if 2 * sum(clip.speaker is not None for clip in clips) >= len(names):
        return clips
    digits = {path: name for path, name in names.items() if _FSDD_LAYOUT.fullmatch(name)}
    if 2 * len(digits) < len(names):  # a minority of top-level files may match by chance
        digits = {path: name for path, name in digits.items() if "/" in name}
    digit_directories = {path.parent for path in digits}
    others = {path: name for path, name in names.items() if path.parent not in digit_directories}
    return label_by_layout(digits, _FSDD_LAYOUT) + label_by_layout(others, _WORD_DIRECTORY_LAYOUT)


def compile_layout(pattern: str) -> re.Pattern[str]:
    """Compile a pattern. Only the word may contain the character that follows it, as in `lights_on_ana_1.wav`."""
    pieces = re.split(r"\{(\w*)\}", pattern.replace("\\", "/"))
    texts, fields = pieces[::2], pieces[1::2]
    has_valid_fields = set(fields) <= {"word", "speaker", "take", ""} and "word" in fields
    if not has_valid_fields or not all(texts[1:-1]) or max(map(fields.count, ("word", "speaker", "take"))) > 1:
        raise SettingError(
            f"Cannot use the pattern {pattern!r}. It needs {{word}} once, and may have {{speaker}}, {{take}} and {{}} "
            "for anything else, with some text between each two."
        )
    separators = re.escape("".join(text[0] for text in texts[1:-1]))
    expression = "(?:.*/)?" + re.escape(texts[0])
    for name, text in zip(fields, texts[1:], strict=True):
        content = "[^/]+" if name == "word" else f"[^/{separators}]+"
        expression += (f"(?P<{name}>{content})" if name else content) + re.escape(text)
    suffix = r"\.\w+" if "." not in texts[-1] else ""
    return re.compile(expression + suffix, re.IGNORECASE)
