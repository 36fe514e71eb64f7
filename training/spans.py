"""The words that batches are made of: spans of slices, in groups that say the same thing."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.alignment import FIRST_CHARACTER, SYMBOL, TONE, Alignment, encode_column
from training.corpus import CORPUS_SHARES, Corpus
from training.tensors import to_device

MIN_SLICES, MAX_SLICES = 8, 70
GROUPED_FRACTION = 0.7  # of a corpus's share goes to spans that have another take, if it has any


class Span(NamedTuple):
    key: tuple[object, ...]  # a namespace, then a (coarse, exact) pair of names for each sound
    utterance: int
    start: int
    stop: int


def list_aligned_spans(corpus: Corpus, alignment: Alignment) -> Iterator[Span]:
    """Yield each accepted word, and each two words in a row."""
    edges = np.flatnonzero(np.diff(alignment.words, prepend=-1, append=-1)).tolist()
    sounds = [
        ((first, tone), symbol)
        for first, tone, symbol in alignment.features[:, [FIRST_CHARACTER, TONE, SYMBOL]].tolist()
    ]
    utterances, starts, accepted = (
        each.tolist() for each in (alignment.utterances, alignment.starts, alignment.accepted)
    )
    stops = (alignment.starts + alignment.durations).tolist()
    for first, end in (*pairwise(edges), *zip(edges, edges[2:], strict=False)):
        utterance, last = utterances[first], end - 1
        if utterance == utterances[last] and accepted[first] and accepted[last] and 2 <= end - first <= 10:
            yield Span((corpus.records[utterance]["voice"], *sounds[first:end]), utterance, starts[first], stops[last])


def list_unaligned_spans(corpus: Corpus, rng: np.random.Generator) -> Iterator[Span]:
    """Yield the foreground of each labelled recording, and pieces of every recording."""
    foreground = corpus.foreground.cpu().numpy() > 0.5
    for index, record in enumerate(corpus.records):
        active = (record["first"] + np.flatnonzero(foreground[record["first"] :][: record["count"]])).tolist()
        if record["label"]:
            yield Span(
                (record["corpus"], *((name, name) for name in record["label"])), index, active[0], active[-1] + 1
            )
        for start in active[::14]:
            if (stop := min(start + int(rng.integers(12, 45)), active[-1] + 1)) - start >= MIN_SLICES:
                yield Span((-start,), index, start, stop)


def find_minimal_pairs(keys: list[tuple[object, ...]], rng: np.random.Generator) -> NDArray[np.int64]:
    """Return for each key another that differs in one sound or tone, or in a last sound more or less; else -1."""
    by_pattern = defaultdict(list)
    for index, key in enumerate(keys):
        by_pattern[key].append(index)
        for position in range(2, len(key)):  # after the split and the namespace
            by_pattern[*key[:position], None, *key[position + 1 :]].append(index)
        if len(key) > 4:
            by_pattern[key[:-1]].append(index)
    rivals = np.full(len(keys), -1)
    for indices in (indices for indices in by_pattern.values() if len(indices) > 1):
        for index, other in zip(indices, rng.permutation(indices).tolist(), strict=True):
            coarse, other_coarse = ([sound[0] for sound in keys[each][2:]] for each in (index, other))
            if coarse != other_coarse and (rivals[index] < 0 or rng.random() < 0.4):
                rivals[index] = other
    return rivals


def create_span_table(corpus: Corpus, alignment: Alignment) -> dict[str, Tensor]:
    """Return columns with a row for each span. A group's rows are adjacent, and sorted by speaker."""
    rng, held_out, groups = np.random.default_rng(0), corpus.get_column("held_out"), defaultdict(list)
    speakers = encode_column(corpus.get_column("speaker"))
    for span in (*list_aligned_spans(corpus, alignment), *list_unaligned_spans(corpus, rng)):
        if MIN_SLICES <= span.stop - span.start <= MAX_SLICES:
            groups[bool(held_out[span.utterance]), *span.key].append((int(speakers[span.utterance]), *span[1:]))
    keys = sorted(groups, key=lambda key: len(groups[key]) == 1)
    sizes = np.array([len(groups[key]) for key in keys])
    rivals = np.full(len(keys), -1)
    rivals[sizes > 1] = find_minimal_pairs(keys[: np.count_nonzero(sizes > 1)], rng)
    _, utterances, starts, stops = np.array([row for key in keys for row in sorted(groups[key])]).T
    group, firsts = np.repeat(np.arange(len(keys)), sizes), np.cumsum(sizes) - sizes
    # A frequent word counts by the square root of its frequency.
    weights, names = sizes[group] ** -0.5, corpus.get_column("corpus")[utterances]
    for name, share in CORPUS_SHARES.items():
        in_corpus = (names == name) & ~held_out[utterances]
        grouped, single = in_corpus & (sizes[group] > 1), in_corpus & (sizes[group] == 1)
        fraction = min(GROUPED_FRACTION, 8 * grouped.sum() / max(1, in_corpus.sum()))
        for rows, part in ((grouped, fraction), (single, 1 - fraction)):
            weights[rows] *= share * part / max(1e-9, weights[rows].sum())
    utterance_firsts = corpus.get_column("first")[utterances]
    columns = {"start": starts, "stop": stops, "utterance": utterances, "utterance_start": utterance_firsts}
    columns |= {
        "utterance_stop": utterance_firsts + corpus.get_column("count")[utterances],
        "held_out": held_out[utterances],
    }
    columns |= {
        "group_first": firsts[group],
        "group_size": sizes[group],
        "rival": np.where(rivals < 0, -1, firsts[rivals])[group],
    }
    return {name: to_device(values) for name, values in columns.items()} | {"weight": to_device(weights, torch.float64)}
