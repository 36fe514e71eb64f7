"""Dynamic time warping: arrays in, costs and paths out. Time is axis 0; a 1-D array is a sequence of numbers."""

from recognizer.dtw.catalogue import STEP_RULES, max_run, step_rule
from recognizer.dtw.norms import NORMS
from recognizer.dtw.rules import Hop, Move, StepRule
from recognizer.dtw.windows import WINDOWS, WINDOWS_WITH_RADIUS
lazy from recognizer.dtw.alignment import Alignment, align, align_matrix, align_templates, count_cells, rigid_distance
lazy from recognizer.dtw.averaging import average
lazy from recognizer.dtw.batch import Neighbours, PackedTemplates, distances, nearest
lazy from recognizer.dtw.subsequences import Matches, Subsequences

__all__ = [
    "NORMS",
    "STEP_RULES",
    "WINDOWS",
    "WINDOWS_WITH_RADIUS",
    "Alignment",
    "Hop",
    "Matches",
    "Move",
    "Neighbours",
    "PackedTemplates",
    "StepRule",
    "Subsequences",
    "align",
    "align_matrix",
    "align_templates",
    "average",
    "count_cells",
    "distances",
    "max_run",
    "nearest",
    "rigid_distance",
    "step_rule",
]
