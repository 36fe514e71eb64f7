"""What handlers are given: the served library, an uploaded file, and the word or take that a request names."""

import io
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request
from starlette.requests import HTTPConnection

from recognizer.errors import SettingError
from recognizer.web import MAX_UPLOAD_BYTES
from recognizer.web.service import Service

AUDIO_BODY: dict[str, Any] = {
    "requestBody": {
        "description": f"An audio file in any common format, of at most {MAX_UPLOAD_BYTES // 10**6} MB.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class AudioFile(io.BytesIO):
    """A request's body. `given_name` is the client's for it; `name` is what messages and takes call it."""

    def __init__(self, body: bytes, given_name: str | None) -> None:
        super().__init__(body)
        self.given_name, self.name = given_name, given_name or "the upload"


# These are coroutines because FastAPI would send each plain function on a trip to a thread.
async def _get_service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _get_upload(
    request: Request, name: Annotated[str | None, Query(max_length=255, description="The file's name.")] = None
) -> AudioFile:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "The body is a form. Send the file itself, as `curl --data-binary @a.wav` does.")
    return AudioFile(await request.body(), name)


async def refuse_unknown_parameters(request: Request) -> None:
    """FastAPI would drop them silently, so that a misspelt `negative` would enroll a word."""
    operations = (operation for path in request.app.openapi()["paths"].values() for operation in path.values())
    operation = next(each for each in operations if each["operationId"] == request.scope["endpoint"].__name__)
    known = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    if unknown := request.query_params.keys() - {*known, "token"}:
        remedy = f"Choose from {', '.join(known)}." if known else "Leave it out."
        raise SettingError(f"There is no parameter {min(unknown)!r} in {request.method} {request.url.path}. {remedy}")


Served = Annotated[Service, Depends(_get_service)]
Upload = Annotated[AudioFile, Depends(_get_upload)]
WordId = Annotated[str | None, Query(description="The word's `id` in /api/library. It finds the word after a rename.")]
Digest = Annotated[str | None, Query(description="The take's `digest` in /api/library. Another sound is refused.")]
