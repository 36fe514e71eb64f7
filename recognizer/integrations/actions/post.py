"""The action that POSTs to a URL."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
lazy import asyncio

lazy import httpx

from recognizer.errors import ActionError
from recognizer.integrations.actions.base import Action, Invocation
from recognizer.integrations.actions.network import create_tls_context, translate_connection_error
from recognizer.integrations.actions.payload import Payload
from recognizer.integrations.placeholders import SECRET_PATTERN, TemplateContext, contains_slot, percent_encode
from recognizer.integrations.toml_table import TomlTable

# The scheme and authority, or a secret that contains them.
_URL_PREFIX = re.compile(rf"(?i:https?)://(?P<authority>(?:{SECRET_PATTERN}|[^/?#])+)|{SECRET_PATTERN}(?::\d+)?")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MALFORMED_REQUEST = "The URL or a header is malformed. Check them, and the secrets in them."


@dataclass(frozen=True)
class PostAction(Action):
    """Sends one request. It follows no redirect and uses no proxy, so its secrets go to that server alone.

    Attributes:
        url_prefix: The template of the scheme and authority, whose secrets are substituted verbatim.
        url_suffix: The template of the path and query, whose slots and secrets are percent-encoded.
    """

    kind = "post"

    url_prefix: str
    url_suffix: str
    headers: Mapping[str, str]
    body: Payload
    context: TemplateContext

    @classmethod
    def from_table(cls, command_table: TomlTable, context: TemplateContext) -> Self:
        table = command_table.get_table("post")
        table.reject_unknown_keys("url", "body", "headers")
        table.require_key("url", '"http://homeassistant.local:8123/api/webhook/lamp"')
        url = context.read_template(table, "url", allow_secrets=True).strip()
        if not (prefix := _URL_PREFIX.match(url)):
            raise table.make_error("url", "it must begin with http:// or https://, followed by a host name.")
        if "@" in re.sub(SECRET_PATTERN, "", prefix[0]):
            raise table.make_error("url", "it contains credentials. Send them in headers, as Authorization.")
        if contains_slot(prefix[0]):
            raise table.make_error("url", "a slot cannot name the server. Put it in the path or the body.")
        headers = _read_headers(table.get_table("headers"), context)
        return cls(prefix[0], url[prefix.end() :], headers, Payload.from_table(table, "body", context), context)

    def get_target(self) -> str:
        return self.url_prefix.rpartition("://")[2].lower()

    def format_description(self, invocation: Invocation) -> str:
        return f"POST to {self.url_prefix.rpartition('://')[2]}"  # the path of a webhook is its password

    def check_requirements(self) -> None:
        self.context.check_secrets(self.url_prefix, self.url_suffix, self.body.template, self.headers)

    def execute(self, invocation: Invocation, timeout_s: float) -> None:
        # The messages of these exceptions quote the URL or the header, so none is passed on.
        try:
            status = asyncio.run(_send_request(self._build_request(invocation), timeout_s))
        except httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError:
            raise ActionError(_MALFORMED_REQUEST) from None
        except httpx.RemoteProtocolError:
            raise ActionError("The server sent no valid HTTP response. Check the port, and http or https.") from None
        except (httpx.TransportError, OSError) as error:
            raise translate_connection_error(error, "server") from None
        if httpx.codes.is_success(status) or status == httpx.codes.SEE_OTHER:  # 303 points to the result of a POST
            return
        remedy = "Check the URL, the headers and the body."
        if httpx.codes.is_redirect(status):
            remedy = "Redirects are not followed: give the final URL, and check the credentials."
        raise ActionError(f"The server responded with {status} {httpx.codes.get_reason_phrase(status)}. {remedy}")

    def _build_request(self, invocation: Invocation) -> httpx.Request:
        render, values = self.context.render_string, invocation.placeholders
        url = httpx.URL(render(self.url_prefix, values) + render(self.url_suffix, values, _escape_url_component))
        if url.userinfo:
            raise ActionError("The URL contains credentials. Send them in headers, as Authorization.")
        if not url.host or not 0 < (url.port or 1) < 2**16:
            raise ActionError(_MALFORMED_REQUEST)
        headers = {name: render(template, values).strip() for name, template in self.headers.items()}
        headers.setdefault("Content-Type", "application/json" if self.body.is_json else "text/plain; charset=utf-8")
        content = self.body.serialize(invocation, headers["Content-Type"])
        return httpx.Request("POST", url, headers=httpx.Headers(headers, encoding="latin-1"), content=content)


def _read_headers(table: TomlTable, context: TemplateContext) -> dict[str, str]:
    headers = {}
    for name in table.entries:
        if not _HEADER_NAME.fullmatch(name):
            raise table.make_error(repr(name), "it is not a valid header name. Use letters, digits and hyphens.")
        headers[name.title()] = template = context.read_template(table, name, allow_secrets=True)
        if value := context.find_slot_value(template, r"[^ -~]"):
            raise table.make_error(name, f"{value!r} cannot be sent in a header. Put it in the body.")
    return headers


def _escape_url_component(text: str) -> str:
    return text.replace(".", "%2E") if text in (".", "..") else percent_encode(text)  # httpx resolves dot segments


async def _send_request(request: httpx.Request, timeout_s: float) -> int:
    """Return the status code, without reading the body.

    httpx's own timeouts restart with each byte, so a total one needs asyncio. Its `Client` would log the URL.
    """
    async with asyncio.timeout(timeout_s), httpx.AsyncHTTPTransport(verify=create_tls_context()) as transport:
        response = await transport.handle_async_request(request)
        await response.aclose()
        return response.status_code
