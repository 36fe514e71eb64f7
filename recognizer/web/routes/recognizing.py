"""Naming the word in a file."""

from typing import Annotated

from fastapi import APIRouter, Query

from recognizer.vocabulary.templates import DEFAULT_TOP
from recognizer.web import schemas
from recognizer.web.inputs import AUDIO_BODY, Served, Upload
from recognizer.web.responses import JsonLine

router = APIRouter(tags=["recognition"])


@router.post("/recognize", response_model=schemas.Match, openapi_extra=AUDIO_BODY)
def recognize(
    served: Served,
    audio: Upload,
    top: Annotated[int, Query(description="How many candidates to list.")] = DEFAULT_TOP,
    reject: Annotated[bool, Query(description="False accepts the nearest word, however far it is.")] = True,
) -> JsonLine:
    """Name the one word in an audio file. A word that is refused is a result, not an error."""
    match = served.recognizer.recognize(audio, top=top, reject=reject)
    return JsonLine({"file": audio.given_name or "-", **match.as_dict()})
