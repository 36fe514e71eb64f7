"""Aggregates trial outcomes into scores: pools the seeds, ranks the choices, and tests each against the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.evaluation.metrics import apply_holm_correction, compute_wilson_interval, run_sign_test
from recognizer.evaluation.results import OpenSet, SceneScore, Score
from recognizer.evaluation.trials import Outcome
from recognizer.vocabulary.settings import Settings

_SIGNIFICANCE_LEVEL = 0.05


class Condition(NamedTuple):
    """The take count and the signal-to-noise ratio of a trial."""

    takes: int | None = None
    snr_db: float | None = None


@dataclass
class Runs:
    """The results of one choice in one condition. Each list has one element for each seed."""

    closed: list[Outcome] = field(default_factory=list)
    open: list[OpenSet] = field(default_factory=list)
    scenes: dict[str, list[SceneScore]] = field(default_factory=dict)

    def count_correct_answers(self) -> NDArray[np.float64]:
        """Count the correct answers for each distinct query, over all seeds."""
        query_indices = np.unique(np.concatenate([run.queries for run in self.closed]), return_inverse=True)[1]
        return np.bincount(query_indices, np.concatenate([run.is_correct for run in self.closed])).astype(np.float64)

    def compute_score(self, settings: Settings, condition: Condition) -> Score:
        runs, correct_counts = self.closed, self.count_correct_answers()
        correct_count, query_count = int(correct_counts.sum()), sum(len(run.is_correct) for run in runs)
        # Repetitions of a query are not independent, so the sample size is the number of distinct queries.
        low, high = compute_wilson_interval(
            round(correct_count / query_count * len(correct_counts)), len(correct_counts)
        )
        return Score(
            settings=settings,
            accuracy=correct_count / query_count,
            low=low,
            high=high,
            queries=query_count,
            errors=query_count - correct_count,
            p_value=1.0,
            differs=False,
            no_path=sum(int((run.takes < 0).sum()) for run in runs),
            pairs=sum(run.pair_count for run in runs),
            no_path_pairs=sum(run.no_path_pair_count for run in runs),
            cells=sum(run.cells for run in runs) / len(runs),
            seconds=sum(run.seconds for run in runs),
            verdict="best",
            takes=condition.takes,
            snr_db=condition.snr_db,
            seeds=len(runs),
            least=min(float(run.is_correct.mean()) for run in runs),
            most=max(float(run.is_correct.mean()) for run in runs),
            open_set=self.open[0].from_runs(self.open) if self.open else None,
            scenes={name: SceneScore.from_runs(scene_runs) for name, scene_runs in self.scenes.items()},
        )


def rank_scores(results: Mapping[Condition, Mapping[Settings, Runs]], base: Settings) -> list[Score]:
    """Rank the choices by their errors in all conditions, and list each condition's scores in that order."""
    tables = [
        {choice: runs.compute_score(choice, condition) for choice, runs in runs_by_choice.items()}
        for condition, runs_by_choice in results.items()
    ]

    def compute_sort_key(choice: Settings) -> tuple[float, ...]:
        """On equal errors, prefer fewer queries with no path, then the current settings, then fewer cells."""
        scores = [table[choice] for table in tables]
        return (
            sum(score.errors for score in scores),
            sum(score.no_path for score in scores),
            choice != base,
            scores[0].cells,
        )

    order = sorted(tables[0], key=compute_sort_key)
    return [
        score
        for table, runs in zip(tables, results.values(), strict=True)
        for score in _test_against_best([table[choice] for choice in order], [runs[choice] for choice in order])
    ]


def _test_against_best(scores: Sequence[Score], runs: Sequence[Runs]) -> list[Score]:
    """Set the p-value and verdict of each score, by a paired test against the first."""
    tested_scores = [best := scores[0]]
    p_values = apply_holm_correction(
        [run_sign_test(runs[0].count_correct_answers(), other.count_correct_answers()) for other in runs[1:]]
    )
    for score, p_value in zip(scores[1:], p_values, strict=True):
        verdict = (
            "no different" if p_value >= _SIGNIFICANCE_LEVEL else "better" if score.errors < best.errors else "worse"
        )
        tested_scores.append(replace(score, p_value=p_value, differs=verdict == "worse", verdict=verdict))
    return tested_scores
