"""The `post` action, with real HTTP and HTTPS servers."""

import json
import logging
from urllib.parse import parse_qs, unquote
from xml.etree import ElementTree

import pytest

from recognizer.errors import ActionError
from tests.integrations.helpers import SPECIAL_WORD
from tests.integrations.servers import find_free_port, run_http_server

JSON, TEXT, FORM = "application/json", "text/plain; charset=utf-8", "application/x-www-form-urlencoded"
INVOCATION = {
    "command": "x",
    "words": [SPECIAL_WORD, "two"],
    "values": {"word": SPECIAL_WORD, "level": 20},
    "speaker": None,
}


def test_slots_and_secrets_stay_data_in_the_url_and_headers(execute_action, http_server, tmp_path, caplog):
    secret = "s3cret&a=b#c/d?e%41+"
    (tmp_path / "key").write_text(f"\ufeff{secret}\r\n")
    caplog.set_level(logging.DEBUG)
    url = http_server.url + "/{file:key}/{word}?q={word}&key={file:key}"
    execute_action(f'post = {{ url = "{url}", headers.authorization = "Bearer {{env:TOKEN}}" }}')
    (request,) = http_server.requests
    path, query = request.path.split("?")
    assert list(map(unquote, path.split("/"))) == ["", secret, SPECIAL_WORD]
    assert parse_qs(query) == {"q": [SPECIAL_WORD], "key": [secret]}
    assert request.headers["Authorization"] == "Bearer s3cret" and "s3cret" not in caplog.text


@pytest.mark.parametrize(
    ("url", "expected_path"),
    [
        ("BASE?x=1", "/?x=1"),
        ("BASE", "/"),
        ("BASE/größe 1/a%20b", "/gr%C3%B6%C3%9Fe%201/a%20b"),
        ("BASE/lamp/{word}/on", "/lamp/%2E%2E/on"),
        ("{env:HOOK}", "/hook/s3cret?a=1"),
        ("{env:HOOK}&level={level}", "/hook/s3cret?a=1&level=20"),
        ("http://{file:./host}/a", "/a"),
    ],
)
def test_request_targets(url, expected_path, execute_action, http_server, monkeypatch, tmp_path):
    monkeypatch.setenv("HOOK", f"{http_server.url}/hook/s3cret?a=1")
    (tmp_path / "host").write_text(http_server.url.removeprefix("http://"))
    execute_action(f'post.url = "{url.replace("BASE", http_server.url)}"', word="..")
    assert [request.path for request in http_server.requests] == [expected_path]


@pytest.mark.parametrize(
    ("body", "media_type", "expected"),
    [
        (None, JSON, INVOCATION),
        ('{ a = ["{word}"], b = "{level}", c = "{level} %" }', JSON, {"a": [SPECIAL_WORD], "b": 20, "c": "20 %"}),
        ("""'{"say": "{word}!"}'""", JSON, {"say": SPECIAL_WORD + "!"}),
        ("""'[1, "{word}"]'""", JSON, [1, SPECIAL_WORD]),
        ("""'"{word}"'""", JSON, SPECIAL_WORD),
        ("""'{"a": {level}, "b": {word} }'""", JSON, {"a": 20, "b": SPECIAL_WORD}),
        ("""'{ "a": 1 }'""", JSON, {"a": 1}),
        ("' [1, 2]'", JSON, [1, 2]),
        ("'{}'", JSON, {}),
        ("'say {word}'", TEXT, f"say {SPECIAL_WORD}"),
        ("'[{word}]'", TEXT, f"[{SPECIAL_WORD}]"),
        ("'{level}'", TEXT, "20"),
    ],
)
def test_the_body_determines_the_media_type(body, media_type, expected, execute_action, http_server):
    execute_action(f'post.url = "{http_server.url}"\n' + (f"post.body = {body}" if body else ""))
    (request,) = http_server.requests
    assert request.headers["Content-Type"] == media_type
    assert (json.loads(request.body) if media_type == JSON else request.body.decode()) == expected


