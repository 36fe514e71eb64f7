"""Stage 5: fit the first pass's parameters by coordinate descent, and write WORK/decoder.json for stage 6.

The objective counts what the second pass cannot repair: a known word that is not on the path, and an unknown word that
leaves no trace on it. A hypothesis that the second pass must refuse counts a little.
"""

import json
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from recognizer.recognition.costs import Parameters
from recognizer.recognition.decoder import Decoder, SentenceSpan
from recognizer.recognition.grammar import SPOTTING_GRAMMAR
from recognizer.recognition.search_space import SearchSpace
from training.directories import create_parser
from training.trials import Trial, load_generator

FIRST_SEED = 10**6  # other scenes than the confidence is fitted on
FALSE_WORD_COST, FRAGMENT_COST, MIN_FRAGMENT_FRAMES = 0.06, 0.3, 5
ROUND_COUNT = 3
# The first step of each parameter. It halves in each round.
STEPS = Parameters(0.1, 0.15, 0.04, 0.7, 0.4, 0.3, 0.15, 0.06, 0.3, 0.8, 1.5, 1.5, 1.5)
SIGNED = ("filler_share", "typed_bonus")

_trials: list[Trial] = []  # forked workers inherit it


def measure_errors(trial: Trial, parameters: Parameters) -> float:
    if (space := SearchSpace(trial.grammar or SPOTTING_GRAMMAR, trial.templates, parameters)).is_empty:
        return 0
    (decoder := Decoder(space)).advance(trial.frames)
    path, names = decoder.get_path(), [word.word.split(" (")[0] for word in trial.templates.words]
    sentences = [item for item in path if isinstance(item, SentenceSpan)]
    words = [word for sentence in sentences for word in sentence.words]
    fillers = [item for item in path if item not in sentences] + [span for each in sentences for span in each.fillers]
    spans, errors, correct_spans = [item[:2] for item in (*words, *fillers)], 0.0, set()
    for spoken in trial.words:
        overlaps = {(start, stop): min(stop, spoken.stop) - max(start, spoken.start) for start, stop in spans}
        covering = [word for word in words if overlaps[word[:2]] > 0.5 * (spoken.stop - spoken.start)]
        if covering and spoken.word in (names[word] for word in covering[0].choices.outputs):
            correct_spans.add(span := covering[0][:2])
            errors += FRAGMENT_COST * sum(overlaps[other] >= MIN_FRAGMENT_FRAMES for other in spans if other != span)
        elif spoken.word in names:
            errors += 1
        else:
            traces = ((overlaps[span], span[1] - span[0]) for span in spans if span not in correct_spans)
            errors += not any(overlap >= max(3, 0.4 * length) or overlap > 8 for overlap, length in traces)
    return errors + FALSE_WORD_COST * (len(words) - len(correct_spans))


def compute_objective(parameters: Parameters) -> float:
    return (
        100 * sum(measure_errors(trial, parameters) for trial in _trials) / sum(len(trial.words) for trial in _trials)
    )


def fit_parameters(trials: Sequence[Trial], best: Parameters) -> Parameters:
    _trials[:] = [trial for trial in trials if trial.mode in ("spot", "connected")]
    least = compute_objective(best)
    with ProcessPoolExecutor(2, get_context("fork")) as executor:
        for round_index in range(ROUND_COUNT):
            for name, step in STEPS._asdict().items():
                values = getattr(best, name) + np.array([-1, 1]) * step / 2**round_index
                candidates = [
                    best._replace(**{name: round(value if name in SIGNED else max(value, 0.02), 3)})
                    for value in values.tolist()
                ]
                least, best = min(
                    (least, best), *zip(executor.map(compute_objective, candidates), candidates, strict=True)
                )
            print(f"{least:.2f} errors in 100 words: {best}", flush=True)
    return best


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--scenes", type=int, default=800)
    args = parser.parse_args()
    generator = load_generator(args.work)
    trials = [
        trial for seed in range(FIRST_SEED, FIRST_SEED + args.scenes) for trial in generator.generate_trials(seed)
    ]
    (args.work / "decoder.json").write_text(json.dumps(fit_parameters(trials, Parameters())._asdict()))


if __name__ == "__main__":
    main()
