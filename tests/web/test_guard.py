"""Foreign names appear only in headers: every connection goes to the test's own server."""

import http.client
import json
import re
from contextlib import closing

import pytest
from websockets.exceptions import InvalidStatus

from recognizer.web import MAX_UPLOAD_BYTES, guard
from recognizer.web.app import STATIC
from tests.web.helpers import PATIENCE_S, get_error, open_socket

HANDSHAKE = {
    "connection": "Upgrade",
    "upgrade": "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def begin_upload(server, route, **headers):
    connection = http.client.HTTPConnection(server.address.removeprefix("http://"), timeout=PATIENCE_S)
    connection.putrequest(*route.split())
    for name, value in headers.items():
        connection.putheader(name.replace("_", "-"), value)
    connection.endheaders()
    return closing(connection)


def test_it_listens_on_loopback_and_answers_to_its_names(server, client):
    assert server.address.startswith("http://127.0.0.1:")
    assert server.token is None
    for host in ("localhost", "LOCALHOST:8765", "127.0.0.1:9000", "[::1]:8765"):
        assert client.get("/api/words", headers={"host": host, "origin": f"http://{host}"}).status_code == 200


def test_a_foreign_host_is_refused(client):
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80", "localhost@x.example", ""):
        assert "localhost" in get_error(client.get("/api/words", headers={"host": host}), 403)
        assert client.get("/", headers={"host": host}).status_code == 403
    assert client.get("/api/listen", headers={"host": "other.example", **HANDSHAKE}).status_code == 403


def test_a_foreign_origin_can_neither_read_nor_change(server, client, words):
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"{server.address}.other.example"):
        for method, path in (("GET", "takes/1/audio"), ("DELETE", "takes/1"), ("OPTIONS", "takes/1")):
            assert "other sites" in get_error(client.request(method, f"/api/{path}", headers={"origin": origin}), 403)
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(server, "listen", origin=origin)
    assert len(words.takes()) == 90


def test_another_site_may_link_to_the_page_but_not_embed_a_take(client):
    assert client.get("/", headers={"sec-fetch-site": "cross-site"}).status_code == 200
    for site in ("cross-site", "same-site"):
        assert client.get("/api/takes/1/audio", headers={"sec-fetch-site": site}).status_code == 403


def test_a_token_is_needed_everywhere_once_there_is_one(library, serve, connect):
    server = serve(token="sésame/1")
    client = connect(server)
    for path in ("/", "/?token=wrong", "/static/js/main.js", "/openapi.json", "/api/words"):
        assert "token" in get_error(client.get(path), 401)
    assert client.get("/api/words", headers={"authorization": "Bearer wrong"}).status_code == 401
    with pytest.raises(InvalidStatus, match="401"):
        open_socket(server, "listen")

    assert client.get("/api/words", params={"token": server.token}).status_code == 200
    assert client.get(server.link, follow_redirects=True).url == f"{server.address}/"
    assert client.get("/api/words").status_code == 200  # by the cookie
    assert client.get("/api/words", headers={"origin": "http://other.example"}).status_code == 403


def test_with_a_token_any_host_is_answered(serve, connect):
    server = serve(token="sesame")
    client, host = connect(server), {"host": "study.example"}
    assert client.get("/api/words", headers=host).status_code == 401
    assert client.get("/api/words", headers={"authorization": f"Bearer {server.token}", **host}).status_code == 200


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1", "study.example"])
def test_other_addresses_are_not_loopback(address):
    assert not guard.is_loopback(address)


def test_a_declared_size_is_refused_before_the_body_is_sent(server):
    with begin_upload(server, "POST /api/recognize", content_length=MAX_UPLOAD_BYTES + 1) as connection:
        response = connection.getresponse()
        assert response.status == 413
        assert "64 MB" in json.load(response)["error"]


@pytest.mark.parametrize("route", ["POST /api/recognize", "PATCH /api/settings"])
def test_an_endless_upload_is_refused_as_it_arrives(server, monkeypatch, route):
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", 1000)
    with begin_upload(server, route, transfer_encoding="chunked") as connection:
        connection.send(b"%x\r\n%b\r\n" % (600, bytes(600)) * 2)
        assert connection.getresponse().status == 413


def test_the_policy_allows_nothing_from_elsewhere(client):
    for path in ("/", "/api/words", "/nothing"):
        headers = client.get(path).headers
        sources = {source for part in headers["content-security-policy"].split(";") for source in part.split()[1:]}
        assert sources == {"'none'", "'self'", "blob:", "'script'"}
        assert headers["x-content-type-options"] == "nosniff"
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_no_file_of_the_page_names_another_site():
    text = "".join(file.read_text(encoding="utf-8") for file in STATIC.rglob("*.*"))
    assert set(re.findall(r"\w+://[^\s\"')]+", text)) == {"http://www.w3.org/2000/svg"}
