"""Which library words spell a phrase, and what to add where none do."""

from collections.abc import Container
from itertools import batched

from recognizer.library.records import MAX_NAME_LENGTH, compute_word_key
from recognizer.recognition.grammar import Phrase

_MAX_TYPED_PARTS = 8  # in one typed word, which has a limit on its phonemes


def spell_phrase(phrase: Phrase, word_keys: Container[str]) -> list[str] | None:
    """Return the fewest library words that spell `phrase`, or None if no sequence of them does."""
    spellings: dict[int, list[str]] = {0: []}  # by the number of parts spelled
    for stop in range(1, len(phrase.parts) + 1):
        texts = {start: " ".join(phrase.parts[start:stop]) for start in spellings}
        starts = [
            start
            for start, text in texts.items()
            if len(text) <= MAX_NAME_LENGTH and compute_word_key(text) in word_keys
        ]
        if starts:
            spellings[stop] = min(([*spellings[start], texts[start]] for start in starts), key=len)
    return spellings.get(len(phrase.parts))


def split_into_new_words(phrase: Phrase, *, is_number: bool) -> list[str]:
    """Choose the library words to add for a phrase that the library cannot spell.

    Words that are spoken together are phonemized together. Numbers share their words instead: 0 to 99 need only 28.
    """
    return [" ".join(parts) for parts in batched(phrase.parts, 1 if is_number else _MAX_TYPED_PARTS, strict=False)]
