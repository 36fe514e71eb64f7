"""Decides whether earlier sentences match everything that a later one does, by Brzozowski derivatives."""

from collections.abc import Iterable, Iterator
from functools import cache

from recognizer.integrations.sentences.expressions import format_phrase
from recognizer.library.records import compute_word_key
from recognizer.recognition.grammar import AnyOrder, Choice, Expression, Phrase, Sentence, Series, Slot

type _State = tuple[Expression, ...]  # what remains to be said

_END = ""  # in place of a word, where a sentence may end
_MAX_STEPS = 300_000  # for one file; a sentence that is undecided by then counts as reachable


class ReachabilityChecker:
    """Checks the sentences of one file, in order. States are numbered, since hashing an expression is slow."""

    def __init__(self) -> None:
        self._step_count, self._get_transitions = 0, cache(self._find_transitions)
        self._states: list[_State] = []
        self._state_numbers: dict[_State, int] = {}
        self._earlier: list[tuple[Sentence, int]] = []

    def add_sentence(self, sentence: Sentence) -> list[Sentence]:
        """Return the earlier sentences that together match all that `sentence` does in its modes, or else nothing."""
        self._step_count += len(self._earlier)
        if self._step_count > _MAX_STEPS:
            return []
        others = frozenset(
            (index, state)
            for index, (other, state) in enumerate(self._earlier)
            if not other.modes or (sentence.modes and sentence.modes <= other.modes)
        )
        self._earlier.append((sentence, start := self._get_state_number((sentence.expression,))))
        return [self._earlier[index][0] for index in sorted(self._find_shadowing(start, others))]

    def _find_shadowing(self, start: int, others: frozenset[tuple[int, int]]) -> set[int]:
        """Search for a sentence that none of `others` matches. Each of those is a sentence's index and a state."""
        pending, visited, shadowing = [(start, others)], {(start, others)}, set[int]()
        while pending:
            state, others = pending.pop()
            for word, next_states in self._get_transitions(state).items():
                self._step_count += len(others) + len(next_states)
                matching = frozenset(
                    (index, rest) for index, other in others for rest in self._get_transitions(other).get(word, ())
                )
                if not matching or self._step_count > _MAX_STEPS:
                    return set()
                if word == _END:
                    shadowing.add(min(index for index, _ in matching))
                else:
                    pending += (new := {(rest, matching) for rest in next_states} - visited)
                    visited |= new
        return shadowing if self._step_count <= _MAX_STEPS else set()

    def _get_state_number(self, state: _State) -> int:
        if (number := self._state_numbers.setdefault(state, len(self._states))) == len(self._states):
            self._states.append(state)
        return number

    def _find_transitions(self, number: int) -> dict[str, set[int]]:
        """Return the states that follow each word, by its key."""
        transitions: dict[str, set[int]] = {}
        pending, visited = [number], {number}
        while pending and self._step_count <= _MAX_STEPS:
            self._step_count += len(state := self._states[pending.pop()]) + 1
            match state:
                case ():
                    transitions[_END] = {self._get_state_number(())}
                case (Phrase((word, *words)), *rest):
                    remainder = (Phrase(tuple(words)),) if words else ()
                    transitions.setdefault(compute_word_key(word), set()).add(
                        self._get_state_number((*remainder, *rest))
                    )
                case (first, *rest):
                    pending += (
                        new := {self._get_state_number((*each, *rest)) for each in _expand_once(first)} - visited
                    )
                    visited |= new
        return transitions


def begins_with_any(expression: Expression, words: Iterable[str]) -> bool:
    """Tell whether the first phrase of every sentence is one of `words`, or begins with one that has several parts."""
    if not (keys := set(map(compute_word_key, words))):
        return False
    prefixes = tuple(f"{key} " for key in keys if " " in key)
    texts = (compute_word_key(format_phrase(phrase)) if phrase else "" for phrase in _find_first_phrases(expression))
    return all(text in keys or text.startswith(prefixes) for text in texts)


def _find_first_phrases(expression: Expression) -> set[Phrase | None]:
    """None stands for the empty sentence."""
    match expression:
        case Phrase():
            return {expression}
        case Series(items):
            phrases: set[Phrase | None] = {None}
            for item in items:
                if None in phrases:
                    phrases = phrases - {None} | _find_first_phrases(item)
            return phrases
    return {phrase for first, *_ in _expand_once(expression) for phrase in _find_first_phrases(first)}


def _expand_once(expression: Expression) -> Iterator[_State]:
    match expression:
        case Series(items):
            yield items
        case Choice(items):
            yield from ((item,) for item in items)
        case Slot(_, values):
            yield from ((phrase,) for phrase, _ in values)
        case AnyOrder(items):
            for index, item in enumerate(items):
                others = items[:index] + items[index + 1 :]
                yield (item, AnyOrder(others)) if others else (item,)
