"""Commands, programs and audio for the tests of actions."""

import itertools
import json
import re
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from recognizer.recognition.grammar import AnyOrder, Choice, Phrase, Series, Slot
from tests.sounds import ROOT, mix_with_noise, read_word

TIMEOUT_S = 60  # only a failing test waits this long
SPECIAL_WORD = """a "b" & $(touch oops); {env:HOME} ü/..?#\\"""

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")


def read_doc_example(page, language="toml"):
    """Return the first code block in `language` of a page of the manual."""
    return re.search(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)[1]


def enumerate_sentences(expression):
    match expression:
        case Phrase(parts):
            return {parts}
        case Slot(_, values):
            return {phrase.parts for phrase, _ in values}
        case Choice(items):
            return set().union(*map(enumerate_sentences, items))
        case Series(items):
            return {sum(parts, ()) for parts in itertools.product(*map(enumerate_sentences, items))}
        case AnyOrder(items):
            return set().union(*(enumerate_sentences(Series(order)) for order in itertools.permutations(items)))


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_S
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def call_in_thread(function, *arguments):
    """Call `function` where `asyncio.run` is allowed: Playwright leaves an event loop running on the main thread."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(function, *arguments).result()


def write_script(path, code):
    path.write_text(f"#!{sys.executable}\nimport json, os, sys, time\n{code}")
    path.chmod(0o755)
    return path


def format_append_action(text):
    """Return a `run` line whose program appends `text` to the file "log"."""
    argv = [sys.executable, "-c", "import sys; print(sys.argv[1], file=open('log', 'a'))", text]
    return f"run = {json.dumps(argv)}\n"


def build_audio(*parts):
    """Join words, samples, and pauses given in seconds."""
    return mix_with_noise(1, *(read_word(part) if isinstance(part, str) else part for part in parts), 1.5)
