"""`record`."""

import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from recognizer.cli import options
from recognizer.cli.enrolling import print_findings
from recognizer.cli.output import format_count, print_err, print_json, print_out
from recognizer.errors import MicrophoneError, SeveralWordsError
from recognizer.library.records import Take, clean_name, compute_word_key
lazy from recognizer.api import Recognizer
lazy from recognizer.audio.microphone import MUTED_MESSAGE, Microphone
lazy from recognizer.audio.recorder import TakeRecorder
lazy from recognizer.audio.recording import Recording
lazy from recognizer.integrations.language import get_library_language
lazy from recognizer.integrations.parser import read_commands

_SPEECH_GRACE_S = 15
_MAX_TRIES = 3  # after which a doubtful take is kept: the speaker may be unable to say it any other way
_METER_WIDTH = 30


@click.command()
@click.argument("words", nargs=-1, metavar="[WORD]...")
@click.option(
    "--commands",
    type=options.PATH,
    metavar="FILE",
    help="Ask for the words of this commands file that have no recorded take, by --speaker if that is given.",
)
@click.option("--takes", type=click.IntRange(1), default=3, show_default=True, help="How many of each word.")
@click.option(
    "--pause",
    type=click.FloatRange(0.3, 2),
    default=0.8,
    show_default=True,
    metavar="SECONDS",
    help="The pause that ends a take. Raise it for a phrase with long pauses inside.",
)
@click.option("--clicks", is_flag=True, help="The word is made of clicks or pops, which are otherwise ignored.")
@click.option("--whole", is_flag=True, help='The word repeats itself: "bye ... bye".')
@click.option("--negative", is_flag=True, help="These are sounds to refuse.")
@click.option("--speaker", metavar="NAME", help="Who is speaking.")
@options.device
@options.library
@options.as_json
def record(
    words: tuple[str, ...],
    commands: Path | None,
    takes: int,
    pause: float,
    clicks: bool,
    whole: bool,
    negative: bool,
    speaker: str | None,
    device: str | None,
    library: Path,
    as_json: bool,
) -> None:
    """Record takes from the microphone.

    Each take starts and stops by itself, and is stored at once, so Ctrl-C loses none.
    """
    if bool(words) == bool(commands):
        raise click.UsageError("Give each WORD to record, or --commands with a file.")
    if negative and commands:
        raise click.UsageError("--negative goes with WORD, not with --commands.")
    names, recognizer = [clean_name(word) for word in words], options.open_library(library)
    if commands:
        names = _list_unrecorded_words(recognizer, commands, speaker)
        by_speaker = f" by {speaker!r}" if speaker else ""
        if not names:
            print_err(f"Every word of {commands} has a recorded take{by_speaker}.")
            return
        print_err(f"{commands} has {format_count(len(names), 'word')} with no recorded take{by_speaker}.")
    added: list[Take] = []
    with Microphone(device, warn=print_err, wait=False) as microphone:
        heard = _generate_takes(microphone, TakeRecorder(microphone.sample_rate, pause_s=pause, clicks=clicks))
        for word in names:
            for number in range(1, takes + 1):
                prompt = f"Say {word!r} (take {number} of {takes})."
                new: tuple[Take, ...] = ()
                while not new:  # a looped sound can repeat to the bit, and is stored only once
                    recording = _record_valid_take(recognizer, word, prompt, heard)
                    try:
                        new = recognizer.enroll(word, recording, speaker=speaker, negative=negative, whole=whole).added
                    except SeveralWordsError:
                        print_err("That seems to be several takes. Wait for each prompt, or add --whole if it is one.")
                added += new
                print_json(asdict(new[0])) if as_json else print_out(f"Stored take {new[0].take} of {new[0].word!r}.")
    print_findings(recognizer, added)


def _list_unrecorded_words(recognizer: Recognizer, commands: Path, speaker: str | None) -> list[str]:
    takes = [take for take in recognizer.takes() if not take.typed]
    if speaker:
        speaker_key = compute_word_key(clean_name(speaker, "speaker"))
        takes = [take for take in takes if take.speaker and compute_word_key(take.speaker) == speaker_key]
    command_set = read_commands(commands.expanduser(), get_library_language(recognizer))
    return command_set.find_unrecorded_words(recognizer.words(), (take.word for take in takes))


def _record_valid_take(recognizer: Recognizer, word: str, prompt: str, heard: Iterator[Recording]) -> Recording:
    doubts = 0
    while True:
        print_err(prompt)
        recording = next(heard)
        findings = recognizer.vet(word, recording)
        doubts += all(finding.kind != "unusable" for finding in findings)
        if not findings or (doubts >= _MAX_TRIES and findings[0].kind != "unusable"):
            return recording
        print_err(f"{findings[0].message} {findings[0].remedy}")


def _generate_takes(microphone: Microphone, recorder: TakeRecorder) -> Iterator[Recording]:

    deadline = time.monotonic() + _SPEECH_GRACE_S
    for chunk in microphone:
        takes = recorder.feed(chunk)
        _show_level(None if takes else recorder.level_db, speaking=recorder.is_recording)
        if takes:
            yield from takes
            deadline = time.monotonic() + _SPEECH_GRACE_S
        elif time.monotonic() > deadline + recorder.is_recording * _SPEECH_GRACE_S:
            _show_level(None, speaking=False)
            silence = (
                f"Heard no word for {_SPEECH_GRACE_S} s. Speak nearer the microphone, or choose another with --device."
            )
            if recorder.has_ignored_clicks:
                silence += " To record clicks or pops, add --clicks."
            raise MicrophoneError(silence if microphone.has_signal else MUTED_MESSAGE)


def _show_level(level_db: float | None, *, speaking: bool) -> None:
    """Draw a meter from -70 to 0 dBFS, or with None clear it. The cursor goes back, so that a message covers it."""
    if sys.stderr.isatty():
        bar = "#" * round(_METER_WIDTH * min(1, max(0, 1 + (level_db or 0) / 70)))
        meter = "" if level_db is None else f"[{bar:<{_METER_WIDTH}}] {'recording' if speaking else 'waiting'}"
        click.echo(f"{meter:<{_METER_WIDTH + 12}}\r", nl=False, err=True)
