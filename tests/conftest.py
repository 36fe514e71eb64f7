import os
import shutil
import tempfile

import pytest
from click.testing import CliRunner

from recognizer import Recognizer
from recognizer.cli.group import cli
from tests.room import Room
from tests.sounds import SAMPLES


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def demo_library(tmp_path_factory):
    """The path of a library of the synthetic samples: ten words, three voices, three takes. Do not change it."""
    path = tmp_path_factory.mktemp("demo") / "words.sqlite"
    with Recognizer(path) as words:
        words.enroll_from(SAMPLES / "enroll", pattern="{word}/{speaker}_{take}")
    return path


@pytest.fixture
def library(demo_library, tmp_path):
    """The path of a copy of that library."""
    return shutil.copy(demo_library, tmp_path / "words.sqlite")


@pytest.fixture
def words(library):
    with Recognizer(library) as recognizer:
        yield recognizer


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, in a folder of its own, on the path that `library` fills."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RECOGNIZER_LIBRARY", str(tmp_path / "words.sqlite"))
    return lambda *args, **options: CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False, **options)


@pytest.fixture
def room(library):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        room = Room(folder, library)
        yield room
        for process in room.processes:
            process.terminate()
            process.communicate()
