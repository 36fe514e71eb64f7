import csv
import re
import shutil

import numpy as np
import pytest
lazy from distributed import LocalCluster

from recognizer import Clip, Recognizer, evaluate
from recognizer.audio.decode import read_recording
from recognizer.errors import CorpusError, SettingError
from recognizer.evaluation import metrics, trials
from recognizer.evaluation.noise import add_noise, compute_speech_power
from recognizer.evaluation.splits import create_folds
from recognizer.features.learned import Learned
from recognizer.report.page import render_report
from recognizer.vocabulary.settings import Settings
from tests.sounds import SAMPLES, get_test_path, list_take_paths, parse_json_lines

CORPUS = {"corpus": SAMPLES / "enroll", "pattern": "{word}/{speaker}_{take}"}
DIFFICULT_TRIAL = CORPUS | {"features": "lpc", "split": "other-speakers", "takes": 1, "snr_db": 5}


def compute_records(**arguments):
    """Return the records of an evaluation, without the time and the echo of the seed."""
    return [score.as_dict() | {"seconds": 0, "seed": 0} for score in evaluate(**arguments).scores]


def list_clips(words=("help", "music", "open", "coffee"), **roles):
    return [Clip(word, take, **roles) for word in words for take in list_take_paths(word)]


@pytest.fixture
def network_runs(monkeypatch):
    runs, stream = [], Learned.stream
    monkeypatch.setattr(Learned, "stream", lambda self: runs.append(1) or stream(self))
    return runs


def test_the_network_runs_once_per_recording_and_only_if_required(network_runs):
    evaluate(list_clips(), features=["mfcc", "lpc"], cepstra=[8, 13])
    assert not network_runs
    evaluate(list_clips(), features=["mfcc", "lpc"], cepstra=[8, 13], open_set=True)
    assert len(network_runs) == 12


def test_the_default_sweep_of_a_library_computes_features_once(words, network_runs):
    result = evaluate(words)
    assert len(network_runs) == result.best.queries == 90 and len(result.scores) >= 8
    cells = {score.settings.window: score.cells for score in result.scores}
    assert cells["none"] == 1 and 0 < cells["parallelogram"] < 0.5 and cells["band"] < 1
    assert result.best.low < result.best.accuracy == 1
    assert max(score.errors for score in result.scores) <= 1  # some constraints take one "lights off" for "lights on"


def test_the_current_settings_win_a_tie():
    result = evaluate(list_clips(["help", "coffee"]))
    assert result.best.settings == Settings() and result.best.errors == result.scores[1].errors == 0


def test_evaluate_agrees_with_recognize():
    result = evaluate(**DIFFICULT_TRIAL, radii=3)
    for fold in create_folds(result.dataset, "other-speakers", 1, seed=0):
        words = Recognizer(features="lpc", radius=3)
        for index in fold.templates:
            words.enroll(result.get_word(index), result.dataset.items[index].load())
        nearest_takes = dict(zip(result.queries, result.nearest_takes, strict=True))
        for query in fold.queries:
            assert words.recognize(result.load_query(query)).nearest == result.get_word(nearest_takes[query])
    assert 0 < result.best.errors == len(result.list_mistakes())


def test_a_query_is_never_compared_with_itself_or_a_duplicate(tmp_path):
    # Each label is given to two different words, so a query's nearest take would be itself if it could.
    labelled = zip("abab", ["help", "music", "open", "coffee"], strict=True)
    clips = [Clip(label, list_take_paths(word)[0]) for label, word in labelled]
    clips += [Clip(clip.word, shutil.copy(clip.audio, tmp_path / f"{k}.ogg")) for k, clip in enumerate(clips)]
    result = evaluate(clips, radii=5)
    assert (result.dataset.duplicate_count, result.best.queries) == (4, 4)
    assert not np.any(result.queries == result.nearest_takes)
    with pytest.raises(CorpusError, match="new recordings"):
        evaluate(clips, test=clips)


