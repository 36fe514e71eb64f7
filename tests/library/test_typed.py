import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest

from recognizer.errors import AudioError, CorpusError, EnrollmentError, IncompleteExportError, LibraryError
from recognizer.library.backup import restore_backup, write_backup
from recognizer.library.cache import CacheKey, fetch_slices, store_slices
from recognizer.library.catalogue import Catalogue
from recognizer.library.corpus import read_corpus
from recognizer.library.export import export_library
from recognizer.library.intake import store_typed
from recognizer.library.records import TypedText
from recognizer.library.store import Library
from recognizer.library.trash import Trash
from tests.library.files import FORMAT_2, sql, zero_root_page
from tests.sounds import parse_json_lines

TO, TWO = TypedText("to", "en", "t'u:"), TypedText("two", "en", "t'u:")
AWKWARD = TypedText('=1/2, "½"', "pt-br", "@a\u0303 -x")


@pytest.fixture
def store(tmp_path):
    """Recorded takes 1, 2, 4, 5 and 6; typed takes 7 ("to"), 8 ("two") and 9 ("Maße", which also has recordings)."""
    store = Library(shutil.copy(FORMAT_2, tmp_path / "words.sqlite"))
    store_typed(store, [("to", TO, False), ("two", TWO, True), ("Maße", AWKWARD, False)])
    yield store
    store.close()


def list_typed(store):
    return {(take.word, take.typed, take.date) for take in store.list_takes() if take.typed}


def test_typed_take_has_a_pronunciation_and_no_recording(store):
    take = store.get_take(9)
    assert (take.word, take.source, take.duration, take.speaker) == ("Maße", AWKWARD.text, 0, None)
    assert take.typed == store.get_typed_text(9) == AWKWARD
    with pytest.raises(LibraryError, match="Take 9 of 'Maße' was typed"):
        store.read_recording(9)
    with pytest.raises(LibraryError, match=r"Take 1 .* was recorded"):
        store.get_typed_text(1)


def test_words_and_catalogue_count_typed_takes(store):
    counts = {word.word: (word.takes, word.typed) for word in store.list_words()}
    assert counts == {"Masse": (2, 0), "Maße": (3, 1), "to": (1, 1), "two": (1, 1), "موز": (1, 0)}
    catalogue = Catalogue.from_library(store)
    assert catalogue.words == store.list_words() and catalogue.numbers[catalogue.typed].tolist() == [7, 8, 9]


def test_slices_are_cached_under_the_digest(store):
    key, digest = CacheKey("test", "1"), store.get_digests()[7]
    store_slices(store, key, {digest: np.ones((2, 3), np.float16)})
    assert [(found, slices.shape) for found, slices in fetch_slices(store, key)] == [(digest, (2, 3))]


def test_same_pronunciation_is_repeated_and_another_is_added(store):
    variants = [replace(TO, text="To"), replace(TO, phonemes="t@"), replace(TO, language="en-us")]
    enrollment = store_typed(store, [("TO", typed, False) for typed in [*variants, variants[1]]])
    assert [take.typed for take in enrollment.added] == variants[1:]
    assert enrollment.repeated == (store.get_take(7), enrollment.added[0])


def test_rename_and_move_keep_the_take(store):
    take = store.get_take(7)
    store.rename_word("to", "towards")
    assert store_typed(store, [("towards", TO, False)]).repeated == (replace(take, word="towards"),)
    assert store.move_take(7, "Masse") == replace(take, word="Masse") and store.get_typed_text(7) == TO
    with pytest.raises(EnrollmentError, match="now take 7 of 'Masse'"):
        store_typed(store, [("to", TO, False)])


BAD_ITEMS = {
    "word is blank": (" ", TO, False),
    "text is blank": ("x", replace(TO, text=""), False),
    "language is None": ("x", replace(TO, language=None), False),
    "phoneme string is blank": ("x", replace(TO, phonemes=" "), False),
    "control character": ("x", replace(TO, phonemes="a\nb"), False),
    "at most 2,000": ("x", replace(TO, phonemes="a" * 2001), False),
    "is enrolled as a sound to refuse": ("two", TO, False),
}


@pytest.mark.parametrize(("cause", "item"), BAD_ITEMS.items(), ids=BAD_ITEMS)
def test_bad_item_stops_the_batch_unless_it_is_skipped(cause, item, store):
    before, items = store.path.read_bytes(), [("too", TO, False), item]
    with pytest.raises(EnrollmentError, match=cause):
        store_typed(store, items)
    assert store.path.read_bytes() == before
    enrollment = store_typed(store, items, skip_bad=True)
    assert (len(enrollment.added), len(enrollment.failed)) == (1, 1)


