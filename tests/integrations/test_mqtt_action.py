"""The `mqtt` action, with a real Mosquitto."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from recognizer.errors import ActionError
from tests.integrations.helpers import SPECIAL_WORD, TIMEOUT_S


def format_action(port, extra_keys="", *, topic="home/{level}", password="{env:TOKEN}"):
    broker_table = f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\nusername = "house"\npassword = "{password}"'
    return f'mqtt = {{ topic = "{topic}", retain = true{extra_keys} }}\n{broker_table}'


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_a_message_is_published(qos, execute_action, broker):
    execute_action(format_action(broker.port, f""", qos = {qos}, payload = '[1, "{{word}}"]'"""))
    topic, payload = broker.fetch_retained_message()
    assert (topic, json.loads(payload)) == ("home/20", [1, SPECIAL_WORD])


@pytest.mark.parametrize("qos", [1, 2])
def test_a_message_that_the_acl_denies_is_a_failure(qos, execute_action, broker):
    with pytest.raises(ActionError, match=r"Not authorized.*ACL"):
        execute_action(format_action(broker.port, f", qos = {qos}", topic="garage/door"))


def test_the_broker_may_restart_and_nothing_stale_is_delivered(execute_action, broker):
    execute_action(format_action(broker.port, ', payload = "before"'))
    broker.stop()
    with pytest.raises(ActionError, match="Check that the broker is running"):
        execute_action(format_action(broker.port, ', payload = "during"'))
    broker.start()
    execute_action(format_action(broker.port, ', payload = "after"'))
    assert broker.fetch_retained_message() == ("home/20", "after")


def test_a_wrong_password_is_reported(execute_action, broker):
    with pytest.raises(ActionError, match=r"Not authorized.*password"):
        execute_action(format_action(broker.port, password="not s3cret"))


def test_tls_requires_a_trusted_authority(execute_action, broker, issue_certificates, monkeypatch):
    broker.stop()
    broker.start(certificates := issue_certificates())
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with pytest.raises(ActionError, match="Check port, tls"):
        execute_action(format_action(broker.port))
    with pytest.raises(ActionError, match="Set SSL_CERT_FILE"):
        execute_action(format_action(broker.port, ", tls = true"))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.authority))
    execute_action(format_action(broker.port, ', tls = true, payload = "encrypted"'))
    assert broker.fetch_retained_message(tls={"ca_certs": str(certificates.authority)}) == ("home/20", "encrypted")


@pytest.mark.parametrize("rejection", [b"\x20\x02\x00\x01", b""], ids=["connack", "close"])
def test_a_broker_without_mqtt_5_gets_the_message_over_3_1_1(rejection, execute_action):
    def run_legacy_broker(listener):
        protocol_levels = []
        for connack in (rejection, b"\x20\x02\x00\x00"):
            with listener.accept()[0] as connection:
                protocol_levels.append(connection.recv(4096)[8])
                connection.sendall(connack)
                if connack != rejection:
                    return protocol_levels, connection.recv(4096)
        return None

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as executor:
        listener.settimeout(TIMEOUT_S)
        result = executor.submit(run_legacy_broker, listener)
        execute_action(format_action(listener.getsockname()[1], ', qos = 0, payload = "ON"'))
        protocol_levels, packet = result.result()
    assert protocol_levels == [5, 4] and b"home/20ON" in packet


def test_a_broker_that_never_responds_times_out(execute_action):
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(TimeoutError):
        execute_action(format_action(listener.getsockname()[1]), timeout_s=0.3)