@pytest.mark.parametrize(
    ("split", "takes", "queries"), [("same-speaker", 2, 30), ("other-speakers", None, 90), ("other-speakers", 2, 90)]
)
def test_splits_separate_speakers_as_specified(split, takes, queries):
    result = evaluate(**CORPUS, split=split, takes=takes, radii=5)
    same = result.dataset.speakers[result.queries] == result.dataset.speakers[result.nearest_takes]
    assert result.best.queries == queries and np.all(same == (split == "same-speaker"))


def test_a_test_set_and_queries_with_no_path():
    result = evaluate(SAMPLES / "enroll", test=SAMPLES / "test", takes=1, rules=["symmetric-p0", "symmetric-p2"])
    assert result.best.queries == 30
    clips = [Clip("a", get_test_path("help")), Clip("a", get_test_path("lights on", "bryce"))]
    score = evaluate(clips, rules="symmetric-p2").best
    assert (score.no_path, score.errors) == (2, 2)


def test_results_depend_on_the_seed_and_not_on_the_task_size(monkeypatch):
    first = compute_records(**DIFFICULT_TRIAL, radii=[2, 10])
    assert compute_records(**DIFFICULT_TRIAL, radii=[2, 10], seed=1) != first
    monkeypatch.setattr(trials, "_MAX_PAIRS", 1)
    assert compute_records(**DIFFICULT_TRIAL, radii=[2, 10]) == first


def test_dask_gives_the_same_results():
    common = {"corpus": list_clips(), "features": "lpc", "snr_db": 0, "radii": [2, 10], "open_set": True}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        for arguments in (common, common | {"classic": True}):
            assert compute_records(**arguments, scheduler=cluster.scheduler_address) == compute_records(**arguments)


def test_the_open_set_error_rates_are_monotonic_in_the_sensitivity():
    curve = evaluate(**CORPUS, radii=10, open_set=True).best.open_set.compute_curve()
    missed, admitted = ([point[name] for point in curve] for name in ("missed", "admitted"))
    assert missed == sorted(missed, reverse=True) and admitted == sorted(admitted)
    assert missed[6] < 0.1 and admitted[6] < 0.2 and admitted[0] < admitted[-1]


def test_norms_pair_only_with_features_that_fit():
    result = evaluate(list_clips(), features=["mfcc", "lpc"], norms=["l2", "itakura"], radii=5)
    pairs = {(score.settings.features, score.settings.norm) for score in result.scores}
    assert pairs == {("mfcc", "l2"), ("lpc", "l2"), ("lpc", "itakura")}
    with pytest.raises(SettingError, match="itakura"):
        evaluate(**CORPUS, features=["mfcc", "lpc"], norms="itakura")


def test_the_open_set_uses_negative_words_and_per_word_sensitivities():
    def compute_error_rates(sensitivity, clips):
        return evaluate(clips, radii=10, takes=2, open_set=True).best.open_set.compute_error_rates(sensitivity)

    assert compute_error_rates(1, list_clips()) == (0, 1)
    assert compute_error_rates(1, list_clips(sensitivity=0)) == (1, 0)
    assert compute_error_rates(0, list_clips(sensitivity=1)) == (0, 1)
    words = Recognizer()
    words.enroll_clips(list_clips(["help", "music"]))
    words.enroll("not a command", get_test_path("help"), get_test_path("music"), negative=True)
    assert (
        compute_error_rates(1, words)[1] == 0
    )  # each unknown word is nearest to a take of itself, which is to be refused


def test_settings_of_the_front_end_are_swept_where_they_fit():
    result = evaluate(list_clips(), features=["mfcc", "lpc"], cepstra=[2, 16], order=8)
    names = {str(score.settings).split(", ")[0] for score in result.scores}
    assert len(result.scores) == 4 and names == {"mfcc", "mfcc cepstra=2", "lpc order=8", "lpc cepstra=2 order=8"}
    for arguments in ({"features": "mfcc", "order": 8}, {"cepstra": 8}, {"snr": 10}):
        with pytest.raises(SettingError, match="no setting"):
            evaluate(list_clips(), **arguments)


