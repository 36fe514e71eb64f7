"""How often the nearest word is right at each confidence, in libraries of several shapes."""

import argparse
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.corpus import Takes, create_library, load_speakers
from recognizer.audio.recording import SAMPLE_RATE
from recognizer.features import DEFAULT_FEATURES

UNKNOWN_ODDS = 1.5  # against each known word, as the confidence assumes
EDGES = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
# The share of the vocabulary that is enrolled (one word at the least), the takes of each, and whether they are own.
SHAPES = {
    "one word, one take": (0, 1, True),
    "one word, three takes": (0, 3, True),
    "half the words, one take": (0.5, 1, True),
    "half the words, three takes": (0.5, 3, True),
    "half the words, five other voices": (0.5, 5, False),
}
QUERIES = 600  # known ones, for each shape and corpus


def generate_outcomes(
    speakers: Sequence[Takes], shape: tuple[float, int, bool], features: str, rng: np.random.Generator
) -> Iterator[tuple[float, bool, bool]]:
    """Yield the confidence, whether the word was enrolled, and whether the nearest word was right."""
    share, count, own_voice = shape
    asked = 0
    while asked < QUERIES:
        own, *others = (speakers[k] for k in rng.permutation(len(speakers)))
        vocabulary = rng.permutation(list(own)).tolist()
        known = vocabulary[: max(1, round(share * len(own)))]
        shuffled = {word: [takes[k] for k in rng.permutation(len(takes))] for word, takes in own.items()}
        enrolled = [shuffled[word][k] if own_voice else others[k][word][0] for word in known for k in range(count)]
        words = create_library(enrolled, features=features)
        for take in (take for word in vocabulary[: 2 * len(known)] for take in shuffled[word][-2:]):
            [match] = words.recognize_many([take.samples], sample_rate=SAMPLE_RATE)
            asked += take.word in known
            yield match.confidence, take.word in known, match.nearest == take.word


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help="each by six speakers or more, five takes of each word")
    parser.add_argument("--features", default=DEFAULT_FEATURES)
    args = parser.parse_args()
    rng, corpora = np.random.default_rng(0), [load_speakers(corpus, 5) for corpus in args.corpora]
    print("| Library |", *(f"{low}-{high} |" for low, high in pairwise(EDGES)), "missed | admitted |")
    for name, shape in SHAPES.items():
        rows = [row for speakers in corpora for row in generate_outcomes(speakers, shape, args.features, rng)]
        confidence, known, right = map(np.array, zip(*rows, strict=True))
        weights, bins = np.where(known, 1, UNKNOWN_ODDS), np.digitize(confidence, EDGES[1:-1])
        shares = np.bincount(bins, weights * right) / np.bincount(bins, weights)
        missed, admitted = 1 - np.mean((right & (confidence > 0.5))[known]), np.mean(confidence[~known] > 0.5)
        print(f"| {name} |", *(f"{share:.0%} |" for share in shares), f"{missed:.1%} | {admitted:.1%} |", flush=True)


if __name__ == "__main__":
    main()
