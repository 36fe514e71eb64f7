"""Synthesize the demo corpus: `python -m training.synthesize_samples audio_samples`."""

import argparse
import re
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
from numpy.typing import NDArray
from transformers import pipeline

from training.voices import SAMPLE_RATE, Piper

VOICES = ("bryce", "john", "ljspeech")
WORDS = ("lights on", "lights off", "open", "close", "music", "repeat", "next", "cancel", "coffee", "help")
UNKNOWN_WORDS = ("banana", "garden", "elephant", "tomorrow", "magazine")
TAKES = (
    (0.95, 0.45, "."),
    (1.15, 0.6, "!"),
    (1.35, 0.75, "."),
    (1.1, 0.65, "."),
)
SESSION = (
    ("john", "lights on"),
    ("bryce", "music"),
    ("bryce", "repeat"),
    ("john", "umbrella"),
    ("ljspeech", "next"),
    ("john", "coffee"),
    ("ljspeech", "open"),
    ("bryce", "sandwich"),
    ("ljspeech", "cancel"),
    ("john", "lights off"),
)
MARGIN_S = 0.25
ROOM_NOISE_DB = -62.0
MAX_ATTEMPTS = 25


class TakeSynthesizer:
    """Synthesizes takes and transcribes each with Whisper, because Piper sometimes mispronounces a lone word."""

    def __init__(self) -> None:
        onnxruntime.set_seed(0)
        self.rng = np.random.default_rng(0)
        self._voices = {name: Piper(name) for name in VOICES}
        self._transcriber = pipeline("automatic-speech-recognition", "openai/whisper-tiny")

    def synthesize_takes(self, voice: str, scripts: list[tuple[str, int]]) -> list[NDArray[np.float32]]:
        """Synthesize each (word, take index), retrying until its transcript is that word."""
        takes: dict[int, NDArray[np.float32]] = {}
        for _ in range(MAX_ATTEMPTS):
            attempts = {k: self._synthesize_take(voice, *script) for k, script in enumerate(scripts) if k not in takes}
            transcripts = self._transcribe(list(attempts.values()))
            if len(transcripts) == len(attempts):
                takes |= {
                    k: attempts[k] for k, text in zip(attempts, transcripts, strict=True) if text == scripts[k][0]
                }
            if len(takes) == len(scripts):
                return [takes[k] for k in range(len(scripts))]
        unclear = [word for k, (word, _) in enumerate(scripts) if k not in takes]
        raise SystemExit(f"The voice {voice} cannot say {', '.join(unclear)} clearly. Choose other words.")

    def save_recording(self, path: Path, samples: NDArray[np.float32]) -> None:
        """Write Ogg Opus, with a faint low-pitched room noise throughout."""
        noise = np.convolve(self.rng.standard_normal(len(samples)), 0.8 ** np.arange(24), "same")
        noise *= 10 ** (ROOM_NOISE_DB / 20) / noise.std()
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples + noise, SAMPLE_RATE, format="OGG", subtype="OPUS", compression_level=0.93)

    def _synthesize_take(self, voice: str, word: str, take: int) -> NDArray[np.float32]:
        length_scale, noise_scale, intonation = TAKES[take]
        samples = self._voices[voice].synthesize(word + intonation, length_scale=length_scale, noise_scale=noise_scale)
        if len(samples) > (0.4 + 0.08 * len(word)) * length_scale * SAMPLE_RATE:  # the voice added other speech
            return self._synthesize_take(voice, word, take)
        return samples * self.rng.uniform(0.3, 0.6)

    def _transcribe(self, takes: list[NDArray[np.float32]]) -> list[str]:
        # Whisper pads any input to 30 s, so many takes are transcribed in one call.
        speech = np.concatenate([np.pad(take, SAMPLE_RATE // 3) for take in takes])
        text = self._transcriber(speech, generate_kwargs={"language": "en", "max_new_tokens": 60, "num_beams": 1})[
            "text"
        ]
        return re.findall(r"lights \w+|\w+", text.lower())


def write_words(synthesizer: TakeSynthesizer, output_directory: Path) -> None:
    margin = round(MARGIN_S * SAMPLE_RATE)
    for voice in VOICES:
        for take in range(len(TAKES)):
            split = "test" if take == len(TAKES) - 1 else "enroll"
            for word, samples in zip(
                WORDS, synthesizer.synthesize_takes(voice, [(word, take) for word in WORDS]), strict=True
            ):
                synthesizer.save_recording(
                    output_directory / split / word / f"{voice}_{take}.ogg", np.pad(samples, margin)
                )
        unknown = synthesizer.synthesize_takes(voice, [(word, -1) for word in UNKNOWN_WORDS])
        for word, samples in zip(UNKNOWN_WORDS, unknown, strict=True):
            synthesizer.save_recording(output_directory / "unknown" / f"{word}_{voice}.ogg", np.pad(samples, margin))


def write_session(synthesizer: TakeSynthesizer, output_directory: Path) -> None:
    recording = np.zeros(SAMPLE_RATE, np.float32)
    labels = []
    for voice, word in SESSION:
        [samples] = synthesizer.synthesize_takes(voice, [(word, -1)])
        if word in WORDS:
            labels.append(
                f"{len(recording) / SAMPLE_RATE:.3f}\t{(len(recording) + len(samples)) / SAMPLE_RATE:.3f}\t{word}\n"
            )
        pause = np.zeros(round(synthesizer.rng.uniform(0.9, 1.6) * SAMPLE_RATE), np.float32)
        recording = np.concatenate([recording, samples, pause])
    synthesizer.save_recording(output_directory / "session.ogg", recording)
    (output_directory / "session.txt").write_text("".join(labels), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    output_directory = parser.parse_args().output_directory
    synthesizer = TakeSynthesizer()
    write_words(synthesizer, output_directory)
    write_session(synthesizer, output_directory)
