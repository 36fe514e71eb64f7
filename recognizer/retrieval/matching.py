"""Subsequence DTW of a word's examples against frames, and the peaks of its score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from recognizer.dtw.one_pass import Graph, Penalties, TokenPasser
from recognizer.features.base import Frames
from recognizer.features.learned import trim_to_foreground
from recognizer.recognition.costs import Costs, FrameCosts, Parameters, compute_costs, create_state_matrix

PEAK_RADIUS_FRAMES = 5
_MAX_COST_CELLS = 2**18  # frames times states at once, which then stay in the processor's cache
# The decoder waits in a pause almost for free. With no confidence to refuse it, a hit would join halves of two words.
_WAIT_PENALTY = 0.8


class Peak(NamedTuple):
    """A match in the frames start:stop. Its distance is 0 for an example itself, and 1 for unrelated speech."""

    distance: float
    start: int
    stop: int


class Matcher:
    """Never changes once made. Its graph has an arc for each example, from the root to a node where paths end."""

    def __init__(self, examples: Sequence[Frames], parameters: Parameters) -> None:
        templates = [*map(trim_to_foreground, examples)]
        self._parameters, self._states = parameters, create_state_matrix(templates, [False] * len(templates))
        lengths, count = np.array([*map(len, templates)]), len(templates)
        columns, no_links = np.cumsum(lengths) - lengths, np.empty(0, np.int64)
        self.max_length = int(lengths.max())
        self._graph = Graph(
            np.array([0, count, count]),
            np.ones(count, np.int64),
            np.zeros(count, np.float32),
            columns,
            lengths,
            np.zeros(count, np.int64),
            no_links,
            no_links,
            np.empty(0, np.float32),
            no_links,
            np.array([True, False]),
            1,
        )
        self._scales: Costs | float = 1.0
        gains = np.array(
            [
                max(1, -self._compute_relative_costs(group).states[:, column:].trace())
                for group, column in zip(templates, columns, strict=True)
            ]
        )
        self._gain = float(gains.mean())
        self._scales = np.repeat(self._gain / gains, lengths).astype(np.float32)  # so that every example earns the same

    def _compute_relative_costs(self, frames: Frames) -> FrameCosts:
        """Measure the costs against silence or filler, whichever fits each frame better."""
        states, silence, filler = compute_costs(frames, self._states, self._parameters)
        baseline = np.minimum(silence, filler)
        states -= baseline[:, None]
        states *= self._scales
        return FrameCosts(states, silence - baseline, filler - baseline)

    def find_peaks(self, frames: NDArray[np.floating], first_frame: int, limit: int) -> list[Peak]:
        """Return the best `limit` matches that no other betters within `PEAK_RADIUS_FRAMES` of its end."""
        parameters, step = self._parameters, max(64, _MAX_COST_CELLS // self._states.shape[1])
        penalties = Penalties(parameters.stay, _WAIT_PENALTY, parameters.skip, parameters.double_skip, 0, np.inf)
        passer, results = TokenPasser(self._graph, penalties, 0, first_frame), []
        for first in range(0, len(frames), step):
            passer.set_horizon(2**62)
            results.append(
                passer.advance(*self._compute_relative_costs(frames[first : first + step].astype(np.float32)))
            )
        if not results:
            return []
        costs, starts = map(np.concatenate, zip(*results, strict=True))
        nearby = sliding_window_view(
            np.pad(costs, PEAK_RADIUS_FRAMES, constant_values=np.inf), 2 * PEAK_RADIUS_FRAMES + 1
        )
        ends = np.flatnonzero((costs == nearby.min(axis=1)) & np.isfinite(costs))
        ends = ends[costs[ends].argsort(kind="stable")[:limit]]
        peaks = (1 + costs[ends] / self._gain).tolist(), starts[ends].tolist(), (first_frame + ends + 1).tolist()
        return [*map(Peak, *peaks, strict=True)]
