"""`recognizer restore`."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from recognizer import Recognizer
from recognizer.errors import LockedLibraryError
from recognizer.library import database
from recognizer.library.store import Library
from tests.library.files import FORMAT_1, FORMAT_2, PAGE_BYTES, kill_writer, list_contents, sql, zero_root_page
from tests.sounds import get_test_path, parse_json_lines

PREVIOUS = "words.sqlite.before-restore-1"


@pytest.fixture
def backup_path(tmp_path):
    return shutil.copy(FORMAT_2, tmp_path / "backup")


def test_restore_after_a_killed_command_keeps_the_old_library_intact(library, demo_library, backup_path, run, tmp_path):
    kill_writer(library)
    (result,) = parse_json_lines(run("restore", backup_path, "--json").stdout)
    assert result == {"file": str(backup_path), "previous": str(tmp_path / PREVIOUS)}
    assert {path.name for path in tmp_path.iterdir()} == {"backup", "words.sqlite", PREVIOUS}
    assert backup_path.read_bytes() == FORMAT_2.read_bytes()
    for path, expected in ((library, backup_path), (PREVIOUS, demo_library)):
        assert sql(path, "PRAGMA integrity_check") == [("ok",)]
        assert list_contents(Recognizer(path)) == list_contents(Recognizer(expected))
    assert stat.S_IMODE(Path(PREVIOUS).stat().st_mode) == 0o600


def test_running_recognizer_follows_a_restore_and_its_reversal(words, library, run, tmp_path):
    library.chmod(0o640)
    assert words.recognize(get_test_path("help")).nearest == "help"
    assert run("restore", shutil.copy(FORMAT_1, tmp_path / "format-1")).exit_code == 0
    assert words.recognize(get_test_path("help")).nearest == "Help"
    assert (tmp_path / "format-1").read_bytes() == FORMAT_1.read_bytes()
    assert words.restore(PREVIOUS).name == "words.sqlite.before-restore-2"
    assert words.recognize(get_test_path("help")).nearest == "help"
    assert stat.S_IMODE(library.stat().st_mode) == 0o640


@pytest.mark.parametrize("damage", ["header", "truncated", "table", "empty"])
def test_damaged_library_is_replaced_and_kept(damage, library, backup_path, run):
    if damage == "header":
        library.write_bytes(bytes(PAGE_BYTES) + library.read_bytes()[PAGE_BYTES:])
    elif damage == "table":
        zero_root_page(library, "takes")
    else:
        os.truncate(library, 0 if damage == "empty" else 10 * PAGE_BYTES)
    before = library.read_bytes()
    assert run("restore", backup_path).exit_code == 0
    assert list_contents(Recognizer(library)) == list_contents(Recognizer(backup_path))
    assert Path(PREVIOUS).read_bytes()[PAGE_BYTES:] == before[PAGE_BYTES:]


def test_journal_of_a_missing_library_is_neither_applied_nor_deleted(library, demo_library, backup_path, run):
    kill_writer(library)
    library.rename("moved")
    assert run("restore", backup_path).exit_code == 0
    assert list_contents(Recognizer(library)) == list_contents(Recognizer(backup_path))
    Path("moved").rename(PREVIOUS)
    assert list_contents(Recognizer(PREVIOUS)) == list_contents(Recognizer(demo_library))


@pytest.mark.parametrize("cause", ["no such file", "backup itself", "not a library", "no takes", "take 1 is damaged"])
def test_bad_backup_changes_nothing(cause, library, backup_path, run, tmp_path):
    if cause == "take 1 is damaged":
        sql(backup_path, "UPDATE recordings SET wav = x'00' WHERE take_id = 1")
    else:
        backup_path.write_text("" if cause == "no takes" else "notes\n" * 50)
    before = library.read_bytes()
    result = run("restore", {"no such file": "missing", "backup itself": library}.get(cause, backup_path))
    assert result.exit_code == 1 and cause in result.stderr
    assert library.read_bytes() == before and {path.name for path in tmp_path.iterdir()} == {"backup", "words.sqlite"}


def test_restore_does_not_interrupt_a_writer(words, library, backup_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_S", 0)
    with Library(library).writing() as db:
        db.execute("UPDATE words SET name = upper(name)")
        with pytest.raises(LockedLibraryError):
            words.restore(backup_path)
    assert words.words()[0].word == "CANCEL"
