"""One-pass DTW over a finite-state graph, by token passing (Bridle, Brown and Chamberlain 1982; Ney 1984).

A path accounts for every frame, by a state of a template, by silence or by filler, so any two paths can be compared.
In a template, a frame advances by one to three states, stays on its state, or waits there as silence.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.dtw.jit import inlined, kernel

type Indices = NDArray[np.int64]
type Costs = NDArray[np.float32]

ROOT = 0  # the node at which every path starts, and at which every sentence ends
SILENCE, FILLER, SENTENCE_END = -1, -2, -3  # what a trace has in place of an arc
MAX_STEP = 3

# A trace is one arrival at a node. Its columns: the arc, the frames that it took, the trace before it (which is never
# silence), the first frame of the open sentence or -1, the frame after the last word, and a sentence's label.
_ARC, _START, _STOP, _PARENT, _SENTENCE_START, _WORD_STOP, _LABEL = range(7)
_INFINITY = np.float32(np.inf)
_MIN_TRACES = 4096


class Graph(NamedTuple):
    """An arc consumes one template. A link consumes nothing; one with a label ends a sentence.

    Attributes:
        arc_edges: The arcs that leave node k are arc_edges[k]:arc_edges[k + 1].
        arc_columns, arc_lengths: The columns of the local costs that an arc's template has.
        arc_words: A number that the templates of one word share.
        link_sources, link_targets, link_costs, link_labels: In topological order. The label is -1 for none.
        has_loops: Whether a path may rest at each node, in silence or filler.
        initial_count: The nodes before this one are those that a sentence can begin at.
    """

    arc_edges: Indices
    arc_targets: Indices
    arc_costs: Costs
    arc_columns: Indices
    arc_lengths: Indices
    arc_words: Indices
    link_sources: Indices
    link_targets: Indices
    link_costs: Costs
    link_labels: Indices
    has_loops: NDArray[np.bool_]
    initial_count: int


class Penalties(NamedTuple):
    """`stay` and `wait` are for each such frame, `skip` and `double_skip` for each such step, `filler` for each run."""

    stay: float
    wait: float
    skip: float
    double_skip: float
    filler: float
    beam: float


class Segment(NamedTuple):
    """The frames start:stop of a path. `label` is -1 unless `arc` is SENTENCE_END."""

    arc: int
    start: int
    stop: int
    label: int


class _Tokens(NamedTuple):
    """The best path to each template state and to each node: its cost, and its last trace."""

    cell_edges: Indices  # an arc's cells are MAX_STEP for entering it, then one for each state
    cell_costs: Costs
    cell_traces: NDArray[np.int32]
    spans: Indices  # for each arc, the first and the stop of its states that have tokens; the stop is 0 for none
    active_arcs: Indices
    node_costs: Costs  # row 0 is at the node, and row 1 is inside the node's filler
    node_traces: NDArray[np.int32]
    counts: Indices  # of the active arcs, and of the traces


class TokenPasser:
    """Finds the cheapest path through a graph, for frames that arrive in any number of pieces.

    Args:
        max_pause: A path dies this many frames after its last word, unless it is at the root or in a word.

    Attributes:
        frame_count: The index of the next frame.
        enabled_links: May be changed at any time.
    """

    def __init__(self, graph: Graph, penalties: Penalties, max_pause: int, first_frame: int = 0) -> None:
        self._graph, self._penalties, self._max_pause = tuple(graph), np.array(penalties, np.float32), max_pause
        self.enabled_links = np.ones(len(graph.link_labels), bool)
        cell_edges = np.concatenate([[0], np.cumsum(graph.arc_lengths + MAX_STEP)])
        arc_count, node_count = len(graph.arc_lengths), len(graph.has_loops)
        self._tokens = _Tokens(
            cell_edges,
            np.full(cell_edges[-1], np.inf, np.float32),
            np.zeros(cell_edges[-1], np.int32),
            np.zeros((arc_count, 2), np.int64),
            np.zeros(arc_count, np.int64),
            np.full((2, node_count), np.inf, np.float32),
            np.zeros((2, node_count), np.int32),
            np.zeros(2, np.int64),
        )
        self._traces_per_frame = node_count + len(graph.link_labels)
        self._traces = np.empty((_MIN_TRACES, _LABEL + 1), np.int64)
        self.restart(first_frame)

    def restart(self, frame: int) -> None:
        """Drop every path, and start one at the root before `frame`."""
        tokens = self._tokens
        if tokens.counts[0]:
            _drop_sentences(tuple(tokens), self._traces, 2**62)
        tokens.node_costs.fill(np.inf)
        tokens.node_costs[0, ROOT], tokens.node_traces[0, ROOT], tokens.counts[1] = 0, 0, 1
        self._traces[0] = SILENCE, frame, frame, -1, -1, frame - 1, -1
        self.frame_count = self._horizon = frame

    def advance(self, local_costs: Costs, silence_costs: Costs, filler_costs: Costs) -> tuple[Costs, Indices]:
        """Extend the paths by some frames. `local_costs` has a row for each, and a column for each template state.

        Returns:
            For each frame, how much more the best path to the last node costs than that to the root, and the frame
            at which its last arc began. That is subsequence DTW, if the last node has no loops and no links.
        """
        costs, starts, done = np.empty(len(local_costs), np.float32), np.empty(len(local_costs), np.int64), 0
        while done < len(local_costs):
            if self._tokens.counts[1] + self._traces_per_frame > len(self._traces):
                self._collect_traces()
            inputs, outputs = (
                (local_costs[done:], silence_costs[done:], filler_costs[done:]),
                (costs[done:], starts[done:]),
            )
            settings = self._penalties, self.enabled_links, self._max_pause
            count = _pass_tokens(
                self._graph, settings, tuple(self._tokens), self._traces, self.frame_count, inputs, outputs
            )
            self.frame_count, done = self.frame_count + count, done + count
        return costs, starts

    def trace_back(self, node: int | None = ROOT) -> list[Segment]:
        """Return the segments after the horizon, without silence, of the best path to `node`, or to any if None."""
        node = int(self._tokens.node_costs[0].argmin()) if node is None else node
        if self._tokens.node_costs[0, node] == np.inf:
            return []
        rows = _trace_back(self._traces, self._tokens.node_traces[0, node], self._horizon)
        return [*map(Segment._make, rows.tolist())]

    def measure_open_sentences(self, before: int, excluded_word: int = -1, min_remaining: int = 0) -> float:
        """Return how much more than the root's path the best path costs whose open sentence began before a frame.

        A path in the last word of its sentence counts only if that word is not `excluded_word`, and has
        `min_remaining` states left.
        """
        return float(
            _measure_open_sentences(
                self._graph, tuple(self._tokens), self._traces, before, excluded_word, min_remaining
            )
        )

    def drop_sentences(self, before: int) -> None:
        """Drop the paths whose open sentence began before a frame."""
        _drop_sentences(tuple(self._tokens), self._traces, before)

    def set_horizon(self, frame: int) -> None:
        """Let the segments that end by `frame` be forgotten, which keeps memory flat."""
        self._horizon = max(self._horizon, frame)

    def _collect_traces(self) -> None:
        _compact_traces(tuple(self._tokens), self._traces, self._horizon)
        if (size := 2 * (self._tokens.counts[1] + 2 * self._traces_per_frame)) > len(self._traces):
            self._traces = np.resize(self._traces, (size, self._traces.shape[1]))


@inlined
def _add_trace(traces: Any, counts: Any, previous: int, arc: int, stop: int, label: int) -> int:
    index, start = counts[1], traces[previous, _STOP]
    counts[1] += 1
    traces[index, _ARC], traces[index, _START], traces[index, _STOP], traces[index, _LABEL] = arc, start, stop, label
    traces[index, _PARENT] = traces[previous, _PARENT] if traces[previous, _ARC] == SILENCE else previous
    sentence_start = _get_sentence_start(traces, previous) if arc >= 0 else traces[previous, _SENTENCE_START]
    traces[index, _SENTENCE_START] = -1 if arc == SENTENCE_END else sentence_start
    traces[index, _WORD_STOP] = stop if arc >= 0 else traces[previous, _WORD_STOP]
    return int(index)


@inlined
def _get_sentence_start(traces: Any, entry: int) -> int:
    """Return the first frame of the sentence of a word that was entered from the trace `entry`."""
    return int(traces[entry, _STOP] if traces[entry, _SENTENCE_START] < 0 else traces[entry, _SENTENCE_START])


@inlined
def _follow_links(graph: Graph, enabled: Any, tokens: _Tokens, traces: Any, frame: int) -> None:
    costs, node_traces = tokens.node_costs[0], tokens.node_traces[0]
    for link in range(len(enabled)):
        source, target, label = graph.link_sources[link], graph.link_targets[link], graph.link_labels[link]
        cost, trace = costs[source] + graph.link_costs[link], node_traces[source]
        if enabled[link] and cost < costs[target] and (label < 0 or traces[trace, _WORD_STOP] == frame):
            costs[target] = cost
            node_traces[target] = (
                trace if label < 0 else _add_trace(traces, tokens.counts, trace, SENTENCE_END, frame, label)
            )


@inlined
def _enter_arcs(graph: Graph, tokens: _Tokens, limit: float, initial_limit: float) -> None:
    for node in range(len(graph.has_loops)):
        cost, node_limit = tokens.node_costs[0, node], initial_limit if node < graph.initial_count else limit
        if cost < node_limit:
            for arc in range(graph.arc_edges[node], graph.arc_edges[node + 1]):
                entry = tokens.cell_edges[arc] + MAX_STEP - 1
                tokens.cell_costs[entry], tokens.cell_traces[entry] = (
                    cost + graph.arc_costs[arc],
                    tokens.node_traces[0, node],
                )
                if tokens.spans[arc, 1] == 0:
                    tokens.active_arcs[tokens.counts[0]] = arc
                    tokens.counts[0] += 1
                tokens.spans[arc, 0] = 0


@inlined
def _advance_template(
    costs: Any, cell_traces: Any, span: Any, local: Any, penalties: Any, wait: float, shift: float, limit: float
) -> None:
    """Extend the tokens of one arc by a frame, in place from the last state back."""
    stay, skip, double_skip = penalties[0], penalties[2], penalties[3]
    first, stop = 0, 0
    for state in range(min(span[1] + MAX_STEP, len(local)) - 1, span[0] - 1, -1):
        j = np.uint64(state)  # unsigned, so that no index is checked for being negative
        one, two, three = j + np.uint64(1), j + np.uint64(2), j + np.uint64(3)
        best, source = costs[two], two
        if costs[one] + skip < best:
            best, source = costs[one] + skip, one
        if costs[j] + double_skip < best:
            best, source = costs[j] + double_skip, j
        best, stayed = best + local[j], costs[three] + min(local[j] + stay, wait)
        if stayed < best:
            best, source = stayed, three
        best -= shift
        costs[three], cell_traces[three] = best if best < limit else _INFINITY, cell_traces[source]
        if best < limit:
            first, stop = state, max(stop, state + 1)
    costs[MAX_STEP - 1], span[0], span[1] = _INFINITY, first, stop


@kernel
def _pass_tokens(
    graph_fields: Any, settings: Any, token_fields: Any, traces: Any, first_frame: int, inputs: Any, outputs: Any
) -> int:
    """Process frames while there is room for their traces, and return how many. Costs are kept relative to the root."""
    graph, tokens = Graph(*graph_fields), _Tokens(*token_fields)
    (penalties, enabled_links, max_pause), (local_costs, silence_costs, filler_costs) = settings, inputs
    costs, filler_tokens, node_traces, filler_traces = (
        tokens.node_costs[0],
        tokens.node_costs[1],
        tokens.node_traces[0],
        tokens.node_traces[1],
    )
    node_count, beam = len(costs), penalties[5]
    arrivals = np.empty(node_count, np.int64)
    _follow_links(graph, enabled_links, tokens, traces, -2)  # after a restart, or a change of the enabled links
    for t in range(len(local_costs)):
        if tokens.counts[1] + node_count + len(enabled_links) > len(traces):
            return t
        frame, shift, least = first_frame + t + 1, costs[ROOT], _INFINITY
        for node in range(node_count):
            least = min(least, costs[node])
        # The beam of a sentence's first word is measured from the root, so that a partial sentence cannot block it.
        _enter_arcs(graph, tokens, least + beam, shift + beam)
        limit = least - shift + beam
        for node in range(node_count):
            if costs[node] + penalties[4] < filler_tokens[node]:
                filler_tokens[node], filler_traces[node] = costs[node] + penalties[4], node_traces[node]
            costs[node] += silence_costs[t] - shift
            filler_tokens[node] += filler_costs[t] - shift
            if node != ROOT:
                if not graph.has_loops[node] or frame - traces[node_traces[node], _WORD_STOP] > max_pause:
                    costs[node] = _INFINITY
                if not graph.has_loops[node] or frame - traces[filler_traces[node], _WORD_STOP] > max_pause:
                    filler_tokens[node] = _INFINITY
            arrivals[node] = SILENCE
            if filler_tokens[node] < costs[node]:
                costs[node], node_traces[node], arrivals[node] = filler_tokens[node], filler_traces[node], FILLER
        active_count, tokens.counts[0] = tokens.counts[0], 0
        for arc in tokens.active_arcs[:active_count]:
            first, stop, column = tokens.cell_edges[arc], tokens.cell_edges[arc + 1], graph.arc_columns[arc]
            local, wait = local_costs[t, column : column + graph.arc_lengths[arc]], silence_costs[t] + penalties[1]
            arc_limit = beam if arc < graph.arc_edges[graph.initial_count] else limit
            _advance_template(
                tokens.cell_costs[first:stop],
                tokens.cell_traces[first:stop],
                tokens.spans[arc],
                local,
                penalties,
                wait,
                shift,
                arc_limit,
            )
            if tokens.spans[arc, 1]:
                tokens.active_arcs[tokens.counts[0]] = arc
                tokens.counts[0] += 1
            target, cost = graph.arc_targets[arc], tokens.cell_costs[stop - 1]
            if cost < costs[target] or (cost == costs[target] and arc < arrivals[target]):
                costs[target], node_traces[target], arrivals[target] = cost, tokens.cell_traces[stop - 1], arc
        for node in range(node_count):
            if costs[node] < _INFINITY:
                node_traces[node] = _add_trace(traces, tokens.counts, node_traces[node], arrivals[node], frame, -1)
        _follow_links(graph, enabled_links, tokens, traces, frame)
        outputs[0][t], outputs[1][t] = costs[-1] - costs[ROOT], traces[node_traces[-1], _START]
    return len(local_costs)


@kernel
def _trace_back(traces: Any, last: int, horizon: int) -> Any:
    count, index = 0, last
    while index >= 0 and traces[index, _STOP] > horizon:
        count, index = count + (traces[index, _ARC] != SILENCE), traces[index, _PARENT]
    rows, index = np.empty((count, 4), np.int64), last
    while count:
        if traces[index, _ARC] != SILENCE:
            count -= 1
            for column, source in enumerate((_ARC, _START, _STOP, _LABEL)):
                rows[count, column] = traces[index, source]
        index = traces[index, _PARENT]
    return rows


@kernel
def _measure_open_sentences(
    graph_fields: Any, token_fields: Any, traces: Any, before: int, excluded_word: int, min_remaining: int
) -> Any:
    graph, tokens, least = Graph(*graph_fields), _Tokens(*token_fields), _INFINITY
    for node in range(len(graph.has_loops)):
        cost = tokens.node_costs[0, node]
        if (
            graph.has_loops[node]
            and cost < least
            and 0 <= traces[tokens.node_traces[0, node], _SENTENCE_START] < before
        ):
            least = cost
    for arc in tokens.active_arcs[: tokens.counts[0]]:
        base, stop = tokens.cell_edges[arc] + MAX_STEP, tokens.spans[arc, 1]
        if not graph.has_loops[graph.arc_targets[arc]]:
            stop = 0 if graph.arc_words[arc] == excluded_word else min(stop, graph.arc_lengths[arc] - min_remaining)
        for cell in range(base + tokens.spans[arc, 0], base + stop):
            if tokens.cell_costs[cell] < least and _get_sentence_start(traces, tokens.cell_traces[cell]) < before:
                least = tokens.cell_costs[cell]
    return least - tokens.node_costs[0, ROOT]


@kernel
def _drop_sentences(token_fields: Any, traces: Any, before: int) -> None:
    tokens = _Tokens(*token_fields)
    for row in range(2):
        for node in range(ROOT + 1, tokens.node_costs.shape[1]):
            if 0 <= traces[tokens.node_traces[row, node], _SENTENCE_START] < before:
                tokens.node_costs[row, node] = _INFINITY
    for arc in tokens.active_arcs[: tokens.counts[0]]:
        base = tokens.cell_edges[arc] + MAX_STEP
        for cell in range(base + tokens.spans[arc, 0], base + tokens.spans[arc, 1]):
            if tokens.cell_costs[cell] < _INFINITY and _get_sentence_start(traces, tokens.cell_traces[cell]) < before:
                tokens.cell_costs[cell] = _INFINITY


@kernel
def _compact_traces(token_fields: Any, traces: Any, horizon: int) -> None:
    """Keep the traces that a token can reach, back to the horizon. A parent always precedes its children."""
    tokens = _Tokens(*token_fields)
    new_indices = np.zeros(tokens.counts[1], np.int32)  # at first, whether each trace is reachable
    node_costs, node_traces = tokens.node_costs.ravel(), tokens.node_traces.ravel()
    for renumbering in (False, True):
        for node in range(len(node_costs)):
            _visit_token(node_costs, node_traces, node, new_indices, renumbering)
        for arc in tokens.active_arcs[: tokens.counts[0]]:
            for cell in range(tokens.cell_edges[arc], tokens.cell_edges[arc + 1]):
                _visit_token(tokens.cell_costs, tokens.cell_traces, cell, new_indices, renumbering)
        if renumbering:
            return
        for index in range(len(new_indices) - 1, -1, -1):
            if traces[index, _STOP] <= horizon:
                traces[index, _PARENT] = -1
            if new_indices[index] and traces[index, _PARENT] >= 0:
                new_indices[traces[index, _PARENT]] = 1
        tokens.counts[1] = 0
        for index in range(len(new_indices)):
            if new_indices[index]:
                new_index, parent = tokens.counts[1], traces[index, _PARENT]
                for column in range(traces.shape[1]):
                    traces[new_index, column] = traces[index, column]
                traces[new_index, _PARENT] = new_indices[parent] if parent >= 0 else -1
                new_indices[index], tokens.counts[1] = new_index, new_index + 1


@inlined
def _visit_token(costs: Any, token_traces: Any, token: int, new_indices: Any, renumbering: bool) -> None:
    if renumbering:
        token_traces[token] = new_indices[token_traces[token]] if costs[token] < _INFINITY else 0
    elif costs[token] < _INFINITY:
        new_indices[token_traces[token]] = 1
