"""Words that are typed and never recorded, alone and beside recorded takes."""

import shutil

import pytest

from recognizer import Recognizer, RecognizerError
from recognizer.errors import SettingError
from recognizer.features.phonemizer import list_pronunciations, phonemize
from recognizer.features.templates import load_template_model
from tests.sounds import RATE, SAMPLES, get_test_path, list_take_paths, mix_with_noise, read_word

NAMES = sorted(path.name for path in (SAMPLES / "enroll").iterdir())
requires_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="requires the program espeak-ng")


@pytest.fixture
def typed_words():
    words = Recognizer()
    words.enroll_typed(NAMES)
    return words


@requires_espeak
@pytest.mark.parametrize("voice", ["john", "bryce", "ljspeech"])
def test_typed_words_are_recognized_and_unknown_words_refused(voice, typed_words):
    matches = typed_words.recognize_many([get_test_path(name, voice) for name in NAMES])
    assert [match.nearest for match in matches] == NAMES
    assert sum(match.word is not None for match in matches) >= 9
    assert not any(match.word for match in typed_words.recognize_many(SAMPLES.glob(f"unknown/*_{voice}.ogg")))


@requires_espeak
def test_a_string_may_mix_typed_and_recorded_words():
    words, names = Recognizer(), ["open", "music", "coffee", "repeat"]
    words.enroll_typed(names[::2])
    for name in names[1::2]:
        words.enroll(name, *list_take_paths(name))
    samples = mix_with_noise(0.5, *(part for name in names for part in (read_word(name), 0.2)), 0.5)
    assert [match.word for match in words.recognize_connected(samples, sample_rate=RATE)] == names


@requires_espeak
def test_one_recorded_take_teaches_another_pronunciation(typed_words):
    typed_words.enroll_typed("kettle")
    assert typed_words.recognize(get_test_path("coffee")).word != "kettle"
    typed_words.remove("coffee")
    typed_words.enroll("kettle", list_take_paths("coffee")[0])
    assert typed_words.recognize(get_test_path("coffee")).word == "kettle"


@requires_espeak
def test_a_stored_word_is_heard_without_espeak(tmp_path, monkeypatch):
    with Recognizer(tmp_path / "words.sqlite") as words:
        words.enroll_typed(["music", "cancel"])
    monkeypatch.setenv("PATH", str(tmp_path))
    with Recognizer(tmp_path / "words.sqlite") as words:
        assert words.recognize(get_test_path("music")).word == "music"
        with pytest.raises(RecognizerError, match="requires the program espeak-ng"):
            words.enroll_typed("open")


def test_given_phonemes_replace_the_spelling():
    words = Recognizer()
    words.enroll_typed("tune", phonemes="ˈmjuːzɪk")
    words.enroll_typed("stop", phonemes="k ˈæ n s əl")
    assert [words.recognize(get_test_path(name)).word for name in ("music", "cancel")] == ["tune", "stop"]


@pytest.mark.parametrize("text", ["/ˈlaɪt ɑːn/", "l ˈaɪ t | ɑː n", "'laɪt ɑ:n"])
def test_dictionary_and_keyboard_notations_give_the_same_phonemes(text):
    assert load_template_model().inventory.split_phonemes(text) == (("l", "ˈaɪ", "t"), ("ɑː", "n"))


@requires_espeak
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": "open", "language": "qqq"}, "Unknown language 'qqq'"),
        ({"text": "open", "language": "../voices/en"}, "Unknown language"),
        ({"text": "..."}, "nothing to pronounce"),
        ({"text": "open", "phonemes": "o#n"}, "Unknown symbol '#'"),
        ({"text": "7777777777 " * 3}, "the limit is 120"),
    ],
)
def test_invalid_input_is_named_and_nothing_is_stored(arguments, message):
    words = Recognizer()
    with pytest.raises(SettingError, match=message):
        words.enroll_typed(**arguments)
    assert words.words() == []


@requires_espeak
def test_a_batch_gives_each_text_its_own_phonemes():
    texts = ["one, two. three!", "", "[[p_p_p_p_p_p_p]]", "-v de", "four\nfive", "six"]
    assert phonemize(texts, "en") == [phonemize([text], "en")[0] for text in texts]


@requires_espeak
def test_function_words_get_their_weak_forms():
    assert [len(forms) for forms in list_pronunciations(["a", "to", "coffee"], "en")] == [2, 2, 1]


@requires_espeak
def test_the_four_tones_of_mandarin_differ():
    assert len(set(phonemize(["妈", "麻", "马", "骂"], "cmn"))) == 4


def test_another_front_end_refuses_typed_words():
    with pytest.raises(SettingError, match="features='learned'"):
        Recognizer(features="mfcc").enroll_typed("tune", phonemes="mjuːzɪk")
