"""A listener does not obey the sound that its own programs play."""

import json
import signal
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from recognizer.integrations.actions.base import Invocation
from recognizer.integrations.echo_guard import EchoGuard, identify_invocation
from recognizer.integrations.runner import ActionJob
from tests.integrations.helpers import build_audio, wait_until
from tests.room import needs_sound
from tests.sounds import RATE, get_unknown_path, mix_with_noise, read_samples, read_word


class Stream:
    """An `EchoGuard` on a simulated clock."""

    def __init__(self):
        self.now, self.time_s = 1000.0, 0.0
        self.guard = EchoGuard(lambda: self.now)

    def advance(self, duration_s, speed=1):
        self.now, self.time_s = self.now + duration_s / speed, self.time_s + duration_s
        self.guard.advance_stream(duration_s)

    def start_program(self, name, duration_s, causes=frozenset()):
        job = ActionJob(SimpleNamespace(kind="run"), Invocation(name, (), {}), 10, "succeeded", self.now)
        job.stopped_at = duration_s and self.now + duration_s
        self.guard.track_jobs([job], causes, self.time_s - 0.4)
        return identify_invocation(job.invocation)


@pytest.mark.parametrize(
    ("program_s", "start_s", "speed", "is_echo"),
    [
        (2, 1, 1, True),
        (2, 1.8, 1, True),
        (2, 2.5, 1, False),
        pytest.param(0.05, 0, 1, False, id="too-brief-to-play-it"),
        pytest.param(None, 8, 1, True, id="detached"),
        pytest.param(None, 11, 1, False, id="detached-past-its-timeout"),
        pytest.param(None, 8, 4, False, id="file"),
        pytest.param(None, 0.2, 50, False, id="file-with-no-pause"),
    ],
)
def test_an_utterance_is_an_echo_only_if_the_program_could_have_played_it(program_s, start_s, speed, is_echo):
    stream = Stream()
    stream.advance(5, speed)
    cause = stream.start_program("a", program_s)
    stream.advance(start_s + 1, speed)
    assert stream.guard.find_causes(5 + start_s, 5.5 + start_s) == ({cause} if is_echo else set())


def test_a_listener_that_lags_behind_the_microphone_still_finds_the_echo():
    stream = Stream()
    stream.advance(5)
    stream.now += 3
    stream.advance(0.04)
    cause = stream.start_program("a", 1)
    stream.advance(5, speed=2.5)
    assert stream.guard.find_causes(8.3, 8.9) == {cause}


def test_causes_are_inherited_along_a_chain():
    stream = Stream()
    stream.advance(5)
    first = stream.start_program("a", 1)
    stream.advance(2)
    second = stream.start_program("b", 1, stream.guard.find_causes(5.2, 5.8))
    stream.advance(2)
    assert stream.guard.find_causes(7.2, 7.8) == {first, second}


def test_a_file_repeats_a_command_whose_program_is_slow(run, library, write_commands, tmp_path):
    soundfile.write("a.wav", build_audio("music", 20, "music", 20, "music"), RATE)
    run(
        "spot",
        "a.wav",
        "--commands",
        write_commands('[[command]]\nsay = "music"\nrun = ["sh", "-c", "sleep 1; echo >> log"]'),
    )
    assert (tmp_path / "log").read_text() == "\n" * 3


@pytest.fixture
def format_reply(tmp_path):
    """Return a `run` line whose program plays a sound into the room, and logs `name` before and "played" after."""

    def format_action(name, *parts):
        soundfile.write(tmp_path / f"{name}.wav", mix_with_noise(0.3, *parts, 0.1), RATE)
        script = f"echo {name} >> log; paplay -d mic {name}.wav; echo >> played"
        return f"run = {json.dumps(['sh', '-c', script])}\n"

    return format_action


def stop_after_marker(room, process, tmp_path):
    """Say the command "repeat", which shows that all earlier sound was decoded. Return the log and the messages."""
    room.play(2, read_word("repeat"), 1)
    assert any("repeat" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)
    messages = process.communicate(timeout=60)[1]
    return (tmp_path / "log").read_text().split(), messages


MARKER = '[[command]]\nsay = "repeat"\n'


@needs_sound
@pytest.mark.parametrize("detach", ["false", "true"])
def test_a_program_that_plays_its_own_command_acts_once(detach, room, write_commands, format_reply, tmp_path):
    text = f'{MARKER}[[command]]\nsay = "music"\ndetach = {detach}\n' + format_reply("music", 0.7, read_word("music"))
    process = room.start("listen", "--commands", write_commands(text), until="Listening")
    room.play(1, read_word("music"), 0.2)
    wait_until((tmp_path / "played").exists)
    log, messages = stop_after_marker(room, process, tmp_path)
    assert log == ["music"] and "Ignored 'music'" in messages


@needs_sound
def test_two_programs_that_play_each_other_stop_and_a_reply_is_not_answered_by_on_refusal(
    room, write_commands, format_reply, tmp_path
):
    text = "[on_refusal]\n" + format_reply("refusal", read_samples(get_unknown_path("banana"))) + MARKER
    text += '[[command]]\nsay = "music"\n' + format_reply("music", read_word("coffee"))
    text += '[[command]]\nsay = "coffee"\n' + format_reply(
        "coffee", read_word("music"), 2, read_samples(get_unknown_path("garden"))
    )
    process = room.start("listen", "--commands", write_commands(text), until="Listening")
    room.play(1, read_word("music"), 0.2)
    wait_until(lambda: (tmp_path / "played").exists() and len((tmp_path / "played").read_text()) >= 2)
    assert stop_after_marker(room, process, tmp_path)[0] == ["music", "coffee"]


@needs_sound
def test_on_wake_and_on_refusal_do_not_answer_their_own_sounds(room, write_commands, format_reply, tmp_path):
    text = 'wake = "lights on"\nawake_s = 60\n[on_wake]\n' + format_reply("wake", read_word("lights on"))
    text += "[on_refusal]\n" + format_reply("refusal", read_samples(get_unknown_path("banana"))) + MARKER
    process = room.start("listen", "--commands", write_commands(text), until="Listening")
    room.play(1, read_word("lights on"), 0.2)
    wait_until((tmp_path / "played").exists)
    room.play(1.5, read_samples(get_unknown_path("garden")))
    wait_until(lambda: len((tmp_path / "played").read_text()) >= 2)
    assert stop_after_marker(room, process, tmp_path)[0] == ["wake", "refusal"]


@needs_sound
def test_another_command_works_over_music_that_an_action_started(room, write_commands, tmp_path):
    seconds = np.arange(60 * RATE) / RATE
    chord = sum(0.01 * np.sin(2 * np.pi * pitch * seconds) for pitch in (262, 330, 392))
    soundfile.write(tmp_path / "song.wav", chord * (1 - seconds % 0.5), RATE)
    text = '[[command]]\nsay = "music"\ndetach = true\ntimeout_s = 60\n'
    text += 'run = ["sh", "-c", "paplay -d mic song.wav & echo $! > pid; wait; echo stopped > log"]\n'
    text += '[[command]]\nsay = "cancel"\nrun = ["sh", "-c", "kill $(cat pid)"]'
    process = room.start("listen", "--commands", write_commands(text), until="Listening")
    room.play(1, read_word("music"), 0.2)
    wait_until((tmp_path / "pid").exists)
    room.play(2, read_word("cancel"), 1)
    assert any("cancel" in line for line in process.stdout)
    wait_until((tmp_path / "log").exists)
