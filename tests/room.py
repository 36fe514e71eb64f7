"""A private PulseAudio server whose null sink acts as the microphone, for programs that open a real input device."""

import os
import shutil
import subprocess
import time
from ctypes.util import find_library

import numpy as np
import pytest
import soundfile

from tests.sounds import COMMAND, RATE, mix_with_noise

needs_sound = pytest.mark.skipif(
    not (shutil.which("pulseaudio") and shutil.which("paplay") and find_library("portaudio")),
    reason="needs pulseaudio, pulseaudio-utils, libasound2-plugins and libportaudio2",
)


class Room:
    def __init__(self, folder, library):
        self.folder, self.processes = folder, []
        overrides = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "PULSE_SERVER": f"unix:{folder}/socket"}
        self.env = os.environ | overrides | {"RECOGNIZER_LIBRARY": str(library)}
        self.start_server()

    def start_server(self):
        options = ["-n", "--daemonize=no", "--use-pid-file=no", "--exit-idle-time=-1"]
        protocol = f"--load=module-native-protocol-unix socket={self.folder}/socket"
        self.server = self.spawn("pulseaudio", *options, protocol)
        for _ in range(200):
            if self.spawn("pactl", "info").wait() == 0:
                self.microphone_module = self.add_sink("mic")
                self.run_pactl("set-default-source", "mic.monitor")
                return
            time.sleep(0.05)
        raise RuntimeError("PulseAudio did not start")

    def run_pactl(self, *arguments):
        return subprocess.check_output(["pactl", *arguments], env=self.env, text=True).strip()

    def add_sink(self, name, *options):
        """Load a null sink, and return the index of its module."""
        return self.run_pactl("load-module", "module-null-sink", f"sink_name={name}", "norewinds=1", *options)

    def spawn(self, *command):
        self.processes.append(
            subprocess.Popen(command, env=self.env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        return self.processes[-1]

    def start(self, *args, until):
        process = self.spawn("timeout", "--foreground", "120", *COMMAND, *args)
        assert any(until in line for line in process.stderr)
        return process

    def play(self, *parts, gains=(1, 1), sink="mic"):
        soundfile.write(f"{self.folder}/sound.wav", np.outer(np.clip(mix_with_noise(*parts), -1, 1), gains), RATE)
        assert self.spawn("paplay", "-d", sink, f"{self.folder}/sound.wav").wait(60) == 0
