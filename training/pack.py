"""Stage 2: write all that the next two stages read into WORK/pack, as Opus streams and plain arrays.

The pack is small enough to copy to a machine with a GPU, which needs neither the corpora nor the package. A corpus is
a pickled list of (encoded audio, records). `spec.pickle` has the front end's constants and the encoded transcripts.
"""

import io
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
import soxr

from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.features import network
from recognizer.features.phonemes import RESERVED_FEATURES, Inventory, name_features
from recognizer.features.phonemizer import get_voice, phonemize
from training.directories import create_parser
from training.sources import BACKGROUND_CORPORA, FOREGROUND_CORPORA, Directories, Source

SHARD_SAMPLES = 300 * SAMPLE_RATE
MAX_UTTERANCE_SAMPLES = 20 * SAMPLE_RATE
MAX_BACKGROUND_SAMPLES = 150 * SAMPLE_RATE
GAP_SAMPLES = 640
BITRATE = 22_000
MIN_FEATURE_COUNT = 20
WARP_FACTORS = np.exp(np.linspace(-0.14, 0.14, 15))  # of the frequency axis, for other vocal tract lengths

type Record = dict[str, Any]
type Shard = tuple[bytes, list[Record]]


def read_samples(path: Path) -> Samples:
    if path.suffix == ".g722":  # it has no header
        with av.open(path, format="g722") as container:
            return np.hstack([frame.to_ndarray()[0] for frame in container.decode()]).astype(np.float32) / 2**15
    with soundfile.SoundFile(path) as file:
        samples = file.read(MAX_BACKGROUND_SAMPLES // SAMPLE_RATE * file.samplerate, "float32", always_2d=True)
        return soxr.resample(samples[:, 0], file.samplerate, SAMPLE_RATE, "MQ")


def trim_silence(samples: Samples) -> Samples:
    """Keep 0.16 s on each side of the part that is within 30 dB of the peak."""
    powers = samples[: len(samples) // 320 * 320].reshape(-1, 320).var(axis=1)
    active = np.flatnonzero(powers > powers.max(initial=0) / 1000)
    return samples[max(0, active[0] - 8) * 320 : (active[-1] + 9) * 320] if len(active) else samples[:0]


def encode_opus(samples: Samples) -> bytes:
    with av.open(output := io.BytesIO(), "w", format="ogg") as container:
        options = {"compression_level": "1"}
        stream = container.add_stream("libopus", SAMPLE_RATE, options, layout="mono", bit_rate=BITRATE, format="flt")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return output.getvalue()


def create_records(sources: list[Source]) -> list[Record]:
    records = [
        {"speaker": each.speaker, "held_out": each.held_out, "label": each.label, "pronunciation": (), "voice": None}
        for each in sources
    ]
    indices_by_language = defaultdict(list)
    for index, source in enumerate(sources):
        if source.text:
            indices_by_language[source.language].append(index)
    for language, indices in indices_by_language.items():
        texts = [sources[index].text for index in indices]
        for index, text, pronunciation in zip(indices, texts, phonemize(texts, language), strict=True):
            records[index] |= {"text": text, "pronunciation": pronunciation, "voice": get_voice(language)}
    return records


def create_shards(sources: list[Source], data_directory: Path, max_samples: int) -> Iterator[Shard]:
    """Keep the public corpora as they are encoded, and join all other recordings into long Opus streams."""
    parts, records, length = [], [], 0
    for source, record in zip(sources, create_records(sources), strict=True):
        if isinstance(source.audio, Path) and source.audio.is_relative_to(data_directory):
            yield source.audio.read_bytes(), [record | {"start": 0, "stop": None}]
            continue
        try:
            samples = trim_silence(read_samples(source.audio)) if isinstance(source.audio, Path) else source.audio
        except (soundfile.LibsndfileError, ValueError):  # the packages hold a few empty files
            continue
        if 0 < len(samples) <= max_samples:
            records.append(record | {"start": length, "stop": length + len(samples)})
            parts += [0.7 * samples / np.abs(samples).max(), np.zeros(GAP_SAMPLES, np.float32)]
            length += len(samples) + GAP_SAMPLES
        if length > SHARD_SAMPLES:
            yield encode_opus(np.concatenate(parts)), records
            parts, records, length = [], [], 0
    if parts:
        yield encode_opus(np.concatenate(parts)), records


def create_spec(records_by_corpus: dict[str, list[Record]]) -> dict[str, Any]:
    all_records: Iterable[Record] = (record for records in records_by_corpus.values() for record in records)
    counts = Counter(name for record in all_records for row in name_features(record["pronunciation"]) for name in row)
    names = [*RESERVED_FEATURES, *sorted(name for name, count in counts.items() if name and count >= MIN_FEATURE_COUNT)]
    inventory = Inventory(names)
    return {
        "feature_names": names,
        "features": {
            corpus: [inventory.encode(record["pronunciation"]).tobytes() for record in records]
            for corpus, records in records_by_corpus.items()
        },
        "mel_banks": [network.create_mel_bank(factor).tolist() for factor in WARP_FACTORS],
        "combs": network.create_harmonic_combs().tolist(),
        "pitch_octaves": network.PITCH_OCTAVES.tolist(),
        "taps": network.TAPS,
    }


def main() -> None:
    parser = create_parser(__doc__, with_sources=True)
    args = parser.parse_args()
    directories, records_by_corpus = Directories(args.data, args.packages, args.work), {}
    (output_directory := args.work / "pack").mkdir(parents=True, exist_ok=True)
    for name, list_sources in (BACKGROUND_CORPORA | FOREGROUND_CORPORA).items():
        if not (path := output_directory / f"{name}.pickle").exists():
            max_samples = MAX_UTTERANCE_SAMPLES if name in FOREGROUND_CORPORA else MAX_BACKGROUND_SAMPLES
            path.write_bytes(pickle.dumps([*create_shards([*list_sources(directories)], args.data, max_samples)]))
        records = [record for _, shard_records in pickle.loads(path.read_bytes()) for record in shard_records]
        if name in FOREGROUND_CORPORA:
            records_by_corpus[name] = records
        transcribed_count = sum(bool(record["pronunciation"]) for record in records)
        print(f"{name}: {len(records)} recordings, {transcribed_count} transcribed, {path.stat().st_size >> 20} MiB")
    (output_directory / "spec.pickle").write_bytes(pickle.dumps(create_spec(records_by_corpus)))


if __name__ == "__main__":
    main()
