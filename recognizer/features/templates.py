"""The template model: phonemes to the slices that the `learned` front end would give for them."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from recognizer.features import learned
from recognizer.features.base import Slices
from recognizer.features.network import EMBEDDING_SIZE, Array
from recognizer.features.phonemes import FEATURE_COUNT, UNKNOWN_NEIGHBOUR, Inventory
from recognizer.features.phonemizer import Pronunciation, get_voice
from recognizer.features.weights import WEIGHTS_PATH, load_weights, normalize_rows

CONTEXT_RADIUS, PHASE_COUNT = 2, 4
LOG_DURATION, FOREGROUND_LOGIT, AGREEMENT = range(EMBEDDING_SIZE, EMBEDDING_SIZE + 3)
MIN_DURATION, MAX_DURATION = 2, 12  # slices for each phoneme
DURATION_SCALE = 1.1  # commands are spoken more slowly than the sentences that the durations were learned from


class TemplateModel:
    """A perceptron that reads a phoneme, two neighbours on each side, and a position inside the phoneme."""

    def __init__(self, weights_path: Path = WEIGHTS_PATH) -> None:
        self._weights = load_weights(weights_path, "template.")
        self._weights["features"][0] = 0  # index 0 is an absent feature
        self.inventory = Inventory(self._weights["feature_names"].tolist())
        self._accents = {name: index for index, name in enumerate(self._weights["accent_names"].tolist())}

    def create_slices(self, pronunciation: Pronunciation, language: str) -> Slices:
        """Return the template of a word whose neighbours are unknown. It has no cues of a voice, and no cepstra."""
        boundary = np.zeros((CONTEXT_RADIUS, FEATURE_COUNT), np.int16)
        boundary[:, 0] = UNKNOWN_NEIGHBOUR
        phonemes = self._weights["features"][np.vstack([boundary, self.inventory.encode(pronunciation), boundary])].sum(
            axis=1
        )
        contexts = sliding_window_view(phonemes, (2 * CONTEXT_RADIUS + 1, phonemes.shape[1])).reshape(
            -1, (2 * CONTEXT_RADIUS + 1) * phonemes.shape[1]
        )
        accent = self._weights["accents"][self._accents.get(get_voice(language), 0)]
        contexts = np.hstack([contexts, np.tile(accent, (len(contexts), 1))])
        log_durations = self.run(contexts, np.full(len(contexts), 0.5))[:, LOG_DURATION]
        durations = np.clip(np.rint(DURATION_SCALE * np.exp(log_durations)), MIN_DURATION, MAX_DURATION).astype(int)
        positions = np.concatenate([(np.arange(duration) + 0.5) / duration for duration in durations])
        outputs = self.run(contexts.repeat(durations, axis=0), positions)
        foreground = 1 / (1 + np.exp(-outputs[:, FOREGROUND_LOGIT] - learned.FOREGROUND_LOGIT_BIAS))
        slices = np.zeros((len(outputs), learned.CEPSTRA.stop), np.float32)
        slices[:, learned.EMBEDDING] = normalize_rows(outputs[:, :EMBEDDING_SIZE]) * np.sqrt(foreground)[:, None]
        slices[:, learned.PAUSE] = np.sqrt(1 - foreground)
        slices[:, learned.AGREEMENT] = outputs[:, AGREEMENT] * learned.CUE_SCALES[0]
        return learned.pad_with_pauses(slices)

    def run(self, contexts: Array, positions: NDArray[np.float64]) -> Array:
        """Return the outputs for rows of embedded contexts and accents, at `positions` from 0 to 1."""
        weights, phases = self._weights, np.cos(np.pi * np.outer(positions, np.arange(PHASE_COUNT)), dtype=np.float32)
        hidden = np.maximum(np.hstack([contexts, phases]) @ weights["first.weight"] + weights["first.bias"], 0)
        hidden += np.maximum(hidden @ weights["second.weight"] + weights["second.bias"], 0)
        outputs: Array = hidden @ weights["output.weight"] + weights["output.bias"]
        return outputs


@cache
def load_template_model() -> TemplateModel:
    return TemplateModel()
