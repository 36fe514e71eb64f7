"""Measure accuracy and DTW time across constraints, norms and features, and error rates in simulated scenes."""

from recognizer.evaluation.results import Evaluation, SceneScore, Score
from recognizer.evaluation.sweep import evaluate

__all__ = ["Evaluation", "SceneScore", "Score", "evaluate"]
