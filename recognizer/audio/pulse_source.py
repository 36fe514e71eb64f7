"""Detects that PulseAudio has rerouted the capture stream away from the microphone.

When a source is removed, PulseAudio moves its streams to the default source, which may be the monitor of the speakers.
PortAudio reports nothing, so the routing is read from the server. PipeWire does the same, and has the same API.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any, Self

lazy import pulsectl

from recognizer.errors import MicrophoneError

_JOIN_TIMEOUT_S = 3
_LINK_TIMEOUT_S, _LINK_RETRY_INTERVAL_S = 2, 0.02
_POLL_INTERVAL_S = 0.5  # bounds `stop_watching`, and the delay of an event that arrives during a query

type SourcesByName = Mapping[str, Any]


class SourceGuard:
    """Keeps this process's capture stream on the source that it was opened on.

    While that source exists, the user may move the stream to any other microphone, but not to a monitor.

    Args:
        source_chain: The name of the source, followed by the names of its masters if it is a filter.
    """

    def __init__(self, source_chain: tuple[str, ...]) -> None:
        self._source_chain = source_chain
        self._stop_requested = threading.Event()
        self._thread: threading.Thread | None = None

    @classmethod
    def create_for_open_stream(cls) -> Self | None:
        """Return a guard, or None if the capture stream does not go through PulseAudio.

        Raises:
            MicrophoneError: If the server chose the monitor of an output device, for lack of a microphone.
        """
        if not (client := _connect()):
            return None
        with closing(client), suppress(pulsectl.PulseError):
            streams, sources = _wait_for_routing(client)
            if not (source_chain := streams and _resolve_chain(streams[0].source, sources)):
                return None
            if os.environ.get("PULSE_SOURCE") not in source_chain and _monitors_output(
                client, sources[source_chain[-1]]
            ):
                raise MicrophoneError(
                    f"Found no microphone: the input is {source_chain[-1]!r}, which records the speakers. "
                    f"Plug one in and make it the default input, or set PULSE_SOURCE={source_chain[-1]} to use that."
                )
            return cls(source_chain)
        return None

    def is_source_available(self) -> bool:
        if client := _connect():
            with closing(client), suppress(pulsectl.PulseError):
                return {source.name for source in client.source_list()}.issuperset(self._source_chain)
        return False

    def restore_routing(self) -> bool:
        """Move a reopened stream back to the source if necessary. Return whether the routing is then acceptable."""
        if client := _connect():
            with closing(client), suppress(pulsectl.PulseError):
                streams, sources = _wait_for_routing(client)
                if not self._is_acceptable(streams, sources) and (source := sources.get(self._source_chain[0])):
                    for stream in streams:
                        client.source_output_move(stream.index, source.index)
                return self._is_acceptable(*_wait_for_routing(client))
        return False

    def start_watching(self, on_rerouted: Callable[[], None]) -> None:
        """Call `on_rerouted` once, on another thread, when the routing becomes unacceptable or cannot be read."""
        self._stop_requested.clear()
        self._thread = threading.Thread(target=self._watch, args=[on_rerouted], name="source-guard", daemon=True)
        self._thread.start()

    def stop_watching(self) -> None:
        self._stop_requested.set()
        if self._thread:
            self._thread.join(_JOIN_TIMEOUT_S)

    def _watch(self, on_rerouted: Callable[[], None]) -> None:
        if client := _connect():
            with closing(client), suppress(pulsectl.PulseError, pulsectl.PulseDisconnected):
                client.event_mask_set("source", "source_output")
                client.event_callback_set(lambda _event: client.event_listen_stop())
                while not self._stop_requested.is_set() and self._is_acceptable(*_query_routing(client)):
                    client.event_listen(_POLL_INTERVAL_S)
        if not self._stop_requested.is_set():
            on_rerouted()

    def _is_acceptable(self, streams: list[Any], sources: SourcesByName) -> bool:
        chains = (_resolve_chain(stream.source, sources) for stream in streams)
        return sources.keys() >= set(self._source_chain) and all(
            chain == self._source_chain or (chain and not sources[chain[-1]].monitor_of_sink_name) for chain in chains
        )


def _connect() -> Any:
    """Return a connected client, or None if there is no libpulse or no server."""
    if sys.platform != "linux":
        return None
    try:
        client = pulsectl.Pulse("recognizer", connect=False)
    except OSError:  # the import loads libpulse
        return None
    try:
        client.connect()  # with `timeout`, pulsectl waits for all of it even after success
    except pulsectl.PulseError:
        client.close()
        return None
    return client


def _list_own_clients(client: Any) -> set[int]:
    """Return the indices of this process's connections. Under PipeWire, a stream itself may have no process id."""
    process_id = str(os.getpid())
    return {info.index for info in client.client_list() if info.proplist.get("application.process.id") == process_id}


def _query_routing(client: Any) -> tuple[list[Any], SourcesByName]:
    """Return this process's capture streams, and all sources."""
    own_clients = _list_own_clients(client)
    streams = [stream for stream in client.source_output_list() if stream.client in own_clients]
    return streams, {source.name: source for source in client.source_list()}


def _wait_for_routing(client: Any) -> tuple[list[Any], SourcesByName]:
    """Query the routing once a new stream has a source. PipeWire links a stream after it has been opened."""
    deadline = time.monotonic() + _LINK_TIMEOUT_S
    while True:
        streams, sources = _query_routing(client)
        is_linked = bool(streams) and all(_resolve_chain(stream.source, sources) for stream in streams)
        bypasses_server = len(_list_own_clients(client)) < 2  # `client` is the only connection
        if is_linked or bypasses_server or time.monotonic() > deadline:
            return streams, sources
        time.sleep(_LINK_RETRY_INTERVAL_S)


def _resolve_chain(source_index: int, sources: SourcesByName) -> tuple[str, ...]:
    """Return the names of a source and its masters. A filter, such as an echo canceller, can be rerouted too."""
    chain: list[str] = []
    name = next((name for name, source in sources.items() if source.index == source_index), "")
    while name in sources and name not in chain:
        chain.append(name)
        name = sources[name].proplist.get("device.master_device", "")
    return tuple(chain)


def _monitors_output(client: Any, source: Any) -> bool:
    """Return whether `source` monitors a sound card or the dummy output. Any other null sink is a virtual cable."""
    if not source.monitor_of_sink_name:
        return False
    sink = client.sink_info(source.monitor_of_sink)
    return bool(sink.proplist.get("device.class") == "sound" or sink.name == "auto_null")
