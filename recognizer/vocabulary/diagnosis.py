"""What is wrong with a library's takes, and what to do about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from recognizer import dtw
from recognizer.audio.endpoints import find_word
from recognizer.audio.quality import find_faults
from recognizer.audio.recording import Recording
from recognizer.errors import RecognizerError
from recognizer.features.extraction import StoredSlices, extract_slices
from recognizer.library.records import Take, Word, compute_word_key
from recognizer.parallel import Progress, map_catching_errors
from recognizer.vocabulary.index import Index
from recognizer.vocabulary.templates import Distances, Templates, compute_word_distances

RECOMMENDED_TAKE_COUNT = 3
# A take is mislabelled if it is this much nearer to another word than to its own, and passes for that word.
_MISLABELLED_RATIO, _MISLABELLED_CONFIDENCE = 0.8, 0.5
_MAX_RIVAL_RATIO = 1.6  # a take is not examined for that if every other word is this much farther than its own
# It is stray if it is this much farther from its word than the other takes are, and is this unlikely to be that word.
_STRAY_RATIO, _STRAY_CONFIDENCE = 1.6, 0.02
# Two words are alike if the takes of one are hardly farther from the other, or if its only take passes for the other.
_ALIKE_RATIO, _ALIKE_CONFIDENCE = 1.12, 0.95
_MAX_HOMOPHONE_DISTANCE = 0.08  # between a typed take and a take of another word
_TAKES_FOR_SPREAD = 12
_CLEAR_LEAD_RATIO = (
    1.3  # in a large library, a take is not measured if every other word seems this much farther than its own
)


@dataclass(frozen=True)
class Finding:
    """Something that will cost accuracy.

    Attributes:
        kind: clipped, noisy, cut-off, unusable, mislabelled, stray, alike or few-takes.
        take: The take concerned, if it is one.
        other: The other word concerned, if there is one.
    """

    kind: str
    word: str
    take: int | None
    other: str | None
    message: str
    remedy: str


class Judge(NamedTuple):
    """The takes under the default settings, and the probability that some slices are a word, given their distances."""

    learned: Templates
    compute_confidence: Callable[[StoredSlices, int, Distances], float]

    def sample_slices(self, word: int, excluded: int | None) -> list[StoredSlices]:
        return self.learned.get_slices(self.learned.select_columns(word, _TAKES_FOR_SPREAD, excluded=excluded))


class _LeaveOneOut(NamedTuple):
    """A recording of a word, recognized as if it were not enrolled. `column` is its own, if it is."""

    judge: Judge
    slices: StoredSlices
    word: int
    column: int | None
    to_takes: Distances
    to_words: Distances

    @classmethod
    def create(cls, judge: Judge, slices: StoredSlices, word: int, column: int | None = None) -> _LeaveOneOut:
        to_takes = judge.learned.measure_takes(slices, word=word)
        if column is not None:
            to_takes[column] = np.inf
        return cls(judge, slices, word, column, to_takes, judge.learned.reduce_to_words(to_takes[None])[0])

    def compute_confidence(self, word: int) -> float:
        return self.judge.compute_confidence(self.slices, word, self.to_takes)

    def find_true_word(self) -> int | None:
        """Return the other word that this plainly is, if there is one.

        Several takes with one wrong label are each other's nearest, and are also near to the correct takes of their
        word. The farthest takes of both words tell which label is wrong.
        """
        own_distance, (rival, rival_distance) = self.to_words[self.word], self._find_rival()
        if not rival_distance < _MAX_RIVAL_RATIO * own_distance < np.inf:
            return None
        own_far_distance, farthest_take = self._measure_farthest_takes(self.word)
        far_ratio, trial = self._measure_farthest_takes(rival)[0] / own_far_distance, self
        if rival_distance >= _MISLABELLED_RATIO * own_distance:  # it can only be one of several
            if far_ratio >= _MISLABELLED_RATIO:
                return None
            if _LeaveOneOut.create(self.judge, farthest_take, self.word)._find_rival()[1] < rival_distance:
                return None  # that take fits another word better than this one does
            trial = self._replace(to_takes=self.to_takes.copy())
            trial.to_takes[self.judge.learned.get_columns(self.word)] = np.inf
        return rival if far_ratio < 1 and trial.compute_confidence(rival) > _MISLABELLED_CONFIDENCE else None

    def _find_rival(self) -> tuple[int, float]:
        """Return the nearest other word, and its distance."""
        distances = np.where(np.arange(len(self.to_words)) == self.word, np.inf, self.to_words)
        return int(distances.argmin()), float(distances.min())

    def _measure_farthest_takes(self, word: int) -> tuple[np.float64, StoredSlices]:
        """Return the mean distance to the farthest third of a sample of a word's takes, and the farthest of all."""
        settings = self.judge.learned.settings
        takes = self.judge.sample_slices(word, self.column)
        distances = dtw.distances([self.slices], takes, norm=settings.norm, **settings.constraint).ravel()
        return np.sort(distances)[2 * len(takes) // 3 :].mean(), takes[distances.argmax()]

    def is_stray(self) -> bool:
        """Tell whether this would not be taken for its word, and lies far from other takes that agree."""
        if self.compute_confidence(self.word) > _STRAY_CONFIDENCE:
            return False
        settings = self.judge.learned.settings
        others = self.judge.sample_slices(self.word, self.column)
        pairwise_distances = dtw.distances(others, norm=settings.norm, **settings.constraint)
        np.fill_diagonal(pairwise_distances, np.inf)
        spread = (
            np.median(compute_word_distances(pairwise_distances, np.array([len(others)]))) if len(others) > 1 else 0
        )
        return bool(self.to_words[self.word] > _STRAY_RATIO * spread)


def diagnose_library(
    judge: Judge, takes: Sequence[Take], load: Callable[[int], Recording], progress: Progress
) -> list[Finding]:
    """Examine these takes, and their words, against the whole library. The findings come word by word."""
    templates = judge.learned
    takes_by_number = {take.take: take for take in takes}
    word_indices = np.arange(len(templates.words)).repeat(templates.counts)
    columns = np.flatnonzero(
        np.isin(templates.numbers, list(takes_by_number)) & ~templates.negative[word_indices]
    ).tolist()

    def examine_take(column: int) -> tuple[list[Finding], Distances | None]:
        """Also return the take's distance to every word, unless it is no fair sample of its own."""
        take, word = takes_by_number[int(templates.numbers[column])], int(word_indices[column])
        slices = templates.get_slices([column])[0]
        if take.typed:
            return _find_typed_homophone(templates, word, slices), None
        faults = _find_audio_faults(take, load)
        if isinstance(templates, Index):
            estimates = templates.estimate_distances(slices)
            estimates[column] = np.inf
            to_words = compute_word_distances(estimates[None], templates.counts)[0]
            if len(to_words) > 1 and np.delete(to_words, word).min() > _CLEAR_LEAD_RATIO * to_words[word]:
                return faults, to_words
        trial = _LeaveOneOut.create(judge, slices, word, column)
        label_faults = _find_label_faults(take, trial)
        return faults + label_faults, None if label_faults else trial.to_words

    take_findings: list[Finding] = []
    word_findings: dict[Finding, None] = {}  # in order, and a pair of words once
    results = zip(columns, progress(map_catching_errors(examine_take, columns), len(columns), "Checking"), strict=True)
    for word, own in groupby(results, lambda result: int(word_indices[result[0]])):
        samples = []
        for _, result in own:
            if isinstance(result, RecognizerError):
                raise result
            findings, to_words = result
            take_findings += (finding for finding in findings if finding.take is not None)
            word_findings |= dict.fromkeys(finding for finding in findings if finding.take is None)
            samples += [] if to_words is None else [to_words]
        word_findings |= dict.fromkeys(
            _find_similar_word(judge, word, samples) + _check_take_count(templates.words[word])
        )
    return take_findings + sorted(word_findings, key=lambda finding: finding.kind)


def diagnose_recordings(
    words: Sequence[Word], takes: Sequence[Take], load: Callable[[int], Recording], progress: Progress
) -> list[Finding]:
    """Do the part of `diagnose_library` that needs no network: faults of the audio, and too few takes."""
    keys = {compute_word_key(take.word) for take in takes}
    words_by_key = {key: word for word in words if not word.negative and (key := compute_word_key(word.word)) in keys}
    recorded = [take for take in takes if compute_word_key(take.word) in words_by_key and not take.typed]
    findings = [
        finding for take in progress(recorded, len(recorded), "Checking") for finding in _find_audio_faults(take, load)
    ]
    return findings + [finding for word in words_by_key.values() for finding in _check_take_count(word)]


def vet_recording(judge: Judge | None, word: str, recording: Recording) -> list[Finding]:
    """Examine a recording before it becomes a take of a word. With no judge, only its audio is checked."""
    try:
        utterance = find_word(recording)
    except RecognizerError as error:
        return [Finding("unusable", word, None, None, "That cannot be used.", str(error))]
    faults = find_faults(recording, utterance)
    keys = [compute_word_key(known.word) for known in judge.learned.words] if judge else []
    if judge and compute_word_key(word) in keys:
        slices = extract_slices(judge.learned.settings.front_end, utterance)
        if _LeaveOneOut.create(judge, slices, keys.index(compute_word_key(word))).is_stray():
            faults.append(("stray", f"is unlike the other takes of {word!r}", "Say it as you did before."))
    return [Finding(kind, word, None, None, f"That take {symptom}.", remedy) for kind, symptom, remedy in faults]


def _create_finding(take: Take, kind: str, symptom: str, remedy: str, other: str | None = None) -> Finding:
    return Finding(
        kind, take.word, take.take, other, f"Take {take.take} of {take.word!r} ({take.source}) {symptom}.", remedy
    )


def _find_audio_faults(take: Take, load: Callable[[int], Recording]) -> list[Finding]:
    try:
        recording = load(take.take)
        return [_create_finding(take, *fault) for fault in find_faults(recording, find_word(recording))]
    except RecognizerError as error:
        return [_create_finding(take, "unusable", "cannot be used", str(error))]


def _find_label_faults(take: Take, trial: _LeaveOneOut) -> list[Finding]:
    words, remove = trial.judge.learned.words, f"remove it with `recognizer remove --take {take.take}`"
    if (rival := trial.find_true_word()) is not None:
        other, remedy = words[rival].word, f"Listen to it. If it is mislabelled, {remove}."
        return [_create_finding(take, "mislabelled", f"sounds like {other!r}", remedy, other)]
    if words[trial.word].takes >= RECOMMENDED_TAKE_COUNT and trial.is_stray():
        remedy = f"Listen to it. If it is some other sound, {remove}."
        return [_create_finding(take, "stray", "is unlike the word's other takes", remedy)]
    return []


def _find_similar_word(judge: Judge, word: int, samples: list[Distances]) -> list[Finding]:
    """Name the word that this one gets confused with, given the distances from some of its takes to every word."""
    if not samples:
        return []
    templates, typical = judge.learned, np.median(samples, axis=0)
    own, typical[word] = typical[word], np.inf
    other = int(typical.argmin())
    if typical[other] == np.inf:
        return []
    if templates.counts[word] == 1:
        column = int(templates.starts[word])
        is_alike = (
            _LeaveOneOut.create(judge, templates.get_slices([column])[0], word, column).compute_confidence(other)
            > _ALIKE_CONFIDENCE
        )
    else:
        is_alike = typical[other] < _ALIKE_RATIO * own
    return [_create_alike_finding(templates, word, other)] if is_alike else []


def _find_typed_homophone(templates: Templates, word: int, slices: StoredSlices) -> list[Finding]:
    to_takes = templates.measure_takes(slices, word=word)
    to_takes[templates.get_columns(word)] = np.inf
    other = int(templates.starts.searchsorted(to_takes.argmin(), "right")) - 1
    return [_create_alike_finding(templates, word, other)] if to_takes.min() < _MAX_HOMOPHONE_DISTANCE else []


def _create_alike_finding(templates: Templates, word: int, other: int) -> Finding:
    first, second = (templates.words[index].word for index in sorted((word, other)))
    remedy = "Add takes of both, or choose or say one of them in a way that differs more."
    return Finding("alike", first, None, second, f"{first!r} and {second!r} sound too alike.", remedy)


def _check_take_count(word: Word) -> list[Finding]:
    if word.takes >= RECOMMENDED_TAKE_COUNT or word.typed:
        return []
    message = f"{word.word!r} has only {word.takes} take{'s' * (word.takes > 1)}."
    remedy = f"Add {RECOMMENDED_TAKE_COUNT - word.takes} more: three takes make far fewer errors than one."
    return [Finding("few-takes", word.word, None, None, message, remedy)]
