"""The list of commands, and the one place where errors become messages."""

import errno
import io
import sys
from typing import Any

import click

from recognizer import __version__
from recognizer.cli import (
    aligning,
    demo,
    enrolling,
    evaluating,
    listening,
    managing,
    recognizing,
    recording,
    reviewing,
    searching,
    serving,
    typed_words,
    wyoming,
)
from recognizer.cli.output import print_err
from recognizer.errors import RecognizerError, SettingError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a word in any script, on any terminal
        try:
            return super().invoke(ctx)
        except RecognizerError as error:
            print_err(f"Error: {error}")
            ctx.exit(2 if isinstance(error, SettingError) else 1)
        except MemoryError:
            print_err("Error: Out of memory. Close other programs, or use shorter recordings or fewer at once.")
            ctx.exit(1)
        except KeyboardInterrupt:
            print_err("Stopped.")
            ctx.exit(130)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # the reader has gone; click leaves quietly
            print_err(
                f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}. Check the path and the disk."
            )
            ctx.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order that a newcomer needs them


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        demo.demo,
        typed_words.type_words,
        enrolling.enroll,
        recording.record,
        recognizing.recognize,
        listening.spot,
        listening.listen,
        searching.search,
        reviewing.review,
        listening.devices,
        managing.words,
        managing.check,
        managing.remove,
        managing.rename,
        managing.move,
        managing.backup,
        managing.restore,
        managing.export,
        managing.configure,
        aligning.align,
        evaluating.evaluate,
        serving.serve,
        wyoming.wyoming,
    ],
)
@click.version_option(__version__)
def cli() -> None:
    """Recognize spoken words offline: type each one, or record a few takes.

    \b
    recognizer demo                            see it work
    recognizer type "lights off"               teach it a word from its text
    recognizer enroll "lights on" a.wav b.wav  or from recordings
    recognizer recognize unknown.wav           ask it
    """
