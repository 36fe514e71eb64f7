"""Typed words in running speech, beside PocketSphinx with the same grammar: digit strings and coffee orders."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle, permutations
from pathlib import Path

import hassil
import numpy as np

from benchmarks.connected import compute_edit_distance
from benchmarks.corpus import load_recordings, load_samples
from benchmarks.peer_process import PeerJob
from benchmarks.scenes import measure_active_power
from benchmarks.timing import restrict_to_cores
from benchmarks.typed_words import DIGITS
from recognizer import Recognizer, RecognizerError, VoiceControl
from recognizer.audio.recording import SAMPLE_RATE, Samples

SNRS_DB = range(6, 25, 3)

# The grammar of Picovoice's speech-to-intent benchmark, with the slot names of its labels.
REQUESTS = "brew|can i get|can i have|i want|get me|give me|i'd like|make me|may i have"
AMOUNTS = ("", "a little bit of ", "a bit of ", "some ", "a lot of ", "lots of ")
MILKS = ("milk", "skim milk", "whole milk", "soy milk", "almond milk", "cream")
DRINKS = "americano,cappuccino,espresso,iced mocha,latte,mocha,coffee,drip coffee,house coffee,iced coffee"
LISTS = {
    "size": ["small", "medium", "large", *(f"{number} ounce" for number in ("eight", "twelve", "sixteen", "twenty"))],
    "roast": [f"{kind} roast" for kind in ("light", "medium", "dark")],
    "numberOfShots": [f"{count} shot" for count in ("single", "double", "triple")],
    "coffeeDrink": DRINKS.split(","),
    "milkAmount": [amount + kind for amount in AMOUNTS for kind in MILKS],
    "sugarAmount": [amount + kind for amount in AMOUNTS for kind in ("sugar", "brown sugar", "sweetener")],
}
MODIFIERS = ("[{size}]", "[{roast}]", "[{numberOfShots}]")
ENDING = "{coffeeDrink} [with ({milkAmount} [and {sugarAmount}]|{sugarAmount} [and {milkAmount}])]"
ORDER = f"({REQUESTS}) (a|an) ({';'.join(MODIFIERS)}) {ENDING}"


def create_order_jsgf() -> str:
    modifiers = "|".join(map(" ".join, permutations(MODIFIERS)))
    order = f"({REQUESTS}) (a|an) ({modifiers}) {ENDING}".replace("{", "<").replace("}", ">")
    rules = "".join(f"<{name}> = {'|'.join(values)};\n" for name, values in LISTS.items())
    return f"#JSGF V1.0;\ngrammar orders;\npublic <order> = {order};\n{rules}"


def parse_orders(transcripts: list[str]) -> list[dict[str, str] | None]:
    lists = {name: {"values": values} for name, values in LISTS.items()}
    intents = hassil.Intents.from_dict(
        {"language": "en", "intents": {"order": {"data": [{"sentences": [ORDER]}]}}, "lists": lists}
    )
    results = (hassil.recognize(transcript, intents) for transcript in transcripts)
    return [result and {name: entity.value for name, entity in result.entities.items()} for result in results]


def run_peer(grammar: str, sounds: list[Samples]) -> tuple[list[str], float]:
    """Return PocketSphinx's transcripts and processor seconds, without the time to load its model."""
    PeerJob("sphinx:transcribe_recordings", grammar, sounds[:1])()
    return PeerJob("sphinx:transcribe_recordings", grammar, sounds).run_timed(time.process_time)


