"""Lone commands in the scenes of a home, at the default threshold, beside a peer that is told where each one is."""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.corpus import Takes, create_library, load_speakers, select_takes
from benchmarks.peers import PEERS, make_word_ranker
from benchmarks.scenes import BACKGROUNDS, SCENES, RenderedScene, SceneRenderer, add_options
from recognizer import Recognizer
from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.parallel import allow_forks, map_catching_errors

COLUMNS = (*SCENES, "guest")
RATES = {f"{name}/h": name for name in BACKGROUNDS}  # false events an hour
BACKGROUND_S = 20  # of each kind, for each word that a speaker has
CHUNK = SAMPLE_RATE // 50


def stream_events(words: Recognizer, samples: Samples) -> Iterator[tuple[str | None, float]]:
    """Feed sound as a microphone would. Yield each word, and the time in the sound at which it was reported."""
    stream = words.stream(SAMPLE_RATE)
    for stop in range(CHUNK, len(samples) + CHUNK, CHUNK):
        yield from ((match.word, stop / SAMPLE_RATE) for match in stream.feed(samples[stop - CHUNK : stop]))
    yield from ((match.word, len(samples) / SAMPLE_RATE) for match in stream.flush())


def run_trial(
    renderer: SceneRenderer, speakers: Sequence[Takes], trial: tuple[int, str], *, peer: bool
) -> dict[str, list]:
    """Ask one speaker's fourth takes in one scene, or with `guest` of five other speakers' takes.

    With `unknown`, half the words are enrolled, and the others are asked.
    """
    number, column = trial
    own, rng, results = speakers[number], np.random.default_rng([number, *column.encode()]), defaultdict(list)
    others = [speakers[(number + step) % len(speakers)] for step in range(1, 6)]
    known = {word: own[word] for word in list(own)[number % 2 :: 2]} if column == "unknown" else own
    takes = (
        [take for other in others for take in select_takes(other, 0, 2)]
        if column == "guest"
        else select_takes(known, 0, 3)
    )
    words = create_library(takes)
    if column in RATES:
        sounds = renderer.sounds[RATES[column]]
        sound = renderer.add_reverberation(sounds[number % len(sounds)][: BACKGROUND_S * len(own) * SAMPLE_RATE], rng)
        return {column: [(len([*words.spot(sound, sample_rate=SAMPLE_RATE)]), len(sound) / SAMPLE_RATE / 3600)]}
    rank_with_peer = make_word_ranker(PEERS["local-wake"], takes) if peer else None
    for word, samples in select_takes(own, 3, 5 if column == "unknown" else 4):
        if column == "unknown" and word in known:
            continue
        rendered = renderer.render(column if column in SCENES else "quiet", samples, rng)
        events = [*stream_events(words, rendered.samples)]
        heard = [name for name, _ in events]
        results[column].append(bool(heard) if column == "unknown" else heard != [word])
        if column != "unknown":
            results["wrong"].append(any(name != word for name in heard))
            results[f"{column} delay"] += [time_s - rendered.end_s for name, time_s in events if name == word]
        if rank_with_peer:
            distance, nearest = rank_with_peer(_crop_to_speech(rendered))[0]
            results[f"peer {column}"].append(distance if nearest == word or column == "unknown" else np.inf)
    return results


def _crop_to_speech(rendered: RenderedScene) -> Samples:
    return rendered.samples[
        round((rendered.start_s - 0.05) * SAMPLE_RATE) : round((rendered.end_s + 0.05) * SAMPLE_RATE)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help="each by six speakers or more, four takes of each word")
    parser.add_argument("--no-peer", action="store_true")
    add_options(parser)
    args = parser.parse_args()
    allow_forks()
    renderer = SceneRenderer(args.surroundings, args.noise)
    print("| Corpus | System |", *(f"{name} |" for name in (*COLUMNS, "wrong", "unknown", *RATES)))
    for corpus in args.corpora:
        speakers, results = load_speakers(corpus, 5), defaultdict(list)
        trials = [(k, name) for k in range(len(speakers))[: args.speakers] for name in (*COLUMNS, "unknown", *RATES)]
        for result in map_catching_errors(partial(run_trial, renderer, speakers, peer=not args.no_peer), trials):
            for name, values in result.items():
                results[name] += values
        shares = [100 * np.mean(results[name]) for name in (*COLUMNS, "wrong", "unknown")]
        rates = [np.divide(*np.sum(results[name], axis=0)) for name in RATES]
        print(f"| {corpus.name} | recognizer |", *(f"{value:.1f} |" for value in (*shares, *rates)))
        if not args.no_peer:  # at the threshold that lets as many unknown words fire
            threshold = np.percentile(results["peer unknown"], shares[-1])
            failed = [100 * np.mean(np.array(results[f"peer {name}"]) >= threshold) for name in COLUMNS]
            print(f"| {corpus.name} | local-wake |", *(f"{share:.1f} |" for share in failed), f"| {shares[-1]:.1f} |")
        for name in ("quiet", "tv"):
            delays = 1000 * np.array(results[f"{name} delay"])
            print(f"Delay in {name}: median {np.median(delays):.0f} ms; {np.mean(delays <= 400):.0%} within 400 ms")


if __name__ == "__main__":
    main()
