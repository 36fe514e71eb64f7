"""The word error of `recognize --connected`, on strings of 3 to 7 takes that are spliced with no pauses."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.corpus import create_library, load_speakers, select_takes
from recognizer import RecognizerError
from recognizer.audio.recording import SAMPLE_RATE


def compute_edit_distance(said: Sequence[str], heard: Sequence[str | None]) -> int:
    row = list(range(len(heard) + 1))
    for i, word in enumerate(said, 1):
        above, row = row, [i]
        for j, other in enumerate(heard):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="tightly trimmed words; three takes of each are enrolled")
    parser.add_argument("--strings", type=int, default=50, help="for each speaker")
    args = parser.parse_args()
    rng, spoken, errors = np.random.default_rng(0), 0, Counter[str]()
    accepted = unknown = 0
    for takes in load_speakers(args.corpus, 25):
        words, unenrolled = create_library(select_takes(takes, 0, 3)), select_takes(takes, 3, None)
        for _ in range(args.strings):
            said, parts = zip(*(unenrolled[k] for k in rng.choice(len(unenrolled), rng.integers(3, 8))), strict=True)
            spoken += len(said)
            for kind, count in (("unknown", None), ("known", len(said))):
                try:
                    matches = words.recognize_connected(np.concatenate(parts), sample_rate=SAMPLE_RATE, count=count)
                except RecognizerError:
                    matches = []
                errors[f"{kind}, a refusal being an error"] += compute_edit_distance(
                    said, [match.word for match in matches]
                )
                errors[f"{kind}, by the nearest words"] += compute_edit_distance(
                    said, [match.nearest for match in matches]
                )
        half = create_library(select_takes(dict(list(takes.items())[::2]), 0, 3))
        others = select_takes(dict(list(takes.items())[1::2]), 3, None)
        for _ in range(args.strings // 2):
            string = np.concatenate([others[k].samples for k in rng.choice(len(others), 5)])
            accepted += sum(bool(match.word) for match in half.recognize_connected(string, sample_rate=SAMPLE_RATE))
            unknown += 5
    for kind, count in errors.items():
        print(f"Word error with the count {kind}: {count / spoken:.1%} of {spoken} words")
    print(f"With half the words enrolled, {accepted / unknown:.1%} of {unknown} others are accepted")


if __name__ == "__main__":
    main()
