"""Checks a commands file against a library and this machine."""

import re
from statistics import median

from recognizer.api import Recognizer
from recognizer.integrations.commands import CommandSet
from recognizer.integrations.language import get_library_language, localize_commands
from recognizer.library.records import compute_word_key
from recognizer.vocabulary.diagnosis import Finding

_MIN_WAKE_DURATION_S = 0.8  # four syllables at a normal rate; shorter words cause false wakes
_MAX_MEASURED_TAKES = 9
_SYLLABLE_S = _MIN_WAKE_DURATION_S / 4
_SYLLABLE_NUCLEUS = re.compile("[aeiouyæɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵøœɶʉʊʌʏᵻ\u0329]")


def check_commands(command_set: CommandSet, recognizer: Recognizer) -> list[Finding]:
    """Report words that are not enrolled, short wake words, and missing programs, packages and secrets."""
    command_set = localize_commands(command_set, get_library_language(recognizer))
    missing_words = command_set.find_missing_words(recognizer.words())
    findings = [Finding("omitted", "", None, None, note, "") for note in command_set.notes]
    for word in missing_words:
        message = f"{word!r} is in {command_set.path}, but is not enrolled as a word."
        findings.append(
            Finding("missing", word, None, None, message, f"Add it with {command_set.format_remedy(word)}.")
        )
    missing_keys = set(map(compute_word_key, missing_words))
    for key, word in {compute_word_key(word): word for word in (*command_set.wake, *command_set.resume)}.items():
        if key not in missing_keys and (duration_s := _measure_duration_s(recognizer, word)) < _MIN_WAKE_DURATION_S:
            message = f"The wake word {word!r} lasts only {duration_s:.2f} s, so other speech will wake the listener."
            findings.append(Finding("short-wake", word, None, None, message, "Use a phrase of four syllables or more."))
    for command_name, location, remedy in command_set.find_unmet_requirements():
        findings.append(Finding("action", command_name, None, None, f"{location}: the action will fail.", remedy))
    return findings


def _measure_duration_s(recognizer: Recognizer, word: str) -> float:
    """Return the median duration of the recorded takes of `word` without their silence, or else an estimate."""
    takes = recognizer.takes(word)
    if recorded := [take for take in takes if not take.typed][:_MAX_MEASURED_TAKES]:
        matches = recognizer.recognize_many([recognizer.recording(take.take) for take in recorded], reject=False)
        return median(match.end - match.start for match in matches)
    pronunciations = (take.typed.phonemes.split() for take in takes if take.typed)
    return _SYLLABLE_S * min(
        sum(bool(_SYLLABLE_NUCLEUS.search(each)) for each in phonemes) for phonemes in pronunciations
    )
