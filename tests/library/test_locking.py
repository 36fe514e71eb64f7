"""While another connection has the library locked, listeners use the templates in memory."""

import signal
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import pytest

from recognizer import Recognizer, VoiceControl
from recognizer.errors import LockedLibraryError
from recognizer.library import database
from tests.sounds import RATE, get_test_path, mix_with_noise, read_word


@contextmanager
def hold_lock(path, statement="BEGIN EXCLUSIVE"):
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as connection:
        connection.executescript(statement)
        yield connection


def feed_word(stream, word):
    return [match.word for match in stream.feed(mix_with_noise(1, read_word(word), 2))]


def test_stream_never_waits_for_a_lock_and_follows_the_library_afterwards(words, library, monkeypatch):
    stream = words.stream(RATE)
    monkeypatch.setattr(database.time, "sleep", pytest.fail)
    with hold_lock(library) as connection:
        connection.execute("UPDATE words SET key = 'aid', name = 'aid' WHERE key = 'help'")
        assert feed_word(stream, "help") == feed_word(words.stream(RATE), "help") == ["help"]
        connection.commit()
    assert feed_word(stream, "help") == ["aid"]


def test_commands_files_and_the_word_list_work_during_a_lock(words, library, tmp_path):
    (path := tmp_path / "commands.toml").write_text('[[command]]\nname = "play"\nsay = ["music"]\n')
    expected = words.words()
    words.get_verifier()
    with hold_lock(library), VoiceControl(words, path, RATE) as control:
        assert [event.command for event in control.feed(mix_with_noise(1, read_word("music"), 2))] == ["play"]
        assert words.recognize(get_test_path("help")).word == "help"
        assert words.words() == expected


def test_caller_never_gets_a_result_from_before_its_own_write(words, library, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_S", 0)
    words.get_verifier()
    words.remove("help")
    with hold_lock(library), pytest.raises(LockedLibraryError, match="kept it locked"):
        words.recognize(get_test_path("help"))


@pytest.mark.parametrize("statement", ["BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM words"], ids=["writer", "reader"])
def test_write_that_waits_for_a_lock_does_not_block_a_stream(statement, words, library, monkeypatch):
    stream, is_waiting, sleep = words.stream(RATE), threading.Event(), time.sleep
    monkeypatch.setattr(database.time, "sleep", lambda seconds: (is_waiting.set(), sleep(seconds)))
    with hold_lock(library, statement):
        (writer := threading.Thread(target=words.rename, args=["help", "aid"])).start()
        assert is_waiting.wait(60)
        assert feed_word(stream, "help") == ["help"]
    writer.join()
    assert feed_word(stream, "help") == ["aid"]


def test_ctrl_c_interrupts_the_wait_for_a_lock(library, run, monkeypatch):
    monkeypatch.setattr(database.time, "sleep", lambda seconds: signal.raise_signal(signal.SIGINT))
    with hold_lock(library):
        assert [run(*arguments).exit_code for arguments in (["backup", "copy"], ["remove", "help"])] == [130, 130]
    assert len(Recognizer(library).takes()) == 90
