"""Verifies a take's stored content against its digest."""

import io
from typing import Any

lazy import soundfile

from recognizer.library.records import TypedText, compute_typed_digest
lazy from recognizer.audio.recording import Recording


def is_typed_text_intact(typed: TypedText, word_key: Any, digest: object) -> bool:
    """Return whether a stored pronunciation is the one that was typed."""
    values = word_key, typed.text, typed.language, typed.phonemes
    return all(isinstance(value, str) for value in values) and compute_typed_digest(word_key, typed) == digest


def decode_verified_recording(wav: object, digest: object, source: str) -> Recording | None:
    """Decode a stored recording. Return None unless it matches `digest`."""
    if not isinstance(wav, bytes):
        return None
    try:
        samples, rate = soundfile.read(io.BytesIO(wav), dtype="float32")
    except soundfile.SoundFileError:
        return None
    recording = Recording(samples, rate, source)
    return recording if samples.ndim == 1 and recording.digest() == digest else None
