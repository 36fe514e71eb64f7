"""List the recordings of each corpus, and choose the part that is held out. docs/model-card.md credits them.

Held-out recordings never contribute a gradient to the network. They validate it, and the confidence is fitted on them.
"""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recognizer.audio.recording import Samples
from training.sounds import SYNTHESIZERS, sample_pattern
from training.texts import read_dialog_lines, read_stamp_descriptions, read_transcripts


class Directories(NamedTuple):
    data: Path  # the public corpora
    packages: Path  # the usr/share of Debian's packages
    work: Path


@dataclass(frozen=True)
class Source:
    """One recording.

    Attributes:
        text, language: The transcript, if there is one, and its eSpeak NG code.
        label: For an isolated word with no transcript, a name that its takes share. Labels of one corpus that differ
            in one character are a minimal pair.
    """

    audio: Path | Samples
    speaker: str
    held_out: bool = False
    text: str | None = None
    language: str | None = None
    label: str | None = None


def is_held_out(key: str, percent: int) -> bool:
    return zlib.crc32(key.encode()) % 100 < percent


def list_transcribed(name: str, language: str, percent: int, directories: Directories) -> Iterator[Source]:
    """Hold out `percent` of the speakers."""
    for row in read_transcripts(directories.data / name):
        held_out = is_held_out(row["speaker"], percent)
        yield Source(directories.data / name / row["path"], row["speaker"], held_out, row["text"], language)


def list_hsk(directories: Directories) -> Iterator[Source]:
    for row in read_transcripts(directories.data / "hsk"):
        yield Source(directories.data / "hsk" / row["path"], "hsk", is_held_out(row["text"], 8), row["text"], "cmn")


def list_synthetic(name: str, directories: Directories) -> Iterator[Source]:
    for row in read_transcripts(directories.work / name):
        yield Source(directories.work / name / row["path"], name + row["speaker"], False, row["text"], row["language"])


def list_arabic(directories: Directories) -> Iterator[Source]:
    """Hold out every third word."""
    for index, directory in enumerate(
        sorted(path for path in (directories.data / "arabic").iterdir() if path.is_dir())
    ):
        for path in sorted(directory.iterdir()):
            yield Source(path, "arabic" + path.stem[:3], index % 3 == 0, label=directory.name)


def list_mandarin(directories: Directories) -> Iterator[Source]:
    """Hold out all of it."""
    for path in sorted(directories.data.glob("scoring-only/*/*.opus")):
        yield Source(path, "mandarin" + path.stem[:3], True, label=path.parent.name)


def list_crowd(directories: Directories) -> Iterator[Source]:
    for path in sorted(directories.data.glob("crowd/*/*.opus")):
        yield Source(path, path.stem[:8], path.name[0] in "0123", path.parent.name, "en")


def list_phrases(directories: Directories) -> Iterator[Source]:
    """The training half has no labels: it adds voices, and the network must not learn the six phrases."""
    for path in sorted(directories.data.glob("phrases/*/*.opus")):
        name = path.parent.name + path.stem
        yield Source(path, name, held_out := is_held_out(name, 50), label=path.parent.name if held_out else None)


def list_fillets(directories: Directories) -> Iterator[Source]:
    root = directories.packages / "games/fillets-ng"
    for language in ("cs", "nl"):
        for script in sorted(root.glob(f"script/*/dialogs_{language}.lua")):
            for name, character, _, text in read_dialog_lines(script):
                if (path := root / "sound" / script.parent.name / language / f"{name}.ogg").exists():
                    yield Source(path, language + character, is_held_out(script.parent.name, 15), text, language)


def list_asterisk(directories: Directories) -> Iterator[Source]:
    for language in ("en", "es", "fr", "it", "ru"):
        transcript = directories.packages / f"doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
        [directory] = directories.packages.glob(f"asterisk/sounds/{language}_*")
        lines = gzip.decompress(transcript.read_bytes()).decode(errors="replace")
        for name, text in re.findall(r"^([\w/-]+): *([^\[<(\n]+)$", lines, re.MULTILINE):
            if (path := directory / f"{name}.g722").exists():
                yield Source(path, directory.name, is_held_out(language + name, 10), text, language)


def list_russian(directories: Directories) -> Iterator[Source]:
    [transcript] = directories.packages.glob("festival/voices/russian/**/txt.done.data")
    for name, text in re.findall(r'\( (\w+) "(.*)" \)', transcript.read_text(encoding="utf-8"))[:200]:
        yield Source(transcript.parent.parent / f"wav/{name}.wav", "festvox", False, text.replace("+", ""), "ru")


