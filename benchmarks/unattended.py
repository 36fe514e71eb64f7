"""Hours of sound through `listen --commands --keep`, with its memory: `python -m benchmarks.unattended`. Linux only.

The microphone is replaced by synthetic sound, which comes as fast as it is read. Each five minutes are a quiet room
with one command, which runs a program, and 15 s of other words.
"""

import argparse
import io
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import Self
from unittest.mock import patch

import numpy as np

from recognizer import Recognizer
from recognizer.audio.decode import read_recording
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.cli.demo import get_samples_directory
from recognizer.cli.group import cli

SCENE_S = 300
CHUNK = 640  # the 40 ms that a microphone gives
COMMANDS = """
wake = ["lights on"]
lists.thing = ["music", "coffee"]

[[command]]
say = ["open", "{thing}"]
run = ["sh", "-c", "echo >> acted"]
"""


class Room:
    """Stands in for the microphone, and notes the state of the process after each hour."""

    sample_rate, device = SAMPLE_RATE, SimpleNamespace(name="a synthetic room")

    def __init__(self, hours: int) -> None:
        self._hours, self.rows, samples = hours, list[str](), get_samples_directory()
        command = [_create_speech(samples / "test" / word / "john_3.ogg") for word in ("lights on", "open", "music")]
        talk = np.concatenate([_create_speech(path) for path in sorted((samples / "unknown").iterdir())])
        self._sounds = {60: np.concatenate(command), 180: talk[: 15 * SAMPLE_RATE]}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __iter__(self) -> Iterator[Samples]:
        rng = np.random.default_rng(0)
        for hour in range(1, self._hours + 1):
            for first in range(0, 3600 * SAMPLE_RATE, CHUNK):
                chunk = 1e-3 * rng.standard_normal(CHUNK, np.float32)
                for start_s, sound in self._sounds.items():
                    if (offset := first % (SCENE_S * SAMPLE_RATE) - start_s * SAMPLE_RATE) >= 0:
                        part = sound[offset : offset + CHUNK]
                        chunk[: len(part)] += part
                yield chunk
            resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
            files, threads = len(list(Path("/proc/self/fd").iterdir())), threading.active_count()
            self.rows.append(f"| {hour} | {resident_mb:.1f} | {files} | {threads} | {time.process_time():.0f} |")


def _create_speech(path: Path) -> Samples:
    return read_recording(path).condition_samples() / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=10)
    room = Room(hours := parser.parse_args().hours)
    with tempfile.TemporaryDirectory() as directory:
        library, commands, acted = (Path(directory, name) for name in ("words.sqlite", "house.toml", "acted"))
        commands.write_text(COMMANDS)
        acted.touch()
        with Recognizer(library) as recognizer:
            recognizer.enroll_from(get_samples_directory() / "enroll")
        with patch("recognizer.audio.microphone.Microphone", return_value=room), redirect_stdout(io.StringIO()):
            cli(["listen", "--library", str(library), "--commands", str(commands), "--keep"], standalone_mode=False)
        print("| Hour | Resident MB | Open files | Threads | CPU s |\n|---|---|---|---|---|", *room.rows, sep="\n")
        print(f"\nIt acted {len(acted.read_text())} times on {hours * 3600 // SCENE_S} commands.")


if __name__ == "__main__":
    main()
