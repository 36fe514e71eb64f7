import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from recognizer import Match
from recognizer.audio.decode import read_recording
from recognizer.audio.recording import Recording
from recognizer.integrations.kept import Kept
from tests.sounds import RATE, get_test_path, get_unknown_path, mix_with_noise, read_samples, read_word
from tests.web.browsing import answer_word_dialog, assert_accessible_and_fits, count_takes_by_word, get_button
from tests.web.helpers import encode_pcm, get_error, stream_audio


def test_only_with_keep_is_live_sound_kept(library, serve):
    sound = encode_pcm(mix_with_noise(1, read_word("music"), 1.5, read_samples(get_unknown_path()), 1.5))
    for options, count in (({}, 0), ({"keep": 5}, 1)):
        assert [event["word"] for event in stream_audio(serve(**options), "listen", sound)] == ["music"]
        assert len(Kept(library).utterances()) == count


def test_one_key_settles_each_kept_utterance(server, visit, words, library):
    kept, files = (
        Kept(library),
        [get_unknown_path("garden"), get_unknown_path("elephant"), get_unknown_path("banana"), get_test_path("help")],
    )
    for file in files:
        kept.add(read_recording(file), words.recognize(file), limit=9)
    page = visit(server, "review", viewport={"width": 320, "height": 640})

    def settle(key, left, word=None):
        expect(page.locator("#review")).to_have_attribute("aria-busy", "false")
        page.keyboard.press(key)
        if word:
            answer_word_dialog(page, word)
        expect(page.locator("#review-count")).to_have_text(str(left or ""))

    expect(page.locator("#kept")).to_contain_text("“help”")
    assert_accessible_and_fits(page)
    settle("1", 3)
    settle("d", 2)
    settle("u", 3)
    settle("a", 2, "banana")
    expect(page.locator("#last-verdict")).to_contain_text("a take of “banana”")
    settle("n", 1)
    settle("d", 0)
    expect(page.get_by_text("Nothing waits for review.")).to_be_visible()
    assert kept.utterances() == []
    assert [words.take(number).word for number in (91, 92)] == ["help", "banana"]
    assert np.array_equal(words.recording(92).samples, read_recording(files[2]).samples)
    assert [word.takes for word in words.words() if word.negative] == [1]
    assert sum(count_takes_by_word(words).values()) == 93


def keep_utterances(library, *names):
    """Keep one refused utterance for each name, which its card shows as the nearest word."""
    kept = Kept(library)
    for name in names:
        kept.add(read_recording(get_unknown_path(name)), Match(None, name, 1.0, 0.1, 0.5, ""), limit=9)
    return kept


def press_key(page, key):
    expect(page.locator("#review")).to_have_attribute("aria-busy", "false")
    page.keyboard.press(key)


@pytest.mark.parametrize("key", ["1", "d"], ids=["label", "discard"])
def test_an_undone_utterance_survives_skip_and_reload(key, server, visit, words, library):
    kept = keep_utterances(library, "garden", "banana")
    before, page = kept.utterances(), visit(server, "review")
    for pressed, card in (("p", "banana"), (key, "garden"), ("u", "banana"), ("s", "garden")):
        press_key(page, pressed)
        expect(page.locator("#kept")).to_contain_text(card)
    page.reload()
    expect(page.locator("#kept")).to_contain_text("banana")
    assert kept.utterances() == before and len(words.takes()) == 90
    assert kept.recording(2).digest() == read_recording(get_unknown_path("banana")).digest()


def test_the_card_follows_the_command_line(server, visit, library, run):
    keep_utterances(library, "garden", "banana")
    page = visit(server, "review")
    expect(page.locator("#kept")).to_contain_text("banana")
    run("review", 2, "--discard")
    expect(page.locator("#kept")).to_contain_text("garden")
    run("review", "--clear")
    expect(page.get_by_text("Nothing waits for review.")).to_be_visible()


@pytest.mark.parametrize("key", ["d", "n"], ids=["discard", "label"])
def test_a_stale_card_does_not_change_another_library(key, server, visit, stop, library, connect, tmp_path):
    keep_utterances(library, "banana")
    other_library = shutil.copy(library, tmp_path / "other.sqlite")
    other = keep_utterances(other_library, "garden")
    page = visit(server, "review", script="Object.defineProperty(document, 'hidden', { value: true })")  # no polling
    expect(page.locator("#kept")).to_contain_text("banana")
    expect(page.locator("#review")).to_have_attribute("aria-busy", "false")
    other_server = stop(server)("other.sqlite")
    press_key(page, key)
    expect(page.locator(".problem")).to_contain_text("no longer kept")
    expect(page.locator("#kept")).to_contain_text("garden")
    assert len(other.utterances()) == 1 and other_library.read_bytes() == library.read_bytes()

    fields = {"id": Kept(library).utterances()[0].id, "heard_at": "2020-01-01", "confidence": 0.1}
    response = connect(other_server).put("/api/kept/2", params=fields, content=get_unknown_path().read_bytes())
    assert "not kept for this library" in get_error(response, 404)


@pytest.mark.parametrize(("label", "take_count"), [("Split it", 2), ("It is one phrase", 1)])
def test_a_repeated_word_is_split_or_stored_whole(label, take_count, server, visit, words, library):
    recording = Recording(mix_with_noise(0.5, read_word("help"), 0.6, read_word("help"), 0.5), RATE, "twice")
    Kept(library).add(recording, Match(None, "help", 1.0, 0.1, 0.5, ""), limit=9)
    page = visit(server, "review")
    press_key(page, "a")
    answer_word_dialog(page, "help")
    get_button(page, label).click()
    expect(page.locator("#summary")).to_contain_text(f"{90 + take_count} takes")
    expect(page.get_by_text("Nothing waits for review.")).to_be_visible()
    press_key(page, "u")
    expect(page.locator("#review")).to_be_visible()
    assert len(words.takes()) == 90 and len(Kept(library).utterances()) == 1
