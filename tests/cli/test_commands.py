import csv
import shutil
import subprocess
import sys

import pytest
import soundfile

from recognizer import Recognizer
from tests.sounds import (
    RATE,
    SAMPLES,
    get_test_path,
    get_unknown_path,
    list_take_paths,
    mix_with_noise,
    parse_json_lines,
    read_samples,
    read_word,
)

PNG = b"\x89PNG"


def test_demo_touches_no_library(run, tmp_path):
    result = run("demo", "--json")
    answers = [
        (line["word"], line["file"].split("/")[1])
        for line in parse_json_lines(result.stdout)
        if "test/" in line["file"]
    ]
    assert len(answers) == 30 and all(word == truth for word, truth in answers)
    assert "synthetic" in result.stderr and list(tmp_path.iterdir()) == []


def test_a_new_user_enrolls_recognizes_and_tidies_up(run, tmp_path):
    assert "recognizer enroll" in run("recognize", get_unknown_path()).stderr
    assert "only 1 take" in run("enroll", "music", list_take_paths("music")[0]).stderr
    assert "had already" in run("enroll", "music", *list_take_paths("music")).stderr
    assert run("enroll", "open", "-", input=list_take_paths("open")[0].read_bytes()).exit_code == 0
    assert run("rename", "music", "[bold]tune").exit_code == 0
    assert "[bold]tune" in run("recognize", get_test_path("music")).stdout
    assert [line["take"] for line in parse_json_lines(run("words", "[BOLD]tune", "--json").stdout)] == [1, 2, 3]
    assert run("remove", "--take", 2).exit_code == run("export", "backup").exit_code == 0
    assert run("enroll", "--from", "backup", "--library", "second.sqlite").exit_code == 0
    counts = [
        (line["word"], line["takes"])
        for line in parse_json_lines(run("words", "--json", "--library", "second.sqlite").stdout)
    ]
    assert counts == [("[bold]tune", 2), ("open", 1)]
    assert [line["kind"] for line in parse_json_lines(run("check", "--json").stdout)] == ["few-takes"] * 2


def test_a_batch_reports_each_file_and_exits_with_1(run, library, tmp_path):
    shutil.copytree(SAMPLES / "test" / "help", tmp_path / "in")
    for name in ("bad.wav", ".hidden.wav", "notes.txt"):
        (tmp_path / "in" / name).write_text("text")
    result = run("recognize", "in", "-", "--json", "--top", 2, input=get_unknown_path().read_bytes())
    bad, *good, refused = parse_json_lines(result.stdout)
    assert (result.exit_code, set(bad), bad["file"]) == (1, {"file", "error"}, "in/bad.wav")
    assert [(line["word"], len(line["candidates"])) for line in good] == [("help", 2)] * 3
    assert refused["word"] is None and refused["nearest"] and "Skipped 2 files" in result.stderr


def test_enroll_names_every_bad_file_and_can_skip_them(run):
    result = run("enroll", "help", "a.wav", *list_take_paths("help"), "b.wav")
    assert result.exit_code == 1 and all(part in result.stderr for part in ("a.wav", "b.wav", "--skip-bad"))
    assert run("words").exit_code == 1
    assert run("enroll", "help", "a.wav", *list_take_paths("help"), "--skip-bad").exit_code == 1
    assert parse_json_lines(run("words", "--json").stdout)[0]["takes"] == 3


@pytest.mark.parametrize(
    "command",
    [
        "enroll word",
        "enroll word a.wav --features lpc",
        "recognize",
        "recognize a.wav --rule nope",
        "recognize a.wav --count 3",
        "recognize a.wav --sensitivity nan",
        "remove",
        "configure --norm itakura",
        "configure --window none --radius 3",
        "evaluate --radius a,b",
        "evaluate --report words.sqlite",
        "align 1,2 a.wav",
        "align 1,2 1,2 --plot words.sqlite",
        "spot a.wav --run no-such-program",
    ],
)
def test_wrong_usage_exits_with_2_and_changes_nothing(command, run, library):
    before, result = library.read_bytes(), run(*command.split())
    assert (result.exit_code, result.stdout, library.read_bytes() == before) == (2, "", True)


def test_the_printed_confidence_decides_in_the_shell_the_api_and_the_stream(run, library):
    soundfile.write("a.wav", mix_with_noise(0.5, read_samples(get_unknown_path("garden")), 0.5), RATE)
    for command in (["recognize"], ["spot", "--all"]):
        confidence = parse_json_lines(run(*command, "a.wav", "--json").stdout)[0]["confidence"]
        for factor, accepted in ((1.01, False), (0.99, True)):
            sensitivity = 1 - factor * confidence
            (line,) = parse_json_lines(run(*command, "a.wav", "--json", "--sensitivity", sensitivity).stdout)
            assert (bool(line["word"]), line["confidence"]) == (accepted, confidence)
            if command == ["recognize"]:
                assert Recognizer(library, sensitivity=sensitivity).recognize("a.wav").word == line["word"]


