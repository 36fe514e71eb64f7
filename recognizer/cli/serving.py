"""`serve`."""

from importlib.util import find_spec
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

import click
from click.core import ParameterSource

from recognizer.cli import options
from recognizer.cli.output import print_err, print_out
from recognizer.errors import RecognizerError, SettingError
from recognizer.web import DEFAULT_HOST, DEFAULT_PORT
lazy from recognizer.api import Recognizer
lazy from recognizer.integrations.commands_file import CommandsFile
lazy from recognizer.web.server import Server
lazy from recognizer.web.service import Service
lazy from recognizer.web.tokens import get_token_path, load_token

_WEB_PACKAGES = ("fastapi", "uvicorn", "websockets")


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0 picks one.")
@click.option("--host", default=DEFAULT_HOST, show_default=True, metavar="ADDRESS", help="The address to listen on.")
@click.option(
    "--token",
    envvar="RECOGNIZER_TOKEN",
    metavar="SECRET",
    help="What every request must carry.  [default: $RECOGNIZER_TOKEN, else a lasting one, in a file]",
)
@click.option("--no-token", is_flag=True, help="Let in every user of this machine. On loopback only.")
@click.option(
    "--proxy",
    type=ip_address,
    metavar="ADDRESS",
    help="Answer only the reverse proxy at this IP address, with no token. It must authenticate its users.",
)
@options.commands
@click.option("--dry-run", is_flag=True, help="With --commands: say what each command would do, and do nothing.")
@options.keep
@options.library
def serve(
    port: int,
    host: str,
    token: str | None,
    no_token: bool,
    proxy: IPv4Address | IPv6Address | None,
    commands: Path | None,
    dry_run: bool,
    keep: int | None,
    library: Path,
) -> None:
    """Type, record and try words in the browser.

    It prints the link to a local page, and gives other programs an HTTP API. Other commands can work on the
    library meanwhile.

    \b
    recognizer serve
    curl --oauth2-bearer "$TOKEN" --data-binary @unknown.wav http://127.0.0.1:8765/api/recognize
    """
    if not all(map(find_spec, _WEB_PACKAGES)):
        raise RecognizerError('`serve` needs the extra "web". In a clone of the project, run: pip install ".[web]"')

    if dry_run and not commands:
        raise click.UsageError("--dry-run goes with --commands.")
    commands_file = CommandsFile(commands, warn=print_err) if commands else None
    token, proxy_address = _resolve_token(token, no_token or bool(proxy)), str(proxy) if proxy else None
    # Not `open_library`: requests run side by side, and their progress bars would interleave.
    with Recognizer(library) as recognizer:
        service = Service(recognizer, library, commands_file, dry_run=dry_run, keep=keep, warn=print_err)
        with Server(service, host=host, port=port, token=token, proxy_address=proxy_address) as server:
            _run_server(server, service)


def _run_server(server: Server, service: Service) -> None:
    server.warm_up()
    instruction = "Open this link" if server.token or server.local else "Point the proxy at this port"
    print_err(f"Serving {service.library}. {instruction}; Ctrl-C stops.")
    print_out(server.link)
    command_set = service.commands.get_command_set(service.recognizer) if service.commands else None
    if command_set and (missing := command_set.find_missing_words(service.recognizer.words())):
        print_err(f"The commands lack {len(missing)} of their words, such as {missing[0]!r}. Add them under Commands.")
    if server.token and not server.local:
        print_err("Other machines can connect with that token. Nothing is encrypted, so use a network that you trust.")
        print_err(
            "Browsers give the microphone only to localhost and HTTPS pages; elsewhere the page takes files only."
        )
    server.run()


def _resolve_token(given: str | None, no_token: bool) -> str | None:
    if no_token:
        if click.get_current_context().get_parameter_source("token") is ParameterSource.COMMANDLINE:
            raise SettingError("--token contradicts --no-token and --proxy. Leave one out.")
        return None
    if given is None:
        token = load_token()
        print_err(f"Scripts can read the token from {get_token_path()}.")
        return token
    if not given.strip():
        raise SettingError("The token is empty. Give a secret, leave out --token, or use --no-token.")
    return given.strip()
