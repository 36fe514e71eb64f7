"""From recordings to new takes: checks them, splits them, and computes their slices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from recognizer import dtw
from recognizer.audio.decode import get_source_name, read_recording
from recognizer.audio.endpoints import Utterance, find_word, split_takes
from recognizer.audio.recording import Recording
from recognizer.errors import CorpusError, Failure, RecognizerError, SettingError, SeveralWordsError
from recognizer.features import load_front_end
from recognizer.features.base import FrontEnd
from recognizer.features.classic import ClassicFrontEnd
from recognizer.features.extraction import extract_slices, find_utterance
from recognizer.library.intake import PreparedRecording
from recognizer.library.manifest import SETTINGS_NAME, Clip
from recognizer.library.records import clean_name
from recognizer.parallel import Progress, map_catching_errors
from recognizer.vocabulary.settings import Settings, check_sensitivity, replace_retired_settings

_MAX_STORED_S, _STORED_MARGIN_S = 60, 5  # of a longer recording, only the word and its surroundings are stored
# Two parts of a recording are repetitions if their distance is under this share of that with one of them reversed.
_MAX_REPETITION_RATIO = 0.55
_MAX_NOTE_DISTANCE = 0.2  # or under this, since a held note is the same in reverse


def parse_export_settings(values: Mapping[str, Any]) -> Settings:
    try:
        return Settings().apply_changes(replace_retired_settings(values))
    except SettingError as error:
        raise CorpusError(f"Cannot use the settings in {SETTINGS_NAME}. {error}") from error


def keep_stricter_sensitivity(clips: Iterable[Clip], exported: Settings, current: Settings) -> list[Clip]:
    """Give words the sensitivity of the library that they left, if that was stricter than the one they join."""
    strict = exported.sensitivity if exported.sensitivity < current.sensitivity else None
    return [
        replace(clip, sensitivity=strict) if clip.sensitivity is None and not clip.negative else clip for clip in clips
    ]


def prepare_clips(
    clips: Sequence[Clip], front_end: FrontEnd, *, sample_rate: float | None, split: bool, progress: Progress
) -> tuple[list[tuple[Clip, PreparedRecording]], list[Failure]]:
    """Check and analyze every recording, so that storing them takes one short transaction."""

    def analyze_clip(clip: Clip) -> list[PreparedRecording]:
        clean_name(clip.word)
        if clip.sensitivity is not None:
            check_sensitivity(clip.sensitivity)
        if clip.audio is None:
            raise SettingError(f"The clip of {clip.word!r} has audio=None. Give a path, a binary file or an array.")
        recording = read_recording(clip.audio, sample_rate=sample_rate)
        if clip.exported and not split:
            return [_analyze_take(recording, find_word(recording, strict=False), front_end)]
        is_classic = isinstance(front_end, ClassicFrontEnd)  # the search for repetitions would load the network
        takes = (split_takes if is_classic else _split_into_takes)(recording) if split else [recording]
        return [_prepare_take(take, front_end, may_repeat=split or clip.whole or is_classic) for take in takes]

    prepared, failures = [], []
    results = map_catching_errors(analyze_clip, clips)
    for clip, result in zip(clips, progress(results, len(clips), "Enrolling"), strict=True):
        if isinstance(result, RecognizerError):
            failures.append(Failure(get_source_name(clip.audio), result))
        else:
            prepared += [(clip, item) for item in result]
    return prepared, failures


def _prepare_take(take: Recording, front_end: FrontEnd, *, may_repeat: bool) -> PreparedRecording:
    utterance = find_word(take)
    if take.duration_s > _MAX_STORED_S:
        excerpt = take.excerpt(utterance.start_s - _STORED_MARGIN_S, utterance.end_s + _STORED_MARGIN_S)
        take = replace(excerpt, source=take.source)
        utterance = find_word(take, strict=False)
    if not may_repeat and (repeats := _find_repetitions(take, utterance)):
        raise SeveralWordsError(
            f"There seem to be {len(repeats)} takes of one word in {take.source}. "
            "Enroll them with --split, or with --whole if this is one phrase that repeats itself."
        )
    return _analyze_take(take, utterance, front_end)


def _analyze_take(take: Recording, utterance: Utterance, front_end: FrontEnd) -> PreparedRecording:
    slices = extract_slices(front_end, find_utterance(front_end, take, default=utterance))
    return PreparedRecording(take.source, take.duration_s, take.digest(), take.to_wav(), slices)


def _split_into_takes(recording: Recording) -> list[Recording]:
    """Cut at the long pauses, and again where two takes came too close. If every piece repeats, the phrase does."""
    pieces = split_takes(recording)
    repeats = [_find_repetitions(piece, find_word(piece)) for piece in pieces]
    if len(pieces) > 1 and all(repeats):
        return pieces
    return [take for piece, inner in zip(pieces, repeats, strict=True) for take in inner or [piece]]


def _find_repetitions(recording: Recording, utterance: Utterance) -> list[Recording]:
    """Return the parts of a recording if they are alike, as takes of a word are and the words of a phrase are not."""
    if utterance.part_count == 1 or utterance.has_only_clicks or len(parts := split_takes(recording)) == 1:
        return []
    front_end = load_front_end("learned", "cosine")  # whatever the library's, since the limits are for this one
    slices = [extract_slices(front_end, find_word(part, strict=False)).astype(np.float32) for part in parts]
    pairs = [dtw.distances([a], [b, b[::-1]], rule="symmetric-p0", norm="cosine")[0] for a, b in pairwise(slices)]
    forwards, backwards = np.median(pairs, axis=0)
    return parts if forwards < max(_MAX_REPETITION_RATIO * backwards, _MAX_NOTE_DISTANCE) else []
