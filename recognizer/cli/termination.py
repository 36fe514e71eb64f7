"""Cleanup for commands that are terminated while they write."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_TERMINATION_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def unwind_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `SystemExit`, so that context managers delete their unfinished files."""
    numbers = [number for number in _TERMINATION_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]  # spares nohup
    for number in numbers:
        signal.signal(number, _raise_exit)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _raise_exit(number: int, _frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second signal ends the process at once
    raise SystemExit(128 + number)
