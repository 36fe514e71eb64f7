"""Read the transcripts and descriptions that come with the corpora and with Debian's packages."""

import csv
import re
from pathlib import Path


def read_transcripts(corpus_directory: Path) -> list[dict[str, str]]:
    """Return the rows of a corpus's `texts.csv`, which has the columns path, text and speaker."""
    with (corpus_directory / "texts.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_stamp_descriptions(path: Path) -> dict[str, str]:
    """Return the description of a Tux Paint stamp by language code."""
    english, *lines = path.read_text(encoding="utf-8", errors="replace").splitlines() or [""]
    return {"en": english} | dict(line.split(".utf8=", 1) for line in lines if ".utf8=" in line)


def read_dialog_lines(path: Path) -> list[tuple[str, str, str, str]]:
    """Return the name, character, English text and translation of each line in a Fish Fillets script."""
    pattern = r'dialogId\("(.*?)",\s*"(.*?)",\s*"(.*?)"\)\s*dialogStr\(\s*"(.*?)"\)'
    return re.findall(pattern, path.read_text(encoding="utf-8"), re.DOTALL)
