"""`classic=True`, from samples to answer."""

import math
import subprocess
import sys
from collections import Counter

import librosa
import numpy as np
import pytest
import scipy
import soundfile

from recognizer import Clip, Recognizer, dtw, evaluate
from recognizer.audio.classic_endpoints import find_classic_word
from recognizer.audio.decode import read_recording
from recognizer.errors import SettingError
from recognizer.recognition.classic import rank_words
from recognizer.recognition.grammar import SPOTTING_GRAMMAR
from recognizer.report.page import render_report
from recognizer.vocabulary.settings import CLASSIC_SETTINGS, Settings
from tests.sounds import (
    RATE,
    SAMPLES,
    get_test_path,
    get_unknown_path,
    list_take_paths,
    make_noise,
    make_silence,
    mix_with_noise,
    parse_json_lines,
    read_word,
)

WORDS = ("help", "music", "open", "coffee", "lights on", "lights off")
CLIPS = [Clip(word, take) for word in WORDS for take in list_take_paths(word)]
QUERIES = [get_test_path(word, voice) for word in WORDS for voice in ("john", "bryce")]


def create_recognizer(path=None, **settings):
    recognizer = Recognizer(path, **{"classic": True} | settings)
    recognizer.enroll_clips(CLIPS)
    return recognizer


def compute_distances(recognizer, query):
    settings, templates = recognizer.settings, [recognizer.slices(clip.audio) for clip in CLIPS]
    return dtw.distances([recognizer.slices(query)], templates, norm=settings.norm, **settings.constraint)[0]


def load_emphasized_word(path):
    utterance = find_classic_word(read_recording(path))
    return librosa.effects.preemphasis(utterance.samples[slice(*utterance.word)], coef=0.97)[1:]


def test_the_defaults_are_the_textbook_ones():
    expected = {"features": "mfcc", "rule": "basic", "window": "none", "radius": None, "norm": "l2", "classic": True}
    expected |= {"neighbours": 1, "max_distance": None, "bands": 26, "frame_ms": 25, "hop_ms": 10, "cepstra": 13}
    assert Recognizer(classic=True).settings.as_dict() == expected | {"deltas": 0, "mean_removal": 0}


def test_mfcc_matches_librosa():
    # librosa centres a short window in its FFT frame, so the padding aligns its frames with ours.
    framing = {"n_fft": 512, "win_length": 400, "hop_length": 160, "window": np.hamming(400), "center": False}
    word = np.pad(load_emphasized_word(get_test_path("music")), 56)
    bands = librosa.feature.melspectrogram(y=word, sr=RATE, n_mels=26, htk=True, norm=None, **framing)
    expected = librosa.feature.mfcc(S=librosa.power_to_db(bands, top_db=None), n_mfcc=13).T
    np.testing.assert_allclose(Recognizer(classic=True).slices(get_test_path("music")), expected, atol=2e-3)

    centred = expected - expected.mean(axis=0)
    slopes = librosa.feature.delta(centred, width=5, axis=0, mode="nearest")
    actual = Recognizer(classic=True, deltas=1, mean_removal=1).slices(get_test_path("music"))
    np.testing.assert_allclose(actual, np.hstack([centred, slopes]), atol=2e-3)


def test_lpc_is_the_autocorrelation_method():
    frames = librosa.util.frame(load_emphasized_word(get_test_path("music")), frame_length=400, hop_length=160).T
    lags = librosa.autocorrelate(frames * np.hamming(400), max_size=17)
    actual = Recognizer(classic=True, features="lpc", norm="itakura").slices(get_test_path("music"))
    np.testing.assert_allclose(actual, lags / lags[:, :1], atol=1e-5)

    predictors = np.array([[1, *-scipy.linalg.solve_toeplitz(row[:-1], row[1:])] for row in lags])
    spectra = np.sqrt(np.vecdot(predictors, lags))[:, None] / np.abs(np.fft.rfft(predictors, 16384))
    expected = np.fft.irfft(np.log(spectra))[:, :13] * [1, *[2] * 12]
    np.testing.assert_allclose(
        Recognizer(classic=True, features="lpc").slices(get_test_path("music")), expected, atol=1e-3
    )


