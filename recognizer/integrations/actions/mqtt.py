"""The action that publishes to MQTT."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Self

from recognizer.errors import ActionError
from recognizer.integrations.actions.base import Action, Invocation
from recognizer.integrations.actions.payload import Payload
from recognizer.integrations.placeholders import TemplateContext, contains_secret
from recognizer.integrations.toml_table import TomlTable
lazy from recognizer.integrations.actions.mqtt_client import ConnectionSettings, Message, publish_message

BROKER_KEYS = ("host", "port", "username", "password", "tls")
_TOPIC_SYNTAX_PATTERN = "[/+#]"


@dataclass(frozen=True)
class Broker:
    """`username` and `password` are templates, and empty if they are not set."""

    host: str
    port: int
    tls: bool
    username: str
    password: str


@dataclass(frozen=True)
class MqttAction(Action):
    """Opens a connection for each message, so the broker may restart, and no stale command is delivered later."""

    kind = "mqtt"

    broker: Broker
    topic: str
    payload: Payload
    qos: int
    retain: bool
    context: TemplateContext

    @classmethod
    def from_table(cls, command_table: TomlTable, context: TemplateContext, broker_defaults: TomlTable) -> Self:
        table = command_table.get_table("mqtt")
        table.reject_unknown_keys("topic", "payload", "retain", "qos", *BROKER_KEYS)
        table.require_key("topic", '"home/lamp/set"')
        topic, payload = context.read_template(table, "topic"), Payload.from_table(table, "payload", context)
        if (qos := table.get_value("qos", 1)) not in (0, 1, 2):
            raise table.make_error("qos", "it must be 0, 1 or 2.")
        if re.search("[+#]", topic):
            raise table.make_error("topic", "+ and # are wildcards for subscribing. Give one topic.")
        if value := context.find_slot_value(topic, _TOPIC_SYNTAX_PATTERN):
            raise table.make_error("topic", f"{value!r} contains /, + or #, which is topic syntax. Put it in payload.")
        broker = _read_broker(table, broker_defaults, TemplateContext({}, context.base_directory))
        return cls(broker, topic, payload, qos, table.get_value("retain", False), context)

    def get_target(self) -> tuple[str, int]:
        return self.broker.host.lower(), self.broker.port

    def format_description(self, invocation: Invocation) -> str:
        payload = "a message" if contains_secret(self.payload.template) else self.payload.serialize(invocation).decode()
        topic = self.context.render_string(self.topic, invocation.placeholders)
        return f"publish {payload} to {topic} on {self.broker.host}:{self.broker.port}"

    def check_requirements(self) -> None:
        if not find_spec("paho"):
            raise ActionError('MQTT needs the extra "home". In a clone of the project, run: pip install ".[home]"')
        self.context.check_secrets(self.payload.template, self.broker.username, self.broker.password)

    def execute(self, invocation: Invocation, timeout_s: float) -> None:
        self.check_requirements()
        if value := self.context.find_slot_value(self.topic, _TOPIC_SYNTAX_PATTERN, invocation.placeholders):
            raise ActionError(f"The speaker {value!r} contains /, + or #, which is topic syntax. Put it in payload.")
        broker, render = self.broker, self.context.render_string
        settings = ConnectionSettings(
            broker.host, broker.port, broker.tls, render(broker.username, {}), render(broker.password, {})
        )
        topic, payload = render(self.topic, invocation.placeholders), self.payload.serialize(invocation)
        publish_message(settings, Message(topic, payload, self.qos, self.retain), timeout_s)


def _read_broker(overrides: TomlTable, defaults: TomlTable, context: TemplateContext) -> Broker:
    """`context` has no slots, so that speech never selects the broker."""
    tables = {key: overrides if key in overrides.entries else defaults for key in BROKER_KEYS}
    host, tls = context.read_template(tables["host"], "host", "localhost"), tables["tls"].get_value("tls", False)
    port = tables["port"].get_value("port", 8883 if tls else 1883)
    username, password = (context.read_template(tables[k], k, allow_secrets=True) for k in ("username", "password"))
    if not re.fullmatch(r"[\w.-]+|[\da-fA-F.]*(:[\da-fA-F.]*){2,}", host):
        raise tables["host"].make_error("host", 'it must be only a host name or an address, as in "broker.local".')
    if not 0 < port < 2**16:
        raise tables["port"].make_error("port", "it must be from 1 to 65535.")
    if password and not username:
        raise tables["password"].make_error("password", "MQTT requires a username with a password. Add username.")
    return Broker(host, port, tls, username, password)
