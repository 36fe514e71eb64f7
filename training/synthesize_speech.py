"""Stage 1: synthesize transcribed speech into WORK/piper and WORK/espeak, each with a `texts.csv`.

Piper needs onnxruntime, so this stage runs in the Python 3.14 environment and does not import the package.
"""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from training.directories import create_parser
from training.texts import read_dialog_lines, read_stamp_descriptions, read_transcripts
from training.voices import SAMPLE_RATE, Piper, synthesize_espeak

PIPER_VOICES = ("john", "bryce", "norman", "kristin", "ljspeech")
ESPEAK_LANGUAGES = (
    "af am ar bg bn ca cs cy da de el en-gb en-us es et eu fa fi fr-fr ga gu he hi hr hu id is it ka kn ko lt lv ml mr "
    "nb nl pa pl pt pt-br ro ru sk sl sq sr sv sw ta te tr uk ur vi"
).split()
ESPEAK_VARIANTS = (
    "m1 m2 m3 m4 m5 m6 m7 m8 f1 f2 f3 f4 f5 klatt klatt2 klatt3 klatt4 adam Alicia Andrea Andy Annie antonio aunty "
    "belinda benjamin boris david Denis ed edward Gene grandma grandpa iven john linda max Michael paul quincy rob"
).split()
# The words of the English test corpora, and their homophones, are not synthesized as isolated words.
EXCLUDED_WORDS = frozenset(
    "zero one won two too three four for fore five six seven eight ate nine yes no know up down left right write on "
    "off stop go close open print process project signal speaker speech".split()
)
CONFUSABLE_LETTERS = ("aeiou", "pbtdkg", "fvsz", "mnlr", "pfh", "tsk", "bdmn")
MINIMAL_PAIR_COUNT, SENTENCE_COUNT, WORD_SEQUENCE_COUNT, ESPEAK_UTTERANCES_PER_LANGUAGE = 650, 1500, 700, 36

type Utterance = tuple[str, str, str, NDArray[np.float32]]  # text, speaker, language, samples


def load_english_words() -> list[str]:
    """Return the whole-word tokens of GPT-2's vocabulary, which are common English words."""
    tokens = json.loads(Path(hf_hub_download("openai-community/gpt2", "vocab.json")).read_text(encoding="utf-8"))
    words = [token[1:] for token in tokens if re.fullmatch("Ġ[a-z]{3,10}", token)]  # Ġ starts a word
    return [word for word in words if re.search("[aeiou]", word) and word not in EXCLUDED_WORDS]


def sample_minimal_pairs(words: list[str], count: int, rng: np.random.Generator) -> Iterator[tuple[str, str]]:
    """Yield pairs of short texts that differ in one letter."""
    while count:
        text = min((words[index] for index in rng.integers(len(words), size=3)), key=len)
        index, letters = rng.integers(len(text)), rng.choice(CONFUSABLE_LETTERS)
        other = text[:index] + rng.choice(list(letters)) + text[index + 1 :]
        if text[index] in letters and other != text and other not in EXCLUDED_WORDS:
            count -= 1
            yield text, other


def generate_piper_utterances(sentences: list[str], rng: np.random.Generator) -> Iterator[Utterance]:
    onnxruntime.set_seed(0)
    voices, words = {name: Piper(name) for name in PIPER_VOICES}, load_english_words()

    def synthesize(text: str, name: str, length_scale: float) -> Utterance:
        samples = voices[name].synthesize(text, length_scale=length_scale, noise_scale=rng.uniform(0.4, 0.85))
        return text, name, "en-us", samples

    for pair in sample_minimal_pairs(words, MINIMAL_PAIR_COUNT, rng):
        names = rng.choice(PIPER_VOICES, 3, replace=False)
        for text in pair:
            takes = [synthesize(text + rng.choice(list("..!?,")), name, rng.uniform(0.9, 1.4)) for name in names]
            max_length = 1.7 * min(len(take[-1]) for take in takes)  # Piper may append babble to a short text
            yield from (take for take in takes if len(take[-1]) <= max_length)
    sequences = [" ".join(rng.choice(words, rng.integers(2, 6))) + "." for _ in range(WORD_SEQUENCE_COUNT)]
    for text in (*rng.permutation(sentences)[:SENTENCE_COUNT], *sequences):
        yield synthesize(str(text), rng.choice(PIPER_VOICES), rng.uniform(0.85, 1.2))


def generate_espeak_utterances(descriptions: list[dict[str, str]], rng: np.random.Generator) -> Iterator[Utterance]:
    """Yield each sequence of words in two voices. The words are from the translations of Tux Paint."""
    for language in ESPEAK_LANGUAGES:
        code = language.split("-")[0]
        tokens = {token.strip(".,!?।") for texts in descriptions for token in texts.get(code, "").lower().split()}
        words = sorted(token for token in tokens - EXCLUDED_WORDS if len(token) > 1 and not re.search(r"[!-@]", token))
        for _ in range(ESPEAK_UTTERANCES_PER_LANGUAGE // 2 if len(words) > 50 else 0):
            text = ", ".join(" ".join(rng.choice(words, rng.integers(1, 3))) for _ in range(3))
            for variant in rng.choice(ESPEAK_VARIANTS, 2, replace=False):
                rate, pitch = int(rng.integers(125, 185)), int(rng.integers(25, 80))
                samples = synthesize_espeak(text, voice=f"{language}+{variant}", words_per_minute=rate, pitch=pitch)
                yield text, variant, language, samples


def write_corpus(output_directory: Path, utterances: Iterable[Utterance]) -> None:
    """Write the samples, then `texts.csv`. A corpus that has that file is complete, and is skipped."""
    if (output_directory / "texts.csv").exists():
        return
    output_directory.mkdir(parents=True, exist_ok=True)
    rows = [("path", "text", "speaker", "language")]
    for index, (text, speaker, language, samples) in enumerate(utterances):
        soundfile.write(output_directory / f"{index}.wav", 0.7 * samples / (np.abs(samples).max() + 1e-9), SAMPLE_RATE)
        rows.append((f"{index}.wav", text, speaker, language))
    with (output_directory / "texts.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def main() -> None:
    args = create_parser(__doc__, with_sources=True).parse_args()
    scripts = sorted(args.packages.glob("games/fillets-ng/script/*/dialogs_cs.lua"))
    sentences = {english for script in scripts for _, _, english, _ in read_dialog_lines(script)}
    sentences |= {row["text"] + "." for row in read_transcripts(args.data / "learners")[::4]}
    sentences = sorted(text for text in sentences if re.fullmatch(r"[A-Za-z ,'\u2019]{12,70}[.?!]", text))
    write_corpus(args.work / "piper", generate_piper_utterances(sentences, np.random.default_rng(0)))
    descriptions = [*map(read_stamp_descriptions, sorted(args.packages.glob("tuxpaint/stamps/**/*.txt")))]
    write_corpus(args.work / "espeak", generate_espeak_utterances(descriptions, np.random.default_rng(1)))


if __name__ == "__main__":
    main()
