"""Sentences, one breath, the fallback and --keep, with a client that behaves as Home Assistant does."""

import asyncio
import itertools
import socket
from contextlib import asynccontextmanager, suppress
from functools import partial

import hassil
import pytest
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioStop
from wyoming.error import Error
from wyoming.event import async_read_event, async_write_event
from wyoming.ping import Ping
from wyoming.wake import Detect

from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.kept import Kept
from recognizer.integrations.utterance_recorder import UtteranceRecorder
from recognizer.integrations.wyoming import handoff
from recognizer.integrations.wyoming.fallback import Fallback
from tests.integrations.helpers import format_append_action
from tests.integrations.wyoming_client import build_audio_events, send_requests
from tests.sounds import RATE, get_unknown_path, read_samples, read_word

WAKE = "lights on"
HOUSE = f'wake = "{WAKE}"\nlists.thing = ["music", "coffee"]\n[[command]]\nsay = "(open|close) {{thing}}"\n'
UNKNOWN = read_samples(get_unknown_path("garden"))


@pytest.fixture(autouse=True)
def disable_expiry(monkeypatch):
    monkeypatch.setattr(handoff, "_EXPIRY_S", 600)


@pytest.fixture
def commands(write_commands):
    return CommandsFile(write_commands(HOUSE + format_append_action("acted")), warn=print)


async def transcribe(uri, audio_events):
    (response,) = await send_requests(uri, Transcribe(language="en"), *audio_events)
    return response.data["text"]


def build_utterance(*words, voice="john", wake=False):
    parts = [part for word in words for part in (read_word(word, voice) if isinstance(word, str) else word, 0.05)]
    return build_audio_events(*([1, read_word(WAKE, voice), 0.05] if wake else [0.3]), *parts, 0.7, chunk_length=320)


async def stream_until_detection(uri, audio_events, *, source="127.0.0.1", overlap=0):
    """Return the events that Home Assistant would send for transcription, which repeat `overlap` chunks."""
    reader, writer = await asyncio.open_connection(*uri[6:].split(":"), local_addr=(source, 0))
    await async_write_event(Detect([WAKE]).event(), writer)
    try:
        for index, message in enumerate(audio_events[:-1], 1):
            for each in (message, Ping()):
                await async_write_event(each.event(), writer)
            if (await async_read_event(reader)).type == "detection":
                await async_read_event(reader)
                return [audio_events[0], *audio_events[index - overlap :]]
        pytest.fail("The wake word was not detected.")
    finally:
        writer.close()


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (("open", "music"), "open music"),
        (("open",), ""),
        (("music", "open"), ""),
        ((UNKNOWN, "open", "music"), ""),
        (("open", "music", 0.6, UNKNOWN), ""),
        (("open", "music", 0.6, "close", "coffee"), ""),
    ],
    ids=["whole", "half", "reversed", "unknown-before", "unknown-after-a-pause", "two-sentences"],
)
def test_only_a_whole_sentence_is_transcribed_and_no_action_runs(parts, expected, serve, commands, tmp_path):
    assert serve(lambda uri: transcribe(uri, build_utterance(*parts)), commands=commands) == expected
    assert not (tmp_path / "log").exists()


def test_modes_and_confirmation_do_not_apply(serve, write_commands):
    text = HOUSE + 'mode = "b"\nconfirm = "help"\n[[command]]\nsay = "next"\nset_mode = "b"'
    commands = CommandsFile(write_commands(text), warn=print)
    assert serve(lambda uri: transcribe(uri, build_utterance("open", "music")), commands=commands) == "open music"


@pytest.mark.parametrize(
    ("language", "names", "template", "expected"),
    [
        ("de", ["stufe", "ein", "und", "zwanzig"], "stufe {n}", "stufe 21"),
        ("zh-CN", ["音量", "二", "十", "一"], "音量{n}", "音量21"),
    ],
)
def test_hassil_matches_the_transcript_of_a_sentence_file(language, names, template, expected, serve, words, tmp_path):
    sounds = ["open", "help", "music", "coffee"]
    for old, new in zip([*sounds, "next", "close"], [*names, "eins", "einen"], strict=True):
        words.rename(old, new)
    (path := tmp_path / "volume.yaml").write_text(
        f"language: {language}\nintents: {{Volume: {{data: [{{sentences: ['{template}']}}]}}}}\n"
        "lists: {n: {range: {from: 21, to: 21}}}",
        encoding="utf-8",
    )
    text = serve(lambda uri: transcribe(uri, build_utterance(*sounds)), commands=CommandsFile(path, warn=print))
    assert text == expected and hassil.recognize(text, hassil.Intents.from_files([path])).entities["n"].value == 21


@pytest.mark.parametrize("has_commands", [True, False])
def test_a_wake_word_and_a_command_in_one_breath(has_commands, serve, commands):
    trials = list(itertools.product(("john", "bryce", "ljspeech"), ("open", "close"), ("music", "coffee")))

    async def count_correct(uri):
        correct_count = 0
        for voice, *words in trials:
            rest = await stream_until_detection(uri, build_utterance(*words, voice=voice, wake=True))
            correct_count += await transcribe(uri, rest) == " ".join(words)
        return correct_count

    assert serve(count_correct, commands=commands if has_commands else None) >= 11


@pytest.mark.parametrize("overlap", [1, 35], ids=["one-chunk", "into-the-wake-word"])
def test_audio_that_the_client_sends_again_is_not_doubled(overlap, serve, commands):
    async def run_client(uri):
        audio_events = build_utterance("open", "music", wake=True)
        return await transcribe(uri, await stream_until_detection(uri, audio_events, overlap=overlap))

    assert serve(run_client, commands=commands) == "open music"


