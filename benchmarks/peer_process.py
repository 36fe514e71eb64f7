"""Calls into `benchmarks/remote/`, which run in a worker process of the peers' Python environment."""

import os
import pickle
import subprocess
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]


class PeerJob:
    """A function of `benchmarks/remote/`, named as "module:function", with its arguments. Calling it runs it."""

    def __init__(self, function_name: str, *args: object) -> None:
        self.function_name, self.args = function_name, args

    def __call__(self) -> Any:
        return self._send_request("perf_counter", 1, None)[0]

    def run_timed(self, clock: Callable[[], float]) -> tuple[Any, float]:
        """Return the result of one call, and its seconds as `measure_time` gives them."""
        return self._send_request(clock.__name__, 1, os.sched_getaffinity(0))

    def measure_time(self, clock: Callable[[], float], repeat_count: int) -> float:
        """Return the mean seconds of one call, timed inside the worker and on this thread's cores.

        Args:
            clock: A function of the `time` module.
        """
        return self._send_request(clock.__name__, repeat_count, os.sched_getaffinity(0))[1]

    def _send_request(self, clock_name: str, repeat_count: int, cores: set[int] | None) -> tuple[Any, float]:
        worker = _start_worker(os.getpid(), threading.get_ident())
        try:
            pickle.dump((self.function_name, self.args, clock_name, repeat_count, cores), worker.stdin)
            worker.stdin.flush()
            return pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError) as error:
            raise RuntimeError(f"The peers' worker exited with {worker.wait()} in {self.function_name}.") from error


@cache
def _start_worker(process_id: int, thread_id: int) -> subprocess.Popen[bytes]:
    """Start one worker for each calling process and thread. It exits when its standard input closes."""
    python = ROOT / os.environ.get("PEER_VENV", ".venv-peers") / "bin" / "python"
    if not python.exists():
        raise SystemExit(f"The peers' interpreter {python} does not exist. Run `make peers-env`, or set PEER_VENV.")
    command = [python, "-m", "benchmarks.remote.worker"]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
