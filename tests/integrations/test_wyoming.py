"""The Wyoming server, through the package's own client."""

import asyncio
import signal
import subprocess

import pytest
from wyoming.asr import Transcribe
from wyoming.audio import AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event, async_write_events
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.wake import Detect

from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.wyoming import server as server_module
from tests.integrations.helpers import call_in_thread
from tests.integrations.wyoming_client import build_audio_events, send_requests, summarize_events
from tests.sounds import COMMAND, RATE, get_unknown_path, read_samples, read_word


def test_describe_lists_the_models_that_home_assistant_expects(serve, words):
    words.enroll("banana", get_unknown_path(), negative=True)
    info = Info.from_event(serve(lambda uri: send_requests(uri, Describe()))[0])
    names = [word.word for word in words.words() if word.word != "banana"]
    assert [(model.name, model.description) for model in info.wake[0].models] == list(zip(names, names, strict=True))
    assert info.wake[0].installed and info.asr[0].installed and info.asr[0].models[0].installed
    assert {"en", "de", "ar", "zh", "nb"} <= set(info.asr[0].models[0].languages)


def test_detect_responds_before_audio_stop_and_only_for_the_requested_word(serve):
    audio_events = build_audio_events(1, read_word("coffee"), 1, read_word("lights on"), 1.5)[:-1]
    (detection,) = serve(lambda uri: send_requests(uri, Detect(["Lights On"]), *audio_events))
    assert detection.data["name"] == "Lights On" and 2500 < detection.data["timestamp"] < 5000


def test_a_client_that_names_no_wake_word_is_woken_by_the_wake_words_alone(serve, write_commands, capsys):
    requests = (
        Describe(),
        Detect(),
        *build_audio_events(1, read_word("coffee"), 1, read_word("open"), 1, read_word("lights on"), 1),
    )
    commands = CommandsFile(write_commands('wake = "lights on"\n[[command]]\nsay = "open"'), warn=print)
    info, *detections = serve(lambda uri: send_requests(uri, *requests), commands=commands, wake_words=["coffee"])
    assert [model.name for model in Info.from_event(info).wake[0].models] == ["coffee", "lights on"]
    assert summarize_events(detections) == [("detection", "coffee"), ("detection", "lights on")]
    assert summarize_events(serve(lambda uri: send_requests(uri, *requests[1:]))) == [("not-detected", None)]
    assert "--wake" in capsys.readouterr().out


def test_one_connection_serves_consecutive_requests(serve):
    word, other = (
        build_audio_events(0.5, read_word("open"), read_word("music"), 0.5),
        build_audio_events(0.5, read_samples(get_unknown_path()), 0.5),
    )
    requests = [
        Transcribe(),
        *word,
        Transcribe(),
        *other,
        Detect(["help"]),
        *other,
        Transcribe(),
        *build_audio_events(1),
    ]
    assert summarize_events(serve(lambda uri: send_requests(uri, *requests, Transcribe(), AudioStop()))) == [
        ("transcript", "open music"),
        ("transcript", ""),
        ("not-detected", None),
        ("transcript", ""),
        ("transcript", ""),
    ]


def test_one_refused_word_empties_the_transcript(serve, words):
    words.enroll("banana", get_unknown_path(), negative=True)
    audio_events = build_audio_events(0.5, read_samples(get_unknown_path()), read_word("open"), 0.5)
    assert summarize_events(serve(lambda uri: send_requests(uri, Transcribe(), *audio_events))) == [("transcript", "")]


@pytest.mark.parametrize(("rate", "width", "channels"), [(48_000, 4, 2), (22_050, 3, 1), (16_000, 1, 1)])
def test_other_audio_formats(rate, width, channels, serve):
    audio_events = build_audio_events(0.5, read_word("lights on"), 1, rate=rate, width=width, channels=channels)
    responses = serve(lambda uri: send_requests(uri, Detect(["lights on"]), *audio_events, Transcribe(), *audio_events))
    assert summarize_events(responses) == [("detection", "lights on"), ("transcript", "lights on")]


