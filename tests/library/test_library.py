import shutil
from dataclasses import replace

import pytest

from recognizer import Recognizer, RecognizerError, features
from recognizer.audio.decode import read_recording
from recognizer.errors import EnrollmentError, LibraryError, SettingError
from recognizer.vocabulary import slice_cache
from tests.library.files import sql
from tests.sounds import RATE, get_test_path, get_unknown_path, list_take_paths, mix_with_noise, read_samples, read_word


def test_takes_are_stored_losslessly_and_survive_a_copy(library, tmp_path):
    with Recognizer(shutil.copy(library, tmp_path / "copy.sqlite")) as words:
        take = words.takes("help")[0]
        assert words.recording(take.take).digest() == read_recording(list_take_paths("help", take.speaker)[0]).digest()
        assert words.recognize(get_test_path("help")).word == "help"


def test_spellings_of_one_word_are_one_word_and_the_first_is_kept():
    words = Recognizer()
    for name, take in zip([" Café", "CAFE\u0301 ", "café"], list_take_paths("coffee"), strict=True):
        words.enroll(name, take)
    assert [(word.word, word.takes) for word in words.words()] == [("Café", 3)]


@pytest.mark.parametrize("name", ["", "  ", "x" * 201, "two\nlines", "\udc80", 7], ids=ascii)
def test_invalid_name_is_refused(name):
    with pytest.raises(SettingError, match="The word"):
        Recognizer().enroll(name, get_test_path("help"))


def test_same_recording_is_stored_once_and_never_under_two_words(words):
    recording = read_recording(list_take_paths("help")[0])
    again = words.enroll("HELP", recording.samples, sample_rate=recording.sample_rate)
    assert (len(again.added), len(again.repeated)) == (0, 1)
    with pytest.raises(LibraryError, match=r"same recording.*'help'"):
        words.enroll("other", recording)
    assert len(words.takes()) == 90


@pytest.mark.parametrize("bad", ["missing.wav", list_take_paths("help")[0]], ids=["unreadable", "contradictory"])
def test_failed_enrollment_changes_nothing(bad, words, library):
    before = library.read_bytes()
    with pytest.raises(EnrollmentError, match="Nothing was enrolled"):
        words.enroll("banana", get_unknown_path(), bad)
    assert library.read_bytes() == before


def test_only_a_successful_change_creates_the_file(tmp_path):
    words = Recognizer(tmp_path / "new" / "words.sqlite")
    assert words.words() == []
    for attempt in (
        lambda: words.recognize(get_unknown_path()),
        lambda: words.remove("x"),
        lambda: words.rename("x", "y"),
    ):
        with pytest.raises(LibraryError, match=r"no library.*enroll"):
            attempt()
    with pytest.raises(EnrollmentError):
        words.enroll("x", get_unknown_path(), "missing.wav")
    assert list(tmp_path.iterdir()) == []


def test_split_enrolls_each_take():
    words = Recognizer()
    takes = [part for path in list_take_paths("next") for part in (read_samples(path), 0.6)]
    assert len(words.enroll("next", mix_with_noise(*takes), sample_rate=RATE, split=True).added) == 3
    assert words.recognize(mix_with_noise(0.5, read_word("next"), 0.5), sample_rate=RATE).word == "next"


def test_remove_deletes_the_named_takes_and_overwrites_them(words, library):
    take = words.takes("help")[0]
    sound = words.recording(take.take).to_wav()[20_000:20_200]
    with pytest.raises(LibraryError, match="has no take"):
        words.remove("next", take=take.take)
    with pytest.raises(LibraryError, match="Did you mean 'help'"):
        words.remove("hel%")
    assert words.remove("Help", take=take.take) == [take]
    assert len(words.remove("next")) == 9
    assert len(words.takes()) == 80
    assert words.recognize(get_test_path("next")).nearest != "next"
    assert sound not in library.read_bytes()


def test_rename_never_merges(words):
    with pytest.raises(LibraryError, match="already"):
        words.rename("help", "NEXT")
    words.rename("help", "Help")
    words.rename("help", "مساعدة")
    assert words.recognize(get_test_path("help")).word == "مساعدة"


def test_names_are_equal_only_up_to_letter_case():
    words = Recognizer()
    for name, take in zip(["Maße", "Masse", "MAẞE"], list_take_paths("coffee"), strict=True):
        words.enroll(name, take)
    assert len(words.remove("MASSE")) == 1
    assert [(word.word, word.takes) for word in words.words()] == [("Maße", 2)]


@pytest.mark.parametrize("negative", [False, True])
def test_repeated_take_with_another_role_is_refused(negative):
    words = Recognizer()
    words.enroll("help", get_test_path("help"), negative=not negative)
    with pytest.raises(LibraryError, match=r"is enrolled as a.*remove"):
        words.enroll("help", get_test_path("help"), negative=negative)


