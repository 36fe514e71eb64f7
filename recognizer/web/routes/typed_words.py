"""Adding words from their text."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query

from recognizer.errors import EnrollmentError
from recognizer.integrations.language import get_library_language, localize_commands
from recognizer.library.manifest import Clip
from recognizer.library.records import TypedText
from recognizer.vocabulary.typed_words import create_typed_clips
from recognizer.web import schemas
from recognizer.web.inputs import Served, WordId
from recognizer.web.responses import NotFoundError

Language = Annotated[str | None, Query(description="A code of eSpeak NG. By default, that of most typed takes.")]

router = APIRouter(tags=["typed words"])


@router.get("/pronunciations")
def list_pronunciations(served: Served, text: str, language: Language = None) -> list[TypedText]:
    """Give eSpeak NG's phonemes for a text, and its weak form if it has one. Nothing is stored."""
    clips = create_typed_clips([text], language or get_library_language(served.recognizer))
    return [clip.typed for clip in clips if clip.typed]


@router.post("/typed")
def add_typed_take(served: Served, word: str, take: schemas.TypedTake, word_id: WordId = None) -> schemas.Added:
    """Add a typed take to a word, which may be a new one."""
    name, language = served.name_now(word, word_id), take.language or get_library_language(served.recognizer)
    text = name if take.text is None else take.text
    if take.exported and take.phonemes:
        clips = [Clip(name, typed=TypedText(text, language, take.phonemes), exported=True)]
    else:
        clips = create_typed_clips([text], language, phonemes=take.phonemes)
    try:
        enrollment = served.recognizer.enroll_clips(
            replace(clip, word=name, negative=take.negative, date=take.date) for clip in clips
        )
    except EnrollmentError as error:
        raise error.failures[0].error from None
    return schemas.Added(added=list(enrollment.added), repeated=list(enrollment.repeated))


@router.post("/commands/typed")
def type_missing_words(served: Served, language: Language = None) -> schemas.Added:
    """Type every word that the library lacks for the commands file. The file's own language is the default."""
    if not served.commands:
        raise NotFoundError("This server has no commands file. Start it with --commands.")
    language = language or served.commands.get_command_set().language or get_library_language(served.recognizer)
    command_set = localize_commands(served.commands.get_command_set(), language)
    if not (missing_words := command_set.find_missing_words(served.recognizer.words())):
        return schemas.Added(added=[], repeated=[])
    enrollment = served.recognizer.enroll_typed(missing_words, language)
    return schemas.Added(added=list(enrollment.added), repeated=list(enrollment.repeated))
