"""An offline recognizer of spoken words: record a few takes, and it matches new speech by dynamic time warping."""

from recognizer.errors import RecognizerError
lazy import recognizer.dtw as dtw
lazy from recognizer.api import Recognizer
lazy from recognizer.evaluation import evaluate
lazy from recognizer.features.custom import CustomFrontEnd
lazy from recognizer.integrations.control import VoiceControl
lazy from recognizer.library.manifest import Clip
lazy from recognizer.recognition.results import Candidate, Match
lazy from recognizer.retrieval import search

__version__ = "0.3.0"

__all__ = [
    "Candidate",
    "Clip",
    "CustomFrontEnd",
    "Match",
    "Recognizer",
    "RecognizerError",
    "VoiceControl",
    "dtw",
    "evaluate",
    "search",
]
