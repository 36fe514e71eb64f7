"""Compiled templates against hassil's own enumeration, numbers, and the words that a file lacks."""

import json
import random

import hassil
import pytest

from recognizer.errors import CommandsError
from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.parser import read_commands
from recognizer.integrations.sentences.expressions import count_graph_words
from recognizer.library.records import Word
from tests.integrations.helpers import enumerate_sentences


def create_template(rng, depth=0):
    def create_item():
        if depth == 2 or rng.random() < 0.6:
            return rng.choice(["a", "b", " ", " ", "c d"])
        parts = [create_template(rng, depth + 1) for _ in range(2)]
        return rng.choice([f"[{parts[0]}]", f"({'|'.join(parts)})", f"[{'|'.join(parts)}]", f" ({';'.join(parts)}) "])

    return "".join(create_item() for _ in range(rng.randint(1, 3)))


def sample_with_hassil(template):
    return {tuple(text.split()) for text in hassil.sample_expression(hassil.parse_sentence(template).expression)}


@pytest.fixture
def parse(write_commands):
    def parse_templates(*templates, header=""):
        commands = "".join(f"[[command]]\nsay = {json.dumps(template)}\n" for template in templates)
        return read_commands(write_commands(f"{header}\n{commands}"))

    return parse_templates


def test_a_template_has_exactly_the_sentences_that_hassil_enumerates(parse):
    rng, compiled_count = random.Random(0), 0
    for template in (f"({create_template(rng)}){create_template(rng)}" for _ in range(300)):
        if () in (expected := sample_with_hassil(template)):
            with pytest.raises(CommandsError, match="no word at all"):
                parse(template)
        else:
            compiled_count += 1
            assert enumerate_sentences(parse(template).commands[0].sentence.expression) == expected, template
    assert compiled_count > 200


def test_a_template_is_unreachable_exactly_when_earlier_ones_match_all_its_sentences(parse):
    rng, outcomes, pieces = random.Random(0), set(), ["a", "b", "[a]", "(a|b)", "(a;b)", "[b|a b]"]
    for _ in range(200):
        templates = [f"go {' '.join(rng.choices(pieces, k=2))}" for _ in range(3)]
        languages = list(map(sample_with_hassil, templates))
        outcomes.add(is_shadowed := any(own <= set().union(*languages[:k]) for k, own in enumerate(languages)))
        if is_shadowed:
            with pytest.raises(CommandsError, match="unreachable"):
                parse(*templates)
        else:
            parse(*templates)
    assert outcomes == {True, False}


def test_the_graph_grows_with_the_template_and_not_with_its_sentences(parse):
    (command,) = parse("go " + " ".join(["[the ]light[s] (on|off)"] * 40)).commands
    assert count_graph_words(command.sentence.expression) == 1 + 40 * 5


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("turn on the lamp", ["turn on the lamp"]),
        ("turn on [the ]lamp[s], please!", ["turn on", "the", "lamps", "lamp", "please"]),
        ("licht (an|aus)schalten", ["licht", "anschalten", "ausschalten"]),
        ("打开(客厅|卧室)[的]灯", ["打开", "客厅", "卧室", "的", "灯"]),
        ("{room}( |-)light[s]", ["living room", "lights", "light"]),
        (r"smile \(please\)", ["smile (please)"]),
        ("{19..22:n}%", ["%", "nineteen", "twenty", "one", "two"]),
        ("1 2 3 4 5 6 7 8 9 10", ["1 2 3 4 5 6 7 8", "9 10"]),
    ],
)
def test_runs_and_list_values_are_missing_as_phrases_and_numbers_as_words(template, expected, parse):
    assert parse(template, header='lists.room = ["living room"]').find_missing_words([]) == expected


@pytest.mark.parametrize(
    ("library", "expected"),
    [(["Turn on the"], []), (["turn", "on the"], []), (["turn on", "on the"], ["turn on the"])],
)
def test_a_phrase_is_missing_unless_library_words_spell_it(library, expected, parse):
    assert parse("turn on the").find_missing_words([Word(word, 1, False, None) for word in library]) == expected


@pytest.mark.parametrize(
    ("language", "number", "expected"),
    [
        ("en-gb", 101, ["one hundred one", "one hundred and one"]),
        ("en", -3, ["minus three"]),
        ("de", 21, ["ein und zwanzig"]),
        ("fr", 21, ["vingt et un", "vingt et une"]),
        ("cmn", 101, ["一 百 零 一"]),
    ],
)
def test_a_number_is_spelled_in_the_language_of_the_file(language, number, expected, parse):
    header = f'language = "{language}"\nlists.n = {{ range = [{number}, {number}] }}'
    (slot,) = parse("go {n}", header=header).commands[0].slots
    assert [(" ".join(phrase.parts), value) for phrase, value in slot.values] == [(text, number) for text in expected]


def test_numbers_follow_the_language_of_the_typed_words(write_commands, words):
    file = CommandsFile(write_commands('[[command]]\nsay = "open {3..3:n}"'), warn=pytest.fail)
    assert file.get_command_set(words).find_missing_words(words.words()) == ["three"]
    words.enroll_typed("ja", "de", phonemes="j a")
    assert file.get_command_set(words).find_missing_words(words.words()) == ["drei"]
    write_commands('language = "fr"\n[[command]]\nsay = "open {3..3:n}"')
    assert file.get_command_set(words).find_missing_words(words.words()) == ["trois"]
