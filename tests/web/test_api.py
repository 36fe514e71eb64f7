import io
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recognizer import Recognizer
from recognizer.audio.decode import read_recording
from recognizer.web import schemas
from tests.sounds import (
    ROOT,
    SAMPLES,
    get_test_path,
    get_unknown_path,
    list_take_paths,
    make_silence,
    mix_with_noise,
    parse_json_lines,
    read_samples,
)
from tests.web.helpers import ODD_NAMES, get_error, post_audio, write_wav


@pytest.mark.parametrize(
    ("file", "flags", "query"),
    [
        (get_test_path("help"), [], {}),
        (get_unknown_path(), [], {}),
        (get_unknown_path(), ["--top", 2, "--no-reject"], {"top": 2, "reject": False}),
    ],
    ids=["accepted", "refused", "options"],
)
def test_recognize_answers_as_the_command_line_does(client, run, file, flags, query):
    (printed,) = parse_json_lines(run("recognize", file, "--json", *flags).stdout)
    assert post_audio(client, "recognize", file, name=str(file), **query).json() == printed
    assert list(printed) == list(schemas.Match.model_fields)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_plain_curl_works(server):
    command = ["curl", "-qs", "--noproxy", "*", "--data-binary", f"@{get_test_path('music')}"]
    (answer,) = parse_json_lines(subprocess.check_output([*command, f"{server.address}/api/recognize"], text=True))
    assert (answer["file"], answer["word"]) == ("-", "music")


def test_looking_at_a_new_library_does_not_make_it(serve, connect, tmp_path):
    server = serve()
    server.warm_up()
    client = connect(server)
    assert client.get("/api/library").json()["words"] == client.get("/api/check").json() == []
    assert "enroll" in get_error(post_audio(client, "recognize", get_test_path("help")), 409)
    assert not (tmp_path / "words.sqlite").exists()


def test_a_take_is_added_listed_played_and_drawn(client):
    file = get_test_path("help")
    (take,) = post_audio(client, "takes", file, word="HELP", speaker="Ann", name="/home/ann/help.ogg").json()["added"]
    assert (take["word"], take["speaker"], take["source"]) == ("help", "Ann", "help.ogg")
    assert post_audio(client, "takes", file, word="help").json() == {"added": [], "repeated": [take]}
    assert client.get("/api/takes", params={"word": "help"}).json()[-1] == take
    assert (
        read_recording(io.BytesIO(client.get(f"/api/takes/{take['take']}/audio").content)).digest()
        == read_recording(file).digest()
    )

    waveform = client.get(f"/api/takes/{take['take']}/waveform").json()
    loudest_s = np.argmax(waveform["peaks"]) / len(waveform["peaks"]) * take["duration"]
    assert 0 < waveform["start"] < loudest_s < waveform["end"] <= take["duration"]


def test_a_file_of_several_takes_is_split_on_request(client, tmp_path):
    first, second = (read_samples(get_test_path("help", voice)) for voice in ("john", "bryce"))
    file = write_wav(tmp_path / "two.wav", mix_with_noise(0.5, first, 1.5, second, 0.5))
    assert post_audio(client, "takes", file, word="help").headers["error-kind"] == "several-words"
    assert len(post_audio(client, "takes", file, word="help", split=True).json()["added"]) == 2


def test_check_names_the_mislabelled_take(client):
    (take,) = post_audio(client, "takes", get_test_path("coffee"), word="help").json()["added"]
    for query in ({}, {"word": "help"}):
        findings = client.get("/api/check", params=query).json()
        assert ("mislabelled", take["take"], "coffee") in [(f["kind"], f["take"], f["other"]) for f in findings]


