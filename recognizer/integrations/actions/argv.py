"""Analysis of a command line: which arguments an interpreter will parse as code, and which program does the work."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath

# Programs that run another one, which is named among their arguments.
_LAUNCHERS = frozenset(
    "busybox chroot doas docker env flatpak flatpak-spawn flock ionice nice nohup pkexec podman setsid stdbuf sudo "
    "systemd-run time timeout uv xargs".split()
)
# Interpreters, and the options after which their next operand is code.
_CODE_OPTIONS = {
    name: re.compile(pattern)
    for names, pattern in {
        "sh ash bash csh dash fish ksh mksh rbash tcsh yash zsh nu xonsh": r"-[a-zA-Z]*[cC]|--(init-)?command",
        "python pythonw pypy py su runuser script": r"-[a-zA-Z]*c|--command",
        "perl ruby lua luajit osascript rscript": r"-\w*[eE]",
        "node nodejs bun": r"-[ep]|--eval|--print",
        "php": r"-r",
        "env": r"-[a-zA-Z]*S|--split-string",
    }.items()
    for name in names.split()
}
_OPTION_WITH_OPERAND = re.compile(r"[-+][a-zA-Z]*[oO]|-[WXIr]|--rcfile|--init-file|--require")
# Programs that may parse any argument as code, mostly by joining them all for a shell.
_PARSE_ALL_ARGUMENTS = frozenset("adb cmd powershell pwsh ssh watch wsl".split())
_PARSE_FIRST_OPERAND = frozenset("awk gawk mawk sed".split())
_GENERIC_CODE_OPTIONS = ("-c", "--command", "--eval", "--exec")


def find_code_arguments(argv: Sequence[str]) -> Iterator[str]:
    """Yield the arguments that a shell or another interpreter will parse as code, also behind a launcher."""
    is_launched = _normalize_program_name(argv[0]) in _LAUNCHERS
    for index, argument in enumerate(argv):
        name, rest = _normalize_program_name(argument), argv[index + 1 :]
        if name in _CODE_OPTIONS:
            yield from _find_inline_code(rest, _CODE_OPTIONS[name], has_user_operand=name in ("su", "runuser"))
        if index == 0 or is_launched:
            if name in _PARSE_ALL_ARGUMENTS or argument.lower().endswith((".bat", ".cmd")):
                yield from rest
            elif name in _PARSE_FIRST_OPERAND:
                yield from _find_script_operands(rest)
        if argument in _GENERIC_CODE_OPTIONS:  # of any program, such as a shell under another name
            yield from (operand for operand in rest[:1] if " " in operand)


def find_main_operand(argv: Sequence[str]) -> str:
    """Return the program or script that `argv` runs, skipping launchers, interpreters and their options."""
    for argument in argv:
        name = _normalize_program_name(argument)
        if not (name in _LAUNCHERS or name in _CODE_OPTIONS or re.fullmatch(r"-.*|\w+=\S*|[\d.]+\w?|run", argument)):
            return argument
    return argv[0]


def _normalize_program_name(argument: str) -> str:
    """Strip the directory, the version and ".exe": "/usr/bin/python3.15" gives "python"."""
    return PureWindowsPath(argument.lower()).name.removesuffix(".exe").rstrip("0123456789.")


def _find_inline_code(
    arguments: Sequence[str], code_option: re.Pattern[str], *, has_user_operand: bool
) -> Iterator[str]:
    """Yield the code options among an interpreter's arguments, and their operands. Later operands are data."""
    expects_code, previous = False, ""
    for argument in arguments:
        if code_option.match(argument):
            expects_code = bool(code_option.fullmatch(argument)) or argument.lstrip("-").isalpha() or expects_code
            yield argument  # the code may be attached, as in --eval=...
        elif argument.startswith(("-", "+")) or _OPTION_WITH_OPERAND.fullmatch(previous):
            if expects_code and (not argument.startswith(("-", "+")) or " " in argument):
                yield argument
        elif expects_code:
            expects_code = False
            yield argument
        elif not has_user_operand:
            return
        previous = argument


def _find_script_operands(arguments: Sequence[str]) -> Iterator[str]:
    """Yield the script of awk or sed: the first operand, and each operand of -e."""
    has_script = False
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if previous == "-e" or not (has_script or argument.startswith("-") or previous in ("-v", "-F")):
            has_script = True
            yield argument
