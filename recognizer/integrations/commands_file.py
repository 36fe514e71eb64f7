"""Reloads a commands file when it changes."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from recognizer.api import Recognizer
from recognizer.errors import CommandsError
from recognizer.integrations.commands import DEFAULT_LANGUAGE, CommandSet
from recognizer.integrations.language import get_library_language
from recognizer.integrations.parser import NoCommandsError, list_source_files, read_commands


class CommandsFile:
    """The latest valid version of a commands file. Threads may share it.

    Attributes:
        reload_error: Why the file on disk was rejected, or None if it is in effect.
    """

    def __init__(self, path: str | os.PathLike[str], *, warn: Callable[[str], None]) -> None:
        self.path, self._warn, self._lock = Path(path).expanduser(), warn, threading.Lock()
        self._signature, self._command_set = self._read_signature(), read_commands(self.path)
        self._language = DEFAULT_LANGUAGE
        self.reload_error: str | None = None
        self._warn_of_omissions()

    def get_command_set(self, recognizer: Recognizer | None = None) -> CommandSet:
        """Reload the file if it has changed. The same object is returned until a change takes effect.

        Args:
            recognizer: If given, number words follow its library's language from now on.
        """
        with self._lock:
            if (signature := self._read_signature()) != self._signature:
                self._signature = signature
                self._reload()
            is_dependent = self._command_set.assumed_language is not None
            if recognizer and is_dependent and (language := get_library_language(recognizer)) != self._language:
                self._language = language
                self._reload()
            return self._command_set

    def _reload(self) -> None:
        self.reload_error = None
        try:
            self._command_set = read_commands(self.path, self._language)
            self._warn_of_omissions()
        except NoCommandsError as error:
            # The file is also empty in the middle of a save. Keeping the sleep words keeps a listener asleep.
            self._command_set = replace(self._command_set, commands=())
            self._warn(str(error))
        except CommandsError as error:
            self.reload_error = str(error)
            self._warn(f"{error} The previous commands stay in effect.")

    def _warn_of_omissions(self) -> None:
        for note in self._command_set.notes:
            self._warn(note)

    def _read_signature(self) -> list[tuple[int, ...]] | None:
        try:
            statuses = [file.stat() for file in list_source_files(self.path)]
        except OSError:
            return None
        return [(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in statuses]
