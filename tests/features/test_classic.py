"""MFCC and LPC, and their building blocks against librosa and SciPy."""

import librosa
import numpy as np
import pytest
import scipy

from recognizer import Recognizer
from recognizer.audio.endpoints import Span, Utterance
from recognizer.audio.spectrum import compute_power_spectra, create_mel_filterbank
from recognizer.dtw.prediction import solve_levinson
from recognizer.errors import NoSpeechError, SettingError
from recognizer.features import cepstra, load_front_end, lpc, mfcc
from recognizer.features.extraction import extract_slices
from tests.sounds import (
    RATE,
    SAMPLES,
    get_test_path,
    list_take_paths,
    make_noise,
    make_silence,
    mix_with_noise,
    read_word,
)

WORD = read_word("cancel")
PAIRINGS = [(features, norm) for features in ("mfcc", "lpc") for norm in ("cosine", "l1", "l2", "linf")]
PAIRINGS.append(("lpc", "itakura"))


def test_mel_spectra_match_librosa():
    # librosa centres a short window in its frame, where ours starts it.
    options = {"n_fft": 512, "win_length": 400, "hop_length": 160, "center": False, "htk": True, "norm": None}
    expected = librosa.feature.melspectrogram(y=np.pad(WORD, 56), sr=RATE, n_mels=32, fmin=80, fmax=7600, **options)
    np.testing.assert_allclose(
        compute_power_spectra(WORD) @ create_mel_filterbank(32, 80, 7600), expected.T, rtol=1e-3, atol=1e-6
    )


def test_cepstra_and_deltas_match_librosa():
    bands = np.random.default_rng(0).random((20, 32))
    np.testing.assert_allclose(
        bands @ mfcc.create_dct_basis(32, 16) / 4, librosa.feature.mfcc(S=bands.T, n_mfcc=16).T, atol=1e-6
    )
    np.testing.assert_allclose(
        cepstra.compute_deltas(bands), librosa.feature.delta(bands, width=5, axis=0)[2:-2], atol=1e-9
    )
    _, response = scipy.signal.freqz([1, -0.8], worN=257, include_nyquist=True)
    np.testing.assert_allclose(cepstra.compute_emphasis_gains(0.8, 257), np.abs(response) ** 2, atol=1e-6)


def test_lpc_frames_are_the_autocorrelations_of_the_emphasised_telephone_band():
    narrow = scipy.signal.lfilter([1, -0.9], 1, scipy.signal.resample(WORD[:6400], 3200))
    frames = librosa.util.frame(narrow, frame_length=200, hop_length=80).T * scipy.signal.get_window("hann", 200)
    expected, actual = librosa.autocorrelate(frames, max_size=13), load_front_end("lpc").stream().feed(WORD[:6400])
    np.testing.assert_allclose(actual / actual[:, 0].max(), expected / expected[:, 0].max(), atol=0.02)


def test_prediction_matches_scipy_and_its_cepstra_match_the_log_spectrum():
    lags = lpc.add_noise_floor(load_front_end("lpc").stream().feed(WORD))
    predictors, _ = solve_levinson(lags)
    np.testing.assert_allclose(
        predictors[:, 1:], [-scipy.linalg.solve_toeplitz(r[:-1], r[1:]) for r in lags], atol=1e-7
    )
    expected = np.fft.irfft(-2 * np.log(np.abs(np.fft.rfft(predictors, 8192))))[:, 1:16]
    np.testing.assert_allclose(lpc.compute_lpc_cepstra(predictors, 16)[:, 1:], expected, atol=1e-6)


def test_prediction_matches_librosa():
    signal = scipy.signal.lfilter([1], [1, -1.2, 0.6], make_noise(2, level=1))
    lags = librosa.autocorrelate(signal, max_size=3)
    np.testing.assert_allclose(solve_levinson(lags[None])[0][0], librosa.lpc(signal, order=2), atol=0.01)


@pytest.mark.parametrize(("features", "norm"), PAIRINGS)
def test_slices_are_invariant_to_gain(features, norm):
    faint, loud = (
        extract_slices(load_front_end(features, norm), Utterance(WORD * g, Span(0, len(WORD)))) for g in (1e-3, 1)
    )
    np.testing.assert_allclose(faint, loud, atol=3e-3)


@pytest.mark.parametrize(("features", "norm"), PAIRINGS)
def test_zeros_and_pure_tones_never_give_nan(features, norm):
    words = Recognizer(features=features, norm=norm)
    words.enroll("cancel", *list_take_paths("cancel"))
    with pytest.raises(NoSpeechError):
        words.recognize(make_silence(1), sample_rate=RATE)
    for samples in (
        np.insert(WORD, 4000, make_silence(0.2)),
        mix_with_noise(0.5, np.sin(np.arange(8000) / 3), 0.5, level=0),
    ):
        match = words.recognize(samples, sample_rate=RATE)
        assert np.isfinite([match.distance, match.confidence]).all()


def test_the_itakura_norm_rule_and_window_recognize_the_samples():
    words = Recognizer(features="lpc", norm="itakura", rule="itakura", window="itakura")
    words.enroll_from(SAMPLES / "enroll")
    is_correct = [words.recognize(get_test_path(word.word)).nearest == word.word for word in words.words()]
    assert sum(is_correct) >= 9


def test_an_incompatible_norm_is_rejected_by_name():
    with pytest.raises(SettingError, match=r"'itakura'.*'mfcc'"):
        Recognizer(features="mfcc", norm="itakura")
