"""The default front end: frames from a network that was trained to ignore the voice and the room.

Whatever a library's own front end, these frames are what the decoder searches and what the confidence reads.
docs/model-card.md describes the network.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.audio.spectrum import compute_power_spectra
from recognizer.features import mfcc, network
from recognizer.features.base import VECTOR_NORMS, Framer, Frames, Slices
from recognizer.features.network import BAND_COUNT, EMBEDDING_SIZE, SPECTRAL_SIZE, Array, NetworkStream
from recognizer.features.weights import WEIGHTS_PATH, compute_checksum, load_weights, normalize_rows

FRAME_S = network.SLICE_HOP / SAMPLE_RATE

# Frames and slices begin alike. `SOUND` has length 1: a phonetic embedding, and a value that is 1 in a pause.
SOUND, EMBEDDING, PAUSE = slice(0, EMBEDDING_SIZE + 1), slice(0, EMBEDDING_SIZE), EMBEDDING_SIZE
# The cosine that a take of the same word is expected to have; the inverse temperature of cosines; the cosine at which a
# template is as likely as any speech; a probability; octaves; and bels.
AGREEMENT, CONCENTRATION, FILLER, VOICING, PITCH, LEVEL = range(SOUND.stop, SOUND.stop + 6)
CUES = slice(AGREEMENT, LEVEL + 1)
# A frame goes on with two frames of `mfcc`. A slice goes on with the pitch relative to the word's mean, the time since
# a click, and cepstra.
MEL_BANDS = slice(CUES.stop, None)
TONE, RHYTHM, CEPSTRA = CUES.stop, CUES.stop + 1, slice(CUES.stop + 2, CUES.stop + 2 + mfcc.SLICE_SIZE)

# A slice has the cues at this scale, for the confidence to read. They hardly count in its distances.
CUE_SCALES = np.array([0.02, 0.001, 0.02, 0.02, 0.02, 0.01], np.float32)
TONE_WEIGHT, TONE_OCTAVES = 0.4, 0.2  # a larger pitch difference counts little more, since it is often an error
CEPSTRA_WEIGHT = 0.35  # cepstra keep fine detail, which helps when one voice both enrolls and speaks
FOREGROUND_LOGIT_BIAS = 1.0  # losing a faint sound costs more than keeping a little background
MAX_CLICK_SLICES = 12  # nearly every word has more slices of sound

_STEADY_FRAMES = 2 * (network.PAST_SLICES + network.FUTURE_SLICES)  # of 10 ms: the network's receptive field
_BACKGROUND_LAG_FRAMES = 50
# Of a frame's bands to the background's. The estimate decays slowly after a word, and would hide a quieter one.
_MIN_STEADY_RATIO, _MAX_STEADY_RATIO = 0.4, 1.8


def get_foreground(frames: Frames) -> Array:
    """Return the probability that each frame or slice is of the nearest sound, and not a pause or the background."""
    return 1 - frames[:, PAUSE] ** 2


def count_pause_lengths(foreground: Array) -> NDArray[np.int64]:
    """Return how many frames a pause has lasted at each frame, or 0 outside a pause."""
    numbers = np.arange(1, len(foreground) + 1)
    return numbers - np.maximum.accumulate(numbers * (foreground >= foreground.max() / 2))


def trim_to_foreground(slices: NDArray[np.floating]) -> Slices:
    """Return a take from its first sound to its last. A click keeps a slice on each side."""
    foreground = get_foreground(slices := slices.astype(np.float32))
    first, last = np.flatnonzero(foreground >= foreground.max() / 2)[[0, -1]].tolist()
    margin = last - first < 2
    return slices[max(0, first - margin) : last + 1 + margin]


def pad_with_pauses(slices: Slices) -> Slices:
    """Add a slice of silence at each end, so that it does not matter how tightly either of two words was trimmed."""
    padded = np.zeros((len(slices) + 2, slices.shape[1]), np.float32)
    padded[1:-1] = slices
    padded[[0, -1], PAUSE], padded[[0, -1], LEVEL] = 1, -3 * CUE_SCALES[-1]
    return padded


class Learned:
    """The network's outputs and the values of `mfcc`, each 20 ms."""

    name = "learned"
    hop = network.SLICE_HOP
    look_ahead = network.LOOK_AHEAD
    norms = VECTOR_NORMS

    def __init__(self, weights_path: Path = WEIGHTS_PATH) -> None:
        self._weights = load_weights(weights_path)
        self.fingerprint = f"learned-{compute_checksum(self._weights.values())}"

    def stream(self) -> LearnedStream:
        return LearnedStream(NetworkStream(self._weights))

    def slices(self, frames: Frames, word: slice) -> Slices:
        word_frames, bands = frames[word], frames[:, MEL_BANDS].reshape(-1, mfcc.DEFAULT_BAND_COUNT)
        slices, foreground = np.empty((len(word_frames), CEPSTRA.stop), np.float32), get_foreground(word_frames)
        slices[:, :TONE], amplitudes = word_frames[:, :TONE], np.sqrt(foreground + 1e-6)[:, None]
        slices[:, LEVEL] = np.maximum(slices[:, LEVEL] - slices[:, LEVEL].max(), -4)
        slices[:, CUES] *= CUE_SCALES
        voicing = word_frames[:, VOICING]
        tone = word_frames[:, PITCH] - voicing @ word_frames[:, PITCH] / (voicing.sum() + 1e-6)
        slices[:, TONE] = TONE_WEIGHT * voicing * np.tanh(tone / TONE_OCTAVES)
        slices[:, RHYTHM] = _compute_rhythm(foreground)
        slices[:, CEPSTRA] = mfcc.Mfcc().slices(bands, slice(2 * word.start, 2 * word.stop)) * (
            CEPSTRA_WEIGHT * amplitudes
        )
        return pad_with_pauses(slices)


