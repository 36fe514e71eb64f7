"""`enroll`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from recognizer.cli import options
from recognizer.cli.output import format_count, print_err, print_json, print_out, print_skipped
from recognizer.errors import EnrollmentError, Failure, SettingError
from recognizer.library.corpus import Corpus, read_corpus
from recognizer.library.manifest import Clip
from recognizer.library.records import Take, clean_name
lazy from recognizer.api import Recognizer

_MAX_TAKES_CHECKED = 300
_MAX_LIBRARY_CHECKED = 5000  # takes ever enrolled; a check loads them all, which enrolling does not
_MAX_FINDINGS_SHOWN = 5


@click.command()
@click.argument("word", required=False)
@click.argument("files", nargs=-1, type=options.FILE_NAME, metavar="[FILE]...")
@click.option(
    "--from", "corpus", type=options.PATH, help="A folder with a sub-folder for each word, or a CSV manifest."
)
@options.pattern
@click.option("--split", is_flag=True, help="Each file holds several takes, with pauses between.")
@click.option("--whole", is_flag=True, help='Each file is one take, even if it repeats itself: "bye ... bye".')
@click.option("--negative", is_flag=True, help="These are sounds to refuse; WORD only names them.")
@click.option("--speaker", metavar="NAME", help="Who is speaking.")
@click.option("--skip-bad", is_flag=True, help="Enroll the good files even if others are refused.")
@options.add_settings_options
@options.library
@options.as_json
def enroll(
    word: str | None,
    files: tuple[str, ...],
    corpus: Path | None,
    pattern: str | None,
    split: bool,
    whole: bool,
    negative: bool,
    speaker: str | None,
    skip_bad: bool,
    library: Path,
    as_json: bool,
    **settings: Any,
) -> None:
    """Add takes of a word.

    A FILE may be in any audio format, a folder, or - for standard input. If any is refused, none is enrolled.
    Settings given here are those of a new library; `configure` changes them later.

    \b
    recognizer enroll "lights on" take1.m4a take2.m4a take3.m4a
    recognizer enroll stop --split three-takes.wav
    recognizer enroll --from recordings/
    """
    if split and whole:
        raise click.UsageError("Give --split or --whole, not both.")
    if corpus and not word:
        found = read_corpus(corpus, pattern=pattern)
    elif word is not None and files and not corpus and not pattern:
        names, skipped = options.expand_directories(files)
        found = Corpus(tuple(Clip(clean_name(word), options.resolve_input(name)) for name in names), skipped)
    else:
        raise click.UsageError("Give a WORD and its files, or --from with a folder or manifest.")
    print_skipped(found.skipped - found.unlisted)
    if found.unlisted:
        print_err(f"Left out {format_count(found.unlisted, 'audio file')} that the manifest does not list.")
    clips = [
        replace(clip, speaker=speaker or clip.speaker, negative=negative or clip.negative, whole=whole)
        for clip in found.clips
    ]
    recognizer = options.open_library(library, **settings)
    if any(value is not None for value in settings.values()):
        stored = options.open_library(library)
        if stored.words() and stored.settings != recognizer.settings:
            raise SettingError(f"{library} has its settings already. Change them with `recognizer configure`.")
    try:
        enrollment = recognizer.enroll_clips(clips, split=split, skip_bad=skip_bad, settings=found.settings)
    except EnrollmentError as error:
        _report_failures(error.failures, as_json)
        if len(clips) > 1:
            print_err("Nothing was enrolled. To enroll the other files, add --skip-bad.")
        raise SystemExit(1) from error

    _report_failures(enrollment.failed, as_json)
    if as_json:
        for takes, added in ((enrollment.added, True), (enrollment.repeated, False)):
            for take in takes:
                print_json({"file": take.source, **asdict(take), "added": added})
    else:
        words = list(dict.fromkeys(take.word for take in enrollment.added + enrollment.repeated))
        what = repr(words[0]) if len(words) == 1 else format_count(len(words), "word")
        print_out(f"Enrolled {format_count(len(enrollment.added), 'take')} of {what} in {library}.")
    if enrollment.repeated:
        print_err(f"Left out {format_count(len(enrollment.repeated), 'recording')} that the library had already.")
    if not found.settings.items() <= recognizer.settings.as_dict().items():
        print_err(f"{library} has other settings than the export. `recognizer configure` shows and changes them.")
    print_findings(recognizer, enrollment.added)
    if enrollment.failed:
        raise SystemExit(1)


def _report_failures(failures: Sequence[Failure], as_json: bool) -> None:
    for file, error in failures:
        if as_json:
            print_json({"file": file, "error": str(error)})
        else:
            print_err(f"Error: {error}")


def print_findings(recognizer: Recognizer, takes: Sequence[Take]) -> None:
    """Say in short what `check` would say of new takes."""
    if len(takes) > _MAX_TAKES_CHECKED or any(take.take > _MAX_LIBRARY_CHECKED for take in takes):
        print_err("To look for bad takes among so many, run `recognizer check`.")
    elif takes and not all(word.negative for word in recognizer.words()):
        findings = recognizer.check(takes)
        for finding in findings[:_MAX_FINDINGS_SHOWN]:
            print_err(f"Note: {finding.message} {finding.remedy}")
        if len(findings) > _MAX_FINDINGS_SHOWN:
            print_err(f"`recognizer check` lists {len(findings) - _MAX_FINDINGS_SHOWN} more.")
