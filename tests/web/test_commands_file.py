"""`serve --commands`, on the socket and on the page."""

import json
import sys

import pytest
from playwright.sync_api import expect

from recognizer.integrations.commands_file import CommandsFile
from tests.sounds import list_take_paths, mix_with_noise, read_word
from tests.web.browsing import assert_accessible_and_fits, choose_files, get_button, open_view
from tests.web.helpers import PATIENCE_S, encode_pcm, open_socket, receive_events, stream_audio, write_wav

WRITE_FILE_CODE = "import sys, pathlib; pathlib.Path(sys.argv[1]).write_text(sys.argv[2])"


@pytest.fixture
def commands(tmp_path):
    run = [sys.executable, "-c", WRITE_FILE_CODE, str(tmp_path / "done"), "{what}"]
    (tmp_path / "home.toml").write_text(
        f"""
        wake = ["coffee"]
        awake_s = 30
        sleep = ["cancel"]
        resume = ["repeat"]
        [lists]
        what = ["music", "help"]
        [[command]]
        name = "<b>open"
        say = ["open", "{{what}}"]
        run = {json.dumps(run)}
        """
    )
    return CommandsFile(tmp_path / "home.toml", warn=print)


def build_command_audio():
    return mix_with_noise(1, read_word("coffee"), 1.5, read_word("open"), 0.2, read_word("music"), 1.5)


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_command_is_reported_and_acted_on_unless_it_is_a_dry_run(library, serve, commands, tmp_path, dry_run):
    with open_socket(serve(commands=commands, dry_run=dry_run), "listen") as socket:
        for second in range(0, len(sound := encode_pcm(build_command_audio())), 32_000):
            socket.send(sound[second : second + 32_000])
        socket.send("end")
        ready, wake_event, command_event = receive_events(socket)[:3]
    assert (ready["state"], wake_event["event"], wake_event["state"]) == ("idle", "state", "awake")
    assert (command_event["event"], command_event["words"], command_event["values"]) == (
        "command",
        ["open", "music"],
        {"what": "music"},
    )
    assert [file.read_text() for file in tmp_path.glob("done")] == ([] if dry_run else ["music"])


def test_single_words_start_no_action_and_no_response_reveals_one(library, serve, connect, commands, tmp_path):
    server = serve(commands=commands)
    assert {
        event["event"] for event in stream_audio(server, "listen?commands=false", encode_pcm(build_command_audio()))
    } == {"match"}
    assert not (tmp_path / "done").exists()
    response = connect(server).get("/api/library")
    assert response.json()["commands"]["commands"][0]["actions"] == ["run"]
    assert "pathlib" not in response.text


def test_the_page_records_a_missing_word_and_then_recognizes_commands(words, serve, visit, commands, microphone_file):
    words.remove("coffee")
    page = visit(serve(commands=commands, dry_run=True), "commands", viewport={"width": 320, "height": 640})
    expect(page.get_by_text("<b>open")).to_be_visible()
    assert_accessible_and_fits(page)
    get_button(page, "Record “coffee”").click()
    expect(get_button(page, "Record")).to_be_focused()
    choose_files(page, "Add files", *list_take_paths("coffee"))
    expect(page.locator(".take")).to_have_count(3)

    open_view(page, "Commands")
    commands.path.write_text("wake = ")
    expect(page.get_by_text("The latest edit is not in force")).to_be_visible()
    page.get_by_role("link", name="Try the commands").click()
    write_wav(microphone_file, mix_with_noise(build_command_audio(), read_word("coffee"), 1, read_word("cancel"), 5))
    get_button(page, "Listen").click()
    expect(page.locator(".command")).to_contain_text("“open music”")
    expect(page.locator(".command")).to_contain_text("Program: skipped, since this is a dry run")
    expect(page.locator("#listening")).to_have_text("Asleep. Say “repeat”.")


RESULT_COMMANDS = """
[[command]]
say = "music"
run = ["true"]
cooldown_s = 60
[[command]]
say = "coffee"
run = ["./private-name"]
"""


@pytest.mark.parametrize("sends_end", [False, True])
def test_the_socket_reports_each_action_result_but_not_its_program(library, serve, commands, sends_end):
    commands.path.write_text(RESULT_COMMANDS.replace('["true"]', '["sleep", "0.3"]'))
    data, events = encode_pcm(mix_with_noise(1, read_word("coffee"), 1, read_word("music"), 1)), []
    with open_socket(serve(commands=commands), "listen") as socket:
        for offset in range(0, len(data), 64_000):
            socket.send(data[offset : offset + 64_000])
        if sends_end:
            socket.send("end")
        while sum(event["event"] == "action" for event in events) < 2:
            events.append(json.loads(socket.recv(PATIENCE_S)))
    statuses = {event["id"]: event["status"] for event in events if event["event"] == "action"}
    results = [(e["command"], statuses[action["id"]]) for e in events for action in e.get("actions", ())]
    assert results == [("coffee", "failed"), ("music", "succeeded")]
    assert "private-name" not in json.dumps(events)


def test_the_page_tells_succeeded_failed_and_skipped_actions_apart(library, serve, visit, commands, microphone_file):
    commands.path.write_text(RESULT_COMMANDS)
    write_wav(microphone_file, mix_with_noise(1, read_word("music"), 1, read_word("coffee"), 1, read_word("music"), 5))
    page = visit(serve(commands=commands), "try", viewport={"width": 320, "height": 900})
    get_button(page, "Listen").click()
    page.mouse.move(0, 0)
    expect(page.locator(".action-results")).to_contain_text(["within its cooldown", "Program: failed", "Program: done"])
    assert_accessible_and_fits(page)


def test_the_page_stops_listening_for_commands_when_an_edit_needs_a_new_word(
    library, serve, visit, commands, microphone_file
):
    write_wav(microphone_file, mix_with_noise(5))
    page = visit(serve(commands=commands), "try")
    get_button(page, "Listen").click()
    expect(page.locator("#listening")).to_contain_text("Waiting.")
    commands.path.write_text('[[command]]\nsay = "tea"')
    expect(page.locator("#commands-wait")).to_be_visible()
    expect(get_button(page, "Listen")).to_be_visible()


def test_an_open_socket_does_not_run_a_command_that_an_edit_removed(library, serve, commands, tmp_path):
    with open_socket(serve(commands=commands), "listen") as socket:
        socket.recv(PATIENCE_S)
        commands.path.write_text(commands.path.read_text().replace('say = ["open"', 'say = ["not enrolled"'))
        for offset in range(0, len(data := encode_pcm(build_command_audio())), 32_000):
            socket.send(data[offset : offset + 32_000])
        socket.send("end")
        assert [event["event"] for event in receive_events(socket)] == ["state"]
    assert not (tmp_path / "done").exists()
