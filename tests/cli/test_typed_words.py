"""`type`, `record --commands`, and the commands that read a take's sound."""

import pytest

from recognizer import Recognizer
from tests.integrations.helpers import needs_espeak
from tests.room import needs_sound
from tests.sounds import SAMPLES, get_test_path, list_take_paths, parse_json_lines, read_word

COFFEE = "k ˈɔ f i"


def list_words(result):
    return list(dict.fromkeys(line["word"] for line in parse_json_lines(result.stdout)))


@needs_espeak
def test_type_shows_the_phonemes_and_keeps_the_language_of_the_library(run):
    assert "l ˈɪ ç t" in run("type", "Licht", "aus", "--language", "de").stdout
    assert [
        (line["typed"]["language"], line["added"])
        for line in parse_json_lines(run("type", "Tür", "Licht", "--json").stdout)
    ] == [("de", True), ("de", False)]


@needs_espeak
def test_type_adds_only_what_a_commands_file_lacks(run, library, tmp_path):
    (tmp_path / "a.toml").write_text(
        'wake = "hey you"\n[[command]]\nsay = "open music [right now] {20..21:n}"\nconfirm = "yes"'
    )
    assert list_words(run("type", "--commands", "a.toml", "--json")) == ["hey you", "right now", "yes", "twenty", "one"]
    assert "has all the words" in run("type", "--commands", "a.toml").stderr


@needs_espeak
def test_numbers_are_typed_in_the_language_that_the_listener_will_expect(run, tmp_path):
    (tmp_path / "a.toml").write_text('[[command]]\nsay = "stufe {3..3:n}"')
    assert list_words(run("type", "--commands", "a.toml", "--language", "de", "--json")) == ["stufe", "drei"]
    assert "not enrolled" not in run("check", "--commands", "a.toml").output
    assert run("spot", get_test_path("music"), "--commands", "a.toml").exit_code == 0
    assert 'Add language = "fr"' in run("type", "--commands", "a.toml", "--language", "fr").stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "Give each WORD"),
        (["a", "--commands", "a.toml"], "Give each WORD"),
        (["a", "b", "--phonemes", "a"], "one WORD"),
        (["a", "--phonemes", "$"], "Unknown symbol '$'"),
        (["a", "--language", "English"], "Unknown language"),
        (["--commands", "absent.toml"], "Cannot read absent.toml"),
        pytest.param(["a", "--language", "zz"], "Unknown language", marks=needs_espeak),
        pytest.param(["a", "..."], "nothing to pronounce", marks=needs_espeak),
    ],
)
def test_bad_input_is_explained_and_creates_no_library(arguments, expected, run, tmp_path):
    result = run("type", *arguments)
    assert result.exit_code == 2 and expected in result.stderr and not list(tmp_path.iterdir())


def test_without_espeak_only_given_phonemes_work(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = run("type", "coffee")
    assert result.exit_code == 1 and "install espeak-ng" in result.stderr and result.stderr.count("\n") == 1
    assert COFFEE in run("type", "coffee", "--phonemes", COFFEE).stdout


def test_a_typed_word_is_recognized(run):
    run("type", "coffee", "--phonemes", COFFEE)
    run("type", "music", "--phonemes", "m j ˈuː z ɪ k")
    assert list_words(run("recognize", get_test_path("music"), get_test_path("coffee"), "--json")) == [
        "music",
        "coffee",
    ]


def test_explain_draws_a_typed_take(run, tmp_path):
    run("type", "coffee", "--phonemes", COFFEE)
    run("enroll", "music", *list_take_paths("music"))
    assert run("recognize", get_test_path("coffee"), "--explain", "why.png").exit_code == 0
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


def test_search_uses_only_the_recorded_takes_of_a_word(run):
    run("type", "coffee", "--phonemes", COFFEE)
    search = "search", "--word", "coffee", SAMPLES / "session.ogg", "--top", 1, "--json"
    assert "only typed takes" in run(*search).stderr
    run("enroll", "coffee", *list_take_paths("coffee"))
    assert parse_json_lines(run(*search).stdout)[0]["start"] == pytest.approx(11.8, abs=0.3)


@needs_sound
def test_record_asks_only_for_the_words_that_the_speaker_lacks(room, library, run, tmp_path):
    words = Recognizer(library)
    words.remove("coffee")
    words.remove("music")
    words.enroll("music", *list_take_paths("music", "bryce"), speaker="bryce")
    (path := tmp_path / "a.toml").write_text('[[command]]\nsay = "open music [coffee]"')
    process = room.start(
        "record", "--commands", path, "--speaker", "John", "--takes", "1", "--json", until="Say 'music'"
    )
    room.play(1, read_word("music"), 2, read_word("coffee"), 1.5)
    stored = parse_json_lines(process.communicate(timeout=60)[0])
    assert [(take["word"], take["speaker"]) for take in stored] == [("music", "John"), ("coffee", "John")]
    assert "has a recorded take by 'john'" in run("record", "--commands", path, "--speaker", "john").stderr
