"""The settings of `mfcc` and `lpc`, and custom front ends."""

import librosa
import numpy as np
import pytest

from recognizer import Recognizer, dtw
from recognizer.errors import SettingError
from recognizer.features.custom import CustomFrontEnd
from tests.sounds import (
    RATE,
    get_test_path,
    get_unknown_path,
    list_take_paths,
    mix_with_noise,
    parse_json_lines,
    read_word,
)

WORD = read_word("cancel")
EXTREME_SETTINGS = [
    {"features": "mfcc", "cepstra": 2, "bands": 4, "deltas": 0, "mean_removal": 1},
    {"features": "mfcc", "cepstra": 40, "bands": 80, "frame_ms": 5, "hop_ms": 3.3, "deltas": 2},
    {"features": "lpc", "order": 32, "cepstra": 40, "frame_ms": 100, "hop_ms": 50, "mean_removal": 0},
    {"features": "lpc", "order": 2, "norm": "itakura", "hop_ms": 7},
]


def compute_slices(**settings):
    return Recognizer(**settings).slices(get_test_path("cancel"))


def compute_log_mel(samples, n_mels=20):
    options = {"n_fft": 512, "hop_length": 320, "center": False, "n_mels": n_mels}
    return np.log(librosa.feature.melspectrogram(y=samples, sr=RATE, **options).T + 1e-6)


def create_custom_front_end(analyse=compute_log_mel):
    return CustomFrontEnd("log-mel", analyse, frame=512, hop=320, finish=lambda rows: rows - rows.mean(axis=0))


@pytest.mark.parametrize("features", ["mfcc", "lpc"])
def test_each_parameter_changes_the_slices(features):
    default = compute_slices(features=features)
    assert compute_slices(features=features, cepstra=10, deltas=2).shape == (len(default), 31)
    assert compute_slices(features=features, deltas=0).shape == (len(default), 17)
    assert len(compute_slices(features=features, hop_ms=5)) == pytest.approx(2 * len(default), abs=1)
    for change in ({"frame_ms": 40}, {"mean_removal": 0}, {"bands": 20} if features == "mfcc" else {"order": 8}):
        assert np.abs(compute_slices(features=features, **change) - default).max() > 0.05


def test_frames_of_any_length_match_librosa():
    frames = Recognizer(features="mfcc", bands=24, frame_ms=64, hop_ms=15).settings.front_end.stream().feed(WORD)
    power = np.abs(librosa.stft(WORD, n_fft=1024, hop_length=240, center=False)) ** 2
    emphasis = np.abs(np.fft.rfft([1, -0.8], 1024)) ** 2
    bank = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=24, fmin=80, fmax=7600, htk=True, norm=None)
    np.testing.assert_allclose(frames, (bank * emphasis @ power).T, rtol=1e-3, atol=1e-5)


def test_slices_returns_the_input_of_dtw():
    words = Recognizer(features="mfcc", cepstra=9)
    words.enroll("cancel", list_take_paths("cancel")[0])
    query, take = words.slices(get_test_path("cancel")), words.slices(list_take_paths("cancel")[0])
    expected = dtw.align(query, take, norm="cosine", **words.settings.constraint).distance
    assert words.recognize(get_test_path("cancel")).distance == pytest.approx(expected, rel=1e-3)


def test_a_library_stores_parameters_and_recomputes_its_slices(words, library, tmp_path):
    words.configure(features="mfcc")
    before = words.recognize(get_test_path("music")).distance
    words.configure(cepstra=np.int64(8), hop_ms=12.5)
    after = words.recognize(get_test_path("music")).distance
    words.export(tmp_path / "export")
    copy = Recognizer()
    copy.enroll_from(tmp_path / "export")
    assert copy.settings == Recognizer(library).settings == words.settings
    assert str(words.settings).startswith("mfcc cepstra=8 hop_ms=12.5, ")
    assert copy.recognize(get_test_path("music")).distance == pytest.approx(after) and after != before


def test_unspecified_settings_are_reset_if_they_become_invalid(words):
    assert words.configure(features="mfcc", bands=12, hop_ms=20).analysis.cepstra == 12
    assert words.configure(features="lpc", norm="itakura").analysis.get_changes() == {"hop_ms": 20}
    assert words.configure(features="learned") == Recognizer().settings


