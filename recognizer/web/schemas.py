"""The shapes of the JSON that goes in and out, where the package's own records are not enough."""

import math
from dataclasses import dataclass

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from recognizer.integrations.kept import KeptUtterance
from recognizer.library.records import Take, TypedText, Word
from recognizer.recognition import results

MAX_FOLDER_FILES = 20_000


class Error(BaseModel):
    error: str = Field(description="The cause and the remedy, on one line.")


class Candidate(BaseModel):
    word: str
    distance: float | None = Field(description="Null where the constraint leaves no path.")
    take: int = Field(description="The word's nearest take.")


class Match(BaseModel):
    """What `recognizer recognize --json` prints."""

    model_config = ConfigDict(allow_inf_nan=False)

    file: str = "-"
    word: str | None = Field(description="Null if the sound was refused.")
    nearest: str | None
    distance: float | None
    confidence: float
    threshold: float
    reason: str
    candidates: list[Candidate]
    start: float = Field(description="In seconds.")
    end: float
    speaker: str | None = Field(None, description="Who spoke the nearest take, if that is known.")
    no_path: int = Field(0, description="How many takes the constraint leaves no path to.")

    def as_record(self) -> results.Match:
        candidates = tuple(
            results.Candidate(c.word, _convert_none_to_infinity(c.distance), c.take) for c in self.candidates
        )
        verdict = (
            self.word,
            self.nearest,
            _convert_none_to_infinity(self.distance),
            self.confidence,
            self.threshold,
            self.reason,
        )
        return results.Match(*verdict, candidates=candidates, start=self.start, end=self.end)


def _convert_none_to_infinity(distance: float | None) -> float:
    return math.inf if distance is None else distance


class Added(BaseModel):
    added: list[Take]
    repeated: list[Take] = Field(description="Takes that were there already.")


class Restored(Added):
    errors: list[str] = Field(description="Why some takes were not restored. The same ticket tries them again.")


class Removed(BaseModel):
    removed: list[Take]
    undo: str = Field(description="`POST /api/undo/{undo}` brings them back.")


class Waveform(BaseModel):
    peaks: list[float] = Field(description="The outline from start to end, scaled to a peak of 1.")
    start: float | None = Field(description="Where the word lies, in seconds; null if none is found.")
    end: float | None


class Settings(BaseModel):
    """In a change, what is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    features: str | None = None
    rule: str | None = None
    window: str | None = None
    radius: int | None = None
    norm: str | None = None
    classic: bool | None = Field(None, description="A change resets the settings that are not given with it.")
    neighbours: int | None = None
    max_distance: float | None = None
    sensitivity: float | None = None
    cepstra: int | None = Field(None, description="This and the rest are settings of `mfcc` and `lpc`.")
    bands: int | None = None
    order: int | None = None
    frame_ms: float | None = None
    hop_ms: float | None = None
    deltas: int | None = None
    mean_removal: float | None = None


class WordChange(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = None
    sensitivity: float | None = Field(None, description="Null lets the word follow the library's again.")


class TypedTake(BaseModel):
    model_config = ConfigDict(extra="forbid")

    language: str | None = Field(None, description="A code of eSpeak NG. By default, that of most typed takes.")
    phonemes: str | None = Field(None, description="IPA, in place of eSpeak NG's pronunciation.")
    text: str | None = Field(None, description="What to pronounce. By default, the word's name.")
    negative: bool = Field(False, description="Whether this is a sound to refuse.")
    exported: bool = Field(False, description="Whether `phonemes` are from an export. They are stored unchanged.")
    date: str | None = Field(None, description="When the take was first enrolled, in ISO 8601.")


class Folder(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=r"^[^/]+$")
    paths: list[str] = Field(min_length=1, max_length=MAX_FOLDER_FILES, description="Of its files, relative to it.")
    manifest: Base64Bytes | None = Field(None, description="Its manifest.csv, if it has one.")


class Label(BaseModel):
    path: str | None = Field(description="Null for a typed take.")
    typed: TypedText | None
    word: str
    speaker: str | None
    negative: bool
    sensitivity: float | None
    exported: bool = Field(description="Whether the folder is an export.")
    date: str | None = Field(description="When the take was first enrolled, if the manifest says so.")


class Score(Settings):
    """A row of `recognizer evaluate --json`. Shares run from 0 to 1."""

    model_config = ConfigDict(extra="allow")

    accuracy: float
    low: float = Field(description="With `high`, the accuracy's 95% interval.")
    high: float
    queries: int
    differs: bool = Field(description="Whether it is really worse than the best.")
    cells: float = Field(description="The share of all cells that lie inside the window.")


class LeftOut(BaseModel):
    """What a comparison did not ask."""

    negatives: list[str] = Field(description="Sounds to refuse.")
    lone: list[str] = Field(description="Words with one usable take, which has no other to meet.")
    unusable: list[str] = Field(description="Takes that are damaged, or hold no single word.")


class Comparison(BaseModel):
    scores: list[Score]
    left_out: LeftOut


@dataclass(frozen=True)
class ListedWord(Word):
    """`id` stays with the word when it is renamed."""

    id: str


@dataclass(frozen=True)
class ListedTake(Take):
    """`digest` identifies the sound itself."""

    digest: str


class Deletion(BaseModel):
    undo: str = Field(description="`POST /api/undo/{undo}` brings the takes back.")
    word: str
    takes: list[int]
    whole: bool = Field(description="Whether the word went with them.")


class Review(BaseModel):
    utterances: list[KeptUtterance] = Field(description="What `--keep` has kept, newest first.")
    keeping: bool = Field(description="Whether this server keeps more.")
    problem: str | None = Field(description="Why they cannot be read.")


class Command(BaseModel):
    name: str
    say: list[str] = Field(description="As written: one template, or the elements of a list.")
    modes: list[str] = Field(description="Those in which it is heard; empty for all.")
    set_mode: str | None
    confirm: str | None = Field(description="The word that must follow it.")
    actions: list[str] = Field(description="Only the kind of each: the rest may hold a secret.")


class ValueList(BaseModel):
    name: str
    words: list[str] = Field(description="Empty for a range.")
    range: tuple[int | float, int | float] | None = Field(description="The first and the last number.")


class Commands(BaseModel):
    file: str
    problem: str | None = Field(description="Why the file's latest edit is not in force.")
    missing: list[str] = Field(description="Its words that the library lacks.")
    notes: list[str] = Field(description="What was left out of sentence files.")
    language: str | None = Field(description="As the file declares it.")
    dry_run: bool
    wake: list[str]
    awake_s: float
    pause_s: float
    sleep: list[str]
    resume: list[str]
    on_wake: list[str] = Field(description="The kind of each action, as for `on_refusal`.")
    on_refusal: list[str]
    commands: list[Command]
    lists: list[ValueList]


class Library(BaseModel):
    name: str
    settings: Settings
    language: str = Field(description="That of most typed takes.")
    words: list[ListedWord]
    takes: list[ListedTake]
    deletions: list[Deletion] = Field(description="Those that can be undone, latest first.")
    comparison: Comparison | None = Field(description="The latest, while it fits the takes and the settings.")
    review: Review
    commands: Commands | None = Field(description="The file that `--commands` names.")
    max_upload_bytes: int
