"""Templates, modes, confirmation, feedback and speakers, from audio to actions."""

import json

import pytest
import soundfile

from recognizer import Recognizer, VoiceControl
from recognizer.errors import ActionError
from tests.integrations.helpers import build_audio, format_append_action, write_script
from tests.sounds import RATE, get_unknown_path, parse_json_lines, read_samples, read_word

THINGS = '[lists]\nthing = ["music", "coffee"]\n'
UNKNOWN = read_samples(get_unknown_path("garden"))


@pytest.fixture
def listen(words, write_commands):
    def process_audio(text, *parts, library=words, **options):
        with VoiceControl(library, write_commands(text), RATE, warn=print, **options) as control:
            return control.feed(build_audio(*parts)) + control.flush()

    return process_audio


def list_invocations(events):
    return [(event.command, event.values) for event in events if event.command]


def test_a_template_fills_its_slots_in_any_order_and_omits_the_absent_ones(listen):
    text = THINGS + 'button = { next = 1, repeat = 2 }\n[[command]]\nname = "a"\n'
    text += 'say = "(open|close) ({thing:target};[{button}])"'
    events = listen(text, "open", "music", "next", 2, "close", "repeat", "coffee", 2, "open", "coffee", 1)
    assert [values for _, values in list_invocations(events)] == [
        {"target": "music", "button": 1},
        {"button": 2, "target": "coffee"},
        {"target": "coffee"},
    ]


@pytest.mark.parametrize("say", ["open {level}", "open {20..22:level}"])
def test_a_range_delivers_a_number(say, listen, words):
    for old, new in {"coffee": "twenty", "help": "one", "repeat": "two"}.items():
        words.rename(old, new)
    text = f'lists.level = {{ range = [20, 22] }}\n[[command]]\nname = "a"\nsay = "{say}"'
    events = listen(text, "open", "coffee", "repeat", 2, "open", "coffee", 1)
    assert list_invocations(events) == [("a", {"level": 22}), ("a", {"level": 20})]


def test_typed_words_are_heard_alone_and_beside_recorded_ones(listen, words):
    typed_only = Recognizer()
    typed_only.enroll_typed("open", phonemes="ˈoʊ p ə n")
    words.remove("music")
    words.remove("coffee")
    for library in (typed_only, words):
        library.enroll_typed("music", phonemes="m j ˈuː z ɪ k")
        library.enroll_typed("coffee", phonemes="k ˈɔ f i")
        events = listen(THINGS + '[[command]]\nsay = "open {thing}"', "open", "coffee", library=library)
        assert list_invocations(events) == [("open {thing}", {"thing": "coffee"})]


@pytest.mark.parametrize(("setting", "expected"), [("", 0), ("pause_s = 3\n", 1)])
def test_pause_s(setting, expected, listen):
    assert len(list_invocations(listen(setting + '[[command]]\nsay = "open music"', "open", 2.5, "music"))) == expected


def test_a_command_with_no_mode_is_always_heard_and_others_only_in_theirs(listen):
    text = '[[command]]\nsay = "open"\nset_mode = "editing"\n[[command]]\nsay = "music"\n'
    text += '[[command]]\nsay = "close"\nmode = "editing"\nset_mode = "default"'
    events = listen(text, "close", 2, "open", 1, "music", 1, "close", 1, "close")
    assert [(e.command, e.mode) for e in events] == [("open", "editing"), ("music", "editing"), ("close", "default")]


@pytest.mark.parametrize(
    ("reply", "is_confirmed"), [((1, "help"), True), ((1, UNKNOWN, 2, "help"), False), ((3.5, "help"), False)]
)
def test_a_command_acts_only_after_its_confirmation(reply, is_confirmed, run, library, write_commands, tmp_path):
    soundfile.write("a.wav", build_audio("close", "music", *reply), RATE)
    text = THINGS + '[[command]]\nname = "a"\nsay = "close {thing}"\nconfirm = "help"\nconfirm_s = 3\n'
    spot = "spot", "a.wav", "--commands", write_commands(text + format_append_action("{thing}"))
    question, outcome = parse_json_lines(run(*spot, "--json").stdout)
    assert (question["state"], question["pending"]) == ("confirming", "a") and "command" not in question
    assert outcome["command" if is_confirmed else "cancelled"] == "a"
    assert [file.read_text() for file in tmp_path.glob("log")] == ["music\n"] * is_confirmed
    assert ("(cancelled) a" in run(*spot, "--dry-run").stdout) != is_confirmed


def test_on_wake_follows_a_wake_word_and_on_refusal_only_a_refusal_while_awake(listen, tmp_path):
    text = f'wake = "lights on"\nawake_s = 3\n[on_wake]\n{format_append_action("wake")}'
    text += f'[on_refusal]\n{format_append_action("refusal")}[[command]]\nsay = "open"'
    events = listen(text, UNKNOWN, 2, "lights on", 0.5, UNKNOWN, 5, UNKNOWN)
    assert (tmp_path / "log").read_text().split() == ["wake", "refusal"]
    assert not any(event.is_refusal for event in events)


def test_an_edit_can_add_on_refusal(words, write_commands, tmp_path):
    text = '[[command]]\nsay = "open"\n'
    with VoiceControl(words, write_commands(text), RATE, warn=print) as control:
        write_commands(f"{text}[on_refusal]\n{format_append_action('refusal')}")
        control.feed(build_audio(UNKNOWN, 1))
    assert (tmp_path / "log").read_text() == "refusal\n"


def test_a_command_reports_its_speaker(listen, tmp_path):
    voices = ["ljspeech", "john"]
    parts = [part for voice in voices for part in (read_word("open", voice), read_word("music", voice), 2)]
    events = listen('[[command]]\nsay = "open music"\n' + format_append_action("{speaker}"), *parts)
    assert [event.speaker for event in events] == (tmp_path / "log").read_text().split() == voices


def test_a_list_named_speaker_takes_precedence(listen, tmp_path):
    listen(
        'lists.speaker = ["music"]\n[[command]]\nsay = "open {speaker}"\n' + format_append_action("{speaker}"),
        "open",
        "music",
    )
    assert (tmp_path / "log").read_text() == "music\n"


@pytest.mark.parametrize(
    "action",
    ['run = ["sh", "-c", "echo {speaker}"]', 'mqtt = { topic = "a/{speaker}", host = "127.0.0.1", port = %d }'],
)
def test_a_speaker_is_never_parsed_as_syntax(action, execute_action, http_server, tmp_path):
    with pytest.raises(ActionError, match="speaker"):
        execute_action(action.replace("%d", http_server.url.rpartition(":")[2]), speaker="a/b; touch oops")
    assert not (tmp_path / "oops").exists()


def test_an_absent_slot_is_empty_in_text_and_left_out_of_json(listen, http_server, tmp_path):
    write_script(tmp_path / "dump", "json.dump(sys.argv[1:], open('argv', 'w'))")
    text = THINGS + '[[command]]\nsay = "open [{thing}]"\nrun = ["./dump", "{thing}", "<{thing}>"]\n'
    text += f'post.url = "{http_server.url}"\n' + 'post.body = { a = "{thing}", b = [1, "{thing}"], c = "<{thing}>" }'
    assert list_invocations(listen(text, "open", 1)) == [("open [{thing}]", {})]
    assert json.loads((tmp_path / "argv").read_text()) == ["", "<>"]
    assert json.loads(http_server.requests[0].body) == {"b": [1], "c": "<>"}
