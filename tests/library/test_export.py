import os
import shutil

import numpy as np
import pytest

from recognizer import Recognizer, RecognizerError
from recognizer.audio.decode import read_recording
from recognizer.errors import CorpusError, IncompleteExportError, LibraryError
from recognizer.library.corpus import read_corpus
from recognizer.library.export import export_library
from recognizer.library.store import Library, TakeContent
from tests.library.files import FORMAT_1, PAGE_BYTES, list_contents, zero_root_page
from tests.sounds import RATE, get_unknown_path, list_take_paths, mix_with_noise, parse_json_lines, read_word

AWKWARD_NAMES = ["../x", "=1+1", "'=1", "<b>", "CON", "🙂", "a/b", "a_b", ".", "-v", "نعم", "હા", '1,2;3"', "é" * 200]


@pytest.fixture
def format_1_path(tmp_path):
    """Five takes of three words, with settings, a sensitivity and a sound to refuse."""
    return shutil.copy(FORMAT_1, tmp_path / "words.sqlite")


def list_exported(directory):
    return {(clip.word, read_recording(clip.audio).digest()) for clip in read_corpus(directory).clips}


def list_stored(path, tmp_path):
    return {(word, digest) for word, _, digest in list_contents(Recognizer(shutil.copy(path, tmp_path / "copy")))}


