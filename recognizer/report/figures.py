"""Colours, fonts for any script, and saving, for all plots."""

import io
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure

from recognizer.errors import SettingError

BLUE, ORANGE, RED, GREY = "#2563eb", "#ea7317", "#dc2626", "#6b7280"
_FORMATS = (".png", ".svg", ".pdf")


def create_figure(width: float, height: float) -> Figure:
    """Create a figure without pyplot, which needs a display backend and is not thread-safe."""
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def get_text_properties(text: str) -> dict[str, Any]:
    """Return the properties that draw a user's text literally: never as TeX, and in fonts that have its glyphs."""
    families = ["DejaVu Sans", *(_find_font_family(character) for character in text if not character.isascii())]
    return {"parse_math": False, "fontfamily": list(dict.fromkeys(filter(None, families)))}


@cache
def _find_font_family(character: str) -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != "DejaVu Sans", font.name))
    for font in fonts:
        is_regular = font.weight == 400 and font.style == "normal" and "Last Resort" not in font.name
        if (
            is_regular
            and Path(font.fname).exists()
            and font_manager.get_font(font.fname).get_char_index(ord(character))
        ):
            return font.name
    return None


def encode_figure(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # no installed font has it; a box is drawn
        figure.savefig(buffer, format=suffix.lstrip("."))
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise SettingError(f"Cannot draw into {path}. Give a name that ends in {', '.join(_FORMATS)}.")
    path.write_bytes(encode_figure(figure, path.suffix.lower()))
