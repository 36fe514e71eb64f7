import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from recognizer import Recognizer
from recognizer.library import trash
from tests.sounds import RATE, get_test_path, get_unknown_path, list_take_paths, mix_with_noise, read_word
from tests.web.helpers import get_error


def contents(words):
    """All that a library holds, but for the numbers of its takes."""
    takes = {(t.word, t.speaker, t.source, t.duration, t.date, words.recording(t.take).digest()) for t in words.takes()}
    return words.words(), takes


def undo(client, removal):
    return client.post(f"/api/undo/{removal.json()['undo']}")


@pytest.mark.parametrize("word", ["help", "Cough"])
@pytest.mark.parametrize("whole", [True, False], ids=["at once", "take by take"])
def test_undo_loses_nothing(client, words, word, whole):
    words.enroll("Cough", get_unknown_path(), speaker="Ann", negative=True)
    words.set_sensitivity("help", 0.8)
    before = contents(words)
    if whole:
        removals = [client.delete("/api/words", params={"word": word})]
    else:
        removals = [client.delete(f"/api/takes/{take.take}") for take in words.takes(word)]
    assert word not in [known.word for known in words.words()]
    for removal in removals:
        assert undo(client, removal).status_code == 200
    assert contents(words) == before


def test_a_take_returns_to_its_word_after_a_change_of_name(client, words):
    removal = client.delete(f"/api/takes/{words.takes('help')[0].take}")
    words.rename("help", "rescue")
    assert [take["word"] for take in undo(client, removal).json()["added"]] == ["rescue"]


def test_a_phrase_that_repeats_itself_is_restored_without_vetting(client, words):
    words.enroll("help", mix_with_noise(1, read_word("help"), 0.6, read_word("help"), 1), sample_rate=RATE, whole=True)
    before = contents(words)
    assert undo(client, client.delete("/api/words", params={"word": "help"})).json()["errors"] == []
    assert contents(words) == before
    assert words.recognize(get_test_path("help")).word == "help"


def test_a_duplicate_blocks_only_itself_and_can_be_tried_again(client, words):
    words.set_sensitivity("repeat", 0.3)
    before, removal = contents(words), client.delete("/api/words", params={"word": "repeat"})
    words.enroll("other", list_take_paths("repeat")[0])  # this gets the deleted word's row id, too
    answer = undo(client, removal).json()
    assert [take["word"] for take in answer["added"]] == ["repeat"] * 8
    assert ["same recording" in error for error in answer["errors"]] == [True]
    assert "same recording" in get_error(undo(client, removal), 409)
    words.remove("other")
    assert len(undo(client, removal).json()["added"]) == 1
    assert contents(words) == before
    assert "undone already" in get_error(undo(client, removal), 404)


def test_a_deletion_that_fails_midway_changes_nothing(client, words, second_removal_fails):
    before = contents(words)
    get_error(client.delete("/api/words", params={"word": "cancel"}), 503)
    assert contents(words) == before and client.get("/api/library").json()["deletions"] == []


def test_nothing_is_deleted_while_the_trash_is_unusable(client, words, library):
    Path(f"{library}.deleted").write_bytes(b"not a database" * 100)
    assert "delete that file" in get_error(client.delete("/api/takes/1"), 503)
    assert len(client.get("/api/library").json()["takes"]) == 90


def test_deletions_are_undone_after_a_restart_and_a_rename(server, client, connect, stop, words):
    removals = [client.delete("/api/takes/1"), client.delete("/api/words", params={"word": "help"})]
    restart = stop(server)
    words.rename("cancel", "abort")
    client = connect(restart())
    listed = client.get("/api/library").json()["deletions"]
    assert [(each["word"], each["whole"]) for each in listed] == [("help", True), ("abort", False)]
    assert [undo(client, removal).json()["added"][0]["word"] for removal in removals] == ["abort", "help"]
    assert len(words.takes()) == 90


def test_a_take_follows_its_word_through_a_deletion_and_a_restoration(client, words):
    first = client.delete("/api/takes/1")
    words.rename("cancel", "abort")
    assert undo(client, client.delete("/api/words", params={"word": "abort"})).status_code == 200
    words.rename("abort", "quit")
    assert undo(client, first).json()["added"][0]["word"] == "quit"


def test_a_take_does_not_join_another_word(client, words):
    first, second = words.enroll("fruit", get_unknown_path(), get_unknown_path(voice="bryce")).added
    removal = client.delete(f"/api/takes/{first.take}")
    words.move(second.take, "music")
    words.rename("help", "fruit")
    assert "another word now has its name" in get_error(undo(client, removal), 409)
    words.rename("fruit", "help")
    assert undo(client, removal).json()["added"][0]["word"] == "fruit"


def test_a_deleted_take_of_a_word_never_becomes_a_sound_to_refuse(client, words):
    removal = client.delete("/api/words", params={"word": "help"})
    words.enroll("help", get_unknown_path(), negative=True)
    client.delete("/api/takes/1")
    assert "sound to refuse" in get_error(undo(client, removal), 409)


@pytest.mark.parametrize("cause", ["erased", "expired", "size limit"])
def test_deleted_recordings_are_private_and_leave_no_trace(cause, client, words, library, monkeypatch):
    path, wav = Path(f"{library}.deleted"), words.recording(1).to_wav()
    removal = client.delete("/api/takes/1")
    fragments = [wav[offset : offset + 64] for offset in (20_000, 30_000)]
    assert path.stat().st_mode & 0o777 == 0o600 and any(each in path.read_bytes() for each in fragments)
    if cause == "erased":
        assert client.delete("/api/undo").status_code == 204
    elif cause == "expired":
        monkeypatch.setattr(trash, "MAX_AGE_S", 0)
        client.get("/api/library")
    else:
        monkeypatch.setattr(trash, "MAX_BYTES", 1)
        assert undo(client, client.delete("/api/takes/2")).status_code == 200
    assert not any(each in path.read_bytes() + library.read_bytes() for each in fragments)
    assert undo(client, removal).status_code == 404


def test_a_word_is_restored_into_a_library_that_was_deleted(client, library):
    removal = client.delete("/api/words", params={"word": "help"})
    library.unlink()
    assert client.post("/api/undo/unknown").status_code == 404 and not library.exists()
    assert undo(client, removal).status_code == 200
    assert Recognizer(library).recognize(get_test_path("help")).nearest == "help"


def test_only_the_latest_deletions_are_kept(client, monkeypatch):
    monkeypatch.setattr(trash, "MAX_DELETIONS", 2)
    removals = [client.delete(f"/api/takes/{number}") for number in (1, 2, 3)]
    assert [undo(client, removal).status_code for removal in removals] == [404, 200, 200]


def test_a_damaged_take_can_be_deleted(client, words, library):
    with closing(sqlite3.connect(library)) as db, db:
        db.execute("UPDATE recordings SET wav = x'00' WHERE take_id = 1")
    removal = client.delete("/api/takes/1")
    assert len(words.takes()) == 89
    assert "damaged" in get_error(undo(client, removal), 422)
