"""`spot`, `listen` and `devices`."""

import os
import shutil
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import click

from recognizer.cli import options
from recognizer.cli.events import EventPrinter
from recognizer.cli.output import print_err, print_json, print_table
from recognizer.errors import SettingError
from recognizer.recognition.results import Match
lazy from recognizer.audio.decode import create_no_samples_error, decode_chunks, decode_raw_chunks, get_source_name
lazy from recognizer.audio.microphone import Microphone, list_input_devices
lazy from recognizer.audio.recording import Samples
lazy from recognizer.integrations.actions.base import Invocation
lazy from recognizer.integrations.actions.run import RunAction
lazy from recognizer.integrations.commands import Command
lazy from recognizer.integrations.commands_file import CommandsFile
lazy from recognizer.integrations.control import VoiceControl
lazy from recognizer.integrations.dispatcher import Dispatcher
lazy from recognizer.integrations.kept import Kept
lazy from recognizer.integrations.placeholders import TemplateContext
lazy from recognizer.integrations.utterance_recorder import RecordedWordStream, UtteranceRecorder


def _add_listening_options[F: Callable[..., Any]](command: F) -> F:
    for option in (
        options.as_json,
        click.option("--labels", is_flag=True, help="Print an Audacity label track."),
        click.option("--all", "refused", is_flag=True, help="Also print the sounds that were refused, and why."),
        options.keep,
        click.option("--dry-run", is_flag=True, help="Say what would be run, published or posted, and do none of it."),
        click.option(
            "--run", metavar="PROGRAM", help="Start this program for each word, with the word as its argument."
        ),
        options.commands,
        options.library,
        options.max_distance,
        options.neighbours,
        options.classic,
        options.sensitivity,
    ):
        command = option(command)
    return command


def _create_word_action(program: str, *, inherit_stdout: bool) -> RunAction:
    """Create the action of --run, whose one argument is the slot `word`."""
    if not (path := shutil.which(program)):
        raise SettingError(f"Cannot run {program!r}: there is no such program. Give one executable, with no arguments.")
    if os.name == "nt" and path.lower().endswith((".bat", ".cmd")):
        raise SettingError(f"Cannot run {program!r}: Windows would pass the word through a shell. Give an .exe file.")
    return RunAction(
        str(Path(path).absolute()), ("{word}",), TemplateContext({}, Path()), inherit_stdout=inherit_stdout
    )


class _Listener:
    """The stream processing of `spot` and `listen`. It validates the options before any audio is opened."""

    def __init__(
        self,
        printer: EventPrinter,
        *,
        library: Path,
        commands: Path | None,
        run: str | None,
        dry_run: bool,
        keep: int | None,
        refused: bool,
        **settings: Any,
    ) -> None:
        if commands and run:
            raise click.UsageError("Choose --commands or --run. In a commands file, each command has its own `run`.")
        self._printer, self._library, self._keep_limit = printer, library, keep
        self._dry_run, self._report_refused = dry_run, refused
        self._word_actions = (_create_word_action(run, inherit_stdout=not printer.is_machine_readable),) if run else ()
        self._commands_file = CommandsFile(commands, warn=print_err) if commands else None
        self._recognizer = options.open_library(library, **settings)
        if commands:
            self._recognizer.get_verifier()  # raises under classic settings
        else:
            self._recognizer.stream(16_000)  # raises under classic settings with no max_distance
        if self._commands_file:
            self._commands_file.get_command_set(self._recognizer).require_enrolled_words(self._recognizer.words())

    def process_stream(self, chunks: Iterable[Samples], sample_rate: int) -> None:
        """Process chunks of shape (n,) or (n, channels), and then wait for the pending actions."""
        recorder = None
        if self._keep_limit:
            recorder = UtteranceRecorder(Kept(self._library), sample_rate, limit=self._keep_limit, warn=print_err)
        if not self._commands_file:
            self._process_words(chunks, sample_rate, recorder)
            return
        with VoiceControl(
            self._recognizer,
            self._commands_file,
            sample_rate,
            dry_run=self._dry_run,
            refused=self._report_refused,
            utterance_recorder=recorder,
            warn=print_err,
        ) as control:
            for chunk in chunks:
                self._printer.print_commands(control.feed(chunk))
            self._printer.print_commands(control.flush())

    def _process_words(self, chunks: Iterable[Samples], sample_rate: int, recorder: UtteranceRecorder | None) -> None:
        stream = RecordedWordStream(self._recognizer, sample_rate, refused=self._report_refused, recorder=recorder)
        with Dispatcher(sample_rate, dry_run=self._dry_run, warn=print_err) as dispatcher:
            for chunk in chunks:
                dispatcher.advance_stream(len(chunk))
                self._dispatch_words(stream.feed(chunk), dispatcher)
            self._dispatch_words(stream.flush(), dispatcher)

    def _dispatch_words(self, matches: list[Match], dispatcher: Dispatcher) -> None:
        self._printer.print_words(matches)
        for match in matches:
            if word := match.word:
                invocation = Invocation(word, (word,), {"word": word}, match.speaker)
                dispatcher.dispatch_command(Command(word, self._word_actions), invocation, match.start, match.end)


