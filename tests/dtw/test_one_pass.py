"""Token passing, against an enumeration of every path through small graphs."""

import math

import numpy as np
import pytest

from recognizer.dtw.one_pass import FILLER, SENTENCE_END, Graph, Penalties, Segment, TokenPasser

PENALTIES = Penalties(stay=0.3, wait=0.4, skip=0.7, double_skip=1.1, filler=0.9, beam=math.inf)
SENTENCE_COST, WORD_COST = 0.2, 0.1
# The root, a gate, and two nodes. The sentences are "a", "a b", "a c" and "c".
ARCS = [(1, 2, "a"), (1, 3, "c"), (2, 3, "b"), (2, 3, "c")]
LINKS = [(2, 0, 0), (3, 0, 1), (0, 1, -1)]
COLUMNS = {"a": range(2), "b": range(2, 3), "c": range(3, 8)}
HAS_LOOPS = [True, False, True, False]


def create_graph():
    sources, targets, names = zip(*ARCS, strict=True)
    link_sources, link_targets, labels = map(np.array, zip(*LINKS, strict=True))
    return Graph(
        np.searchsorted(sources, range(5)),
        np.array(targets),
        np.full(len(ARCS), WORD_COST, np.float32),
        np.array([COLUMNS[name].start for name in names]),
        np.array([len(COLUMNS[name]) for name in names]),
        np.array([*map(ord, names)]),
        link_sources,
        link_targets,
        np.array([0, 0, SENTENCE_COST], np.float32),
        labels,
        np.array(HAS_LOOPS),
        2,
    )


def sample_costs(frame_count, rng):
    shapes = (frame_count, 8), frame_count, frame_count
    return [rng.normal(mean, 1, shape).astype(np.float32) for mean, shape in zip((0, 0.8, 0.5), shapes, strict=True)]


def enumerate_word_paths(costs, columns, frame, state=-1):
    """Yield the cost and the stop of every way from `state` to the last state, and on from there."""
    local, silence, _ = costs
    if state == len(columns) - 1:
        yield 0, frame
    if frame == len(local):
        return
    steps = {1: 0, 2: PENALTIES.skip, 3: PENALTIES.double_skip}
    moves = [
        (state + n, cost + local[frame, columns[state + n]]) for n, cost in steps.items() if state + n < len(columns)
    ]
    if state >= 0:
        moves.append((state, min(local[frame, columns[state]] + PENALTIES.stay, silence[frame] + PENALTIES.wait)))
    for next_state, cost in moves:
        yield from ((cost + rest, stop) for rest, stop in enumerate_word_paths(costs, columns, frame + 1, next_state))


def enumerate_paths(costs, node=0, frame=0, after_word=False):
    """Yield the cost and the segments of every path that ends at the root."""
    _, silence, filler = costs
    moves = []
    if node == 0 and frame == len(silence):
        yield 0, []
    for source, target, label in LINKS:
        if source == node and (label < 0 or after_word):
            segments = [Segment(SENTENCE_END, frame, frame, label)] * (label >= 0)
            moves.append((target, frame, SENTENCE_COST * (label < 0), segments, False))
    if HAS_LOOPS[node] and frame < len(silence):
        moves.append((node, frame + 1, silence[frame], [], False))
        for stop in range(frame + 1, len(silence) + 1):
            moves.append(
                (node, stop, PENALTIES.filler + filler[frame:stop].sum(), [Segment(FILLER, frame, stop, -1)], False)
            )
    for arc, (source, target, name) in enumerate(ARCS):
        if source == node:
            for cost, stop in enumerate_word_paths(costs, COLUMNS[name], frame):
                moves.append((target, stop, WORD_COST + cost, [Segment(arc, frame, stop, -1)], True))
    for target, stop, cost, segments, is_word in moves:
        yield from ((cost + rest, segments + more) for rest, more in enumerate_paths(costs, target, stop, is_word))


@pytest.mark.parametrize("seed", range(40))
def test_finds_the_cheapest_path(seed):
    costs = sample_costs(1 + seed % 6, np.random.default_rng(seed))
    passer = TokenPasser(create_graph(), PENALTIES, max_pause=100)
    passer.advance(*costs)
    assert passer.trace_back() == min(enumerate_paths(costs), key=lambda path: path[0])[1]


@pytest.mark.parametrize("beam", [3, math.inf])
def test_chunk_sizes_and_trace_collection_never_change_the_path(beam):
    costs, paths = sample_costs(6000, np.random.default_rng(0)), []
    for size in (6000, 1, 37):
        passer = TokenPasser(create_graph(), PENALTIES._replace(beam=beam), max_pause=5)
        for first in range(0, 6000, size):
            passer.advance(*(each[first : first + size] for each in costs))
        paths.append(passer.trace_back())
    assert paths[0] == paths[1] == paths[2] and paths[0][0].start < 20 and paths[0][-1].stop > 5980


def test_memory_is_flat_behind_the_horizon():
    passer, costs = TokenPasser(create_graph(), PENALTIES, max_pause=5), sample_costs(500, np.random.default_rng(0))
    size = passer._traces.nbytes
    for _ in range(100):
        passer.advance(*costs)
        passer.set_horizon(passer.frame_count - 50)
    assert passer._traces.nbytes == size and passer.trace_back()[0].stop > passer.frame_count - 50


def create_spoken_costs(*columns):
    """Return costs under which each frame matches one column, or silence for None."""
    local, silence = np.full((len(columns), 8), 5, np.float32), np.full(len(columns), 5, np.float32)
    for frame, column in enumerate(columns):
        if column is None:
            silence[frame] = 0
        else:
            local[frame, column] = -2
    return local, silence, np.ones(len(columns), np.float32)


@pytest.mark.parametrize(("pause", "arcs"), [(4, [0, 2, SENTENCE_END]), (40, [0, SENTENCE_END, FILLER])])
def test_a_sentence_dies_in_a_pause_longer_than_the_limit(pause, arcs):
    passer = TokenPasser(create_graph(), PENALTIES, max_pause=4)
    passer.advance(*create_spoken_costs(0, 1, *[None] * pause, 2))
    assert [segment.arc for segment in passer.trace_back()] == arcs


def test_an_open_sentence_is_measured_until_it_is_dropped():
    passer = TokenPasser(create_graph(), PENALTIES, max_pause=10)
    passer.advance(*create_spoken_costs(None, 3, 4))
    assert passer.measure_open_sentences(before=2) < -2 < passer.measure_open_sentences(before=1)
    assert passer.measure_open_sentences(2, excluded_word=ord("c")) > 0
    passer.drop_sentences(before=2)
    assert passer.measure_open_sentences(before=2) == math.inf


def test_a_disabled_link_is_not_followed():
    passer = TokenPasser(create_graph(), PENALTIES, max_pause=10)
    passer.enabled_links[2] = False
    passer.advance(*create_spoken_costs(0, 1))
    assert passer.trace_back() == [Segment(FILLER, 0, 2, -1)]
