"""The textbook endpoint detector: two thresholds on short-time energy, refined by the zero-crossing rate."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np
import soxr

from recognizer.audio.endpoints import MAX_WORD_S, Utterance
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples
from recognizer.audio.stream import RingBuffer
from recognizer.audio.voice_activity import Phrase, Span
from recognizer.errors import AudioError, NoSpeechError

FRAME_LENGTH = SAMPLE_RATE // 100  # 10 ms, with no overlap
_MEAN_WEIGHTS = np.full(FRAME_LENGTH, 1 / FRAME_LENGTH, np.float32)  # a product is faster than a mean over rows

# Durations, in frames.
_SILENCE_FRAMES = 10  # this many of the quietest frames are the estimate of the background
_SEARCH_FRAMES, _MIN_UNVOICED_FRAMES = 25, 3  # an unvoiced sound beside the word: where it may lie, and its duration
_MIN_WORD_FRAMES, _MAX_WORD_FRAMES = 5, MAX_WORD_S * SAMPLE_RATE // FRAME_LENGTH
_PAUSE_FRAMES = 40  # of background end a word in a stream
_HOLD_FRAMES = 100  # for which a word's upper threshold stays in force, so that its decay is not a second word

_MIN_UNVOICED_CROSSINGS = 25  # in a frame
_MIN_NOISE_TO_PEAK = 1e-3  # digital silence would otherwise put both energy thresholds at 0
_MIN_STREAM_ENERGY = 1e-4  # in full scale: about 3 steps of 16-bit audio


def normalize_samples(recording: Recording) -> Samples:
    """Return the samples at `SAMPLE_RATE`, with a mean of 0 and a peak of 1. They are not filtered or declipped."""
    samples = recording.samples
    if not len(samples) or (low := samples.min()) == (high := samples.max()):
        return np.zeros(len(samples) * SAMPLE_RATE // recording.sample_rate, np.float32)
    mean = samples.sum() / len(samples)
    samples = samples - mean
    samples /= max(high - mean, mean - low)
    return (
        samples if recording.sample_rate == SAMPLE_RATE else soxr.resample(samples, recording.sample_rate, SAMPLE_RATE)
    )


def find_classic_word(recording: Recording, *, strict: bool = True) -> Utterance:
    """Find the word in a recording. With `strict`, reject one that is silent, too short or too long."""
    samples, source = normalize_samples(recording), recording.source
    frames = _split_frames(samples)
    if len(frames) < _MIN_WORD_FRAMES or not (samples[0] or samples.any()):
        if not strict:
            return Utterance(samples, Span(0, len(samples)))
        if len(frames) >= _MIN_WORD_FRAMES:
            raise NoSpeechError(f"No speech in {source}: it is silent. Check that the microphone is not muted.")
        duration_ms = 1000 * len(samples) / SAMPLE_RATE
        raise NoSpeechError(f"No speech in {source}: it lasts only {duration_ms:.0f} ms. Record the whole word.")
    start, stop = find_endpoints(frames)
    if strict and stop - start > _MAX_WORD_FRAMES:
        raise AudioError(
            f"The sound in {source} lasts {(stop - start) / 100:.1f} s, and the limit for a word is {MAX_WORD_S} s. "
            "Use `recognizer spot` to find words in it.",
            kind="too-long",
        )
    return Utterance.from_phrase(samples, Phrase(Span(start * FRAME_LENGTH, stop * FRAME_LENGTH)))


def find_endpoints(frames: Samples) -> tuple[int, int]:
    """Return the word's first frame and the one after its last. If none reaches the upper threshold, all count."""
    energies = _compute_energies(frames)
    order = energies.argsort()
    silent = order[:_SILENCE_FRAMES].tolist()
    lower, upper = _compute_thresholds(fmean(energies[silent].tolist()), float(energies[order[-1]]))
    if not len(loud := np.flatnonzero(energies > upper)):
        return 0, len(frames)

    # The word spans all frames above the upper threshold, and extends outward to the lower one.
    start, stop = int(loud[0]), int(loud[-1]) + 1
    while start > 0 and energies[start - 1] > lower:
        start -= 1
    while stop < len(frames) and energies[stop] > lower:
        stop += 1

    # A weak fricative has little energy, but crosses zero more often than the background does.
    is_negative = frames < 0
    crossings = (is_negative[:, 1:] != is_negative[:, :-1]).sum(axis=1, dtype=np.uint8).tolist()
    mean = fmean([crossings[index] for index in silent])
    deviation = fmean([(crossings[index] - mean) ** 2 for index in silent]) ** 0.5
    threshold = max(_MIN_UNVOICED_CROSSINGS, mean + 2 * deviation)
    before = [index for index in range(max(0, start - _SEARCH_FRAMES), start) if crossings[index] > threshold]
    after = [index for index in range(stop, min(len(frames), stop + _SEARCH_FRAMES)) if crossings[index] > threshold]
    return (
        before[0] if len(before) >= _MIN_UNVOICED_FRAMES else start,
        after[-1] + 1 if len(after) >= _MIN_UNVOICED_FRAMES else stop,
    )


