import asyncio
import json
import shutil

import pytest

from recognizer.errors import ActionError
from recognizer.integrations.parser import read_commands
from recognizer.integrations.wyoming.server import WyomingServer
from recognizer.integrations.wyoming.service import Service
from tests.integrations.helpers import SPECIAL_WORD, TIMEOUT_S, call_in_thread
from tests.integrations.servers import Mosquitto, create_certificates, run_http_server


@pytest.fixture
def write_commands(tmp_path):
    """Write a commands file, and return its path."""

    def write_file(text):
        (tmp_path / "house.toml").write_text(text, encoding="utf-8")
        return tmp_path / "house.toml"

    return write_file


@pytest.fixture
def execute_action(write_commands, monkeypatch):
    """Execute an action with the slots {word} and {level}, and assert that no message reveals the secret TOKEN."""
    monkeypatch.setenv("TOKEN", "s3cret")

    def execute(toml, *, word=SPECIAL_WORD, speaker=None, timeout_s=TIMEOUT_S):
        lists = f"[lists]\nword = [{json.dumps(word)}]\nlevel = {{ two = 20 }}\n"
        path = write_commands(f"{lists}[[command]]\nname='x'\nsay=['{{word}}','{{level}}']\n{toml}")
        (command,) = read_commands(path).commands
        (action,) = command.actions
        invocation = command.create_invocation([word, "two"], [("word", word), ("level", 20)], speaker)
        assert "s3cret" not in action.format_description(invocation)
        try:
            call_in_thread(action.execute, invocation, timeout_s)
        except ActionError as error:
            assert "s3cret" not in str(error)
            raise

    return execute


@pytest.fixture
def serve(words):
    """Run a client coroutine function, which receives the URI of a Wyoming server with these options."""

    async def run_server(run_client, options):
        server = await WyomingServer(Service(words, print, **options)).start("tcp://127.0.0.1:0")
        try:
            return await asyncio.wait_for(run_client(f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"), 120)
        finally:
            server.close()

    return lambda run_client, **options: call_in_thread(asyncio.run, run_server(run_client, options))


@pytest.fixture
def http_server():
    with run_http_server() as server:
        yield server


@pytest.fixture
def issue_certificates(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    return lambda name="tls", **options: create_certificates(tmp_path / name, **options)


@pytest.fixture
def broker(tmp_path):
    if not (program := shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")):
        pytest.skip("needs mosquitto")
    broker = Mosquitto(program, tmp_path)
    broker.start()
    yield broker
    broker.stop()
