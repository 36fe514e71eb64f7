"""Feature extraction for a whole utterance, shared by takes and queries."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.classic_endpoints import find_classic_word
from recognizer.audio.endpoints import Utterance, find_word
from recognizer.audio.recording import Recording
from recognizer.features.base import Frames, FrontEnd
from recognizer.features.classic import ClassicFrontEnd

type StoredSlices = NDArray[np.floating[Any]]

# Increment this when a code change alters a recording's slices, so that libraries recompute their cache.
# tests/features/test_revision.py detects such changes.
REVISION = 3


class FramedUtterance(NamedTuple):
    """An utterance's frames, and the range of its word in them."""

    frames: Frames
    word: slice


def compute_utterance_frames(front_end: FrontEnd, utterance: Utterance) -> FramedUtterance:
    """Compute an utterance's frames on a new stream, aligned so that a frame starts at the word's first sample."""
    hop, (start, stop) = front_end.hop, utterance.word
    aligned_samples = utterance.samples[start % hop :]
    word = slice(start // hop, start // hop + max(1, (stop - start) // hop))
    samples = np.zeros(max(len(aligned_samples), word.stop * hop) + front_end.look_ahead, np.float32)
    samples[: len(aligned_samples)] = aligned_samples
    return FramedUtterance(front_end.stream().feed(samples), word)


def compute_word_slices(front_end: FrontEnd, framed: FramedUtterance) -> StoredSlices:
    """Return a word's slices as float16, which halves a library's size. Autocorrelations need float32."""
    slices = front_end.slices(*framed)
    return slices if "itakura" in front_end.norms else slices.astype(np.float16)


def find_utterance(
    front_end: FrontEnd, recording: Recording, *, strict: bool = True, default: Utterance | None = None
) -> Utterance:
    """Run the endpoint detector that goes with `front_end`. `default` is the result of `find_word`, if known."""
    if isinstance(front_end, ClassicFrontEnd):
        return find_classic_word(recording, strict=strict and default is None)
    return default or find_word(recording, strict=strict)


def extract_slices(front_end: FrontEnd, utterance: Utterance) -> StoredSlices:
    if isinstance(front_end, ClassicFrontEnd):  # it needs no context, and keeps single precision
        return front_end.compute_slices(utterance.samples[slice(*utterance.word)])
    return compute_word_slices(front_end, compute_utterance_frames(front_end, utterance))


def get_fingerprint(front_end: FrontEnd) -> str:
    """Return a key for all that determines a take's slices: the front end's weights and the code's revision."""
    return f"{front_end.fingerprint}-{REVISION}"
