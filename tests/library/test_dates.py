import datetime
import shutil
import time

import pytest

from recognizer import Recognizer
from recognizer.errors import CorpusError, LibraryError, SettingError
from recognizer.library.corpus import read_corpus
from recognizer.library.dates import get_current_date, normalize_date
from recognizer.library.intake import store_typed
from recognizer.library.manifest import Clip
from recognizer.library.records import TypedText
from recognizer.library.store import Library
from recognizer.library.trash import Trash
from tests.library.files import FORMAT_2, sql
from tests.sounds import get_test_path, parse_json_lines

DATES = {1: "2026-06-01T00:00:00Z", 2: "2026-01-01T00:00:00Z", 4: None, 5: "2026-03-01T12:00:00Z", 6: None}


@pytest.fixture
def store(tmp_path):
    """Takes 1 and 2 are of one word, 4 and 5 of another, and 6 of a third."""
    store = Library(shutil.copy(FORMAT_2, tmp_path / "words.sqlite"))
    with store.writing() as db:
        db.executemany("UPDATE takes SET date = ? WHERE id = ?", [(date, number) for number, date in DATES.items()])
    yield store
    store.close()


@pytest.fixture
def utc_plus_10(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX-10")
        time.tzset()
        yield
    time.tzset()


def get_dates(store):
    digests = store.get_digests()
    return {digests[take.take]: take.date for take in store.list_takes()}


def test_new_take_is_dated_now_and_a_repeat_keeps_its_date(store, utc_plus_10):
    words, start = Recognizer(store.path), datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    (take,) = words.enroll("open", get_test_path("open")).added
    assert start <= datetime.datetime.fromisoformat(take.date) and take.date <= get_current_date()
    assert words.enroll(store.get_take(1).word, store.read_recording(1)).repeated[0].date == DATES[1]


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("2027-01-31", "2027-01-30T14:00:00Z"),
        (datetime.date(2027, 1, 31), "2027-01-30T14:00:00Z"),
        (" 2027-01-31 18:30", "2027-01-31T08:30:00Z"),
        ("2027-01-31T18:30:00.9Z", "2027-01-31T18:30:00Z"),
        (datetime.datetime.fromisoformat("2027-01-31T18:30-02:00"), "2027-01-31T20:30:00Z"),
    ],
)
def test_date_without_an_offset_is_local(date, expected, utc_plus_10):
    assert normalize_date(date) == expected


@pytest.mark.parametrize("date", ["", "01/02/2027", "2027-02-30", "yesterday", "0001-01-01T00:00+01:00", None, 2027])
def test_bad_date_deletes_nothing(date, store):
    with pytest.raises(SettingError, match=r"The date is .* ISO 8601"):
        store.remove_before(date)
    assert store.get_digests().keys() == DATES.keys()


def test_export_and_import_keep_dates_known_and_unknown(store, tmp_path, utc_plus_10):
    Recognizer(store.path).export(tmp_path / "out")
    (imported := Recognizer()).enroll_from(tmp_path / "out")
    assert get_dates(imported.library) == get_dates(store)


def test_manifest_date_must_be_iso_8601(tmp_path):
    (path := tmp_path / "m.csv").write_text("path,word,date,Enrolled at\na.wav,a,May,01/02/2027\n")
    with pytest.raises(CorpusError, match=r"line 2.*'01/02/2027'"):
        read_corpus(path)


def test_move_undo_and_restore_keep_dates(store, run):
    expected, trash = get_dates(store), Trash(store, store.path)
    store.move_take(1, "other")
    trash.restore_takes(trash.delete_takes([store.get_take(4), store.get_take(5)]))
    run("backup", "backup")
    store.remove_word("other")
    run("restore", "backup")
    assert get_dates(store) == expected


def test_deletion_that_was_stored_without_details_is_restored_undated(store):
    trash = Trash(store, store.path)
    ticket = trash.delete_takes([store.get_take(1)])
    sql(trash.path, "DROP TABLE take_details")
    assert [take.date for take in trash.restore_takes(ticket).added] == [None]


@pytest.mark.parametrize(
    ("date", "undated", "expected"),
    [
        ("2026-01-01T00:00:00Z", False, set()),
        ("2026-01-01T00:00:01Z", False, {2}),
        ("2030-01-01", False, {2, 5}),
        ("2020-01-01", True, {4}),
        ("2030-01-01", True, {2, 4}),
    ],
)
def test_remove_before_keeps_the_newest_of_each_word(date, undated, expected, store):
    assert {take.take for take in store.remove_before(date, undated=undated)} == expected
    assert store.get_digests().keys() == DATES.keys() - expected


def test_remove_before_keeps_a_typed_take_in_place_of_the_newest(store):
    word = store.get_take(1).word
    (typed,) = store_typed(store, [Clip(word, typed=TypedText("a", "en", "eI"), date="2020-01-01")]).added
    store.remove_before("2030-01-01")
    assert store.list_takes(word) == [typed]


def test_remove_before_is_limited_to_the_named_words(store):
    word = store.get_take(1).word
    with pytest.raises(LibraryError, match="no word 'missing'"):
        store.remove_before("2030-01-01", word, "missing")
    assert [take.take for take in store.remove_before("2030-01-01", word, f" {word}")] == [2]


def test_remove_command_reports_the_undated_takes_that_it_kept(store, run):
    result = run("remove", "--before", "2026-02-01", "--json")
    assert [(take["take"], take["date"]) for take in parse_json_lines(result.stdout)] == [(2, DATES[2])]
    assert "Kept 2 takes with no date" in result.stderr
    assert "Removed nothing" in run("remove", "--before", "2026-02-01").stderr
    result = run("remove", "Masse", "Maße", "--before", "2026-02-01", "--undated")
    assert result.stdout.startswith("Removed 1 take of") and result.stderr == ""


@pytest.mark.parametrize(
    "arguments", [["Masse", "Maße"], ["Masse", "--undated"], ["--take", 1, "--before", "2030-01-01"]]
)
def test_ambiguous_remove_command_deletes_nothing(arguments, store, run):
    assert run("remove", *arguments).exit_code == 2 and store.get_digests().keys() == DATES.keys()


def test_words_command_shows_local_time_and_json_shows_utc(store, run, utc_plus_10):
    assert "2026-03-01 22:00" in run("words", "--takes").stdout
    assert {take["take"]: take["date"] for take in parse_json_lines(run("words", "--takes", "--json").stdout)} == DATES
