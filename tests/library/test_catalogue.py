import sqlite3
from contextlib import closing

import pytest

from recognizer.errors import DamagedLibraryError
from recognizer.library.catalogue import Catalogue
from recognizer.library.store import Library
from tests.sounds import get_test_path


def read_catalogue(path):
    with closing(Library(path)) as library:
        return Catalogue.from_library(library)


def test_catalogue_matches_the_library(words, library):
    words.move(words.takes()[-1].take, "Aardvark")
    words.remove("music")
    words.enroll("noise", get_test_path("help"), negative=True, speaker='a "quoted", näme')
    words.enroll("coffee", get_test_path("coffee"))
    catalogue = read_catalogue(library)
    assert catalogue.words == words.words()
    assert [*catalogue.get_digests(catalogue.numbers[catalogue.rows_by_word]).items()] == [*words.digests().items()]
    assert catalogue.speakers == {take.take: take.speaker for take in words.takes()}


def test_takes_are_found_in_an_earlier_catalogue(words, library):
    earlier = read_catalogue(library)
    words.remove(words.take(2).word, take=2)
    words.enroll("coffee", get_test_path("coffee"))
    assert read_catalogue(library).find_rows_in(earlier).tolist() == [0, *range(2, len(earlier.numbers)), -1]


@pytest.mark.parametrize(
    "change",
    ["digest = 'short'", f"digest = '{'é' * 32}'", "word_id = 999", "word_id = 0", "word_id = 'x'", "speaker = x'ff'"],
)
def test_corrupt_row_raises_damaged_library_error(library, change):
    with closing(sqlite3.connect(library)) as db, db:
        db.execute(f"UPDATE takes SET {change} WHERE id = 5")
    with pytest.raises(DamagedLibraryError):
        read_catalogue(library)
