"""The language that a library gives to the number words of a commands file."""

from collections import Counter

from recognizer.api import Recognizer
from recognizer.integrations.commands import DEFAULT_LANGUAGE, CommandSet
from recognizer.integrations.parser import read_commands


def get_library_language(recognizer: Recognizer) -> str:
    """Return the language of most typed takes, or the default if there are none."""
    counts = Counter(take.typed.language for take in recognizer.takes() if take.typed)
    return max(counts, key=counts.__getitem__, default=DEFAULT_LANGUAGE)


def localize_commands(command_set: CommandSet, language: str) -> CommandSet:
    """Parse the file again if its number words assumed another language."""
    return (
        command_set if command_set.assumed_language in (None, language) else read_commands(command_set.path, language)
    )
