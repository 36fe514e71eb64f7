import signal

import pytest


@pytest.fixture(autouse=True)
def handle_sigint():
    """Raise `KeyboardInterrupt` on SIGINT, which a shell ignores in the jobs that it starts in the background."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)
