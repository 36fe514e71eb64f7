"""The utterances that `--keep` has kept. To label one, enroll its sound and then discard it."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from recognizer.audio.decode import read_recording
from recognizer.integrations.kept import KeptUtterance
from recognizer.web.inputs import AUDIO_BODY, Served, Upload

UtteranceId = Annotated[str | None, Query(description="Its `id` in /api/library. Another utterance is refused.")]

router = APIRouter(tags=["review"])


@router.get("/kept/{number}/audio", response_class=Response, responses={200: {"content": {"audio/wav": {}}}})
def kept_audio(served: Served, number: int, id: UtteranceId = None) -> Response:
    """Give a kept utterance's sound. `GET /api/library` lists them."""
    return Response(served.kept.wav(served.kept.get_utterance(number, id).number), media_type="audio/wav")


@router.delete("/kept/{number}")
def discard_kept(served: Served, number: int, id: UtteranceId = None) -> KeptUtterance:
    """Discard a kept utterance."""
    utterance = served.kept.get_utterance(number, id)
    served.kept.discard(number)
    return utterance


@router.put("/kept/{number}", openapi_extra=AUDIO_BODY)
def restore_kept(
    served: Served,
    audio: Upload,
    number: Annotated[int, Path(ge=1, lt=2**63)],
    id: str,
    heard_at: str,
    confidence: float,
    word: str | None = None,
    nearest: str | None = None,
) -> KeptUtterance:
    """Put back a discarded utterance, given its sound and the fields that `DELETE` answered with."""
    recording = read_recording(audio)
    return served.kept.restore(
        KeptUtterance(number, heard_at, recording.duration_s, word, nearest, confidence, id), recording
    )
