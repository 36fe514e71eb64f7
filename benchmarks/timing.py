"""Timers, and the rows of the table that `make bench` prints."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks.peer_process import PeerJob


class Row(NamedTuple):
    workload: str
    interface: str
    result: str
    baseline: str = ""
    ratio: str = ""


def measure_time(job: Callable[[], object], *, budget_s: float = 1.0) -> float:
    """Return the median wall time of a job."""
    return measure_interleaved(job, budget_s=budget_s)[0]


def measure_interleaved(
    *jobs: Callable[[], object],
    budget_s: float = 1.0,
    min_round_count: int = 3,
    repeat_count: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> list[float]:
    """Return each job's median seconds, after one warm-up. The jobs are interleaved, so other load affects all alike.

    Args:
        budget_s, min_round_count: Rounds continue until both are reached.
        repeat_count: Consecutive calls in each measurement. Raise it for jobs of under a millisecond, or the switch
            between processes leaves mostly cache misses to be measured.
        clock: A function of the `time` module.
    """
    for job in jobs:
        job()
    rounds, deadline = list[list[float]](), time.perf_counter() + budget_s
    while len(rounds) < min_round_count or time.perf_counter() < deadline:
        rounds.append([measure_once(job, clock, repeat_count) for job in jobs])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def measure_once(
    job: Callable[[], object], clock: Callable[[], float] = time.perf_counter, repeat_count: int = 1
) -> float:
    """Return the mean seconds of `repeat_count` consecutive calls. A `PeerJob` is timed inside its own process."""
    if isinstance(job, PeerJob):
        return job.measure_time(clock, repeat_count)
    start = clock()
    for _ in range(repeat_count):
        job()
    return (clock() - start) / repeat_count


def format_duration(time_s: float) -> str:
    scale, unit = (1, "s") if time_s >= 1 else (1e3, "ms") if time_s >= 1e-3 else (1e6, "µs")
    return f"{time_s * scale:.3g} {unit}"


def make_comparison_row(workload: str, interface: str, time_s: float, baseline: str, baseline_s: float) -> Row:
    """Build a row that compares our time with a baseline's. A ratio above 1 means that ours is faster."""
    return Row(
        workload,
        interface,
        format_duration(time_s),
        f"{baseline} {format_duration(baseline_s)}",
        f"{baseline_s / time_s:.1f}x",
    )


def read_peak_memory_mb(process_id: int) -> float:
    return int(Path(f"/proc/{process_id}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextmanager
def restrict_to_cores(core_count: int) -> Iterator[None]:
    """Restrict this thread, and the threads and processes that it starts, to `core_count` cores. Linux only."""
    allowed_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed_cores)[:core_count])
    try:
        with threadpool_limits(core_count):  # BLAS started its threads earlier
            yield
    finally:
        os.sched_setaffinity(0, allowed_cores)
