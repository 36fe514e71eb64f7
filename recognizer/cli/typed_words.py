"""`type`."""

from dataclasses import asdict
from pathlib import Path

import click

from recognizer.cli import options
from recognizer.cli.enrolling import print_findings
from recognizer.cli.output import format_count, print_err, print_json, print_table
lazy from recognizer.api import Recognizer
lazy from recognizer.integrations.commands import CommandSet
lazy from recognizer.integrations.language import get_library_language, localize_commands
lazy from recognizer.integrations.parser import read_commands
lazy from recognizer.library.intake import Enrollment


@click.command("type")
@click.argument("words", nargs=-1, metavar="[WORD]...")
@click.option(
    "--commands",
    type=options.PATH,
    metavar="FILE",
    help="Type what the library lacks for this commands file, or for Home Assistant's sentence files.",
)
@click.option(
    "--language",
    metavar="CODE",
    help="A code from `espeak-ng --voices`.  [default: the file's, else that of the typed words, else en]",
)
@click.option("--phonemes", metavar="IPA", help="The pronunciation of the one WORD, in place of eSpeak NG's.")
@click.option("--negative", is_flag=True, help="These are sounds to refuse.")
@options.library
@options.as_json
def type_words(
    words: tuple[str, ...],
    commands: Path | None,
    language: str | None,
    phonemes: str | None,
    negative: bool,
    library: Path,
    as_json: bool,
) -> None:
    """Add words from their text, with no recording.

    eSpeak NG gives the phonemes. Listening does not need it.

    \b
    recognizer type "hey computer" "lights on" --language en
    recognizer type --commands house.toml --language en
    """
    if bool(words) == bool(commands):
        raise click.UsageError("Give each WORD to type, or --commands with a file.")
    if phonemes is not None and len(words) != 1:
        raise click.UsageError("--phonemes goes with one WORD. Put a phrase in quotes.")
    if negative and commands:
        raise click.UsageError("--negative goes with WORD, not with --commands.")
    recognizer = options.open_library(library)
    if commands:
        command_set = read_commands(commands.expanduser(), language or get_library_language(recognizer))
        _type_missing_words(recognizer, command_set, language or command_set.language, as_json=as_json)
    else:
        language = get_library_language(recognizer) if language is None else language
        enrollment = recognizer.enroll_typed(words, language, phonemes=phonemes, negative=negative)
        _print_enrollment(enrollment, as_json=as_json)
        print_findings(recognizer, enrollment.added)


def _type_missing_words(
    recognizer: Recognizer, command_set: CommandSet, language: str | None, *, as_json: bool
) -> None:
    """No findings are printed: words that sound alike are harmless where the grammar tells them apart."""
    for note in command_set.notes:
        print_err(note)
    if not (missing_words := command_set.find_missing_words(recognizer.words())):
        print_err(f"The library has all the words of {command_set.path}.")
        return
    language = language or get_library_language(recognizer)
    _print_enrollment(recognizer.enroll_typed(missing_words, language), as_json=as_json)
    as_heard = localize_commands(command_set, get_library_language(recognizer))
    if as_heard.find_missing_words([]) != command_set.find_missing_words([]):
        print_err(
            f"Most typed words of the library are not in {language!r}, so numbers would be expected in another "
            f'language. Add language = "{language}" at the top of {command_set.path}.'
        )


def _print_enrollment(enrollment: Enrollment, *, as_json: bool) -> None:
    takes = enrollment.added + enrollment.repeated
    if as_json:
        for index, take in enumerate(takes):
            print_json({**asdict(take), "added": index < len(enrollment.added)})
    else:
        rows = [(take.take, take.word, take.typed.language, take.typed.phonemes) for take in takes if take.typed]
        print_table(("take", "word", "language", "phonemes"), rows)
    repeated = f" The library had {len(enrollment.repeated):,} of these takes already." if enrollment.repeated else ""
    print_err(f"Typed {format_count(len({take.word for take in enrollment.added}), 'word')}.{repeated}")
