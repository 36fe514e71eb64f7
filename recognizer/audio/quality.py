"""Detects the faults of a single take: clipping, noise and truncation."""

import numpy as np

from recognizer.audio.clipping import count_clipped_samples
from recognizer.audio.endpoints import Utterance
from recognizer.audio.recording import Recording
from recognizer.audio.voice_activity import MIN_SOUND_FRAMES, compute_band_powers

_MAX_CLIPPED_FRACTION = 0.02
_MIN_SNR_DB = 19
# The power of the recording's first and last frame, relative to the word's peak. Onsets are steeper than decays.
_MAX_START_LEVEL, _MAX_END_LEVEL = 10 ** (-2 / 10), 10 ** (-6 / 10)


def find_faults(recording: Recording, utterance: Utterance) -> list[tuple[str, str, str]]:
    """Return the kind, the symptom and the remedy of each fault."""
    faults = []
    word = recording.excerpt(utterance.start_s, utterance.end_s).samples
    clipped_fraction = count_clipped_samples(word, recording.sample_rate) / max(1, len(word))
    if clipped_fraction > _MAX_CLIPPED_FRACTION:
        symptom = f"is clipped ({clipped_fraction:.0%} of its samples)"
        faults.append(("clipped", symptom, "Record it again with less gain, or farther from the microphone."))
    if utterance.snr_db < _MIN_SNR_DB:
        symptom = f"is noisy (only {utterance.snr_db:.0f} dB over its background)"
        faults.append(("noisy", symptom, "Record it again somewhere quieter, or nearer the microphone."))
    if end := _find_truncated_end(utterance):
        symptom = f"is cut off at its {end}"
        faults.append(("cut-off", symptom, "Record it again, with a moment of quiet before and after."))
    return faults


def _find_truncated_end(utterance: Utterance) -> str | None:
    level = compute_band_powers(utterance.samples).sum(axis=1)
    peak = np.sort(level)[-min(MIN_SOUND_FRAMES, len(level))]
    if utterance.word.stop == len(utterance.samples) and level[-1] > peak * _MAX_END_LEVEL:
        return "end"
    return "start" if utterance.word.start == 0 and level[0] > peak * _MAX_START_LEVEL else None
