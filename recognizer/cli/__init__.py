"""The `recognizer` command."""

import atexit
import gc
import os
import signal
import sys

lazy from recognizer.cli.group import cli
lazy from recognizer.parallel import allow_forks


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # while loading, Ctrl-C has nothing to clean up
    # Our matrices are small, and idle BLAS threads spin. This must be set before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    atexit.register(gc.freeze)  # skips the final garbage collection, which is slow once Numba is loaded
    if "-" not in sys.argv:  # a forked worker cannot read standard input
        allow_forks()
    signal.signal(signal.SIGINT, _interrupt_once)
    try:
        cli(prog_name="recognizer")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _interrupt_once(*_: object) -> None:
    """Shut down gracefully. A second Ctrl-C ends the process at once, which a library survives."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt
