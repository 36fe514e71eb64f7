"""Parsing, validating and reloading the commands file."""

import itertools
import random
import subprocess
import sys

import pytest

from recognizer.errors import CommandsError
from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.parser import read_commands
from tests.sounds import get_unknown_path, parse_json_lines

HOUSE = """\
wake = ["lights on"]   # größer
awake_s = 4

[lists]
thing = ["music", "coffee"]
amount = { next = 10, repeat = "again" }

[[command]]
name = "open"
say = ["open", "{thing}", "{amount}", "{thing}"]
"""
OPEN = '[[command]]\nname = "a"\nsay = ["open"]\n'
LISTS = """[lists]\nx = ["open", "close"]\nodd = ["a/b; é"]\n"""
SAY = LISTS + '[[command]]\nname = "a"\nsay = "%s"\n'
SECOND = '[[command]]\nname = "b"\nsay = "close"\n'
SLOT = LISTS + '[[command]]\nname = "a"\nsay = ["{odd}"]\n'


def test_slots_are_filled_with_words_or_their_values(write_commands):
    (command,) = read_commands(write_commands(HOUSE)).commands
    invocation = command.create_invocation([], [("thing", "coffee"), ("amount", 10), ("thing", "music")])
    assert invocation.values == {"thing": "coffee", "amount": 10, "thing_2": "music"}
    assert [value for _, value in command.slots[1].values] == [10, "again"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_windows_encodings_and_line_endings_parse_identically(encoding, write_commands):
    expected = read_commands(path := write_commands(HOUSE)).as_dict()
    path.write_bytes(HOUSE.replace("\n", "\r\n").encode(encoding))
    assert read_commands(path).as_dict() == expected


def test_an_ambiguous_encoding_is_rejected(write_commands):
    (path := write_commands("")).write_bytes(HOUSE.encode("cp1252"))
    with pytest.raises(CommandsError, match="Save it as UTF-8"):
        read_commands(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "no commands"),
        ('[command]\nsay = ["open"]', "double brackets"),
        ("wake = [hey]", "line 1, column 9"),
        ("wake = [\u201chey\u201d]", "straight quotes"),
        ("wake =\u00a0[]", "no-break spaces"),
        (OPEN + r'run = ["C:\tools\lamp.exe"]', "single quotes"),
        ("wak = []\n" + OPEN, "unknown key 'wak'. Did you mean 'wake'?"),
        (OPEN + "runs = []", "command 'a': unknown key 'runs'. Did you mean 'run'?"),
        (OPEN + 'wake = ["help"]', "command 'a', wake: it is a top-level key"),
        (LISTS + 'wake = ["help"]\n' + OPEN, "lists, wake: it is a top-level key"),
        ('awake_s = "6"\n' + OPEN, "awake_s: it must be a number"),
        ("awake_s = nan\n" + OPEN, "awake_s: it must be a number"),
        ("wake = [true]\n" + OPEN, "wake: it must be a list of strings"),
        ('wake = [" "]\n' + OPEN, "wake: The word is blank"),
        ('sleep = ["help"]\n' + OPEN, "resume: it is missing"),
        ('wake = "help"\nsleep = "Help"\nresume = "next"\n' + OPEN, "is a wake word too"),
        ("[lists]\nx = []\n" + OPEN, "lists, x: it is empty"),
        ("[lists]\nx = { one = [1] }\n" + OPEN, "with a string or a number"),
        ("[[command]]\nrun = ['ls']", "command 1, say: it is missing"),
        (LISTS + '[[command]]\nsay = ["{X}"]', "no list 'X'. Did you mean 'x'?"),
        (LISTS + '[[command]]\nsay = ["music {x}"]', "{x} must be a separate element"),
        (SAY % "(open|close", "not a valid template"),
        (SAY % "open) it", "not a valid template"),
        (SAY % "open ()", "not a valid template"),
        (SAY % "[open] [{x}]", "with no word at all"),
        (SAY % "(open|)", "with no word at all"),
        (SAY % "open {X}", "no list 'X'. Did you mean 'x'?"),
        (SAY % "open <thing>", "<thing> is an expansion rule"),
        (SAY % "open {x:a b}", "slot name 'a b'"),
        (SAY % "open {x:}", "not a valid template"),
        (SAY % "{x} {x} {x:x_2}", "two slots are named 'x_2'"),
        (SAY % "open {0..9}", "{0..100:level}"),
        (SAY % "open {9..0:n}", "lower bound first"),
        (SAY % "open {0..9,0:n}", "positive step"),
        (SAY % "open {0..999999:n}", "the limit is 2,001"),
        (SAY % "(a;b;c;d;e;f;g)", "the limit is 6"),
        pytest.param(SAY % ("(a|b)" * 40), "too many words", id="glued-groups"),
        pytest.param(SAY % ("(" * 100 + "a b" + ")" * 100), "nested too deeply", id="nested-groups"),
        pytest.param(SAY % ("(" * 2000 + "a" + ")" * 2000), "not a valid template", id="deep-groups"),
        pytest.param(SAY % ("[a] " * 2000), "longer than 5,000", id="long-template"),
        pytest.param(SAY % ("[a] " + "word " * 50), "too long", id="long-run"),
        pytest.param(
            SAY % "(((a;b;c;d;e;{x});b;c;d;e;f);b;c;d;e;{1..99:n})".replace("a", "{1..99:n}"), "500,000", id="graph"
        ),
        ("lists.n = { range = [1] }\n" + OPEN, "n, range: it must be two integers"),
        ("lists.n = { range = [0.5, 2] }\n" + OPEN, "n, range: it must be two integers"),
        ("lists.n = { range = [0, 2], steps = 2 }\n" + OPEN, "Did you mean 'step'?"),
        ('language = "gu"\nlists.n = { range = [0, 2] }\n' + OPEN, "no number words for language 'gu'"),
        ('language = "English"\n' + OPEN, "language: Unknown language"),
        (LISTS + 'language = "de"\n' + OPEN, "lists, language: it is a top-level key"),
        (OPEN + "pause_s = 3", "pause_s: it is a top-level key"),
        ("pause_s = 100\n" + OPEN, "pause_s: it must be a number of seconds from 0.1 to 20"),
        (OPEN + 'mode = "editing"', "no command switches to 'editing'"),
        (OPEN + 'set_mode = "editting"\n' + SECOND + 'mode = "editing"', "Did you mean 'editing'?"),
        (OPEN + "confirm = true", "confirm: it must be a string"),
        (OPEN + 'confirm = " "', "confirm: The word is blank"),
        (OPEN + "confirm_s = 3", "confirm: it is missing"),
        ('[on_wake]\nrun = ["ls"]\n' + OPEN, "there is no wake word"),
        ('[on_refusal]\nsay = "a"\n' + OPEN, "on_refusal: unknown key 'say'"),
        ('[on_refusal]\nwake = "a"\n' + OPEN, "on_refusal, wake: it is a top-level key"),
        (SAY % "open [{x}]" + SECOND.replace("close", "OPEN (open|close)"), "match the earlier command 'a'"),
        ('wake = "hey you"\n' + SAY % "hey you open", "begins with a wake word"),
        (OPEN + 'run = "ls -l"', "Make it a list"),
        (OPEN + 'run = ["ls", "{x}"]', "{x} is not a slot"),
        (OPEN + 'run = ["ls", "{env:TOKEN}"]', "visible to other users"),
        (OPEN + r'run = ["ls", "\u0000"]', "NUL"),
        (SLOT + 'run = ["{odd}"]', "cannot name the program"),
        (SLOT + 'run = ["/bin/bash", "-ec", "echo {odd}"]', "as code"),
        (SLOT + 'run = ["lamp.bat", "{odd}"]', "as code"),
        (SLOT + 'mqtt = { topic = "home/{odd}" }', "topic syntax"),
        (SLOT + """mqtt = { topic = "t", payload = '{"a": "{odd}"' }""", "Write it as a table"),
        (OPEN + 'mqtt = { topic = "t", payload = { at = 07:30:00 } }', "Write it as a table"),
        (OPEN + 'post = { url = "http://hub/", headers = { "A B" = "c" } }', "not a valid header name"),
        (OPEN + "detach = true", "detach: it applies only to a program"),
        (OPEN + 'run = ["ls"]\ndetach = "yes"', "detach: it must be true or false"),
        ("[lists]\nx = { one = nan }\n" + OPEN, "with a string or a number"),
        ('[lists]\nx = { one = "\\u0000" }\n' + OPEN, "with a string or a number"),
        pytest.param(OPEN + "#" * 2**20, "larger than 1 MB", id="oversized"),
        pytest.param(OPEN + f"run = [0x{'f' * 5000}]", "exceeds 64 bits", id="huge-integer"),
        pytest.param(OPEN + f"mqtt.payload{'.a' * 900} = 1", "not valid TOML", id="deep-table"),
        pytest.param(OPEN + f"run = {'[' * 5000}{']' * 5000}", "not valid TOML", id="deep-array"),
        pytest.param(
            SLOT + f"""mqtt = {{ topic = "t", payload = '{"[" * 3000}"{{odd}}"{"]" * 3000}' }}""",
            "not valid JSON",
            id="deep-json",
        ),
        (OPEN + 'mqtt = { topic = "home/#" }', "for subscribing"),
        (OPEN + 'mqtt = "home/lamp"', "must be a table"),
        (OPEN + 'mqtt = { topic = "t", qos = 3 }', "0, 1 or 2"),
        (OPEN + 'mqtt = { topic = "t", host = "mqtt://u:s3cret@b" }', "only a host name"),
        ('[mqtt]\npassword = "s3cret"\n' + OPEN + 'mqtt = { topic = "t" }', "mqtt, password: MQTT requires a username"),
        (OPEN + 'post = { url = "hub/s3cret" }', "begin with http"),
        (OPEN + 'post = { url = "http://me:s3cret@hub/" }', "contains credentials"),
        (SLOT + 'post = { url = "http://{odd}/" }', "cannot name the server"),
        (SLOT + 'post = { url = "http://hub/", headers = { A = "{odd}" } }', "cannot be sent in a header"),
        (OPEN + '[[command]]\nname = "b"\nsay = ["OPEN"]', "'b': it is unreachable, since its sentences match"),
        ('wake = "open"\n' + OPEN, "begins with a wake word"),
        ('sleep = "open"\nresume = "help"\n' + OPEN, "begins with a sleep word"),
    ],
)
def test_an_error_is_one_line_with_its_location_and_no_secret(text, expected, write_commands):
    with pytest.raises(CommandsError) as exception_info:
        read_commands(write_commands(text))
    message = str(exception_info.value)
    assert expected in message and "house.toml" in message and "\n" not in message and "s3cret" not in message


