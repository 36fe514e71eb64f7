"""Stage 4: train the acoustic network and the template model together, and write WORK/learned.npz.

The learning rate follows the elapsed share of `--minutes`. An interrupted run resumes from WORK/checkpoint.pt.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from training.batches import Batch, BatchSampler, Conditions
from training.corpus import Corpus, load_spec
from training.directories import create_parser
from training.interference import load_interference
from training.losses import LossSettings, Student
from training.models import export_weights, import_weights
from training.optimizer import Optimizer
from training.tensors import DEVICE, to_device

SCENE_PAIR_COUNT = 192 if DEVICE == "cuda" else 16
WARM_UP_STEPS, CHECKPOINT_COUNT = 100, 12
VALIDATION_CONDITIONS = {
    "own": Conditions(degraded_query=0, degraded_key=0, same_speaker=1, typed_key=0),
    "other": Conditions(degraded_query=0, degraded_key=0, same_speaker=0, typed_key=0),
    "degraded": Conditions(degraded_query=1, degraded_key=0, same_speaker=1, typed_key=0),
    "typed": Conditions(degraded_query=0, degraded_key=0, same_speaker=0, typed_key=1),
}
# The held-out corpora of each validation set, and the conditions that apply to it.
VALIDATION_SETS = {
    "mandarin": (("mandarin",), ("own", "other", "degraded")),
    "arabic": (("arabic",), ("own", "other", "degraded")),
    "english": (("learners", "letters"), ("other", "degraded", "typed")),
    "european": (("tuxpaint", "fillets", "asterisk"), ("own", "typed")),
}


class Trainer:
    def __init__(self, student: Student, peak_learning_rate: float) -> None:
        self.student, self.losses, self._peak_learning_rate = student.to(DEVICE), {}, peak_learning_rate
        hidden_layers = (
            student.network.stem,
            *student.network.expand,
            *student.network.merge,
            student.template_model.second,
        )
        self.optimizer = Optimizer(student, [layer.weight for layer in hidden_layers])

    def run_step(self, batch: Batch) -> None:
        losses = self.student(batch)
        sum(getattr(self.student.settings, name, 0) * loss for name, loss in losses.items()).backward()
        self.optimizer.step()
        self.losses = {name: loss.detach() for name, loss in losses.items()}

    def set_progress(self, step: int, fraction: float) -> None:
        self.optimizer.learning_rate.fill_(
            self._peak_learning_rate * max(0, min(step / WARM_UP_STEPS, 1, 1.3 * (1 - fraction)))
        )


def create_validation_batches(corpus: Corpus, spec: dict[str, Any], work_directory: Path) -> dict[str, list[Batch]]:
    """Render fixed batches of held-out words that have several takes, in held-out rooms."""
    torch.manual_seed(1)
    labels, batches = corpus.labels, {}
    sampler = BatchSampler(corpus, spec, load_interference(work_directory, held_out=True), labels["span_weight"])
    for name, (corpora, conditions) in VALIDATION_SETS.items():
        in_set = to_device(np.isin(corpus.get_column("corpus"), corpora))[labels["span_utterance"]]
        sampler.set_span_weights(
            labels["span_weight"] * (in_set & labels["span_held_out"] & (labels["span_group_size"] > 1))
        )
        for condition in conditions:
            batches[f"{name} {condition}"] = [
                sampler.sample_batch(SCENE_PAIR_COUNT, VALIDATION_CONDITIONS[condition]) for _ in range(6)
            ]
    return batches


@torch.no_grad()
def validate(student: Student, batches: dict[str, list[Batch]]) -> dict[str, float]:
    """Return the percentage of queries that are nearer to another word's key than to their own."""
    student.eval()
    errors = {
        name: 100 * float(np.mean([float(student(batch)["word_error"]) for batch in each]))
        for name, each in batches.items()
    }
    student.train()
    return errors | {"mean": float(np.mean([*errors.values()]))}


def capture_graph(run_step: Callable[[], None]) -> Callable[[], None]:
    """On a GPU, record a step's thousands of small kernels, so that one call launches them all."""
    if DEVICE != "cuda":
        return run_step
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            run_step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        run_step()
    return graph.replay


def export_models(student: Student, spec: dict[str, Any], accents: list[str], path: Path) -> None:
    templates = {f"template.{name}": array for name, array in export_weights(student.template_model).items()}
    names = {"template.feature_names": np.array(spec["feature_names"]), "template.accent_names": np.array(accents)}
    np.savez(path, **export_weights(student.network), **templates, **names)


def format_values(values: dict[str, Tensor] | dict[str, float]) -> str:
    return "; ".join(f"{name} {float(value):.3g}" for name, value in values.items())


def load_labelled_corpus(work_directory: Path) -> tuple[Corpus, list[str]]:
    saved = torch.load(work_directory / "corpus.pt", DEVICE, weights_only=False)
    return Corpus(**saved["corpus"]), saved["accents"]


def create_training_sampler(corpus: Corpus, spec: dict[str, Any], work_directory: Path) -> BatchSampler:
    weights = corpus.labels["span_weight"] * ~corpus.labels["span_held_out"]
    return BatchSampler(corpus, spec, load_interference(work_directory, held_out=False), weights)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--minutes", type=float, required=True, help="the training time")
    parser.add_argument("--initial-weights", type=Path, help="a learned.npz whose acoustic network to start from")
    parser.add_argument("--learning-rate", type=float, default=2.5e-3, help="the peak of the schedule")
    parser.add_argument("--imitation", type=float, default=LossSettings().imitation, help="the weight of that loss")
    args = parser.parse_args()
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True
    spec, (corpus, accents) = load_spec(args.work), load_labelled_corpus(args.work)
    validation_batches = create_validation_batches(corpus, spec, args.work)
    sampler = create_training_sampler(corpus, spec, args.work)
    student = Student(corpus, spec, len(accents), LossSettings(imitation=args.imitation))
    if args.initial_weights:
        import_weights(student.network, np.load(args.initial_weights))
    trainer, step, fraction = Trainer(student, args.learning_rate), 0, 0.0
    if (checkpoint_path := args.work / "checkpoint.pt").exists():
        step, fraction, student_state, optimizer_state = torch.load(checkpoint_path, DEVICE)
        trainer.student.load_state_dict(student_state)
        trainer.optimizer.load_state_dict(optimizer_state)
    torch.manual_seed(step)
    run_step = capture_graph(lambda: trainer.run_step(sampler.sample_batch(SCENE_PAIR_COUNT, Conditions())))
    start_time = time.monotonic() - 60 * args.minutes * fraction
    for checkpoint in range(int(fraction * CHECKPOINT_COUNT) + 1, CHECKPOINT_COUNT + 1):
        while (fraction := (time.monotonic() - start_time) / 60 / args.minutes) < checkpoint / CHECKPOINT_COUNT:
            trainer.set_progress(step := step + 1, fraction)
            run_step()
            if step % 10 == 0 and trainer.losses["words"].isnan():  # also waits for the GPU
                raise SystemExit(f"The loss is NaN at step {step}. Run again to resume from the last checkpoint.")
        torch.save(
            (step, fraction, trainer.student.state_dict(), trainer.optimizer.state_dict()),
            partial_path := args.work / "checkpoint.part",
        )
        partial_path.replace(checkpoint_path)
        export_models(trainer.student, spec, accents, args.work / "learned.npz")
        print(f"step {step}: {format_values(trainer.losses)}")
        print(f"  {format_values(validate(trainer.student, validation_batches))}", flush=True)


if __name__ == "__main__":
    main()
