"""Speech synthesizers: Piper for natural English, and eSpeak NG for the phonemes of many languages."""

import io
import json
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperConfig, PiperVoice, SynthesisConfig

SAMPLE_RATE = 16_000


class Piper:
    """One American English voice of `rhasspy/piper-voices`, at medium quality."""

    def __init__(self, name: str) -> None:
        model = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        config = Path(hf_hub_download("rhasspy/piper-voices", f"{model}.json")).read_text(encoding="utf-8")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # short inputs gain nothing from more threads
        session = onnxruntime.InferenceSession(hf_hub_download("rhasspy/piper-voices", model), options)
        self._voice = PiperVoice(session=session, config=PiperConfig.from_dict(json.loads(config)))

    def synthesize(self, text: str, *, length_scale: float, noise_scale: float) -> NDArray[np.float32]:
        """Return samples at `SAMPLE_RATE`. `length_scale` multiplies the duration; `noise_scale` is from 0 to 1."""
        config = SynthesisConfig(length_scale=length_scale, noise_scale=noise_scale, noise_w_scale=noise_scale)
        samples = np.concatenate([chunk.audio_float_array for chunk in self._voice.synthesize(text, config)])
        return soxr.resample(samples, self._voice.config.sample_rate, SAMPLE_RATE)


def synthesize_espeak(text: str, *, voice: str, words_per_minute: int, pitch: int) -> NDArray[np.float32]:
    """Return samples at `SAMPLE_RATE`. `voice` is `language+variant`, and `pitch` is from 0 to 99."""
    command = ["espeak-ng", "--stdout", "-a", "60", "-v", voice, "-s", str(words_per_minute), "-p", str(pitch)]
    wav = subprocess.run([*command, "--", text], capture_output=True, check=True).stdout
    samples, sample_rate = soundfile.read(io.BytesIO(wav), dtype="float32")
    return soxr.resample(samples, sample_rate, SAMPLE_RATE)


def trim_silence(samples: NDArray[np.float32], *, depth_db: float = 40.0) -> NDArray[np.float32]:
    """Cut off both ends that are more than `depth_db` below the loudest 10 ms."""
    block = SAMPLE_RATE // 100
    power = np.square(samples[: len(samples) // block * block]).reshape(-1, block).mean(axis=1)
    active = np.flatnonzero(power >= power.max() * 10 ** (-depth_db / 10))
    return samples[active[0] * block : (active[-1] + 1) * block]