def test_the_winner_of_a_comparison_can_be_applied(client, words):
    assert "Compare" in get_error(client.get("/api/comparison/report"), 404)
    client.patch("/api/settings", json={"rule": "itakura", "radius": 0})
    scores = client.post("/api/comparison").json()
    assert [score["accuracy"] for score in scores] == sorted((score["accuracy"] for score in scores), reverse=True)
    winner = {name: scores[0][name] for name in ("rule", "window", "radius")}
    client.patch("/api/settings", json=winner)
    assert words.settings.constraint == winner

    client.delete("/api/takes/1")
    assert "out of date" in get_error(client.get("/api/comparison/report"), 404)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_name_goes_through_every_route(client, name):
    word = {"word": name}
    assert client.patch("/api/words", params={"word": "help"}, json={"name": name}).json()["word"] == name
    assert post_audio(client, "recognize", get_test_path("help")).json()["word"] == name
    assert (
        post_audio(client, "takes", get_test_path("help"), name=name, speaker=name, **word).json()["added"][0]["word"]
        == name
    )
    assert {take["word"] for take in client.get("/api/takes", params=word).json()} == {name}
    assert client.get("/api/check", params=word).status_code == 200
    removal = client.delete("/api/words", params=word).json()
    assert repr(name) in get_error(client.get("/api/takes", params=word), 404)
    assert [take["word"] for take in client.post(f"/api/undo/{removal['undo']}").json()["added"]] == [name] * 10


def test_odd_names_are_drawn_and_reported_as_text(client, words):
    for old, new in zip(words.words(), ODD_NAMES, strict=False):
        words.rename(old.word, new)
    assert post_audio(client, "explain", get_test_path("open")).content.startswith(b"\x89PNG")
    client.post("/api/comparison")
    report = client.get("/api/comparison/report")
    assert "&lt;b&gt;" in report.text
    assert "<b>" not in report.text
    assert "default-src 'none'" in report.headers["content-security-policy"]


def test_each_bad_request_gets_one_clear_line(client, tmp_path):
    take, silent = get_test_path("help"), write_wav(tmp_path / "silent.wav", make_silence(1))
    for response, status, expected in [
        (client.post("/api/recognize"), 422, "the upload: it is empty"),
        (
            post_audio(client, "recognize", ROOT / "LICENSE", name="two\nlines.txt"),
            422,
            "two lines.txt: it is not audio",
        ),
        (post_audio(client, "recognize", silent), 422, "No speech"),
        (post_audio(client, "recognize", SAMPLES / "session.ogg"), 422, "words in the upload"),
        (post_audio(client, "explain", silent), 422, "No speech"),
        (post_audio(client, "explain", take, match="{}"), 400, "'match' cannot be used"),
        (post_audio(client, "takes", take, word="help", start=0.1), 400, "go together"),
        (post_audio(client, "takes", take, word="help", start=50, end=51), 422, "No speech"),
        (client.delete("/api/kept/1"), 404, "no kept utterance 1"),
        (client.post("/api/recognize", files={"file": take.read_bytes()}), 415, "--data-binary"),
        (post_audio(client, "recognize", take, top=0), 400, "Give 1 or more"),
        (post_audio(client, "recognize", take, top="many"), 400, "parameter 'top' cannot be used"),
        (post_audio(client, "takes", take), 400, "parameter 'word' is missing"),
        (post_audio(client, "takes", take, word=" "), 400, "blank"),
        (post_audio(client, "takes", take, word="x" * 201), 400, "too long"),
        (post_audio(client, "takes", take, word="a\0b"), 400, "control character"),
        (post_audio(client, "takes", take, word="cough", negativ=True), 400, "no parameter 'negativ'"),
        (post_audio(client, "takes", take, word="help", negative=True), 409, "enrolled as a word"),
        (post_audio(client, "takes", list_take_paths("help")[0], word="music"), 409, "same recording"),
        (client.delete("/api/words"), 400, "parameter 'word' is missing"),
        (client.delete("/api/words", params={"word": "kelp"}), 404, "no word 'kelp'"),
        (client.delete(f"/api/takes/{10**30}"), 404, "no take"),
        (client.patch("/api/words", params={"word": "help"}, json={"name": "Music"}), 409, "already a word"),
        (client.patch("/api/settings", data={"rule": "basic"}), 400, "Content-Type: application/json"),
        (client.patch("/api/settings", json={"rul": "basic"}), 400, "field 'rul' is unknown"),
        (client.patch("/api/settings", json={"sensitivity": 2}), 400, "from 0"),
        (client.patch("/api/settings", json={"radius": 10**23}), 400, "radius"),
        (client.get("/api/recognize"), 405, "no GET /api/recognize"),
        (client.get("/static/%2e%2e/app.py"), 404, "no GET"),
    ]:
        assert expected in get_error(response, status)
    assert len(client.get("/api/takes").json()) == 90


