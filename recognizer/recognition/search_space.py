"""A grammar joined to a library's templates: all that the first pass searches. Streams share it."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from recognizer.dtw.one_pass import Graph
from recognizer.features.learned import MAX_CLICK_SLICES, get_foreground, trim_to_foreground
from recognizer.library.records import compute_word_key
from recognizer.recognition.costs import Parameters, create_state_matrix
from recognizer.recognition.grammar import Grammar, Output
from recognizer.recognition.word_graph import AFTER_WAKE, ROOT, Link, WordArc, WordGraph
from recognizer.vocabulary.templates import Templates

MAX_TAKES_PER_WORD = 8
MAX_TEMPLATES, MAX_ARCS = 4000, 100_000  # past these, each word is searched with fewer takes, down to two
SENTENCE_ORDER_COST = 1e-4  # for each earlier sentence, so that the first wins a tie
_END_OF_SENTENCE = -1


class Choices(NamedTuple):
    """What else the grammar allows in place of one word of a path.

    Attributes:
        outputs: By word, for the words that lead to the same node. The second pass picks among these.
        competitors: The words that lead elsewhere, and from there allow the path's next word too.
    """

    outputs: dict[int, Output | None]
    competitors: frozenset[int]


class SearchSpace:
    """Never changes once made.

    Args:
        words: If given, the indices of the only words to search for.
    """

    def __init__(
        self, grammar: Grammar, templates: Templates, parameters: Parameters, words: Collection[int] | None = None
    ) -> None:
        self.grammar, self.parameters = grammar, parameters
        indices = range(len(templates.words)) if words is None else sorted(words)
        word_indices = {
            compute_word_key(templates.words[index].word): index for index in indices if not templates.negative[index]
        }
        self.word_graph = graph = WordGraph(
            grammar, word_indices, [index for index in indices if templates.negative[index]]
        )
        self._arcs_by_source: dict[int, list[WordArc]] = defaultdict(list)
        self._links_by_source: dict[int, list[Link]] = defaultdict(list)
        self._link_sources: dict[int, list[int]] = defaultdict(list)
        for arc in graph.arcs:
            self._arcs_by_source[arc.source].append(arc)
        for link in graph.links:
            self._links_by_source[link.source].append(link)
            if link.sentence < 0 and link.source != AFTER_WAKE:
                self._link_sources[link.target].append(link.source)
        self.get_choices, self._list_next_words = cache(self._find_choices), cache(self._find_next_words)
        self.links = self._sort_links()
        self.is_empty = not any(not templates.negative[arc.word] for arc in graph.arcs)
        if not self.is_empty:
            self._expand_arcs(templates)

    def _sort_links(self) -> list[Link]:
        predecessors = defaultdict(set)
        for link in self.word_graph.links:
            predecessors[link.target].add(link.source)
        return [link for node in TopologicalSorter(predecessors).static_order() for link in self._links_by_source[node]]

    def _expand_arcs(self, templates: Templates) -> None:
        """Replace each word's arc by one for each of its templates."""
        graph, parameters = self.word_graph, self.parameters
        sources, targets, words = np.array([arc[:3] for arc in graph.arcs]).T
        used_words, word_rows = np.unique(words, return_inverse=True)
        limit = int(np.clip(min(MAX_TEMPLATES // len(used_words), MAX_ARCS // len(words)), 2, MAX_TAKES_PER_WORD))
        columns = [templates.select_columns(word, limit) for word in used_words.tolist()]
        flat_columns, counts = np.concatenate(columns), np.array([*map(len, columns)])
        takes = [*map(trim_to_foreground, templates.get_slices(flat_columns))]
        lengths = np.array([*map(len, takes)])
        self.states = create_state_matrix(takes, templates.typed[flat_columns].tolist())
        # A click has too few frames of sound to earn a word's whole penalty.
        sound_shares = np.array([get_foreground(take).sum() for take in takes]) / MAX_CLICK_SLICES
        entry_shares = np.where(templates.typed[flat_columns], 1, sound_shares.clip(max=1) ** 2)
        self.word_arc_indices = rows = np.repeat(np.arange(len(words)), counts[word_rows])
        take_rows = (np.cumsum(counts) - counts)[word_rows][rows] + np.arange(len(rows)) - rows.searchsorted(rows)
        link_sources, link_targets, link_labels = np.array(self.links).T
        is_gate_link = (link_sources <= AFTER_WAKE) & (link_targets > AFTER_WAKE)
        has_loops = np.array(
            [bool(self._list_next_words(node) - {_END_OF_SENTENCE}) for node in range(graph.node_count)]
        )
        has_loops[AFTER_WAKE + 1 : graph.initial_count] = False
        has_loops[[ROOT, graph.final_node]] = True
        self.graph = Graph(
            arc_edges=sources[rows].searchsorted(np.arange(graph.node_count + 1)),
            arc_targets=targets[rows],
            arc_costs=(parameters.word * entry_shares[take_rows]).astype(np.float32),
            arc_columns=(np.cumsum(lengths) - lengths)[take_rows],
            arc_lengths=lengths[take_rows],
            arc_words=words[rows],
            link_sources=link_sources.copy(),
            link_targets=link_targets.copy(),
            link_costs=(parameters.sentence * is_gate_link + SENTENCE_ORDER_COST * link_labels.clip(0)).astype(
                np.float32
            ),
            link_labels=link_labels.copy(),
            has_loops=has_loops,
            initial_count=graph.initial_count,
        )

    def _find_next_words(self, node: int) -> frozenset[int]:
        words = {arc.word for arc in self._arcs_by_source[node]}
        for link in self._links_by_source[node]:
            words |= {_END_OF_SENTENCE} if link.sentence >= 0 else self._list_next_words(link.target)
        return frozenset(words)

    def _find_choices(self, source: int, target: int, next_word: int | None) -> Choices:
        """`next_word` is None at the end of a sentence."""
        nodes, pending = set[int](), [source, *self._link_sources[source]]
        while pending:
            nodes.add(node := pending.pop())
            pending += (
                link.target for link in self._links_by_source[node] if link.sentence < 0 and link.target not in nodes
            )
        following = _END_OF_SENTENCE if next_word is None else next_word
        arcs = (arc for node in nodes for arc in self._arcs_by_source[node])
        competitors = frozenset(
            arc.word for arc in arcs if arc.target != target and following in self._list_next_words(arc.target)
        )
        outputs = {arc.word: arc.output for arc in reversed(self._arcs_by_source[source]) if arc.target == target}
        return Choices(outputs, competitors - outputs.keys())
