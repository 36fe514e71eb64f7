"""Kills, full disks, read-only files, damaged caches, threads, forks and pipes."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from recognizer import Recognizer, RecognizerError
from recognizer.audio.recording import Recording
from recognizer.errors import LibraryError
from tests.processes import FORK, run_as_another_user, run_in_child_process
from tests.sounds import (
    COMMAND,
    RATE,
    ROOT,
    SAMPLES,
    get_test_path,
    get_unknown_path,
    mix_with_noise,
    parse_json_lines,
    read_word,
)

KILLS = int(os.environ.get("KILLS", "8"))  # for each command
WORD = read_word("help")


def create_variants(count, first=0):
    return [Recording(mix_with_noise(0.3 + (first + k) / 1000, WORD, 0.3), RATE, "take") for k in range(count)]


def read_state(path):
    with Recognizer(path) as words:
        state = (
            words.settings,
            [(replace(take, date=None), words.recording(take.take).digest()) for take in words.takes()],
        )
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return state


@pytest.mark.parametrize(
    "change",
    [
        lambda words: words.enroll("new", *create_variants(30)),
        lambda words: words.configure(features="lpc", radius=3),
        lambda words: words.remove("help"),
    ],
    ids=["enroll", "configure", "remove"],
)
def test_change_is_atomic_under_a_kill_at_any_time(change, demo_library, tmp_path):
    def attempt(name, kill_after):
        path = shutil.copy(demo_library, tmp_path / name)
        process, started = FORK.Process(target=lambda: change(Recognizer(path))), time.monotonic()
        process.start()
        process.join(kill_after)
        process.kill()
        process.join()
        elapsed_s, state = time.monotonic() - started, read_state(path)
        path.unlink()
        return state, elapsed_s

    before, (after, elapsed_s) = read_state(demo_library), attempt("whole", None)
    assert before != after
    for number, fraction in enumerate(np.random.default_rng(0).uniform(0.3, 1.1, KILLS)):
        assert attempt(str(number), fraction * elapsed_s)[0] in (before, after)


def test_processes_can_enroll_into_a_new_library_at_once(tmp_path):
    def enroll(first):
        for take in create_variants(10, first):
            Recognizer(tmp_path / "words.sqlite").enroll("help", take)

    processes = [FORK.Process(target=enroll, args=[first]) for first in (0, 5, 15)]
    [process.start() for process in processes]
    assert [process.join() or process.exitcode for process in processes] == [0] * 3
    assert len(Recognizer(tmp_path / "words.sqlite").takes()) == 25


def test_full_disk_loses_nothing(library):
    def enroll():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, [library.stat().st_size + 200_000] * 2)
        Recognizer(library).enroll("new", *create_variants(30))

    before = read_state(library)
    with pytest.raises(LibraryError, match="full"):
        run_in_child_process(enroll)
    assert read_state(library) == before


def test_read_only_library_recognizes_even_with_no_cache(library):
    Recognizer(shutil.copy(library, library.with_name("warm")), features="mfcc").recognize(WORD, sample_rate=RATE)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(shutil.copy(library, directory))
        path.chmod(0o444)
        path.parent.chmod(0o555)

        def use():
            run_as_another_user()
            words = Recognizer(path, features="mfcc")
            with pytest.raises(LibraryError, match="read-only"):
                words.remove("help")
            return words.recognize(WORD, sample_rate=RATE).word

        assert run_in_child_process(use) == "help"


def test_threads_and_a_forked_worker_can_share_a_recognizer(words):
    def work(number):
        if number % 4 == 0:
            (take,) = words.enroll(
                "spare", mix_with_noise(0.3 + number / 100, read_word("open"), 0.3), sample_rate=RATE
            ).added
            words.remove("spare", take=take.take)
        return words.recognize(get_test_path("music")).word

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(64))) == {"music"}
    assert (
        run_in_child_process(
            lambda: len(words.enroll("banana", get_unknown_path()).added) and words.recognize(get_unknown_path()).word
        )
        == "banana"
    )
    assert words.recognize(get_unknown_path()).word == "banana"


def test_damaged_library_never_gives_a_traceback(demo_library, tmp_path):
    rng, data, outcomes = np.random.default_rng(0), np.frombuffer(demo_library.read_bytes(), np.uint8), set()
    pages = np.flatnonzero(np.isin(data[::4096], [2, 5, 10, 13])) * 4096  # those of tables and indexes
    for number in range(60):
        damaged = data.copy()
        damaged[rng.choice([0, *pages[:12]]) + rng.integers(4096, size=rng.choice([3, 100]))] = rng.integers(256)
        (path := tmp_path / str(number)).write_bytes(damaged.tobytes())
        try:
            with Recognizer(path) as words:
                outcomes.add(type(words.recognize(WORD, sample_rate=RATE).nearest))
        except RecognizerError:
            outcomes.add("refused")
        path.unlink()
    assert outcomes == {str, "refused"}


def test_damaged_or_unwritable_numba_cache_falls_back_to_compiling(tmp_path):
    def count_cells(**env):
        script = "from recognizer import dtw; print(dtw.count_cells(4, 4, window='band', radius=0))"
        return subprocess.run(
            [sys.executable, "-c", script], env=os.environ | env, capture_output=True, text=True
        ).stdout

    assert count_cells(NUMBA_CACHE_DIR=str(tmp_path)) == "4\n"
    for pattern, garbage in (("*.nbc", b"garbage"), ("*.nbi", b"")):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(garbage)
        assert count_cells(NUMBA_CACHE_DIR=str(tmp_path)) == "4\n"
    # As when the install directory and the home directory are both read-only.
    assert count_cells(NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR="/dev/null/x") == "4\n"


def test_pipe_yields_events_immediately_and_ctrl_c_prints_no_traceback(library):
    wav = Recording(np.round(mix_with_noise(1, WORD, 1) * 32767) / 32768, RATE, "").to_wav()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        ["timeout", "--foreground", "100", *COMMAND, "spot", "-", "--json", "--library", library], **pipes
    ) as process:
        process.stdin.write(wav[:4] + b"\x24\0\0\x80" + wav[8:40] + b"\0\0\0\x80" + wav[44:])  # as arecord writes it
        process.stdin.flush()
        assert parse_json_lines(process.stdout.readline().decode())[0]["word"] == "help"
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"Stopped.\n")


def test_closed_stdout_prints_no_error(library):
    command = [*COMMAND, "recognize", SAMPLES / "enroll", "--library", library]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_wheel_runs_the_demo_from_any_directory(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    credits = "".join(file.read_text("utf-8") for file in tmp_path.glob("*.dist-info/licenses/**/*.md"))
    assert "piper-voices" in credits and "CC BY 4.0" in credits
    # Reuse the compiled kernels. Numba validates its cache by the modification time of their source files.
    for source in (tmp_path / "recognizer" / "dtw").glob("*.py"):
        shutil.copystat(ROOT / source.relative_to(tmp_path), source)
    (cache_directory := tmp_path / "recognizer" / "dtw" / "__pycache__").mkdir()
    for cached in (ROOT / cache_directory.relative_to(tmp_path)).glob("*.nb[ci]"):
        shutil.copy(cached, cache_directory)
    script = "import recognizer.cli as cli; print(cli.__file__); cli.main()"
    result = subprocess.run([sys.executable, "-c", script, "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.startswith(str(tmp_path)) and "Recognized 30 of 30" in result.stderr
