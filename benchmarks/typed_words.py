"""Lone words that are typed and never recorded, and what one recorded take gains where a typed word fails."""

import argparse
import time
from collections import Counter
from pathlib import Path

from benchmarks.corpus import Takes, load_speakers
from recognizer import Recognizer
from recognizer.audio.recording import SAMPLE_RATE, Samples

DIGITS = "zero one two three four five six seven eight nine".split()
ARABIC_DIGITS = "صِفْر واحِد اِثْنان ثَلاثَة أَرْبَعَة خَمْسَة سِتَّة سَبْعَة ثَمانِيَة تِسْعَة".split()


def get_spellings(labels: list[str], language: str) -> dict[str, str]:
    """Return the text to type for each usable label. The Arabic corpus is labelled in English."""
    if language == "ar":
        return dict(zip(DIGITS, ARABIC_DIGITS, strict=True))
    return {label: label for label in labels if label[-1].isdigit() == (language == "cmn")}


def recognize_take(words: Recognizer, samples: Samples) -> str | None:
    return words.recognize_many([samples], sample_rate=SAMPLE_RATE)[0].word


def count_outcomes(speakers: list[Takes], language: str) -> Counter[str]:
    """Type each half of the words in turn. Where a speaker's first take fails, enroll it and try the others."""
    spellings, counts = get_spellings(sorted({word for takes in speakers for word in takes}), language), Counter[str]()
    for half in (0, 1):
        texts = [*spellings.values()][half::2]
        (words := Recognizer()).enroll_typed(texts, language)
        for label, takes in (item for speaker in speakers for item in speaker.items() if item[0] in spellings):
            text, results = spellings[label], [recognize_take(words, take.samples) for take in takes]
            if text not in texts:
                counts.update(unknown=len(results), accepted=sum(map(bool, results)))
                continue
            counts.update(known=len(results), rejected=sum(result != text for result in results))
            if results[0] != text and len(takes) > 1:
                [take] = words.enroll(text, takes[0].samples, sample_rate=SAMPLE_RATE, whole=True).added
                counts.update(retried=len(takes) - 1, before=sum(result != text for result in results[1:]))
                counts.update(after=sum(recognize_take(words, take.samples) != text for take in takes[1:]))
                words.remove(text, take=take.take)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", metavar="LANGUAGE=CORPUS")
    print("| Corpus | Language | False rejects | False accepts | Failed words: false rejects | With one take |")
    for language, corpus in (argument.split("=", 1) for argument in parser.parse_args().corpora):
        counts = count_outcomes(load_speakers(Path(corpus), 4), language)
        ratios = ("rejected", "known"), ("accepted", "unknown"), ("before", "retried"), ("after", "retried")
        cells = (f"{counts[part] / max(1, counts[whole]):.1%} of {counts[whole]} |" for part, whole in ratios)
        print(f"| {Path(corpus).name} | {language} |", *cells, flush=True)
    start_s = time.perf_counter()
    Recognizer().enroll_typed([f"room {number}" for number in range(500)])
    print(f"Typing 500 words: {time.perf_counter() - start_s:.1f} s")


if __name__ == "__main__":
    main()
