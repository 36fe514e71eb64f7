"""The records of a library, and the validation of their text."""

import hashlib
import json
import unicodedata
from dataclasses import dataclass, field

from recognizer.errors import SettingError

MAX_NAME_LENGTH = 200
MAX_PHONEMES_LENGTH = 2000


@dataclass(frozen=True)
class Word:
    """A known word.

    Attributes:
        takes: How many takes it has, recorded and typed.
        negative: Whether it is a sound to refuse.
        sensitivity: None unless the word has its own.
        typed: How many of its takes are typed.
    """

    word: str
    takes: int
    negative: bool
    sensitivity: float | None
    typed: int = field(default=0, kw_only=True)


@dataclass(frozen=True)
class TypedText:
    """What a typed take has in place of a recording: a text, and its pronunciation in a language."""

    text: str
    language: str
    phonemes: str


@dataclass(frozen=True)
class Take:
    """One recording or typed pronunciation of a word.

    Attributes:
        take: Its number, which is never used again in its library.
        source: The file's name, or the typed text.
        duration: In seconds; 0 for a typed take.
        date: When it was enrolled, in ISO 8601 and UTC. None if it was enrolled in library format 1 or 2.
    """

    take: int
    word: str
    speaker: str | None
    source: str
    duration: float
    date: str | None = field(default=None, kw_only=True)
    typed: TypedText | None = field(default=None, kw_only=True)


def clean_name(text: str, label: str = "word") -> str:
    """Return a name as it is stored: in NFC and trimmed."""
    return _clean_text(unicodedata.normalize("NFC", text) if isinstance(text, str) else text, label, MAX_NAME_LENGTH)


def clean_typed_text(typed: TypedText) -> TypedText:
    """Return a typed text as it is stored. The phonemes are not normalized, since NFC would merge IPA diacritics."""
    text, language = clean_name(typed.text, "text"), clean_name(typed.language, "language")
    return TypedText(text, language, _clean_text(typed.phonemes, "phoneme string", MAX_PHONEMES_LENGTH))


def compute_typed_digest(word_key: str, typed: TypedText) -> str:
    """Identify a typed take. `word_key` is that of the word when it was typed, which tells homophones apart."""
    return hashlib.sha256(json.dumps([word_key, typed.language, typed.phonemes]).encode()).hexdigest()


def _clean_text(text: str, label: str, max_length: int) -> str:
    if not isinstance(text, str):
        raise SettingError(f"The {label} is {text!r}. Give it as text.")
    if not (text := text.strip()):
        raise SettingError(f"The {label} is blank. Give 1 to {max_length:,} characters.")
    if len(text) > max_length:
        raise SettingError(
            f"The {label} {text[:20]!r}... is too long: {len(text):,} characters. Use at most {max_length:,}."
        )
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text):
        raise SettingError(
            f"The {label} {text!r} holds a control character or invalid Unicode. Use plain text on one line."
        )
    return text


def compute_word_key(word: str) -> str:
    """Return a word's case-insensitive key. Case folding would merge distinct words, such as "Maße" and "Masse"."""
    return unicodedata.normalize("NFC", clean_name(word).lower())
