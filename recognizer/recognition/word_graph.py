"""Compiles a grammar's sentence templates to a finite-state graph, whose arcs carry words and slot values."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from recognizer.library.records import MAX_NAME_LENGTH, compute_word_key
from recognizer.recognition.grammar import (
    AnyOrder,
    AnyWord,
    Choice,
    Expression,
    Grammar,
    Output,
    Phrase,
    Role,
    Sentence,
    Series,
    Slot,
)

ROOT, AFTER_WAKE = 0, 1


class Gate(NamedTuple):
    """The sentences that are enabled and disabled together."""

    role: Role
    modes: frozenset[str]


class WordArc(NamedTuple):
    """`word` is an index into the library's words. The last word of a slot's value has its `output`."""

    source: int
    target: int
    word: int
    output: Output | None


class Link(NamedTuple):
    """An empty transition. One with a `sentence` index ends that sentence."""

    source: int
    target: int
    sentence: int = -1


class WordGraph:
    """The graph of a grammar, without the paths that need a word which the library lacks.

    The first nodes are the root, the node after a wake word, and one for each gate. Sentences that begin alike share
    their nodes, and a list is a trie.

    Args:
        word_indices: Of the library's words by their keys, without the sounds to refuse.
        negative_words: The indices of those.
    """

    def __init__(self, grammar: Grammar, word_indices: Mapping[str, int], negative_words: Sequence[int]) -> None:
        self._word_indices, self._negative_words = word_indices, negative_words
        self.sentences = (*grammar.sentences, Sentence(AnyWord(negative=True), Role.NEGATIVE))
        gates = dict.fromkeys(Gate(sentence.role, sentence.modes) for sentence in self.sentences)
        self.gate_nodes = {gate: node for node, gate in enumerate(gates, AFTER_WAKE + 1)}
        self.node_count = self.initial_count = AFTER_WAKE + 1 + len(gates)
        self.arcs: list[WordArc] = []
        self.links = [Link(source, node) for source in (ROOT, AFTER_WAKE) for node in self.gate_nodes.values()]
        self.links.append(Link(AFTER_WAKE, ROOT))
        self.final_node = ROOT
        self._end_nodes: dict[tuple[int, Expression], int] = {}
        self._phrase_words: dict[tuple[str, ...], int | None] = {}
        for index, sentence in enumerate(self.sentences):
            end_node = self._extend(self.gate_nodes[Gate(sentence.role, sentence.modes)], sentence.expression)
            if sentence.role == Role.RECORDING:
                self.final_node = end_node
            else:
                self.links.append(Link(end_node, AFTER_WAKE if sentence.role == Role.WAKE else ROOT, index))
        self._remove_dead_ends()

    def _add_node(self) -> int:
        self.node_count += 1
        return self.node_count - 1

    def _extend(self, source: int, expression: Expression) -> int:
        """Return the node that only `expression` leads to from `source`."""
        match expression:
            case Series(items):
                for item in items:
                    source = self._extend(source, item)
                return source
            case Phrase(()):
                return source
        if (source, expression) not in self._end_nodes:
            self._end_nodes[source, expression] = target = self._add_node()
            self._connect(source, target, expression)
        return self._end_nodes[source, expression]

    def _connect(self, source: int, target: int, expression: Expression, output: Output | None = None) -> None:
        match expression:
            case Series(()) | Phrase(()):
                self.links.append(Link(source, target))
            case Series((*items, last)):
                self._connect(self._extend(source, Series(tuple(items))), target, last)
            case Phrase(parts):
                for split in range(len(parts)):
                    if (word := self._find_word(parts[split:])) is not None:
                        node = self._extend(source, Phrase(parts[:split])) if split else source
                        self.arcs.append(WordArc(node, target, word, output))
            case Choice(items):
                for item in items:
                    self._connect(source, target, item)
            case Slot(name, values):
                for phrase, value in values:
                    self._connect(source, target, phrase, (name, value))
            case AnyOrder(items):
                self._connect_any_order(source, target, items)
            case AnyWord(negative):
                words = self._negative_words if negative else self._word_indices.values()
                self.arcs += (WordArc(source, target, word, ("", word)) for word in words)

    def _connect_any_order(self, source: int, target: int, items: Sequence[Expression]) -> None:
        """Add a node for each subset of `items` that has been said."""
        indices = range(len(items))
        nodes = {frozenset[int](): source, frozenset(indices): target}
        nodes |= {frozenset(said): self._add_node() for size in indices[1:] for said in combinations(indices, size)}
        for said, node in nodes.items():
            for index in indices:
                if index not in said:
                    self._connect(node, nodes[said | {index}], items[index])

    def _find_word(self, parts: tuple[str, ...]) -> int | None:
        if parts not in self._phrase_words:
            text = " ".join(parts)
            self._phrase_words[parts] = (
                self._word_indices.get(compute_word_key(text)) if len(text) <= MAX_NAME_LENGTH else None
            )
        return self._phrase_words[parts]

    def _remove_dead_ends(self) -> None:
        sources: dict[int, set[int]] = {}
        for source, target in (*(arc[:2] for arc in self.arcs), *(link[:2] for link in self.links)):
            sources.setdefault(target, set()).add(source)
        useful, pending = {ROOT, self.final_node}, [ROOT, self.final_node]
        while pending:
            pending += (new := sources.get(pending.pop(), set()) - useful)
            useful |= new
        self.arcs = sorted((arc for arc in self.arcs if arc.target in useful), key=lambda arc: arc.source)
        self.links = [link for link in self.links if link.target in useful]
