"""Sentence templates: their compilation to expressions of a grammar, and the analysis of those."""
