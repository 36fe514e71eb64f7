"""Errors of each front end on synthetic sounds that are not words, and on transformed recordings."""

import argparse
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.corpus import LabelledSamples, create_library, load_speakers, select_takes
from recognizer.audio.recording import SAMPLE_RATE, Samples
from training.sounds import SYNTHESIZERS, sample_pattern

Trial = tuple[list[LabelledSamples], list[LabelledSamples]]  # the enrolled takes, and the queries

# Effects of the program SoX, drawn anew for each take.
TRANSFORMS: dict[str, Callable[[np.random.Generator], str]] = {
    "unchanged": lambda _: "",
    "slow": lambda rng: f"tempo -s {rng.uniform(0.4, 0.65)}",
    "slurred": lambda rng: (
        f"tempo -s {rng.uniform(0.55, 0.9)} lowpass {rng.uniform(900, 1600)} "
        f"tremolo {rng.uniform(4, 7)} 40 reverb 40 50 20 100 0 0"
    ),
    "child's pitch": lambda rng: f"pitch {rng.uniform(500, 700)}",
    "telephone": lambda _: "sinc 300-3400 rate 8000 overdrive 4",
}


def generate_sound_trials(kind: str, count: int) -> Iterator[Trial]:
    """Make libraries of ten new patterns, one take of each, and four more takes as queries."""
    rng = np.random.default_rng(1)  # training draws its patterns from seed 0
    for _ in range(count):
        takes = {}
        for name in map(str, range(10)):
            pattern = sample_pattern(rng)
            padded = (np.pad(SYNTHESIZERS[kind](pattern, rng), SAMPLE_RATE // 3) for _ in range(5))
            takes[name] = [LabelledSamples(name, sound + rng.normal(0, 1e-3, len(sound))) for sound in padded]
        yield select_takes(takes, 0, 1), select_takes(takes, 1, None)


def apply_effects(samples: Samples, effects: str) -> Samples:
    raw = ["-t", "f32", "-r", str(SAMPLE_RATE), "-c", "1", "-"]
    command = ["sox", "-R", "-V1", *raw, *raw, "vol", "0.4", *effects.split()]
    return np.frombuffer(subprocess.check_output(command, input=samples.tobytes()), np.float32)


def measure_error_rate(trials: Iterable[Trial], features: str) -> float:
    errors = []
    for enrolled, queries in trials:
        words = create_library(enrolled, features=features)
        matches = words.recognize_many([take.samples for take in queries], sample_rate=SAMPLE_RATE)
        errors += [match.nearest != take.word for match, take in zip(matches, queries, strict=True)]
    return float(np.mean(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="words by one speaker or several; one take of each is enrolled")
    parser.add_argument("--features", nargs="+", default=["mfcc", "learned"])
    args = parser.parse_args()
    rng, speakers = np.random.default_rng(0), load_speakers(args.corpus, 10)
    trials = {kind: list(generate_sound_trials(kind, 20)) for kind in SYNTHESIZERS}
    for name, effects in TRANSFORMS.items():
        changed = [
            {
                word: [LabelledSamples(word, apply_effects(t.samples, effects(rng))) for t in own]
                for word, own in takes.items()
            }
            for takes in speakers
        ]
        trials[name] = [(select_takes(takes, 0, 1), select_takes(takes, 1, None)) for takes in changed]
    print(f"{'':14}" + "".join(f"{features:>9}" for features in args.features))
    for name, own in trials.items():
        print(
            f"{name:14}" + "".join(f"{measure_error_rate(own, features):9.1%}" for features in args.features),
            flush=True,
        )


if __name__ == "__main__":
    main()