@pytest.fixture
def fallback_requests():
    return []


@pytest.fixture
def serve_with_fallback(serve, fallback_requests):
    """The fallback collects each request's events, and then sends `reply`: an event, bytes, or None for nothing."""

    @asynccontextmanager
    async def run_fallback(listener, reply):
        async def handle_connection(reader, writer):
            fallback_requests.append(events := [])
            while (event := await async_read_event(reader)) and not AudioStop.is_type(event.type):
                events.append(event)
            if isinstance(reply, bytes):
                writer.write(reply)
            elif reply:
                await async_write_event(reply.event(), writer)
            with suppress(OSError):
                await reader.read()
            writer.close()

        async with await asyncio.start_server(handle_connection, sock=listener):
            yield

    def serve_client(run_client, reply=Transcript(" from whisper "), timeout_s=60, **options):  # noqa: B008
        with socket.create_server(("127.0.0.1", 0)) as listener:
            fallback = Fallback(f"tcp://127.0.0.1:{listener.getsockname()[1]}", timeout_s, warn=print)

            async def run_both(uri):
                async with run_fallback(listener, reply):
                    return await run_client(uri)

            return serve(run_both, fallback=fallback, **options)

    return serve_client


def join_pcm(events):
    return b"".join(getattr(event, "audio", None) or getattr(event, "payload", None) or b"" for event in events)


def test_interleaved_satellites_each_get_their_own_audio(serve_with_fallback, commands, fallback_requests):
    async def run_client(uri):
        first = await stream_until_detection(uri, build_utterance("open", "music", wake=True))
        second = await stream_until_detection(uri, build_utterance("close", "coffee", voice="ljspeech", wake=True))
        return [await transcribe(uri, events) for events in (bystander, second, first)]

    bystander = build_utterance("coffee", voice="bryce")  # as from a satellite with a wake word of its own
    assert serve_with_fallback(run_client, commands=commands) == ["from whisper", "close coffee", "open music"]
    assert list(map(join_pcm, fallback_requests)) == [join_pcm(bystander)]


@pytest.mark.parametrize("cause", ["another-address", "ambiguous", "expired", "silent"])
def test_audio_is_not_joined_in_doubt(cause, serve_with_fallback, commands, fallback_requests, monkeypatch):
    audio_events = build_utterance(*[1] * (cause == "silent"), "repeat", "cancel", wake=True)

    async def run_client(uri):
        for _ in range(2 if cause == "ambiguous" else 1):
            source = "127.0.0.2" if cause == "another-address" else "127.0.0.1"
            rest = await stream_until_detection(uri, audio_events, source=source)
        if cause == "expired":
            monkeypatch.setattr(handoff, "_EXPIRY_S", 0)
        await transcribe(uri, rest)
        return rest

    assert join_pcm(serve_with_fallback(run_client, commands=commands)) == join_pcm(fallback_requests[0])


def test_the_fallback_gets_only_what_is_not_understood_from_the_end_of_the_wake_word(
    serve_with_fallback, commands, fallback_requests
):
    audio_events = build_utterance("repeat", "cancel", wake=True)

    async def run_client(uri):
        known = await transcribe(uri, build_utterance("open", "music"))
        return known, await transcribe(uri, await stream_until_detection(uri, audio_events))

    assert serve_with_fallback(run_client, commands=commands) == ("open music", "from whisper")
    (request,) = fallback_requests
    skipped_count = (len(join_pcm(audio_events)) - len(join_pcm(request))) // 2
    assert join_pcm(audio_events).endswith(join_pcm(request)) and request[0].data["language"] == "en"
    assert skipped_count == pytest.approx(RATE + len(read_word(WAKE)), abs=0.12 * RATE)


@pytest.mark.parametrize(
    ("reply", "timeout_s", "expected"),
    [
        (None, 0.2, "within 0.2 s"),
        (Error("no model"), 60, "no transcript"),
        (b'{"type": "transcript"}\n', 60, "malformed"),
    ],
)
def test_a_slow_or_failing_fallback_gives_an_empty_transcript(reply, timeout_s, expected, serve_with_fallback, capsys):
    assert serve_with_fallback(lambda uri: transcribe(uri, build_utterance(UNKNOWN)), reply, timeout_s) == ""
    assert expected in capsys.readouterr().out


def test_a_fallback_that_is_down_gives_an_empty_transcript(serve, capsys):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        fallback = Fallback(f"tcp://127.0.0.1:{reserved.getsockname()[1]}", 60, warn=print)
        assert serve(lambda uri: transcribe(uri, build_utterance(UNKNOWN)), fallback=fallback) == ""
    assert "Connection refused" in capsys.readouterr().out


def test_a_forwarded_request_is_not_forwarded_again(serve_with_fallback, fallback_requests):
    async def run_client(uri):
        await transcribe(uri, audio_events := build_utterance(UNKNOWN))
        return await send_requests(uri, Transcribe.from_event(fallback_requests[0][0]), *audio_events)

    assert serve_with_fallback(run_client)[0].data["text"] == "" and len(fallback_requests) == 1


@pytest.mark.parametrize("has_commands", [True, False])
def test_keep_stores_a_refused_utterance_but_no_talk_before_a_wake_word(has_commands, serve, commands, library):
    async def run_client(uri):
        await send_requests(uri, Detect([WAKE]), *build_utterance(read_word("coffee")))
        await transcribe(uri, build_utterance(UNKNOWN))

    create_recorder = partial(UtteranceRecorder, Kept(library), limit=5, warn=print)
    serve(run_client, commands=commands if has_commands else None, create_recorder=create_recorder)
    assert [utterance.word for utterance in Kept(library).utterances()] == [None]
