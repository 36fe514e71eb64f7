"""One word through the textbook recognizer, beside local-wake and a loop of librosa's MFCC and DTW."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import librosa
import numpy as np

from benchmarks import speed_inputs
from benchmarks.corpus import LabelledSamples, create_library
from benchmarks.speed_python import create_local_wake_job, recognize_all
from benchmarks.timing import Row, make_comparison_row, measure_interleaved, restrict_to_cores
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.features import CLASSIC_FRONT_ENDS


def compute_librosa_mfcc(samples: Samples, *, trim: bool) -> np.ndarray:
    """Use the classic analysis. With `trim`, librosa's DTW also gets about as many frames as ours: half of all."""
    word = librosa.effects.trim(samples, top_db=30, frame_length=400, hop_length=160)[0] if trim else samples
    framing = {"n_fft": 512, "win_length": 400, "hop_length": 160, "window": "hamming", "center": False}
    return librosa.feature.mfcc(y=librosa.effects.preemphasis(word), sr=SAMPLE_RATE, n_mfcc=13, n_mels=26, **framing)


def create_librosa_job(takes: list[LabelledSamples], queries: list[Samples], *, trim: bool) -> Callable[[], None]:
    templates = [compute_librosa_mfcc(take.samples, trim=trim) for take in takes]

    def find_nearest_templates() -> None:
        for samples in queries:
            query = compute_librosa_mfcc(samples, trim=trim)
            tables = (librosa.sequence.dtw(query, template, backtrack=False) for template in templates)
            np.argmin([table[-1, -1] / sum(table.shape) for table in tables])

    return find_nearest_templates


def generate_rows(directory: Path) -> Iterator[Row]:
    """All are timed by processor time on one core, with the templates' features computed in advance."""
    takes, queries = speed_inputs.create_takes(120, 12), [take.samples for take in speed_inputs.create_takes(20, 2)]
    with restrict_to_cores(1):
        jobs = {
            features: partial(recognize_all, create_library(takes, classic=True, features=features), queries)
            for features in CLASSIC_FRONT_ENDS
        } | {
            "local-wake": create_local_wake_job(takes, queries),
            "librosa": create_librosa_job(takes, queries, trim=False),
            "librosa with trim": create_librosa_job(takes, queries, trim=True),
        }
        times = measure_interleaved(*jobs.values(), min_round_count=15, clock=time.process_time)
    times_s = {name: time_s / len(queries) for name, time_s in zip(jobs, times, strict=True)}
    for features, peer in [*(("mfcc", peer) for peer in jobs if peer not in CLASSIC_FRONT_ENDS), ("lpc", "local-wake")]:
        workload = f"one word against 120 takes, classic {features}"
        yield make_comparison_row(workload, "Python", times_s[features], peer, times_s[peer])