def test_moved_take_keeps_its_number_and_matches_as_its_new_word(words):
    (take,) = words.enroll("banana", get_unknown_path()).added
    assert words.recognize(get_unknown_path()).word == "banana"
    assert words.move(take.take, "fruit") == replace(take, word="fruit")
    assert words.recognize(get_unknown_path()).word == "fruit"
    assert words.move(take.take, "HELP") == replace(take, word="help") == words.takes("help")[-1]
    assert len(words.words()) == 10
    words.enroll("banana", get_unknown_path("garden"), negative=True)  # no trace is left of the word that it was
    words.move(words.takes("banana")[0].take, "garden")
    assert [word.word for word in words.words() if word.negative] == ["garden"]
    with pytest.raises(LibraryError, match="no take 999"):
        words.move(999, "help")


@pytest.mark.parametrize("destination", ["help", "new word"])
@pytest.mark.parametrize(("negative", "sensitivity"), [(False, 0.2), (True, None), (False, None)])
def test_moving_a_last_take_back_restores_its_word(destination, negative, sensitivity, words):
    words.set_sensitivity("help", 0.9)
    (take,) = words.enroll("banana", get_unknown_path(), negative=negative).added
    words.set_sensitivity("banana", sensitivity)
    before = words.words()
    words.move(take.take, destination)
    assert "banana" not in [word.word for word in words.words()]
    assert words.recognize(get_test_path("music")).word == "music"
    with pytest.raises(LibraryError, match="no word 'banana'"):
        words.takes("banana")
    words.move(take.take, "banana")
    assert words.words() == before


def test_name_of_a_word_that_lost_its_last_take_is_free(words):
    for name in ("banana", "garden"):
        (take,) = words.enroll(name, get_unknown_path(name), negative=True).added
        words.move(take.take, "help")
    words.enroll("banana", get_unknown_path("elephant"))
    words.rename("music", "garden")
    assert not any(word.negative for word in words.words())


def test_remove_deletes_every_take_that_is_named_or_none(words, run):
    assert run("remove", "--take", 1, "--take", 999).exit_code == 1
    assert run("remove", "cancel", "--take", 1, "--take", 10).exit_code == 1
    assert len(words.takes()) == 90
    result = run("remove", "--take", 1, "--take", 2, "--take", 10, "--take", 2)
    assert result.stdout == "Removed 2 takes of 'cancel'.\nRemoved 1 take of 'close'.\n"
    assert run("remove", "cancel", "--take", 3, "--take", 4).exit_code == 0
    assert set(range(1, 91)) - words.digests().keys() == {1, 2, 3, 4, 10}


def test_configure_needs_no_new_recordings_and_overrides_are_not_stored(library):
    Recognizer(library).configure(features="lpc", norm="itakura", window="parallelogram")
    assert Recognizer(library, radius=3).settings.window == "band"
    words = Recognizer(library)
    assert str(words.settings) == "lpc, symmetric-p0, parallelogram, itakura"
    assert words.recognize(get_test_path("music")).nearest == "music"
    assert words.configure(features="mfcc").norm == "cosine"


def test_front_end_that_fails_to_load_changes_nothing(words, library, monkeypatch):
    def fail_to_load(*_):
        raise RecognizerError("The weights are missing.")

    monkeypatch.setattr(features, "_create_front_end", fail_to_load)
    before = library.read_bytes()
    with pytest.raises(RecognizerError, match="weights are missing"):
        words.configure(features="mfcc")
    assert library.read_bytes() == before


@pytest.mark.parametrize("damage", ["fingerprint = 'old'", "slices = zeroblob(length(slices))", "n_values = 0"])
def test_stale_or_damaged_cache_is_rebuilt_once(damage, library, monkeypatch):
    expected = Recognizer(library).recognize(get_test_path("open"))
    sql(library, f"UPDATE cached_slices SET {damage}")
    assert Recognizer(library).recognize(get_test_path("open")) == expected
    monkeypatch.delattr(slice_cache, "extract_slices")
    assert Recognizer(library).recognize(get_test_path("open")) == expected


def test_newer_format_is_refused_untouched(library):
    sql(library, "PRAGMA user_version = 99")
    before = library.read_bytes()
    with pytest.raises(LibraryError, match=r"newer.*Upgrade"):
        Recognizer(library).enroll("x", get_unknown_path())
    assert library.read_bytes() == before


@pytest.mark.parametrize("kind", ["text", "one byte", "another database", "cut short"])
def test_other_files_are_refused_untouched(kind, library, tmp_path):
    path = tmp_path / "other"
    if kind == "another database":
        sql(path, "CREATE TABLE accounts (name)")
    else:
        path.write_bytes({"text": b"my notes\n" * 50, "one byte": b"x"}.get(kind) or library.read_bytes()[:50_000])
    before = path.read_bytes()
    with pytest.raises(LibraryError, match=r"not a library|damaged"):
        Recognizer(path).enroll("x", get_unknown_path())
    assert path.read_bytes() == before