@pytest.mark.parametrize("settings", [{}, {"features": "lpc"}, {"features": "lpc", "norm": "itakura", "order": 32}])
def test_zeros_pure_tones_and_frames_longer_than_the_word_give_finite_distances(settings):
    recognizer = Recognizer(classic=True, frame_ms=100, **settings)
    recognizer.enroll("help", *list_take_paths("help"))
    for samples in (
        np.insert(read_word("help"), 2000, make_silence(0.3)),
        np.sin(np.arange(8000) / 3),
        make_noise(0.06),
    ):
        assert math.isfinite(recognizer.recognize(samples, sample_rate=RATE).distance)


@pytest.mark.parametrize(
    "settings",
    [{}, {"features": "lpc", "norm": "itakura", "rule": "itakura"}, {"radius": 8}, {"window": "parallelogram"}],
    ids=str,
)
def test_the_answer_is_the_nearest_template(settings):
    recognizer = create_recognizer(**settings)
    for query in QUERIES[::3]:
        distances, match = compute_distances(recognizer, query), recognizer.recognize(query)
        assert match.word == CLIPS[distances.argmin()].word and match.candidates[0].take == distances.argmin() + 1
        assert match.distance == pytest.approx(distances.min(), rel=1e-5)
        assert (match.confidence, match.no_path) == (1, np.isinf(distances).sum())


def test_neighbours_vote():
    recognizer, overruled_count = create_recognizer(neighbours=5), 0
    for query in [*QUERIES, *sorted((SAMPLES / "unknown").iterdir())]:
        voters = [CLIPS[index].word for index in compute_distances(recognizer, query).argsort()[:5]]
        word, vote_count = Counter(voters).most_common(1)[0]
        match = recognizer.recognize(query)
        assert (match.word, match.confidence) == (word, vote_count / 5)
        overruled_count += word != voters[0]
    assert overruled_count


def test_a_take_with_no_path_has_no_vote_and_distance_breaks_a_tie():
    distances = np.full(len(CLIPS), np.inf)
    distances[[3, 7]] = 2, 1
    scores = rank_words(create_recognizer(neighbours=9).load_templates(), distances)
    assert scores[:3] == [(2, 7, 1), (1, 3, 1), (0, 0, 0)]


def test_only_max_distance_refuses(tmp_path):
    recognizer = create_recognizer(tmp_path / "a.sqlite")
    recognizer.enroll("banana", get_unknown_path("banana"), negative=True)
    match = recognizer.recognize(get_unknown_path("banana"))
    recognizer.set_sensitivity(match.word, 0)
    assert match.word in WORDS and recognizer.recognize(get_unknown_path("banana")) == match
    assert recognizer.recognize(make_noise(1), sample_rate=RATE).word in WORDS

    assert Recognizer(tmp_path / "a.sqlite", max_distance=match.distance).recognize(get_unknown_path("banana")) == match
    strict = Recognizer(tmp_path / "a.sqlite", max_distance=0.999 * match.distance)
    refusal = strict.recognize(get_unknown_path("banana"))
    assert (refusal.word, refusal.nearest, refusal.confidence) == (None, match.word, 0)
    assert (
        "max_distance" in refusal.reason
        and strict.recognize(get_unknown_path("banana"), reject=False).word == match.word
    )


@pytest.mark.parametrize("classic", [True, False])
def test_the_strict_band_counts_the_pairs_with_no_path(classic):
    recognizer = create_recognizer(classic=classic, features="mfcc", window="sakoe-chiba", radius=2)
    lengths = np.array([len(recognizer.slices(clip.audio)) for clip in CLIPS])
    has_no_path = np.abs(lengths[:, None] - lengths) > 2
    assert recognizer.recognize(CLIPS[0].audio).no_path == has_no_path[0].sum() > 0

    score = evaluate(recognizer, windows="sakoe-chiba").best
    assert (score.settings, score.pairs, score.no_path_pairs) == (recognizer.settings, 18 * 17, has_no_path.sum())
    assert score.no_path == (has_no_path.sum(axis=1) == 17).sum()

    match = recognizer.recognize(np.tile(read_word("music"), 4), sample_rate=RATE, reject=False)
    assert (match.word, match.nearest, match.distance, match.no_path) == (None, None, math.inf, 18)


