"""Phonemes to the integer features that the template model reads."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.errors import SettingError
from recognizer.features.phonemizer import Pronunciation

# The first feature indices stand for no feature, a pause, an unknown neighbour and an unknown symbol.
RESERVED_FEATURES = ("", "pause", "unknown neighbour", "unknown symbol")
PAUSE, UNKNOWN_NEIGHBOUR, UNKNOWN_SYMBOL = range(1, 4)
FEATURE_COUNT = 8
_MODIFIERS = "ːˑʰʲʷˤˠ"
_KEYBOARD_FORMS = str.maketrans("g:'", "ɡːˈ")


class Phoneme(NamedTuple):
    symbol: str
    stress: str  # "ˈ", "ˌ" or ""
    tone: str  # digits, or ""


def parse_phoneme(token: str) -> Phoneme:
    tone = re.search(r"\d*$", token)
    stress = re.search("[ˈˌ]", token)
    return Phoneme(re.sub(r"[ˈˌ]|\d+$", "", token), stress[0] if stress else "", tone[0] if tone else "")


def name_features(pronunciation: Pronunciation) -> list[list[str]]:
    """Return `FEATURE_COUNT` names for each phoneme: its symbol, three characters, stress, tone, word start and end.

    The characters let a rare symbol, such as "ɖʰ", share what was learned from common ones.
    """
    rows = []
    for word in pronunciation:
        for index, (symbol, stress, tone) in enumerate(map(parse_phoneme, word)):
            characters = [*unicodedata.normalize("NFD", symbol), "", "", ""][:3]
            values = {"symbol": symbol, "first": characters[0], "second": characters[1], "third": characters[2]}
            values |= {
                "stress": stress,
                "tone": tone,
                "start": "1" * (index == 0),
                "end": "1" * (index == len(word) - 1),
            }
            rows.append([f"{kind}={value}" if value else "" for kind, value in values.items()])
    return rows


class Inventory:
    """The feature names that a model was trained with."""

    def __init__(self, names: Sequence[str]) -> None:
        self._indices = {name: index for index, name in enumerate(names)}
        symbols = {name.partition("=")[2] for name in names if name.startswith(("symbol=", "first="))}
        symbols = {symbol for symbol in symbols if len(symbol) == 1 or symbol[-1] not in "lɹr"}  # "əl" reads as two
        alternatives = "|".join(map(re.escape, sorted(symbols - set(_MODIFIERS), key=len, reverse=True)))
        self._phoneme_pattern = re.compile(f"[ˈˌ]?(?:{alternatives})[{_MODIFIERS}\u0300-\u036f]*\\d*")

    def split_phonemes(self, text: str) -> Pronunciation:
        """Parse IPA that a user gives: phonemes between spaces and words between bars, or as a dictionary has it."""
        if not isinstance(text, str):
            raise SettingError(f"Invalid phonemes={text!r}. Give IPA as text, such as 'h ə l ˈoʊ'.")
        plain = re.sub(r"[/\[\]._\u035c\u0361]", "", text).translate(_KEYBOARD_FORMS)
        plain = re.sub(
            r"([ˈˌ])([^\s|]*?)(?=[aeiouyæɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵøœɶʉʊʌʏᵻ])", r"\2\1", plain
        )  # the model has stress on the vowel
        if unknown := self._phoneme_pattern.sub("", plain).replace("|", "").split():
            raise SettingError(f"Unknown symbol {unknown[0][0]!r} in phonemes={text!r}. Give IPA, such as 'h ə l ˈoʊ'.")
        is_spaced = "|" in plain or all(map(self._phoneme_pattern.fullmatch, plain.split()))
        words = (tuple(self._phoneme_pattern.findall(word)) for word in plain.split("|" if is_spaced else None))
        return tuple(word for word in words if word)

    def encode(self, pronunciation: Pronunciation) -> NDArray[np.int16]:
        """Return feature indices, shape (n_phonemes, FEATURE_COUNT)."""
        rows = [[self._indices.get(name, 0) for name in row] for row in name_features(pronunciation)]
        features = np.array(rows, np.int16).reshape(-1, FEATURE_COUNT)
        features[features[:, 0] == 0, 0] = UNKNOWN_SYMBOL
        return features
