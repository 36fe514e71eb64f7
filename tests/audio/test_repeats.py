import pytest

from recognizer import Recognizer
from recognizer.errors import SeveralWordsError
from tests.sounds import RATE, make_click, make_tone, mix_with_noise, read_word

VOICES = ["john", "bryce", "ljspeech"]


def count_enrolled_takes(*parts, **options):
    return len(Recognizer().enroll("word", mix_with_noise(0.5, *parts, 0.5), sample_rate=RATE, **options).added)


@pytest.mark.parametrize("pause", [0.4, 0.8, 1.5, 3])
def test_repeats_are_refused_until_they_are_split(pause):
    first, second, third = (read_word("coffee", voice) for voice in VOICES)
    with pytest.raises(SeveralWordsError, match=r"be 3 .*--split"):
        count_enrolled_takes(first, pause, second, pause, third)
    assert count_enrolled_takes(first, pause, second, pause, third, split=True) == 3


def test_split_separates_close_takes_but_not_a_repeating_phrase():
    first, second, third = (read_word("coffee", voice) for voice in VOICES)
    assert count_enrolled_takes(first, 0.4, second, 2, third, split=True) == 3
    assert count_enrolled_takes(first, 0.4, first, 2, second, 0.4, second, 2, third, 0.4, third, split=True) == 3


def test_repeats_of_a_tone_are_detected():
    with pytest.raises(SeveralWordsError):
        count_enrolled_takes(make_tone(0.4, 200), 1, make_tone(0.5, 205))


@pytest.mark.parametrize("pause", [0.4, 1.9])
@pytest.mark.parametrize("voice", VOICES)
def test_phrase_of_different_words_is_one_take(voice, pause):
    assert (
        count_enrolled_takes(
            read_word("open", voice), pause, read_word("music", voice), pause, read_word("next", voice)
        )
        == 1
    )


def test_repeats_are_accepted_for_clicks_and_with_whole():
    assert count_enrolled_takes(make_click(), 0.4, make_click(), 0.4, make_click()) == 1
    assert count_enrolled_takes(read_word("help"), 0.5, read_word("help"), whole=True) == 1


def test_take_enrolled_with_whole_survives_export_and_import(tmp_path):
    words = Recognizer()
    words.enroll(
        "bye bye", mix_with_noise(0.5, read_word("help"), 0.5, read_word("help"), 0.5), sample_rate=RATE, whole=True
    )
    words.export(tmp_path / "takes")
    assert len(Recognizer().enroll_from(tmp_path / "takes").added) == 1