class LearnedStream:
    """Runs the network, except while a room has been quiet and steady for longer than the network remembers."""

    def __init__(self, outputs: NetworkStream) -> None:
        self._spectra, self._outputs = Framer(_analyze_samples), outputs
        self._pending = np.empty((0, 1 + mfcc.DEFAULT_BAND_COUNT), np.float32)  # until the network has its look-ahead
        self._background = np.full(BAND_COUNT, 1e-20, np.float32)
        self._steady_frames = 0
        self._latest = np.empty((0, SOUND.stop), np.float32)

    def feed(self, samples: Samples) -> Frames:
        spectra = self._spectra.feed(samples)
        if self._is_steady(spectra[:, :BAND_COUNT]) and len(spectra) % 2 == 0:
            return self._latest[-1:].repeat(len(spectra) // 2, axis=0)
        outputs = self._outputs.feed(spectra[:, :SPECTRAL_SIZE])
        pending = np.concatenate([self._pending, spectra[:, SPECTRAL_SIZE:]])
        pairs, self._pending = pending[: 2 * len(outputs)], pending[2 * len(outputs) :]
        self._latest = _assemble_frames(outputs, pairs[:, 0], pairs[:, 1:])
        return self._latest

    def _is_steady(self, bands: Array) -> bool:
        if not len(bands):
            return False
        ratio = np.dot(bands + 1e-20, np.reciprocal(self._background)).max() / BAND_COUNT
        is_unchanged = _MIN_STEADY_RATIO < ratio < _MAX_STEADY_RATIO
        mean = np.add.reduce(bands) / len(bands) + 1e-20
        self._background += min(1, len(bands) / _BACKGROUND_LAG_FRAMES) * (mean - self._background)
        self._steady_frames = self._steady_frames + len(bands) if is_unchanged else 0
        return (
            self._steady_frames > _STEADY_FRAMES and len(self._latest) > 0 and bool(self._latest[:, PAUSE].min() > 0.9)
        )


def _compute_rhythm(foreground: Array) -> Array | float:
    """Make the pauses between clicks count, by a value that grows through each. The clicks alone are too short."""
    if (brevity := 1 - float(foreground.sum()) / MAX_CLICK_SLICES) <= 0:
        return 0.0
    is_sound = foreground >= foreground.max() / 2
    is_inside = np.logical_or.accumulate(is_sound) & np.logical_or.accumulate(is_sound[::-1])[::-1]
    return np.array(brevity * is_inside * np.minimum(count_pause_lengths(foreground), MAX_CLICK_SLICES) / 3, np.float32)


def _analyze_samples(samples: Samples) -> Frames:
    """Return the network's spectral frames, then their power, then the frames of `mfcc`."""
    power = compute_power_spectra(samples)
    frames = network.compute_spectral_frames(power)
    total = np.add.reduce(frames[:, :BAND_COUNT], axis=1, keepdims=True)
    return np.concatenate([frames, total, np.dot(power, mfcc.DEFAULT_FILTERBANK)], axis=1)


_SIGMOID_OUTPUTS = [network.FOREGROUND, network.VOICING, network.CONCENTRATION]
_SIGMOID_BIASES = np.array([FOREGROUND_LOGIT_BIAS, 0, 0], np.float32)


def _assemble_frames(outputs: Array, powers: Array, bands: Array) -> Frames:
    frames = np.empty((len(outputs), MEL_BANDS.start + 2 * mfcc.DEFAULT_BAND_COUNT), np.float32)
    foreground, voicing, concentration = (0.5 + 0.5 * np.tanh((outputs[:, _SIGMOID_OUTPUTS] + _SIGMOID_BIASES) / 2)).T
    frames[:, EMBEDDING] = normalize_rows(outputs[:, EMBEDDING]) * np.sqrt(foreground)[:, None]
    frames[:, PAUSE], frames[:, VOICING] = np.sqrt(1 - foreground), voicing
    frames[:, AGREEMENT], frames[:, FILLER] = outputs[:, network.AGREEMENT], outputs[:, network.FILLER]
    frames[:, CONCENTRATION] = network.MAX_CONCENTRATION * concentration + 0.5
    logits = outputs[:, network.PITCH_LOGITS]
    odds = np.exp(2 * (logits - logits.max(axis=1, keepdims=True)))  # squared, so that another octave has little weight
    frames[:, PITCH] = np.dot(odds, network.PITCH_OCTAVES) / np.add.reduce(odds, axis=1)
    frames[:, LEVEL] = np.log10(powers[::2] + powers[1::2] + 1e-20)
    frames[:, MEL_BANDS] = bands.reshape(len(frames), 2 * mfcc.DEFAULT_BAND_COUNT)
    return frames
