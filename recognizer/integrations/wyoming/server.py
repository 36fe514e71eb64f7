"""Accepts Wyoming connections, and runs a session for each."""

import asyncio
import time
from contextlib import suppress

from wyoming.error import Error
from wyoming.event import async_read_event, async_write_event

from recognizer.errors import RecognizerError
from recognizer.integrations.wyoming.protocol import MALFORMED_EVENT_ERRORS, BoundedReader, ClientError, parse_uri
from recognizer.integrations.wyoming.service import Service
from recognizer.integrations.wyoming.session import Session

MAX_CLIENTS = 64
_INTERNAL_ERROR = "The server cannot use its library. See the server's log."


class WyomingServer:
    """Serves clients concurrently. It only reads the library, and sends them no audio and no paths."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._last_event_at: dict[asyncio.StreamWriter, float] = {}

    async def start(self, uri: str) -> asyncio.Server:
        """Listen at `uri`, of the form `tcp://HOST:PORT`."""
        host, port = parse_uri(uri, "--uri")
        self._service.warm_up()
        try:
            return await asyncio.get_running_loop().create_server(
                lambda: asyncio.StreamReaderProtocol(BoundedReader(), self._handle_connection), host, port
            )
        except OSError as error:
            raise RecognizerError(f"Cannot listen at {uri}: {error.strerror}. Choose another with --uri.") from error

    async def _handle_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._last_event_at) >= MAX_CLIENTS:  # evict the longest idle, so stalled clients block no others
            idlest_writer = min(self._last_event_at, key=self._last_event_at.__getitem__)
            del self._last_event_at[idlest_writer]
            idlest_writer.transport.abort()
        self._last_event_at[writer] = time.monotonic()
        try:
            with suppress(OSError, EOFError, asyncio.CancelledError):  # a disconnection, or the server's shutdown
                await self._run_session(reader, writer)
        finally:
            self._last_event_at.pop(writer, None)
            writer.close()

    async def _run_session(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        address = writer.get_extra_info("peername")[0]
        session = Session(self._service, address)
        try:
            while (event := await async_read_event(reader)) and writer in self._last_event_at:
                self._last_event_at[writer] = time.monotonic()
                for response in await session.handle_event(event):
                    await async_write_event(response, writer)
            return
        except ClientError as error:
            log_message = client_message = str(error)
        except RecognizerError as error:  # its message may contain a path
            log_message, client_message = str(error), _INTERNAL_ERROR
        except MALFORMED_EVENT_ERRORS:
            log_message = client_message = "The event is malformed. Send events of the Wyoming protocol."
        finally:
            session.close_task()
        self._service.warn(f"Closed the connection from {address}. {log_message}")
        await async_write_event(Error(client_message).event(), writer)
