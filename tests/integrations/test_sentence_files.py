"""Home Assistant's sentence files."""

import pytest

from recognizer.errors import CommandsError
from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.parser import read_commands
from tests.integrations.helpers import enumerate_sentences, read_doc_example

SENTENCES = """\
language: "en"
intents:
  SetLight:
    data:
      - sentences:
          - "<set> {brightness}[ in {area}]"
          - "call it {title}"
        expansion_rules:
          set: "(dim|<turn>)"
lists:
  brightness:
    values:
      - in: "(max|full)[ power]"
        out: 100
  title:
    wildcard: true
"""
ONE_SENTENCE = 'language: en\nintents: {A: {data: [{sentences: ["%s"]}]}}\n'


def list_sentences(command_set):
    return {" ".join(parts) for c in command_set.commands for parts in enumerate_sentences(c.sentence.expression)}


def test_undefined_names_and_wildcards_are_left_out_until_another_file_defines_them(tmp_path):
    (tmp_path / "lights.yaml").write_text(SENTENCES)
    warnings = []
    file = CommandsFile(tmp_path, warn=warnings.append)
    assert list_sentences(file.get_command_set()) == {"dim max", "dim full", "dim max power", "dim full power"}
    assert all(text in warnings[0] for text in ("1 of 2 sentences", "<turn>, {area}", "recognized: {title}"))
    (tmp_path / "names.yaml").write_text(read_doc_example("home-assistant.md", "yaml"))
    assert "dim full in living room" in list_sentences(file.get_command_set()) and "{area}" not in warnings[1]
    assert [(command.name, command.actions) for command in file.get_command_set().commands] == [("SetLight", ())]


def test_ranges_with_fractions_and_skip_words(tmp_path):
    text = ONE_SENTENCE % "{t}" + "skip_words: [please]\nlists: {t: {range: {from: 2, to: 2, fractions: halves}}}"
    (path := tmp_path / "a.yml").write_text(text)
    assert {"two", "please two", "two point five please"} <= list_sentences(command_set := read_commands(path))
    assert [value for _, value in command_set.commands[0].slots[0].values] == [2, 2.5]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "`language` is missing"),
        ("language: no", "`language` is missing or is not a string"),
        ("language: en", "has no sentences"),
        ("```yaml\nlanguage: en\n```", "Remove the Markdown code fences"),
        ("- a", "not a sentence file"),
        ("language: en\n\tintents:", "not valid YAML at line 2"),
        ("language: en\nintents: {A: {sentences: [a]}}", "the key 'data' is missing"),
        ("language: en\nintents: {A: {data: [{sentences: a}]}}", "must be a list"),
        ("language: en\nintents: {A: {data: [{sentences: [[a]]}]}}", "Put each in double quotes"),
        (ONE_SENTENCE % "(a", "intent 'A': '(a' is not a valid template"),
        (ONE_SENTENCE % "[a]", "no word at all"),
        (ONE_SENTENCE % "[a]" + "skip_words: [please]", "no word at all"),
        (ONE_SENTENCE % "{name}", "No file defines {name}"),
        (ONE_SENTENCE % "{a}" + "lists: {a: {values: [on, off]}}", 'quote values such as "on"'),
        (ONE_SENTENCE % "{a}" + "lists: {a: {values: ['x {a}']}}", "refers to itself"),
        (ONE_SENTENCE % "<a>" + "expansion_rules: {a: 'x <a>'}", "refers to itself"),
        (ONE_SENTENCE % "<a>" + "expansion_rules: {a: '(x'}", "not a valid template"),
        pytest.param(
            ONE_SENTENCE % "<r0>"
            + "expansion_rules:\n"
            + "".join(f"  r{k}: '{f'<r{k + 1}> ' * 9}'\n" for k in range(12))
            + "  r12: a",
            "too many words",
            id="exponential-rules",
        ),
    ],
)
def test_an_error_is_one_line_that_names_the_file(text, expected, tmp_path):
    (path := tmp_path / "lights.yaml").write_text(text)
    with pytest.raises(CommandsError) as exception_info:
        read_commands(path)
    message = str(exception_info.value)
    assert expected in message and "lights.yaml" in message and "\n" not in message


def test_a_directory_must_have_files_of_one_language(tmp_path):
    with pytest.raises(CommandsError, match=r"no \.yaml file"):
        read_commands(tmp_path)
    (tmp_path / "a.yaml").write_text(ONE_SENTENCE % "a")
    (tmp_path / "b.yaml").write_text("language: de")
    with pytest.raises(CommandsError, match="directory of one language"):
        read_commands(tmp_path)
