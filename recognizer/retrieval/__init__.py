"""Search by example: rank the places in long recordings where a word is said."""

from recognizer.retrieval.ranking import Hit, Hits, search

__all__ = ["Hit", "Hits", "search"]
