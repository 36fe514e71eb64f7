"""Batches in threads, in forked processes and on Dask."""

import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
lazy from distributed import LocalCluster

from recognizer import Clip, Recognizer, RecognizerError, parallel
from recognizer.errors import AudioError, SettingError
from tests.sounds import SAMPLES

TAKES = sorted(SAMPLES.glob("enroll/*/*_0.ogg"))
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
each_size = pytest.mark.parametrize("n_items", [3, 100])  # in the calling thread, and in a pool
SCRIPT_PREAMBLE = "import os, threading\nfrom recognizer import parallel\nparallel.get_core_count = lambda: 2\n"


@pytest.fixture(autouse=True)
def _patch_core_count(monkeypatch):
    monkeypatch.setattr(parallel, "get_core_count", lambda: 2)


def run_script(script):
    """A new process has one thread, whatever earlier tests have left running."""
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT_PREAMBLE + script], capture_output=True, text=True, timeout=100
    )
    return result.stdout.strip() or result.stderr.splitlines()[-1]


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@each_size
def test_results_and_errors_keep_their_order(n_items):
    def job(number):
        if number == 1:
            raise AudioError("refused")
        return -number

    results = list(parallel.map_catching_errors(job, iter(range(n_items))))
    assert isinstance(results.pop(1), AudioError)
    assert results == [0, *range(-2, -n_items, -1)]


@each_size
@pytest.mark.parametrize(
    ("raised", "expected"), [(ZeroDivisionError, ZeroDivisionError), (StopIteration, RuntimeError)]
)
def test_a_job_that_fails_is_raised_and_not_run_again(n_items, raised, expected):
    calls = []

    def job(number):
        calls.append(number)
        if number == 1:
            raise raised

    with pytest.raises(expected):
        list(parallel.map_catching_errors(job, range(n_items)))
    assert calls.count(1) == 1


def test_prefetching_is_bounded():
    items = iter(range(1000))
    results = parallel.map_catching_errors(str, items)
    assert next(results) == "0"
    results.close()
    assert next(items) < 10


@only_linux
@pytest.mark.parametrize(
    ("setup", "forked"),
    [
        ("", False),
        ("parallel.allow_forks()", True),
        ("parallel.allow_forks(); threading.Thread(target=threading.Event().wait, daemon=True).start()", False),
    ],
)
def test_forking_requires_permission_and_a_single_thread(setup, forked):
    script = f"""{setup}
numbers, processes = zip(*parallel.map_catching_errors(lambda number: (number, os.getpid()), range(100)))
print(numbers == tuple(range(100)), set(processes) != {{os.getpid()}})"""
    assert run_script(script) == f"True {forked}"


@only_linux
def test_a_worker_that_dies_is_reported():
    script = "parallel.allow_forks(); list(parallel.map_catching_errors(lambda n: n == 20 and os._exit(1), range(100)))"
    assert "RecognizerError: A worker process died" in run_script(script)


@only_linux
def test_workers_do_not_outlive_a_killed_parent():
    script = """import multiprocessing, time
parallel.allow_forks()
for number in parallel.map_catching_errors(int, range(100)):
    if number:
        print(*(child.pid for child in multiprocessing.active_children()), flush=True)
        time.sleep(100)"""
    with subprocess.Popen([sys.executable, "-c", SCRIPT_PREAMBLE + script], stdout=subprocess.PIPE) as parent:
        workers = list(map(int, parent.stdout.readline().split()))
        assert len(workers) == 2 and all(map(is_running, workers))
        parent.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 20
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(map(is_running, workers))


@only_linux
def test_the_command_line_enrolls_and_recognizes_in_forked_workers(tmp_path):
    def run(*args):
        count_forks = "forks = []; os.register_at_fork(after_in_parent=lambda: forks.append(1))"
        report = "import atexit; atexit.register(lambda: print(len(forks)))"
        argv = ["recognizer", *args, str(SAMPLES / "enroll"), "--library", str(tmp_path / "words.sqlite")]
        main = f"import sys, recognizer.cli; sys.argv = {argv}; recognizer.cli.main()"
        return run_script(f"{count_forks}\n{report}\n{main}").splitlines()

    assert int(run("enroll", "--from")[-1]) >= 2
    *lines, n_forks = run("recognize", "--json")
    assert n_forks == "2"
    words = [file.parent.name for file in sorted(SAMPLES.glob("enroll/*/*"))]
    assert all(f'"word": "{word}"' in line for word, line in zip(words, lines, strict=True))


def test_the_open_members_of_one_archive_are_read_whole(tmp_path):
    with zipfile.ZipFile(tmp_path / "takes.zip", "w") as archive:
        for number, file in enumerate(TAKES):
            archive.write(file, str(number))
    words = Recognizer()
    with zipfile.ZipFile(tmp_path / "takes.zip") as archive:
        words.enroll_clips([Clip(file.parent.name, archive.open(str(number))) for number, file in enumerate(TAKES)])
        matches = words.recognize_many([archive.open(name) for name in archive.namelist()])
    assert [match.word for match in matches] == [file.parent.name for file in TAKES]


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


def test_a_batch_runs_on_dask(scheduler):
    def job(number):
        if number == 1:
            raise AudioError("refused")
        return -number

    first, second, third = parallel.map_catching_errors(job, range(3), scheduler=scheduler)
    assert (first, third) == (0, -2) and isinstance(second, RecognizerError)


def test_a_scheduler_that_lacks_the_package_is_reported(scheduler, monkeypatch):
    monkeypatch.setattr(parallel, "_IMPORT_PROBE", "not_installed:Pool")
    with pytest.raises(SettingError, match=f"scheduler at {scheduler} lacks this version of the package"):
        list(parallel.map_catching_errors(str, range(3), scheduler=scheduler))
