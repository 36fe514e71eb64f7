import itertools

import numpy as np
import pytest

from recognizer import Recognizer
from tests.sounds import RATE, get_test_path, list_take_paths, make_noise, mix_with_noise, read_samples, read_word

WORD = read_word("coffee")
PLANTED = {
    "clipped": np.clip(mix_with_noise(0.3, WORD * 12, 0.3), -1, 1),
    "noisy": mix_with_noise(0.5, WORD, 0.5, level=0.05),
    "cut-off": mix_with_noise(0.3, WORD[: np.abs(WORD).argmax() + 200]),
    "mislabelled": read_samples(get_test_path("music")),
    "stray": mix_with_noise(0.3, make_noise(0.5, level=0.1) * np.hanning(8000), 0.3),
}


def test_a_healthy_library_gets_no_findings(words):
    assert words.check() == []


@pytest.mark.parametrize("kind", PLANTED)
def test_a_planted_take_is_named_with_its_remedy(kind, words):
    assert words.vet("coffee", PLANTED[kind], sample_rate=RATE)
    (take,) = words.enroll("coffee", PLANTED[kind], sample_rate=RATE).added
    findings = words.check()
    assert {finding.take for finding in findings} == {take.take}
    assert findings[0].kind == kind and f"Take {take.take} " in findings[0].message and findings[0].remedy


def test_a_good_take_passes_vetting_with_or_without_a_library(words):
    assert words.vet("coffee", get_test_path("coffee")) == Recognizer().vet("coffee", get_test_path("coffee")) == []


def test_words_that_are_alike_or_have_few_takes(words):
    words.remove("open")
    for voice in ("john", "bryce", "ljspeech"):
        first, second, third = list_take_paths("open", voice)
        words.enroll("open", first, second)
        words.enroll("opens", third, get_test_path("open", voice))
    words.enroll("alone", get_test_path("help").parents[2] / "unknown" / "garden_john.ogg")
    found = {(finding.kind, finding.word, finding.other) for finding in words.check() if finding.take is None}
    assert found == {("alike", "open", "opens"), ("few-takes", "alone", None)}


@pytest.mark.parametrize("voices", [["john"], ["john", "bryce", "ljspeech"]], ids=["one voice", "three voices"])
def test_three_takes_of_one_word_under_another_are_all_named(voices):
    words = Recognizer()
    for word, voice in itertools.product(("help", "music", "open", "next"), voices):
        words.enroll(word, *list_take_paths(word, voice))
    repeats = [
        mix_with_noise(0.3, read_samples(take), 0.3) for take in (get_test_path("music"), *list_take_paths("music")[:2])
    ]
    planted = words.enroll("help", *repeats, sample_rate=RATE).added
    findings = {(finding.take, finding.kind, finding.other) for finding in words.check() if finding.take}
    assert findings == {(take.take, "mislabelled", "music") for take in planted}
