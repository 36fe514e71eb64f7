"""Labelled speech for the benchmarks of accuracy."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr

from recognizer import Clip, Recognizer
from recognizer.audio.decode import read_recording
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples
from recognizer.library.corpus import list_audio_files, read_corpus

_FRAME = SAMPLE_RATE // 100


class LabelledSamples(NamedTuple):
    word: str
    samples: Samples  # at SAMPLE_RATE


Takes = dict[str, list[LabelledSamples]]  # by word


def load_samples(path: Any) -> Samples:
    recording = read_recording(path)
    return soxr.resample(recording.samples, recording.sample_rate, SAMPLE_RATE)


def load_recordings(directory: Path) -> list[Recording]:
    return [Recording(load_samples(path), SAMPLE_RATE, path.name) for path in list_audio_files(directory)[0]]


def load_speakers(corpus: Path, max_take_count: int) -> list[Takes]:
    """Read each speaker's takes, spread evenly over all that there are of each word."""
    clips: dict[str | None, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in read_corpus(corpus).clips:
        clips[clip.speaker][clip.word].append(clip)
    return [
        {
            word: [
                LabelledSamples(word, load_samples(clip.audio))
                for clip in own[:: max(1, len(own) // max_take_count)][:max_take_count]
            ]
            for word, own in words.items()
        }
        for words in clips.values()
    ]


def select_takes(takes: Takes, first: int, stop: int | None) -> list[LabelledSamples]:
    return [take for own in takes.values() for take in own[first:stop]]


def create_library(takes: Iterable[LabelledSamples], **settings: Any) -> Recognizer:
    words = Recognizer(**settings)
    words.enroll_clips([Clip(*take) for take in takes], sample_rate=SAMPLE_RATE, skip_bad=True)
    return words


def compute_frame_powers(samples: Samples) -> Samples:
    return samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1)


def find_speech(samples: Samples, depth_db: float = 30) -> slice:
    """Find a word by a rule that owes nothing to the product: the frames near the loudest, less lone outliers."""
    powers = compute_frame_powers(samples)
    loud = np.flatnonzero(powers > powers.max() * 10 ** (-depth_db / 10))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > 30) + 1)
    main = max(runs, key=lambda run: np.sqrt(powers[run]).sum())
    return slice(main[0] * _FRAME, (main[-1] + 1) * _FRAME)
