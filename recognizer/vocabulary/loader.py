"""Keeps templates in memory in step with their library, reading only what has changed."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from recognizer.dtw import StepRule
from recognizer.errors import LibraryError, LockedLibraryError, NoWordsError, SettingError
from recognizer.features.analysis import PARAMETERS
from recognizer.features.base import FrontEnd
from recognizer.features.extraction import StoredSlices
from recognizer.library.catalogue import Catalogue
from recognizer.library.records import Word
from recognizer.library.store import Library
from recognizer.parallel import Progress
from recognizer.vocabulary.index import Index
from recognizer.vocabulary.settings import Settings, replace_retired_settings
from recognizer.vocabulary.slice_cache import load_slices, load_summaries
from recognizer.vocabulary.summaries import SummaryTable
from recognizer.vocabulary.templates import Indices, Templates, Vocabulary

MAX_UNINDEXED_TAKES = 512  # takes; up to here, measuring them all is as quick as choosing among them
MAX_RESIDENT_TAKES = 10_000  # takes, about 70 MB; beyond, an index reads slices from the library as it needs them
_RELOAD_LOCK_TIMEOUT_S = 0.1  # outlasts an ordinary commit, and is no audible delay


class _MissingTakeError(Exception):
    """A take that the catalogue lists is not in the library."""


class _Loaded(NamedTuple):
    version: object
    catalogue: Catalogue
    templates: Templates
    highest_number: int  # of any take that the templates may have packed
    summaries: tuple[SummaryTable, Indices] | None  # with the row of each of the catalogue's takes


class Loader:
    """Joins a library's stored settings with a caller's overrides, and loads its takes under them."""

    def __init__(self, library: Library, overrides: Mapping[str, Any], progress: Progress) -> None:
        self._library, self._overrides, self._progress = library, dict(overrides), progress
        self._loaded: _Loaded | None = None
        self._learned: Loader | None = None
        self._vocabulary: Vocabulary | None = None
        self._vocabulary_write_count = 0  # the library's, when `_vocabulary` was last known to be current

    def get_settings(self, defaults: Settings | None = None) -> Settings:
        """Return the settings in force. `defaults` are for a library that has none yet."""
        return self._read_stored_settings(defaults).apply_changes(self._overrides)

    def initialize_settings(self, defaults: Settings | None = None) -> None:
        """Give a new library its settings, so that a later change of the defaults does not change it."""
        if not self._library.get_settings():
            self._library.set_settings(self._get_initial_settings(defaults).as_dict())

    def _get_initial_settings(self, defaults: Settings | None = None) -> Settings:
        storable = {name: value for name, value in self._overrides.items() if isinstance(value, str | Real)}
        return (defaults or Settings()).apply_changes(storable)

    def configure(self, changes: Mapping[str, Any]) -> Settings:
        if isinstance(changes.get("rule"), StepRule):
            raise SettingError("A rule of your own cannot be stored in a library. Pass it as Recognizer(rule=...).")
        was_classic = self.get_settings().classic
        current = self._read_stored_settings() if self._library.get_settings() else self._get_initial_settings()
        requested = current.apply_changes(changes)
        if not isinstance(requested.features, str):
            raise SettingError("Your own front end cannot be stored in a library. Pass it as Recognizer(features=...).")
        # Slow and fallible, so it comes first and holds no lock.
        load_slices(self._library, requested.front_end, self._library.get_digests(), self._progress)
        with self._library.writing():
            self.initialize_settings()
            self._library.set_settings(self._read_stored_settings().apply_changes(changes).as_dict())
        named = {name for name, value in changes.items() if value is not None}
        named |= {"window", "radius"} if named & {"window", "radius"} else set()
        named |= PARAMETERS.keys() if named & {"features", "norm"} else set()
        named |= self._overrides.keys() if "classic" in named and requested.classic != was_classic else set()
        self._overrides = {name: value for name, value in self._overrides.items() if name not in named}
        return self.get_settings()

    def _load_templates(self) -> Templates:
        loaded, library = self._loaded, self._library
        if loaded and loaded.version == library.get_version():
            return loaded.templates
        with library.reading():
            catalogue, version, settings = Catalogue.from_library(library), library.get_version(), self.get_settings()
        if all(word.negative for word in catalogue.words):
            raise NoWordsError(f"There are only sounds to refuse in {library.label}. Enroll a word too.")
        before = loaded.templates.settings if loaded else settings
        if (before.front_end, before.norm) != (settings.front_end, settings.norm):
            loaded = None
        try:
            self._loaded = loaded = self._load(version, catalogue, settings, loaded)
        except _MissingTakeError:
            if version == library.get_version():
                raise library.create_damaged_error() from None
            return self._load_templates()  # another process removed it meanwhile
        return loaded.templates

    def get_vocabulary(self) -> Vocabulary:
        """Return the current vocabulary, or the one in memory while another connection has the library locked."""
        return self._read_unless_locked(self._load_vocabulary, lambda vocabulary: vocabulary)

    def list_words(self) -> list[Word]:
        """Return the current words, or those in memory while another connection has the library locked."""
        return self._read_unless_locked(self._library.list_words, lambda vocabulary: list(vocabulary.templates.words))

    def get_stream_vocabulary(self) -> Vocabulary:
        """Like `get_vocabulary`, but never waits for a lock once one is in memory. Streams call it for every block."""
        if (vocabulary := self._vocabulary) is None:
            return self._load_vocabulary()
        try:
            with self._library.using_lock_timeout(0):
                return self._load_vocabulary()
        except LockedLibraryError:
            return vocabulary

    def _read_unless_locked[T](self, read: Callable[[], T], read_from_memory: Callable[[Vocabulary], T]) -> T:
        vocabulary = self._vocabulary
        if vocabulary is None or self._vocabulary_write_count != self._library.write_count:
            return read()  # a caller must see its own writes
        try:
            with self._library.using_lock_timeout(_RELOAD_LOCK_TIMEOUT_S):
                return read()
        except LockedLibraryError:
            return read_from_memory(vocabulary)

    def _load_vocabulary(self) -> Vocabulary:
        """Join the takes under the library's settings to those under the defaults, which the confidence is for.

        Classic settings have no confidence, so both halves are the library's own.
        """
        vocabulary, write_count = self._vocabulary, self._library.write_count
        templates = learned = self._load_templates()
        if not (templates.settings.has_default_comparison or templates.settings.classic):
            self._learned = self._learned or Loader(self._library, Settings().as_dict(), self._progress)
            learned = self._learned._load_templates()
        if not (vocabulary and vocabulary.templates is templates and vocabulary.learned is learned):
            if learned.words != templates.words or (learned.numbers != templates.numbers).any():
                return self._load_vocabulary()  # the library changed between the two
            vocabulary = Vocabulary(templates, learned)
        self._vocabulary, self._vocabulary_write_count = vocabulary, write_count
        return vocabulary

    def _load(self, version: object, catalogue: Catalogue, settings: Settings, loaded: _Loaded | None) -> _Loaded:
        """Read what is new since `loaded`, and use the rest again."""
        numbers, previous = catalogue.numbers, loaded.templates if loaded else None
        previous_rows = catalogue.find_rows_in(loaded.catalogue) if loaded else np.full(len(numbers), -1)
        is_new, highest = previous_rows < 0, loaded.highest_number if loaded else 0
        is_indexed = settings.has_default_comparison and len(numbers) > MAX_UNINDEXED_TAKES
        slices: dict[int, StoredSlices] = {}
        if not is_indexed or len(numbers) <= MAX_RESIDENT_TAKES:
            if previous and previous.slices:
                slices = {number: previous.slices[number] for number in numbers[~is_new].tolist()}
            slices |= self._read_slices(catalogue.get_digests(numbers[is_new] if slices else numbers), settings)
        fields = (
            catalogue.words,
            numbers[catalogue.rows_by_word],
            slices,
            settings,
            catalogue.speakers,
            catalogue.typed[catalogue.rows_by_word],
        )
        if is_indexed:
            table, rows = self._read_summaries(catalogue, loaded.summaries if loaded else None, previous_rows)
            fetch = partial(_fetch_slices, self._library, settings.front_end, catalogue)
            index = Index(*fields, summaries=table.filled, rows=rows[catalogue.rows_by_word], fetch_slices=fetch)
            return _Loaded(version, catalogue, index, 0, (table, rows))
        # A library never gives a number twice, so an old number on a new take means that this is another file.
        templates = Templates(*fields, previous if (numbers[is_new] > highest).all() else None)
        return _Loaded(version, catalogue, templates, max(highest, int(numbers[-1])), None)

    def _read_slices(self, digests: dict[int, str], settings: Settings) -> dict[int, StoredSlices]:
        slices_by_digest = load_slices(self._library, settings.front_end, digests, self._progress)
        if len(slices_by_digest) < len(digests):
            raise _MissingTakeError
        return {number: slices_by_digest[digest] for number, digest in digests.items()}

    def _read_summaries(
        self, catalogue: Catalogue, previous: tuple[SummaryTable, Indices] | None, previous_rows: Indices
    ) -> tuple[SummaryTable, Indices]:
        """Return a table, and the row in it of each of the catalogue's takes."""
        new = np.flatnonzero(previous_rows < 0)
        with self._library.reading():  # its lock keeps two threads from taking the same rows
            if previous and len(new) <= previous[0].spare_row_count:
                table, rows = previous[0], previous[1][previous_rows]
            else:
                table, rows, new = (
                    SummaryTable(len(previous_rows)),
                    np.empty_like(previous_rows),
                    np.arange(len(previous_rows)),
                )
            rows[new] = table.reserve_rows(len(new))
        requested = catalogue.get_digests(catalogue.numbers[new])
        unread, summaries = dict(zip(requested.values(), rows[new].tolist(), strict=True)), table.filled
        for digest, summary in load_summaries(self._library, requested, self._progress):
            summaries[unread.pop(digest)] = summary
        if unread:
            raise _MissingTakeError
        return table, rows

    def _read_stored_settings(self, defaults: Settings | None = None) -> Settings:
        stored = replace_retired_settings(self._library.get_settings())
        try:
            return Settings().apply_changes(stored) if stored else defaults or Settings()
        except SettingError as error:
            raise LibraryError(f"Cannot use the settings of {self._library.label}. {error}") from error


def _fetch_slices(
    library: Library, front_end: FrontEnd, catalogue: Catalogue, numbers: list[int]
) -> dict[int, StoredSlices]:
    """Read some takes' slices. One that has been removed since the catalogue was read is a moment of silence."""
    digests = catalogue.get_digests(numbers)
    slices_by_digest = load_slices(library, front_end, digests)
    if len(slices_by_digest) < len(digests):
        silence = front_end.stream().feed(np.zeros(front_end.hop + front_end.look_ahead, np.float32))
        slices_by_digest = dict.fromkeys(digests.values(), front_end.slices(silence, slice(0, 1))) | slices_by_digest
    return {number: slices_by_digest[digest] for number, digest in digests.items()}