def list_tuxpaint(directories: Directories) -> Iterator[Source]:
    """Each language has one speaker. Romanian is held out whole, as a language that the network has not heard."""
    for path in sorted(directories.packages.glob("tuxpaint/stamps/**/*_desc_??.ogg"), key=lambda path: path.stem[-2:]):
        name, language = path.stem.split("_desc_")
        description = path.with_name(f"{name}.txt")
        text = read_stamp_descriptions(description).get(language) if description.exists() else None
        yield Source(path, "tuxpaint" + language, language == "ro" or is_held_out(name, 10), text, language)


def list_syllables(directories: Directories) -> Iterator[Source]:
    texts = {}
    for index in directories.packages.glob("klettres/*/sounds.xml"):
        entries = re.findall(r'name="(.*?)" +file="(.*?)"', index.read_text(encoding="utf-8"))
        texts |= {index.parent.parent / file: name.lower() for name, file in entries if "/syllab/" in file}
    for path in sorted(directories.packages.glob("klettres/*/*/*.ogg")):
        language = path.parent.parent.name
        text = None if language == "nds" else texts.get(path)  # eSpeak NG has no Low German
        yield Source(path, "klettres" + language, False, text, language)
    for path in sorted(directories.packages.glob("ktuberling/sounds/*/*")):
        if "@" not in path.parent.name:  # copies of the Serbian
            yield Source(path, "ktuberling" + path.parent.name, path.parent.name == "ro")


def list_tones(directories: Directories) -> Iterator[Source]:
    """Mandarin syllables by two speakers. A directory's name is in Zhuyin, and omits the first tone."""
    for path in sorted(directories.packages.glob("gcin-voice/ogg/*/*.ogg")):
        name = path.parent.name
        yield Source(path, "gcin" + path.stem, label=name if name[-1].isdigit() else name + "0")


def list_sounds(kinds: tuple[str, ...], _: Directories) -> Iterator[Source]:
    rng = np.random.default_rng(len(kinds))
    for kind in kinds:
        for index in range(150):
            pattern = sample_pattern(rng)
            for _ in range(2):
                yield Source(np.pad(SYNTHESIZERS[kind](pattern, rng), 1600), kind, label=f"{kind}{index}" * 2)


def list_effects(directories: Directories) -> Iterator[Source]:
    """Animals, tools and instruments, so that any sound can be a command."""
    paths = sorted(directories.packages.glob("tuxpaint/stamps/**/*.ogg"))
    return (Source(path, "effects") for path in paths if "_desc" not in path.name and "symbols" not in path.parts)


def list_music(directories: Directories) -> Iterator[Source]:
    paths = [
        *directories.packages.glob("hyperrogue/music/*.ogg"),
        *directories.packages.glob("games/singularity/**/*.ogg"),
    ]
    return (Source(path, "music", index % 4 == 0) for index, path in enumerate(sorted(paths)))


def list_files(name: str, held_out_step: int | None, directories: Directories) -> Iterator[Source]:
    paths = sorted(path for path in (directories.data / name).iterdir() if path.suffix in (".flac", ".opus"))
    for number, path in enumerate(paths, 1):
        yield Source(path, name, held_out_step is not None and number % held_out_step == 0)


type Lister = Callable[[Directories], Iterator[Source]]

FOREGROUND_CORPORA: dict[str, Lister] = {
    "learners": partial(list_transcribed, "learners", "en", 15),
    "letters": partial(list_transcribed, "letters", "en", 22),
    "hsk": list_hsk,
    "arabic": list_arabic,
    "mandarin": list_mandarin,
    "crowd": list_crowd,
    "phrases": list_phrases,
    "fillets": list_fillets,
    "asterisk": list_asterisk,
    "russian": list_russian,
    "tuxpaint": list_tuxpaint,
    "syllables": list_syllables,
    "tones": list_tones,
    "hums": partial(list_sounds, ("hum",)),
    "sounds": partial(list_sounds, ("whistle", "clicks")),
    "effects": list_effects,
    "piper": partial(list_synthetic, "piper"),
    "espeak": partial(list_synthetic, "espeak"),
}
BACKGROUND_CORPORA: dict[str, Lister] = {
    "music": list_music,
    "household": partial(list_files, "household", 3),
    "noise": partial(list_files, "noise", None),
    "homes": partial(list_files, "homes", 4),
}
