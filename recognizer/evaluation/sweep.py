"""`evaluate`: measure several settings on labelled recordings, and rank them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from recognizer.api import Recognizer
from recognizer.audio.decode import File, read_recording
from recognizer.audio.recording import Recording
from recognizer.dtw import StepRule
from recognizer.errors import SettingError
from recognizer.evaluation.choices import DEFAULT_CONSTRAINTS, list_choices, list_constraints
from recognizer.evaluation.curves import compute_radius_curve, compute_take_count_curve
from recognizer.evaluation.dataset import Dataset, Source, list_items
from recognizer.evaluation.noise import Noise
from recognizer.evaluation.ranking import Condition, Runs, rank_scores
from recognizer.evaluation.results import Evaluation
from recognizer.evaluation.scenes import parse_scene_names
from recognizer.evaluation.splits import (
    DEFAULT_TAKES,
    SPLITS,
    Fold,
    create_folds,
    create_open_set_folds,
    keep_common_queries,
)
from recognizer.evaluation.trials import Trials
from recognizer.features import load_front_end
from recognizer.features.base import FrontEnd
from recognizer.parallel import Pool, Progress, ignore_progress, open_pool
from recognizer.recognition.classic import check_stream_settings
from recognizer.vocabulary.settings import Settings

MAX_SEEDS = 100


def evaluate(
    corpus: Source,
    *,
    pattern: str | None = None,
    split: str | None = None,
    takes: int | Iterable[int] | None = None,
    test: Source | None = None,
    features: str | FrontEnd | Iterable[str | FrontEnd] = (),
    rules: str | StepRule | Iterable[str | StepRule] = (),
    windows: str | Iterable[str] = (),
    radii: int | Iterable[int] = (),
    norms: str | Iterable[str] = (),
    classic: bool | None = None,
    neighbours: int | Iterable[int] = (),
    max_distance: float | None = None,
    base: Settings | None = None,
    snr_db: float | Iterable[float | None] | None = None,
    noise: File | None = None,
    open_set: bool = False,
    scenes: str | Iterable[str] = (),
    curves: bool = False,
    seed: int = 0,
    seeds: int = 1,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
    **analysis: float | Iterable[float],
) -> Evaluation:
    """Compare settings on labelled recordings. See docs/evaluation.md.

    Args:
        corpus: A directory, a manifest, a list of clips, or a `Recognizer` for its own takes.
        pattern: Labels files by their names, such as "{word}_{speaker}_{take}.wav".
        split: "leave-one-out", "same-speaker" or "other-speakers". By default the first, or with `takes` the second.
        takes: The number of takes to enroll for each word. Several numbers are measured on the same queries.
        test: The queries, with all of `corpus` enrolled.
        features, rules, windows, radii, norms: Every combination is measured. With no rule, window or radius,
            `DEFAULT_CONSTRAINTS` are, except with `classic`, `analysis`, `scenes`, or several `takes` or `snr_db`.
        analysis: Settings of `mfcc` and `lpc` to combine with those, such as `cepstra=[8, 13]`.
        classic, max_distance: As `Recognizer` takes them. They apply to every combination.
        neighbours: With `classic`, the numbers of voting takes to combine.
        base: The values of unspecified settings. By default the recognizer's settings, or those of a new library.
        snr_db, noise: Mix the queries with this recording, or pink noise, at each ratio. None means no noise.
        open_set: Also measure the false reject and false accept rates, with half the words enrolled.
        scenes: Also stream known and unknown words in these simulated scenes, or in "all".
        curves: Also measure the best choice with other radii and numbers of takes, for the report.
        seed, seeds: The first seed for the choice of takes, the noise and the scenes, and how many to repeat with.
        scheduler: The address of a Dask scheduler to run on.
    """
    take_counts = _convert_to_list(takes)
    snrs_db = _convert_to_list(snr_db) or [None]
    scenes = parse_scene_names(_convert_to_list(scenes))
    split = _validate_split(split, take_counts, test)
    take_counts = take_counts or [DEFAULT_TAKES if split == "same-speaker" else None]
    base = base or (corpus.settings if isinstance(corpus, Recognizer) else Settings())
    base = base.apply_changes({"classic": classic, "max_distance": max_distance})
    if base.classic and scenes:
        check_stream_settings(base)
    swept_parameters = {name: values for name, given in analysis.items() if (values := _convert_to_list(given))}
    constraint_lists = [_convert_to_list(values) for values in (rules, windows, radii)]
    has_explicit_sweep = (
        base.classic or any(constraint_lists) or swept_parameters or scenes or len(take_counts) > 1 or len(snrs_db) > 1
    )
    constraints: Sequence[dict[str, Any]] = (
        list_constraints(base, *constraint_lists) if has_explicit_sweep else DEFAULT_CONSTRAINTS
    )
    constraints = [
        {**each, "neighbours": count} for each in constraints for count in _convert_to_list(neighbours) or [None]
    ]
    choices = list_choices(base, _convert_to_list(features), _convert_to_list(norms), swept_parameters, constraints)
    noise_recording = _load_noise(noise, snrs_db, scenes)
    plan = _Plan(
        choices,
        base,
        split,
        take_counts,
        snrs_db,
        noise_recording,
        _validate_seeds(seed, seeds),
        open_set,
        scenes,
        curves,
    )

    needs_confidence = (open_set or bool(scenes)) and not base.classic
    items, skipped = list_items(corpus, pattern)
    items += [] if test is None else [item._replace(is_test=True) for item in list_items(test, pattern)[0]]
    items = [item for item in items if not item.negative or (needs_confidence and not item.is_test)]
    with open_pool(scheduler) as pool:
        front_ends = [choice.front_end for choice in choices] + (
            [load_front_end("learned")] if needs_confidence else []
        )
        dataset = Dataset(items, front_ends, progress, keep_frames=plan.keeps_frames and None in snrs_db)
        return replace(plan.run(dataset, pool, progress), skipped=skipped)


@dataclass(frozen=True)
class _Plan:
    """The arguments of a sweep, validated before any recording is read."""

    choices: Sequence[Settings]
    base: Settings
    split: str
    take_counts: Sequence[int | None]
    snrs_db: Sequence[float | None]
    noise: Recording | None
    seeds: range
    open_set: bool
    scenes: Sequence[str]
    curves: bool

    @property
    def keeps_frames(self) -> bool:
        return self.open_set and not self.base.classic

    def run(self, dataset: Dataset, pool: Pool, progress: Progress) -> Evaluation:
        conditions = [Condition(take_count, snr_db) for snr_db, take_count in product(self.snrs_db, self.take_counts)]
        results = {condition: {choice: Runs() for choice in self.choices} for condition in conditions}
        first_run: tuple[Trials, list[Fold], Noise | None] | None = None  # its answers are reported in detail
        for snr_db, seed in product(self.snrs_db, self.seeds):
            folds_by_count = keep_common_queries(
                [create_folds(dataset, self.split, take_count, seed) for take_count in self.take_counts]
            )
            noise = None if snr_db is None else Noise(snr_db, self.noise, seed)
            queries = dataset.extract_noisy_features(noise, keep_frames=self.keeps_frames) if noise else dataset.takes
            trials = Trials(dataset, queries, pool, progress)
            first_run = first_run or (trials, folds_by_count[0], noise)
            for take_count, folds in zip(self.take_counts, folds_by_count, strict=True):
                open_set_folds = (
                    create_open_set_folds(dataset, self.split, take_count, seed) if self.open_set or self.scenes else []
                )
                for choice, runs in results[Condition(take_count, snr_db)].items():
                    runs.closed.append(trials.run_closed_set(choice, folds))
                    runs.open += [trials.run_open_set(choice, open_set_folds)] if self.open_set else []
                    for name in self.scenes:
                        runs.scenes.setdefault(name, []).append(
                            trials.run_scene(choice, open_set_folds, name, self.noise, seed)
                        )
        assert first_run
        scores = rank_scores(results, self.base)
        runs_by_choice = results[conditions[0]]
        trials, folds, noise = first_run
        noise_name = Path(self.noise.source).name if self.noise else None
        scores = [replace(score, split=self.split, seed=self.seeds[0], noise=noise_name) for score in scores]
        best, outcome = scores[0], runs_by_choice[scores[0].settings].closed[0]
        radius_curve = compute_radius_curve(trials, best, runs_by_choice.items(), folds) if self.curves else {}
        takes_curve = (
            compute_take_count_curve(trials, best, self.split, self.seeds[0])
            if self.curves and len(self.take_counts) == 1
            else {}
        )
        return Evaluation(
            tuple(scores),
            self._format_split(),
            dataset,
            noise,
            outcome.queries,
            outcome.takes,
            radius_curve,
            takes_curve,
        )

    def _format_split(self) -> str:
        counts = " or ".join(map(str, self.take_counts))
        takes = "" if counts == "None" else f", {counts} take{'s' * (counts != '1')} a word"
        return self.split + takes + f", {len(self.seeds)} seeds" * (len(self.seeds) > 1)


def _convert_to_list(values: Any) -> list[Any]:
    """Convert None, one value or an iterable to a list with no duplicates."""
    if isinstance(values, str | StepRule) or not isinstance(values, Iterable):
        return [] if values is None else [values]
    return list(dict.fromkeys(values))


def _validate_split(split: str | None, take_counts: Sequence[int], test: Source | None) -> str:
    if split is not None and split not in SPLITS:
        raise SettingError(f"There is no split {split!r}. Choose from {', '.join(SPLITS)}, or give a test set.")
    for take_count in take_counts:
        if not isinstance(take_count, Integral) or take_count < 1:
            raise SettingError(f"takes is {take_count!r}. Give an integer of at least 1.")
        if split == "leave-one-out":
            raise SettingError(f"takes={take_count} conflicts with split={split!r}. Omit one, or use 'same-speaker'.")
    if test is not None and split:
        raise SettingError(f"split={split!r} conflicts with test, which defines its own split. Omit one of them.")
    return "test" if test is not None else split or ("same-speaker" if take_counts else "leave-one-out")


def _validate_seeds(first: int, count: int) -> range:
    if first < 0:
        raise SettingError(f"seed is {first}. Give an integer of at least 0.")
    if not isinstance(count, Integral) or not 1 <= count <= MAX_SEEDS:
        raise SettingError(f"seeds is {count!r}. Give an integer from 1 to {MAX_SEEDS}.")
    return range(first, first + count)


def _load_noise(noise: File | None, snrs_db: Sequence[float | None], scenes: Sequence[str]) -> Recording | None:
    finite_snrs = [snr_db for snr_db in snrs_db if snr_db is not None]
    if finite_snrs and scenes:
        raise SettingError(
            f"snr_db={finite_snrs} conflicts with scenes, which set their own SNR. Omit --snr or --scenes."
        )
    if noise is not None and scenes and "talk" not in scenes:
        raise SettingError(
            f"noise is used only by the scene 'talk', but scenes={list(scenes)}. Add 'talk', or omit noise."
        )
    for snr_db in finite_snrs:
        if not (isinstance(snr_db, Real) and -40 <= snr_db <= 100):
            raise SettingError(f"snr_db is {snr_db!r}. Give a signal-to-noise ratio from -40 to 100 dB.")
    if noise is not None and not finite_snrs and not scenes:
        raise SettingError("noise requires snr_db. Give a signal-to-noise ratio from -40 to 100 dB, such as --snr 10.")
    return None if noise is None else read_recording(noise)
