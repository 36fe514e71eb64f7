"""Every file and every take gets a result, and no sound is lost without a word."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from recognizer import Recognizer
from tests.sounds import (
    RATE,
    ROOT,
    SAMPLES,
    get_test_path,
    get_unknown_path,
    list_take_paths,
    mix_with_noise,
    read_samples,
    read_word,
)
from tests.web.browsing import (
    answer_word_dialog,
    choose_files,
    count_takes_by_word,
    drop_files,
    get_button,
    hold_uploads,
    show_word,
)
from tests.web.helpers import write_wav

# Presses Stop as soon as a word has been followed by three quiet chunks, about 0.13 s.
STOP_AFTER_A_WORD = """
const send = WebSocket.prototype.send;
let quiet = -Infinity;
WebSocket.prototype.send = function (data) {
    send.call(this, data);
    if (data === "end") return;
    quiet = data.some((sample) => sample > 1500) ? 0 : quiet + 1;
    if (quiet === 3) document.querySelector(".live button").click();
};
"""


def test_a_drop_during_an_upload_waits_its_turn(server, visit):
    page = visit(server)
    let_go = hold_uploads(page)
    for voice in ("john", "bryce"):
        drop_files(page, page.locator("#recorder"), get_test_path("cancel", voice))
    expect(page.get_by_text("Adding file 1 of 2")).to_be_visible()
    let_go()
    expect(page.locator(".take")).to_have_count(11)


@pytest.mark.parametrize("view", ["words", "try"])
def test_a_drop_on_an_empty_library_asks_for_the_word(serve, visit, view):
    page = visit(serve(), view)
    drop_files(page, page.locator("main"), *list_take_paths("help"))
    answer_word_dialog(page, "help")
    expect(page.locator(".take")).to_have_count(3)
    expect(page.get_by_role("link", name="Try it now")).to_be_visible()


def test_each_file_that_is_tried_keeps_its_result(server, visit):
    page = visit(server, "try")
    drop_files(page, page.locator("main"), SAMPLES / "test", ROOT / "LICENSE")
    expect(page.locator(".utterance")).to_have_count(30)
    expect(page.locator(".failed")).to_contain_text("LICENSE")


def test_each_refusal_stays_and_names_no_command(server, visit, tmp_path):
    two = write_wav(tmp_path / "0.wav", mix_with_noise(1, read_word("help"), 1.5, read_word("help", "bryce"), 1))
    files = [two, *(shutil.copy(two, tmp_path / f"{k}.wav") for k in range(1, 5))]
    page = visit(server)
    choose_files(page, "Add files", *files)
    expect(get_button(page, "Split it")).to_have_count(5)
    drop_files(page, page.get_by_role("navigation"), SAMPLES / "session.ogg")
    expect(get_button(page, "Split it")).to_have_count(6)
    for shell in ("recognizer", "--"):
        expect(page.locator("#notices")).not_to_contain_text(shell)


def test_folders_are_labelled_as_the_command_line_labels_them(serve, visit, tmp_path):
    with Recognizer() as source:
        source.enroll("a/b", *list_take_paths("help"), speaker="Ann")
        source.enroll("cough", get_unknown_path(), negative=True)
        source.set_sensitivity("a/b", 0.2)
        source.export(tmp_path / "export")
        exported = source.words()
    shutil.copytree(SAMPLES / "test/music", tmp_path / "corpus/music")
    (tmp_path / "corpus/notes.txt").write_text("not sound")
    page = visit(serve())
    drop_files(page, page.locator("main"), tmp_path / "export", tmp_path / "corpus", SAMPLES / "test/open")
    expect(page.locator("#summary")).to_contain_text("3 words, 10 takes")
    expect(page.locator("#word-list")).to_contain_text("0.20")
    with Recognizer(tmp_path / "words.sqlite") as words:
        assert words.words()[:2] == exported
        assert count_takes_by_word(words) == {"a/b": 3, "cough": 1, "music": 3, "open": 3}
        assert words.takes("a/b")[0].speaker == "Ann"


def test_three_quick_repeats_become_three_takes_or_an_offer(serve, visit, microphone_file):
    word = read_word("help")
    write_wav(microphone_file, mix_with_noise(1, word, 0.5, word, 0.5, word, 5))
    page = visit(serve())
    page.keyboard.type("help\n")
    get_button(page, "Record").click()
    get_button(page, "Split it").click()
    expect(page.locator(".take")).to_have_count(3)
    expect(page.locator("#held")).to_be_empty()


@pytest.mark.parametrize(
    ("view", "start", "result", "count"), [("try", "Listen", ".utterance", 1), ("words", "Record", ".take", 10)]
)
def test_a_word_just_before_stop_is_kept(server, visit, microphone_file, view, start, result, count):
    write_wav(microphone_file, mix_with_noise(1.5, read_word("cancel"), 5))
    page = visit(server, view, script=STOP_AFTER_A_WORD)
    get_button(page, start).click()
    expect(page.locator(result)).to_have_count(count)
    expect(get_button(page, start)).to_be_visible()


def test_held_takes_outlast_later_takes_and_a_failed_save(server, visit, microphone_file):
    loud = [np.clip(30 * read_samples(file), -0.999, 0.999) for file in list_take_paths("help")[:2]]
    write_wav(microphone_file, mix_with_noise(1, loud[0], 1, loud[1], 1, read_word("help"), 5))
    page = visit(server)
    show_word(page, "help")
    page.route("**/api/takes?*", lambda route: route.abort())
    get_button(page, "Record").click()
    expect(page.locator("#held li")).to_contain_text(["clipped", "clipped", "not saved"])
    get_button(page, "Stop").click()
    with page.expect_event("requestfailed"):
        get_button(page, "Keep it anyway").first.click()
    expect(page.locator("#held li[aria-disabled]")).to_have_count(0)
    page.unroute("**/api/takes?*")
    for label, left in (("Save it again", 2), ("Keep it anyway", 1), ("Keep it anyway", 0)):
        get_button(page, label).first.click()
        expect(page.locator("#held li")).to_have_count(left)
    expect(page.locator(".take")).to_have_count(12)


def test_files_that_the_server_missed_can_be_sent_again(server, visit, stop):
    page = visit(server)
    restart = stop(server)
    choose_files(page, "Add files", get_test_path("cancel"), get_test_path("cancel", "bryce"))
    expect(page.get_by_text("2 files were not added")).to_be_visible()
    restart()
    get_button(page, "Try again").click()
    expect(page.locator(".take")).to_have_count(11)
    expect(page.locator(".problem")).to_have_count(0)


def test_a_dropped_export_is_restored_without_vetting(serve, visit, tmp_path):
    with Recognizer() as source:
        source.enroll(
            "help", mix_with_noise(1, read_word("help"), 0.6, read_word("help"), 1), sample_rate=RATE, whole=True
        )
        source.export(tmp_path / "export")
        expected = source.digests(), source.take(1).date
    page = visit(serve())
    drop_files(page, page.locator("main"), tmp_path / "export")
    expect(page.locator("#summary")).to_contain_text("1 word, 1 take")
    with Recognizer(tmp_path / "words.sqlite") as words:
        assert (words.digests(), words.take(1).date) == expected


def test_word_folders_dropped_on_a_row_keep_their_words(server, visit, words, tmp_path):
    for word in ("music", "open"):
        shutil.copytree(SAMPLES / "test" / word, tmp_path / "corpus" / word)
    shutil.copytree(SAMPLES / "test/help", tmp_path / "recordings")
    page = visit(server)
    for paths, total in (([tmp_path / "corpus"], 96), ([SAMPLES / "test/next", SAMPLES / "test/close"], 102)):
        drop_files(page, page.locator("#word-list").get_by_text("help"), *paths)
        expect(page.locator("#summary")).to_contain_text(f"{total} takes")
    assert len(words.takes("help")) == 9
    drop_files(page, page.locator("#word-list").get_by_text("help"), tmp_path / "recordings")
    expect(page.locator("#summary")).to_contain_text("10 words, 105 takes")
    changed = {word for word, take_count in count_takes_by_word(words).items() if take_count == 12}
    assert changed == {"music", "open", "next", "close", "help"}


@pytest.mark.parametrize(("label", "is_whole"), [("Only", False), ("The whole file", True)])
def test_correcting_a_file_of_two_words_asks_what_to_store(label, is_whole, server, visit, words, tmp_path):
    samples = mix_with_noise(0.5, read_word("help"), 1.2, read_word("coffee"), 0.5)
    page = visit(server, "try")
    choose_files(page, "Try files", write_wav(tmp_path / "two.wav", samples))
    get_button(page, "Another…").click()
    answer_word_dialog(page, "other")
    expect(page.get_by_text("two.wav holds more speech")).to_be_focused()
    assert len(words.takes()) == 90
    page.get_by_role("button", name=label).click()
    expect(page.get_by_text("Added as a take of")).to_be_visible()
    (take,) = words.takes("other")
    assert take.duration == len(samples) / RATE if is_whole else take.duration < 1.2
