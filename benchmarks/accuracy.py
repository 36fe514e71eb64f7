"""The errors of each front end and each peer, in the trials that docs/accuracy.md describes."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.corpus import LabelledSamples, Takes, create_library, load_recordings, load_speakers, select_takes
from benchmarks.peers import PEERS, Peer, make_word_ranker, trim_to_word
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples
from recognizer.evaluation.noise import add_noise
from recognizer.features import FRONT_ENDS

TAKES, MAX_ROUNDS, OTHER_VOICES, SNR_DB = 5, 4, 5, 10
COLUMNS = ("one take", "three takes", "in noise", "other voices", "open set", "missed", "admitted")


class Answer(NamedTuple):
    nearest: str | None
    confidence: float
    accepted: bool | None  # None from a peer, which leaves the threshold to its user


Classifier = Callable[[Samples], Answer]
System = Callable[[list[LabelledSamples]], Classifier]  # enrolls takes


def create_own_classifier(features: str, takes: list[LabelledSamples]) -> Classifier:
    words = create_library(takes, features=features)

    def classify(samples: Samples) -> Answer:
        [match] = words.recognize_many([samples], sample_rate=SAMPLE_RATE)
        return Answer(match.nearest, match.confidence, match.word is not None)

    return classify


def create_peer_classifier(peer: Peer, takes: list[LabelledSamples]) -> Classifier:
    """Show a peer at its best: lend it our endpointer, and a confidence that is relative to the next words."""
    distances = make_word_ranker(peer, takes)

    def classify(samples: Samples) -> Answer:
        (best, nearest), *others = distances(trim_to_word(samples))
        return Answer(nearest, 1 - best / np.mean([distance for distance, _ in others[:4]]), None)

    return classify


def generate_rounds(speakers: Sequence[Takes]) -> Iterator[tuple[Takes, list[LabelledSamples]]]:
    """Yield five takes of each word by one speaker, and one take of each by five others."""
    for k, own in enumerate(speakers):
        others = [*speakers[k + 1 :], *speakers[:k]][:OTHER_VOICES]
        count = min(map(len, own.values())) // TAKES
        for first in range(count):
            takes = {word: own[word][first::count][:TAKES] for word in own}
            yield takes, [take for other in others for take in select_takes(other, first, first + 1)]


def measure_error_rates(system: System, speakers: Sequence[Takes], noises: Sequence[Recording]) -> list[float]:
    """Return a share for each of `COLUMNS`."""
    rng, wrong = np.random.default_rng(0), defaultdict(list)
    known, unknown = list[tuple[Answer, bool]](), list[Answer]()
    for number, (own, others) in enumerate(generate_rounds(speakers)):
        queries, three = select_takes(own, 3, None), system(select_takes(own, 0, 3))
        noisy = [
            LabelledSamples(
                word, add_noise(Recording(samples, SAMPLE_RATE, ""), noises[k % len(noises)], SNR_DB, rng).samples
            )
            for k, (word, samples) in enumerate(queries)
        ]
        trials = (system(select_takes(own, 0, 1)), select_takes(own, 1, None)), (three, queries), (three, noisy)
        for column, (classify, asked) in enumerate((*trials, (system(others), queries))):
            wrong[column] += [classify(samples).nearest != word for word, samples in asked]
        half = {word: own[word] for word in list(own)[number % 2 :: 2]}
        classify = system(select_takes(half, 0, 3))
        known += [(answer := classify(samples), answer.nearest == word) for word, samples in queries if word in half]
        unknown += [classify(samples) for word, samples in queries if word not in half]
    bar = np.percentile([answer.confidence for answer in unknown], 95, method="higher")
    lost = [not (right and answer.confidence > bar) for answer, right in known]
    missed = [not (right and answer.accepted) for answer, right in known]
    decided = [[np.nan]] * 2 if unknown[0].accepted is None else [missed, [answer.accepted for answer in unknown]]
    return [float(np.mean(outcomes)) for outcomes in (*wrong.values(), lost, *decided)]


def main() -> None:
    systems: dict[str, System] = {name: partial(create_own_classifier, name) for name in FRONT_ENDS}
    systems |= {name: partial(create_peer_classifier, peer) for name, peer in PEERS.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help="each by six speakers or more, five takes of each word")
    parser.add_argument("--noise", type=Path, required=True, help="a directory of background recordings")
    parser.add_argument("--only", nargs="+", choices=systems, default=list(systems))
    args = parser.parse_args()
    corpora = {corpus.name: load_speakers(corpus, TAKES * MAX_ROUNDS) for corpus in args.corpora}
    noises = load_recordings(args.noise)
    print("| System | Corpus |", *(f"{column} |" for column in COLUMNS))
    for name in args.only:
        rows = {corpus: measure_error_rates(systems[name], speakers, noises) for corpus, speakers in corpora.items()}
        for corpus, row in (rows | {"mean": np.mean(list(rows.values()), axis=0)}).items():
            cells = ("|" if np.isnan(share) else f"{100 * share:.1f} |" for share in row)
            print(f"| {name} | {corpus} |", *cells, flush=True)


if __name__ == "__main__":
    main()