def test_a_command_is_unreachable_exactly_when_earlier_ones_match_all_its_sentences(write_commands):
    rng, outcomes = random.Random(0), set()
    for _ in range(150):
        commands = [[rng.sample("abc", rng.randint(1, 2)) for _ in range(2)] for _ in range(5)]
        sentences = [set(itertools.product(*tokens)) for tokens in commands]
        shadowed = any(current <= set().union(*sentences[:k]) for k, current in enumerate(sentences))
        lists = "".join(f"l{k}{j} = {words}\n" for k, tokens in enumerate(commands) for j, words in enumerate(tokens))
        path = write_commands(
            f"[lists]\n{lists}" + "".join(f"[[command]]\nsay = ['{{l{k}0}}', '{{l{k}1}}']\n" for k in range(5))
        )
        outcomes.add(shadowed)
        if shadowed:
            with pytest.raises(CommandsError, match="unreachable"):
                read_commands(path)
        else:
            read_commands(path)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "text",
    [
        OPEN + 'mode = "default"\nset_mode = "b"\n[[command]]\nsay = "open"\nmode = "b"',
        'wake = "open"\n[[command]]\nsay = "open door"',
        'wake = "open"\n[[command]]\nsay = "[open] door"',
        '[[command]]\nsay = ["open door"]\n[[command]]\nsay = ["open", "door"]',
        'lists = { language = ["french"], size = { range = 5 } }\n[[command]]\nsay = ["{language}", "{size}"]',
    ],
)
def test_a_file_that_only_resembles_an_invalid_one_is_accepted(text, write_commands):
    assert read_commands(write_commands(text)).commands


