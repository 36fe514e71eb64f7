"""A backup, restore or export that is terminated leaves no recording in a hidden directory."""

import os
import signal

import pytest

from recognizer.library import backup, export
from recognizer.library.staging import open_staging_directory
from tests.library.files import FORMAT_2
from tests.processes import FORK

COMMANDS = pytest.mark.parametrize(
    "arguments", [("backup", "copy"), ("restore", FORMAT_2), ("export", "exported")], ids=lambda each: each[0]
)


def run_until_signal(run, arguments, signal_number):
    """Run a command in a child that signals itself once it has staged recordings. Return its exit code."""

    def run_command():
        def send_signal(*_):
            os.kill(os.getpid(), signal_number)

        write_file = export.write_private_file
        backup._verify_copy = send_signal
        export.write_private_file = lambda *values: send_signal(write_file(*values))
        os._exit(run(*arguments).exit_code)

    process = FORK.Process(target=run_command)
    process.start()
    process.join()
    return process.exitcode


@COMMANDS
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=lambda each: each.name)
def test_terminated_command_removes_its_unfinished_files(arguments, signal_number, library, run, tmp_path):
    assert run_until_signal(run, arguments, signal_number) == 128 + signal_number
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [library]


@COMMANDS
def test_retry_of_a_killed_command_succeeds_and_removes_its_files(arguments, library, run, tmp_path):
    assert run_until_signal(run, arguments, signal.SIGKILL) == -signal.SIGKILL
    assert list(tmp_path.rglob(".*"))
    assert run(*arguments).exit_code == 0
    assert not list(tmp_path.rglob(".*"))


def test_only_abandoned_staging_directories_are_removed(library, run, tmp_path):
    (notes := tmp_path / ".unfinished-notes").mkdir()
    with open_staging_directory(tmp_path) as staging:
        assert run("backup", "copy").exit_code == 0
        assert staging.exists() and notes.exists()
