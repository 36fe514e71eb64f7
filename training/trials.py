"""Trials of the whole product on held-out speech: a scene, a library made for it, and the way in which it is heard."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import SAMPLE_RATE, Recording, Samples
from recognizer.features import load_front_end
from recognizer.features.base import Frames
from recognizer.features.extraction import StoredSlices, extract_slices
from recognizer.features.phonemizer import list_pronunciations
from recognizer.features.templates import load_template_model
from recognizer.library.records import Word
from recognizer.recognition.grammar import Grammar, Phrase, Sentence, Series, Slot, create_command_grammar
from recognizer.vocabulary.settings import Settings
from recognizer.vocabulary.templates import Templates
from training.scenes import Scene, SceneRenderer, SpokenWord, limit_bandwidth
from training.tensors import SLICE_HOP
from training.words import Clip, Family, load_families

# Each family's share of the scenes, by the first word of its name.
FAMILY_SHARES = {"mandarin": 17, "arabic": 14, "derived": 17, "crowd": 9, "sounds": 4, "letters": 12, "learners": 9}
FAMILY_SHARES |= {"fillets": 6, "asterisk": 5, "tuxpaint": 6, "hsk": 1}
LIBRARIES_PER_SCENE = 4
MAX_LIBRARY_WORDS = 40


class Trial(NamedTuple):
    """
    Attributes:
        mode: "file", "spot", "connected" or "command".
        kind: Whose templates the library has: "own", "guest", "typed" or "mixed".
        samples: Of a file; the other modes have `frames`.
        grammar: Of the mode "command".
    """

    family: str
    mode: str
    kind: str
    is_degraded: bool
    templates: Templates
    words: list[SpokenWord]
    frames: Frames | None = None
    samples: Samples | None = None
    grammar: Grammar | None = None


class TrialGenerator:
    def __init__(self, work_directory: Path) -> None:
        self._families, self._front_end = load_families(work_directory), load_front_end("learned")
        self._renderer = SceneRenderer(work_directory, [*self._families.values()])
        groups = [name.split()[0] for name in self._families]
        sizes = [len(family.clips) ** 0.5 for family in self._families.values()]
        shares = [
            FAMILY_SHARES[group] * size / sum(s for g, s in zip(groups, sizes, strict=True) if g == group)
            for group, size in zip(groups, sizes, strict=True)
        ]
        self._probabilities = np.array(shares) / sum(shares)
        self._extract_take, self._type_word = cache(self._extract_take), cache(self._type_word)
        self._pronunciations = {}
        for family in self._families.values():
            clips = [*family.clips, *(clip for sentence in family.sentences for clip in sentence)]
            for language in {clip.language for clip in clips} - {None}:
                texts = sorted({clip.word for clip in clips if clip.language == language})
                self._pronunciations |= {
                    (text, language): forms
                    for text, forms in zip(texts, list_pronunciations(texts, language), strict=True)
                }

    def generate_trials(self, seed: int) -> Iterator[Trial]:
        """Yield the trials of one scene."""
        rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        name = rng.choice([*self._families], p=self._probabilities)
        family = self._families[name]
        shape = rng.choice(
            ["word", "string", "sentence", "background"],
            p=[0.3, 0.1, 0.52, 0.08] if family.sentences else [0.55, 0.37, 0, 0.08],
        )
        speaker = family.clips[rng.integers(len(family.clips))].speaker
        has_wake_word = shape != "word" and rng.random() < 0.6
        scene = self._create_scene(family, speaker, shape, has_wake_word, rng)
        is_narrowband, is_degraded = rng.random() < 0.2, rng.random() < 0.5
        scene = self._renderer.degrade(scene, rng) if is_degraded else scene
        samples = limit_bandwidth(scene.samples) if is_narrowband else scene.samples
        frames = self._front_end.stream().feed(np.pad(samples, (0, self._front_end.look_ahead)))
        speaker = scene.clips[0].speaker if scene.clips else speaker
        for _ in range(LIBRARIES_PER_SCENE):
            kind, templates = self._create_library(
                family, speaker, scene, shape, is_narrowband and rng.random() < 0.8, rng
            )
            if templates is None:
                continue
            trial = Trial(name, "spot", kind, is_degraded, templates, scene.words, frames)
            if shape == "word":
                yield self._cut_file(trial, samples, rng)
            if shape in ("word", "background") or rng.random() < 0.12:
                yield trial
            if shape != "background" and rng.random() < (0.15 if shape == "word" else 0.6):
                yield trial._replace(mode="connected")
            if shape != "word" or rng.random() < 0.25:
                yield trial._replace(mode="command", grammar=create_grammar(scene, templates, has_wake_word, rng))

    def _create_scene(
        self, family: Family, speaker: str, shape: str, has_wake_word: bool, rng: np.random.Generator
    ) -> Scene:
        if shape == "background":
            return self._renderer.create_background(rng)
        if shape == "sentence":
            return self._renderer.lay_out_sentence(family.sentences[rng.integers(len(family.sentences))], rng)
        takes = [clips for clips in family.by_speaker[speaker].values() if clips]
        weights = np.array([min(len(clips), 4) ** 3 for clips in takes], float)
        chosen = rng.choice(len(takes), 1 if shape == "word" else rng.integers(2, 6), p=weights / weights.sum())
        return self._renderer.splice_words(
            [takes[index][rng.integers(len(takes[index]))] for index in chosen], rng, has_wake_word=has_wake_word
        )

    def _cut_file(self, trial: Trial, samples: Samples, rng: np.random.Generator) -> Trial:
        """Save the word of a scene as a file: with some of its background, or trimmed tightly."""
        [word], is_tight = trial.words, rng.random() < 0.35
        before, after = rng.uniform(-1, 2, 2) if is_tight else rng.uniform(8, 45, 2)
        first = max(0, round(word.start - before))
        words = [word._replace(start=word.start - first, stop=word.stop - first)]
        return trial._replace(
            mode="file",
            frames=None,
            samples=samples[first * SLICE_HOP : round(word.stop + after) * SLICE_HOP],
            words=words,
        )

    def _create_library(
        self, family: Family, speaker: str, scene: Scene, shape: str, is_narrowband: bool, rng: np.random.Generator
    ) -> tuple[str, Templates | None]:
        spoken, own_takes = {clip.word: clip for clip in scene.clips}, family.by_speaker[speaker]
        example = scene.clips[0] if scene.clips else family.clips[0]
        heard = {clip.samples.ctypes.data + clip.start * clip.samples.itemsize for clip in scene.clips}

        def list_own_takes(word: str) -> list[Clip]:
            return [
                clip
                for clip in own_takes.get(word, ())
                if clip.samples.ctypes.data + clip.start * clip.samples.itemsize not in heard
            ]

        has_own = shape != "sentence" and all(map(list_own_takes, spoken))
        weights = np.array(
            [6 * has_own, 1.2 * (shape != "sentence") + 0.5, 1.8 * bool(example.language), 0.6 * bool(example.language)]
        )
        kind = rng.choice(["own", "guest", "typed", "mixed"], p=weights / weights.sum())
        take_count, is_tight = rng.choice([1, 2, 3, 3, 3, 5]), rng.random() < 0.25

        def list_templates(word: str) -> list[tuple[StoredSlices, bool]]:
            word_kind = rng.choice(["own", "typed", "both"]) if kind == "mixed" else kind
            others = [
                clip
                for clip in family.by_word.get(word, ())
                if clip.speaker != speaker or (shape == "sentence" and clip in list_own_takes(word))
            ]
            clips, count = (
                (others, 2 * take_count)
                if word_kind == "guest"
                else (list_own_takes(word) * (word_kind != "typed"), take_count)
            )
            chosen = [clips[index] for index in rng.permutation(len(clips))[: 1 if word_kind == "both" else count]]
            takes = [(self._extract_take(clip, is_narrowband, is_tight), False) for clip in chosen]
            is_typed = word_kind in ("typed", "both") or (not takes and (kind == "mixed" or shape == "sentence"))
            language = (spoken.get(word) or family.by_word[word][0]).language
            return takes + ([(slices, True) for slices in self._type_word(word, language)] if is_typed else [])

        known_probability = (
            0.58
            if shape == "word"
            else rng.choice([1, 1, 1 - 1 / max(2, len(spoken)), 0.5, 0], p=[0.3, 0.2, 0.3, 0.12, 0.08])
        )
        pool = [word for word in (own_takes if kind == "own" else family.by_word) if word not in spoken]
        size = int(np.exp(rng.uniform(0, np.log(MAX_LIBRARY_WORDS))) + 2 * rng.random())
        words = [word for word in spoken if rng.random() < known_probability]
        words += [
            other
            for word in spoken
            for other in family.lookalikes.get(word, ())
            if rng.random() < 0.45 and other not in spoken
        ]
        words += [pool[index] for index in rng.permutation(len(pool))[: size - 1]]
        by_word = {word: templates for word in dict.fromkeys(words) if (templates := list_templates(word))}
        if by_word and rng.random() < 0.04:  # a homophone, or one word under two names
            word = next(iter(by_word))
            by_word[f"{word} ({rng.integers(2)})"] = list_templates(word) or by_word[word]
        if (unused := [word for word in pool if word not in by_word]) and rng.random() < 0.1:
            for word in sorted(by_word.keys() & spoken):  # one take teaches a word that was enrolled as another sound
                by_word[word] = [*list_templates(unused[rng.integers(len(unused))]), by_word[word][0]]
        if not by_word:
            return kind, None
        slices, typed = zip(*(template for templates in by_word.values() for template in templates), strict=True)
        entries = [Word(word, len(templates), False, None) for word, templates in by_word.items()]
        return kind, Templates(entries, range(len(slices)), dict(enumerate(slices)), Settings(), typed=np.array(typed))

    def _extract_take(self, clip: Clip, is_narrowband: bool, is_tight: bool) -> StoredSlices:
        samples = clip.speech if is_tight else clip.samples
        return extract_slices(
            self._front_end,
            find_word(Recording(limit_bandwidth(samples) if is_narrowband else samples, SAMPLE_RATE, ""), strict=False),
        )

    def _type_word(self, word: str, language: str | None) -> list[StoredSlices]:
        forms = self._pronunciations.get((word, language), ())
        return [load_template_model().create_slices(form, language).astype(np.float16) for form in forms]


@cache
def load_generator(work_directory: Path) -> TrialGenerator:
    torch.set_num_threads(1)  # the stages fork a worker for each core
    return TrialGenerator(work_directory)


def create_grammar(scene: Scene, templates: Templates, has_wake_word: bool, rng: np.random.Generator) -> Grammar:
    """Make commands, of which one is what the scene says, or that without its first or last word."""
    known, spoken = [word.word for word in templates.words], [clip.word for clip in scene.clips]

    def sample_words(count: int) -> list[str]:
        return [known[index] for index in rng.integers(len(known), size=count)]

    def create_command(words: Sequence[str]) -> Sentence:
        items = []
        for word in words:
            alternatives = [word] * (word in known) + sample_words(
                rng.integers(2, 12) * (word not in known or rng.random() < 0.45)
            )
            items.append(
                Slot(
                    "slot",
                    tuple((Phrase((each,)), each) for each in dict.fromkeys(rng.permutation(alternatives).tolist())),
                )
            )
        return Sentence(Series(tuple(items)))

    wake = (spoken[:1] or sample_words(1)) if has_wake_word and len(spoken) != 1 else []
    said = spoken[len(wake) :]
    variant = rng.choice(["whole", "first", "last", "inner"], p=[0.6, 0.12, 0.16, 0.12]) if len(said) > 1 else "whole"
    omitted = {"first": 0, "last": len(said) - 1, "inner": len(said) // 2}.get(variant)
    said = [word for index, word in enumerate(said) if index != omitted and (word in known or rng.random() < 0.6)]
    commands = [
        said,
        *([said[:-1], [*said, *sample_words(1)]][: rng.integers(3)]),
        *(sample_words(rng.integers(1, 4)) for _ in range(rng.integers(1, 6))),
    ]
    return create_command_grammar([create_command(words) for words in commands if words], wake=wake)
