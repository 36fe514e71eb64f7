"""The held-out speech as words: isolated takes, words cut from aligned sentences, and words derived from takes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples
from recognizer.errors import AudioError
from training.corpus import load_records
from training.sounds import SYNTHESIZERS, sample_pattern
from training.tensors import SLICE_HOP

SENTENCE_CORPORA = ("learners", "letters", "fillets", "asterisk", "tuxpaint", "hsk")
VAD_MARGIN_SAMPLES = 640
MIN_CUT_SLICES = 11


@dataclass(frozen=True, eq=False)
class Clip:
    """A take of `word`, whose sound is samples[start:stop]. Only a word that has a `language` can be typed."""

    word: str
    speaker: str
    samples: Samples
    start: int
    stop: int
    language: str | None = None

    @property
    def speech(self) -> Samples:
        return self.samples[self.start : self.stop]


@dataclass
class Family:
    """Words that one library could hold together.

    Attributes:
        sentences: Real running speech. The clips of one sentence share their samples.
        lookalikes: For some words, others that differ from them in one part.
    """

    clips: list[Clip]
    sentences: list[list[Clip]] = field(default_factory=list)
    lookalikes: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.by_speaker: dict[str, dict[str, list[Clip]]] = defaultdict(partial(defaultdict, list))
        self.by_word: dict[str, list[Clip]] = defaultdict(list)
        for clip in self.clips:
            self.by_speaker[clip.speaker][clip.word].append(clip)
            self.by_word[clip.word].append(clip)


def load_isolated_clips(work_directory: Path, name: str) -> list[Clip]:
    clips = []
    for record in load_records(work_directory, name, held_out_only=True):
        word, language = record["label"] or record["text"], None if name == "arabic" else "en"
        if re.search(r"\d", word):  # pinyin
            word, language = re.sub(r"(\d)(?=\D)", r"\1 ", word), "cmn"
        with suppress(AudioError):
            utterance = find_word(Recording(record["samples"], SAMPLE_RATE, name))
            start, stop = utterance.word.start + VAD_MARGIN_SAMPLES, utterance.word.stop - VAD_MARGIN_SAMPLES
            if 8 * SLICE_HOP < stop - start < 1.8 * SAMPLE_RATE:
                clips.append(Clip(word, record["speaker"], utterance.samples, start, stop, language))
    return clips


def load_sentence_families(work_directory: Path) -> Iterator[tuple[str, Family]]:
    """Yield a family for each corpus and language, from the sentences whose every word was aligned well."""
    alignment = dict(np.load(work_directory / "alignment.npz"))
    for name in SENTENCE_CORPORA:
        records = {record["index"]: record for record in load_records(work_directory, name, held_out_only=True)}
        sentences = defaultdict(list)
        for index, group in groupby(np.flatnonzero(alignment["corpus"] == name), alignment["index"].__getitem__):
            record, rows = records[index], [*group]
            texts = [*record["text"]] if name == "hsk" else re.findall(r"[\w']+", record["text"].lower())
            if len(texts) == len(rows) and alignment["accepted"][rows].mean() > 0.8:
                spans = zip(
                    texts, SLICE_HOP * alignment["start"][rows], SLICE_HOP * alignment["stop"][rows], strict=True
                )
                clips = [
                    Clip(text, record["speaker"], record["samples"], start, stop, record["voice"])
                    for text, start, stop in spans
                ]
                sentences[record["voice"]].append(clips)
        for voice, language_sentences in sentences.items():
            clips = [
                clip
                for sentence in language_sentences
                for clip in sentence
                if clip.stop - clip.start >= MIN_CUT_SLICES * SLICE_HOP
            ]
            cuts = [replace(clip, samples=clip.speech, start=0, stop=clip.stop - clip.start) for clip in clips]
            yield f"{name} {voice}", Family(cuts, language_sentences)


def cut_speech(clip: Clip, first: float, last: float) -> Samples:
    """Return the part between two fractions of a clip's summed amplitude, faded at its cuts."""
    amplitudes = np.cumsum(np.abs(clip.speech) ** 0.5)
    part = clip.speech[slice(*amplitudes.searchsorted([first * amplitudes[-1], last * amplitudes[-1]]))]
    ramp = np.minimum(np.arange(len(part), dtype=np.float32) / 240, 1)
    return part * (ramp if first else 1) * (ramp[::-1] if last < 1 else 1)


