"""The kernels' interaction with their process: signals, start-up and the compilation cache."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from recognizer import dtw
from recognizer.dtw import jit
from recognizer.dtw.lanes import LANES


def run_script(script, **env):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=900, check=True).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="it needs an interval timer")
def test_ctrl_c_interrupts_long_running_kernels():
    script = """
import signal
import numpy as np
from recognizer import dtw

signal.signal(signal.SIGALRM, signal.default_int_handler)
jobs = [
    lambda n: dtw.distances([np.ones(100 + 2000 * n)], [np.zeros(100 + 2000 * n)]),
    lambda n: dtw.distances([np.ones(9 + n)] * (1 + n), [np.zeros(9 + n)] * (4 + n)),
    lambda n: dtw.distances([np.ones(9 + n)] * (2 + n), [np.zeros(9 + n)] * (4 + n), workers=2),
]
for job in jobs:
    job(0)  # compiles
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        job(2000)
    except KeyboardInterrupt:
        print("stopped")
"""
    assert run_script(script).split() == ["stopped"] * 3


def test_a_cached_kernel_loads_without_the_compiler_and_its_import_of_scipy_linalg():
    script = """
import sys
from recognizer import dtw

print(dtw.distances([[1, 2]], [[1, 4]] * 5)[0, 0], dtw.align([1, 2], [1, 4]).cost, "scipy.linalg" in sys.modules)
"""
    dtw.distances([[1, 2]], [[1, 4]] * 5), dtw.align([1, 2], [1, 4])  # fills the cache
    assert run_script(script).split() == ["0.5", "2.0", "False"]


def test_ctrl_c_while_a_kernel_returns_an_array_is_not_a_system_error(monkeypatch):
    def raise_wrapped_interrupt():
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(jit.numba, "njit", lambda function, **options: function)
    with pytest.raises(KeyboardInterrupt):
        jit.kernel(raise_wrapped_interrupt)()


def select_lanes(lane_count):
    """Return code that imports `lanes` as on another processor, while Numba still compiles for this one."""
    return f"""
from unittest.mock import patch
import numba

with patch.object(numba.config, "CPU_FEATURES", {"+avx512f" if lane_count == 32 else ""!r}):
    from recognizer.dtw import lanes
assert lanes.LANES == {lane_count}
"""


def test_one_cache_serves_processors_with_16_lanes_and_with_32(tmp_path):
    """Numba sees the same processor both times, so only the lane count tells the kernels apart."""
    script = """
import numpy as np
from recognizer.dtw.recurrence import ROW
from recognizer.dtw.table import compute_layout

print(compute_layout(0, 0, 8, 1, np.empty(4, ROW))[1])
"""
    for lane_count in (32, 16):
        padded_size = 4 * lane_count // 2
        assert int(run_script(select_lanes(lane_count) + script, NUMBA_CACHE_DIR=str(tmp_path))) == padded_size


@pytest.mark.parametrize(("features", "lane_count"), [("+avx2,+avx512f", "32"), ("+avx2,-avx512f", "16")])
def test_the_lane_count_follows_the_target_processor(features, lane_count):
    script = "from recognizer.dtw.lanes import LANES; print(LANES)"
    assert run_script(script, NUMBA_CPU_FEATURES=features).strip() == lane_count


def test_the_kernels_with_the_other_lane_count():
    """LLVM splits or joins the vectors to fit this one, so the layouts for AVX-512 are tested without it."""
    tests = "across_blocks or one_long_pair or norms or subsequences or matrix_distances"
    files = [str(Path(__file__).with_name(name)) for name in ("test_kernels.py", "test_toolbox.py")]
    script = f"""{select_lanes(48 - LANES)}
import pytest

pytest.main(["-q", "--noconftest", "-k", {tests!r}, *{files!r}])
"""
    assert re.search(r"^\d+ passed, \d+ deselected", output := run_script(script), re.MULTILINE), output
