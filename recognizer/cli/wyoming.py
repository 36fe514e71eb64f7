"""`wyoming`."""

from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
lazy import asyncio

import click

from recognizer.cli import options
from recognizer.cli.output import print_err, print_out
from recognizer.errors import RecognizerError
lazy from recognizer.api import Recognizer
lazy from recognizer.integrations.commands_file import CommandsFile
lazy from recognizer.integrations.kept import Kept
lazy from recognizer.integrations.utterance_recorder import UtteranceRecorder
lazy from recognizer.integrations.wyoming.discovery import announce_server
lazy from recognizer.integrations.wyoming.fallback import Fallback
lazy from recognizer.integrations.wyoming.server import WyomingServer
lazy from recognizer.integrations.wyoming.service import Service

_HOME_PACKAGES = ("wyoming", "zeroconf")


@click.command()
@click.option(
    "--uri",
    default="tcp://127.0.0.1:10400",
    show_default=True,
    metavar="URI",
    help="Where to listen. Port 0 picks one.",
)
@click.option(
    "--commands",
    type=options.PATH,
    metavar="FILE",
    help="Transcribe only the sentences of this commands file, or of Home Assistant's sentence files. No action runs.",
)
@click.option("--wake", multiple=True, metavar="WORD", help="A wake word, besides those of --commands. Repeatable.")
@click.option("--fallback", metavar="URI", help="Send the audio that is not understood to this Wyoming speech-to-text.")
@click.option(
    "--fallback-timeout",
    type=click.FloatRange(0.1, 300),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="After this, the transcript is empty.",
)
@click.option("--no-zeroconf", is_flag=True, help="Do not announce a server that listens beyond loopback.")
@options.keep
@options.library
@options.sensitivity
def wyoming(
    uri: str,
    commands: Path | None,
    wake: tuple[str, ...],
    fallback: str | None,
    fallback_timeout: float,
    no_zeroconf: bool,
    keep: int | None,
    library: Path,
    sensitivity: float | None,
) -> None:
    """Serve wake words and speech to text to Home Assistant.

    \b
    recognizer wyoming --commands house.toml
    recognizer wyoming --wake "hey computer" --commands custom_sentences/en --fallback tcp://localhost:10300
    """
    if not all(map(find_spec, _HOME_PACKAGES)):
        raise RecognizerError('`wyoming` needs the extra "home". In a clone of the project, run: pip install ".[home]"')

    # Not `open_library`: clients run side by side, and their progress bars would interleave.
    with Recognizer(library, sensitivity=sensitivity) as recognizer:
        service = Service(
            recognizer,
            print_err,
            commands=CommandsFile(commands, warn=print_err) if commands else None,
            wake_words=wake,
            fallback=None if fallback is None else Fallback(fallback, fallback_timeout, warn=print_err),
            create_recorder=partial(UtteranceRecorder, Kept(library), limit=keep, warn=print_err) if keep else None,
        )
        try:
            asyncio.run(_run_server(service, uri, should_announce=not no_zeroconf))
        except KeyboardInterrupt:
            print_err("Stopped.")


async def _run_server(service: Service, uri: str, *, should_announce: bool) -> None:
    server = await WyomingServer(service).start(uri)
    addresses = [socket.getsockname()[:2] for socket in server.sockets]
    for host, port in addresses:
        print_out(f"tcp://{f'[{host}]' if ':' in host else host}:{port}")
    if public_hosts := [host for host, _ in addresses if not ip_address(host).is_loopback]:
        print_err(
            "The protocol has no password: whoever can reach that address can list your words, and try sound on them."
        )
    print_err("Add that host and port to Home Assistant's Wyoming integration. Ctrl-C stops.")
    is_announced = should_announce and public_hosts
    async with announce_server(public_hosts, addresses[0][1], warn=print_err) if is_announced else nullcontext():
        await asyncio.Event().wait()
