"""The processor's peak rate of float32 multiply-adds, on one core."""

import time
from typing import Any

import numba
import numpy as np

from benchmarks.timing import measure_interleaved
from recognizer.dtw.lanes import LANES, add_product, load, store

_ACCUMULATOR_COUNT = 6  # each is two registers or more: enough to hide the latency of two FMA units
_ITERATION_COUNT = 2_000_000


@numba.njit
def _run_multiply_adds(vectors: Any) -> None:
    a, b, c = load(vectors, 0), load(vectors, 1), load(vectors, 2)
    d, e, f = load(vectors, 3), load(vectors, 4), load(vectors, 5)
    x = load(vectors, _ACCUMULATOR_COUNT)
    for _ in range(_ITERATION_COUNT):
        a, b, c = add_product(a, x, x), add_product(b, x, x), add_product(c, x, x)
        d, e, f = add_product(d, x, x), add_product(e, x, x), add_product(f, x, x)
    store(vectors, 0, add_product(add_product(f, d, e), add_product(a, b, c), x))


def measure_peak_rate() -> float:
    (time_s,) = measure_interleaved(
        lambda: _run_multiply_adds(np.ones((_ACCUMULATOR_COUNT + 1, LANES), np.float32)), clock=time.process_time
    )
    return _ACCUMULATOR_COUNT * _ITERATION_COUNT * LANES / time_s
