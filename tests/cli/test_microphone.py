"""`record` and `listen` through a real PortAudio stream, with a PulseAudio null sink for a microphone."""

import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from recognizer import Recognizer
from recognizer.audio import microphone
from recognizer.errors import MicrophoneError
from tests.room import needs_sound
from tests.sounds import COMMAND, RATE, list_take_paths, mix_with_noise, parse_json_lines, read_samples, read_word


@needs_sound
def test_record_asks_again_for_a_bad_take_and_ctrl_c_loses_nothing(room, library):
    process = room.start("record", "tune", "--takes", "3", "--json", until="Say 'tune'")
    first, second, _ = map(read_samples, list_take_paths("music"))
    room.play(1, first, 1.2, read_word("music") * 20, 1.5, second, 1.2)
    stored = parse_json_lines(process.stdout.readline() + process.stdout.readline())
    process.send_signal(signal.SIGINT)
    messages = process.communicate(timeout=60)[1]
    assert "clipped" in messages and "Traceback" not in messages
    words = Recognizer(library)
    assert [take.take for take in words.takes("tune")] == [line["take"] for line in stored]
    words.remove("music")
    assert words.recognize(read_word("music"), sample_rate=RATE).word == "tune"


@needs_sound
def test_listen_reports_each_word_at_once_and_waits_for_an_unplugged_microphone(room):
    (device, *_) = parse_json_lines(room.spawn(*COMMAND, "devices", "--json").communicate(timeout=60)[0])
    process = room.start("listen", "--json", "--device", str(device["number"]), until="Listening")
    room.play(1, read_word("lights on"), 0.7, read_word("coffee"), 0.7)
    assert [line["word"] for line in parse_json_lines(process.stdout.readline() + process.stdout.readline())] == [
        "lights on",
        "coffee",
    ]
    room.server.kill()
    assert any("Waiting for it" in line for line in process.stderr)
    room.start_server()
    assert any("again" in line for line in process.stderr)
    room.play(1, read_word("music"), 0.7, gains=(0, 1))  # and now only its second input has the voice
    assert parse_json_lines(process.stdout.readline())[0]["word"] == "music"


@needs_sound
@pytest.mark.parametrize("through_filter", [False, True])
def test_listen_ignores_the_speakers_while_the_microphone_is_unplugged(room, through_filter):
    room.add_sink("speakers")
    if through_filter:
        room.run_pactl("load-module", "module-remap-source", "source_name=filter", "master=mic.monitor")
        room.env["PULSE_SOURCE"] = "filter"
    process = room.start("listen", "--json", until="Listening")
    room.run_pactl("unload-module", room.microphone_module)
    room.play(0.3, read_word("coffee"), 0.7, sink="speakers")
    assert any("Waiting for it" in line for line in process.stderr)
    room.run_pactl("set-default-source", "speakers.monitor")  # so the server does not restore the routing itself
    room.add_sink("mic")
    if through_filter:
        room.run_pactl("unload-module", "module-remap-source")
        room.run_pactl("load-module", "module-remap-source", "source_name=filter", "master=mic.monitor")
    assert any("again" in line for line in process.stderr)
    room.play(0.5, read_word("help"), 0.7, sink="speakers")
    room.play(0.5, read_word("music"), 0.7)
    assert parse_json_lines(process.stdout.readline())[0]["word"] == "music"


@needs_sound
def test_listen_follows_the_user_to_another_microphone_but_not_to_a_monitor(room):
    room.add_sink("speakers")
    process = room.start("listen", "--json", until="Listening")
    pipe = f"{room.folder}/headset"
    room.run_pactl(
        "load-module", "module-pipe-source", "source_name=headset", f"file={pipe}", "channels=1", "rate=16000"
    )
    room.run_pactl("set-default-source", "headset")
    with open(pipe, "wb", buffering=0) as headset:  # noqa: PTH123
        for block in np.array_split((mix_with_noise(1, read_word("coffee"), 1.5) * 32767).astype("<i2"), 150):
            headset.write(block.tobytes())
            time.sleep(len(block) / RATE)
    room.run_pactl("set-default-source", "speakers.monitor")
    room.play(0.3, read_word("help"), 0.7, sink="speakers")
    assert any("again" in line for line in process.stderr)
    room.play(0.5, read_word("music"), 0.7)
    assert [line["word"] for line in parse_json_lines(process.stdout.readline() + process.stdout.readline())] == [
        "coffee",
        "music",
    ]


@needs_sound
def test_listen_starts_on_the_monitor_of_a_sound_card_only_on_request(room):
    room.add_sink("speakers", "sink_properties=device.class=sound")
    room.run_pactl("unload-module", room.microphone_module)
    assert room.start("listen", until="Found no microphone").wait(60) == 1
    room.env["PULSE_SOURCE"] = "speakers.monitor"
    room.start("listen", until="Listening")


@needs_sound
def test_record_stops_with_an_unplugged_microphone(room):
    process = room.start("record", "tune", until="Say 'tune'")
    room.server.kill()
    assert "Plug it in again" in process.communicate(timeout=60)[1] and process.returncode == 1