def derive_family(family: Family, rng: np.random.Generator, group_count: int = 14) -> Family:
    """Make new words of each speaker's takes: halves, reversals, and phrases that share all but one part."""
    words, recipes, lookalikes = sorted(family.by_word), {}, {}
    for group in range(group_count):
        a, b, c = (words[index] for index in rng.choice(len(words), 3, replace=False))
        whole, head, tail = (a, 0, 1), (a, 0, 0.55), (a, 0.45, 1)
        variants = [
            [[head], [whole]],
            [[tail], [(b, 0.45, 1)]],
            [[whole, (b, 0, 0.5)], [whole, (c, 0, 0.5)], [whole]],
            [[(b, 0.5, 1), whole], [(c, 0.5, 1), whole]],
            [[head, (b, 0.5, 1)], [head, (c, 0.5, 1)]],
            [[whole, (b, 0, 1)], [whole, (c, 0, 1)]],
            [[(a, 1, 0)], [(b, 1, 0)]],
        ][group % 7]
        names = [" ".join(f"{word}:{first}-{last}" for word, first, last in parts) for parts in variants]
        recipes |= dict(zip(names, variants, strict=True))
        lookalikes |= {name: [other for other in names if other != name] for name in names}
    clips = []
    for speaker, takes in family.by_speaker.items():
        for name, parts in recipes.items():
            for take in range(min(6, *(len(takes[word]) for word, _, _ in parts))):
                pieces = [
                    cut_speech(takes[word][take], *sorted((first, last)))[:: 1 if first < last else -1]
                    for word, first, last in parts
                ]
                source, speech = takes[parts[0][0]][take], np.concatenate(pieces)
                samples = np.concatenate(
                    [source.samples[: max(0, source.start - 800)], speech, source.samples[source.stop + 800 :]]
                )
                clips.append(
                    Clip(name, speaker, samples, max(0, source.start - 800), max(0, source.start - 800) + len(speech))
                )
    return Family(clips, lookalikes=lookalikes)


def synthesize_sound_family(rng: np.random.Generator) -> Family:
    """Whistles, hums and clicks. A speaker is a kind of sound."""
    clips = []
    for kind, synthesize in SYNTHESIZERS.items():
        for index in range(25):
            pattern = sample_pattern(rng)[: rng.integers(1, 5)]
            for _ in range(5):
                sound = synthesize(pattern, rng)
                samples = np.pad(sound, 4000) + rng.normal(0, 4e-4, len(sound) + 8000).astype(np.float32)
                clips.append(Clip(f"{kind} {index}", kind, samples, 4000, 4000 + len(sound)))
    return Family(clips)


def load_families(work_directory: Path) -> dict[str, Family]:
    rng = np.random.default_rng(0)
    clips = {name: load_isolated_clips(work_directory, name) for name in ("mandarin", "arabic", "crowd", "phrases")}
    pairs = [
        ("bei3 jing1", "bei4 jing3"),
        ("yu3 yin1", "yu3 yan2"),
        ("fu4 dan4", "fan4 dian4"),
        ("zhong1 guo2", "zong3 gong1"),
        ("shang1 hang2", "shang4 hai3"),
    ]
    lookalikes = {word: [other] for pair in pairs for word, other in (pair, pair[::-1])}
    families = {"mandarin": Family(clips["mandarin"], lookalikes=lookalikes), "arabic": Family(clips["arabic"])}
    families |= {f"derived {name}": derive_family(family, rng, 35) for name, family in families.items()}
    english = [clip for clip in clips["mandarin"] if clip.language == "en"]
    families |= {
        "crowd": Family([*clips["crowd"], *clips["phrases"], *english[::3]]),
        "sounds": synthesize_sound_family(rng),
    }
    return families | dict(load_sentence_families(work_directory))
