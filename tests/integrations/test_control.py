"""`VoiceControl`, from audio to commands and their actions."""

import os
import shutil
import subprocess
import sys

import pytest
import soundfile

from recognizer import VoiceControl
from recognizer.errors import CommandsError
from recognizer.integrations import control as control_module
from tests.integrations.helpers import build_audio, format_append_action
from tests.sounds import (
    COMMAND,
    RATE,
    SAMPLES,
    get_test_path,
    get_unknown_path,
    list_take_paths,
    parse_json_lines,
    read_samples,
)

WAKE = "lights on"
THINGS = '[lists]\nthing = ["Music", "coffee"]\n'
OPEN = '[[command]]\nname = "open"\nsay = ["OPEN", "{thing}"]\n'
HOUSE = f'wake = ["{WAKE}"]\nawake_s = 3\n{THINGS}{OPEN}'


def list_commands(events):
    return [" ".join(event.words) for event in events if event.command]


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def create_control(words, write_commands, warnings):
    return lambda text, **options: VoiceControl(words, write_commands(text), RATE, warn=warnings.append, **options)


def test_spot_prints_one_line_for_a_command_and_runs_its_action(run, library, write_commands, tmp_path):
    soundfile.write("a.wav", build_audio("open", "coffee", 1, WAKE, 0.8, "open", 0.4, "music"), RATE)
    lines = parse_json_lines(
        run("spot", "a.wav", "--commands", write_commands(HOUSE + format_append_action("{thing}")), "--json").stdout
    )
    (command,) = [line for line in lines if "command" in line]
    assert list(command) == ["command", "words", "values", "start", "end", "confidence", "speaker", "mode"]
    assert (command["words"], command["values"]) == (["open", "music"], {"thing": "music"})
    assert (lines[0]["state"], lines[0]["word"]) == ("awake", WAKE) and lines[0]["end"] < command["start"]
    assert (tmp_path / "log").read_text() == "music\n"


def test_a_dry_run_executes_no_action(run, library, write_commands, http_server, tmp_path):
    soundfile.write("a.wav", build_audio(WAKE, "open", "coffee"), RATE)
    path = write_commands(HOUSE + format_append_action("{thing}") + f'post = {{ url = "{http_server.url}/s3cret" }}')
    result = run("spot", "a.wav", "--commands", path, "--dry-run")
    assert "open: open coffee" in result.stdout and "Would run" in result.stderr and "Would POST" in result.stderr
    assert not http_server.requests and not (tmp_path / "log").exists() and "s3cret" not in result.output
    assert "Would run" in run("spot", "a.wav", "--run", sys.executable, "--dry-run").stderr


def test_an_invalid_file_is_rejected_before_any_audio_is_read(run, library, write_commands):
    result = run("spot", "absent.wav", "--commands", write_commands(HOUSE.replace("coffee", "tea")))
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1) and "'tea' is not enrolled" in result.stderr


def test_a_command_after_the_awake_timeout_is_ignored(create_control):
    with create_control(HOUSE) as control:
        events = control.feed(build_audio(WAKE, 5, "open", "music"))
    assert [(event.command, event.state) for event in events] == [(None, "awake"), (None, "idle")]


def test_the_asleep_state_persists_across_reloads_until_a_resume_word(create_control, write_commands):
    text = f'sleep = "lights off"\nresume = "{WAKE}"\n{THINGS}{OPEN}'
    with create_control(text) as control:
        assert list_commands(control.feed(build_audio("open", "music", 1, "lights off"))) == ["open music"]
        write_commands("")  # as in the middle of a save
        control.feed(build_audio(0))
        write_commands(text + "cooldown_s = 1")
        assert not control.feed(build_audio("open", "music")) and control.state == "asleep"
        assert list_commands(control.feed(build_audio(WAKE, 1, "open", "coffee"))) == ["open coffee"]


def test_of_two_commands_with_the_same_words_the_first_is_selected(create_control):
    with create_control(THINGS + '[[command]]\nname = "brew"\nsay = ["open", "coffee"]\n' + OPEN) as control:
        events = control.feed(build_audio("open", "coffee", 1, "open", "music"))
    assert [event.command for event in events] == ["brew", "open"]


def test_a_missing_program_is_reported_at_startup_and_other_commands_work(create_control, warnings, tmp_path):
    text = '[[command]]\nsay = "cancel"\nrun = ["./absent"]\n[[command]]\nsay = "music"\n' + format_append_action(
        "music"
    )
    with create_control(text) as control:
        assert "no program './absent'" in warnings.pop()
        events = control.feed(build_audio("cancel", 1, "music"))
    assert [job.status for event in events for job in event.jobs] == ["failed", "succeeded"]
    assert "'cancel' could not run" in warnings[0] and (tmp_path / "log").read_text() == "music\n"


