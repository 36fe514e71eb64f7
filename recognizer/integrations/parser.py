"""Parses and validates a commands file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recognizer.errors import CommandsError
from recognizer.features.phonemizer import check_language
from recognizer.integrations.actions.base import Action
from recognizer.integrations.actions.mqtt import BROKER_KEYS, MqttAction
from recognizer.integrations.actions.post import PostAction
from recognizer.integrations.actions.run import RunAction
from recognizer.integrations.commands import DEFAULT_LANGUAGE, DEFAULT_TIMEOUT_S, Command, CommandSet
from recognizer.integrations.placeholders import SPEAKER, TemplateContext
from recognizer.integrations.say import SayParser, index_words, locate_errors
from recognizer.integrations.sentences.builder import GrammarBuilder
from recognizer.integrations.sentences.expressions import count_slot_uses, create_phrase, format_slot_name
from recognizer.integrations.sentences.reachability import ReachabilityChecker, begins_with_any
from recognizer.integrations.toml_table import TomlTable, format_suggestion, read_toml_table
from recognizer.recognition.grammar import (
    DEFAULT_AWAKE_S,
    DEFAULT_CONFIRM_S,
    DEFAULT_MODE,
    DEFAULT_PAUSE_S,
    Sentence,
    SlotValue,
)
lazy from recognizer.integrations.sentence_files import read_sentence_files

SENTENCE_FILE_SUFFIXES = (".yaml", ".yml", ".json")
_TOP_LEVEL_KEYS = ("wake", "awake_s", "pause_s", "sleep", "resume", "language")
_ACTION_KEYS = ("run", "detach", "mqtt", "post", "timeout_s", "cooldown_s")
_MAX_PAUSE_S = 20


class NoCommandsError(CommandsError):
    """The file is valid TOML, but defines no command."""


def read_commands(path: Path, default_language: str = DEFAULT_LANGUAGE) -> CommandSet:
    """Parse a commands file, or Home Assistant's sentence files.

    Args:
        default_language: That of number words, if the file declares none.

    Raises:
        CommandsError: For any error that can be detected without a library.
    """
    if path.suffix.lower() in SENTENCE_FILE_SUFFIXES or path.is_dir():
        return read_sentence_files(path, list_source_files(path))
    root = read_toml_table(path)
    root.reject_unknown_keys(*_TOP_LEVEL_KEYS, "lists", "mqtt", "on_wake", "on_refusal", "command")
    for key in ("lists", "mqtt", "on_wake", "on_refusal"):
        _reject_top_level_keys(root.get_table(key))
    root.get_table("mqtt").reject_unknown_keys(*BROKER_KEYS)
    wake, sleep, resume = (index_words(root, key, root.get_strings(key)) for key in ("wake", "sleep", "resume"))
    if bool(sleep) != bool(resume):
        raise root.make_error("resume" if sleep else "sleep", "it is missing. Give both sleep and resume, or neither.")
    if shared_keys := wake.keys() & sleep.keys():
        raise root.make_error("sleep", f"{sleep[min(shared_keys)]!r} is a wake word too. Choose another word.")
    command_entries = root.entries.get("command")
    if not (command_entries and isinstance(command_entries, list) and all(type(e) is dict for e in command_entries)):
        error_type = CommandsError if command_entries else NoCommandsError
        raise error_type(f"{path} has no commands. Begin each with a line [[command]], in double brackets.")
    if "on_wake" in root.entries and not wake:
        raise root.make_error("on_wake", "there is no wake word to start it. Add wake, or remove [on_wake].")
    if language := root.get_value("language", ""):
        with locate_errors(root, "language"):
            check_language(language)
    builder, base_directory = GrammarBuilder(language or default_language), path.absolute().parent
    say_parser = SayParser(root.get_table("lists"), builder)
    command_set = CommandSet(
        path,
        tuple(
            _parse_command(entries, number, root, say_parser, base_directory)
            for number, entries in enumerate(command_entries, 1)
        ),
        wake=(*wake.values(),),
        awake_s=root.get_duration_s("awake_s", DEFAULT_AWAKE_S),
        pause_s=root.get_duration_s("pause_s", DEFAULT_PAUSE_S, maximum=_MAX_PAUSE_S),
        sleep=(*sleep.values(),),
        resume=(*resume.values(),),
        on_wake=_parse_hook(root, "on_wake", base_directory),
        on_refusal=_parse_hook(root, "on_refusal", base_directory),
        language=language or None,
        assumed_language=default_language if builder.has_ranges and not language else None,
    )
    _validate_modes(path, command_set.commands)
    _validate_reachability(command_set)
    return command_set


def list_source_files(path: Path) -> list[Path]:
    """Return `path`, or the sentence files under it if it is a directory."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("[!.]*") if file.suffix.lower() in SENTENCE_FILE_SUFFIXES)
    return sorted(files)


def _reject_top_level_keys(table: TomlTable) -> None:
    """TOML assigns a key to the preceding table. A misplaced `wake` would leave the commands always active."""
    for key in _TOP_LEVEL_KEYS:
        is_list_of_languages = key == "language" and isinstance(table.entries.get(key), list | dict)
        if key in table.entries and not is_list_of_languages:
            raise table.make_error(key, "it is a top-level key. Move it above the first [table] header.")


