"""Loads PortAudio on first use."""

from typing import Any

lazy import sounddevice

from recognizer.errors import MicrophoneError


def load_portaudio() -> Any:
    """Return the `sounddevice` module, whose import loads and initializes PortAudio."""
    try:
        return sounddevice
    except OSError as error:
        raise MicrophoneError(
            "The microphone needs PortAudio, which is missing. "
            "Install it (`sudo apt install libportaudio2`), or record in a browser with `recognizer serve`."
        ) from error
    except Exception as error:  # PortAudioError cannot be named: the module that defines it failed to import
        raise MicrophoneError(
            f"Cannot initialize PortAudio ({error.args[0] if error.args else type(error).__name__}). Check that the "
            "sound server is running and that ~/.asoundrc is valid, or record in a browser with `recognizer serve`."
        ) from error
