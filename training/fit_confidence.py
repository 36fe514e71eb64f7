"""Stage 6: fit the word and filler classifiers, and write the package's confidence.npz.

The product's own listener runs every trial, with the truth in place of the classifiers. Each question that it asks of
them becomes an example, so they are fitted in exactly the conditions in which they run.
"""

import json
import pickle
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional as F

from recognizer.audio.endpoints import find_word
from recognizer.audio.recording import SAMPLE_RATE, Recording
from recognizer.errors import AudioError
from recognizer.features import load_front_end
from recognizer.features.extraction import get_fingerprint
from recognizer.features.learned import FRAME_S
from recognizer.features.weights import CONFIDENCE_PATH
from recognizer.recognition import isolated
from recognizer.recognition.confidence import MAX_DEVIATIONS, Context, Models
from recognizer.recognition.confidence_features import Features, Voice, compute_reference_features
from recognizer.recognition.connected import transcribe_frames
from recognizer.recognition.costs import Parameters
from recognizer.recognition.decoder import Decoder
from recognizer.recognition.grammar import SPOTTING_GRAMMAR
from recognizer.recognition.history import MARGIN_FRAMES, History
from recognizer.recognition.listener import Listener
from recognizer.recognition.verifier import Hypothesis, Verifier
from recognizer.vocabulary.templates import Vocabulary
from training.directories import create_parser
from training.trials import Trial, load_generator

SCENES_PER_JOB, BLOCK_FRAMES = 100, 8
# What each error costs, against a word that is missed: a wrong word, and a word where nobody spoke.
WRONG_WORD_COST, BACKGROUND_COST = 2.0, 3.0
# An unknown word that shares a part with a known one often means its opposite, as "lights on" and "lights off" do.
LOOKALIKE_COST = 2.0
# A typed word fits any voice, so a lone one is exposed to everyone who talks nearby.
LONE_TYPED_COST = 3.0
# Added to the fitted log-odds: how much more often than in the trials a word is a known one.
CONTEXT_BIASES = {
    Context.ALONE: 0.0,
    Context.EXPECTED: 0.0,
    Context.AMID_SOUND: 0.0,
    Context.OPENING: 0.0,
    Context.CONNECTED: 0.0,
}
FILLER_BIAS = 0.0
ENSEMBLE_SIZE, HIDDEN_SIZE, EPOCH_COUNT = 4, 48, 12


class Example(NamedTuple):
    """`cause` is "right", "wrong", "unknown" or "background" for a word, and "user" or "background" for filler."""

    features: Features
    context: int
    cause: str
    family: str
    kind: str
    is_degraded: bool


