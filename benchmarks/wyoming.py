"""The latency of `recognizer wyoming`, with one satellite and with eight: `python -m benchmarks.wyoming`.

Each satellite behaves as Home Assistant does for it. It streams 10 ms chunks in real time until a detection, then opens
a new connection for the rest, and stops 0.7 s after the speech. It says a wake word and a command of two words, 50 ms
apart, in the bundled synthetic voices. The clients share the machine with the server.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.wake import Detect

from recognizer import Recognizer
from recognizer.audio.decode import read_recording
from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.cli.demo import get_samples_directory

WAKE_WORD, OBJECTS, VOICES = "lights on", ("music", "coffee", "help", "next"), ("john", "bryce", "ljspeech")
COMMANDS = f'wake = "{WAKE_WORD}"\nlists.object = {list(OBJECTS)}\n[[command]]\nsay = "(open|close) {{object}}"\n'
CHUNK_S, PAUSE_S, TRAILING_S = 0.01, 0.05, 0.7
FORMAT = (SAMPLE_RATE, 2, 1)
_WORD_MARGIN = 640  # samples of background that `find_word` leaves on each side


class Trial(NamedTuple):
    """Latencies from the end of the wake word, and from audio-stop. They are NaN after a missed wake word."""

    wake_ms: float
    transcript_ms: float
    is_correct: bool


def load_word(word: str, voice: str) -> Samples:
    utterance = find_word(read_recording(get_samples_directory() / "test" / word / f"{voice}_3.ogg"))
    return utterance.samples[utterance.word.start + _WORD_MARGIN : utterance.word.stop - _WORD_MARGIN] / 2


def create_utterance(rng: np.random.Generator) -> tuple[list[bytes], float, str]:
    """Return the chunks, the time at which the wake word ends, and the expected transcript."""
    voice, words = str(rng.choice(VOICES)), [str(rng.choice(["open", "close"])), str(rng.choice(OBJECTS))]
    lead_in, pause, trailing = (np.zeros(round(s * SAMPLE_RATE)) for s in (rng.uniform(1, 3), PAUSE_S, TRAILING_S))
    wake_word, verb, noun = (load_word(word, voice) for word in (WAKE_WORD, *words))
    samples = np.concatenate([lead_in, wake_word, pause, verb, pause, noun, trailing])
    pcm = np.round((samples + rng.normal(0, 1e-3, len(samples))) * 32767).astype("<i2").tobytes()
    size = 2 * round(CHUNK_S * SAMPLE_RATE)
    chunks = [pcm[offset : offset + size] for offset in range(0, len(pcm), size)]
    return chunks, (len(lead_in) + len(wake_word)) / SAMPLE_RATE, " ".join(words)


async def run_trial(uri: str, chunks: list[bytes], wake_end_s: float, expected: str) -> Trial:
    started_at, remaining = time.monotonic(), enumerate(chunks, 1)

    async def send_chunks(client: AsyncClient, response: asyncio.Future[float] | None = None) -> None:
        await client.write_event(AudioStart(*FORMAT).event())
        for number, chunk in remaining:
            await asyncio.sleep(started_at + number * CHUNK_S - time.monotonic())
            await client.write_event(AudioChunk(*FORMAT, chunk).event())
            if response and response.done():
                return

    async def wait_for_detection(client: AsyncClient) -> float:
        await client.read_event()
        return time.monotonic()

    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Detect([WAKE_WORD]).event())
        await send_chunks(client, detection := asyncio.create_task(wait_for_detection(client)))
        if detection.cancel():
            return Trial(np.nan, np.nan, False)
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Transcribe().event())
        await send_chunks(client)
        stopped_at = time.monotonic()
        await client.write_event(AudioStop().event())
        event = await client.read_event()
        transcript_s = time.monotonic() - stopped_at
    is_correct = bool(event and Transcript.is_type(event.type) and Transcript.from_event(event).text == expected)
    return Trial(1000 * (detection.result() - started_at - wake_end_s), 1000 * transcript_s, is_correct)


async def run_satellites(uri: str, satellite_count: int, trial_count: int) -> list[Trial]:
    rng = np.random.default_rng(0)
    utterances = [create_utterance(rng) for _ in range(trial_count)]

    async def run_satellite(index: int) -> list[Trial]:
        return [await run_trial(uri, *utterance) for utterance in utterances[index::satellite_count]]

    return [trial for trials in await asyncio.gather(*map(run_satellite, range(satellite_count))) for trial in trials]


@contextmanager
def run_server(*options: str) -> Iterator[str]:
    """Run `recognizer wyoming` in a process of its own, and yield its URI."""
    command = [sys.executable, "-m", "recognizer", "wyoming", "--uri", "tcp://127.0.0.1:0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (process.stdout and (uri := process.stdout.readline().strip())):
                raise RuntimeError("The server did not start.")
            yield uri
        finally:
            process.terminate()


def format_row(label: str, satellite_count: int, trials: list[Trial]) -> str:
    wake_ms, transcript_ms, is_correct = np.array(trials).T
    latencies = [f"{value:.0f}" for values in (wake_ms, transcript_ms) for value in np.nanpercentile(values, [50, 95])]
    return f"| {' | '.join([label, str(satellite_count), *latencies])} | {is_correct.sum():.0f} of {len(trials)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=12, help="for each satellite")
    trial_count = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as directory:
        library, commands = Path(directory, "words.sqlite"), Path(directory, "house.toml")
        commands.write_text(COMMANDS)
        with Recognizer(library) as recognizer:
            recognizer.enroll_from(get_samples_directory() / "enroll")
        print("| Transcribing | Satellites | Wake, median ms | 95% | Transcript, median ms | 95% | Correct |")
        print("|---|---|---|---|---|---|---|")
        for label, options in {"Sentences": [f"--commands={commands}"], "Any words": []}.items():
            with run_server(f"--library={library}", *options) as uri:
                for count in (1, 8):
                    print(format_row(label, count, asyncio.run(run_satellites(uri, count, count * trial_count))))


if __name__ == "__main__":
    main()
