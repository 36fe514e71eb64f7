"""Playback on the default output device."""

from recognizer.audio.portaudio import load_portaudio
from recognizer.audio.recording import Recording
from recognizer.errors import MicrophoneError, RecognizerError

_TARGET_PEAK = 0.5
_MAX_GAIN = 100
_UNAVAILABLE = "Cannot play audio here: no output device works. To listen in a browser, use `recognizer serve`."


def play_recording(recording: Recording) -> None:
    """Start playing `recording`, normalized to half of full scale, and return without waiting.

    Raises:
        RecognizerError: Of kind "playback", if PortAudio or an output device is unavailable.
    """
    try:
        portaudio = load_portaudio()
    except MicrophoneError as error:
        raise RecognizerError(_UNAVAILABLE, kind="playback") from error
    peak = float(abs(recording.samples).max(initial=_TARGET_PEAK / _MAX_GAIN))
    try:
        portaudio.play(recording.samples * (_TARGET_PEAK / peak), recording.sample_rate)
    except portaudio.PortAudioError as error:
        raise RecognizerError(_UNAVAILABLE, kind="playback") from error
