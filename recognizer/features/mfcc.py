"""Mel-frequency cepstra with spectral subtraction and root compression, for robustness to noise and the channel."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.recording import SAMPLE_RATE
from recognizer.audio.spectrum import FFT_SIZE, create_mel_filterbank
from recognizer.features.analysis import DEFAULT_ANALYSIS
from recognizer.features.base import Frames, Slices
from recognizer.features.cepstra import CepstralFrontEnd, compute_emphasis_gains, convert_to_slices, create_lifter

_OVERSUBTRACTION_FACTOR = 1.5
_SPECTRAL_FLOOR = 0.08
_MIN_NOISE_SAMPLES = SAMPLE_RATE // 10  # of context, required to estimate the noise
_COMPRESSION_EXPONENT = 0.15  # a root in place of the logarithm, which amplifies noise in spectral valleys


@cache
def create_emphasized_filterbank(band_count: int, fft_size: int) -> NDArray[np.float32]:
    return compute_emphasis_gains(0.8, fft_size // 2 + 1)[:, None] * create_mel_filterbank(
        band_count, 80, 7600, fft_size
    )


@cache
def create_dct_basis(band_count: int, cepstrum_count: int) -> NDArray[np.float32]:
    """Return the orthonormal DCT-II basis times `sqrt(band_count / 2)`, shape (band_count, cepstrum_count)."""
    basis = np.cos(np.pi / band_count * np.outer(np.arange(band_count) + 0.5, np.arange(cepstrum_count))).astype(
        np.float32
    )
    basis[:, 0] /= np.sqrt(2)
    return basis


# The default filterbank, whose outputs are part of the `learned` frames.
DEFAULT_BAND_COUNT = DEFAULT_ANALYSIS.bands
DEFAULT_FILTERBANK = create_emphasized_filterbank(DEFAULT_BAND_COUNT, FFT_SIZE)
SLICE_SIZE = DEFAULT_ANALYSIS.cepstra * (1 + DEFAULT_ANALYSIS.deltas) + 1


class Mfcc(CepstralFrontEnd):
    """A frame is the power in each mel band."""

    name = "mfcc"

    def get_weights(self) -> NDArray[np.float32]:
        return create_emphasized_filterbank(self.analysis.bands, self.fft_size)

    def slices(self, frames: Frames, word: slice) -> Slices:
        speech, context = frames[word], np.concatenate([frames[: word.start], frames[word.stop :]])
        if len(context) * self.hop >= _MIN_NOISE_SAMPLES:
            noise_frames = context[
                np.argsort(context.sum(axis=1))[: len(context) * 7 // 10]
            ]  # the louder 30% may be reverberation
            speech = np.maximum(speech - _OVERSUBTRACTION_FACTOR * noise_frames.mean(axis=0), _SPECTRAL_FLOOR * speech)
        compressed, analysis = (speech / (speech.mean() or 1)) ** _COMPRESSION_EXPONENT, self.analysis
        cepstra: Slices = np.matmul(compressed, create_dct_basis(analysis.bands, analysis.cepstra)) * create_lifter(
            analysis.cepstra
        )
        return convert_to_slices(cepstra, compressed.mean(axis=1, dtype=np.float32), analysis)
