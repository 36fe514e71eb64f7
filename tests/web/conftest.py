import shutil
import sqlite3
import threading
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from recognizer import Recognizer
from recognizer.web.server import Server
from recognizer.web.service import Service
from tests.web.helpers import PATIENCE_S


@contextmanager
def running(library, *, token=None, port=0, proxy_address=None, **options):
    with (
        Recognizer(library) as recognizer,
        Server(Service(recognizer, library, **options), port=port, token=token, proxy_address=proxy_address) as server,
    ):
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            server.join = thread.join
            yield server
        finally:
            server.stop()
            thread.join()


@pytest.fixture
def serve(tmp_path):
    """Start a real server on the path that `library` fills. Without that fixture, its library is empty."""
    with ExitStack() as stack:
        yield lambda name="words.sqlite", **options: stack.enter_context(running(tmp_path / name, **options))


@pytest.fixture
def server(library, serve):
    return serve()


@pytest.fixture
def stop(serve):
    """Stop a server, and return the function that starts another on its port."""

    def stop_server(server):
        server.stop()
        server.join()
        return partial(serve, port=httpx.URL(server.address).port)

    return stop_server


@pytest.fixture
def connect(serve):
    """Make a client of a server. It closes before the server does."""
    with ExitStack() as stack:
        options = {"timeout": PATIENCE_S, "trust_env": False, "verify": False}  # loading certificates is slow
        yield lambda server: stack.enter_context(httpx.Client(base_url=server.address, **options))


@pytest.fixture
def client(server, connect):
    return connect(server)


@pytest.fixture
def second_removal_fails(library):
    """Have SQLite itself refuse to delete the second take of the first word, 'cancel'."""
    with closing(sqlite3.connect(library)) as db:
        db.execute("CREATE TRIGGER fail BEFORE DELETE ON takes WHEN old.id = 2 BEGIN SELECT raise(ABORT, 'no'); END")


@pytest.fixture(scope="session")
def microphone_file(tmp_path_factory):
    """Chromium plays this from its start each time that a page opens the microphone."""
    return tmp_path_factory.mktemp("microphone") / "input.wav"


@pytest.fixture(scope="session")
def browser(microphone_file):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("There is no `chromium` on the PATH. On Debian: apt install chromium")
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={microphone_file}%noloop"]
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=flags) as browser:
        yield browser


@pytest.fixture
def visit(browser, serve):
    """Open a server's page. A test fails if the page throws, breaks its policy, or asks another origin."""
    faults = []

    def open_page(server, view="", *, permissions=("microphone",), script="", **options):
        page = stack.enter_context(browser.new_context(permissions=permissions, **options)).new_page()
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: server.address not in request.url and faults.append(request.url))
        page.add_init_script(script)
        page.goto(f"{server.link}#{view}" if view else server.link)
        expect(page.locator("#summary")).not_to_be_empty()
        return page

    with ExitStack() as stack:
        yield open_page
    assert faults == []