def test_no_weights_are_opened(tmp_path):
    soundfile.write(tmp_path / "twice.wav", mix_with_noise(0.5, read_word("help"), 0.6, read_word("help"), 0.5), RATE)
    script = f"""
import sys
sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith(".npz") and print(args[0]))
from recognizer import Recognizer, evaluate
words = Recognizer(classic=True, max_distance=30)
words.enroll("music", *{[*map(str, list_take_paths("music"))]})
words.enroll("help", "twice.wav", split=True)
words.enroll("help help", "twice.wav")
words.check(), words.vet("help", "twice.wav"), words.recognize("twice.wav"), list(words.spot("twice.wav"))
evaluate(words, open_set=True, scenes="quiet", takes=1)
print("default mode")
words.configure(classic=False)
"""
    output = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, text=True, check=True, stdout=subprocess.PIPE)
    assert output.stdout.startswith("default mode\n") and "learned.npz" in output.stdout


def test_switching_the_mode_resets_the_settings_that_are_not_named(tmp_path):
    path = tmp_path / "a.sqlite"
    recognizer = create_recognizer(path, classic=False, features="lpc", radius=3, cepstra=8, sensitivity=0.3)
    assert Recognizer(path, classic=True).settings == CLASSIC_SETTINGS
    assert recognizer.configure(classic=True, rule="itakura") == CLASSIC_SETTINGS.apply_changes({"rule": "itakura"})
    stored = recognizer.configure(classic=True, neighbours=np.int64(3), max_distance=20, deltas=1)
    assert str(stored) == "classic mfcc deltas=1, itakura, no window, l2, neighbours=3, max_distance=20"
    assert Recognizer(path).settings == stored and Recognizer(path).settings.classic is True

    recognizer.export(tmp_path / "export")
    (copy := Recognizer()).enroll_from(tmp_path / "export")
    assert copy.settings == stored
    assert copy.recognize(QUERIES[0]).distance == pytest.approx(recognizer.recognize(QUERIES[0]).distance, rel=1e-5)
    assert recognizer.configure(max_distance=math.inf).max_distance is None
    assert recognizer.configure(classic=False) == Recognizer(path).settings == Settings()
    assert Recognizer(classic=True).configure(max_distance=5).max_distance == 5