class Segmenter:
    """Cuts a stream at its pauses: where the latest 0.4 s stay under the upper threshold, and earlier frames do not."""

    def __init__(self) -> None:
        capacity = _MAX_WORD_FRAMES + 3 * _PAUSE_FRAMES
        self._frames, self._energies = RingBuffer(capacity, (FRAME_LENGTH,)), RingBuffer(capacity)
        self._first_frame = 0  # earlier frames belong to a segment that has been returned
        self._held_threshold = 0.0  # the upper threshold of that segment

    def feed(self, block: Samples) -> Iterator[tuple[Recording, float]]:
        """Accept a block of `Blocks`. Yield the segment that it completes, and its start time."""
        self._frames.append(frames := _split_frames(block))
        self._energies.append(_compute_energies(frames))
        if len(pause := self._energies[max(self._first_frame, self._energies.end - _PAUSE_FRAMES) :]) == _PAUSE_FRAMES:
            yield from self._pop_segment(pause, _PAUSE_FRAMES)

    def flush(self) -> Iterator[tuple[Recording, float]]:
        """Yield the last segment, which needs no pause after it."""
        if len(energies := self._energies[self._first_frame :]):
            yield from self._pop_segment(energies, 0)

    def _pop_segment(self, background: Samples, min_pause_frames: int) -> Iterator[tuple[Recording, float]]:
        end = self._energies.end
        first = max(self._first_frame, end - _MAX_WORD_FRAMES - 2 * _PAUSE_FRAMES)
        energies = self._energies[first:]
        _, upper = _compute_thresholds(float(np.sort(background)[:_SILENCE_FRAMES].mean()), float(energies.max()))
        is_loud = energies > max(upper, _MIN_STREAM_ENERGY)
        held = slice(max(0, self._first_frame + _HOLD_FRAMES - first))
        is_loud[held] &= energies[held] > self._held_threshold
        loud = first + np.flatnonzero(is_loud)
        if len(loud) and end - loud[-1] > min_pause_frames:
            start = max(first, int(loud[0]) - _PAUSE_FRAMES)
            self._first_frame = int(loud[-1]) + 1 + min_pause_frames // 2  # the pause is shared with the next word
            self._held_threshold = upper
            yield (
                Recording(self._frames[start:].flatten(), SAMPLE_RATE, "the stream"),
                start * FRAME_LENGTH / SAMPLE_RATE,
            )


def _split_frames(samples: Samples) -> Samples:
    return samples[: len(samples) // FRAME_LENGTH * FRAME_LENGTH].reshape(-1, FRAME_LENGTH)


def _compute_energies(frames: Samples) -> Samples:
    """Return each frame's mean magnitude, which is this method's measure of energy."""
    return np.asarray(np.abs(frames) @ _MEAN_WEIGHTS)


def _compute_thresholds(noise: float, peak: float) -> tuple[float, float]:
    """Return the lower and the upper energy threshold, given the energies of the background and the loudest frame."""
    noise = max(noise, _MIN_NOISE_TO_PEAK * peak)
    lower = min(noise + 0.03 * (peak - noise), 4 * noise)
    return lower, 5 * lower
