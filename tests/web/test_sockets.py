import base64
import io
import json
from contextlib import suppress
from urllib.parse import quote

import numpy as np
import pytest
import soundfile
import soxr
from websockets.exceptions import ConnectionClosed

from recognizer.web import MAX_MESSAGE_BYTES
from tests.sounds import RATE, get_unknown_path, list_take_paths, mix_with_noise, read_samples, read_word
from tests.web.helpers import ODD_NAMES, PATIENCE_S, encode_pcm, open_socket, receive_events, stream_audio


def decode_audio(event):
    return io.BytesIO(base64.b64decode(event["audio"]))


def test_listen_matches_the_engine_for_any_message_size(server, words):
    data = encode_pcm(mix_with_noise(1, read_word("help"), 1, read_word("lights on"), 0.1))
    expected = [match.as_dict() for match in words.spot(io.BytesIO(data), sample_rate=RATE, raw=True)]
    assert [match["word"] for match in expected] == ["help", "lights on"]
    for size in (1001, MAX_MESSAGE_BYTES):  # an odd size cuts samples in two
        assert stream_audio(server, "listen", data, size) == json.loads(
            json.dumps([{"event": "match"} | m for m in expected])
        )


def test_listen_can_report_refusals_and_audio(server, words):
    sound = soxr.resample(mix_with_noise(1, read_word("music"), 1, read_samples(get_unknown_path()), 1), RATE, 44_100)
    events = stream_audio(server, "listen?sample_rate=44100&refused=true&audio=true", encode_pcm(sound))
    assert [event["word"] for event in events] == ["music", None]
    assert [words.recognize(decode_audio(event)).word for event in events] == ["music", None]


def test_the_audio_of_a_match_excludes_the_adjacent_words(server):
    first, second = read_word("music"), read_word("coffee")
    events = stream_audio(server, "listen?audio=true", encode_pcm(mix_with_noise(1, first, 0.15, second, 1)))
    first_end_s = 1 + len(first) / RATE
    assert [event["word"] for event in events] == ["music", "coffee"]
    assert events[0]["audio_start"] + soundfile.info(decode_audio(events[0])).duration <= first_end_s + 0.2
    assert events[1]["audio_start"] >= first_end_s - 0.02


def test_an_open_stream_follows_the_library(server, words):
    with open_socket(server, "listen") as socket:
        socket.recv(PATIENCE_S)
        words.rename("help", "rescue")
        socket.send(encode_pcm(mix_with_noise(1, read_word("help"), 1)))
        assert json.loads(socket.recv(PATIENCE_S))["word"] == "rescue"


def test_record_detects_and_checks_takes_but_stores_none(serve, tmp_path):
    good, loud = (read_samples(file) for file in list_take_paths("help")[:2])
    data = encode_pcm(mix_with_noise(1, good, 1.5, np.clip(30 * loud, -0.99, 0.99), 1.5))
    events = stream_audio(serve(), "record?word=help", data)
    assert [event["speaking"] for event in events if event["event"] == "speaking"] == [True, False] * 2
    takes = [event for event in events if event["event"] == "take"]
    assert ["clipped" in {finding["kind"] for finding in take["findings"]} for take in takes] == [False, True]
    assert not (tmp_path / "words.sqlite").exists()


def test_record_keeps_odd_names(server):
    data = encode_pcm(mix_with_noise(1, np.clip(30 * read_word("help"), -0.99, 0.99), 1.5))
    for name in ODD_NAMES:
        assert stream_audio(server, f"record?word={quote(name, safe='')}", data)[-1]["findings"][0]["word"] == name


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("listen", "no library"),
        ("listen?sample_rate=fast", "'sample_rate' cannot be used"),
        ("listen?sample_rate=1e12", "sample rate"),
        ("listen?sample_rate=nan", "sample rate"),
        ("record", "'word' is missing"),
        ("record?word=%20", "blank"),
    ],
)
def test_a_stream_that_cannot_start_reports_the_cause(serve, path, expected):
    with open_socket(serve(), path) as socket:
        (event,) = receive_events(socket)
    assert event["event"] == "error"
    assert expected in event["error"]


def test_text_is_refused(server):
    with open_socket(server, "listen") as socket:
        socket.send("hello")
        assert "binary messages" in receive_events(socket)[-1]["error"]


def test_a_message_past_the_limit_closes_the_stream(server):
    with open_socket(server, "listen") as socket:
        socket.recv(PATIENCE_S)
        with suppress(ConnectionClosed):  # the server may close before all is sent
            socket.send(bytes(MAX_MESSAGE_BYTES + 1))
        assert receive_events(socket) == []
        assert socket.close_code == 1009
