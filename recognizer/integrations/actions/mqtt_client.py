"""Publishes one MQTT message over its own connection, and checks the broker's acknowledgement."""

import time
from typing import Any, NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from recognizer.errors import ActionError
from recognizer.integrations.actions.network import create_tls_context, translate_connection_error

_CONNECTION_CLOSED = "The broker closed the connection. Check port, tls, and the broker's log."


class ConnectionSettings(NamedTuple):
    host: str
    port: int
    tls: bool
    username: str
    password: str


class Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool


def publish_message(settings: ConnectionSettings, message: Message, timeout_s: float) -> None:
    """Publish with MQTT 5, whose acknowledgements report a denial, or with 3.1.1 if the broker lacks it."""
    deadline = time.monotonic() + timeout_s
    for protocol in (MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311):
        client = _PublishingClient(protocol, deadline)
        try:
            if client.open_session(settings):
                return client.publish_and_confirm(message)
        except OSError as error:
            raise translate_connection_error(error, "broker") from None
        finally:
            client.disconnect()
    raise ActionError(_CONNECTION_CLOSED)


class _PublishingClient(Client):
    """Runs the network loop on the calling thread, until `deadline` on the monotonic clock."""

    def __init__(self, protocol: MQTTProtocolVersion, deadline: float) -> None:
        super().__init__(CallbackAPIVersion.VERSION2, protocol=protocol, reconnect_on_failure=False)
        self._deadline = deadline
        self._reason_codes: list[ReasonCode] = []
        self.on_connect = self.on_publish = self._store_reason_code

    def open_session(self, settings: ConnectionSettings) -> bool:
        """Connect. Return False if the broker rejects the protocol version, or closes without a CONNACK."""
        self.connect_timeout = self._get_remaining_s()
        self.username_pw_set(settings.username or None, settings.password or None)
        if settings.tls:
            self.tls_set_context(create_tls_context())
        self.connect(settings.host, settings.port)
        reason_code = self._wait_for_reason_code()
        if reason_code is None or reason_code == "Unsupported protocol version":
            return False
        if reason_code.is_failure:
            raise ActionError(f"The broker refused the connection: {reason_code}. Check username and password.")
        return True

    def publish_and_confirm(self, message: Message) -> None:
        self.publish(*message)
        if (reason_code := self._wait_for_reason_code()) is None:
            raise ActionError("The broker closed the connection at the message. Check qos, retain, and its log.")
        if reason_code.is_failure:
            raise ActionError(
                f"The broker refused the message: {reason_code}. Check that its ACL lets this user write that topic."
            )

    def _handle_pubrec(self) -> MQTTErrorCode:
        """Keep the failure code of a PUBREC (QoS 2). paho-mqtt 2.2 discards it, and has no callback for it."""
        if (code := self._in_packet["packet"][2:3]) and code[0] >= 0x80:  # it follows the packet identifier
            self._reason_codes.append(ReasonCode(PacketTypes.PUBREC, identifier=code[0]))
            return MQTTErrorCode.MQTT_ERR_SUCCESS
        return super()._handle_pubrec()

    def _store_reason_code(self, _client: Client, _userdata: Any, _detail: Any, code: ReasonCode, _props: Any) -> None:
        self._reason_codes.append(code)

    def _wait_for_reason_code(self) -> ReasonCode | None:
        """Return the code of the next acknowledgement, or None if the connection closes first."""
        while not self._reason_codes and self.loop(self._get_remaining_s()) == MQTTErrorCode.MQTT_ERR_SUCCESS:
            pass
        return self._reason_codes.pop(0) if self._reason_codes else None

    def _get_remaining_s(self) -> float:
        if (remaining_s := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return remaining_s
