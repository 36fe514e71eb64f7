"""What the server adds to a call, and whether it stays right under load."""

import http.client
import io
import itertools
import json
import secrets
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any
from urllib.parse import urlencode, urlsplit

import numpy as np

from recognizer import Recognizer, RecognizerError
from recognizer.audio.decode import read_recording
from recognizer.audio.recording import Recording

SAMPLES = Path(__file__).parent.parent / "audio_samples"
_RECOGNIZER = [sys.executable, "-m", "recognizer"]
_TOKEN = secrets.token_hex()
_KEPT_TAKES = 30  # enrollment deletes its older takes, so that the library stays near one size


@dataclass(frozen=True)
class Overhead:
    """Medians in milliseconds. `added_ms` is that of the differences, each between two calls on one file."""

    python_ms: float
    http_ms: float
    added_ms: float


@dataclass(frozen=True)
class Trial:
    """`errors` counts failed requests, and failed enrollments too."""

    requests: int
    errors: int
    wrong: int
    enrolled: int
    per_second: float
    p99_ms: float


@contextmanager
def run_server(library: Path) -> Iterator[str]:
    """Run `recognizer serve` in a process of its own, and give its host and port."""
    command = [*_RECOGNIZER, "serve", "--port", "0", "--token", _TOKEN, "--library", str(library)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (process.stdout and (link := process.stdout.readline().strip())):
                raise RuntimeError("The server did not start.")
            yield urlsplit(link).netloc
        finally:
            process.terminate()


def measure_request_overhead(address: str, library: Path, files: Sequence[bytes], *, rounds: int = 10) -> Overhead:
    """Time each file in Python and over one kept connection, in turn, so that the machine's drift hits both."""
    times_ms = []
    with Recognizer(library) as recognizer, _open_connection(address) as connection:
        for body in list(files) * (rounds + 1):
            started = perf_counter()
            recognizer.recognize(io.BytesIO(body))
            between = perf_counter()
            _send_request(connection, "POST", "/api/recognize", body)
            times_ms.append((1000 * (between - started), 1000 * (perf_counter() - between)))
    python_ms, http_ms = np.array(times_ms[len(files) :]).T  # the first round warms up
    return Overhead(*(float(np.median(values)) for values in (python_ms, http_ms, http_ms - python_ms)))


def run_load_trial(
    address: str,
    library: Path,
    answers: Mapping[bytes, str],
    others: Mapping[str, Recording],
    *,
    clients: int = 8,
    seconds: float = 60,
) -> Trial:
    """Recognize from several clients without pause, while takes are added and deleted.

    Args:
        answers: The word that each file must be recognized as.
        others: Words that are none of those, to enroll: over HTTP, and straight into the library as the shell does.
    """
    deadline = perf_counter() + seconds
    with ThreadPoolExecutor(clients + 1) as pool:
        enrolling = pool.submit(_enroll_until, deadline, address, library, others)
        asking = [pool.submit(_recognize_until, deadline, address, answers, seed) for seed in range(clients)]
        outcomes, times_ms = zip(*(answer for client in asking for answer in client.result()), strict=True)
    counts = Counter(outcomes) + enrolling.result()
    return Trial(
        requests=len(outcomes),
        errors=counts["error"],
        wrong=counts["wrong"],
        enrolled=counts["enrolled"],
        per_second=len(outcomes) / seconds,
        p99_ms=float(np.percentile(times_ms, 99)),
    )


def _recognize_until(deadline: float, address: str, answers: Mapping[bytes, str], seed: int) -> list[tuple[str, float]]:
    results, files, rng = [], list(answers), np.random.default_rng(seed)
    with _open_connection(address) as connection:
        while (started := perf_counter()) < deadline:
            body = files[rng.integers(len(files))]
            try:
                right = _send_request(connection, "POST", "/api/recognize", body)["word"] == answers[body]
                outcome = "right" if right else "wrong"
            except OSError, http.client.HTTPException:
                outcome = "error"
                connection.close()  # the next request opens it again
            results.append((outcome, 1000 * (perf_counter() - started)))
    return results


def _enroll_until(deadline: float, address: str, library: Path, others: Mapping[str, Recording]) -> Counter[str]:
    counts, numbers, rng = Counter[str](), list[int](), np.random.default_rng(0)
    with Recognizer(library) as recognizer, _open_connection(address) as connection:
        for turn, (word, recording) in enumerate(itertools.cycle(others.items())):
            if perf_counter() > deadline:
                break
            hiss = rng.normal(0, 1e-3, len(recording.samples)).astype(np.float32)  # or it would be a repeat
            take = Recording(recording.samples + hiss, recording.sample_rate, word)
            try:
                if turn % 2:
                    numbers.append(recognizer.enroll(word, take).added[0].take)
                else:
                    path = f"/api/takes?{urlencode({'word': word})}"
                    numbers.append(_send_request(connection, "POST", path, take.to_wav())["added"][0]["take"])
                if len(numbers) > _KEPT_TAKES:
                    _send_request(connection, "DELETE", f"/api/takes/{numbers.pop(0)}")
                counts["enrolled"] += 1
            except OSError, http.client.HTTPException, RecognizerError:
                counts["error"] += 1
                connection.close()
    return counts


def _open_connection(address: str) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection(address, timeout=60))


def _send_request(connection: http.client.HTTPConnection, method: str, path: str, body: bytes | None = None) -> Any:
    connection.request(method, path, body, {"Authorization": f"Bearer {_TOKEN}"})
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        raise http.client.HTTPException(f"{method} {path}: {response.status} {answer!r}")
    return json.loads(answer)


def run_sample_trial(*, seconds: float = 60) -> Trial:
    """Run the trial on the synthetic demo corpus: 90 takes of ten words, asked with 30 others as 16-bit WAV."""
    answers = {_encode_wav(read_recording(file)): file.parent.name for file in sorted(SAMPLES.glob("test/*/*.ogg"))}
    others = {file.stem.split("_")[0]: read_recording(file) for file in sorted(SAMPLES.glob("unknown/*_john.ogg"))}
    with tempfile.TemporaryDirectory() as directory:
        library = Path(directory, "words.sqlite")
        with Recognizer(library) as recognizer:
            recognizer.enroll_from(SAMPLES / "enroll")
        with run_server(library) as address:
            return run_load_trial(address, library, answers, others, seconds=seconds)


def _encode_wav(recording: Recording) -> bytes:
    whole = np.round(recording.samples * 32767) / np.float32(32768)
    return Recording(whole, recording.sample_rate, recording.source).to_wav()
