"""All that the server holds between requests, and how a request's names are looked up."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from recognizer.api import Recognizer
from recognizer.evaluation import Evaluation
from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.kept import Kept
from recognizer.library.records import Take, Word, compute_word_key
from recognizer.library.trash import Trash
from recognizer.vocabulary.settings import Settings
from recognizer.web import schemas
from recognizer.web.identity import WordIds
from recognizer.web.responses import NotFoundError


class Comparison(NamedTuple):
    evaluation: Evaluation
    summary: schemas.Comparison
    takes: list[Take]  # that it was made on
    settings: Settings  # that were in use then


@dataclass
class Service:
    """A library, and how live sound is treated.

    Attributes:
        recognizer: Open on the file `library`.
        commands: The commands file that streams listen for, if there is one.
        dry_run: Whether their actions are only described.
        keep: How many unsure or refused utterances of the streams are kept; None keeps none.
        warn: Told of bad edits, failed actions and the like.
    """

    recognizer: Recognizer
    library: Path
    commands: CommandsFile | None = None
    dry_run: bool = False
    keep: int | None = None
    warn: Callable[[str], None] = logging.getLogger(__name__).warning

    def __post_init__(self) -> None:
        self.kept = Kept(self.library)
        self.ids = WordIds(self.recognizer)
        self.trash = Trash(self.recognizer.library, self.library)
        self.comparison: Comparison | None = None

    def name_now(self, name: str, word_id: str | None) -> str:
        """Return what a word is called now. With no id, the name is taken as it is, and may be a new word's."""
        return name if word_id is None else self.ids.name_of(word_id, name)

    def words_named(self, name: str) -> list[Word]:
        key = compute_word_key(name)
        return [word for word in self.recognizer.words() if compute_word_key(word.word) == key]

    def word(self, name: str, word_id: str | None = None) -> Word:
        if found := self.words_named(self.name_now(name, word_id)):
            return found[0]
        raise NotFoundError(f"There is no word {name!r}. It may have been renamed or deleted.")

    def take(self, number: int, digest: str | None = None) -> Take:
        actual = self.recognizer.digests().get(number)
        if actual is None or digest not in (None, actual):
            raise NotFoundError(f"There is no take {number}, or it is now another sound. It may have been deleted.")
        return self.recognizer.take(number)

    def valid_comparison(self) -> Comparison | None:
        """Return the latest comparison, if it was made on today's takes and tried the settings in use."""
        if (latest := self.comparison) and latest.takes == self.recognizer.takes():
            in_use = self.recognizer.settings
            tried = latest.settings, *(score.settings for score in latest.evaluation.scores)
            limits: dict[str, Any] = {"sensitivity": in_use.sensitivity, "max_distance": in_use.max_distance}
            return latest if any(replace(settings, **limits) == in_use for settings in tried) else None
        return None
