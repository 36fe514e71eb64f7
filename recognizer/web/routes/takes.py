"""Listing, adding, hearing, moving and deleting takes."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from recognizer.audio.decode import read_recording
from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import Recording
from recognizer.errors import AudioError, EnrollmentError, SettingError
from recognizer.library.manifest import Clip
from recognizer.library.records import Take, clean_name
from recognizer.web import schemas
from recognizer.web.folders import label_files
from recognizer.web.inputs import AUDIO_BODY, Digest, Served, Upload, WordId

_N_PEAKS = 120
_SAME_EDGE_S = 0.15  # shorter than a syllable

router = APIRouter(tags=["takes"])


@router.get("/takes")
def list_takes(served: Served, word: str | None = None) -> list[Take]:
    """List the takes of one word, or of all."""
    return served.recognizer.takes(None if word is None else served.word(word).word)


@router.post("/takes", openapi_extra=AUDIO_BODY)
def add_take(
    served: Served,
    audio: Upload,
    word: str,
    word_id: WordId = None,
    speaker: str | None = None,
    negative: Annotated[bool, Query(description="Whether this is a sound to refuse.")] = False,
    split: Annotated[bool, Query(description="Whether the file holds several takes between pauses.")] = False,
    whole: Annotated[bool, Query(description="Whether the file is one take, whatever its pauses.")] = False,
    exported: Annotated[bool, Query(description="Whether the file is from an export. It is not vetted again.")] = False,
    date: Annotated[str | None, Query(description="When the take was first enrolled, in ISO 8601.")] = None,
    start: Annotated[float | None, Query(ge=0, le=3600, description="Where a match found the word.")] = None,
    end: Annotated[float | None, Query(gt=0, le=3600, description="In seconds.")] = None,
    cut: Annotated[bool, Query(description="False refuses a file with speech outside `start` and `end`.")] = True,
) -> schemas.Added:
    """Enroll an audio file as a take of a word, which may be a new one."""
    if (start is None) != (end is None):
        raise SettingError("The parameters 'start' and 'end' go together. Give both, or neither.")
    recording = read_recording(audio)
    if start is not None and end is not None and _has_speech_outside(recording, start, end):
        if not cut:
            raise AudioError(
                f"There is more speech in {recording.source} than that from {start:.1f} to {end:.1f} s. "
                "Leave out 'cut' to store that part, or 'start' and 'end' to store the whole file.",
                kind="extra-speech",
            )
        recording = replace(recording.excerpt(start, end), source=recording.source)
    name = clean_name(served.name_now(word, word_id))
    clip = Clip(name, recording, speaker, negative, whole=whole, exported=exported, date=date)
    try:
        enrollment = served.recognizer.enroll_clips([clip], split=split)
    except EnrollmentError as error:
        raise error.failures[0].error from None
    return schemas.Added(added=list(enrollment.added), repeated=list(enrollment.repeated))


def _has_speech_outside(recording: Recording, start_s: float, end_s: float) -> bool:
    """Tell whether a take of the whole recording would be more than the word between these times."""
    try:
        utterance = find_word(recording)
    except AudioError:
        return True
    return max(abs(utterance.start_s - start_s), abs(utterance.end_s - end_s)) >= _SAME_EDGE_S


@router.post("/labels")
def label_folder(folder: schemas.Folder) -> list[schemas.Label]:
    """Say which word each file of a folder is a take of, as `recognizer enroll` would. Nothing is stored."""
    return label_files(folder.name, folder.paths, folder.manifest)


@router.get("/takes/{number}/audio", response_class=Response, responses={200: {"content": {"audio/wav": {}}}})
def take_audio(served: Served, number: int) -> Response:
    """Give a take's sound, as it was enrolled."""
    return Response(served.recognizer.recording(served.take(number).take).to_wav(), media_type="audio/wav")


@router.get("/takes/{number}/waveform")
def take_waveform(served: Served, number: int) -> schemas.Waveform:
    """Give a take's outline, and where the word lies in it."""
    recording = served.recognizer.recording(served.take(number).take)
    peaks = [
        round(float(np.abs(part).max(initial=0)), 3) for part in np.array_split(recording.condition_samples(), _N_PEAKS)
    ]
    with suppress(AudioError):
        word = find_word(recording)
        return schemas.Waveform(peaks=peaks, start=word.start_s, end=word.end_s)
    return schemas.Waveform(peaks=peaks, start=None, end=None)


@router.patch("/takes/{number}")
def move_take(served: Served, number: int, word: str, word_id: WordId = None, digest: Digest = None) -> Take:
    """Make a take one of another word, which may be a new one. It keeps its number."""
    return served.recognizer.move(served.take(number, digest).take, served.name_now(word, word_id))


@router.delete("/takes/{number}")
def remove_take(served: Served, number: int, digest: Digest = None) -> schemas.Removed:
    """Delete a take."""
    take = served.take(number, digest)
    ticket = served.trash.delete_takes([take])
    served.ids.by_name()  # so that a later word with this sound is not taken for this one, renamed
    return schemas.Removed(removed=[take], undo=ticket)


@router.post("/undo/{undo}")
def undo_removal(served: Served, undo: str) -> schemas.Restored:
    """Bring back deleted takes, with their speakers and their word's settings. They get new numbers."""
    added, repeated, errors = served.trash.restore_takes(undo)
    return schemas.Restored(added=added, repeated=repeated, errors=list(map(str, errors)))


@router.delete("/undo", status_code=204)
def erase_deletions(served: Served) -> None:
    """Erase the recordings of all deleted takes. Those deletions can then no longer be undone."""
    served.trash.clear()