def test_recognition_continues_while_an_action_runs(create_control, tmp_path):
    action = 'run = ["sh", "-c", "while [ ! -e release ]; do sleep 0.02; done"]\ntimeout_s = 600'
    with create_control(THINGS + OPEN + action) as control:
        recognized = [list_commands(control.feed(build_audio("open", thing))) for thing in ("music", "coffee")]
        (tmp_path / "release").touch()
    assert recognized == [["open music"], ["open coffee"]]


def test_a_cooldown_is_measured_in_stream_time(create_control, warnings, tmp_path):
    with create_control(THINGS + OPEN + format_append_action("{thing}") + "cooldown_s = 5") as control:
        events = control.feed(build_audio("open", "music", 1, "open", "coffee", 4, "open", "music"))
    assert len(list_commands(events)) == 3 and "cooldown" in warnings[0]
    assert (tmp_path / "log").read_text() == "music\nmusic\n"


@pytest.mark.parametrize(("edit", "expected"), [("[[command", "not valid TOML"), ("#" * 2**21, "1 MB")], ids=[0, 1])
def test_an_invalid_edit_is_reported_once_and_the_previous_commands_run(
    edit, expected, create_control, write_commands, warnings
):
    with create_control(THINGS + OPEN) as control:
        write_commands(edit)
        assert list_commands(control.feed(build_audio("open", "music")) + control.feed(build_audio(0))) == [
            "open music"
        ]
    assert len(warnings) == 1 and expected in warnings[0]


def test_an_edit_removes_a_command_at_once_and_its_new_word_works_once_enrolled(
    create_control, write_commands, words, warnings
):
    words.remove("repeat")
    with create_control(THINGS + OPEN) as control:
        write_commands('[[command]]\nsay = "repeat"\n[[command]]\nsay = "coffee"')
        assert list_commands(control.feed(build_audio("open", "music", 2, "coffee"))) == ["coffee"]
        words.enroll("repeat", *list_take_paths("repeat"))
        assert list_commands(control.feed(build_audio("open", "music", 2, "repeat"))) == ["repeat"]
    assert len(warnings) == 2 and "Reloaded" in warnings[0] and "'repeat' is not enrolled" in warnings[1]


def test_removing_the_last_command_disables_it(create_control, write_commands, warnings):
    with create_control(THINGS + OPEN) as control:
        write_commands(THINGS)
        assert not control.feed(build_audio("open", "music")) and "has no commands" in warnings[0]
        write_commands(THINGS + OPEN)
        assert list_commands(control.feed(build_audio("open", "music"))) == ["open music"]


def test_a_word_removed_from_the_library_is_reported_and_the_others_are_still_recognized(
    create_control, words, warnings, monkeypatch
):
    monkeypatch.setattr(control_module, "_LIBRARY_POLL_INTERVAL_S", 0)
    with create_control(THINGS + OPEN) as control:
        words.remove("coffee")
        assert list_commands(control.feed(build_audio("open", "music")) + control.feed(build_audio(0))) == [
            "open music"
        ]
    assert len(warnings) == 1 and "'coffee' is not enrolled" in warnings[0]
    with pytest.raises(CommandsError):
        create_control(THINGS + OPEN)


def test_refusals_are_printed_only_with_all_and_nothing_is_kept_while_asleep(run, library, write_commands):
    banana = read_samples(get_unknown_path())
    soundfile.write("a.wav", build_audio(banana, 1, "lights off", 1, banana), RATE)
    spot = [
        "spot",
        "a.wav",
        "--json",
        "--commands",
        write_commands(f'sleep = "lights off"\nresume = "{WAKE}"\n{THINGS}{OPEN}'),
    ]
    assert [line["state"] for line in parse_json_lines(run(*spot, "--keep").stdout)] == ["asleep"]
    assert [line["word"] for line in parse_json_lines(run("review", "--json").stdout)] == [None]
    refusal = parse_json_lines(run(*spot, "--all").stdout)[0]
    assert refusal["word"] is None and refusal["reason"] and "command" not in refusal


def test_the_demo_ends_with_a_typed_command_and_needs_no_espeak(run, monkeypatch, tmp_path):
    (tmp_path / "echo").symlink_to(shutil.which("echo"))
    monkeypatch.setenv("PATH", str(tmp_path))
    lines = run("demo").stdout.splitlines()
    assert lines[-2].endswith("lamp: lights on") and lines[-1].endswith("lamp: lights off")


def test_the_demo_recognizes_a_command(run):
    result = run("demo")
    assert "player: repeat" in result.stdout and "Would run echo 'Pressing repeat'" in result.stderr
    assert "next" in (SAMPLES / "session.txt").read_text() and "player: next" not in result.stdout


def test_labels_are_utf8_whatever_the_code_page(library, write_commands):
    path = write_commands('[[command]]\nname = "咖啡"\nsay = "coffee"')
    command = [*COMMAND, "spot", get_test_path("coffee"), "--labels", "--commands", path, "--library", library]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output.decode().rstrip().split("\t")[2] == "咖啡: coffee"
