"""Look into library files, and damage them."""

import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

from recognizer.library.store import Library
from tests.processes import FORK

FORMAT_1 = Path(__file__).with_name("format-1.sqlite")
FORMAT_2 = Path(__file__).with_name("format-2.sqlite")
FORMAT_3 = Path(__file__).with_name("format-3.sqlite")
PAGE = 4096


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def contents(words):
    return {(take.word, take.speaker, words.recording(take.take).digest()) for take in words.takes()}


def wipe_first_page_of(path, table):
    ((page,),) = sql(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(bytes(PAGE))


def kill_a_write_to(path):
    def write():
        with Library(path).writing() as db:
            db.execute("PRAGMA cache_size = 1")  # so that the changes reach the file before any commit
            db.execute("DELETE FROM words")
            os.kill(os.getpid(), signal.SIGKILL)

    before, process = path.read_bytes(), FORK.Process(target=write)
    process.start()
    process.join()
    assert path.read_bytes() != before and Path(f"{path}-journal").exists()
