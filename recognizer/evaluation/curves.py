"""The report's curves: the best choice's accuracy as a function of the radius and of the take count."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from recognizer.errors import CorpusError
from recognizer.evaluation.choices import RADII
from recognizer.evaluation.ranking import Condition, Runs
from recognizer.evaluation.results import Score
from recognizer.evaluation.splits import Fold, create_folds, keep_common_queries
from recognizer.evaluation.trials import Trials
from recognizer.vocabulary.settings import Settings

_TAKE_COUNTS = (1, 2, 3, 5, 10)


def compute_radius_curve(
    trials: Trials, best: Score, runs_by_choice: Iterable[tuple[Settings, Runs]], folds: Sequence[Fold]
) -> dict[int, Score]:
    """Score `best` at each radius. The first runs in `runs_by_choice` were on `folds`, and are reused."""
    outcomes, curve = {choice: runs.closed[0] for choice, runs in runs_by_choice}, {}
    for radius in sorted({*RADII, *(choice.radius for choice in outcomes if choice.radius is not None)}):
        choice = best.settings.apply_changes({"radius": radius})
        outcome = outcomes.get(choice) or trials.run_closed_set(choice, folds)
        curve[radius] = Runs([outcome]).compute_score(choice, Condition(best.takes, best.snr_db))
    return curve


def compute_take_count_curve(trials: Trials, best: Score, split: str, seed: int) -> dict[int, Score]:
    """Score `best` on one set of queries, at each take count that the dataset supports."""
    dataset, folds_by_count = trials.dataset, dict[int, list[Fold]]()
    for take_count in _TAKE_COUNTS:
        with suppress(CorpusError):  # too few takes for this count
            folds = create_folds(dataset, split.replace("leave-one-out", "same-speaker"), take_count, seed)
            query_labels = dataset.labels[np.concatenate([fold.queries for fold in folds])]
            has_enough_takes = max(np.bincount(dataset.labels[fold.templates]).max() for fold in folds) == take_count
            # Require half of the words, so that one word with many takes cannot restrict the queries to itself.
            if has_enough_takes and 2 * len(set(query_labels)) >= len(dataset.words):
                folds_by_count[take_count] = folds
    return {
        take_count: Runs([trials.run_closed_set(best.settings, folds)]).compute_score(
            best.settings, Condition(take_count, best.snr_db)
        )
        for take_count, folds in zip(folds_by_count, keep_common_queries(list(folds_by_count.values())), strict=True)
    }
