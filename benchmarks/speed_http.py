"""The server, beside the same calls in Python."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import serving, speed_inputs
from benchmarks.timing import Row, format_duration, restrict_to_cores
from recognizer import Clip, Recognizer
from recognizer.audio.recording import SAMPLE_RATE, Recording


def measure_overhead(library: Path, take_count: int) -> Row:
    files = [Recording(take.samples, SAMPLE_RATE, "").to_wav() for take in speed_inputs.create_takes(20, 2)]
    with Recognizer(library) as words:
        words.enroll_clips([Clip(*take) for take in speed_inputs.create_takes(take_count, 12)], sample_rate=SAMPLE_RATE)
        with serving.run_server(library) as address:
            times = serving.measure_request_overhead(address, library, files)
    work, python = f"POST /api/recognize, {take_count:,} takes", f"Python {format_duration(times.python_ms / 1000)}"
    return Row(work, "HTTP", format_duration(times.http_ms / 1000), python, f"{times.added_ms:+.1f} ms")


def generate_rows(directory: Path) -> Iterator[Row]:
    with restrict_to_cores(2):
        yield from (measure_overhead(directory / f"served-{count}.sqlite", count) for count in (120, 2400))
        trial = serving.run_sample_trial()
    outcome = f"{trial.errors} errors, {trial.wrong} wrong of {trial.requests:,}"
    speed = f"{trial.per_second:.0f} a second, 99% within {trial.p99_ms:.0f} ms"
    yield Row(f"8 clients for a minute, {trial.enrolled:,} takes enrolled meanwhile", "HTTP", speed, outcome)
