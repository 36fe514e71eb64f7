"""The WebSockets: live sound in, events out."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from fastapi.concurrency import run_in_threadpool

from recognizer.audio.endpoints import TAKE_PAUSE_FRAMES
from recognizer.audio.recorder import TakeRecorder
from recognizer.audio.recording import SAMPLE_RATE, convert_to_floats
from recognizer.errors import RecognizerError, SettingError
from recognizer.web import MAX_MESSAGE_BYTES
from recognizer.web.inputs import Served
from recognizer.web.live import CommandHandler, Event, StreamHandler, TakeHandler, WordHandler
from recognizer.web.responses import close_with_error

# OpenAPI has no form for WebSockets, so this goes into its description.
PROTOCOL = f"""
Two WebSockets take live sound: binary messages of at most {MAX_MESSAGE_BYTES // 1024} KiB, holding 16-bit
little-endian samples of one channel at `sample_rate` (default {SAMPLE_RATE}). The text `end` ends the stream.
They answer with JSON objects whose `event` is `ready` at first, `error` before a close on failure, or:

- `/api/listen?sample_rate=&refused=&audio=&commands=`: `match`, with the fields of a `Match` but for `file`.
  `refused=true` reports refused sounds too. `audio=true` adds `audio`, the utterance as a WAV file in base64,
  and `audio_start`, where that begins in the stream. A server with a commands file gives `command` and `state`
  for what it accepts, with the `mode`, and runs the actions, unless `commands=false`. A `command` lists its `actions`,
  each with `id`, `kind` and `status`: `pending`, `cooldown` or `dry-run`. For each pending one, an `action` follows
  with those fields, whose `status` is `succeeded`, `failed` or `dropped`.
- `/api/record?sample_rate=&word=&pause_s=&clicks=`: `speaking`, when speech starts or stops, and `take`, with its
  `audio` and its `findings` as a take of `word`. Nothing is stored until it is sent to `POST /api/takes`.
"""

_ACTION_POLL_INTERVAL_S = 0.1

router = APIRouter()


@router.websocket("/listen")
async def listen(
    socket: WebSocket,
    served: Served,
    sample_rate: float = SAMPLE_RATE,
    refused: bool = False,
    audio: bool = False,
    commands: bool | None = None,
) -> None:
    handler_type = CommandHandler if (bool(served.commands) if commands is None else commands) else WordHandler
    await _run_session(socket, lambda: handler_type(served, sample_rate, refused=refused, audio=audio))


@router.websocket("/record")
async def record(
    socket: WebSocket,
    served: Served,
    word: str,
    sample_rate: float = SAMPLE_RATE,
    pause_s: Annotated[float, Query(ge=0.2, le=2)] = TAKE_PAUSE_FRAMES / 100,
    clicks: bool = False,
) -> None:
    await _run_session(
        socket, lambda: TakeHandler(served.recognizer, word, TakeRecorder(sample_rate, pause_s=pause_s, clicks=clicks))
    )


async def _run_session(socket: WebSocket, create_handler: Callable[[], StreamHandler]) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            handler = await run_in_threadpool(create_handler)
            try:
                await _process_stream(socket, handler)
            finally:
                await run_in_threadpool(handler.close)
            await socket.close()
        except RecognizerError as error:
            await close_with_error(socket, error)


async def _process_stream(socket: WebSocket, handler: StreamHandler) -> None:
    async def send_events(events: list[Event]) -> None:
        for event in events:
            await socket.send_json(event)

    async def wait_for_audio() -> bytes | None:
        """Receive a message, and meanwhile report the actions that finish: a client may pause to wait for them."""
        receiving = asyncio.create_task(_receive_audio(socket))
        try:
            while handler.has_pending_actions and not receiving.done():
                await send_events(handler.collect_action_events())
                await asyncio.wait([receiving], timeout=_ACTION_POLL_INTERVAL_S)
            return await receiving
        finally:
            receiving.cancel()

    await send_events([handler.build_ready_event()])
    buffer = b""
    while (data := await wait_for_audio()) is not None:
        buffer += data
        samples = np.frombuffer(buffer, "<i2", len(buffer) // 2)
        buffer = buffer[samples.nbytes :]  # a message may end in the middle of a sample
        await send_events(await run_in_threadpool(handler.feed, convert_to_floats(samples, "the stream")))
    await send_events(await run_in_threadpool(handler.flush))
    while handler.has_pending_actions:
        await asyncio.sleep(_ACTION_POLL_INTERVAL_S)
        await send_events(handler.collect_action_events())


async def _receive_audio(socket: WebSocket) -> bytes | None:
    """Return the next binary message, or None at the end of the stream."""
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if message.get("text") not in (None, "end"):
        raise SettingError("The stream got text. Send samples as binary messages, and the text `end` to finish.")
    return message.get("bytes")
