"""The first pass: token passing over a search space, and the best path as sentences and filler."""

import math
from collections.abc import Callable
from typing import NamedTuple

from recognizer.dtw.one_pass import FILLER, SENTENCE_END, Penalties, TokenPasser
from recognizer.features.base import Frames
from recognizer.features.learned import FRAME_S
from recognizer.recognition.costs import compute_costs
from recognizer.recognition.grammar import Role, Sentence
from recognizer.recognition.search_space import Choices, SearchSpace
from recognizer.recognition.word_graph import AFTER_WAKE, Gate, WordArc

BEAM = 30.0
_PAUSE_TOLERANCE_FRAMES = 4  # a template starts and ends a little inside its word
_MAX_COST_CELLS = 2**18  # frames times states at once, which then stay in the processor's cache


class Span(NamedTuple):
    """The frames start:stop of a stream."""

    start: int
    stop: int


class WordSpan(NamedTuple):
    start: int
    stop: int
    word: int
    choices: Choices


class SentenceSpan(NamedTuple):
    """A complete sentence, and the filler between its words."""

    start: int
    stop: int
    sentence: Sentence
    words: tuple[WordSpan, ...]
    fillers: tuple[Span, ...]


type Path = list[Span | SentenceSpan]  # a plain span is filler


class Decoder:
    """Follows one stream from `first_frame` on. Every gate is open at first."""

    def __init__(self, space: SearchSpace, first_frame: int = 0) -> None:
        self.space, parameters = space, space.parameters
        # A given count of words may cost much more than the best path, so nothing is pruned.
        self._is_counted = space.grammar.sentences[0].role == Role.RECORDING
        beam, max_pause = (math.inf, 2**40) if self._is_counted else (BEAM, round(space.grammar.pause_s / FRAME_S))
        penalties = Penalties(
            parameters.stay, parameters.wait, parameters.skip, parameters.double_skip, parameters.filler, beam
        )
        self.tokens = TokenPasser(space.graph, penalties, max_pause + _PAUSE_TOLERANCE_FRAMES, first_frame)
        gates = {node: gate for gate, node in space.word_graph.gate_nodes.items()}
        self._gate_links = [
            (index, gates[link.target], link.source == AFTER_WAKE)
            for index, link in enumerate(space.links)
            if link.target in gates
        ]

    def set_gates(self, is_open: Callable[[Gate, bool], bool]) -> None:
        """`is_open` takes a gate, and whether the path has just passed a wake word."""
        for index, gate, after_wake in self._gate_links:
            self.tokens.enabled_links[index] = is_open(gate, after_wake)

    def advance(self, frames: Frames) -> None:
        step = max(16, _MAX_COST_CELLS // self.space.states.shape[1])
        for first in range(0, len(frames), step):
            self.tokens.advance(*compute_costs(frames[first : first + step], self.space.states, self.space.parameters))

    def get_path(self) -> Path:
        """Return the best path that has only complete sentences, from the horizon on."""
        graph, path, arcs, fillers = (
            self.space.word_graph,
            list[Span | SentenceSpan](),
            list[tuple[WordArc, Span]](),
            list[Span](),
        )

        def close_sentence(sentence: Sentence) -> None:
            next_words = [*(arc.word for arc, _ in arcs[1:]), None]
            words = tuple(
                WordSpan(span.start, span.stop, arc.word, self.space.get_choices(arc.source, arc.target, next_word))
                for (arc, span), next_word in zip(arcs, next_words, strict=True)
            )
            inner = tuple(filler for filler in fillers if filler.start < words[-1].stop)
            path.extend([SentenceSpan(words[0].start, words[-1].stop, sentence, words, inner), *fillers[len(inner) :]])
            arcs.clear()
            fillers.clear()

        for arc, start, stop, label in self.tokens.trace_back(graph.final_node):
            if arc == FILLER:
                (fillers if arcs else path).append(Span(start, stop))
            elif arc != SENTENCE_END:
                arcs.append((graph.arcs[self.space.word_arc_indices[arc]], Span(start, stop)))
            elif arcs:
                close_sentence(graph.sentences[label])
        if arcs:
            close_sentence(graph.sentences[0])
        return path
