"""The action that runs a program."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

from recognizer.errors import ActionError
from recognizer.integrations.actions.argv import find_code_arguments, find_main_operand
from recognizer.integrations.actions.base import Action, Invocation
from recognizer.integrations.placeholders import TemplateContext, contains_slot
from recognizer.integrations.toml_table import TomlTable

_STDERR_FD = 2
_DETACHED_STARTUP_S = 0.5  # a detached program that fails within this time is reported
# ASCII punctuation and control characters other than ` .,/:@+=_-`, and the typographic quotes that PowerShell parses.
_CODE_SYNTAX_PATTERN = r"[^\w .,/:@+=\x80-\U0010ffff-]|[\u2018-\u201e]"


@dataclass(frozen=True)
class RunAction(Action):
    """Starts a program in the context's base directory, with no shell.

    Attributes:
        detach: Whether to leave the program running, with no timeout and with its output discarded.
        inherit_stdout: Whether its standard output is this process's, rather than standard error.
    """

    kind = "run"

    program: str
    arguments: tuple[str, ...]
    context: TemplateContext
    detach: bool = False
    inherit_stdout: bool = False

    @classmethod
    def from_table(cls, command_table: TomlTable, context: TemplateContext) -> Self:
        command_table.require_key("run", '["./lamp", "on"]')
        argv = command_table.get_strings("run")
        context.validate_template(command_table, "run", argv)
        if isinstance(command_table.entries["run"], str) and " " in argv[0]:
            raise command_table.make_error(
                "run", 'no shell splits this string. Make it a list, as in ["./lamp", "on"].'
            )
        if contains_slot(argv[0]):
            raise command_table.make_error("run", "a slot cannot name the program. Pass it as an argument.")
        for code in find_code_arguments(argv):
            if value := context.find_slot_value(code, _CODE_SYNTAX_PATTERN):
                raise command_table.make_error(
                    "run",
                    f"a shell or interpreter would parse the slot value {value!r} as code. "
                    """Pass the slot as an argument, as in ["sh", "-c", 'echo "$1"', "sh", "{level}"].""",
                )
        return cls(argv[0], argv[1:], context, command_table.get_value("detach", False))

    def get_target(self) -> tuple[str, bool]:
        return find_main_operand([self.program, *self.arguments]), self.detach

    def format_description(self, invocation: Invocation) -> str:
        return f"run {shlex.join([self.program, *self._render_arguments(invocation)])}"

    def check_requirements(self) -> None:
        self._resolve_program()

    def execute(self, invocation: Invocation, timeout_s: float) -> Callable[[], object] | None:
        for code in find_code_arguments([self.program, *self.arguments]):
            if value := self.context.find_slot_value(code, _CODE_SYNTAX_PATTERN, invocation.placeholders):
                raise ActionError(f"An interpreter would parse the speaker {value!r} as code. Pass it as an argument.")
        process = self._start_process(invocation)
        try:
            exit_status = process.wait(_DETACHED_STARTUP_S if self.detach else timeout_s)
        except subprocess.TimeoutExpired:
            if self.detach:
                return process.wait
            if os.name == "posix":
                os.killpg(process.pid, signal.SIGKILL)  # includes the children of a script
            process.kill()
            process.wait()
            raise TimeoutError from None
        if exit_status:
            raise ActionError(f"It exited with status {exit_status}. Run it in a terminal to see why.")
        return None

    def _start_process(self, invocation: Invocation) -> subprocess.Popen[bytes]:
        # A detached program must not hold this process's pipes open, or die when they close.
        stdout = subprocess.DEVNULL if self.detach else None if self.inherit_stdout else _STDERR_FD
        try:
            return subprocess.Popen(
                [self._resolve_program(), *self._render_arguments(invocation)],
                cwd=self.context.base_directory,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.DEVNULL if self.detach else None,
                start_new_session=True,
            )
        except OSError as error:
            raise ActionError(f"{error.strerror}. If it is a script, check its first line, the #!.") from error

    def _render_arguments(self, invocation: Invocation) -> list[str]:
        return [self.context.render_string(argument, invocation.placeholders) for argument in self.arguments]

    def _resolve_program(self) -> str:
        name = os.path.expanduser(self.program)  # noqa: PTH111 - Path's raises for an unknown user
        if not (path := shutil.which(self.context.base_directory / name if PurePath(name).name != name else name)):
            raise ActionError(
                f"There is no program {self.program!r}. Install it, or check the path and that it is executable."
            )
        return path
