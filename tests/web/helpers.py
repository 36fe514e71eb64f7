"""What the tests of the server and of the page share."""

import json
import os

import numpy as np
import soundfile
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.sounds import RATE

PATIENCE_S = int(os.environ.get("PATIENCE_S", 60))  # only a test that is failing waits this long
ODD_NAMES = ["../x", "a/b", "=1+1", "<b>", "CON", "💡", "افتح الباب", "a&b=c#d?%41", 'it\'s "$x$"']


def post_audio(client, path, file, **query):
    return client.post(f"/api/{path}", content=file.read_bytes(), params=query)


def get_error(response, status):
    """Check that an answer is a refusal on one line, and return that line."""
    assert response.status_code == status, response.text
    assert list(response.json()) == ["error"]
    (line,) = response.json()["error"].splitlines()
    return line


def encode_pcm(samples):
    return np.round(samples * 32767).astype("<i2").tobytes()


def write_wav(path, samples):
    soundfile.write(path, samples, RATE, "PCM_16")
    return path


def open_socket(server, path, **options):
    return connect(f"{server.address.replace('http', 'ws')}/api/{path}", proxy=None, open_timeout=PATIENCE_S, **options)


def receive_events(socket):
    events = []
    try:
        while True:
            events.append(json.loads(socket.recv(PATIENCE_S)))
    except ConnectionClosed:
        return events


def stream_audio(server, path, data, size=8192):
    """Send sound in messages of this size, and return the events that follow `ready`."""
    with open_socket(server, path, max_size=None) as socket:
        assert json.loads(socket.recv(PATIENCE_S)) == {"event": "ready"}
        for first in range(0, len(data), size):
            socket.send(data[first : first + size])
        socket.send("end")
        return receive_events(socket)
