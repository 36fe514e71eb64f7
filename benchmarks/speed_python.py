"""Each feature through the Python API."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import speed_inputs
from benchmarks.corpus import LabelledSamples, create_library, find_speech
from benchmarks.peer_process import PeerJob
from benchmarks.timing import (
    Row,
    format_duration,
    make_comparison_row,
    measure_interleaved,
    measure_time,
    restrict_to_cores,
)
from recognizer import Recognizer
from recognizer.audio.endpoints import Span, Utterance
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.features import FRONT_ENDS, load_front_end
from recognizer.features.extraction import extract_slices

RATE = {"sample_rate": SAMPLE_RATE}
MICROPHONE_RATE = 48_000
PADDING = 800  # brings the quiet on each side of a word to the 0.3 s at which local-wake does best


def create_local_wake_job(templates: list[LabelledSamples], queries: list[Samples]) -> PeerJob:
    embeddings = [PeerJob("local_wake:extract_features", np.pad(take.samples, PADDING))() for take in templates]
    return PeerJob("local_wake:find_nearest_templates", [np.pad(query, PADDING) for query in queries], embeddings)


def recognize_all(recognizer: Recognizer, queries: list[Samples]) -> None:
    for samples in queries:
        recognizer.recognize(samples, **RATE)


def time_isolated_word() -> Iterator[Row]:
    templates, queries = speed_inputs.create_takes(120, 12), [take.samples for take in speed_inputs.create_takes(20, 2)]
    peer_job = create_local_wake_job(templates, queries)
    for features in FRONT_ENDS:
        times = measure_interleaved(
            partial(recognize_all, create_library(templates, features=features), queries), peer_job, min_round_count=15
        )
        ours, peer_s = (time_s / len(queries) for time_s in times)
        yield make_comparison_row(f"one word against 120 takes, {features}", "Python", ours, "local-wake", peer_s)
    second = speed_inputs.create_room_sound(1 / 60, pause_s=0)
    slices = partial(extract_slices, load_front_end("learned"), Utterance(second, Span(0, len(second))))
    yield Row("learned slices of a second of speech", "Python", format_duration(measure_time(slices)))


def time_streams() -> Iterator[Row]:
    takes = speed_inputs.create_takes(120, 12)
    words = create_library(takes)
    talk = np.concatenate([take.samples[find_speech(take.samples)][::-1] for take in takes])  # backward, so unknown
    sounds = {"a word each 2 s": speed_inputs.create_room_sound(2, pause_s=1), "talk with no pause": talk}
    for name, samples in sounds.items():
        ratio = len(samples) / SAMPLE_RATE / measure_time(lambda samples=samples: list(words.spot(samples, **RATE)))
        yield Row(f"spot, 120 takes, {name}", "Python", f"{ratio:.0f}x real time")
    quiet, stream = (
        np.random.default_rng().normal(0, 1e-3, (1500, MICROPHONE_RATE // 25)),
        words.stream(MICROPHONE_RATE),
    )
    share = measure_time(lambda: [stream.feed(chunk) for chunk in quiet]) / 60
    yield Row("a stream of a quiet room at 48 kHz", "Python", f"{share:.2%} of a core")
    for count in (5, 50):
        string = np.concatenate([take.samples[find_speech(take.samples)] for take in takes[::2][:count]])
        connected = partial(words.recognize_connected, string, **RATE)
        yield Row(f"{count} connected words, 120 takes", "Python", format_duration(measure_time(connected)))


def generate_rows(directory: Path) -> Iterator[Row]:
    with restrict_to_cores(1):
        yield from time_isolated_word()
        yield from time_streams()
