import os

import numpy as np
import pytest

from recognizer import RecognizerError
from recognizer.errors import CorpusError, SettingError
from recognizer.library.corpus import read_corpus

CLEAN = "path,word,speaker\na/1.wav,yes,s1\nb/2.wav,نعم,s2\n"
MANIFEST_VARIANTS = {
    "clean": CLEAN,
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "My words, May\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces and quotes": CLEAN.replace(",", " , ").replace("yes ", '"yes"'),
    "other headings": "Notes,Label,SPEAKER,File name\nok,yes,s1,a/1.wav\n,نعم,s2,b/2.wav",
    "joined files": CLEAN.replace("b/2", "path,word,speaker\nb/2"),
}


def list_labels(corpus, directory):
    return [(clip.audio.relative_to(directory).as_posix(), clip.word, clip.speaker) for clip in corpus.clips]


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize("form", MANIFEST_VARIANTS)
def test_manifest_variants_are_read_identically(form, tmp_path):
    (tmp_path / "m.csv").write_bytes(MANIFEST_VARIANTS[form].encode())
    assert list_labels(read_corpus(tmp_path / "m.csv"), tmp_path) == [
        ("a/1.wav", "yes", "s1"),
        ("b/2.wav", "نعم", "s2"),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a/1.wav,yes\n", "no header"),
        (b"path,word\n", "lists no recordings"),
        (b"path,word\na.wav,yes\nb.wav,\n", "line 3.*blank"),
        (b"path,word\na.wav,yes, please\n", "line 2.*quotes"),
        (b"path,word,word\na.wav,yes,no\n", "two columns"),
        (b"path,word,negative\na.wav,yes,maybe\n", "'maybe'"),
        (b"path,word,sensitivity\na.wav,yes,20\n", "'20'.*0 to 1"),
        (b"path,word,sensitivity\na.wav,yes,0.2\nb.wav,YES,0.3\n", "line 3.*another sensitivity"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_manifest_error_names_the_cause(data, cause, tmp_path):
    (tmp_path / "m.csv").write_bytes(data)
    with pytest.raises(CorpusError, match=cause):
        read_corpus(tmp_path / "m.csv")


def test_hidden_non_audio_and_unlabelled_files_are_skipped_and_counted(tmp_path):
    create_files(tmp_path, "yes/10.WAV", "yes/2.m4a", "yes/._2.m4a", "yes/notes.txt", ".git/x.wav", "loose.wav")
    (tmp_path / "yes" / "loop").symlink_to(tmp_path)
    corpus = read_corpus(tmp_path)
    assert (list_labels(corpus, tmp_path), corpus.skipped) == (
        [("yes/2.m4a", "yes", None), ("yes/10.WAV", "yes", None)],
        4,
    )


@pytest.mark.parametrize("name", ["manifest.csv", "Manifest.CSV"])
def test_manifest_takes_precedence_and_unlisted_files_are_counted(name, tmp_path):
    create_files(tmp_path, "a/1.wav", "b/2.wav", "b/3.wav", "c/4.wav", "notes.txt")
    (tmp_path / name).write_bytes(CLEAN.encode())
    corpus = read_corpus(tmp_path)
    assert ([clip.word for clip in corpus.clips], corpus.unlisted, corpus.skipped) == (["yes", "نعم"], 2, 3)


def test_directory_that_has_a_manifest_is_never_one_word(tmp_path):
    with pytest.raises(CorpusError, match=r"may.manifest\.csv"):
        read_corpus(create_files(tmp_path, "may/yes/1.wav", "may/no/2.wav", "may/manifest.csv"))


def test_pipe_in_a_directory_is_skipped(tmp_path):
    os.mkfifo(create_files(tmp_path, "yes/1.wav") / "yes" / "2.wav")
    corpus = read_corpus(tmp_path)
    assert (len(corpus.clips), corpus.skipped) == (1, 1)


def test_sensitivity_on_any_row_applies_to_the_word(tmp_path):
    (tmp_path / "m.csv").write_text("path;word;sensitivity\na.wav;yes;\nb.wav;Yes;0,25\nc.wav;no;\n")
    assert [clip.sensitivity for clip in read_corpus(tmp_path / "m.csv").clips] == [0.25, 0.25, None]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["recordings/1_abc_0.wav", "recordings/1_abc_0 (1).wav", "recordings/1_abc_0 (2).wav"], ["1"]),
        (["1_abc_0.wav", "2_abc_0.wav", "1_abc_0 (1).wav"], ["1", "2"]),
        (["recordings/1_abc_0.wav", "yes/a.wav", "yes/b.wav"], ["1", "yes", "yes"]),
        (["1_abc_0.wav", "yes/a.wav", "yes/b.wav"], ["yes", "yes"]),
        (["v2/go/0a7c2a8d_nohash_0.wav", "v2/go/0a7c2a8d_nohash_1.wav", "v2/up/mine.wav"], ["go", "go", "up"]),
        (["go/0a7c2a8d_nohash_0.wav", "_silence_/tap.wav_0.wav", "_unknown_/cat_0a7c2a8d_nohash_0.wav"], ["go"]),
    ],
)
def test_public_corpus_is_detected_despite_extra_files(names, words, tmp_path):
    corpus = read_corpus(create_files(tmp_path, *names))
    assert ([clip.word for clip in corpus.clips], corpus.skipped) == (words, len(names) - len(words))


@pytest.mark.parametrize(
    ("names", "pattern", "expected"),
    [
        (["recordings/7_abc_0.wav", "README.md"], None, ("7", "abc")),
        (["go/0a7c2a8d_nohash_0.wav", "_background_noise_/tap.wav"], None, ("go", "0a7c2a8d")),
        (["lights_on_s1_2.wav"], "{word}_{speaker}_{take}.wav", ("lights_on", "s1")),
        (["s1/(go)-3.flac"], "{speaker}/({word})-{}", ("go", "s1")),
    ],
    ids=["FSDD", "Speech Commands", "pattern", "pattern with directories"],
)
def test_labels_are_parsed_from_file_names(names, pattern, expected, tmp_path):
    assert list_labels(read_corpus(create_files(tmp_path, *names), pattern=pattern), tmp_path) == [
        (names[0], *expected)
    ]


def test_unknown_file_names_require_a_pattern(tmp_path):
    with pytest.raises(CorpusError, match="--pattern"):
        read_corpus(create_files(tmp_path, "lights_on_1.wav", "lights_off_1.wav"))
    with pytest.raises(SettingError, match="needs"):
        read_corpus(tmp_path, pattern="{word}{take}")


def test_mutated_manifests_and_patterns_are_read_or_raise_recognizer_error(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    create_files(tmp_path, "corpus/yes_s1_1.wav")

    def mutate(text):
        characters = list(text)
        for index in rng.integers(len(text), size=rng.integers(1, 4)):
            characters[index] = rng.choice([*'"\n,;{}[]()\\*._/^-', "\0\0", ""])
        return "".join(characters)

    for _ in range(400):
        (tmp_path / "m.csv").write_bytes(mutate(CLEAN).encode())
        for source, pattern in (("m.csv", None), ("corpus", mutate("{word}_{speaker}_{take}.wav"))):
            try:
                outcomes.add(bool(read_corpus(tmp_path / source, pattern=pattern).clips))
            except RecognizerError:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}
