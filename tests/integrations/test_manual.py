"""The commands files of the manual work as it says."""

import os
import shutil
import subprocess

import pytest

from recognizer import Recognizer, VoiceControl
from recognizer.integrations.parser import read_commands
from tests.integrations.helpers import build_audio, needs_espeak, read_doc_example, wait_until
from tests.sounds import RATE, list_take_paths, parse_json_lines

# The samples have other words than the desktop page, and a take may be any sound.
SOUNDS = {
    "open editor": "open",
    "insert": "repeat",
    "my address": "coffee",
    "press": "next",
    "enter": "music",
    "save file": "lights on",
    "close editor": "close",
    "yes": "help",
    "go to sleep": "cancel",
}


@needs_espeak
@pytest.mark.parametrize("page", ["home.md", "desktop.md"])
def test_a_page_needs_no_recording(page, run, write_commands):
    path = write_commands(read_doc_example(page))
    assert run("type", "--commands", path, "--language", "en").exit_code == 0
    findings = parse_json_lines(run("check", "--commands", path, "--json").stdout)
    assert not {finding["kind"] for finding in findings} & {"missing", "short-wake", "few-takes"}


@pytest.fixture
def display(monkeypatch, tmp_path):
    if not all(map(shutil.which, ("Xvfb", "xdotool", "mousepad"))):
        pytest.skip("needs xvfb, xdotool and mousepad")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"], stdout=subprocess.PIPE, text=True
    ) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        for name in [name for name in os.environ if name.startswith(("XDG_", "WAYLAND_"))]:
            monkeypatch.delenv(name)
        for name, value in {"HOME": tmp_path, "DBUS_SESSION_BUS_ADDRESS": "disabled:", "NO_AT_BRIDGE": 1}.items():
            monkeypatch.setenv(name, str(value))
        yield
        server.terminate()


def find_editor_windows(title="notes.txt"):
    return subprocess.run(
        ["xdotool", "search", "--onlyvisible", "--name", title], capture_output=True, text=True
    ).stdout.split()


def test_the_desktop_page_drives_an_editor(display, write_commands, tmp_path):
    path, words = write_commands(read_doc_example("desktop.md")), Recognizer()
    for name, sound in SOUNDS.items():
        words.enroll(name, *list_take_paths(sound))
    for name in read_commands(path).find_missing_words(words.words()):
        words.enroll_typed(name, phonemes="z u z u z u")

    with VoiceControl(words, path, RATE, warn=print) as control:

        def say(*names):
            events = control.feed(build_audio(*(part for name in names for part in (SOUNDS[name], 0.3)), 3))
            wait_until(lambda: all(job.status == "succeeded" for event in events for job in event.jobs))
            return [event.command for event in events if event.command]

        assert say("save file") == []
        assert say("open editor") == ["open editor"]
        wait_until(find_editor_windows)
        subprocess.run(["xdotool", "windowfocus", "--sync", *find_editor_windows()], check=True)  # no window manager
        assert say("insert", "my address") + say("press", "enter") + say("save file") == [
            "insert {macro}",
            "press {key}",
            "save file",
        ]
        notes = tmp_path / "notes.txt"
        wait_until(lambda: notes.exists() and notes.read_text() == "12 High Street\n")
        assert say("close editor") + say("save file") + say("yes") == ["save file"] and find_editor_windows()
        assert say("close editor") + say("yes") == ["close editor"] and control.mode == "default"
        wait_until(lambda: not find_editor_windows())
        assert say("go to sleep") + say("open editor") == [] and control.state == "asleep"
