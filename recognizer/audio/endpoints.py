"""Endpointing: locate the word in a recording, or split a recording into takes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples
from recognizer.audio.spectrum import FRAME_SAMPLES, HOP_SAMPLES
from recognizer.audio.voice_activity import MARGIN_FRAMES, TAKE_PAUSE_FRAMES, Phrase, Span, VoiceActivity
from recognizer.errors import AudioError, NoSpeechError, SeveralWordsError

__all__ = ["CONTEXT_SAMPLES", "MAX_WORD_S", "TAKE_PAUSE_FRAMES", "Span", "Utterance", "find_word", "split_takes"]

MAX_WORD_S = 10
CONTEXT_SAMPLES = int(0.3 * SAMPLE_RATE)  # samples of background on each side of a word

_MIN_WORD_MASS = 0.35  # of a second word, relative to the first
_TAKE_VOICED_LEVEL = 10 ** (-22 / 10)  # a voiced sound with this fraction of the peak's power may be a take


@dataclass(frozen=True, eq=False)
class Utterance:
    """A word with up to `CONTEXT_SAMPLES` samples of background on each side."""

    samples: Samples
    word: Span
    offset: int = 0  # the index of `samples[0]` in the recording
    part_count: int = 1
    snr_db: float = np.inf
    has_only_clicks: bool = False  # whether it consists only of clicks or pops

    @classmethod
    def from_phrase(cls, samples: Samples, phrase: Phrase, *, clicks: bool = False) -> Utterance:
        start, stop = phrase.span
        first = max(0, start - CONTEXT_SAMPLES)
        word_span = Span(start - first, stop - first)
        return cls(samples[first : stop + CONTEXT_SAMPLES], word_span, first, phrase.part_count, phrase.snr_db, clicks)

    @property
    def start_s(self) -> float:
        return (self.offset + self.word.start) / SAMPLE_RATE

    @property
    def end_s(self) -> float:
        return (self.offset + self.word.stop) / SAMPLE_RATE


def find_word(recording: Recording, *, strict: bool = True) -> Utterance:
    """Find the one word, phrase or group of clicks in a recording.

    Args:
        strict: If False, never raise: return the strongest of several words, or a sound that is too long or weak.
    """
    samples, source = recording.condition_samples(), recording.source
    try:
        activity = VoiceActivity(samples, source)
    except NoSpeechError:
        if strict:
            raise
        return Utterance(np.pad(samples, (0, FRAME_SAMPLES)), Span(0, len(samples) + FRAME_SAMPLES))
    phrases = activity.find_phrases(TAKE_PAUSE_FRAMES) if activity.has_only_clicks else activity.find_long_phrases()
    if any(map(_is_too_long, phrases)):
        phrases = activity.find_phrases(TAKE_PAUSE_FRAMES)
    main_phrase = max(phrases, key=lambda phrase: phrase.mass)
    words = [phrase for phrase in phrases if phrase.mass >= _MIN_WORD_MASS * main_phrase.mass]
    if strict and len(words) > 1:
        raise SeveralWordsError(
            f"There seem to be {max(len(words), len(activity.find_phrases(TAKE_PAUSE_FRAMES)))} words in {source}, "
            "with long "
            "pauses between. Use `recognizer spot` to find each, or `recognizer enroll --split` if they are takes of "
            "one word."
        )
    if strict and _is_too_long(main_phrase):
        raise AudioError(
            f"The sound in {source} lasts {(main_phrase.span.stop - main_phrase.span.start) / SAMPLE_RATE:.1f} s, "
            f"and a word may last at most {MAX_WORD_S} s. "
            "Use `recognizer spot` to find words in it, or `recognizer enroll --split` if it holds several takes.",
            kind="too-long",
        )
    return Utterance.from_phrase(samples, main_phrase, clicks=activity.has_only_clicks)


def split_takes(recording: Recording) -> list[Recording]:
    """Split a recording at its pauses. Each take keeps up to `CONTEXT_SAMPLES` samples of background on each side."""
    activity = VoiceActivity(recording.condition_samples(), recording.source, _TAKE_VOICED_LEVEL)
    phrases = activity.find_phrases(activity.estimate_take_pause())
    # A take may be weak or short relative to the others. A sound that is both is noise.
    min_mass = _MIN_WORD_MASS * np.median([phrase.mass for phrase in phrases])
    min_length = np.median([phrase.span.stop - phrase.span.start for phrase in phrases]) / 2
    spans = [span for span, mass, *_ in phrases if mass >= min_mass or span.stop - span.start >= min_length]
    boundaries = [0, *((before.stop + after.start) / 2 for before, after in pairwise(spans)), np.inf]
    return [
        recording.excerpt(
            max(low, start - CONTEXT_SAMPLES) / SAMPLE_RATE, min(high, stop + CONTEXT_SAMPLES) / SAMPLE_RATE
        )
        for (start, stop), (low, high) in zip(spans, pairwise(boundaries), strict=True)
    ]


def _is_too_long(phrase: Phrase) -> bool:
    return phrase.span.stop - phrase.span.start > MAX_WORD_S * SAMPLE_RATE + 2 * (
        MARGIN_FRAMES * HOP_SAMPLES + FRAME_SAMPLES
    )
