"""The calls of dtaidistance, tslearn, aeon, librosa and dtw-python that `speed_dtw.py` times.

A `radius` is that of our window "band", or None for no window. dtaidistance's `window` is the radius plus 1.
"""

import dtw as dtw_python
import librosa
import numpy as np
from aeon.distances import dtw_pairwise_distance
from dtaidistance import dtw_ndim
from dtaidistance.dtw import distance_fast
from dtaidistance.subsequence.dtw import subsequence_search
from tslearn.metrics import cdist_dtw


def compute_distances(queries: list[np.ndarray], templates: list[np.ndarray]) -> object:
    block = ((0, len(queries)), (len(queries), len(queries) + len(templates)))
    return dtw_ndim.distance_matrix_fast(queries + templates, block=block, compact=True, parallel=False)


def compute_pair_distance(query: np.ndarray, template: np.ndarray, radius: int | None, use_pruning: bool) -> float:
    return distance_fast(query, template, window=radius and radius + 1, use_pruning=use_pruning)


def search_with_dtaidistance(queries: np.ndarray, templates: np.ndarray, radius: int | None, use_lb: bool) -> list[int]:
    options = {"window": radius and radius + 1, "use_c": True}
    searches = (subsequence_search(query, templates, dict(options), use_lb=use_lb, use_c=True) for query in queries)
    return [search.kbest_matches(1)[0].idx for search in searches]


def search_with_tslearn(queries: np.ndarray, templates: np.ndarray, radius: int | None) -> np.ndarray:
    return cdist_dtw(queries, templates, sakoe_chiba_radius=radius).argmin(axis=1)


def search_with_aeon(queries: np.ndarray, templates: np.ndarray, radius: int | None) -> np.ndarray:
    return dtw_pairwise_distance(queries, templates, window=radius and radius / templates.shape[1]).argmin(axis=1)


def align_with_dtaidistance(query: np.ndarray, template: np.ndarray) -> list[tuple[int, int]]:
    return dtw_ndim.warping_path(query, template, use_c=True)


def align_with_librosa(query: np.ndarray, template: np.ndarray) -> np.ndarray:
    return librosa.sequence.dtw(query.T, template.T)[1]


def align_with_dtw_python(query: np.ndarray, template: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    alignment = dtw_python.dtw(query, template, step_pattern="symmetric1")
    return alignment.index1, alignment.index2
