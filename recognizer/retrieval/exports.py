"""Hits as other programs read them: Audacity's labels, Praat's TextGrid, and clips."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np

from recognizer.audio.channels import select_speech_channel
from recognizer.audio.decode import decode_chunks, get_source_name
from recognizer.audio.recording import Recording, Samples
from recognizer.errors import AudioError
from recognizer.library.private_files import OWNER_ONLY_DIRECTORY, write_private_file
from recognizer.retrieval.frames import join_short_chunks
from recognizer.retrieval.ranking import Hit, Hits

RankedHits = list[tuple[int, Hit]]  # each with its rank in the whole search, from 1

CLIP_MARGIN_S = 0.1


def group_by_file(found: Hits) -> dict[str, RankedHits]:
    """Group the hits of each recording that has any, in the order of time."""
    grouped = defaultdict(list)
    for rank, hit in sorted(enumerate(found, 1), key=lambda ranked: ranked[1].start):
        grouped[hit.file].append((rank, hit))
    return dict(grouped)


def get_relative_names(files: Collection[str]) -> dict[str, Path]:
    """Give each file its path below the directory that holds them all."""
    paths = {file: Path(os.path.abspath(file)).parts for file in files}  # noqa: PTH100 - this also removes ".."
    levels = zip(*(parts[:-1] for parts in paths.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {file: Path(*parts[max(1, shared) :]) for file, parts in paths.items()}


def get_relative_stems(files: Collection[str]) -> dict[str, Path]:
    """Do as `get_relative_names` without the suffixes, but where only those tell two files apart."""
    names = get_relative_names(files)
    counts = Counter(str(name.with_suffix("")).casefold() for name in names.values())
    return {
        file: name if counts[str(stem := name.with_suffix("")).casefold()] > 1 else stem for file, name in names.items()
    }


def format_audacity_labels(ranked: RankedHits, word: str, duration_s: float) -> str:
    return "".join(f"{hit.start:.3f}\t{hit.end:.3f}\t{_format_label(word, rank, hit)}\n" for rank, hit in ranked)


def format_text_grid(ranked: RankedHits, word: str, duration_s: float) -> str:
    """Write one interval tier in Praat's long text format. Its intervals must cover the whole recording."""
    intervals, previous_end = [], 0.0
    for rank, hit in ranked:
        intervals += [(previous_end, hit.start, ""), (hit.start, hit.end, _format_label(word, rank, hit))]
        previous_end = hit.end
    intervals = [(start, end, text) for start, end, text in [*intervals, (previous_end, duration_s, "")] if end > start]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {duration_s}"]
    lines += ["tiers? <exists>", "size = 1", "item []:", "    item [1]:"]
    tier = ['class = "IntervalTier"', 'name = "hits"', "xmin = 0", f"xmax = {duration_s}"]
    tier.append(f"intervals: size = {len(intervals)}")
    for number, (start, end, text) in enumerate(intervals, 1):
        quoted = text.replace('"', '""')
        tier += [f"intervals [{number}]:", f"    xmin = {start}", f"    xmax = {end}", f'    text = "{quoted}"']
    return "".join(f"{line}\n" for line in [*lines, *(f"        {line}" for line in tier)])


def _format_label(word: str, rank: int, hit: Hit) -> str:
    return f"{' '.join(word.split())} #{rank} ({hit.distance:.3f})"


def write_clips(found: Hits, directory: Path) -> None:
    """Write each hit as a WAV file at its recording's rate, named by its rank, its recording and its time."""
    directory.mkdir(OWNER_ONLY_DIRECTORY, parents=True, exist_ok=True)
    for rank, hit, _, clip in iter_excerpts(group_by_file(found), CLIP_MARGIN_S):
        name = f"{rank:0{len(str(len(found)))}}_{Path(hit.file).stem[:50]}_{hit.start:.2f}s.wav"
        write_private_file(directory / name, clip.to_wav())


def iter_excerpts(files: Mapping[str, RankedHits], margin_s: float) -> Iterator[tuple[int, Hit, float, Recording]]:
    """Yield each hit with its rank, the time at which its excerpt begins, and the excerpt.

    Recordings are decoded from their start, since seeking is not exact in every format.
    """
    for file, ranked in files.items():
        seconds, buffered, first, rate = _decode_until_error(file), np.empty((0, 0), np.float32), 0, 1
        for rank, hit in ranked:
            start_s, end_s = max(0, hit.start - margin_s), hit.end + margin_s
            while first + buffered.shape[1] < end_s * rate and (more := next(seconds, None)):
                buffered, rate = np.hstack([buffered, more[0]]) if buffered.size else more[0], more[1]
                passed = min(buffered.shape[1], round(start_s * rate) - first)
                buffered, first = buffered[:, passed:], first + passed
            channels = buffered[:, round(start_s * rate) - first : round(end_s * rate) - first]
            if not channels.size:
                raise AudioError(
                    f"Cannot cut a hit from {get_source_name(file)}: it has changed or gone. Search again."
                )
            yield rank, hit, start_s, Recording(select_speech_channel(channels, rate), rate, file)


def _decode_until_error(file: str) -> Iterator[tuple[Samples, int]]:
    with suppress(AudioError):  # the search has reported it, and has no hit beyond it
        yield from join_short_chunks(decode_chunks(file)) if Path(file).is_file() else ()
