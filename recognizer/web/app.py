"""Joins the routes, the page and the guard into one ASGI application."""

import mimetypes
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from recognizer import __version__
from recognizer.web import schemas
from recognizer.web.guard import Guard
from recognizer.web.inputs import refuse_unknown_parameters
from recognizer.web.responses import JsonLine, add_error_handlers
from recognizer.web.routes import analysing, recognizing, reviewing, streaming, takes, typed_words, words
from recognizer.web.service import Service

STATIC = Path(__file__).with_name("static")
_DESCRIPTION = f"""
Recognize spoken words, and look after the library of their takes. Every request needs
`Authorization: Bearer TOKEN`, unless the server was started with `--no-token`.
{streaming.PROTOCOL}"""
_REFUSED: dict[str, Any] = {
    "description": "The request was refused.",
    "content": {"application/json": {"schema": schemas.Error.model_json_schema()}},
}


def create_app(service: Service, *, token: str | None, proxy_address: str | None = None) -> ASGIApp:
    """Make the application.

    Args:
        token: What each request must carry. With None, only requests addressed to this machine are answered.
        proxy_address: If given, the only peer that is answered, in place of both checks.
    """
    app = FastAPI(
        title="recognizer",
        version=__version__,
        description=_DESCRIPTION,
        default_response_class=JsonLine,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # both of FastAPI's viewers load from the network
        redoc_url=None,
    )
    app.state.service = service
    add_error_handlers(app)
    strict = [Depends(refuse_unknown_parameters)]
    for topic in (recognizing, words, takes, typed_words, reviewing, analysing):
        app.include_router(topic.router, prefix="/api", dependencies=strict, responses={"4XX": _REFUSED})
    app.include_router(streaming.router, prefix="/api")

    mimetypes.add_type("text/javascript", ".js")  # Windows may have it as text/plain, which browsers will not run
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    app.openapi()  # built once, now, rather than by the first request
    return Guard(app, token, proxy_address)
