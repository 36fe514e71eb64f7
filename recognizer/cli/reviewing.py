"""`review`."""

from dataclasses import asdict
from datetime import datetime
from functools import partial
from pathlib import Path

import click

from recognizer.cli import options
from recognizer.cli.output import escape_controls, format_count, print_err, print_json, print_out, print_table
from recognizer.errors import RecognizerError, SeveralWordsError
from recognizer.library.records import compute_word_key
from recognizer.library.store import Library
lazy from recognizer.api import Recognizer
lazy from recognizer.audio.playback import play_recording
lazy from recognizer.audio.recording import Recording
lazy from recognizer.integrations.kept import Kept, KeptUtterance
lazy from recognizer.library.intake import Enrollment

_SOUND_TO_REFUSE = "other sounds"
_ANSWERS = "Type the word, or: /y the nearest word, /n a sound to refuse, /d discard, /p play again, /q quit."


@click.command()
@click.argument("number", type=int, required=False)
@click.argument("word", required=False)
@click.option("--list", "listing", is_flag=True, help="List what is kept, newest first.")
@click.option("--negative", is_flag=True, help="WORD is a sound to refuse.")
@click.option("--split", is_flag=True, help="The utterance holds several takes, with pauses between.")
@click.option("--whole", is_flag=True, help='The utterance is one take, even if it repeats itself: "bye ... bye".')
@click.option("--speaker", metavar="NAME", help="Who was speaking.")
@click.option("--discard", is_flag=True, help="Discard utterance NUMBER.")
@click.option("--clear", is_flag=True, help="Discard all that is kept.")
@options.library
@options.as_json
def review(
    number: int | None,
    word: str | None,
    listing: bool,
    negative: bool,
    split: bool,
    whole: bool,
    speaker: str | None,
    discard: bool,
    clear: bool,
    library: Path,
    as_json: bool,
) -> None:
    """Label what --keep has kept, so that it becomes takes.

    \b
    recognizer review                 plays each utterance, and asks
    recognizer review 7 "lights on"   labels one
    """

    if (word is not None) + listing + discard + clear > 1 or (number is None) == (word is not None or discard):
        raise click.UsageError("Give one of: NUMBER WORD, NUMBER --discard, --list, or --clear.")
    if split and whole:
        raise click.UsageError("Give --split or --whole, not both.")
    if (split or whole) and word is None:
        raise click.UsageError("--split and --whole go with NUMBER WORD.")
    kept = Kept(library)
    if not kept.path.exists():  # what was kept for a deleted library can still be cleared
        Library(library.expanduser()).require_file()
    if number is not None and word is not None:
        recognizer = options.open_library(library)
        enrollment = kept.label(number, recognizer, word, speaker=speaker, negative=negative, split=split, whole=whole)
        for take in enrollment.added:
            print_json(asdict(take)) if as_json else print_out(f"Stored take {take.take} of {take.word!r}.")
    elif number is not None:
        kept.discard(number)
        print_err(f"Discarded utterance {number}.")
    elif clear:
        print_err(f"Discarded {format_count(kept.clear(), 'utterance')}.")
    elif not (utterances := kept.utterances()):
        print_err("Nothing is kept. `recognizer listen --keep` keeps what it is unsure of.")
    elif as_json:
        for utterance in utterances:
            print_json(asdict(utterance))
    elif listing:
        rows = [
            (u.number, _format_local_time(u), f"{u.duration:.1f}", f"{u.confidence:.2f}", _format_decision(u))
            for u in utterances
        ]
        print_table(("number", "heard", "seconds", "confidence", ""), rows)
    else:
        _ReviewPrompt(kept, options.open_library(library), speaker).go_through(utterances)


class _ReviewPrompt:
    def __init__(self, kept: Kept, recognizer: Recognizer, speaker: str | None) -> None:
        self._kept, self._recognizer, self._speaker = kept, recognizer, speaker
        self._can_play = True

    def go_through(self, utterances: list[KeptUtterance]) -> None:
        print_err(f"{_ANSWERS} Enter skips.")
        for place, utterance in enumerate(utterances, 1):
            print_err(f"{place} of {len(utterances)}, {_format_local_time(utterance)}: {_format_decision(utterance)}.")
            if not self._ask_about(utterance):
                return

    def _ask_about(self, utterance: KeptUtterance) -> bool:
        """Return whether to go on to the next."""
        answer = "/p"
        while answer not in ("", "/q"):
            try:
                if self._settle(utterance, answer):
                    break
            except RecognizerError as error:
                print_err(f"Error: {error}")
            answer = click.prompt("Word", default="", show_default=False, err=True).strip()
        return answer != "/q"

    def _settle(self, utterance: KeptUtterance, answer: str) -> bool:
        """Act on an answer, and return whether the utterance is done with."""
        self._kept.get_utterance(utterance.number, utterance.id)
        if answer == "/p":
            self._play(self._kept.recording(utterance.number))
            return False
        if answer == "/d":
            self._kept.discard(utterance.number)
            return True
        word = {"/y": utterance.nearest, "/n": _SOUND_TO_REFUSE}.get(answer, answer)
        if not word or word.startswith("/"):
            print_err(_ANSWERS)
            return False
        known = {compute_word_key(known.word): known.negative for known in self._recognizer.words()}
        is_new = answer != "/n" and compute_word_key(word) not in known
        if is_new and not click.confirm(escape_controls(f"{word!r} is a new word. Add it?"), err=True):
            return False
        negative = known.get(compute_word_key(word), answer == "/n")
        if (enrollment := self._label_utterance(utterance, word, negative=negative)) is None:
            return False
        for take in enrollment.added:
            print_out(f"Stored take {take.take} of {take.word!r}.")
        if not enrollment.added:
            print_out("That was a take already.")
        return True

    def _label_utterance(self, utterance: KeptUtterance, word: str, *, negative: bool) -> Enrollment | None:
        """Enroll it, and ask what to do if it holds several takes. Return None if the user cancels."""
        label = partial(
            self._kept.label, utterance.number, self._recognizer, word, speaker=self._speaker, negative=negative
        )
        try:
            return label()
        except SeveralWordsError:
            question = "It seems to hold several takes. Split them, or store it whole as one phrase?"
            choice = click.prompt(question, type=click.Choice(["split", "whole", "cancel"]), default="cancel", err=True)
        return None if choice == "cancel" else label(split=choice == "split", whole=choice == "whole")

    def _play(self, recording: Recording) -> None:
        try:
            if self._can_play:
                play_recording(recording)
        except RecognizerError as error:
            self._can_play = False
            print_err(str(error))


def _format_local_time(utterance: KeptUtterance) -> str:
    return f"{datetime.fromisoformat(utterance.heard_at).astimezone():%Y-%m-%d %H:%M}"


def _format_decision(utterance: KeptUtterance) -> str:
    if utterance.word:
        return f"taken for {utterance.word!r}"
    return f"refused, nearest to {utterance.nearest!r}" if utterance.nearest else "refused"
