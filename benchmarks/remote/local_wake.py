"""local-wake: neural speech embeddings, compared by DTW. Time is axis 1 of its features."""

import importlib.util
import sys

import numpy as np

# Its package's `__init__` imports PyTorch for the recorder, so register the package without running that.
sys.modules["lwake"] = importlib.util.module_from_spec(importlib.util.find_spec("lwake"))
_features = importlib.import_module("lwake.features")


def extract_features(samples: np.ndarray) -> np.ndarray:
    return _features.extract_embedding_features(y=samples)


def compute_distances(query: np.ndarray, templates: list[np.ndarray]) -> list[float]:
    return [_features.dtw_cosine_normalized_distance(query, template) for template in templates]


def find_nearest_templates(recordings: list[np.ndarray], templates: list[np.ndarray]) -> list[int]:
    return [int(np.argmin(compute_distances(extract_features(samples), templates))) for samples in recordings]
