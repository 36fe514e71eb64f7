"""How many planted bad takes `check` finds, and what it says about libraries in which nothing was planted."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.corpus import (
    LabelledSamples,
    Takes,
    compute_frame_powers,
    create_library,
    load_recordings,
    load_speakers,
    select_takes,
)
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples
from recognizer.errors import RecognizerError
from recognizer.evaluation.noise import add_noise

ENROLLED = 3
PLANTS = 5  # of each kind, for each speaker


def create_degradations(
    takes: Takes, noises: list[Recording], rng: np.random.Generator
) -> dict[str, Callable[[LabelledSamples], Samples]]:
    def clipped(take: LabelledSamples) -> Samples:
        return np.clip(take.samples * rng.uniform(3, 8) / np.abs(take.samples).max(), -1, 1)

    def noisy(take: LabelledSamples) -> Samples:
        noise = noises[rng.integers(len(noises))]
        return add_noise(Recording(take.samples, SAMPLE_RATE, ""), noise, rng.uniform(0, 8), rng).samples

    def cut_off(take: LabelledSamples) -> Samples:
        """Cut in the middle of the word's energy."""
        energy = np.cumsum(compute_frame_powers(take.samples))
        cut = np.searchsorted(energy, energy[-1] / 2) * SAMPLE_RATE // 100
        return take.samples[:cut] if rng.random() < 0.5 else take.samples[cut:]

    def mislabelled(take: LabelledSamples) -> Samples:
        return takes[rng.choice([word for word in takes if word != take.word])][ENROLLED].samples

    return {"clipped": clipped, "noisy": noisy, "cut-off": cut_off, "mislabelled": mislabelled}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="words by one speaker or several, four takes or more of each")
    parser.add_argument("--noise", type=Path, required=True, help="a directory of background recordings")
    args = parser.parse_args()
    rng, noises, speakers = np.random.default_rng(0), load_recordings(args.noise), load_speakers(args.corpus, 5)
    unplanted, named, flagged, take_count = Counter[str](), Counter[str](), Counter[str](), 0
    for takes in speakers:
        words, spare = create_library(select_takes(takes, 0, ENROLLED)), select_takes(takes, ENROLLED, None)
        take_count += len(words.takes())
        unplanted.update(finding.kind for finding in words.check())
        for kind, degrade in create_degradations(takes, noises, rng).items():
            for take in (spare[k] for k in rng.choice(len(spare), PLANTS, replace=False)):
                try:
                    [planted] = words.enroll(take.word, degrade(take), sample_rate=SAMPLE_RATE).added
                except RecognizerError:  # so bad that it never got in
                    flagged[kind] += 1
                    continue
                kinds = {finding.kind for finding in words.check([planted]) if finding.take == planted.take}
                named[kind] += kind in kinds
                flagged[kind] += bool(kinds)
                words.remove(take.word, take=planted.take)
    for kind in flagged:
        print(f"{kind}: of {PLANTS * len(speakers)}, {flagged[kind]} flagged or refused, {named[kind]} by that name")
    print(f"With nothing planted, in {take_count} takes: {dict(unplanted)}")


if __name__ == "__main__":
    main()
