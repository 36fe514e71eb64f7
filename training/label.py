"""Stage 3: label the pack with pitch, aligned phonemes and the teacher's targets. All of these are model-labelled.

Writes WORK/corpus.pt for stage 4, and WORK/alignment.npz for stage 5.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from training.alignment import FIRST_CHARACTER, SYMBOL, Alignment, align_phonemes, encode_column
from training.corpus import CORPUS_SHARES, NON_SPEECH_CORPORA, Corpus, load_corpus, load_spec
from training.directories import create_parser
from training.pitch import label_pitch
from training.spans import create_span_table
from training.teacher import Teacher, export_teacher, fit_lda
from training.tensors import DEVICE, FFT_SIZE, SLICE_HOP, sample_categorical, to_device

TARGET_SIZE, TARGET_SAMPLE_SIZE = 96, 1_000_000 if DEVICE == "cuda" else 300_000
MIN_PAUSE_SLICES = 5  # a shorter gap between two words is no phrase boundary


def compute_slice_weights(corpus: Corpus) -> Tensor:
    """Weight the training slices so that each corpus has its share."""
    names, counts, weights = corpus.get_column("corpus"), corpus.get_column("count"), np.zeros(len(corpus.records))
    for name, share in CORPUS_SHARES.items():
        rows = (names == name) & ~corpus.get_column("held_out")
        weights[rows] = share / max(1, counts[rows].sum())
        print(
            f"{name}: {counts[rows].sum() / 3000:.0f} min, "
            f"and {counts[(names == name) & ~rows].sum() / 3000:.0f} held out"
        )
    return corpus.expand_to_slices(weights)


def compute_mel_spectra(corpus: Corpus, mel_banks: Tensor) -> Tensor:
    window, bank = torch.hann_window(SLICE_HOP, device=DEVICE), mel_banks[len(mel_banks) // 2]
    return torch.cat(
        [torch.fft.rfft(chunk * window, FFT_SIZE).abs().square() @ bank for chunk in corpus.samples.split(100_000)]
    )


def compute_targets(corpus: Corpus, alignment: Alignment, states: Tensor, weights: Tensor, spectra: Tensor) -> Tensor:
    """Project the teacher's states onto the directions that separate diphones. Other sounds get their spectrum."""
    phonemes, positions = alignment.expand_to_slices(len(states))
    sample = sample_categorical((weights * (phonemes >= 0)).double().cumsum(0), TARGET_SAMPLE_SIZE)
    features, rows, second_half = to_device(alignment.features, torch.int64), phonemes[sample], positions[sample] > 0.5
    neighbours = features[(rows + 2 * second_half - 1).clamp(0, len(features) - 1), FIRST_CHARACTER]
    diphones = (2 * features[rows, SYMBOL] + second_half) * 10_000 + neighbours
    speakers = corpus.expand_to_slices(encode_column(corpus.get_column("speaker")))[sample]
    project, ratios = fit_lda(states[sample].float(), diphones, speakers, TARGET_SIZE, speaker_weight=3)
    targets = F.normalize(project(states) * (ratios / (ratios + 0.3)).sqrt())
    non_speech = corpus.expand_to_slices(np.isin(corpus.get_column("corpus"), NON_SPEECH_CORPORA))
    bands = F.avg_pool1d(spectra[non_speech, None] ** 0.3, 3, 1, 1)[:, 0]
    targets[non_speech] = F.pad(F.normalize(bands - bands.mean(1, keepdim=True)), (0, TARGET_SIZE - bands.shape[1]))
    return targets.half()


def get_accent(record: dict[str, object]) -> str:
    """Name the way in which an utterance realizes its phonemes: by its language, unless it is not native speech."""
    return str(record["corpus"] if record["corpus"] in ("learners", "espeak") else record["voice"])


def list_accents(corpus: Corpus) -> list[str]:
    """Accent 0 stands for any language that has no other."""
    return [
        "",
        *sorted({get_accent(record) for record in corpus.records if record["voice"] and not record["held_out"]}),
    ]


def create_phoneme_table(corpus: Corpus, alignment: Alignment) -> dict[str, Tensor]:
    indices = {name: index for index, name in enumerate(list_accents(corpus))}
    accents = np.array([indices.get(get_accent(record), 0) for record in corpus.records])
    gaps = alignment.starts - np.roll(alignment.starts + alignment.durations, 1)
    phrases = np.cumsum((gaps >= MIN_PAUSE_SLICES) | (np.diff(alignment.utterances, prepend=-1) != 0))
    columns = {"features": alignment.features, "duration": alignment.durations, "word": alignment.words}
    columns |= {"phrase": phrases, "accent": accents[alignment.utterances]}
    return {f"phoneme_{name}": to_device(values, torch.int64) for name, values in columns.items()}


def save_held_out_alignment(path: Path, corpus: Corpus, alignment: Alignment) -> None:
    """Save where each held-out word lies in its recording of the pack, in slices."""
    words = alignment.words
    firsts, lasts = np.flatnonzero(np.diff(words, prepend=-1)), np.flatnonzero(np.diff(words, append=-1))
    utterances = alignment.utterances[firsts]
    origins = (corpus.get_column("first") - corpus.get_column("offset"))[utterances]
    columns = {"corpus": corpus.get_column("corpus")[utterances], "index": corpus.get_column("index")[utterances]}
    columns |= {"start": alignment.starts[firsts] - origins, "accepted": alignment.accepted[firsts]}
    columns["stop"] = alignment.starts[lasts] + alignment.durations[lasts] - origins
    held_out = corpus.get_column("held_out")[utterances]
    np.savez_compressed(path, **{name: values[held_out] for name, values in columns.items()})


def label_corpus(corpus: Corpus, work_directory: Path) -> None:
    if not (teacher_path := work_directory / "pack/teacher.npz").exists():
        export_teacher(teacher_path)
    states, weights = Teacher(teacher_path).compute_states(corpus), compute_slice_weights(corpus)
    spectra = compute_mel_spectra(corpus, to_device(load_spec(work_directory)["mel_banks"], torch.float32))
    alignment = align_phonemes(corpus, spectra, states, weights)
    save_held_out_alignment(work_directory / "alignment.npz", corpus, alignment)
    unpitched = corpus.expand_to_slices(np.isin(corpus.get_column("corpus"), ("sounds", "effects")))
    labels = dict(zip(("phoneme", "position"), alignment.expand_to_slices(len(states)), strict=True))
    labels["pitch"] = label_pitch(corpus.samples).masked_fill(unpitched, torch.nan)
    labels["target"] = compute_targets(corpus, alignment, states, weights, spectra)
    labels |= {f"span_{name}": column for name, column in create_span_table(corpus, alignment).items()}
    corpus.labels = labels | create_phoneme_table(corpus, alignment)


def main() -> None:
    args = create_parser(__doc__).parse_args()
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    label_corpus(corpus := load_corpus(args.work), args.work)
    kept = ("corpus", "speaker", "voice", "held_out", "first", "count")
    corpus.records = [{key: record[key] for key in kept} for record in corpus.records]
    torch.save({"corpus": vars(corpus), "accents": list_accents(corpus)}, args.work / "corpus.pt")


if __name__ == "__main__":
    main()
