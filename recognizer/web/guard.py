"""Who may ask, and how much they may send. The library holds a person's voice, so no other site may reach it."""

import hashlib
import hmac
import ipaddress
import re

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recognizer.web import MAX_UPLOAD_BYTES
from recognizer.web.responses import BASE_POLICY, create_error_response

_HEADERS = {
    "content-security-policy": (
        f"{BASE_POLICY}; form-action 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob:; media-src blob:; require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_HOST = re.compile(r"(?:\[(?P<ipv6>[\da-f:.]+)\]|(?P<name>[^:]+))(?::\d+)?")
_TOO_LARGE = f"The upload is larger than {MAX_UPLOAD_BYTES // 10**6} MB. Cut it shorter, or send FLAC or Opus."


def is_loopback(host: str) -> bool:
    """Tell whether a name or address can only mean this machine. It is not looked up: DNS can be made to lie."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """Stands before every request and WebSocket.

    Args:
        token: What each request must carry. With None, each must be addressed to this machine instead.
        proxy_address: If given, only this peer is answered. It is a reverse proxy that authenticates its users, and
            whose own pages may show the page in a frame.
    """

    def __init__(self, app: ASGIApp, token: str | None, proxy_address: str | None = None) -> None:
        self._app, self._proxy_address = app, proxy_address
        self._secret = None if token is None else _compute_digest(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "websocket":
            answer = self._refusal_of(HTTPConnection(scope)) or self._app
        elif scope["type"] == "http":
            request = HTTPConnection(scope)
            answer = self._refusal_of(request) or self._sign_in(request) or self._app
            receive, send = _limit_body_size(receive), _add_headers(send, allow_frames=bool(self._proxy_address))
        await answer(scope, receive, send)

    def _refusal_of(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "").lower()
        parts = _HOST.fullmatch(host)
        if self._proxy_address:
            if not request.client or request.client.host != self._proxy_address:
                return create_error_response(
                    request, 403, "This server answers only its proxy. Open the page through that."
                )
            host = request.headers.get("x-forwarded-host", host).partition(",")[0].strip().lower()
        elif self._secret is None and not (parts and is_loopback(parts["ipv6"] or parts["name"])):
            return create_error_response(
                request, 403, "This server answers only as localhost. For other names, omit --no-token."
            )
        if _is_from_another_site(request, host):
            return create_error_response(request, 403, "This server does not answer other sites. Open its own page.")
        if self._secret is not None and not _has_token(request, self._secret):
            remedy = "Open the link that `recognizer serve` printed, or send `Authorization: Bearer TOKEN`."
            challenge = {"www-authenticate": "Bearer"}
            return create_error_response(request, 401, f"The token is missing or wrong. {remedy}", "token", challenge)
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > MAX_UPLOAD_BYTES:
            return create_error_response(request, 413, _TOO_LARGE)
        return None

    def _sign_in(self, request: HTTPConnection) -> Response | None:
        """Trade the token in the page's link for a cookie, so that it leaves the address bar."""
        if self._secret is None or request.scope["path"] != "/" or "token" not in request.query_params:
            return None
        response = RedirectResponse("/", 303)
        response.set_cookie(_get_cookie_name(request), self._secret, httponly=True, samesite="lax")
        return response


def _is_from_another_site(request: HTTPConnection, host: str) -> bool:
    if (origin := request.headers.get("origin")) is not None:
        return origin.lower() not in (f"http://{host}", f"https://{host}")
    # A link, an <img> or an <audio> sends no Origin. Links to the page itself are welcome.
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"


def _has_token(request: HTTPConnection, secret: str) -> bool:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    token = bearer if scheme.lower() == "bearer" else request.query_params.get("token")
    offered = request.cookies.get(_get_cookie_name(request), "") if token is None else _compute_digest(token)
    return hmac.compare_digest(offered.encode(), secret.encode())


def _get_cookie_name(request: HTTPConnection) -> str:
    _, port = request.scope["server"]
    return f"recognizer-{port}"  # browsers share cookies between the ports of a host


def _compute_digest(token: str) -> str:
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()


def _limit_body_size(receive: Receive) -> Receive:
    """Count a body as it arrives: a chunked one declares no length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_UPLOAD_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting


def _add_headers(send: Send, *, allow_frames: bool) -> Send:
    async def adding(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
            if allow_frames:
                policy = headers["content-security-policy"]
                headers["content-security-policy"] = policy.replace("frame-ancestors 'none'", "frame-ancestors 'self'")
                headers["x-frame-options"] = "SAMEORIGIN"
        await send(message)

    return adding