def _parse_hook(root: TomlTable, key: str, base_directory: Path) -> Command | None:
    if key not in root.entries:
        return None
    (table := root.get_table(key)).reject_unknown_keys(*_ACTION_KEYS)
    return _parse_actions(Command(key), table, root, base_directory)


def _parse_command(
    entries: dict[str, Any], number: int, root: TomlTable, say_parser: SayParser, base_directory: Path
) -> Command:
    name = TomlTable(entries, f"{root.location}, command {number}").get_value("name", "")
    table = TomlTable(entries, f"{root.location}, command {repr(name) if name else number}")
    _reject_top_level_keys(table)
    table.reject_unknown_keys("name", "say", "mode", "set_mode", "confirm", "confirm_s", *_ACTION_KEYS)
    say, expression = say_parser.parse_say(table)
    for key, example in (("mode", '"editing"'), ("set_mode", '"editing"'), ("confirm", '"yes"')):
        if key in entries:
            table.require_key(key, example)
    if "confirm_s" in entries:
        table.require_key("confirm", '"yes"')
    with locate_errors(table, "confirm"):
        confirm = create_phrase(table.get_value("confirm", "")) if "confirm" in entries else None
    sentence = Sentence(
        expression,
        name=name or " ".join(say),
        modes=frozenset(table.get_strings("mode")),
        set_mode=table.get_value("set_mode", "") or None,
        confirm=confirm,
        confirm_s=table.get_duration_s("confirm_s", DEFAULT_CONFIRM_S),
    )
    return _parse_actions(Command(sentence.name, say=say, sentence=sentence), table, root, base_directory)


def _parse_actions(command: Command, table: TomlTable, root: TomlTable, base_directory: Path) -> Command:
    """Return `command` with the actions of `table`."""
    if table.get_value("detach", False) and "run" not in table.entries:
        raise table.make_error("detach", "it applies only to a program. Add run, or remove detach.")
    context = TemplateContext({SPEAKER: ()} | _collect_slot_values(command, table), base_directory)
    action_parsers: dict[str, Callable[[], Action]] = {
        "run": lambda: RunAction.from_table(table, context),
        "mqtt": lambda: MqttAction.from_table(table, context, root.get_table("mqtt")),
        "post": lambda: PostAction.from_table(table, context),
    }
    return replace(
        command,
        actions=tuple(action_parsers[key]() for key in table.entries if key in action_parsers),
        timeout_s=table.get_duration_s("timeout_s", DEFAULT_TIMEOUT_S),
        cooldown_s=table.get_duration_s("cooldown_s", 0, minimum=0),
    )


def _collect_slot_values(command: Command, table: TomlTable) -> dict[str, tuple[SlotValue, ...]]:
    """Return the possible values of each placeholder that the command's sentence can fill."""
    slot_values: dict[str, tuple[SlotValue, ...]] = {}
    for name, use_count in count_slot_uses(command.sentence.expression).items():
        values = tuple(value for slot in command.slots if slot.name == name for _, value in slot.values)
        for placeholder in (format_slot_name(name, count) for count in range(1, use_count + 1)):
            if placeholder in slot_values:
                raise table.make_error("say", f"two slots are named {placeholder!r}. Rename one, as in {{list:name}}.")
            slot_values[placeholder] = values
    return slot_values


def _validate_modes(path: Path, commands: Sequence[Command]) -> None:
    """A misspelt mode would silently disable commands."""
    used = {mode for command in commands for mode in command.sentence.modes}
    entered = {DEFAULT_MODE, *(command.sentence.set_mode for command in commands if command.sentence.set_mode)}
    for command in commands:
        location, set_mode = f"{path}, command {command.name!r}", command.sentence.set_mode
        if mode := min(command.sentence.modes - entered, default=None):
            remedy = format_suggestion(mode, entered) or f'Add set_mode = "{mode}" to one.'
            raise CommandsError(f"{location}, mode: no command switches to {mode!r}. {remedy}")
        if set_mode not in (None, DEFAULT_MODE, *used) and DEFAULT_MODE not in used:
            remedy = format_suggestion(str(set_mode), used) or f'Add mode = "{set_mode}" to one.'
            raise CommandsError(f"{location}, set_mode: no command belongs to {set_mode!r}. {remedy}")


def _validate_reachability(command_set: CommandSet) -> None:
    checker = ReachabilityChecker()
    for command in command_set.commands:
        expression = command.sentence.expression
        if begins_with_any(expression, command_set.wake):
            cause = "it begins with a wake word. Remove that word: it already precedes every command."
        elif begins_with_any(expression, command_set.sleep):
            cause = "it begins with a sleep word. Choose another word."
        elif earlier := checker.add_sentence(command.sentence):
            names = " or ".join(repr(sentence.name) for sentence in earlier[:3])
            cause = f"its sentences match the earlier command {names}. Change its words, or move it up."
        else:
            continue
        raise CommandsError(f"{command_set.path}, command {command.name!r}: it is unreachable, since {cause}")