def test_hassil_is_imported_only_for_a_template(write_commands):
    script = "import sys, pathlib, recognizer.integrations.parser as p; p.read_commands(pathlib.Path(sys.argv[1]))"
    command = [sys.executable, "-c", f"{script}; print('hassil' in sys.modules)"]
    for say, expected in (("open the door", "False"), ("open [the] door", "True")):
        path = write_commands(f'{HOUSE}[[command]]\nsay = "{say}"')
        assert subprocess.check_output([*command, path], text=True).strip() == expected


def test_words_must_be_enrolled_in_any_letter_case(write_commands, words):
    read_commands(write_commands(HOUSE.replace("music", "MUSIC"))).require_enrolled_words(words.words())
    with pytest.raises(CommandsError, match=r"lists, thing: 'musik' .* Did you mean 'music'\?.* Also missing: 'tea'"):
        read_commands(write_commands(HOUSE.replace("music", "musik").replace("coffee", "tea"))).require_enrolled_words(
            words.words()
        )
    words.enroll("banana", get_unknown_path("banana"), negative=True)
    with pytest.raises(CommandsError, match="a sound to refuse"):
        read_commands(write_commands(HOUSE.replace("music", "banana"))).require_enrolled_words(words.words())


def test_an_invalid_edit_is_reported_once_and_the_previous_commands_stay(write_commands):
    warnings = []
    file = CommandsFile(write_commands(HOUSE), warn=warnings.append)
    first = file.get_command_set()
    write_commands(HOUSE + "oops")
    assert (
        file.get_command_set() is file.get_command_set() is first
        and len(warnings) == 1
        and "not valid TOML" in file.reload_error
    )
    file.path.unlink()
    assert file.get_command_set() is first and "Cannot read" in warnings[1]
    write_commands(HOUSE + "#" * 2**20)
    assert file.get_command_set() is first and "larger than 1 MB" in warnings[2]
    write_commands(HOUSE.replace("awake_s = 4", "awake_s = 9"))
    assert (file.get_command_set().awake_s, file.reload_error) == (9, None)