def test_concurrent_clients_are_served_despite_stalled_ones_and_the_library_is_unchanged(serve, words, monkeypatch):
    monkeypatch.setattr(server_module, "MAX_CLIENTS", 5)
    names, takes = ["coffee", "music", "lights off"], words.takes()

    async def run_client(uri):
        stalled = [await asyncio.open_connection(*uri[6:].split(":")) for _ in range(8)]
        for _, writer in stalled:
            writer.write(b'{"type": "audio-chunk", "payload_length": 100}\nhalf')
        return await asyncio.gather(
            *(send_requests(uri, Detect(names), *build_audio_events(1, read_word(name), 1)) for name in names)
        )

    assert [summarize_events(responses) for responses in serve(run_client)] == [[("detection", name)] for name in names]
    assert words.takes() == takes


@pytest.mark.parametrize(
    "malformed_data",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        b"[1]\n",
        b'{"data": {}}\n',
        b'{"type": "audio-chunk"}\n',
        b'{"type": "detect", "data": {"names": 5}}\n',
        b'{"type": "audio-chunk", "payload_length": 1000000000}\n',
        b'{"type": "audio-chunk", "data": {"rate": 0, "width": 2, "channels": 1}}\n',
        b'{"type": "audio-chunk", "data": {"rate": 16000, "width": 2, "channels": 1}, "payload_length": 3}\nodd',
    ],
)
def test_malformed_data_closes_only_that_connection(malformed_data, serve, caplog):
    async def run_client(uri):
        async with AsyncClient.from_uri(uri) as other_client:
            reader, writer = await asyncio.open_connection(*uri[6:].split(":"))
            writer.write(
                malformed_data + b'{"type": "audio-chunk", "data": {"rate": 16000, "width": 2, "channels": 1}}\n'
            )
            await reader.read()
            await other_client.write_event(Event("from-the-future"))
            await other_client.write_event(Ping("still here").event())
            return await other_client.read_event()

    assert serve(run_client).data["text"] == "still here" and not caplog.records


def test_a_wake_word_that_is_not_enrolled_is_an_error(serve):
    async def run_client(uri):
        async with AsyncClient.from_uri(uri) as client:
            for request in (Detect(["ok_nabu"]), *build_audio_events(0.05)[:-1]):
                await client.write_event(request.event())
            return await client.read_event()

    assert "'ok_nabu' is not enrolled" in serve(run_client).data["text"]


@pytest.mark.parametrize("chunk_length", [RATE, 120 * RATE])
@pytest.mark.parametrize(("silence_s", "expected"), [(28, "open"), (31, "")])
def test_the_utterance_limit_does_not_depend_on_the_chunk_length(chunk_length, silence_s, expected, serve):
    audio_events = build_audio_events(0.5, read_word("open"), silence_s, chunk_length=chunk_length)
    responses = serve(lambda uri: send_requests(uri, Transcribe(), *audio_events))
    assert summarize_events(responses) == [("transcript", expected)]


@pytest.mark.parametrize(
    ("request_event", "library_contents"),
    [(Detect(), None), (Transcribe(), None), (Detect(), b"garbage" * 999), (Describe(), b"garbage" * 999)],
    ids=["detect-deleted", "transcribe-deleted", "detect-overwritten", "describe-overwritten"],
)
def test_a_library_error_is_logged_but_its_path_is_not_sent(request_event, library_contents, serve, library, capsys):
    async def run_client(uri):
        library.write_bytes(library_contents) if library_contents else library.unlink()
        audio_events = build_audio_events(0.02)
        reader, writer = await asyncio.open_connection(*uri[6:].split(":"))
        await async_write_events([event.event() for event in (request_event, *audio_events)], writer)
        return (await reader.read()).decode()

    response = serve(run_client)
    assert '"error"' in response and library.name not in response and str(library.parent) not in response
    assert str(library) in capsys.readouterr().out


def test_the_command_serves_until_ctrl_c(run, library):
    assert "tcp://127.0.0.1:10400" in run("wyoming", "--help").stdout
    assert call_in_thread(run, "wyoming", "--uri", "10400").exit_code == 2
    assert "Invalid --fallback" in call_in_thread(run, "wyoming", "--fallback", "whisper").stderr
    assert 'recognizer type "hey you"' in call_in_thread(run, "wyoming", "--wake", "hey you").stderr
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "wyoming", "--uri", "tcp://127.0.0.1:0"], text=True, **pipes) as process:
        try:
            uri = process.stdout.readline().strip()
            assert call_in_thread(asyncio.run, send_requests(uri, Describe()))[0].type == "info"
            assert "Cannot listen" in call_in_thread(run, "wyoming", "--uri", uri).stderr
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read() and process.wait() == 0
