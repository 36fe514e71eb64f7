"""Text to IPA phonemes, by the `espeak-ng` program. It is under the GPL, so it runs as a process, and only to type."""

import re
import subprocess
from collections.abc import Sequence

from recognizer.errors import RecognizerError, SettingError

type Pronunciation = tuple[tuple[str, ...], ...]  # the phonemes of each word, with their stress marks and tone digits

# Most English training speech is American, and the default Mandarin voice spells tone numbers out in English.
_VOICES = {"en": "en-us", "en_gb": "en-gb", "pt_br": "pt-br", "cmn": "cmn-latn-pinyin", "zh": "cmn-latn-pinyin"}
_TONAL_LANGUAGES = ("cmn", "hak", "my", "shn", "th", "vi", "yue")
_SEPARATOR_LINE = "[[p_p_p_p_p_p_p]]"  # phoneme input, which no text produces
_CARRIER = "2"  # a word in every language
_TIMEOUT_S = 120


def get_voice(language: str) -> str:
    """Return the eSpeak NG voice that reads a language code."""
    return _VOICES.get(language.lower(), language.lower())


def check_language(language: str) -> None:
    """Check the form of a code alone. The option -v of eSpeak NG would also take a file's path."""
    if not re.fullmatch(r"[a-z]{2,4}(-[a-z0-9]+)*", get_voice(language)):
        raise _make_language_error(language)


def phonemize(texts: Sequence[str], language: str) -> list[Pronunciation]:
    """Return the pronunciation of each text, which is empty if the text has nothing to pronounce."""
    check_language(language)
    voice = get_voice(language)
    pronunciations = _run_espeak(texts, voice, "--ipa")
    if voice.split("-")[0] in _TONAL_LANGUAGES:
        return list(map(_copy_tones, pronunciations, _run_espeak(texts, voice, "-x"), strict=True))
    return pronunciations


def list_pronunciations(texts: Sequence[str], language: str) -> list[list[Pronunciation]]:
    """Return each text's pronunciation on its own, and also that inside a sentence where it has other sounds there.

    That adds the weak forms of words such as "a", "and" and "to". A text with nothing to pronounce gets none.
    """
    carrier, *pronunciations = phonemize(
        [_CARRIER, *texts, *(f"{_CARRIER} {text} {_CARRIER}" for text in texts)], language
    )

    def strip_stress(pronunciation: Pronunciation) -> str:
        return re.sub("[ˈˌ]", "", "".join(phoneme for word in pronunciation for phoneme in word))

    forms = []
    for alone, in_sentence in zip(pronunciations[: len(texts)], pronunciations[len(texts) :], strict=True):
        running = in_sentence[len(carrier) : -len(carrier)]
        is_new = len(running) == len(alone) and strip_stress(running) != strip_stress(alone)
        forms.append([alone, *[running] * is_new] if alone else [])
    return forms


def _run_espeak(texts: Sequence[str], voice: str, notation: str) -> list[Pronunciation]:
    """Run one process for all `texts`. It prints a line for each clause, so separator lines mark where texts begin."""
    plain_texts = (" ".join(re.sub(r"[\[\]\x00-\x1f]", " ", text).split()) for text in texts)
    lines = "".join(f"{_SEPARATOR_LINE}\n{text}\n" for text in plain_texts)
    command = ["espeak-ng", "-q", "-b", "1", notation, "--sep=_", "-v", voice]
    try:
        process = subprocess.run(command, input=lines, capture_output=True, encoding="utf-8", timeout=_TIMEOUT_S)
    except FileNotFoundError as error:
        raise RecognizerError(
            "Typing a word requires the program espeak-ng, which is not on PATH. "
            "Install it (`sudo apt install espeak-ng`), or record the word."
        ) from error
    if "voice does not exist" in process.stderr:
        raise _make_language_error(voice)
    separator, _, output = process.stdout.partition("\n")
    outputs = re.split(f"^{re.escape(separator)}$", output, flags=re.MULTILINE)
    if process.returncode or (texts and len(outputs) != len(texts)):
        raise RecognizerError(
            f"espeak-ng failed with language {voice!r}: {process.stderr.strip() or 'invalid output'}."
        )
    return [_parse_output(output) for output in outputs[: len(texts)]]


def _parse_output(output: str) -> Pronunciation:
    words = re.sub(r"\([\w-]+\)", "", output).split()  # "(en)" marks a switch of language
    phonemes = ([token.strip("-") for token in word.split("_") if token.strip("-ˈˌ|:!")] for word in words)
    return tuple(tuple(word) for word in phonemes if word)


def _copy_tones(ipa: Pronunciation, mnemonics: Pronunciation) -> Pronunciation:
    """Take tone digits from the mnemonic notation: the IPA keeps only the first, so Mandarin's 55 and 51 merge."""
    if list(map(len, ipa)) != list(map(len, mnemonics)):
        return ipa

    def copy_tone(phoneme: str, mnemonic: str) -> str:
        tone = re.search(r"\d+$", mnemonic)
        return phoneme[:-1] + tone[0] if tone and phoneme[-1] in "1234567ɜ" else phoneme

    return tuple(tuple(map(copy_tone, *words, strict=True)) for words in zip(ipa, mnemonics, strict=True))


def _make_language_error(language: str) -> SettingError:
    return SettingError(f"Unknown language {language!r}. Use a code from `espeak-ng --voices`, such as en, de or cmn.")