def test_a_bare_radius_keeps_the_current_band_or_selects_that_of_the_mode():
    assert str(Settings().apply_changes({"window": "sakoe-chiba"}).apply_changes({"radius": 3})).endswith(
        "sakoe-chiba 3, cosine"
    )
    assert Settings().apply_changes({"window": "none"}).apply_changes({"radius": 3}).window == "band"
    assert CLASSIC_SETTINGS.apply_changes({"radius": 3}).window == "sakoe-chiba"
    assert CLASSIC_SETTINGS.apply_changes({"window": "band"}).apply_changes({"radius": 3}).window == "band"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classic": "yes"}, "classic is 'yes'"),
        ({"neighbours": 3}, "neighbours=3 has no effect with classic=False"),
        ({"max_distance": 3}, "max_distance=3 has no effect with classic=False"),
        ({"classic": True, "sensitivity": 0.2}, "sensitivity=0.2 has no effect with classic=True"),
        ({"classic": True, "features": "learned"}, "features='learned' is not available with classic=True"),
        ({"classic": True, "neighbours": 0}, "neighbours is 0"),
        ({"classic": True, "neighbours": 1.5}, "neighbours is 1.5"),
        ({"classic": True, "max_distance": math.nan}, "max_distance is nan"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(SettingError, match=message):
        Recognizer(**settings)


def test_features_with_no_classic_form_are_rejected():
    recognizer = create_recognizer()
    with pytest.raises(SettingError, match="only isolated words"):
        recognizer.recognize_connected(QUERIES[0])
    with pytest.raises(SettingError, match="only isolated words"):
        recognizer.decode(RATE, SPOTTING_GRAMMAR)
    with pytest.raises(SettingError, match="Typed words work only with features='learned', not 'classic mfcc'"):
        recognizer.enroll_typed("no", phonemes="noʊ")
    for start in (lambda: list(recognizer.spot(QUERIES[0])), lambda: evaluate(recognizer, scenes="quiet")):
        with pytest.raises(SettingError, match="requires max_distance"):
            start()


def test_a_stream_is_cut_at_its_pauses_whatever_the_chunks():
    recognizer = create_recognizer(max_distance=35)
    room = mix_with_noise(
        11,
        read_word("music"),
        0.6,
        read_word("help"),
        1,
        make_noise(0.4, level=0.1),
        1,
        read_word("coffee"),
        level=1e-4,
    )
    samples = np.concatenate([make_silence(1), room])  # a microphone may begin with digital silence
    matches = list(recognizer.spot(samples, sample_rate=RATE, refused=True))
    assert [match.word for match in matches] == ["music", "help", None, "coffee"]
    assert (matches[0].start, matches[0].end) == pytest.approx((12, 12 + len(read_word("music")) / RATE), abs=0.1)

    stream = recognizer.stream(RATE)
    live = [match for chunk in np.array_split(samples, 997) for match in stream.feed(chunk)]
    assert live == matches[:2] and stream.flush() == matches[3:] and stream.flush() == []
    for quiet in (make_silence(3), make_noise(3), make_noise(0.001)):
        assert not list(recognizer.spot(quiet, sample_rate=RATE, refused=True))


def test_the_decay_of_a_word_is_not_a_second_word():
    samples = mix_with_noise(0.5, read_word("music"), make_noise(0.7, level=3e-3), 1, level=1e-4)
    assert len(list(create_recognizer(max_distance=1000).spot(samples, sample_rate=RATE))) == 1


def test_a_stream_follows_the_library_and_stops_if_the_mode_changes():
    recognizer, samples = create_recognizer(max_distance=35), mix_with_noise(0.5, read_word("music"), 1, level=1e-4)
    stream = recognizer.stream(RATE)
    recognizer.rename("music", "radio")
    assert [match.word for match in stream.feed(samples)] == ["radio"]
    recognizer.configure(classic=False, features="mfcc")
    with pytest.raises(SettingError, match="changed to classic=False"):
        stream.feed(samples)


def test_check_reports_what_needs_no_network():
    recognizer = Recognizer(classic=True)
    recognizer.enroll("help", np.clip(8 * mix_with_noise(0.4, read_word("help"), 0.4), -1, 1), sample_rate=RATE)
    assert [finding.kind for finding in recognizer.check()] == ["clipped", "few-takes"]


@pytest.mark.parametrize("neighbours", [1, 5])
def test_evaluate_adds_nothing_and_agrees_with_recognize(neighbours):
    test_clips = [Clip(query.parent.name, query) for query in QUERIES]
    result = evaluate(CLIPS, test=test_clips, classic=True, rules="itakura", neighbours=neighbours)
    recognizer = create_recognizer(rule="itakura", neighbours=neighbours)
    assert [score.settings for score in result.scores] == [recognizer.settings]
    answers = [match.word for match in recognizer.recognize_many(QUERIES)]
    assert result.count_confusions() == Counter(zip((clip.word for clip in test_clips), answers, strict=True))
    assert [score.settings for score in evaluate(CLIPS, classic=True).scores] == [CLASSIC_SETTINGS]


def test_the_open_set_suggests_the_max_distance_with_the_fewest_errors():
    result = evaluate(CLIPS, classic=True, open_set=True)
    open_set, record = result.best.open_set, result.best.as_dict()
    limit = record["suggested_max_distance"]
    assert record["admitted"] == 1
    assert (
        sum(open_set.compute_error_rates(limit))
        == min(sum(open_set.compute_error_rates(value)) for value in np.linspace(0, 100, 2000))
        < 1
    )
    limited = evaluate(CLIPS, classic=True, open_set=True, max_distance=limit).best.as_dict()
    assert (limited["missed"], limited["admitted"]) == open_set.compute_error_rates(limit)
    assert "<code>Decision: classic=True neighbours=1 max_distance=none</code>" in render_report(result)


def test_the_evaluate_command_states_every_setting(run):
    args = "evaluate", SAMPLES / "test", "--classic", "--radius", 0, "--neighbours", "1,3", "--snr", 20, "--open-set"
    table = run(*args).stdout
    for expected in (
        "classic mfcc  basic  sakoe-chiba 0  l2",
        "pairs with no path",
        "Trial: split=leave-one-out takes=all snr_db=20 noise=pink seed=0 seeds=1\n",
        "Decision: classic=True neighbours=1,3 max_distance=none\n",
        "classic mfcc: cepstra=13 bands=26 frame_ms=25 hop_ms=10 deltas=0 mean_removal=0\n",
        "Suggested: --max-distance ",
    ):
        assert expected in table
    record = parse_json_lines(run(*args, "--json").stdout)[0]
    assert record.items() >= CLASSIC_SETTINGS.apply_changes({"radius": 0}).as_dict().items()
    assert (record["split"], record["seed"], record["snr_db"]) == ("leave-one-out", 0, 20)
    assert run(*args, "--csv").stdout.splitlines()[0].split(",") == [name for name in record if name != "trade_off"]
