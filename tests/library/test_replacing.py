"""A running program reconnects when the file at the library's path is replaced."""

import os
import shutil

import pytest

from recognizer import Recognizer
from recognizer.errors import LibraryError
from tests.sounds import RATE, get_test_path, get_unknown_path, list_take_paths, mix_with_noise, read_word


def create_library(path, *names):
    with Recognizer(path) as words:
        for name in names:
            words.enroll(name, *list_take_paths(name))
    return path


def feed_word(stream, word):
    return [match.word for match in stream.feed(mix_with_noise(1, read_word(word), 2))]


@pytest.mark.parametrize("restore", [shutil.copyfile, shutil.copy2, os.replace], ids=["cp", "cp -p", "mv"])
def test_restored_backup_gives_no_wrong_word(restore, tmp_path):
    path, backup = create_library(tmp_path / "a", "help", "next"), create_library(tmp_path / "b", "help")
    words = Recognizer(path)
    stream = words.stream(RATE)
    assert feed_word(stream, "next") == ["next"]
    restore(backup, path)
    create_library(path, "music", "coffee")  # these get the numbers that the takes of "next" had
    assert words.recognize(list_take_paths("next")[0]) == Recognizer(path).recognize(list_take_paths("next")[0])
    assert [feed_word(stream, word) for word in ("next", "music")] == [[], ["music"]]


def test_replacement_with_the_same_size_and_change_counter_is_detected(tmp_path):
    path = create_library(tmp_path / "a", "help")
    other = shutil.copy(path, tmp_path / "b")
    Recognizer(other).rename("help", "aide")
    words = Recognizer(path)
    words.rename("help", "hilf")
    assert words.recognize(get_test_path("help")).nearest == "hilf"
    assert path.read_bytes()[:100] == other.read_bytes()[:100]
    shutil.copyfile(other, path)
    assert words.recognize(get_test_path("help")).nearest == "aide"


def test_file_that_was_moved_away_is_neither_served_nor_written(words, library, tmp_path):
    assert words.recognize(get_test_path("help")).word == "help"
    before = library.rename(tmp_path / "away").read_bytes()
    with pytest.raises(LibraryError, match="no library"):
        words.recognize(get_test_path("help"))
    words.enroll("banana", get_unknown_path())
    assert words.recognize(get_test_path("help")).nearest == "banana"
    assert len(Recognizer(library).takes()) == 1
    assert (tmp_path / "away").read_bytes() == before


def test_slices_made_for_one_file_are_not_stored_in_the_next(tmp_path):
    path, other = create_library(tmp_path / "a", "help"), create_library(tmp_path / "b", "music")

    def replace_file(results, total, label):
        results = list(results)
        shutil.copyfile(other, path)
        return results

    Recognizer(path, features="mfcc", progress=replace_file).recognize(get_test_path("help"))
    assert path.read_bytes() == other.read_bytes()
    assert Recognizer(path, features="mfcc").recognize(list_take_paths("music")[0]).distance < 1e-3


@pytest.mark.parametrize(
    "invalidate",
    [
        lambda path: Recognizer(path).remove("help"),
        lambda path: (
            Recognizer(path).enroll("banana", get_unknown_path(), negative=True) and Recognizer(path).remove("help")
        ),
        lambda path: path.unlink(),
        lambda path: os.truncate(path, 0),
        lambda path: os.truncate(path, 16384),
    ],
    ids=["last word", "only sounds to refuse", "deleted", "copy begun", "half copied"],
)
def test_stream_continues_while_the_library_is_unusable(invalidate, tmp_path):
    path = create_library(tmp_path / "a", "help")
    stream = Recognizer(path).stream(RATE)
    assert feed_word(stream, "help") == ["help"]
    invalidate(path)
    assert feed_word(stream, "help") == []
    shutil.copyfile(create_library(tmp_path / "b", "music"), path)
    assert feed_word(stream, "music") == ["music"]
    path.unlink()
    assert stream.feed(read_word("music")) + stream.flush() == []
