"""The library as a whole, and its words."""

import os
from dataclasses import asdict
from pathlib import Path

from fastapi import APIRouter

from recognizer.errors import LibraryError
from recognizer.integrations.language import get_library_language
from recognizer.library.records import Word
from recognizer.vocabulary.diagnosis import Finding
from recognizer.vocabulary.settings import check_sensitivity
from recognizer.web import MAX_UPLOAD_BYTES, schemas
from recognizer.web.inputs import Served, WordId
from recognizer.web.service import Service

router = APIRouter(tags=["library"])


@router.get("/library")
def describe_library(served: Served) -> schemas.Library:
    """Give all that the page shows, at once. A library that is not there yet is an empty one."""
    recognizer, ids = served.recognizer, served.ids.by_name()
    words, digests, comparison = recognizer.words(), recognizer.digests(), served.valid_comparison()
    # What another process adds between these reads is left for the next request.
    takes = [take for take in recognizer.takes() if take.word in ids and take.take in digests]
    return schemas.Library(
        name=_format_file_name(served.library),
        settings=schemas.Settings(**recognizer.settings.as_dict()),
        language=get_library_language(recognizer),
        words=[schemas.ListedWord(**asdict(word), id=ids[word.word]) for word in words if word.word in ids],
        takes=[schemas.ListedTake(**vars(take), digest=digests[take.take]) for take in takes],
        deletions=_list_deletions(served),
        comparison=comparison.summary if comparison else None,
        review=_describe_review(served),
        commands=_describe_commands(served, words),
        max_upload_bytes=MAX_UPLOAD_BYTES,
    )


def _format_file_name(path: Path) -> str:
    return os.fsencode(path.name).decode(errors="replace")


def _list_deletions(served: Service) -> list[schemas.Deletion]:
    try:
        deletions = served.trash.list_deletions()
    except LibraryError:  # the library itself still works, and the next deletion reports this error
        return []
    return [
        schemas.Deletion(undo=each.ticket, word=each.word, takes=each.takes, whole=each.is_whole_word)
        for each in deletions
    ]


def _describe_review(served: Service) -> schemas.Review:
    try:
        return schemas.Review(utterances=served.kept.utterances(), keeping=bool(served.keep), problem=None)
    except LibraryError as error:  # the library itself still works
        return schemas.Review(utterances=[], keeping=bool(served.keep), problem=str(error))


def _describe_commands(served: Service, words: list[Word]) -> schemas.Commands | None:
    if not (file := served.commands):
        return None
    commands = file.get_command_set(served.recognizer)
    return schemas.Commands(
        file=_format_file_name(file.path),
        problem=file.reload_error,
        missing=commands.find_missing_words(words),
        notes=list(commands.notes),
        language=commands.language,
        dry_run=served.dry_run,
        **commands.as_dict(),
    )


@router.patch("/settings")
def change_settings(served: Served, changes: schemas.Settings) -> schemas.Settings:
    """Store settings in the library, and give all of them."""
    return schemas.Settings(**served.recognizer.configure(**changes.model_dump()).as_dict())


@router.get("/check")
def check(served: Served, word: str | None = None) -> list[Finding]:
    """Look for takes and words that will cost accuracy: in one word, or in the whole library."""
    takes = None if word is None else served.recognizer.takes(served.word(word).word)
    return [] if all(known.negative for known in served.recognizer.words()) else served.recognizer.check(takes)


@router.get("/words")
def list_words(served: Served, word: str | None = None) -> list[Word]:
    """List the words, or only the one with a name. A word comes with its first take, and goes with its last."""
    return served.recognizer.words() if word is None else served.words_named(word)


@router.patch("/words")
def change_word(served: Served, word: str, change: schemas.WordChange, word_id: WordId = None) -> Word:
    """Give a word another name, or a sensitivity of its own."""
    name = served.word(word, word_id).word
    if change.sensitivity is not None:
        check_sensitivity(change.sensitivity)  # before anything changes
    if change.name is not None:
        served.recognizer.rename(name, change.name)
        name = change.name
    if "sensitivity" in change.model_fields_set:
        served.recognizer.set_sensitivity(name, change.sensitivity)
    return served.word(name)


@router.delete("/words")
def remove_word(served: Served, word: str, word_id: WordId = None) -> schemas.Removed:
    """Delete a word with all its takes."""
    takes = served.recognizer.takes(served.word(word, word_id).word)
    ticket = served.trash.delete_takes(takes)
    served.ids.by_name()  # so that a later word with the same sounds is not taken for this one, renamed
    return schemas.Removed(removed=takes, undo=ticket)