def test_takes_and_noise_are_swept_on_the_same_queries():
    result = evaluate(**CORPUS, features=["lpc", "mfcc"], takes=[1, 2], snr_db=[None, -10])
    mfcc = {(s.takes, s.snr_db): s for s in result.scores if s.settings.features == "mfcc"}
    assert len(result.scores) == 8 and {score.queries for score in result.scores} == {30}
    assert mfcc[2, None].errors < mfcc[2, -10].errors
    assert mfcc[2, -10].errors == evaluate(**CORPUS, features="mfcc", takes=2, snr_db=-10, radii=10).best.errors
    leaders, others = result.scores[::2], result.scores[1::2]
    assert {score.settings for score in leaders} == {result.best.settings}
    assert sum(score.errors for score in leaders) <= sum(score.errors for score in others)
    assert render_report(result).count("data:image/svg+xml") == 3


def test_seeds_are_pooled_without_narrowing_the_interval():
    arguments = {"corpus": list_clips(), "features": "lpc", "snr_db": -10, "radii": 10}
    alone = [evaluate(**arguments, seed=seed).best for seed in (4, 5, 6)]
    pooled = evaluate(**arguments, seed=4, seeds=3).best
    accuracies = [score.accuracy for score in alone]
    assert (pooled.least, pooled.most, pooled.queries) == (min(accuracies), max(accuracies), 36)
    assert pooled.accuracy == pytest.approx(np.mean(accuracies)) and pooled.least < pooled.most
    assert (pooled.low, pooled.high) == metrics.compute_wilson_interval(round(12 * pooled.accuracy), 12)


def test_the_command_sweeps_and_applies_settings_of_the_front_end(run, library):
    run("configure", "--features", "lpc", "--deltas", 0)
    arguments = "evaluate", "--features", "mfcc,lpc", "--cepstra", "2,13", "--takes", "1,2", "--seeds", 2
    rows = list(csv.DictReader(run(*arguments, "--csv", "--apply").stdout.splitlines()))
    assert len(rows) == 8 and {(row["bands"], row["order"]) for row in rows} == {("32", ""), ("", "12")}
    (stored,) = parse_json_lines(run("configure", "--json").stdout)
    assert (stored["features"], stored["cepstra"], stored["deltas"]) == (rows[0]["features"], 13, 0)


def test_statistics_give_known_values():
    first = np.arange(11) < 9
    assert (
        metrics.run_sign_test(first, ~first)
        == metrics.run_sign_test(3 * first, 3 * ~first)
        == pytest.approx(134 / 2048)
    )
    assert metrics.run_sign_test(first, first) == 1
    assert metrics.compute_wilson_interval(10, 10) == pytest.approx((10 / (10 + 1.96**2), 1), abs=1e-4)


def test_holm_correction():
    assert metrics.apply_holm_correction([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_noise_is_added_at_the_stated_ratio():
    clean = read_recording(get_test_path("music"))
    noisy = add_noise(clean, None, 12, np.random.default_rng(0))
    noise = noisy.samples - np.pad(clean.samples, (len(noisy.samples) - len(clean.samples)) // 2)
    assert 10 * np.log10(compute_speech_power(clean) / noise.var()) == pytest.approx(12, abs=0.1)


def test_the_report_is_self_contained_and_escapes_names(words):
    for old, new in {"help": "<b>&", "open": "افتح", "close": "બંધ"}.items():
        words.rename(old, new)
    page = render_report(evaluate(words, features="lpc", split="other-speakers", snr_db=0, radii=5, curves=True))
    assert "<b>" not in page and all(f"<bdi>{name}</bdi>" in page for name in ("&lt;b&gt;&amp;", "افتح", "બંધ"))
    sources = [source.split(";")[0] for source in re.findall(r'(?:src|href)="([^"]*)"', page)]
    assert set(sources) == {"data:image/svg+xml", "data:audio/wav"} and sources.count("data:image/svg+xml") == 3
