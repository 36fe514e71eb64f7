"""`search`: the engine's subsequence DTW with no library, no confidence and no threshold, only a ranking."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from recognizer.audio.decode import Audio, is_file, read_recording
from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import SAMPLE_RATE
from recognizer.errors import Failure, SettingError
from recognizer.features import load_front_end
from recognizer.features.extraction import compute_utterance_frames
from recognizer.features.learned import FRAME_S
from recognizer.library.corpus import list_audio_files
from recognizer.parallel import Progress, ignore_progress, open_pool
from recognizer.recognition.confidence import load_models
from recognizer.retrieval.frames import FrameReader, remove_duplicate_files
from recognizer.retrieval.index import SearchFrames
from recognizer.retrieval.matching import Matcher

type PathLike = str | os.PathLike[str]

DEFAULT_TOP = 20
MAX_TOP = 100_000
MAX_EXAMPLES = 16

_CANDIDATE_FACTOR = 10  # times as many hits as requested are gathered before the worst are dropped
_MAX_BLOCK_FRAMES = 50  # frames for which a speaker may halt inside a word


@dataclass(frozen=True)
class Hit:
    """A position in a recording, in seconds. Its distance from the nearest example is near 0 for the same sound."""

    file: str
    start: float
    end: float
    distance: float


@dataclass(frozen=True)
class Hits:
    """What a search found.

    Attributes:
        hits: The best first. No two overlap.
        durations: Of the recordings that were searched, in seconds.
        failed: Those that could not be read, or not to their end.
    """

    hits: tuple[Hit, ...]
    durations: Mapping[str, float]
    failed: tuple[Failure, ...]

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)


class _FrameHit(NamedTuple):
    """A hit in frames. These sort best first."""

    distance: float
    file: str
    start: int
    stop: int


class _Window(NamedTuple):
    file: str
    first: int
    frames: SearchFrames


def search(
    examples: Audio | Iterable[Audio],
    paths: PathLike | Iterable[PathLike],
    *,
    top: int = DEFAULT_TOP,
    sample_rate: float | None = None,
    index: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
) -> Hits:
    """Rank the positions where a word is said, by anyone, in recordings of any length.

    Args:
        examples: A recording of the word, or a list of them. Of a long list, `MAX_EXAMPLES` are taken, evenly.
        paths: Files and directories.
        top: How many hits to return, over all the files.
        sample_rate: That of examples that are arrays, in Hz.
        index: A directory in which to keep the files' frames, so that a later search need not compute them.
        scheduler: The address of a Dask scheduler to run on. Its workers need not see the files.
    """
    if not isinstance(top, Integral) or not 1 <= top <= MAX_TOP:
        raise SettingError(f"Invalid top={top!r}. Give an integer from 1 to {MAX_TOP:,}.")
    front_end, files = load_front_end("learned"), _list_files(paths)
    recordings = (
        read_recording(audio, sample_rate=sample_rate) for audio in select_examples(_convert_to_list(examples))
    )
    framed_examples = (compute_utterance_frames(front_end, find_word(recording)) for recording in recordings)
    matcher = Matcher([frames[word] for frames, word in framed_examples], load_models().parameters)
    with threadpool_limits(1), open_pool(scheduler) as pool:
        reader = FrameReader(files, None if index is None else Path(index).expanduser(), pool, progress)
        overlap = 2 * matcher.max_length + _MAX_BLOCK_FRAMES
        windows = (window for file, blocks in reader for window in _iter_windows(file, blocks, overlap))
        best_hits: list[_FrameHit] = []
        for frame_hits in pool.map(partial(_match_window, matcher, top), windows):
            best_hits += frame_hits
            best_hits = _select_best(best_hits, top) if len(best_hits) > _CANDIDATE_FACTOR * top else best_hits
    hits = (
        Hit(p.file, _convert_to_seconds(p.start), _convert_to_seconds(p.stop), max(0.0, p.distance))
        for p in _select_best(best_hits, top)
    )
    return Hits(
        tuple(hits),
        {file: reader.lengths[file] / SAMPLE_RATE for file in files if file in reader.lengths},
        tuple(reader.failures.values()),
    )


def select_examples[T](examples: Sequence[T]) -> list[T]:
    """Choose the examples that a search uses: from first to last, so that no speaker is left out."""
    if not (count := min(MAX_EXAMPLES, len(examples))):
        raise SettingError("`examples` is empty. Give at least one recording of the word.")
    return [examples[k * len(examples) // count] for k in range(count)]


def _convert_to_list(examples: Any) -> list[Any]:
    one = is_file(examples) or isinstance(examples, np.ndarray) or not isinstance(examples, Iterable)
    return [examples] if one else list(examples)


def _list_files(paths: PathLike | Iterable[PathLike]) -> list[str]:
    files: list[str] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not isinstance(path, str | os.PathLike):
            raise SettingError(f"`paths` has a {type(path).__name__}. Save the audio, and give its path.")
        files += map(str, list_audio_files(Path(path))[0]) if os.path.isdir(path) else [os.fspath(path)]  # noqa: PTH112
    if not files:
        raise SettingError("`paths` has no audio files. Give some, or a directory that has some.")
    return remove_duplicate_files(files)


def _iter_windows(file: str, blocks: Iterable[SearchFrames], overlap: int) -> Iterator[_Window]:
    """Put the end of each block before the next, so that every word lies whole in a window."""
    stop, tail = 0, list[SearchFrames]()
    for block in blocks:
        frames, stop = np.concatenate([*tail, block]), stop + len(block)
        yield _Window(file, stop - len(frames), frames)
        tail = [frames[-overlap:]]


def _match_window(matcher: Matcher, top: int, window: _Window) -> list[_FrameHit]:
    peaks = matcher.find_peaks(window.frames, window.first, _CANDIDATE_FACTOR * top)
    return _select_best((_FrameHit(distance, window.file, start, stop) for distance, start, stop in peaks), top)


def _convert_to_seconds(frame: int) -> float:
    return round(frame * FRAME_S, 3)


def _select_best(frame_hits: Iterable[_FrameHit], top: int) -> list[_FrameHit]:
    return list(islice(_skip_overlaps(sorted(frame_hits)), top))


def _skip_overlaps(ranked: Iterable[_FrameHit]) -> Iterator[_FrameHit]:
    """Leave out each hit that overlaps a better one."""
    used_frames: dict[str, set[int]] = {}
    for frame_hit in ranked:
        frames, file_frames = range(frame_hit.start, frame_hit.stop), used_frames.setdefault(frame_hit.file, set())
        if file_frames.isdisjoint(frames):
            file_frames.update(frames)
            yield frame_hit
