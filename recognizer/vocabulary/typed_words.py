"""Typed takes: from text to the phonemes that a library stores, and from those to a template."""

from collections.abc import Sequence

from recognizer.errors import SettingError
from recognizer.features.base import FrontEnd
from recognizer.features.extraction import StoredSlices
from recognizer.features.phonemizer import Pronunciation, check_language, list_pronunciations
from recognizer.features.templates import load_template_model
from recognizer.library.manifest import Clip
from recognizer.library.records import TypedText, clean_name

MAX_PHONEMES = 120  # about 10 s, the longest take
WORD_SEPARATOR = "|"


def create_typed_clips(
    texts: Sequence[str], language: str, *, phonemes: str | None = None, negative: bool = False
) -> list[Clip]:
    """Return a clip for each pronunciation of each text: by eSpeak NG, or else `phonemes`."""
    texts, language = [clean_name(text) for text in texts], clean_name(language, "language")
    if phonemes is None:
        forms = list_pronunciations(texts, language)
    else:
        check_language(language)
        forms = [[load_template_model().inventory.split_phonemes(phonemes)]] * len(texts)
    clips: list[Clip] = []
    for text, pronunciations in zip(texts, forms, strict=True):
        if not any(pronunciations):
            raise SettingError(
                f"The text {text!r} has nothing to pronounce in language {language!r}. "
                "Spell it out, or give its phonemes."
            )
        if (count := sum(map(len, pronunciations[0]))) > MAX_PHONEMES:
            raise SettingError(
                f"The text {text[:30]!r}... has {count} phonemes, and the limit is {MAX_PHONEMES}. "
                "Type it as several words."
            )
        clips += (
            Clip(text, negative=negative, typed=TypedText(text, language, format_phonemes(each)))
            for each in pronunciations
        )
    return clips


def format_phonemes(pronunciation: Pronunciation) -> str:
    return f" {WORD_SEPARATOR} ".join(map(" ".join, pronunciation))


def require_learned(front_end: FrontEnd) -> None:
    if front_end.name != "learned":
        raise SettingError(
            f"Typed words work only with features='learned', not {front_end.name!r}. "
            "Use that front end, or only recorded words."
        )


def create_typed_slices(typed: TypedText, front_end: FrontEnd) -> StoredSlices:
    require_learned(front_end)
    words = tuple(phonemes for word in typed.phonemes.split(WORD_SEPARATOR) if (phonemes := tuple(word.split())))
    return load_template_model().create_slices(words or (("ə",),), typed.language).astype("float16")
