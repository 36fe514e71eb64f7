"""Releases wrote each format-N.sqlite from the synthetic samples. They stand for users' files: never rebuild one."""

import shutil
import tempfile
from pathlib import Path

import pytest

from recognizer import Recognizer
from recognizer.errors import LibraryError
from recognizer.library import formats
from recognizer.library.intake import store_typed
from recognizer.library.records import TypedText
from recognizer.library.store import Library
from tests.library.files import FORMAT_1, FORMAT_2, FORMAT_3, sql
from tests.processes import run_as_another_user, run_in_child_process
from tests.sounds import get_test_path, get_unknown_path


def assert_format_1_contents(words):
    described = [(word.word, word.takes, word.negative, word.sensitivity) for word in words.words()]
    assert described == [("banana", 1, True, None), ("Help", 2, False, 0.6), ("التالي", 2, False, None)]
    assert {take.speaker for take in words.takes()} == {"john"}
    assert all(words.recording(take.take).duration_s == take.duration for take in words.takes())
    assert str(words.settings) == "mfcc, symmetric-p0, band 7, cosine"


def test_format_1_opens_intact_with_the_schema_of_a_new_library(library, tmp_path):
    path = shutil.copy(FORMAT_1, tmp_path / "old")
    assert_format_1_contents(words := Recognizer(path))
    assert [words.recognize(get_test_path(word)).nearest for word in ("next", "help")] == ["التالي", "Help"]
    for statement in ("PRAGMA user_version", "SELECT sql FROM sqlite_master ORDER BY name"):
        assert sql(path, statement) == sql(library, statement)


def test_format_2_opens_intact_with_the_schema_of_a_new_library(library, tmp_path):
    path = shutil.copy(FORMAT_2, tmp_path / "old")
    assert sql(path, "PRAGMA user_version") == [(2,)]
    words = Recognizer(path)
    described = [(word.word, word.takes, word.negative, word.sensitivity) for word in words.words()]
    assert described == [("Masse", 2, False, None), ("Maße", 2, False, 0.6), ("موز", 1, True, None)]
    speakers = {take.take: take.speaker for take in words.takes()}
    assert speakers == {1: "john", 2: "john", 4: "john", 5: "john", 6: None}
    assert {number: words.recording(number).digest() for number in speakers} == words.digests()
    assert (str(words.settings), words.settings.sensitivity) == ("learned, symmetric-p0, band 10, cosine", 0.4)
    assert [words.recognize(get_test_path(word)).nearest for word in ("next", "help")] == ["Masse", "Maße"]
    assert words.enroll("garden", get_unknown_path("garden")).added[0].take == 7
    for statement in ("PRAGMA user_version", "SELECT sql FROM sqlite_master ORDER BY name"):
        assert sql(path, statement) == sql(library, statement)


def test_format_3_opens_with_its_dates_and_typed_take(library, tmp_path):
    store = Library(path := shutil.copy(FORMAT_3, tmp_path / "old"))
    recorded, typed = store.list_takes()
    assert (recorded.word, recorded.speaker, recorded.date) == ("help", "john", "2027-01-02T03:04:05Z")
    assert store.read_recording(recorded.take).duration_s == recorded.duration
    assert (typed.word, store.get_typed_text(typed.take)) == ("Lampe", TypedText("Licht", "de", "lɪçt"))
    for statement in ("PRAGMA user_version", "SELECT sql FROM sqlite_master ORDER BY name"):
        assert sql(path, statement) == sql(library, statement)


@pytest.mark.parametrize("fixture", [FORMAT_1, FORMAT_2], ids=lambda path: path.stem)
def test_migration_keeps_every_row_and_leaves_old_takes_undated(fixture, tmp_path):
    path = shutil.copy(fixture, tmp_path / "old")
    queries = [f"SELECT * FROM {table}" for table in ("recordings", "cached_slices", "settings", "sqlite_sequence")]
    expected_rows, expected_takes = [sql(path, query) for query in queries], sql(path, "SELECT *, NULL FROM takes")
    assert {(take.date, take.typed) for take in Library(path).list_takes()} == {(None, None)}
    assert [sql(path, query) for query in queries] == expected_rows
    assert sql(path, "SELECT * FROM takes") == expected_takes
    assert store_typed(Library(path), [("go", TypedText("go", "en", "goU"), False)]).added[0].date


@pytest.mark.parametrize("fixture", [FORMAT_1, FORMAT_2], ids=lambda path: path.stem)
@pytest.mark.parametrize("file_mode", [0o444, 0o666], ids=["file", "directory"])
def test_read_only_library_is_migrated_in_a_copy(fixture, file_mode, tmp_path):
    expected = Library(shutil.copy(fixture, tmp_path / "writable"))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(shutil.copy(fixture, directory))
        path.chmod(file_mode)
        path.parent.chmod(0o555)

        def read_records():
            run_as_another_user()
            with pytest.raises(LibraryError, match="read-only"):
                store_typed(Library(path), [("go", TypedText("go", "en", "goU"), False)])
            return Library(path).list_words(), Library(path).list_takes()

        assert (expected.list_words(), expected.list_takes()) == run_in_child_process(read_records)
        assert path.read_bytes() == fixture.read_bytes()


def test_case_folded_key_of_format_1_is_recomputed(tmp_path):
    path = shutil.copy(FORMAT_1, tmp_path / "old")
    sql(path, "UPDATE words SET name = 'Maße', key = 'masse' WHERE key = 'help'")
    words = Recognizer(path)
    words.enroll("Masse", get_unknown_path("garden"))
    assert (len(words.takes("maße")), len(words.takes("masse"))) == (2, 1)


@pytest.mark.parametrize("file_mode", [0o444, 0o666], ids=["file", "directory"])
def test_read_only_format_1_library_recognizes_and_is_unchanged(file_mode, tmp_path):
    query = Recognizer(shutil.copy(FORMAT_1, tmp_path)).recording(1)
    expected = Recognizer(tmp_path / FORMAT_1.name).recognize(query)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(shutil.copy(FORMAT_1, directory))
        path.chmod(file_mode)
        path.parent.chmod(0o555)

        def use():
            run_as_another_user()
            assert_format_1_contents(words := Recognizer(path))
            with pytest.raises(LibraryError, match="read-only"):
                words.remove("help")
            return words.recognize(query)

        assert run_in_child_process(use) == expected
        assert path.read_bytes() == FORMAT_1.read_bytes()


def test_migration_that_fails_midway_changes_nothing(tmp_path, monkeypatch):
    def step(db):
        db.execute("DROP TABLE recordings")
        raise KeyboardInterrupt

    monkeypatch.setitem(formats._MIGRATIONS, formats.FORMAT_VERSION, step)
    monkeypatch.setattr(formats, "FORMAT_VERSION", formats.FORMAT_VERSION + 1)
    path = shutil.copy(FORMAT_1, tmp_path / "old")
    with pytest.raises(KeyboardInterrupt):
        Recognizer(path)
    assert path.read_bytes() == FORMAT_1.read_bytes()


def test_a_library_that_names_the_removed_whisper_front_end_opens_with_the_default(tmp_path):
    path = shutil.copy(FORMAT_2, tmp_path / "old")
    sql(path, "INSERT OR REPLACE INTO settings VALUES ('features', 'whisper')")
    words = Recognizer(path)
    assert (words.settings.features, words.recognize(get_test_path("next")).nearest) == ("learned", "Masse")
