"""Run part of a test in a process that may be killed, limited or given another user."""

import multiprocessing
import os

FORK = multiprocessing.get_context("fork")
NOBODY = 65534


def run_in_child_process(job):
    """Run a job in a forked process, and return its result or raise its error."""
    results = FORK.SimpleQueue()

    def work():
        try:
            results.put(job())
        except Exception as error:
            results.put(error)

    process = FORK.Process(target=work)
    process.start()
    process.join(100)
    assert process.exitcode == 0
    if isinstance(result := results.get(), Exception):
        raise result
    return result


def run_as_another_user():
    """Make permissions count, which they do not for root."""
    if os.geteuid() == 0:
        os.setuid(NOBODY)
