"""The pack's recordings in memory: all utterances end to end, with a label of each kind for every 20 ms slice."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.tensors import SAMPLE_RATE, SLICE_HOP, to_device

type Record = dict[str, Any]

# Each corpus's share of the training batches, in percent.
CORPUS_SHARES = {"learners": 17, "letters": 4, "hsk": 5, "arabic": 7, "mandarin": 0, "crowd": 4, "phrases": 1.5}
CORPUS_SHARES |= {"fillets": 11, "asterisk": 9, "russian": 2, "tuxpaint": 11, "syllables": 7, "tones": 3.5}
CORPUS_SHARES |= {"hums": 0.7, "sounds": 1.6, "effects": 0.3, "piper": 12.4, "espeak": 3}
NON_SPEECH_CORPORA = ("hums", "sounds", "effects")
MARGIN_SLICES = 8
FEATURE_COUNT = 8


@dataclass
class Corpus:
    """Slice 0 is digital silence. Training utterances precede the held-out ones.

    Attributes:
        records: One for each utterance: the pack's fields, and its corpus, first slice and slice count.
        samples: At unit speech level, shape (n_slices, SLICE_HOP).
        foreground: From 0 in a pause to 1 in the utterance's own sound.
        labels: What stage 3 adds, by name.
    """

    records: list[Record]
    samples: Tensor
    foreground: Tensor
    labels: dict[str, Tensor] = field(default_factory=dict)

    def get_column(self, key: str) -> NDArray[Any]:
        return np.array([record[key] for record in self.records])

    def expand_to_slices(self, values: NDArray[Any]) -> Tensor:
        """Repeat a value of each utterance for each of its slices."""
        return to_device(np.repeat(np.insert(values, 0, 0), np.insert(self.get_column("count"), 0, 1)))


def load_spec(work_directory: Path) -> dict[str, Any]:
    return pickle.loads((work_directory / "pack/spec.pickle").read_bytes())


def load_records(work_directory: Path, name: str, *, held_out_only: bool = False) -> list[Record]:
    """Decode one corpus of the pack. Each record gains its corpus, its index in it, and its samples."""
    shards = pickle.loads((work_directory / f"pack/{name}.pickle").read_bytes())

    def decode_shard(shard: tuple[bytes, list[Record]]) -> list[Record | None]:
        data, records = shard
        if held_out_only and not any(record["held_out"] for record in records):
            return [None] * len(records)
        samples, sample_rate = soundfile.read(io.BytesIO(data), dtype="float32")
        assert sample_rate == SAMPLE_RATE
        return [record | {"samples": samples[record["start"] : record["stop"]]} for record in records]

    with ThreadPoolExecutor() as executor:
        records = [record for decoded in executor.map(decode_shard, shards) for record in decoded]
    return [
        record | {"corpus": name, "index": index}
        for index, record in enumerate(records)
        if record and (record["held_out"] or not held_out_only)
    ]


def label_foreground(slices: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the probability that each slice is above the noise floor and within 33 dB of the peak.

    The first difference is measured too, so that a weak fricative counts.
    """
    rises = []
    for signal in (slices, np.diff(slices, axis=1)):
        levels = 10 * np.log10(signal.var(axis=1) + 1e-12)
        noise_floor = np.sort(levels)[len(levels) // 20]
        rises.append(levels - min(max(noise_floor + 7, levels.max() - 33), levels.max() - 12))
    return 1 / (1 + np.exp(np.minimum(-np.maximum(*rises) / 2, 30)))


def trim_record(record: Record) -> Record | None:
    """Cut a record to its foreground and a margin, at unit level. `offset` is the number of slices cut in front."""
    samples = record["samples"]
    slices = samples[: len(samples) // SLICE_HOP * SLICE_HOP].reshape(-1, SLICE_HOP)
    if len(slices) < 8 or slices.std() < 1e-4:
        return None
    foreground, powers = label_foreground(slices), slices.var(axis=1)
    active = np.flatnonzero(foreground > 0.5)
    kept = slice(max(0, active[0] - MARGIN_SLICES), active[-1] + 1 + MARGIN_SLICES)
    scaled = (slices[kept] - samples.mean()) / powers[powers > powers.max() / 100].mean() ** 0.5
    trimmed = {"samples": scaled.astype(np.float16), "foreground": foreground[kept]}
    return record | trimmed | {"count": len(scaled), "offset": int(kept.start)}


def load_corpus(work_directory: Path) -> Corpus:
    features, records = load_spec(work_directory)["features"], []
    for name in CORPUS_SHARES:
        records += filter(None, map(trim_record, load_records(work_directory, name)))
    records.sort(key=lambda record: record["held_out"])
    first = 1
    for record in records:
        encoded = features[record["corpus"]][record["index"]]
        record |= {"first": first, "features": np.frombuffer(encoded, np.int16).reshape(-1, FEATURE_COUNT)}
        first += record["count"]
    samples = np.concatenate([np.zeros((1, SLICE_HOP), np.float16), *(record.pop("samples") for record in records)])
    foreground = np.concatenate([[0], *(record.pop("foreground") for record in records)])
    return Corpus(records, to_device(samples), to_device(foreground, torch.float32))