@pytest.mark.parametrize(
    ("body", "media_type", "parse_body", "expected"),
    [
        ("'a={word}&k={env:KEY}'", FORM, parse_qs, {"a": [SPECIAL_WORD], "k": ["x&y+z"]}),
        ("{ a = '{word}', n = '{level}' }", FORM.upper(), parse_qs, {"a": [SPECIAL_WORD], "n": ["20"]}),
        ("""'<a b="{word}"/>'""", "text/xml; charset=utf-8", lambda t: ElementTree.XML(t).get("b"), SPECIAL_WORD),
    ],
)
def test_the_declared_media_type_determines_the_escaping(
    body, media_type, parse_body, expected, execute_action, http_server, monkeypatch
):
    monkeypatch.setenv("KEY", "x&y+z")
    execute_action(f'post = {{ url = "{http_server.url}", body = {body}, headers.content-type = "{media_type}" }}')
    assert parse_body(http_server.requests[0].body.decode()) == expected


@pytest.mark.parametrize("path", ["/hang", "/trickle"])
def test_a_response_that_never_finishes_times_out(path, execute_action, http_server):
    with pytest.raises(TimeoutError):
        execute_action(f'post.url = "{http_server.url}{path}"', timeout_s=0.5)


@pytest.mark.parametrize("status", [204, 303])
def test_success_statuses(status, execute_action, http_server):
    execute_action(f'post.url = "{http_server.url}/status/{status}"')
    assert len(http_server.requests) == 1


@pytest.mark.parametrize("status", [301, 302, 307, 401, 500])
def test_an_error_or_a_redirect_is_a_failure_and_is_not_followed(status, execute_action, http_server):
    with pytest.raises(ActionError, match=str(status)):
        execute_action(f'post.url = "{http_server.url}/status/{status}"')
    assert len(http_server.requests) == 1


def test_proxy_variables_are_ignored(execute_action, http_server, monkeypatch):
    with run_http_server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        execute_action(f'post.url = "{http_server.url}"')
    assert (len(http_server.requests), proxy.requests) == (1, [])


def test_a_missing_or_malformed_secret_is_reported_but_not_shown(execute_action, http_server, monkeypatch):
    toml = f'post = {{ url = "{http_server.url}/s3cret", headers = {{ Key = "{{env:TOKEN}}" }} }}'
    monkeypatch.setenv("TOKEN", "s3cret\nmore")
    with pytest.raises(ActionError, match="malformed"):
        execute_action(toml)
    for url in ("s3cret", "ftp://127.0.0.1/s3cret", "http://127.0.0.1:99999/s3cret"):
        monkeypatch.setenv("TOKEN", url)
        with pytest.raises(ActionError, match="malformed"):
            execute_action('post.url = "{env:TOKEN}"')
    monkeypatch.delenv("TOKEN")
    with pytest.raises(ActionError, match="TOKEN is not set"):
        execute_action(toml)
    assert not http_server.requests


def test_connection_errors_give_their_own_remedies(execute_action, http_server):
    with pytest.raises(ActionError, match=r"refused\. Check that the server is running"):
        execute_action(f'post.url = "http://127.0.0.1:{find_free_port()}"')
    with pytest.raises(ActionError, match="uses TLS on that port"):
        execute_action(f'post.url = "{http_server.url.replace("http", "https")}"')


def test_an_authority_with_no_key_usage_is_accepted_only_from_ssl_cert_file(
    execute_action, issue_certificates, monkeypatch
):
    with run_http_server(certificates := issue_certificates()) as server:
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        with pytest.raises(ActionError, match="Set SSL_CERT_FILE"):
            execute_action(f'post.url = "{server.url}"')
        monkeypatch.setenv("SSL_CERT_FILE", str(issue_certificates("other").authority))
        with pytest.raises(ActionError, match="Check that SSL_CERT_FILE"):
            execute_action(f'post.url = "{server.url}"')
        monkeypatch.setenv("SSL_CERT_FILE", str(certificates.authority))
        execute_action(f'post.url = "{server.url}"')
    assert len(server.requests) == 1


def test_a_certificate_for_another_host_is_rejected(execute_action, issue_certificates, monkeypatch):
    certificates = issue_certificates(subject_alt_name="DNS:other.invalid")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.authority))
    with run_http_server(certificates) as server, pytest.raises(ActionError, match="for another host"):
        execute_action(f'post.url = "{server.url}"')
    assert not server.requests
