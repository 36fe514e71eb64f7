"""`serve --proxy`, behind a reverse proxy that adds a path prefix and a frame, as Home Assistant's ingress does."""

import re
import select
import socket
import socketserver
import threading
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import expect

from tests.sounds import mix_with_noise, read_word
from tests.web.browsing import get_button
from tests.web.helpers import PATIENCE_S, get_error, write_wav

PREFIX, PROXY_ADDRESS = "/api/ingress/abc/", "127.0.0.2"
FRAME_PAGE = (
    f'HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<iframe src="{PREFIX}#try" width=900 height=600></iframe>'
)


@pytest.fixture
def server(library, serve):
    return serve(proxy_address=PROXY_ADDRESS)


@pytest.fixture
def proxy_url(server):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            address = "127.0.0.1", httpx.URL(server.address).port
            with suppress(OSError), socket.create_connection(address, source_address=(PROXY_ADDRESS, 0)) as upstream:
                while data := (source := select.select([self.request, upstream], [], [])[0][0]).recv(65536):
                    if source is upstream:
                        self.request.sendall(data)
                    elif data.startswith(b"GET /") and not data.startswith(f"GET {PREFIX}".encode()):
                        return self.request.sendall(FRAME_PAGE.encode())
                    else:
                        data = data.replace(f" {PREFIX}".encode(), b" /", 1)
                        upstream.sendall(re.sub(rb"\r\nHost:", b"\r\nHost: addon\r\nX-Forwarded-Host:", data, count=1))
            return None

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


def test_only_the_proxy_is_answered_and_only_for_its_own_origin(client, proxy_url):
    assert "only its proxy" in get_error(client.get("/api/words", headers={"X-Forwarded-For": PROXY_ADDRESS}), 403)
    url, options = f"{proxy_url}{PREFIX}api/words", {"trust_env": False, "timeout": PATIENCE_S}
    assert len(httpx.get(url, headers={"Origin": proxy_url}, **options).json()) == 10
    assert "other sites" in get_error(httpx.get(url, headers={"Origin": "http://other.example"}, **options), 403)


def test_the_page_listens_in_a_frame_under_a_prefix(proxy_url, browser, microphone_file):
    write_wav(microphone_file, mix_with_noise(1, read_word("coffee"), 5))
    with browser.new_context(permissions=["microphone"]) as context:
        page = context.new_page()
        page.goto(proxy_url)
        get_button(frame := page.frame_locator("iframe"), "Listen").click()
        page.mouse.move(0, 0)
        expect(frame.locator(".utterance h3")).to_have_text("coffee")
