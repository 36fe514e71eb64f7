"""Other template-based recognizers, each as a front end and a distance."""

from collections.abc import Callable
from typing import NamedTuple

import librosa
import numpy as np
from numpy.typing import NDArray

from benchmarks.corpus import LabelledSamples
from benchmarks.peer_process import PeerJob
from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples

type Features = NDArray[np.float32]  # time is axis 1, as in librosa


class Peer(NamedTuple):
    extract_features: Callable[[Samples], Features]  # from a trimmed word
    compute_distances: Callable[[Features, list[Features]], list[float]]  # from a query to each template


def _extract_local_wake_features(samples: Samples) -> Features:
    """local-wake is most accurate with 0.3 s of silence on each side, and needs at least 0.8 s in all."""
    padding = max(round(0.3 * SAMPLE_RATE), (round(0.8 * SAMPLE_RATE) - len(samples)) // 2)
    return PeerJob("local_wake:extract_features", np.pad(samples, padding))()


def _compute_local_wake_distances(query: Features, templates: list[Features]) -> list[float]:
    return PeerJob("local_wake:compute_distances", query, templates)()


def _extract_normalised_mfcc(samples: Samples) -> Features:
    cepstra = librosa.feature.mfcc(y=samples, sr=SAMPLE_RATE, n_mfcc=13, n_fft=512, hop_length=160, n_mels=40)
    return cepstra - cepstra.mean(axis=1, keepdims=True)


def _compute_librosa_distances(query: Features, templates: list[Features]) -> list[float]:
    tables = (librosa.sequence.dtw(query, template, metric="cosine", backtrack=False) for template in templates)
    return [table[-1, -1] / sum(table.shape) for table in tables]


PEERS = {
    "local-wake": Peer(_extract_local_wake_features, _compute_local_wake_distances),
    "librosa": Peer(_extract_normalised_mfcc, _compute_librosa_distances),
}


def trim_to_word(samples: Samples) -> Samples:
    """Cut a recording to its word with our endpoint detector."""
    utterance = find_word(Recording(samples, SAMPLE_RATE, ""), strict=False)
    return utterance.samples[slice(*utterance.word)]


def make_word_ranker(peer: Peer, takes: list[LabelledSamples]) -> Callable[[Samples], list[tuple[float, str]]]:
    """Enroll takes with a peer. The result ranks words for trimmed samples, by the mean of their 2 nearest takes."""
    templates = [peer.extract_features(trim_to_word(take.samples)) for take in takes]
    labels = np.array([take.word for take in takes])

    def rank_words(samples: Samples) -> list[tuple[float, str]]:
        distances = np.array(peer.compute_distances(peer.extract_features(samples), templates))
        return sorted((np.sort(distances[labels == word])[:2].mean(), word) for word in set(labels.tolist()))

    return rank_words
