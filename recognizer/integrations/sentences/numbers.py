"""Ranges of numbers as words, by the Unicode CLDR's spell-out rules."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from unicode_rbnf import FormatOptions, RbnfEngine
from unicode_rbnf.engine import RbnfError

from recognizer.errors import SettingError
from recognizer.integrations.sentences.expressions import ListValues
from recognizer.recognition.grammar import Phrase

MAX_RANGE_LENGTH = 2001
_MAX_MAGNITUDE = 10**9
_CLDR_LOCALES = {"cmn": "zh", "nb": "no", "zh_TW": "zh_Hant", "zh_HK": "zh_Hant", "pt": "pt_PT", "pt_BR": "pt"}
# The counting form, the forms that agree with a noun, and "one hundred and one".
_RULESETS = [
    "spellout-numbering",
    *(f"spellout-cardinal{form}" for form in ("", "-masculine", "-feminine", "-neuter", "-verbose")),
]
# Soft hyphens and zero-width spaces mark the parts of compounds. Each Han character is a word.
_NUMBER_WORD = re.compile(r"[\u4e00-\u9fff]|[^\s\u00ad\u200b\u4e00-\u9fff-]+")
_SPOKEN_FORMS = str.maketrans("\u3007\u30fb", "零点")  # of the ideographic zero and the decimal mark


def spell_range(start: int, stop: int, step: int, language: str, fractions: Sequence[float] = ()) -> ListValues:
    """Return the phrases of each number from `start` to `stop` inclusive, and of that plus each of `fractions`."""
    if not (-_MAX_MAGNITUDE <= start <= stop <= _MAX_MAGNITUDE and step > 0):
        raise SettingError(
            f"the range from {start} to {stop} with step {step} is invalid. Give the lower bound first, bounds "
            f"within {_MAX_MAGNITUDE:,} of 0, and a positive step."
        )
    integers = range(start, stop + 1, step)
    if (length := len(integers) * (1 + len(fractions))) > MAX_RANGE_LENGTH:
        raise SettingError(
            f"the range from {start} to {stop} has {length:,} numbers, and the limit is {MAX_RANGE_LENGTH:,}. "
            "Give it a step, or use one slot for each digit."
        )
    numbers = (integer + fraction for integer in integers for fraction in (0, *fractions))
    return tuple((phrase, number) for number in numbers for phrase in _spell_number(number, language))


@lru_cache(maxsize=4 * MAX_RANGE_LENGTH)
def _spell_number(number: float, language: str) -> tuple[Phrase, ...]:
    try:
        result = _load_engine(language).format_number(
            number, ruleset_names=_RULESETS, options=FormatOptions.PRESERVE_SOFT_HYPENS
        )
    except RbnfError as error:
        raise SettingError(f"language {language!r} has no words for {number}. Shorten the range.") from error
    texts = (text.translate(_SPOKEN_FORMS) for text in result.text_by_ruleset.values())
    return tuple(dict.fromkeys(Phrase(tuple(_NUMBER_WORD.findall(text))) for text in texts))


@cache
def _load_engine(language: str) -> RbnfEngine:
    """`language` is a code of eSpeak NG or of Home Assistant, such as en-gb, cmn or de-CH."""
    family, *subtags = re.split("[-_]", language.lower())
    for code in (f"{family}_{''.join(subtags[:1]).upper()}", family):
        if (locale := _CLDR_LOCALES.get(code, code)) in RbnfEngine.get_supported_languages():
            return RbnfEngine.for_language(locale)
    raise SettingError(
        f"there are no number words for language {language!r}. Set language to another code, or list the numbers "
        "with their values, as in { one = 1, two = 2 }."
    )
