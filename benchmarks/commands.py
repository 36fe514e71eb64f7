"""Whole commands of two words after a wake phrase, in the scenes of a home, and what fires with no wake phrase."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.corpus import LabelledSamples, Takes, create_library, find_speech, load_speakers, select_takes
from benchmarks.scenes import SceneRenderer, add_options, measure_active_power
from recognizer import Recognizer
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.parallel import allow_forks, map_catching_errors
from recognizer.recognition.grammar import Choice, Grammar, Phrase, Role, Sentence, Series, create_command_grammar

SCENES = ("quiet", "room", "tv", "music")
VERBS, SLOT_WORDS, COMMANDS = 3, 5, 8  # commands in each trial
PAUSES_S = (0.05, 0.3, 0.8)


def splice_words(parts: Sequence[Samples], pauses_s: Sequence[float]) -> Samples:
    """Say words one after another, equally loud. Each is followed by its pause."""
    words = [part[find_speech(part)] * 0.1 / measure_active_power(part) ** 0.5 for part in parts]
    return np.concatenate([np.pad(word, (0, round(s * SAMPLE_RATE))) for word, s in zip(words, pauses_s, strict=True)])


def decode_commands(words: Recognizer, grammar: Grammar, samples: Samples) -> list[list[str | None]]:
    engine = words.decode(SAMPLE_RATE, grammar)
    events = (event for event in engine.feed(samples) + engine.flush() if event.sentence)
    return [[match.word for match in event.matches] for event in events if event.sentence.role == Role.COMMAND]


def run_trial(
    renderer: SceneRenderer, speakers: Sequence[Takes], wake: list[str], trial: tuple[int, str]
) -> dict[str, list[float]]:
    number, scene = trial
    own, rng = speakers[number], np.random.default_rng([number, *scene.encode()])
    names = rng.permutation([word for word in own if word not in wake]).tolist()
    verbs, slot, unknown = names[:VERBS], names[VERBS : VERBS + SLOT_WORDS], names[VERBS + SLOT_WORDS :]
    phrases = [splice_words([own[word][k].samples for word in wake], [0.02] * len(wake)) for k in range(5)]
    takes = [LabelledSamples("wake", np.pad(phrase, SAMPLE_RATE // 4)) for phrase in phrases[:3]]
    words = create_library(takes + select_takes({word: own[word] for word in verbs + slot}, 0, 3))
    choices = (Choice(tuple(Phrase((word,)) for word in alternatives)) for alternatives in (verbs, slot))
    grammar = create_command_grammar([Sentence(Series(tuple(choices)))], wake=["wake"])
    if scene == "dialogue":
        sound = renderer.add_reverberation(renderer.sounds[scene][number % len(renderer.sounds[scene])], rng)
        return {
            "in dialogue": [len(decode_commands(words, grammar, sound))],
            "hours": [len(sound) / SAMPLE_RATE / 3600],
        }

    def heard(said: list[str], *, woken: bool = True) -> list[list[str | None]]:
        parts = [phrases[rng.integers(3, 5)]] * woken + [own[word][rng.integers(3, 5)].samples for word in said]
        sound = splice_words(parts, rng.choice(PAUSES_S, len(parts)))
        return decode_commands(words, grammar, renderer.render(scene, sound, rng).samples)

    results = defaultdict(list)
    for k in range(COMMANDS):
        said = [rng.choice(verbs), rng.choice(slot)]
        results[scene].append(heard(said) != [said])
        if k % 2:
            results["no wake phrase"].append(bool(heard(said, woken=False)))
            results["unknown word"].append(bool(heard([said[0], rng.choice(unknown)])))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="twelve words or more, five takes of each")
    parser.add_argument("--wake", nargs="+", required=True, help="the words that are joined into the wake phrase")
    add_options(parser)
    args = parser.parse_args()
    allow_forks()
    renderer, speakers, results = (
        SceneRenderer(args.surroundings, args.noise),
        load_speakers(args.corpus, 5),
        defaultdict(list),
    )
    trials = [(k, scene) for k in range(len(speakers))[: args.speakers] for scene in SCENES]
    trials += [(k % len(speakers), "dialogue") for k in range(len(renderer.sounds["dialogue"]))]
    for result in map_catching_errors(partial(run_trial, renderer, speakers, args.wake), trials):
        for name, values in result.items():
            results[name] += values
    for name, values in {scene: results[scene] for scene in SCENES}.items():
        print(f"{name}: {np.mean(values):.1%} of {len(values)} commands fail")
    for name in ("no wake phrase", "unknown word"):
        print(f"With {name}: {sum(results[name])} of {len(results[name])} are carried out")
    print(f"{sum(results['in dialogue'])} are carried out in {sum(results['hours']):.1f} hours of dialogue")


if __name__ == "__main__":
    main()
