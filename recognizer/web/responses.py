"""Answers as one line of JSON, and the one place where errors become answers."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.status import WS_1008_POLICY_VIOLATION

from recognizer.errors import AudioError, EnrollmentError, RecognizerError, SettingError

BASE_POLICY = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
_REFUSAL_POLICY = f"{BASE_POLICY}; form-action 'self'; style-src 'unsafe-inline'"
_REFUSAL_PAGE = jinja2.Template(Path(__file__).with_name("refusal.html").read_text(encoding="utf-8"), autoescape=True)
_STATUS_BY_KIND = {"not-found": 404, "storage": 503}


class NotFoundError(RecognizerError):
    """A request names a word, a take or a result that is not there."""

    kind = "not-found"


class JsonLine(JSONResponse):
    """JSON as the command line prints it, so that the answers of several requests make JSON Lines."""

    def render(self, content: Any) -> bytes:
        return (json.dumps(content, ensure_ascii=False, allow_nan=False) + "\n").encode(errors="backslashreplace")


def create_error_response(
    request: HTTPConnection, status: int, message: str, kind: str = "request", headers: Mapping[str, str] | None = None
) -> Response:
    """Refuse in JSON; or with a page, if a browser was following a link."""
    headers = {"error-kind": kind, **(headers or {})}
    if "text/html" in request.headers.get("accept", ""):
        values = {"message": message, "signing_in": status == 401, "has_token": "token" in request.query_params}
        page = _REFUSAL_PAGE.render(values).encode(errors="backslashreplace")
        return HTMLResponse(page, status, headers | {"content-security-policy": _REFUSAL_POLICY})
    return JsonLine({"error": " ".join(message.splitlines())}, status, headers)


async def close_with_error(socket: WebSocket, error: RecognizerError) -> None:
    """Say why in an event: browsers hide the answer to a refused handshake."""
    await socket.send_json({"event": "error", "error": str(error), "kind": error.kind})
    await socket.close(WS_1008_POLICY_VIOLATION)


def _get_status_code(error: RecognizerError) -> int:
    match error:
        case EnrollmentError():
            return _get_status_code(error.failures[0].error)
        case SettingError():
            return 400
        case AudioError():
            return 422
        case _:
            return _STATUS_BY_KIND.get(error.kind, 409)


def _format_validation_error(problem: Mapping[str, Any]) -> str:
    """Word one of pydantic's complaints."""
    place, *names = (part for part in problem["loc"] if isinstance(part, str))
    if not names:
        return "The body is not a JSON object. Send one, with `Content-Type: application/json`."
    what = f"{'field' if place == 'body' else 'parameter'} {names[0]!r}"
    cause = {"missing": "is missing", "extra_forbidden": "is unknown"}.get(problem["type"])
    return f"The {what} {cause or 'cannot be used: ' + problem['msg'].lower()}. See /openapi.json."


def add_error_handlers(app: FastAPI) -> None:
    """Make every failure an answer of the form {"error": "..."}."""

    @app.exception_handler(RecognizerError)
    async def refused(request: Request, error: RecognizerError) -> Response:
        return create_error_response(request, _get_status_code(error), str(error), error.kind)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return create_error_response(request, 400, _format_validation_error(error.errors()[0]), SettingError.kind)

    @app.exception_handler(WebSocketRequestValidationError)
    async def invalid_stream(socket: WebSocket, error: WebSocketRequestValidationError) -> None:
        await socket.accept()
        await close_with_error(socket, SettingError(_format_validation_error(error.errors()[0])))

    @app.exception_handler(HTTPException)
    async def unroutable(request: Request, error: HTTPException) -> Response:
        no_route = f"There is no {request.method} {request.url.path}. See /openapi.json."
        message = no_route if error.status_code in (404, 405) else error.detail
        return create_error_response(request, error.status_code, message, headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(request: Request, _: ClientDisconnect) -> Response:
        return create_error_response(request, 400, "The upload stopped midway. Send it again.")

    @app.exception_handler(Exception)
    async def crashed(request: Request, _: Exception) -> Response:
        asked, remedy = f"{request.method} {request.url.path}", "Report what the server's terminal shows."
        return create_error_response(
            request, 500, f"{asked} failed through a fault in recognizer. {remedy}", RecognizerError.kind
        )