class OracleVerifier(Verifier):
    """Answers from the truth about one trial, and records each question."""

    def __init__(self, trial: Trial, parameters: Parameters) -> None:
        super().__init__(Vocabulary(trial.templates, trial.templates), Models(None, None, parameters))
        self._trial, self._names = trial, [word.word for word in trial.templates.words]
        self._accepted: dict[tuple[float, float], int] = {}
        self.word_examples: dict[object, Example] = {}
        self.filler_examples: dict[object, Example] = {}

    def _measure_overlaps(self, start: float, stop: float) -> NDArray[np.float64]:
        return np.array([max(0, min(stop, word.stop) - max(start, word.start)) for word in self._trial.words] or [0])

    def compute_confidence(self, hypothesis: Hypothesis, context: Context, references: Sequence[Voice] = ()) -> float:
        trial, name, times = (
            self._trial,
            self._names[hypothesis.word],
            (hypothesis.segment.start_s, hypothesis.segment.end_s),
        )
        overlaps = self._measure_overlaps(times[0] / FRAME_S + MARGIN_FRAMES, times[1] / FRAME_S - MARGIN_FRAMES)
        lengths = np.array([word.stop - word.start for word in trial.words] or [1])
        is_named = np.array([word.word == name or f"{word.word} (1)" == name for word in trial.words] or [False])
        is_named &= f"{name} (1)" not in self._names
        index = int((overlaps * (1 + 9 * is_named)).argmax())
        swallows_other = np.delete((overlaps > 0.6 * lengths) & (overlaps > 8), index).any()
        if is_named[index] and overlaps[index] > 0 and not swallows_other:
            cause = "right" if overlaps[index] >= 0.5 * lengths[index] else None
        else:
            cause = (
                "background" if overlaps.sum() < 2 else "wrong" if trial.words[index].word in self._names else "unknown"
            )
        if cause:
            features = np.concatenate([hypothesis.features, compute_reference_features(hypothesis.voice, references)])
            self.word_examples[times, name, context] = Example(
                features, context, cause, trial.family, trial.kind, trial.is_degraded
            )
        if cause == "right":
            self._accepted[times] = index
        return float(cause == "right")

    def is_user_speech(self, filler_features: Features, start: int, stop: int) -> bool:
        """The user's speech is a word that was not accepted. The rest of an accepted word is harmless."""
        trial, overlaps = self._trial, self._measure_overlaps(start, stop)
        lengths = np.array([word.stop - word.start for word in trial.words] or [1])
        overlaps[[*self._accepted.values()]] = 0
        is_user = bool(((overlaps >= 10) | (overlaps >= 0.6 * lengths)).any())
        if is_user or overlaps.sum() < 3:
            example = Example(
                filler_features, 0, "user" if is_user else "background", trial.family, trial.kind, trial.is_degraded
            )
            self.filler_examples[start, stop // 8] = example
        return is_user


def run_trial(trial: Trial, verifier: Verifier) -> list[Any]:
    """Return the product's matches, or its events in a stream."""
    if trial.mode == "file":
        with suppress(AudioError):
            utterance = find_word(Recording(trial.samples, SAMPLE_RATE, ""))
            return [
                isolated.recognize_word(
                    verifier, isolated.IsolatedWord.from_utterance(utterance, load_front_end("learned"))
                )
            ]
        return []
    history = History(len(trial.frames))
    if trial.mode == "connected":
        history.frames.append(trial.frames)
        return transcribe_frames(
            verifier, history, Decoder(verifier.get_search_space(SPOTTING_GRAMMAR)), top=1, reject=True
        )
    listener, events = Listener(history, trial.grammar or SPOTTING_GRAMMAR, refused=False), []
    for first in range(0, len(trial.frames), BLOCK_FRAMES):
        history.frames.append(trial.frames[first : first + BLOCK_FRAMES])
        events += listener.process_frames(verifier, is_final=history.frames.end == len(trial.frames))
    return events


def collect_examples(work_directory: Path, parameters: Parameters, job: int) -> tuple[list[Example], list[Example]]:
    word_examples, filler_examples = [], []
    for seed in range(job * SCENES_PER_JOB, (job + 1) * SCENES_PER_JOB):
        for trial in load_generator(work_directory).generate_trials(seed):
            run_trial(trial, verifier := OracleVerifier(trial, parameters))
            word_examples += verifier.word_examples.values()
            filler_examples += verifier.filler_examples.values()
    return word_examples, filler_examples


def fit_perceptron(examples: Sequence[Example], biases: Sequence[float]) -> dict[str, NDArray[np.float32]]:
    """Fit an ensemble by weighted logistic regression, and join it into one wider hidden layer."""
    features = np.stack([example.features for example in examples])
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs = torch.from_numpy(np.clip((features - mean) / deviation, -MAX_DEVIATIONS, MAX_DEVIATIONS))
    labels = torch.tensor([example.cause in ("right", "user") for example in examples]).float()
    costs = {"wrong": WRONG_WORD_COST, "background": BACKGROUND_COST if len(biases) > 1 else 1}

    def get_cost(example: Example) -> float:
        if example.cause != "unknown":
            return costs.get(example.cause, 1.0)
        if example.kind == "typed" and example.context in (Context.ALONE, Context.AMID_SOUND):
            return LONE_TYPED_COST
        return LOOKALIKE_COST if example.family.startswith("derived") else 1.0

    weights, contexts = (
        torch.tensor([get_cost(example) for example in examples]),
        torch.tensor([int(example.context) for example in examples]),
    )
    members = []
    for seed in range(ENSEMBLE_SIZE):
        torch.manual_seed(seed)
        hidden, shared, heads = (
            nn.Linear(len(mean), HIDDEN_SIZE),
            nn.Linear(HIDDEN_SIZE, 1),
            nn.Linear(HIDDEN_SIZE, len(biases)),
        )
        optimizer = torch.optim.AdamW(
            [*hidden.parameters(), *shared.parameters(), *heads.parameters()], weight_decay=0.1
        )
        batches = [batch for _ in range(EPOCH_COUNT) for batch in torch.randperm(len(inputs)).split(256)]
        for step, batch in enumerate(batches):
            optimizer.param_groups[0]["lr"] = 4e-3 * (1 - step / len(batches))
            state = hidden(inputs[batch] + 0.15 * torch.randn(len(batch), len(mean))).relu()
            log_odds = shared(state)[:, 0] + heads(state).gather(1, contexts[batch, None])[:, 0]
            loss = (
                F.binary_cross_entropy_with_logits(log_odds, labels[batch], weights[batch])
                + 1e-3 * heads.weight.square().sum()
            )
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        members.append(
            [
                each.detach().numpy()
                for each in (hidden.weight.T, hidden.bias, (shared.weight + heads.weight).T, shared.bias + heads.bias)
            ]
        )
    hidden_weights, hidden_biases, output_weights, output_biases = zip(*members, strict=True)
    arrays = {
        "mean": mean,
        "deviation": deviation,
        "hidden.weight": np.hstack(hidden_weights).astype(np.float16),
        "hidden.bias": np.hstack(hidden_biases),
    }
    return arrays | {
        "output.weight": np.vstack(output_weights) / ENSEMBLE_SIZE,
        "output.bias": np.mean(output_biases, axis=0) + np.array(biases, np.float32),
    }


def save_models(
    word_examples: Sequence[Example], filler_examples: Sequence[Example], parameters: Parameters, path: Path
) -> None:
    models = {
        "word": fit_perceptron(word_examples, [CONTEXT_BIASES[context] for context in Context]),
        "filler": fit_perceptron(filler_examples, [FILLER_BIAS]),
    }
    arrays = {f"{name}.{key}": array for name, model in models.items() for key, array in model.items()}
    np.savez(path, front_end=get_fingerprint(load_front_end("learned")), parameters=np.array(parameters), **arrays)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--scenes", type=int, default=16_000)
    parser.add_argument("--output", type=Path, default=CONFIDENCE_PATH)
    args = parser.parse_args()
    parameters = Parameters(**json.loads((args.work / "decoder.json").read_text()))
    word_examples, filler_examples = [], []
    load_generator(args.work)
    with ProcessPoolExecutor(mp_context=get_context("fork")) as executor:
        for words, fillers in executor.map(
            partial(collect_examples, args.work, parameters), range(args.scenes // SCENES_PER_JOB)
        ):
            word_examples += words
            filler_examples += fillers
    (args.work / "examples.pickle").write_bytes(
        pickle.dumps([[*map(tuple, each)] for each in (word_examples, filler_examples)])
    )
    print(f"{len(word_examples)} word examples, {len(filler_examples)} filler examples")
    save_models(word_examples, filler_examples, parameters, args.output)


if __name__ == "__main__":
    main()