def test_refused_or_empty_batch_creates_no_file(tmp_path):
    store = Library(tmp_path / "new.sqlite")
    with pytest.raises(EnrollmentError):
        store_typed(store, [("", TO, False)])
    assert store_typed(store, []).added == () and not store.exists()


def test_remove_erases_the_text(store):
    assert [take.typed for take in store.remove_word("two")] == [TWO]
    assert sql(store.path, "SELECT take_id FROM typed_texts") == [(7,), (9,)]


def test_backup_and_restore_keep_typed_takes(store, tmp_path):
    store.rename_word("to", "towards")
    expected = store.list_takes()
    write_backup(store, tmp_path / "backup")
    store.remove_word("two")
    restore_backup(store, tmp_path / "backup")
    assert store.list_takes() == expected


@pytest.mark.parametrize("damage", ["phonemes = 'x'", "language = x'ff'", "word_key = 'x'", "take_id = 99"])
def test_damaged_typed_take_is_named_and_can_be_deleted(damage, store, tmp_path):
    sql(store.path, f"UPDATE typed_texts SET {damage} WHERE take_id = 7")
    with pytest.raises(AudioError, match=r"Take 7 .* is damaged"):
        store.read_content(7)
    with pytest.raises(LibraryError, match=r"takes? 7.* damaged"):
        write_backup(store, tmp_path / "backup")
    with pytest.raises(IncompleteExportError, match="Exported 7 of") as caught:
        export_library(store, tmp_path / "out")
    assert "Take 7 of 'to' is damaged" in caught.value.faults[0]
    Trash(store, store.path).delete_takes(store.list_takes("to"))
    assert 7 not in store.get_digests()


def test_typed_takes_are_rescued_when_the_table_of_takes_is_lost(store, tmp_path):
    zero_root_page(store.path, "takes")
    with pytest.raises(IncompleteExportError, match="Exported 8 of 8"):
        export_library(store, tmp_path / "out")
    assert {clip.typed for clip in read_corpus(tmp_path / "out").clips} == {None, TO, TWO, AWKWARD}


def test_undo_restores_typed_takes_of_a_renamed_word(store):
    store.rename_word("Maße", "sizes")
    trash, expected = (
        Trash(store, store.path),
        (store.list_words(), list_typed(store), set(store.get_digests().values())),
    )
    for ticket in [trash.delete_takes(store.list_takes(word)) for word in ("sizes", "two")]:
        assert trash.restore_takes(ticket).errors == []
    assert (store.list_words(), list_typed(store), set(store.get_digests().values())) == expected


def test_export_lists_typed_takes_and_reads_back(store, run, tmp_path):
    assert "Exported 8 takes" in run("export", "out").stdout
    assert len(list(tmp_path.glob("out/*/*.wav"))) == 5 and not (tmp_path / "out" / "to").exists()
    corpus, imported = read_corpus("out"), Library(None)
    clips = [clip for clip in corpus.clips if clip.typed]
    assert {clip.audio for clip in clips} == {None} and (corpus.skipped, corpus.unlisted) == (0, 0)
    store_typed(imported, clips)
    assert list_typed(imported) == list_typed(store)
    assert [(word.negative, word.sensitivity) for word in imported.list_words()] == [
        (False, 0.6),
        (False, None),
        (True, None),
    ]
    assert len(store_typed(store, clips).repeated) == 3


def test_manifest_row_is_typed_only_if_it_has_no_path(tmp_path):
    (path := tmp_path / "m.csv").write_text("path,word,text,language,phonemes\na.wav,a,A,en,eI\n,to,,en,t'u:\n")
    assert [(clip.audio, clip.typed) for clip in read_corpus(path).clips] == [(tmp_path / "a.wav", None), (None, TO)]
    for row, cause in ((",to,,,t'u:", "language is blank"), (",to,to,en,", "path is blank")):
        path.write_text(f"path,word,text,language,phonemes\n{row}\n")
        with pytest.raises(CorpusError, match=f"line 2.*{cause}"):
            read_corpus(path)


def test_words_command_shows_typed_takes(store, run):
    assert "1 typed, sensitivity 0.6" in run("words").stdout
    header, row = run("words", "to").stdout.splitlines()
    assert (header.split()[-2:], row.split()[-3:]) == (["language", "phonemes"], ["to", "en", "t'u:"])
    assert "phonemes" not in run("words", "Masse").stdout
    assert parse_json_lines(run("words", "to", "--json").stdout)[0]["typed"] == asdict(TO)
    assert [word["typed"] for word in parse_json_lines(run("words", "--json").stdout)] == [0, 1, 1, 1, 0]
