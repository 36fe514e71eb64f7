"""The package's exceptions. Each message names the input, the cause and the remedy."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class RecognizerError(Exception):
    """The root of the package's errors.

    Attributes:
        kind: A code for programs that handle the error or write their own message. It is the class's code,
            unless one of these is more specific: "too-long" (a recording), "damaged" (a take), "empty" (a library),
            "not-found" (a word or take), "role" (a word was given as a sound to refuse, or the reverse), "typed" or
            "recorded" (a take is of that kind, and the other is required), or
            "storage" (the library's file is locked, read-only, full or damaged).
    """

    kind = "error"

    def __init__(self, message: str, *, kind: str | None = None) -> None:
        super().__init__(message)
        if kind:
            self.kind = kind


class SettingError(RecognizerError, ValueError):
    """An option or argument has an invalid value."""

    kind = "setting"


class AudioError(RecognizerError):
    """A recording cannot be read, or exceeds a limit."""

    kind = "audio"


class NoSpeechError(AudioError):
    """No sound in the recording exceeds its noise floor."""

    kind = "no-speech"


class SeveralWordsError(AudioError):
    """A recording that should hold one word holds more."""

    kind = "several-words"


class MicrophoneError(RecognizerError):
    """The microphone is missing, muted or has stopped."""

    kind = "microphone"


class LibraryError(RecognizerError):
    """The library cannot be opened or changed, or lacks the requested word or take."""

    kind = "library"


class NoWordsError(LibraryError):
    """The library is missing, or holds no word to recognize."""

    kind = "empty"


class DamagedLibraryError(LibraryError):
    """The library file is damaged, or is still being copied into place."""

    kind = "storage"


class LockedLibraryError(LibraryError):
    """Another connection held the library's lock for the whole timeout."""

    kind = "storage"


class IncompleteExportError(LibraryError):
    """The library is damaged. Its intact takes were written as `files`; `faults` describes each other take."""

    files: tuple[Path, ...] = ()
    faults: tuple[str, ...] = ()

    @classmethod
    def from_faults(
        cls, library: str, output_directory: Path, files: Sequence[Path], faults: Sequence[str], take_count: int
    ) -> IncompleteExportError:
        error = cls(
            f"Exported {take_count:,} of {take_count + len(faults):,} takes found, but {library} is damaged. "
            f"Restore a backup, or enroll {output_directory} into a new library with `recognizer enroll --from`."
        )
        error.files, error.faults = tuple(files), tuple(faults)
        return error


class CorpusError(RecognizerError):
    """A directory or manifest of labelled recordings is invalid."""

    kind = "corpus"


class CommandsError(SettingError):
    """A commands file is invalid."""

    kind = "commands"


class ActionError(RecognizerError):
    """A command's program, MQTT message or POST has failed."""

    kind = "action"


class Failure(NamedTuple):
    """One input of a batch, and why it was refused."""

    file: str
    error: RecognizerError


class EnrollmentError(RecognizerError):
    """Some recordings were refused, so none was enrolled."""

    failures: tuple[Failure, ...] = ()

    @classmethod
    def from_failures(cls, failures: Sequence[Failure]) -> EnrollmentError:
        suffix = f" {len(failures) - 1} more failed too." if len(failures) > 1 else ""
        error = cls(f"{failures[0].error}{suffix} Nothing was enrolled.", kind=failures[0].error.kind)
        error.failures = tuple(failures)
        return error