def test_configure_and_align_accept_the_parameters(run, library):
    (record,) = parse_json_lines(
        run("configure", "--features", "lpc", "--order", 10, "--frame-ms", 30, "--json").stdout
    )
    assert (record["order"], record["frame_ms"], record["cepstra"]) == (10, 30, 16) and "bands" not in record
    pair = get_test_path("help"), get_test_path("music"), "--features", "mfcc"
    (alignment,) = parse_json_lines(run("align", *pair, "--cepstra", 5, "--json").stdout)
    words = Recognizer(features="mfcc", cepstra=5)
    expected = dtw.align(*map(words.slices, pair[:2]), norm="cosine", **words.settings.constraint)
    assert alignment["distance"] == pytest.approx(expected.distance)
    assert run("align", "1 2", "2 3", "--cepstra", 5).exit_code == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cepstra": 13}, "'learned' has no setting cepstra. It applies to 'mfcc' or 'lpc'"),
        ({"features": "mfcc", "order": 12}, "no setting order"),
        ({"features": "lpc", "norm": "itakura", "deltas": 1}, "under the norm 'itakura'"),
        ({"features": "mfcc", "cepstra": 20, "bands": 16}, "cepstra=20 exceeds bands=16"),
        ({"features": "mfcc", "cepstra": 12.5}, "cepstra is 12.5. Give an integer from 2 to 40"),
        ({"features": "mfcc", "frame_ms": 0.025}, "from 5 to 100"),
        ({"features": "mfcc", "mean_removal": float("nan")}, "from 0 to 1"),
        ({"features": "mfcc", "hop_ms": 30}, "hop_ms=30 exceeds frame_ms=25"),
        ({"n_mfcc": 13}, "no setting 'n_mfcc'.*cepstra"),
        ({"features": compute_log_mel}, "features is <function"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(SettingError, match=message):
        Recognizer(**settings)


@pytest.mark.parametrize("settings", EXTREME_SETTINGS, ids=str)
def test_the_confidence_in_a_word_is_the_same_under_any_settings(library, settings):
    """The settings affect only which word is nearest. A wrong nearest word gets a low confidence."""
    default, extreme = Recognizer(library, features="mfcc"), Recognizer(library, **settings)
    files = [get_test_path(word.word, "bryce") for word in default.words()] + [
        get_unknown_path("banana"),
        get_unknown_path("garden"),
    ]
    pairs = list(zip(default.recognize_many(files), extreme.recognize_many(files), strict=True))
    agreed = [(first.confidence, second.confidence) for first, second in pairs if first.nearest == second.nearest]
    assert len(agreed) >= 2 and [first for first, _ in agreed] == pytest.approx([second for _, second in agreed])
    assert sum(bool(second.word) for first, second in pairs if first.nearest != second.nearest) <= 1
    assert [match.word for match in extreme.spot(mix_with_noise(1, WORD, 1), sample_rate=RATE)] == ["cancel"]


def test_a_custom_front_end_recognizes_and_spots_but_is_not_stored(tmp_path):
    words = Recognizer(tmp_path / "own.sqlite", features=create_custom_front_end())
    for word in ("cancel", "music", "help"):
        words.enroll(word, *list_take_paths(word))
    assert (
        words.slices(get_test_path("music")).shape[1] == 20 and words.recognize(get_test_path("music")).word == "music"
    )
    assert [match.word for match in words.spot(mix_with_noise(1, WORD, 1), sample_rate=RATE)] == ["cancel"]
    assert Recognizer(tmp_path / "own.sqlite").settings.features == "learned"
    with pytest.raises(SettingError, match="cannot be stored"):
        words.configure(features=create_custom_front_end())

    edited = Recognizer(
        tmp_path / "own.sqlite", features=create_custom_front_end(lambda samples: compute_log_mel(samples, 12))
    )
    assert edited.recognize(list_take_paths("music")[0]).distance < 0.01  # so the cached slices were not used


def test_a_custom_function_with_invalid_output_is_rejected():
    with pytest.raises(SettingError, match="center=False and transpose"):
        create_custom_front_end(lambda samples: compute_log_mel(samples).T)
    with pytest.raises(SettingError, match="finite"):
        create_custom_front_end(lambda samples: compute_log_mel(samples) * np.nan)