@click.command()
@click.argument("file", type=options.FILE_NAME)
@click.option("--raw", is_flag=True, help="FILE has no header: 16-bit little-endian samples, one channel.")
@click.option("--rate", type=int, metavar="HZ", help="The sample rate of raw input.  [default: 16000]")
@_add_listening_options
def spot(file: str, raw: bool, rate: int | None, labels: bool, as_json: bool, **listening: Any) -> None:
    """Find the words or commands in a long recording or a pipe.

    \b
    recognizer spot meeting.flac --labels > meeting.txt
    recognizer spot evening.flac --commands house.toml --dry-run
    arecord -f S16_LE -r 16000 -t raw | recognizer spot - --raw
    """
    printer = EventPrinter(labels=labels, as_json=as_json, file=click.format_filename(file))
    listener, audio = _Listener(printer, **listening), options.resolve_input(file)
    decoded = (
        decode_raw_chunks(audio, 16_000 if rate is None else rate) if raw or rate is not None else decode_chunks(audio)
    )
    if not (first := next(decoded, None)):
        raise create_no_samples_error(get_source_name(audio))
    listener.process_stream((channels.T for channels, _ in chain([first], decoded)), first[1])
    if not printer.result_count:
        hint = "" if listening["refused"] else " --all shows what was refused, and why."
        print_err(f"Found no {'command' if listening['commands'] else 'known word'}.{hint}")


@click.command()
@options.device
@_add_listening_options
def listen(device: str | None, labels: bool, as_json: bool, **listening: Any) -> None:
    """Recognize words or commands from the microphone until Ctrl-C.

    Words that are enrolled meanwhile, and edits of the commands file, take effect at once.
    """
    listener = _Listener(EventPrinter(labels=labels, as_json=as_json), **listening)

    def read_until_interrupt(microphone: Microphone) -> Generator[Samples]:
        with suppress(KeyboardInterrupt), microphone:
            print_err(f"Listening on {microphone.device.name}. Ctrl-C stops.")
            yield from microphone

    with suppress(KeyboardInterrupt):
        microphone = Microphone(device, warn=print_err)
        with closing(read_until_interrupt(microphone)) as chunks:
            listener.process_stream(chunks, microphone.sample_rate)


@click.command()
@options.as_json
def devices(as_json: bool) -> None:
    """List the microphones."""
    microphones = list_input_devices()
    for device in microphones if as_json else ():
        print_json(asdict(device))
    if not as_json:
        rows = [(d.number, d.name, d.sample_rate, "default" * d.default) for d in microphones]
        print_table(("number", "name", "Hz", ""), rows)