def test_a_damaged_library_is_not_blamed_on_the_request(client, library):
    library.write_bytes(b"not a database" * 1000)
    assert "words.sqlite" in get_error(client.get("/api/takes/1/audio"), 503)


def test_a_fault_of_ours_sends_no_traceback(client, monkeypatch):
    monkeypatch.setattr(Recognizer, "words", lambda _: 1 / 0)
    assert get_error(client.get("/api/words"), 500).startswith("GET /api/words failed")


def test_the_shell_and_the_server_share_the_library(client, run):
    assert post_audio(client, "recognize", get_test_path("help")).json()["word"] == "help"
    run("rename", "help", "rescue")
    assert post_audio(client, "recognize", get_test_path("help")).json()["word"] == "rescue"
    client.delete("/api/words", params={"word": "rescue"})
    assert "rescue" not in run("words").stdout


def test_eight_clients_get_right_answers_during_enrollment(server, connect):
    def ask(word):
        client = connect(server)
        return {post_audio(client, "recognize", get_test_path(word)).json().get("word") for _ in range(10)}

    spoken, client = ["cancel", "close", "coffee", "help", "music", "next", "open", "repeat"], connect(server)
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(ask, spoken)
        for file in sorted(get_unknown_path().parent.glob("*_john.ogg")):
            assert post_audio(client, "takes", file, word=file.stem).status_code == 200
        assert list(answers) == [{word} for word in spoken]


def test_openapi_and_the_manual_describe_every_route(client):
    schema, manual = client.get("/openapi.json").json(), (ROOT / "docs/web.md").read_text(encoding="utf-8")
    assert "application/octet-stream" in schema["paths"]["/api/recognize"]["post"]["requestBody"]["content"]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            assert operation["description"]
            assert f"`{method.upper()} {path}`" in manual
    for socket in ("/api/listen", "/api/record"):
        assert socket in schema["info"]["description"]
        assert socket in manual


def get_ids(client):
    return {word["word"]: word["id"] for word in client.get("/api/library").json()["words"]}


def test_an_id_follows_its_word_through_swaps_moves_and_undo(client, words):
    before = get_ids(client)
    for old, new in (("help", "spare"), ("music", "help"), ("spare", "music")):
        words.rename(old, new)
    words.move(words.takes("open")[0].take, "ajar")
    after = get_ids(client)
    assert (after["music"], after["help"], after["open"]) == (before["help"], before["music"], before["open"])
    assert after["ajar"] not in before.values()

    removal = client.delete("/api/words", params={"word": "help", "word_id": before["help"]}).json()
    assert {take["word"] for take in removal["removed"]} == {"music"}
    assert "no longer" in get_error(
        post_audio(client, "takes", get_test_path("help"), word="help", word_id=before["help"]), 404
    )
    words.rename("next", "music")
    assert "another word now has its name" in get_error(client.post(f"/api/undo/{removal['undo']}"), 409)
    words.rename("music", "next")
    client.post(f"/api/undo/{removal['undo']}")
    assert get_ids(client) == after


def test_ids_survive_a_restart(library, serve, connect):
    assert get_ids(connect(serve())) == get_ids(connect(serve()))


def test_a_take_is_not_changed_once_its_number_is_another_sounds(client, words):
    stale = {"digest": words.digests()[2]}
    assert "another sound" in get_error(client.delete("/api/takes/1", params=stale), 404)
    assert "another sound" in get_error(client.patch("/api/takes/1", params=stale | {"word": "help"}), 404)
    assert client.patch("/api/takes/2", params=stale | {"word": "HELP"}).json()["word"] == "help"


@pytest.mark.parametrize(
    ("folder", "status", "expected"),
    [
        ({"name": "a", "paths": ["../b.wav"]}, 400, "leads out"),
        ({"name": "..", "paths": ["b.wav"]}, 400, "leads out"),
        ({"name": "a", "paths": ["b\0.wav"]}, 400, "no such path"),
        ({"name": "a", "paths": []}, 400, "'paths' cannot be used"),
        ({"name": "a", "paths": ["notes.txt"]}, 409, "no audio files in a."),
        ({"name": "a", "paths": ["b.wav"], "manifest": "eCx5"}, 409, "no header in a/manifest.csv"),
    ],
)
def test_a_folder_that_cannot_be_labelled_is_explained(client, folder, status, expected):
    assert expected in get_error(client.post("/api/labels", json=folder), status)