def test_export_round_trips_any_name_and_stays_in_its_directory(tmp_path):
    words = Recognizer()
    for number, name in enumerate(AWKWARD_NAMES):
        words.enroll(
            name,
            mix_with_noise(0.3 + number / 100, read_word("help"), 0.3),
            sample_rate=RATE,
            speaker=name,
            negative=name == "CON",
        )
    files = words.export(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert all(file.resolve().parent.parent == tmp_path / "out" and file.parent.name != "CON" for file in files)
    assert ",=" not in (tmp_path / "out" / "manifest.csv").read_text(encoding="utf-8")
    again = Recognizer()
    again.enroll_from(tmp_path / "out")
    assert (list_contents(again), again.words()) == (list_contents(words), words.words())
    with pytest.raises(LibraryError, match="not empty"):
        words.export(tmp_path / "out")


def test_export_is_enrolled_without_vetting(tmp_path):
    recording = read_recording(mix_with_noise(0.5, read_word("help"), 3, read_word("music"), 0.5), sample_rate=RATE)
    content = TakeContent(recording.digest(), "accepted by another version", None, wav=recording.to_wav())
    source, words = Library(None), Recognizer()
    source.add_take("phrase", content, negative=False)
    export_library(source, tmp_path / "out")
    words.enroll_from(tmp_path / "out")
    assert words.digests() == source.get_digests()


def test_settings_and_sensitivities_are_imported(format_1_path, run):
    run("configure", "--sensitivity", 0.2)
    run("export", "out")
    result = run("enroll", "--from", "out", "--library", "new")
    assert "Skipped" not in result.stderr and "other settings" not in result.stderr
    assert (Recognizer("new").settings, Recognizer("new").words()) == (
        Recognizer(format_1_path).settings,
        Recognizer(format_1_path).words(),
    )
    assert run("enroll", "--from", "out/manifest.csv", "--library", "lpc", "--features", "lpc").exit_code == 0
    assert (Recognizer("lpc").settings.features, Recognizer("lpc").settings.sensitivity) == ("lpc", 0.2)


def test_strict_words_stay_strict_in_a_library_with_other_settings(format_1_path, tmp_path):
    Recognizer(format_1_path).configure(sensitivity=0.2)
    Recognizer(format_1_path).export(tmp_path / "out")
    words = Recognizer()
    words.enroll("music", *list_take_paths("music"))
    words.enroll_from(tmp_path / "out")
    assert words.settings == Recognizer().settings
    sensitivities = {word.word: word.sensitivity for word in words.words()}
    assert sensitivities == {"banana": None, "Help": 0.6, "music": None, "التالي": 0.2}


@pytest.mark.parametrize("text", ["{", "[]", '{"rule": []}', '{"features": "x"}', '{"sensitivity": "low"}', '{"a": 1}'])
def test_bad_settings_name_their_file(text, format_1_path, tmp_path):
    Recognizer(format_1_path).export(tmp_path / "out")
    (tmp_path / "out" / "recognizer-settings.json").write_text(text)
    with pytest.raises(CorpusError, match=r"recognizer-settings\.json"):
        Recognizer().enroll_from(tmp_path / "out")


def test_row_that_was_deleted_is_not_enrolled(format_1_path, run, tmp_path):
    run("export", "out")
    manifest = tmp_path / "out" / "manifest.csv"
    manifest.write_bytes(b"".join(row for row in manifest.read_bytes().splitlines(True) if b"banana" not in row))
    assert "1 audio file that the manifest does not list" in run("enroll", "--from", "out", "--library", "new").stderr
    assert [word.word for word in Recognizer("new").words()] == ["Help", "التالي"]
    assert Recognizer().enroll_from("out").skipped == 1


def test_damaged_take_is_named_and_the_others_are_written(run, tmp_path):
    path, words = tmp_path / "words.sqlite", Recognizer(tmp_path / "words.sqlite")
    words.enroll("help", *list_take_paths("help"))
    words.enroll("banana", get_unknown_path())
    expected = {take for take in list_stored(path, tmp_path) if take[1] != words.recording(2).digest()}
    wav, data = words.recording(2).to_wav(), path.read_bytes()
    sound = next(part for k in (9000, 9100) if (part := wav[k : k + 40]) in data)  # one may straddle two pages
    path.write_bytes(data.replace(sound, sound[::-1]))
    result = run("export", "out")
    assert (result.exit_code, list_exported("out")) == (1, expected)
    assert "Take 2 of 'help' is damaged" in result.stderr and "Exported 3 of 4" in result.stderr
    assert ["error" in line for line in parse_json_lines(run("export", "json", "--json").stdout)] == [False] * 3 + [
        True
    ]


@pytest.mark.parametrize("lost", ["end", "takes", "takes_by_word", "sqlite_autoindex_takes_1", "settings"])
def test_every_recording_is_rescued_from_a_damaged_file(lost, run, tmp_path):
    path = tmp_path / "words.sqlite"
    Recognizer(path).enroll("help", *list_take_paths("help"))
    expected = list_stored(path, tmp_path)
    os.truncate(path, path.stat().st_size - PAGE_BYTES) if lost == "end" else zero_root_page(path, lost)
    before, result = path.read_bytes(), run("export", "out")
    assert (result.exit_code, list_exported("out"), path.read_bytes()) == (1, expected, before)
    assert "Exported 3 of 3" in result.stderr


def test_recording_without_a_word_is_written_but_not_listed(format_1_path, tmp_path):
    zero_root_page(format_1_path, "words")
    with pytest.raises(IncompleteExportError) as caught:
        export_library(Library(format_1_path), tmp_path / "out")
    assert (caught.value.files, len(caught.value.faults), len(list(tmp_path.glob("out/*/*.wav")))) == ((), 5, 5)


def test_random_damage_never_exports_a_wrong_recording_or_drops_one_silently(format_1_path, tmp_path):
    rng, data, outcomes = np.random.default_rng(0), np.frombuffer(format_1_path.read_bytes(), np.uint8), set()
    sounds = {digest for _, digest in list_stored(format_1_path, tmp_path)}
    is_b_tree_page = np.isin(data[::PAGE_BYTES], [2, 5, 10, 13])
    pages = [0, *np.flatnonzero(is_b_tree_page) * PAGE_BYTES]
    for number in range(100):
        damaged = data.copy()
        damaged[rng.choice(pages) + rng.integers(PAGE_BYTES, size=rng.choice([3, 300]))] = rng.integers(256)
        format_1_path.write_bytes(damaged.tobytes())
        try:
            assert len(export_library(Library(format_1_path), tmp_path / str(number))) == 5
            outcomes.add("whole")
        except RecognizerError as error:
            outcomes.add(type(error))
        assert {read_recording(file).digest() for file in tmp_path.glob(f"{number}/*/*.wav")} <= sounds
    assert outcomes >= {"whole", IncompleteExportError}
