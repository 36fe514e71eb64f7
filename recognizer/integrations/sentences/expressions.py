"""Constructors and properties of grammar expressions. No function here enumerates an expression's sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from recognizer.library.records import clean_name
from recognizer.recognition.grammar import AnyOrder, Choice, Expression, Phrase, Series, Slot, SlotValue

type ListKind = Literal["words", "mapping", "range"]
type ListValues = tuple[tuple[Phrase, SlotValue], ...]

EMPTY = Series()
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
UNSPACED_SCRIPT = re.compile(
    r"[\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
)


@dataclass(frozen=True, eq=False)
class ValueList:
    """A named list: words that are their own values, words that are mapped to values, or a range of numbers."""

    name: str
    kind: ListKind
    values: ListValues

    @cached_property
    def word_count(self) -> int:
        return sum(len(phrase.parts) for phrase, _ in self.values)


@dataclass(frozen=True, eq=False)
class ListSlot(Slot):
    """A slot, with the list that fills it."""

    source: ValueList


def create_phrase(text: str) -> Phrase:
    """Split `text` at its spaces, so that one library word or several may spell it."""
    parts = (text := clean_name(text)).split(" ")
    return Phrase(tuple(parts) if parts == text.split() else (text,))


def format_phrase(phrase: Phrase) -> str:
    return " ".join(phrase.parts)


def join_words(words: Iterable[str]) -> str:
    """Join with spaces, except beside a script that is written without them."""
    text = ""
    for word in words:
        text += " " * bool(text and not UNSPACED_SCRIPT.search(text[-1] + word[0])) + word
    return text


def create_series(items: Iterable[Expression]) -> Expression:
    """Concatenate `items`. Adjacent phrases become one."""
    merged: list[Expression] = []
    for item in (inner for outer in items for inner in (outer.items if isinstance(outer, Series) else [outer])):
        if isinstance(item, Phrase) and merged and isinstance(previous := merged[-1], Phrase):
            merged[-1] = Phrase(previous.parts + item.parts)
        else:
            merged.append(item)
    return merged[0] if len(merged) == 1 else Series(tuple(merged))


def create_choice(items: Iterable[Expression]) -> Expression:
    distinct = dict.fromkeys(inner for item in items for inner in (item.items if isinstance(item, Choice) else [item]))
    return next(iter(distinct)) if len(distinct) == 1 else Choice(tuple(distinct))


def can_be_empty(expression: Expression) -> bool:
    match expression:
        case Series(items) | AnyOrder(items):
            return all(map(can_be_empty, items))
        case Choice(items):
            return any(map(can_be_empty, items))
    return False


def count_graph_words(expression: Expression) -> int:
    """Estimate the number of word arcs in the graph of `expression`."""
    match expression:
        case Phrase(parts):
            return len(parts)
        case ListSlot(source=source):
            return source.word_count
        case Series(items) | Choice(items):
            return sum(map(count_graph_words, items))
        case AnyOrder(items):  # each item follows every subset of the others
            return sum(map(count_graph_words, items)) << (len(items) - 1)
    return 0


def count_slot_uses(expression: Expression) -> Counter[str]:
    """Return how often one sentence can fill each slot name, at most."""
    counts = Counter[str]()
    match expression:
        case Slot(name):
            counts[name] = 1
        case Series(items) | AnyOrder(items):
            for item in items:
                counts += count_slot_uses(item)
        case Choice(items):
            for item in items:
                counts |= count_slot_uses(item)
    return counts


def format_slot_name(name: str, use_count: int) -> str:
    """Name a use of a slot within one sentence: `room`, then `room_2`."""
    return name if use_count == 1 else f"{name}_{use_count}"


def iter_leaves(expression: Expression) -> Iterator[Phrase | ListSlot]:
    match expression:
        case Phrase() | ListSlot():
            yield expression
        case Series(items) | Choice(items) | AnyOrder(items):
            for item in items:
                yield from iter_leaves(item)