def measure_strings(directory: Path) -> None:
    rows = [*csv.DictReader((directory / "texts.csv").read_text(encoding="utf-8").splitlines())]
    sounds, expected = [load_samples(directory / row["path"]) for row in rows], [row["text"].split() for row in rows]
    (words := Recognizer()).enroll_typed(DIGITS)

    def transcribe_string(samples: Samples) -> list[str | None]:
        try:
            return [match.word for match in words.recognize_connected(samples, sample_rate=SAMPLE_RATE)]
        except RecognizerError:
            return []

    transcripts, _ = run_peer(f"#JSGF V1.0;\ngrammar digits;\npublic <digits> = ({'|'.join(DIGITS)})+;", sounds)
    systems = {"recognizer": map(transcribe_string, sounds), "PocketSphinx": map(str.split, transcripts)}
    for name, results in systems.items():
        error_count, word_count = (
            sum(map(compute_edit_distance, expected, results, strict=True)),
            sum(map(len, expected)),
        )
        print(f"Digit strings, {name}: word error rate {error_count / word_count:.1%} of {word_count}", flush=True)


def add_noise(samples: Samples, noises: list[Samples], snr_db: float, rng: np.random.Generator) -> Samples:
    padded, source = np.pad(samples, SAMPLE_RATE), noises[rng.integers(len(noises))]
    noise = np.resize(np.roll(source, rng.integers(len(source))), len(padded)) + rng.normal(0, 1e-4, len(padded))
    mixture = (
        padded + noise * (measure_active_power(samples) / measure_active_power(noise) / 10 ** (snr_db / 10)) ** 0.5
    )
    return (0.5 * mixture / np.abs(mixture).max()).astype(np.float32)


def measure_orders(directory: Path, labels_path: Path, noises: list[Samples], work_directory: Path) -> None:
    labels, rng = json.loads(labels_path.read_bytes()), np.random.default_rng(0)
    sounds = [
        add_noise(load_samples(directory / name), noises, snr_db, rng) for name, snr_db in zip(labels, cycle(SNRS_DB))
    ]
    expected = [{name: value.strip() for name, value in slots.items()} for slots in labels.values()]
    commands_path, library_path = work_directory / "orders.toml", work_directory / "orders.sqlite"
    lists = "".join(f"{name} = {json.dumps(values)}\n" for name, values in LISTS.items())
    commands_path.write_text(f'[lists]\n{lists}[[command]]\nsay = "{ORDER}"\n', encoding="utf-8")
    command = [sys.executable, "-m", "recognizer", "type", "--commands", commands_path, "--library", library_path]
    subprocess.run(command, check=True, capture_output=True)
    words = Recognizer(library_path)

    def decode_order(samples: Samples) -> dict[str, str] | None:
        with VoiceControl(words, commands_path, SAMPLE_RATE, dry_run=True) as control:
            orders = [dict(event.values) for event in control.feed(samples) + control.flush() if event.command]
        return orders[0] if len(orders) == 1 else None

    decode_order(sounds[0])
    start_s = time.process_time()
    systems = {"recognizer": ([*map(decode_order, sounds)], time.process_time() - start_s)}
    transcripts, peer_time_s = run_peer(create_order_jsgf(), sounds)
    systems["PocketSphinx"] = parse_orders(transcripts), peer_time_s
    for name, (orders, time_s) in systems.items():
        failures = [order for order, slots in zip(orders, expected, strict=True) if order != slots]
        print(
            f"Orders, {name}: {len(failures) / len(orders):.1%} of {len(orders)} fail, "
            f"{sum(map(bool, failures)) / len(orders):.1%} by a wrong order; "
            f"{sum(map(len, sounds)) / SAMPLE_RATE / time_s:.0f}x real time"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strings", type=Path, required=True, help="digit strings, with a texts.csv")
    parser.add_argument("--orders", type=Path, required=True, help="recordings of coffee orders")
    parser.add_argument("--labels", type=Path, required=True, help="a JSON object of each order's slots, by file name")
    parser.add_argument("--noise", type=Path, nargs="+", required=True, help="directories of backgrounds")
    args = parser.parse_args()
    noises = [recording.samples for directory in args.noise for recording in load_recordings(directory)]
    with restrict_to_cores(1), tempfile.TemporaryDirectory() as work_directory:
        measure_strings(args.strings)
        measure_orders(args.orders, args.labels, noises, Path(work_directory))


if __name__ == "__main__":
    main()