def test_check_reports_a_short_wake_word_and_the_missing_words(run, library, write_commands):
    path = write_commands('wake = ["help", "lights off"]\n[[command]]\nsay = ["open", "door"]')
    findings = parse_json_lines(run("check", "--commands", path, "--json").stdout)
    assert [(f["kind"], f["word"]) for f in findings[-2:]] == [("missing", "door"), ("short-wake", "help")]


@pytest.mark.parametrize(
    ("phonemes", "expected"), [("h ˈeɪ | h ˈaʊ s", ["short-wake"]), ("h ˈeɪ | k ə m p j ˈuː ɾ ɚ", [])]
)
def test_check_reports_a_typed_wake_word_of_under_four_syllables(phonemes, expected, run, words, write_commands):
    words.enroll_typed("wake up", phonemes=phonemes)
    findings = parse_json_lines(
        run("check", "--commands", write_commands('wake = "wake up"\n' + OPEN), "--json").stdout
    )
    assert [finding["kind"] for finding in findings if finding["kind"] in ("short-wake", "missing")] == expected


def test_check_reports_a_missing_program_and_a_missing_secret(run, library, write_commands, monkeypatch):
    monkeypatch.delenv("HOOK", raising=False)
    path = write_commands(OPEN + 'run = ["no-such-editor"]\npost.url = "{env:HOOK}"')
    result = run("check", "--commands", path)
    assert "command 'a', run" in result.stdout and "no program 'no-such-editor'" in result.stdout
    assert "HOOK is not set" in result.stdout and "Nothing to fix" not in result.output
