"""The fitted models of the second pass, and the first pass's parameters. `training.fit_confidence` fits the models."""

import math
from collections.abc import Mapping
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.errors import RecognizerError
from recognizer.features import load_front_end
from recognizer.features.extraction import get_fingerprint
from recognizer.features.weights import CONFIDENCE_PATH
from recognizer.recognition.costs import Parameters

MAX_DEVIATIONS = 4  # a feature beyond all that the fit has seen counts as no more than this
_MAX_LOG_ODDS = 20.0


class Context(IntEnum):
    """Where a word may be said. The same evidence is worth more where a word is expected."""

    ALONE = 0  # in a recording of one word
    EXPECTED = 1  # in a command
    AMID_SOUND = 2  # at any moment of a stream
    OPENING = 3  # at any moment of a stream, with more words perhaps to follow at once
    CONNECTED = 4  # in a recording of several words


class Perceptron:
    """Standardized inputs, one hidden layer, and log-odds."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], prefix: str) -> None:
        names = "mean", "deviation", "hidden.weight", "hidden.bias", "output.weight", "output.bias"
        self._mean, self._deviation, *self._layers = (arrays[f"{prefix}.{name}"].astype(np.float32) for name in names)

    def compute_log_odds(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """Take one row of features, or many."""
        hidden_weight, hidden_bias, output_weight, output_bias = self._layers
        inputs = np.clip((features - self._mean) / self._deviation, -MAX_DEVIATIONS, MAX_DEVIATIONS)
        log_odds: NDArray[np.float32] = (
            np.maximum(inputs @ hidden_weight + hidden_bias, 0) @ output_weight + output_bias
        )
        return log_odds


class Models(NamedTuple):
    """
    Attributes:
        word: Whether a segment is the word that was hypothesized, with an output for each `Context`.
        filler: Whether unexplained sound is speech by the user, and not the background.
    """

    word: Perceptron
    filler: Perceptron
    parameters: Parameters


@cache
def load_models(path: Path = CONFIDENCE_PATH) -> Models:
    with np.load(path) as file:
        arrays = dict(file)
    if str(arrays["front_end"]) != get_fingerprint(load_front_end("learned")):
        raise RecognizerError(f"{path} was fitted to other weights. Fit it again, or reinstall the package.")
    return Models(Perceptron(arrays, "word"), Perceptron(arrays, "filler"), Parameters(*arrays["parameters"].tolist()))


def convert_to_probability(log_odds: float) -> float:
    """Return a number that is never quite 0 or 1, so that those two thresholds keep their meaning."""
    return 1 / (1 + math.exp(-min(_MAX_LOG_ODDS, max(-_MAX_LOG_ODDS, log_odds))))


def convert_to_threshold(sensitivity: float) -> float:
    return 1 - sensitivity
