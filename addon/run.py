"""The add-on's entry point: types the words that its options need, then runs the Wyoming server and the page."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx

from recognizer import Recognizer, RecognizerError
from recognizer.library.records import compute_word_key

COMMAND = [sys.executable, "-m", "recognizer"]
WYOMING_PORT, PAGE_PORT = 10400, 8765
INGRESS_ADDRESS = "172.30.32.2"  # the Supervisor's, which authenticates Home Assistant's users


def type_wake_words(library: Path, options: dict[str, Any]) -> None:
    """A word that exists is left alone: its owner may have replaced its typed take with recordings."""
    with Recognizer(library) as recognizer:
        known_keys = {compute_word_key(word.word) for word in recognizer.words()}
        if missing_words := [word for word in options["wake_words"] if compute_word_key(word) not in known_keys]:
            recognizer.enroll_typed(missing_words, options["language"])


def publish_discovery(supervisor_url: str) -> None:
    message = {"service": "wyoming", "config": {"uri": f"tcp://{socket.gethostname()}:{WYOMING_PORT}"}}
    headers = {"Authorization": f"Bearer {os.environ['SUPERVISOR_TOKEN']}"}
    try:
        httpx.post(f"{supervisor_url}/discovery", json=message, headers=headers, trust_env=False).raise_for_status()
    except httpx.HTTPError:
        print(f"Discovery failed. Add the Wyoming integration with {message['config']['uri']}.", file=sys.stderr)


def run_servers(library: Path, options: dict[str, Any], config_directory: Path, supervisor_url: str) -> int:
    """Return when either server exits, with its status."""
    common = [f"--library={library}"]
    if sentences := options.get("sentences"):
        common.append(f"--commands={config_directory / sentences}")
        if status := subprocess.call([*COMMAND, "type", f"--language={options['language']}", *common]):
            return status
    common += [f"--keep={options['keep']}"] * bool(options["keep"])
    wyoming = ["wyoming", f"--uri=tcp://0.0.0.0:{WYOMING_PORT}", "--no-zeroconf", *common]
    wyoming += [f"--wake={word}" for word in options["wake_words"]]
    wyoming += [f"--fallback={options.get('fallback')}"] * bool(options.get("fallback"))
    page = ["serve", "--host=0.0.0.0", f"--port={PAGE_PORT}", f"--proxy={INGRESS_ADDRESS}", *common]
    page += ["--dry-run"] * bool(sentences)
    with ExitStack() as stack:
        for arguments in (wyoming, page):
            process = stack.enter_context(subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE))
            stack.callback(process.terminate)
            if not (process.stdout and process.stdout.readline()):  # each prints its address once it is ready
                return process.wait()
        publish_discovery(supervisor_url)
        return os.waitstatus_to_exitcode(os.wait()[1]) or 1


def main() -> int | str:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/data")
    parser.add_argument("--config", type=Path, default="/homeassistant")
    parser.add_argument("--supervisor", default="http://supervisor")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    options, library = json.loads((arguments.data / "options.json").read_bytes()), arguments.data / "words.sqlite"
    try:
        type_wake_words(library, options)
    except RecognizerError as error:
        return f"Error: {error}"
    return run_servers(library, options, arguments.config, arguments.supervisor)


if __name__ == "__main__":
    sys.exit(main())
