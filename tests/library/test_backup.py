import os
import resource
import shutil
import signal
import stat
from pathlib import Path

import pytest

from recognizer import Recognizer
from recognizer.errors import LibraryError
from recognizer.library import backup
from recognizer.library.store import Library
from tests.library.files import FORMAT_1, kill_writer, list_contents, sql, zero_root_page
from tests.processes import run_in_child_process
from tests.sounds import get_test_path, get_unknown_path


def test_backup_after_a_killed_command_is_intact(library, demo_library, run):
    kill_writer(library)
    assert run("backup", "copies/may").exit_code == 0
    assert [path.name for path in Path("copies").iterdir()] == ["may"]
    assert sql("copies/may", "PRAGMA integrity_check") == [("ok",)]
    assert list_contents(Recognizer("copies/may")) == list_contents(Recognizer(demo_library))


def test_backup_excludes_an_uncommitted_write(words, library, tmp_path):
    with Library(library).writing() as db:
        db.execute("UPDATE words SET name = 'x' || name")
        words.backup(tmp_path / "copy")
    assert Recognizer(tmp_path / "copy").recognize(get_test_path("help")).word == "help"


def test_backup_does_not_delete_the_journal_of_a_moved_library(library, demo_library, run):
    kill_writer(library)
    library.rename("moved")
    result = run("backup", library, "--library", demo_library)
    assert result.exit_code == 1 and "recognizer restore" in result.stderr and not library.exists()
    Path("moved").rename(library)
    assert list_contents(Recognizer(library)) == list_contents(Recognizer(demo_library))


def test_file_that_appears_during_a_backup_is_not_replaced(words, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "_verify_copy", lambda *_: (tmp_path / "copy").write_text("mine"))
    with pytest.raises(LibraryError, match="exists already"):
        words.backup(tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == "mine"


def test_backup_leaves_a_format_1_library_in_its_format(run, tmp_path):
    path = shutil.copy(FORMAT_1, tmp_path / "words.sqlite")
    assert run("backup", "copy").exit_code == 0
    assert path.read_bytes() == FORMAT_1.read_bytes() and sql("copy", "PRAGMA user_version") == [(1,)]
    assert list_contents(Recognizer("copy")) == list_contents(Recognizer(path))


def test_empty_library_in_memory_is_not_backed_up(tmp_path):
    with pytest.raises(LibraryError, match="no takes"):
        Recognizer().backup(tmp_path / "copy")


def test_backup_replaces_nothing(words, library, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for path in (library, tmp_path / "notes", tmp_path):
        with pytest.raises(LibraryError, match="exists already"):
            words.backup(path)
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("cause", ["no library", "no takes", "it is damaged", "take 2 is damaged", "free space"])
def test_failed_backup_leaves_nothing(cause, library, tmp_path):
    def attempt():
        if cause == "no library":
            library.unlink()
        elif cause == "no takes":
            os.truncate(library, 0)
        elif cause == "take 2 is damaged":
            sql(library, "UPDATE recordings SET wav = (SELECT wav FROM recordings WHERE take_id = 1) WHERE take_id = 2")
        elif cause == "it is damaged":
            zero_root_page(library, "recordings")
        else:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, [200_000] * 2)
        Recognizer(library).backup(tmp_path / "copies" / "may")

    with pytest.raises(LibraryError, match=cause):
        run_in_child_process(attempt)
    assert list(tmp_path.glob("copies/*")) == []


def test_libraries_journals_backups_and_exports_are_owner_only(tmp_path):
    def make():
        os.umask(0)
        (tmp_path / "link").symlink_to("words")
        words = Recognizer(tmp_path / "link")
        words.enroll("banana", get_unknown_path())
        shutil.copyfile(tmp_path / "words", tmp_path / "open")
        Recognizer(tmp_path / "open").backup(tmp_path / "backup")
        (tmp_path / "open").unlink()
        words.export(tmp_path / "export")

    run_in_child_process(make)
    kill_writer(tmp_path / "words")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes.keys() >= {"words", "words-journal", "backup", "export", "banana", "1.wav", "manifest.csv"}
    assert modes == {name: 0o700 if name in ("export", "banana") else 0o600 for name in modes}
