import numpy as np
import pytest
import soundfile

from recognizer import Clip, evaluate
from recognizer.audio.endpoints import Span, Utterance
from recognizer.errors import SettingError
from recognizer.evaluation import scenes, trials
from recognizer.vocabulary.settings import Settings
from tests.sounds import RATE, list_take_paths, make_noise, make_tone

WORDS = ("cancel", "coffee", "lights on", "music")
CLIPS = [Clip(word, take) for word in WORDS for take in list_take_paths(word)]


def compute_level_db(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


def test_the_impulse_response_has_the_specified_ratio_and_decay():
    response = scenes.add_reverberation(np.eye(1, RATE, dtype=np.float32)[0], np.random.default_rng(0))
    assert response[0] == pytest.approx(1, abs=1e-4) and np.sum(response[1:] ** 2) == pytest.approx(10**0.5, rel=0.01)
    assert compute_level_db(response[800:2400]) - compute_level_db(response[4800:6400]) == pytest.approx(30, abs=1.5)


@pytest.mark.parametrize(
    ("hz", "minimum_db", "maximum_db"), [(100, -45, -35), (1000, -0.1, 0.1), (3400, -3.5, -2.5), (5000, -60, -45)]
)
def test_the_telephone_filter_frequency_response(hz, minimum_db, maximum_db):
    tone = (np.sin(2 * np.pi * hz / RATE * np.arange(RATE)) * np.hanning(RATE)).astype(np.float32)
    assert minimum_db < compute_level_db(scenes.apply_telephone_filter(tone)) - compute_level_db(tone) < maximum_db


@pytest.mark.parametrize(("name", "snr_db"), [("quiet", 40), ("room", 20), ("talk", 10)])
def test_scenes_have_the_specified_snr(name, snr_db):
    word = Utterance(make_noise(2, level=0.1), Span(0, 2 * RATE))
    samples = scenes.simulate_scene(scenes.SCENES[name], word, lambda: word, np.random.default_rng(0))
    assert compute_level_db(samples[40_000:60_000]) - compute_level_db(samples[4000:30_000]) == pytest.approx(
        snr_db, abs=1.5
    )


def test_scenes_stream_known_and_unknown_words_at_the_library_sensitivity():
    def evaluate_quiet_scene(sensitivity):
        return evaluate(CLIPS, scenes="quiet", base=Settings(sensitivity=sensitivity)).best.scenes["quiet"]

    default = evaluate_quiet_scene(0.5)
    assert (default.spoken, default.unknown) == (dict.fromkeys(WORDS, 1), 4)
    assert default.missed.total() <= 1 and default.admitted <= 1
    assert evaluate_quiet_scene(0).compute_rates() == {"missed": 1, "wrong": 0, "admitted": 0}


def test_events_are_counted(monkeypatch):
    # Whatever is spoken, the stream reports its library's first word.
    monkeypatch.setattr(trials, "spot_words", lambda task: [[int(task[0].words[0].word)]] * len(task[1]))
    scene = evaluate(CLIPS, scenes="room", seeds=2).best.scenes["room"]
    assert scene.compute_rates() == {"missed": 0.5, "wrong": 0.5, "admitted": 1}
    assert scene.format_most_missed() == "lights on 2/2, music 2/2"


def test_the_noise_argument_replaces_the_generated_talk(monkeypatch, tmp_path):
    streams = []
    monkeypatch.setattr(trials, "spot_words", lambda task: streams.extend(task[1]) or [[]] * len(task[1]))
    soundfile.write(tmp_path / "hum.wav", make_tone(5, pitch=440), RATE)
    evaluate(CLIPS, scenes="talk", noise=tmp_path / "hum.wav")
    assert {np.abs(np.fft.rfft(samples[:RATE])).argmax() for samples in streams} == {440}


def test_the_command_and_the_report_label_scenes_as_simulated(run, tmp_path):
    for word in WORDS[:2]:
        run("enroll", word, *list_take_paths(word))
    lines = run("evaluate", "--scenes", "all", "--report", "r.html").stdout.splitlines()
    assert lines[-6].startswith("Simulated") and [line.split()[0] for line in lines[-4:]] == list(scenes.SCENES)
    assert "Simulated scenes" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenes": "garden"}, "no scene 'garden'"),
        ({"scenes": "room", "snr_db": 5}, r"snr_db=\[5\] conflicts with scenes"),
        ({"scenes": "room", "noise": "a.wav"}, "only by the scene 'talk'"),
        ({"noise": "a.wav"}, "noise requires snr_db"),
        ({"snr_db": 200}, "snr_db is 200"),
        ({"seeds": 0}, "seeds is 0"),
        ({"takes": 0}, "takes is 0"),
        ({"takes": 2, "split": "leave-one-out"}, "takes=2 conflicts with split='leave-one-out'"),
        ({"windows": "none", "radii": 3}, r"radii=\[3\] was given"),
    ],
)
def test_invalid_arguments_are_rejected_before_the_corpus_is_read(arguments, message):
    with pytest.raises(SettingError, match=message):
        evaluate("no such directory", **arguments)
