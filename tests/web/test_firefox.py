"""The page in Firefox, with real sound. Playwright drives only its own build, so this speaks WebDriver BiDi."""

import itertools
import json
import shutil
import time
from pathlib import Path

import pytest
from websockets.sync.client import connect

from tests.room import needs_sound
from tests.sounds import get_test_path, list_take_paths, read_samples, read_word
from tests.web.helpers import PATIENCE_S

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = [needs_sound, pytest.mark.skipif(not FIREFOX, reason="needs Firefox. On Debian: apt install firefox-esr")]


class Tab:
    def __init__(self, socket):
        self.socket, self.ids, self.faults = socket, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv(PATIENCE_S)))["type"] == "event":
            if answer["params"]["type"] == "javascript":
                self.faults.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def find(self, selector, text=""):
        """Wait for an element that is laid out, and holds this text."""
        fits = f"(each) => each.checkVisibility() && each.textContent.includes({json.dumps(text)})"
        deadline = time.monotonic() + PATIENCE_S
        while "sharedId" not in (found := self.evaluate(f"[...document.querySelectorAll('{selector}')].find({fits})")):
            assert time.monotonic() < deadline, self.evaluate("document.body.innerText")["value"]
            time.sleep(0.1)
        return {"sharedId": found["sharedId"]}

    def evaluate(self, script):
        return self.send("script.evaluate", expression=script, target={"context": self.context}, awaitPromise=True)[
            "result"
        ]

    def click(self, selector, text="", times=1):
        move = {
            "type": "pointerMove",
            "x": 0,
            "y": 0,
            "origin": {"type": "element", "element": self.find(selector, text)},
        }
        self.act("pointer", [move, *[{"type": step, "button": 0} for step in ("pointerDown", "pointerUp")] * times])

    def type(self, text):
        self.act("key", [{"type": step, "value": key} for key in text for step in ("keyDown", "keyUp")])

    def act(self, device, actions):
        self.send(
            "input.performActions", context=self.context, actions=[{"type": device, "id": device, "actions": actions}]
        )


@pytest.fixture
def tab(room):
    Path(room.folder, "user.js").write_text('user_pref("media.navigator.permission.disabled", true);')
    options = ["--headless", "--window-size=1200,1400", "--profile", room.folder, "--remote-debugging-port=0"]
    firefox = room.spawn(FIREFOX, *options)
    address = next(line.split()[-1] for line in firefox.stderr if line.startswith("WebDriver BiDi listening"))
    with connect(f"{address}/session", proxy=None, max_size=None) as socket:
        yield (tab := Tab(socket))
        assert tab.faults == []
        tab.send("browser.close")


def test_firefox_signs_in_records_listens_draws_and_undoes(serve, room, tab):
    server = serve("new.sqlite", token="sesame")
    tab.send("browsingContext.navigate", context=tab.context, url=server.link, wait="complete")
    tab.click("#new-name")
    tab.type("help\ue007")  # with Enter
    tab.click("#record")
    tab.find("#prompt", "Take 1 of 3")
    room.play(1, *itertools.chain(*((read_samples(file), 1.2) for file in list_take_paths("help"))))
    tab.find("#word-facts", "3 takes")
    tab.find(".waveform .spoken")

    tab.click(".take-row button:last-child", times=2)
    tab.find("#word-facts", "2 takes")
    tab.click("#undo")
    tab.find("#word-facts", "3 takes")
    chooser = {"sharedId": tab.evaluate("document.querySelector('#add-files + input')")["sharedId"]}
    tab.send("input.setFiles", context=tab.context, element=chooser, files=[str(get_test_path("help", "bryce"))])
    tab.find("#word-facts", "4 takes")

    tab.click("nav a", "Try it")
    tab.click("#listen")
    tab.find("#listening", "Listening.")
    room.play(1, read_word("help"), 1)
    tab.find(".accepted h3", "help")
    tab.click("#listen")
    tab.click(".accepted summary")
    tab.find(".alignment img")
