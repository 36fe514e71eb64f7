"""Each command as a whole process, start-up included."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import librosa_script, speed_inputs
from benchmarks.timing import (
    Row,
    format_duration,
    make_comparison_row,
    measure_interleaved,
    measure_once,
    measure_time,
    read_peak_memory_mb,
    restrict_to_cores,
)
from recognizer.audio.recording import SAMPLE_RATE

FILE_COUNT = 3000
HOUR_S = 3600


def run_command(*arguments: object, **env: str) -> None:
    command = [Path(sys.executable).with_name("recognizer"), *map(str, arguments)]
    subprocess.run(command, env=os.environ | env, check=True, capture_output=True)


def time_pipe(library: Path, hours: float) -> tuple[float, float]:
    """Return the speed as a multiple of real time, and the peak memory in MB."""
    minute = (speed_inputs.create_room_sound(1, pause_s=1) * 32768).astype("<i2").tobytes()
    command = [Path(sys.executable).with_name("recognizer"), "spot", "-", "--raw", "--library", library]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        elapsed_s = measure_once(lambda: [process.stdin.write(minute) for _ in range(round(60 * hours))])
        return hours * HOUR_S / elapsed_s, read_peak_memory_mb(process.pid)


def generate_rows(directory: Path) -> Iterator[Row]:
    library, peers = directory / "small.sqlite", directory / "templates.npz"
    templates = speed_inputs.write_wav_files(speed_inputs.create_takes(120, 12), directory / "templates")
    queries = speed_inputs.write_wav_files(
        speed_inputs.create_takes(FILE_COUNT, FILE_COUNT // 10), directory / "queries"
    )
    np.savez(peers, *(librosa_script.compute_mfcc(str(path)) for path in templates))
    soundfile.write(directory / "long.flac", speed_inputs.create_room_sound(10, pause_s=1), SAMPLE_RATE)
    command = partial(run_command, RECOGNIZER_LIBRARY=str(library))
    with restrict_to_cores(2):
        command("enroll", "--from", directory / "templates")
        script = partial(subprocess.check_output, [sys.executable, librosa_script.__file__, peers, queries[0]])
        ours, peer = measure_interleaved(partial(command, "recognize", queries[0]), script, min_round_count=9)
        yield make_comparison_row("recognize FILE, 120 takes", "shell", ours, "librosa script", peer)
        cold = measure_once(partial(command, "recognize", queries[0], NUMBA_CACHE_DIR=str(directory / "cache")))
        yield Row("  the first run, which compiles", "shell", format_duration(cold))
        for name, arguments in {
            "--help": ["--help"],
            "words": ["words"],
            "check, 120 takes": ["check"],
            "align A B": ["align", *queries[:2]],
            "evaluate, 120 takes": ["evaluate"],
            "spot FILE, 10 minutes": ["spot", directory / "long.flac"],
        }.items():
            yield Row(name, "shell", format_duration(measure_time(partial(command, *arguments))))
        for name, arguments in {
            "recognize": ["recognize", directory / "queries"],
            "enroll": ["enroll", "--from", directory / "queries", "--library", directory / "directory.sqlite"],
        }.items():
            speed = FILE_COUNT / measure_once(partial(command, *arguments))
            yield Row(f"{name} a directory of {FILE_COUNT:,} files", "shell", f"{speed:.0f} files a second")
    with restrict_to_cores(1):
        for hours in (0.1, 1):
            speed, peak_mb = time_pipe(library, hours)
            yield Row(f"spot a pipe of {hours} hours", "shell", f"{speed:.0f}x real time, {peak_mb:.0f} MB")
