import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from recognizer.web.server import Server
from recognizer.web.tokens import get_token_path, load_token
from tests.sounds import COMMAND, get_test_path
from tests.web.helpers import PATIENCE_S


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("RECOGNIZER_TOKEN", raising=False)


@pytest.fixture
def link(run, monkeypatch):
    """Run `serve` up to where it would wait for requests, and give the link that it prints."""
    monkeypatch.setattr(Server, "warm_up", lambda _: None)
    monkeypatch.setattr(Server, "run", lambda _: None)
    return lambda *options: httpx.URL(run("serve", "--port", 0, *options).stdout.strip())


def test_serve_prints_its_link_asks_for_the_token_and_stops_quietly(library):
    command = [*COMMAND, "serve", "--port", "0", "--library", library]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
    ) as process:
        try:
            url = httpx.URL(process.stdout.readline().strip()).join("/api/recognize")
            request = {"content": get_test_path("help").read_bytes(), "timeout": PATIENCE_S, "trust_env": False}
            assert httpx.post(url, **request).status_code == 401
            bearer = {"authorization": f"Bearer {get_token_path().read_text()}"}
            assert httpx.post(url, headers=bearer, **request).json()["word"] == "help"
            process.send_signal(signal.SIGINT)
            output, messages = process.communicate(timeout=PATIENCE_S)
        finally:
            process.kill()
    assert output == ""
    assert str(get_token_path()) in messages
    assert messages.splitlines()[2:] == ["Stopped."]


def test_the_token_lasts_across_restarts_and_is_private(link):
    umask = os.umask(0)
    try:
        first = link().params["token"]
    finally:
        os.umask(umask)
    assert len(first) >= 32
    assert link().params["token"] == get_token_path().read_text() == first
    assert get_token_path().stat().st_mode & 0o777 == 0o600


def test_a_token_that_is_blank_or_was_open_to_others_is_replaced():
    first = load_token()
    get_token_path().chmod(0o644)
    assert load_token() != first
    assert get_token_path().stat().st_mode & 0o777 == 0o600
    get_token_path().write_text("\n")
    assert len(load_token()) >= 32
    get_token_path().write_bytes("my own\r\n".encode("utf-8-sig"))
    assert load_token() == "my own"


def test_the_token_can_be_chosen_or_waived(link, monkeypatch):
    assert link("--token", "sesame").params["token"] == "sesame"
    monkeypatch.setenv("RECOGNIZER_TOKEN", "open")
    assert link().params["token"] == "open"
    assert not link("--no-token").params
    assert not get_token_path().exists()


@pytest.mark.parametrize(
    ("options", "expected"),
    [(["--token", ""], "is empty"), (["--token", "a", "--no-token"], "contradict"), (["--no-token"], "needs a token")],
)
def test_an_unsafe_choice_of_token_is_refused(run, monkeypatch, options, expected):
    monkeypatch.setattr("recognizer.web.server.is_loopback", lambda _: False)  # so that no real port is opened
    result = run("serve", "--port", 0, *options)
    assert result.exit_code == 2
    assert expected in result.stderr


def test_commands_may_lack_words_but_not_be_malformed(run, link, tmp_path):
    (file := tmp_path / "home.toml").write_text('[[command]]\nname = "a"\nsay = ["tea"]')
    assert "lack 1 of their words, such as 'tea'" in run("serve", "--port", 0, "--commands", file, "--dry-run").stderr
    file.write_text("[[comand]]")
    assert run("serve", "--port", 0, "--commands", file).exit_code == 2
    assert "goes with --commands" in run("serve", "--port", 0, "--dry-run").stderr


def test_a_busy_port_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        result = run("serve", "--port", port, "--no-token")
    assert result.exit_code == 1
    assert result.stderr == f"Error: Port {port} is in use. Stop what uses it, or choose another with --port.\n"


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    result = run("serve")
    assert result.exit_code == 1
    assert 'pip install ".[web]"' in result.stderr


def test_a_file_that_is_no_library_is_refused_at_the_start(run, tmp_path):
    (tmp_path / "words.sqlite").write_text("a shopping list")
    result = run("serve", "--port", 0)
    assert result.exit_code == 1
    assert "not a library" in result.stderr
