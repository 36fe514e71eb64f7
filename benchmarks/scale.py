"""How recognition grows with the library: in time, in memory, and in how often the index names another word."""

import argparse
import hashlib
import multiprocessing
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np

from benchmarks.corpus import LabelledSamples, find_speech, load_samples
from benchmarks.timing import format_duration, measure_interleaved, measure_once, read_peak_memory_mb, restrict_to_cores
from recognizer import Recognizer, dtw
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.features.extraction import StoredSlices
from recognizer.library import intake
from recognizer.library.corpus import list_audio_files, read_corpus
from recognizer.library.manifest import Clip
from recognizer.library.records import Word
from recognizer.library.store import Library
from recognizer.vocabulary.index import Index
from recognizer.vocabulary.settings import Settings
from recognizer.vocabulary.slice_cache import get_cache_key, store_summaries
from recognizer.vocabulary.summaries import summarize_slices
from recognizer.vocabulary.templates import DEFAULT_TOP, Distances, compute_word_distances

RATE = {"sample_rate": SAMPLE_RATE}
FOLDS = 10
WAV = bytes(5000)  # enough to lie between the rows of slices on the disk, as real recordings do
BATCH = 5000
TALK_S = 60


class CorpusSlices(NamedTuple):
    """A corpus's takes, word after word and speaker after speaker."""

    clips: list[Clip]
    slices: list[StoredSlices]

    @classmethod
    def from_clips(cls, clips: list[Clip]) -> CorpusSlices:
        words, clips = Recognizer(), sorted(clips, key=lambda clip: (clip.word, clip.speaker))
        return cls(clips, [words.slices(clip.audio).astype(np.float16) for clip in clips])


def measure_agreement(real: CorpusSlices) -> None:
    """Recognize every take twice: with the rest of its speaker's takes enrolled, and with none of them."""
    labels = np.unique([clip.word for clip in real.clips], return_inverse=True)[1]
    speakers = np.unique([clip.speaker for clip in real.clips], return_inverse=True)[1]
    exact = dtw.distances(real.slices, norm=Settings().norm, **Settings().constraint)
    summaries = np.array([summarize_slices(slices) for slices in real.slices])
    for voice, folds in {"own voice": np.arange(len(labels)) % FOLDS, "other voices": speakers}.items():
        pairs: list[tuple[Distances, Distances]] = []
        for fold in np.unique(folds):
            kept = np.flatnonzero(folds != fold)
            words = [Word(str(label), count, False, None) for label, count in enumerate(np.bincount(labels[kept]))]
            index = Index(
                words,
                kept,
                dict(enumerate(real.slices)),
                Settings(),
                summaries=summaries[kept],
                rows=np.arange(len(kept)),
                fetch_slices=dict,
            )
            for k in np.flatnonzero(folds == fold):
                pairs.append(
                    compute_word_distances(
                        np.array([exact[k, kept], index.measure_takes(real.slices[k])]), index.counts
                    )
                )
        full, found = np.swapaxes(pairs, 0, 1)
        listed = found.argsort(axis=1)[:, :DEFAULT_TOP]
        excess = np.take_along_axis(found, listed, 1) / np.take_along_axis(full, listed, 1) - 1
        print(
            f"{voice}: another word in {(full.argmin(axis=1) != listed[:, 0]).sum()} of {len(full)}. "
            f"The candidates have the full search's distance in {np.round(100 * (excess < 1e-4).mean(axis=0), 1)}%, "
            f"and exceed it by {np.round(100 * excess.mean(axis=0), 2)}% on average."
        )


