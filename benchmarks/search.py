"""Measure search by example: how right it is, and how fast with and without an index.

    python -m benchmarks.search CORPUS

Each speaker's takes are joined into one recording, in random order, over faint noise. One take of each word by each
speaker is then searched for in the recordings of all the others.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.corpus import Takes, find_speech, load_speakers, select_takes
from recognizer import search
from recognizer.audio.recording import SAMPLE_RATE
from recognizer.evaluation.noise import generate_noise
from recognizer.parallel import get_core_count
from recognizer.retrieval.index import Entry

TAKES, MAX_SPEAKERS, MAX_WORDS = 5, 6, 20
NOISE_DB, GAPS_S = 30, (0.1, 0.6)
INDEX_S = 10 * 3600


class Occurrence(NamedTuple):
    word: str
    file: str
    start: float
    end: float


def join_takes(takes: Takes, file: Path, rng: np.random.Generator) -> list[Occurrence]:
    spoken, parts, occurrences, length = select_takes(takes, 0, None), [], [], 0
    for word, samples in (spoken[k] for k in rng.permutation(len(spoken))):
        gap, speech = round(rng.uniform(*GAPS_S) * SAMPLE_RATE), find_speech(samples)
        parts += [np.zeros(gap), samples / samples[speech].std()]
        occurrences.append(
            Occurrence(word, str(file), *((length + gap + np.array([speech.start, speech.stop])) / SAMPLE_RATE))
        )
        length += gap + len(samples)
    sound = np.concatenate(parts) + 10 ** (-NOISE_DB / 20) * generate_noise(None, length, SAMPLE_RATE, rng)
    soundfile.write(file, sound / (2 * np.abs(sound).max()), SAMPLE_RATE)
    return occurrences


def compute_precisions(
    speakers: list[Takes], files: list[Path], occurrences: list[Occurrence], index: Path
) -> Iterator[float]:
    """Yield the share of the top N that is right, where N occurrences are true. Each true place counts once."""
    for takes, own in zip(speakers, files, strict=True):
        others = [file for file in files if file != own]
        for word, (example, *_) in takes.items():
            if true := [place for place in occurrences if place.word == word and place.file != str(own)]:
                hits = search(example.samples, others, top=len(true), sample_rate=SAMPLE_RATE, index=index)
                middles = [(hit.file, (hit.start + hit.end) / 2) for hit in hits]
                yield np.mean([any(file == p.file and p.start <= at <= p.end for file, at in middles) for p in true])


def create_repeated_index(files: list[Path], index: Path, directory: Path) -> list[Path]:
    """Index ten files of an hour, each made of the frames of `files` over and over. The files are empty stand-ins."""
    kept = [Entry(index, str(file)).open() for file in files]
    frames = np.concatenate([block for _, blocks in kept for block in blocks])
    (times, rest), placeholders = (
        divmod(INDEX_S // 10 * 50, len(frames)),
        [directory / f"hour-{k}.wav" for k in range(10)],
    )
    for file in placeholders:
        file.touch()
        blocks = chain(repeat(frames, times), [frames[:rest]])
        for _ in Entry(index, str(file)).keeping(blocks, lambda: INDEX_S // 10 * SAMPLE_RATE):
            pass
    return placeholders


def measure_times(work: Callable[[], object]) -> tuple[float, float]:
    """Return the seconds on the clock, and those of all processors, in this process and those that it starts."""
    before, started = sum(os.times()[:4]), time.perf_counter()
    work()
    return time.perf_counter() - started, sum(os.times()[:4]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="Labelled takes by two speakers or more.")
    speakers = load_speakers(parser.parse_args().corpus, TAKES)[:MAX_SPEAKERS]
    words, rng = sorted(speakers[0])[:MAX_WORDS], np.random.default_rng(0)
    speakers = [{word: own for word, own in takes.items() if word in words} for takes in speakers]
    with tempfile.TemporaryDirectory() as name:
        directory, index = Path(name), Path(name, "index")
        files = [directory / f"speaker-{k}.flac" for k in range(len(speakers))]
        occurrences = [
            place for takes, file in zip(speakers, files, strict=True) for place in join_takes(takes, file, rng)
        ]
        shares = list(compute_precisions(speakers, files, occurrences, index))
        print(f"Right among the top N: {np.mean(shares):.1%}, over {len(shares)} examples from another speaker")

        soundfile.write(example := directory / "example.wav", speakers[0][words[0]][0].samples, SAMPLE_RATE)
        duration = sum(soundfile.info(file).duration for file in files)
        clock, cpu = measure_times(lambda: [search(example, files) for _ in range(3)])
        print(f"First search of {duration:.0f} s of FLAC: {3 * duration / clock:,.0f}x real time", end=" ")
        print(f"on {get_core_count()} cores; {3 * duration / cpu:,.0f}x for each second of processor time")

        hours = create_repeated_index(files, index, directory)
        print("Index of ten hours (those recordings' frames, repeated):")
        command = [sys.executable, "-m", "recognizer", "search", example, *hours, "--index", index]
        for place, work in {
            "Python": lambda: search(example, hours, index=index),
            "shell": lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL),
        }.items():
            print("  {}: {:.2f} s; {:.2f} s of processor time".format(place, *measure_times(work)))


if __name__ == "__main__":
    main()
