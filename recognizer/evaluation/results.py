"""The result types of `evaluate`."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import reduce
from operator import add
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from recognizer.audio.recording import Recording
from recognizer.evaluation.dataset import Dataset
from recognizer.evaluation.noise import Noise
from recognizer.evaluation.splits import Indices
from recognizer.features.analysis import PARAMETERS
from recognizer.recognition.confidence import convert_to_threshold
from recognizer.vocabulary.settings import Settings

SENSITIVITIES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)


@dataclass(frozen=True, eq=False)
class OpenSet:
    """The confidences of the known and the unknown queries, with half the words enrolled.

    A query whose decision is independent of the library's sensitivity has -inf or inf: a substitution error, one that
    is nearest to a sound to refuse, and one whose nearest word overrides the sensitivity.
    """

    parameter: ClassVar[str] = "sensitivity"  # the setting that `at` takes

    known: NDArray[np.float64]
    unknown: NDArray[np.float64]

    @classmethod
    def from_runs(cls, runs: Sequence[OpenSet]) -> Self:
        return cls(np.concatenate([run.known for run in runs]), np.concatenate([run.unknown for run in runs]))

    def compute_error_rates(self, sensitivity: float) -> tuple[float, float]:
        """Return the false reject rate and the false accept rate at `sensitivity`."""
        threshold = convert_to_threshold(sensitivity)
        return float(np.mean(self.known <= threshold)), float(np.mean(self.unknown > threshold))

    def get_error_rates(self, settings: Settings) -> tuple[float, float]:
        """Return `at` for the value that `settings` have."""
        return self.compute_error_rates(settings.sensitivity)

    def list_values(self, *, dense: bool = False) -> Sequence[float]:
        """Return ascending values of `parameter`: for a table, or if `dense` for a chart."""
        return [step / 100 for step in range(1, 100)] if dense else SENSITIVITIES

    def compute_curve(self) -> list[dict[str, float]]:
        names = self.parameter, "missed", "admitted"
        return [
            dict(zip(names, (value, *self.compute_error_rates(value)), strict=True)) for value in self.list_values()
        ]


class ClassicOpenSet(OpenSet):
    """Distances in place of confidences. A query with no path, or a substitution error, has inf."""

    parameter = "max_distance"

    def compute_error_rates(self, max_distance: float) -> tuple[float, float]:
        limit = min(max_distance, np.finfo(np.float64).max)
        return float(np.mean(self.known > limit)), float(np.mean(self.unknown <= limit))

    def get_error_rates(self, settings: Settings) -> tuple[float, float]:
        return self.compute_error_rates(math.inf if settings.max_distance is None else settings.max_distance)

    def list_values(self, *, dense: bool = False) -> Sequence[float]:
        if (suggested := self.suggest_max_distance()) is None:
            return []
        quantiles = np.quantile(self._sort_distances(), np.linspace(0, 1, 101 if dense else 11)).tolist()
        return sorted({suggested, *map(_round_distance, quantiles)})

    def suggest_max_distance(self) -> float | None:
        """Return the limit that minimizes the sum of the two error rates, or None if no query had a path."""
        if not len(distances := self._sort_distances()):
            return None
        limits = sorted({*map(_round_distance, (distances + np.append(distances[1:], 1.01 * distances[-1])) / 2)})
        return min(limits, key=lambda limit: sum(self.compute_error_rates(limit)))

    def _sort_distances(self) -> NDArray[np.float64]:
        distances = np.unique(np.concatenate([self.known, self.unknown]))
        return distances[distances < math.inf]


def _round_distance(distance: float) -> float:
    return float(f"{distance:.4g}")


@dataclass(frozen=True)
class SceneScore:
    """Counts of a stream's errors on isolated words in a simulated scene, with half the words enrolled.

    Attributes:
        spoken, missed: For each known word, its number of trials, and those without exactly one detection of it.
        wrong: Trials of a known word in which another word was detected.
        unknown, admitted: Trials of a word that is not enrolled, and those of them with any detection.
    """

    spoken: Counter[str]
    missed: Counter[str]
    wrong: int
    unknown: int
    admitted: int

    @classmethod
    def from_runs(cls, runs: Sequence[SceneScore]) -> SceneScore:
        return cls(*(reduce(add, [getattr(run, item.name) for run in runs]) for item in fields(cls)))

    def compute_rates(self) -> dict[str, float]:
        known_count = self.spoken.total()
        missed, admitted = self.missed.total() / known_count, self.admitted / self.unknown
        return {"missed": missed, "wrong": self.wrong / known_count, "admitted": admitted}

    def format_most_missed(self, count: int = 3) -> str:
        """Format the `count` words with the highest false reject rates, as in "stop 4/9, go 1/9"."""
        words = sorted(self.missed, key=lambda word: -self.missed[word] / self.spoken[word])[:count]
        return ", ".join(f"{word} {self.missed[word]}/{self.spoken[word]}" for word in words)


@dataclass(frozen=True)
class Score:
    """The results of one choice of settings in one condition, pooled over all seeds. Rates are from 0 to 1.

    Attributes:
        accuracy, low, high: The fraction of queries that were classified correctly, and its 95% interval.
        p_value: Of a paired test against the best choice, with Holm's correction.
        differs: Whether it is significantly worse than the best, at the 5% level.
        no_path: Queries with no path to any take. They count as errors.
        pairs, no_path_pairs: Pairs of a query and a take that were compared, and those of them with no path.
        cells: The fraction of all cells that lie inside the window.
        seconds: Processor time spent in DTW.
        verdict: "best", "no different" or "worse"; or "better" in this condition, though not in all of them together.
        takes, snr_db: The condition. None means all takes, and no added noise.
        split, seed, noise: The split's name, the first seed, and the file name of the noise if one was given.
        least, most: The minimum and the maximum accuracy over the seeds.
    """

    settings: Settings
    accuracy: float
    low: float
    high: float
    queries: int
    errors: int
    p_value: float
    differs: bool
    no_path: int
    pairs: int
    no_path_pairs: int
    cells: float
    seconds: float
    verdict: str
    takes: int | None
    snr_db: float | None
    seeds: int
    least: float
    most: float
    split: str = ""
    seed: int = 0
    noise: str | None = None
    open_set: OpenSet | None = field(default=None, repr=False)
    scenes: Mapping[str, SceneScore] = field(default_factory=dict, repr=False, hash=False)

    def as_dict(self) -> dict[str, Any]:
        """Return one flat record, as `--json` and `--csv` print it."""
        record = self.settings.as_dict() | {item.name: getattr(self, item.name) for item in fields(self)[1:-2]}
        if self.open_set:
            record["missed"], record["admitted"] = self.open_set.get_error_rates(self.settings)
        if isinstance(self.open_set, ClassicOpenSet):
            record["suggested_max_distance"] = self.open_set.suggest_max_distance()
        for name, scene in self.scenes.items():
            record |= {f"{name}_{measure}": share for measure, share in scene.compute_rates().items()}
        return record

    def format_condition(self) -> dict[str, str]:
        """Format the take count and the signal-to-noise ratio as table cells."""
        return {"takes": str(self.takes or "all"), "SNR": "clean" if self.snr_db is None else f"{self.snr_db:g} dB"}


@dataclass(frozen=True)
class Mistake:
    """A misclassified query and its nearest take, as indices into the dataset."""

    query: int
    take: int | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The scores, and the best choice's answers in detail: those of the first condition and the first seed.

    Attributes:
        scores: For each condition in turn, one for each choice. The choice with the fewest errors in all comes first.
        by_radius, by_takes: The best choice's scores at other radii and take counts, if `curves` was set.
        skipped: How many files were hidden, not audio, or unlabelled.
    """

    scores: tuple[Score, ...]
    split: str
    dataset: Dataset = field(repr=False)
    noise: Noise | None = field(repr=False)
    queries: Indices = field(repr=False)
    nearest_takes: Indices = field(repr=False)  # -1 where there was no path
    by_radius: dict[int, Score] = field(repr=False)
    by_takes: dict[int, Score] = field(repr=False)
    skipped: int = 0

    @property
    def best(self) -> Score:
        return self.scores[0]

    def list_swept_conditions(self) -> list[str]:
        """Return the keys of `Score.format_condition` whose values differ between the scores."""
        return [
            name
            for name in self.best.format_condition()
            if len({score.format_condition()[name] for score in self.scores}) > 1
        ]

    def format_settings(self) -> list[str]:
        """Return lines of `name=value` with every setting in force that `Settings.format_columns` does not show."""
        best, records = self.best, [score.as_dict() for score in self.scores]

        def format_line(title: str, rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> str:
            values = {
                name: dict.fromkeys(_format_value(name, row[name]) for row in rows) for name in names if name in rows[0]
            }
            return " ".join([f"{title}:", *(f"{name}={','.join(texts)}" for name, texts in values.items())])

        front_ends = {
            score.settings.format_columns()["features"] + " (itakura)" * (score.settings.norm == "itakura"): record
            for score, record in zip(self.scores, records, strict=True)
            if record.keys() & PARAMETERS
        }
        has_noise = best.noise or any(score.snr_db is not None for score in self.scores)
        return [
            format_line("Trial", records, ["split", "takes", "snr_db", *["noise"] * bool(has_noise), "seed", "seeds"]),
            format_line("Decision", records, ["classic", "sensitivity", "neighbours", "max_distance"]),
            *(format_line(name, [record], PARAMETERS) for name, record in front_ends.items()),
        ]

    def load_query(self, index: int) -> Recording:
        recording = self.dataset.items[index].load()
        return self.noise.add_to(recording) if self.noise else recording

    def count_confusions(self) -> Counter[tuple[str, str | None]]:
        """Count each pair of spoken word and recognized word. None means that there was no path."""
        return Counter(
            (self.get_word(query), self.get_word(take) if take >= 0 else None) for query, take in self._list_answers()
        )

    def list_mistakes(self) -> list[Mistake]:
        """List the errors: one of each confusion in order of frequency, then the second of each, and so on."""
        counts, occurrence_counts, sort_keys = self.count_confusions(), Counter[object](), []
        for query, take in self._list_answers():
            pair = self.get_word(query), self.get_word(take) if take >= 0 else None
            if pair[0] != pair[1]:
                sort_keys.append((occurrence_counts[pair], -counts[pair], query, take))
                occurrence_counts[pair] += 1
        return [Mistake(query, take if take >= 0 else None) for *_, query, take in sorted(sort_keys)]

    def get_word(self, index: int) -> str:
        return self.dataset.words[int(self.dataset.labels[index])]

    def _list_answers(self) -> list[tuple[int, int]]:
        return list(zip(self.queries.tolist(), self.nearest_takes.tolist(), strict=True))


def _format_value(name: str, value: object) -> str:
    if value is None:
        return {"takes": "all", "snr_db": "clean", "noise": "pink"}.get(name, "none")
    return f"{value:g}" if isinstance(value, float) else str(value)
