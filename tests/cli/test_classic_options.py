import pytest

from recognizer import Recognizer, dtw
from tests.sounds import SAMPLES, get_test_path, get_unknown_path, list_take_paths, parse_json_lines


def test_enroll_and_configure_store_the_mode(run):
    run("enroll", "help", *list_take_paths("help"), "--classic", "--features", "lpc")
    (stored,) = parse_json_lines(run("configure", "--neighbours", 3, "--max-distance", 2, "--json").stdout)
    assert stored == Recognizer(classic=True, features="lpc", neighbours=3, max_distance=2).settings.as_dict()
    assert parse_json_lines(run("configure", "--max-distance", "inf", "--json").stdout)[0]["max_distance"] is None
    assert parse_json_lines(run("configure", "--no-classic", "--json").stdout) == [Recognizer().settings.as_dict()]


def test_recognize_refuses_only_with_max_distance_and_shows_takes_with_no_path(run, library, tmp_path):
    args = "recognize", get_unknown_path(), "--classic"
    (match,) = parse_json_lines(run(*args, "--radius", 5, "--json").stdout)
    assert match["word"] and f"(no path to {match['no_path']} takes)" in run(*args, "--radius", 5).stdout
    assert "(refused)" in run(*args, "--neighbours", 3, "--max-distance", 1, "--explain", "why.png").stdout
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


def test_align_uses_the_classic_slices_and_defaults(run):
    files, words = (get_test_path("help"), get_test_path("music")), Recognizer(classic=True)
    (alignment,) = parse_json_lines(run("align", *files, "--classic", "--json").stdout)
    assert alignment["distance"] == pytest.approx(dtw.align(*map(words.slices, files)).distance)
    assert "No path exists" in run("align", "1 2 3 4", "1 2", "--classic", "--radius", 1).stdout


def test_spot_finds_a_word(run, library):
    result = run("spot", get_test_path("music"), "--classic", "--max-distance", 40, "--json")
    assert [match["word"] for match in parse_json_lines(result.stdout)] == ["music"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["spot", get_test_path("music")], "requires max_distance"),
        (["listen"], "requires max_distance"),
        (
            ["spot", get_test_path("music"), "--max-distance", 9, "--commands", SAMPLES / "commands.toml"],
            "isolated words",
        ),
        (["recognize", get_test_path("music"), "--connected"], "isolated words"),
    ],
)
def test_unavailable_features_fail_with_one_line(run, library, args, message):
    result = run(*args, "--classic")
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 2 and message in line and not result.stdout