@needs_sound
def test_a_muted_or_unknown_microphone_gets_its_remedy(room):
    room.start("listen", until="Unmute it")
    assert room.start("listen", "--device", "no such thing", until="Choose from").wait(60) == 1


@pytest.fixture
def portaudio(monkeypatch):
    """A stand-in, for what a real device cannot be made to do."""
    fake = SimpleNamespace(default=SimpleNamespace(device=[0, 0]), devices=["USB left", "USB right"])
    fake.query_devices = lambda: [
        {"index": k, "name": name, "default_samplerate": RATE, "max_input_channels": 1, "hostapi": k // 2}
        for k, name in enumerate(fake.devices)
    ]
    monkeypatch.setattr(microphone, "load_portaudio", lambda: fake)
    monkeypatch.setattr(microphone, "SourceGuard", SimpleNamespace(create_for_open_stream=lambda: None))
    return fake


def test_devices_by_number_or_name(portaudio):
    assert microphone.find_device("1") == microphone.find_device("RIGHT") != microphone.find_device(None)
    with pytest.raises(MicrophoneError, match=r"More than one.*0: USB left; 1: USB right"):
        microphone.find_device("usb")
    portaudio.devices = []
    with pytest.raises(MicrophoneError, match="Plug one in"):
        microphone.find_device(None)


def test_a_microphone_that_each_host_api_lists_is_one_microphone(portaudio):
    portaudio.devices = ["Headset", "Microphone (Yeti Ster", "Headset", *["Microphone (Yeti Stereo)"] * 2]
    assert [microphone.find_device(name).number for name in ("yeti", "headset", portaudio.devices[3], 4)] == [
        1,
        0,
        3,
        4,
    ]


def test_a_reconnected_microphone_is_converted_to_the_initial_format(portaudio, monkeypatch):
    def open_stream(samplerate, channels, callback, **_):
        closed, block = threading.Event(), np.full((samplerate, channels), 0.5, np.float32)

        def deliver_blocks():
            while samplerate != RATE and not closed.wait(0.01):  # the initial device stalls
                callback(block, 0, None, SimpleNamespace(input_overflow=False))

        return SimpleNamespace(start=threading.Thread(target=deliver_blocks).start, close=lambda **_: closed.set())

    def restart():
        device = {"index": 7, "name": "USB right", "default_samplerate": 48_000, "max_input_channels": 2, "hostapi": 0}
        portaudio.query_devices = lambda: [device]

    vars(portaudio).update(InputStream=open_stream, PortAudioError=OSError, _terminate=list, _initialize=restart)
    monkeypatch.setattr(microphone, "_STALL_TIMEOUT_S", 0.2)
    with microphone.Microphone("1", warn=print, wait=True) as source:
        chunk = next(iter(source))
    assert source.device.number == 7 and chunk.shape == (pytest.approx(RATE, rel=0.05), 1)


PLAY_PROGRAM = """
import numpy as np
from recognizer import RecognizerError
from recognizer.audio.playback import play_recording
from recognizer.audio.recording import Recording
try:
    play_recording(Recording(np.sin(np.arange(16000, dtype=np.float32)) / 50, 16000, "tone"))
except RecognizerError as error:
    print(error.kind)
else:
    print("started", flush=True)
    input()
"""


def assert_portaudio_failure_is_reported(expected_text):
    result = subprocess.run([*COMMAND, "record", "yes"], capture_output=True, text=True)
    assert result.returncode == 1 and expected_text in result.stderr and result.stderr.count("\n") == 1
    assert subprocess.check_output([sys.executable, "-c", PLAY_PROGRAM], input="", text=True) == "playback\n"


def test_missing_portaudio_names_the_package(run, tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert_portaudio_failure_is_reported("libportaudio2")


@needs_sound
def test_portaudio_that_fails_to_initialize_is_reported(run, tmp_path, monkeypatch):
    (tmp_path / ".asoundrc").write_text("pcm.!default {")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert_portaudio_failure_is_reported("Cannot initialize PortAudio")


@needs_sound
def test_playback_reaches_the_default_sink_at_a_normalized_level(room):
    capture = room.spawn("timeout", "60", "parec", "--format=float32le", "--latency-msec=20")
    with subprocess.Popen([sys.executable, "-c", PLAY_PROGRAM], env=room.env, stdin=subprocess.PIPE) as player:
        blocks = (np.frombuffer(data, "<f4") for data in iter(lambda: capture.stdout.buffer.read(4096), b""))
        assert any(block.max() > 0.3 for block in blocks)
        capture.stdout.close()
        player.communicate(b"\n")


@pytest.mark.parametrize(("chunks", "overflow", "lost"), [(100, False, False), (1, True, True), (3001, False, True)])
def test_a_slow_reader_loses_nothing_silently(chunks, overflow, lost, portaudio):
    warnings = []
    source, buffer = microphone.Microphone(warn=warnings.append), np.empty((4, 1), np.float32)
    for number in range(chunks):
        buffer[:] = number + 1
        source._enqueue_chunk(buffer, 4, None, SimpleNamespace(input_overflow=overflow))
    kept = min(chunks, 3000)
    assert [chunk[0, 0] for _, chunk in zip(range(kept), source, strict=False)] == list(range(1, kept + 1))
    assert ["lost" in warning for warning in warnings] == [True] * lost