def generate_synthetic_takes(
    real: CorpusSlices, word_count: int, takes_each: int
) -> Iterator[tuple[str, StoredSlices]]:
    """Make words of the first half of one real word and the second of another. The real words come first.

    A word's first takes are the first speaker's. Those that the corpus lacks are its own again at another speed.
    """
    rng, by_word = np.random.default_rng(0), dict[str, list[StoredSlices]]()
    for clip, slices in zip(*real, strict=True):
        by_word.setdefault(clip.word, []).append(slices)
    names = list(by_word)
    for word in range(word_count):
        first, second = names[word % len(names)], names[(word + word // len(names)) % len(names)]
        for take in range(takes_each):
            start, end = (by_word[name][take % len(by_word[name])] for name in (first, second))
            slices = np.concatenate([start[: len(start) // 2], end[len(end) // 2 :]])
            if take >= len(by_word[first]):
                slices = slices[np.arange(rng.random(), len(slices), rng.uniform(0.85, 1.15)).astype(int)]
            yield f"{first} {second} {word}", slices


def build_library(path: Path, real: CorpusSlices, word_count: int, takes_each: int) -> Path:
    """Store synthetic takes as enrolling would, but with no recordings to analyse."""
    front_end = Settings().front_end
    takes = (
        (Clip(word, ""), intake.PreparedRecording("take", 1, hashlib.sha256(b"%d" % k).hexdigest(), WAV, slices))
        for k, (word, slices) in enumerate(generate_synthetic_takes(real, word_count, takes_each))
    )
    with closing(Library(path)) as library:
        while batch := list(islice(takes, BATCH)):
            intake.store_recordings(library, get_cache_key(front_end), batch, [], skip_bad=False)
            store_summaries(library, front_end, (take for _, take in batch))
    return path


def recognize_all(words: Recognizer, queries: list[LabelledSamples]) -> None:
    for query in queries:
        words.recognize(query.samples, **RATE)


def measure_growth(directory: Path, real: CorpusSlices, queries: list[LabelledSamples]) -> None:
    shapes = [(40, 3), (40, 120), (240, 20), (1600, 3)]
    libraries = [Recognizer(build_library(directory / f"{shape}.sqlite", real, *shape)) for shape in shapes]
    times = measure_interleaved(*(partial(recognize_all, words, queries) for words in libraries), clock=process_time)
    for (word_count, each), time_s in zip(shapes, times, strict=True):
        print(
            f"A word against {word_count} words of {each}: "
            f"{format_duration(time_s / len(queries))}, {time_s / times[0]:.2f}x"
        )


def measure_streaming(directory: Path, real: CorpusSlices, talk: Samples) -> None:
    for word_count, each in [(40, 3), (40, 25), (333, 3)]:
        words = Recognizer(build_library(directory / f"listening {word_count} {each}.sqlite", real, word_count, each))
        list(words.spot(talk[: 3 * SAMPLE_RATE], **RATE))
        time_s = measure_once(lambda words=words: list(words.spot(talk, **RATE)), process_time)
        print(f"Talk, with {word_count} words of {each}: {len(talk) / SAMPLE_RATE / time_s:.0f}x real time")


def time_largest_library(path: Path, smaller: Path, queries: list[LabelledSamples]) -> None:
    recognize_all(Recognizer(smaller), queries)  # loading Numba and the kernels is the cost of any process
    started = process_time()
    words = Recognizer(path)
    recognize_all(words, queries[:1])
    print(f"100,000 takes: open, and the first word: {format_duration(process_time() - started)}")
    print(
        "  each word:",
        format_duration(measure_once(partial(recognize_all, words, queries), process_time) / len(queries)),
    )
    times = [
        (
            measure_once(partial(words.enroll, "new", query.samples, **RATE), process_time),
            measure_once(partial(recognize_all, words, queries[-1:]), process_time),
        )
        for query in queries[:7]
    ]
    print("  one more enroll: {}, and the next word: {}".format(*map(format_duration, np.median(times, axis=0))))
    print(f"  peak memory of the process: {read_peak_memory_mb(os.getpid()):.0f} MB", flush=True)


def measure_largest_library(directory: Path, real: CorpusSlices, queries: list[LabelledSamples]) -> None:
    paths = (
        build_library(directory / "largest.sqlite", real, 1000, 100),
        build_library(directory / "smaller.sqlite", real, 100, 10),
    )
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(time_largest_library, [*paths, queries])


def measure_check(clips: list[Clip]) -> None:
    words, times = Recognizer(), []
    for share in (clips[::10], clips):
        words.enroll_clips(share, skip_bad=True)
        words.check(words.takes()[:3])
        started = process_time()
        findings = words.check()
        times.append(process_time() - started)
        take_count, ratio = len(words.takes()), times[-1] / times[0]
        print(
            f"check, {take_count} takes: {format_duration(times[-1])}, {ratio:.1f}x, "
            f"{dict(Counter(f.kind for f in findings))}"
        )


def split_corpus(clips: list[Clip]) -> tuple[CorpusSlices, list[LabelledSamples]]:
    """Return the takes to make libraries of, and the queries: the first speaker's last take of each word."""
    first = min(clip.speaker for clip in clips)
    spare = {clip.word: clip for clip in clips if clip.speaker == first}
    real = CorpusSlices.from_clips([clip for clip in clips if clip is not spare.get(clip.word)])
    return real, [LabelledSamples(clip.word, load_samples(clip.audio)) for clip in spare.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="words by several speakers, five takes or more of each")
    parser.add_argument("parts", nargs="+", choices=["agreement", "check", "growth", "listening", "largest"])
    parser.add_argument("--talk", type=Path, help="a directory of recordings of other speech, for `listening`")
    args = parser.parse_args()
    if "listening" in args.parts and not args.talk:
        parser.error("listening needs --talk")
    clips = list(read_corpus(args.corpus).clips)
    with restrict_to_cores(1), tempfile.TemporaryDirectory() as name:
        if "agreement" in args.parts:
            measure_agreement(CorpusSlices.from_clips(clips))
        if "check" in args.parts:
            measure_check(clips)
        if {"growth", "listening", "largest"}.isdisjoint(args.parts):
            return
        directory, (real, queries) = Path(name), split_corpus(clips)
        if "growth" in args.parts:
            measure_growth(directory, real, queries)
        if "listening" in args.parts:
            measure_streaming(directory, real, load_continuous_speech(args.talk))
        if "largest" in args.parts:
            measure_largest_library(directory, real, queries)


def load_continuous_speech(directory: Path) -> Samples:
    """Join the speech of some recordings, with no pause between them."""
    parts = [samples[find_speech(samples)] for samples in map(load_samples, list_audio_files(directory)[0][:30])]
    return np.concatenate(parts)[: TALK_S * SAMPLE_RATE]


if __name__ == "__main__":
    main()
