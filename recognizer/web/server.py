"""Listening on a port."""

import errno
import io
import os
import socket
from contextlib import suppress
from typing import Self
from urllib.parse import quote

import numpy as np
import uvicorn

from recognizer.api import Recognizer
from recognizer.audio.recording import SAMPLE_RATE, Recording
from recognizer.errors import LibraryError, RecognizerError, SettingError
from recognizer.web import DEFAULT_HOST, DEFAULT_PORT, MAX_MESSAGE_BYTES
from recognizer.web.app import create_app
from recognizer.web.guard import is_loopback
from recognizer.web.service import Service


class Server:
    """Holds its port from the start, so that a busy one is refused at once and port 0 is known before `run`.

    Attributes:
        local: Whether only this machine can connect.
        token: What every request must carry. It can be None only on loopback, or behind a proxy.
    """

    def __init__(
        self,
        service: Service,
        *,
        token: str | None,
        host: str = DEFAULT_HOST,
        port: int = DEFAULT_PORT,
        proxy_address: str | None = None,
    ) -> None:
        self._recognizer, self._socket = service.recognizer, _open_socket(host, port)
        self._host, self._port = self._socket.getsockname()[:2]
        self.local, self.token = is_loopback(self._host), token
        if token is None and not (self.local or proxy_address):
            self._socket.close()
            raise SettingError(f"Other machines can reach {host}, so it needs a token. Leave out --no-token.")
        config = uvicorn.Config(
            create_app(service, token=self.token, proxy_address=proxy_address),
            log_level="warning",  # the log of requests would hold words and tokens
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
        )
        self._uvicorn = uvicorn.Server(config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    @property
    def address(self) -> str:
        """Where this machine reaches the server, such as http://127.0.0.1:8765."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._host, self._host)
        return f"http://[{host}]:{self._port}" if ":" in host else f"http://{host}:{self._port}"

    @property
    def link(self) -> str:
        """What opens the page."""
        return f"{self.address}/?token={quote(self.token, safe='')}" if self.token else f"{self.address}/"

    def warm_up(self) -> None:
        """Load the decoder, the front end, the kernels and the takes now, so that no request waits for them."""
        wav = io.BytesIO(_create_warm_up_audio().to_wav())
        with Recognizer(**self._recognizer.settings.as_dict()) as scratch:
            scratch.enroll("noise", wav)
            scratch.recognize(wav)
        with suppress(LibraryError, SettingError):  # it has no words yet, or is classic with no max_distance
            self._recognizer.stream(SAMPLE_RATE)

    def run(self) -> None:
        """Serve until a signal, or until another thread calls `stop`."""
        self._uvicorn.run([self._socket])

    def stop(self) -> None:
        self._uvicorn.should_exit = True


def _create_warm_up_audio() -> Recording:
    """Make half a second of loud noise between two of faint noise."""
    levels = np.repeat([0.001, 0.1, 0.001], SAMPLE_RATE // 2)
    return Recording(np.random.default_rng(0).normal(0, levels).astype(np.float32), SAMPLE_RATE, "noise")


def _open_socket(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4, where a name has both
        listener = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError) as error:
        raise RecognizerError(f"Cannot listen on {host!r}: there is no such address. Check --host.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise RecognizerError(
                f"Port {port} is in use. Stop what uses it, or choose another with --port."
            ) from error
        cause = os.strerror(error.errno or 0)
        raise RecognizerError(f"Cannot listen on {host}, port {port}: {cause}. Check --host and --port.") from error
    # Connections inherit this. Without it, each answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