def test_configure_shows_and_stores(run, library):
    run("configure", "--features", "mfcc", "--radius", 4)
    run("configure", "--word", "help", "--sensitivity", 0)
    assert parse_json_lines(run("configure", "--json").stdout)[0].items() >= {"features": "mfcc", "radius": 4}.items()
    assert "sensitivity for 'help' is 0" in run("recognize", get_test_path("help")).stdout


def test_align_draws_the_worked_example(run):
    shown = run("align", "2 4 6 3", "1 5 4 3", "--rule", "basic").stdout
    assert all(part in shown for part in ("cost 4", "3 optimal paths", "DDD ", "DHDV", "DVHD", "[2] → [3]"))
    (line,) = parse_json_lines(run("align", "2 4 6 3", "1,5,4,3", "--backward", "--json").stdout)
    assert line["table"][0] == [4, 5, 4, 5] and len(line["paths"]) == 3
    assert parse_json_lines(run("align", "-1 -2", "-1", "--json").stdout)[0]["cost"] == 1


def test_a_heuristic_does_not_claim_that_no_path_exists(run):
    assert "may exist" in run("align", "0 0 0 0", "1 0", "--rule", "itakura").stdout
    assert "No path exists" in run("align", "0 0 0 0", "1", "--rule", "slope").stdout


def test_pictures(run, library, tmp_path):
    run("rename", "help", r"$\oops{$ مساعدة")
    assert run("recognize", get_test_path("help"), "--explain", "a.png").exit_code == 0
    assert run("align", get_test_path("help"), list_take_paths("help")[0], "--plot", "b.png").exit_code == 0
    assert run("align", "1 2 3 4 5", "1", "--rule", "slope", "--plot", "c.png").exit_code == 0
    assert [(tmp_path / f"{name}.png").read_bytes()[:4] for name in "abc"] == [PNG] * 3
    assert "Check the path" in run("align", "1", "1", "--plot", "no/folder.png").stderr


def test_evaluate_prints_reports_and_applies(run, library, tmp_path):
    rows = list(
        csv.DictReader(run("evaluate", "--radius", "0,3", "--csv", "--apply", "--report", "r.html").stdout.splitlines())
    )
    assert len(rows) == 2 and Recognizer(library).settings.radius == int(rows[0]["radius"])
    assert "Confusion matrix" in (tmp_path / "r.html").read_text(encoding="utf-8")
    (line,) = parse_json_lines(run("evaluate", SAMPLES / "enroll", "--window", "none", "--open-set", "--json").stdout)
    assert line["queries"] == 90 and line["trade_off"]
    assert "admitted" in run("evaluate", "--window", "none", "--open-set").stdout


def test_spot_prints_labels_and_runs_a_program_with_no_shell(run, library, tmp_path):
    name = "$(touch oops); 'x'"
    run("rename", "help", name)
    (program := tmp_path / "act").write_text('#!/bin/sh\nprintf "%s" "$1" > heard\n')
    program.chmod(0o755)
    raw = (mix_with_noise(1, read_word("help"), 1) * 32767).astype("<i2").tobytes()
    start, _, word = run("spot", "-", "--raw", "--labels", "--run", program, input=raw).stdout.rstrip("\n").split("\t")
    assert (float(start), word, (tmp_path / "heard").read_text()) == (pytest.approx(1, abs=0.1), name, name)
    assert not (tmp_path / "oops").exists()


def test_connected(run, library):
    soundfile.write("pin.wav", mix_with_noise(0.3, read_word("open"), read_word("music"), 0.3), RATE)
    lines = parse_json_lines(run("recognize", "pin.wav", "missing.wav", "--connected", "--count", 2, "--json").stdout)
    assert [line.get("word") for line in lines] == ["open", "music", None]


@pytest.mark.parametrize("command", [["--help"], ["--version"], ["words"]])
def test_short_commands_load_nothing_heavy(command, library, run):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "recognizer", *command], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "click" in loaded
    assert not loaded & {"numba", "av", "scipy", "matplotlib", "fastapi", "rich"}


def test_shell_completion():
    script = "from recognizer.cli import main; main()"
    asked = {"_RECOGNIZER_COMPLETE": "bash_complete", "COMP_WORDS": "recognizer enr", "COMP_CWORD": "1"}
    assert (
        subprocess.run([sys.executable, "-c", script], env=asked, capture_output=True, text=True).stdout
        == "plain,enroll\n"
    )
