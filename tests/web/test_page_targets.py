"""An action on the page changes what the user meant, whatever has moved or been renamed meanwhile."""

import re

import pytest
from playwright.sync_api import expect

from recognizer import Recognizer
from tests.sounds import get_test_path, get_unknown_path, list_take_paths, mix_with_noise, read_samples, read_word
from tests.web.browsing import (
    answer_word_dialog,
    choose_files,
    count_takes_by_word,
    drop_files,
    get_button,
    get_center,
    hold_uploads,
    open_view,
    rename_word,
    show_word,
)
from tests.web.helpers import write_wav


@pytest.mark.parametrize(("label", "left"), [("Delete word", 81), ("Delete take 1", 89)])
def test_a_second_click_deletes_nothing_more(server, visit, words, label, left):
    page = visit(server)
    place = get_center(get_button(page, label))
    page.mouse.dblclick(*place)
    expect(page.locator("#undo-text")).to_contain_text("cancel")
    page.mouse.click(*place)  # too slow to count as a double-click
    get_button(page, "Undo").click()
    expect(page.locator("#summary")).to_contain_text("90 takes")
    expect(page.locator("#undo-bar")).to_be_hidden()
    assert max(take.take for take in words.takes()) == 90 + (90 - left)  # each restored take has a new number


def test_every_deletion_can_be_undone_after_a_reload_and_past_one_that_cannot(server, visit, words):
    page = visit(server)
    for number in (1, 2, 3):
        get_button(page, f"Delete take {number}").click()
        expect(page.locator("#undo-text")).to_contain_text(f"take {number}")
    words.enroll("blocker", list_take_paths("cancel", "bryce")[2])  # the sound of take 3
    page.reload()
    expect(page.locator("#undo-text")).to_contain_text("take 3")
    for _ in range(3):
        page.keyboard.press("Control+z")
    expect(page.locator("#undo-bar")).to_be_hidden()
    expect(page.locator(".problem")).to_contain_text("same recording")
    assert len(words.takes("cancel")) == 8

    words.remove("blocker")
    page.get_by_text("Deleted (1)").click()
    get_button(page, "Restore").click()
    expect(page.locator(".take")).to_have_count(9)
    expect(page.locator(".problem")).to_have_count(0)


def test_a_new_word_does_not_move_the_card_under_the_pointer(server, visit, words, microphone_file):
    write_wav(microphone_file, mix_with_noise(1, read_word("music"), 5))
    page = visit(server, "try")
    choose_files(page, "Try files", get_unknown_path())
    place = get_center(get_button(page, "None of my words"))
    page.mouse.move(*place)
    get_button(page, "Listen").dispatch_event("click")
    expect(get_button(page, "Show 1 new result")).to_be_visible()
    page.mouse.click(*place)
    expect(page.get_by_text("Added as a sound to refuse")).to_be_visible()
    assert words.take(91).source == get_unknown_path().name
    page.mouse.move(0, 0)
    expect(page.get_by_role("heading", level=3)).to_have_text(["music", "Refused"])


def test_a_file_goes_to_the_row_that_it_is_dropped_on_and_can_be_moved(server, visit, words):
    page = visit(server)
    show_word(page, "coffee")
    drop_files(page, page.locator("#word-list").get_by_text("lights on"), get_test_path("help"))
    expect(page.get_by_text("Added 1 take.").first).to_be_visible()
    assert words.take(91).word == "lights on"

    show_word(page, "lights on")
    get_button(page, "Move take 91").click()
    answer_word_dialog(page, "help")
    expect(page.locator(".take")).to_have_count(9)
    assert words.take(91).word == "help"
    get_button(page, "Move it back").click()
    expect(page.locator(".take")).to_have_count(10)


def test_an_old_name_never_comes_back(server, visit, words, tmp_path):
    two = write_wav(
        tmp_path / "two.wav", mix_with_noise(1, read_word("help", "bryce"), 1.5, read_word("help", "ljspeech"), 1)
    )
    page = visit(server, "try")
    choose_files(page, "Try files", write_wav(tmp_path / "a.wav", read_samples(get_test_path("help"))))
    get_button(page, "None of my words").wait_for()
    words.configure(sensitivity=0)
    choose_files(page, "Try files", get_test_path("help", "bryce"))  # refused, so it offers "help"
    expect(get_button(page.locator(".refused"), "help")).to_be_visible()
    open_view(page, "Words")
    show_word(page, "help")
    choose_files(page, "Add files", two)
    get_button(page, "Split it").wait_for()
    get_button(page, f"Delete take {words.takes('help')[0].take}").click()
    get_button(page, "Undo").wait_for()
    let_go = hold_uploads(page)
    choose_files(page, "Add files", get_test_path("help", "ljspeech"))

    rename_word(page, "aid")
    words.rename("aid", "rescue")  # and once more, from outside
    let_go()
    expect(page.locator(".take")).to_have_count(9)
    get_button(page, "Undo").click()
    expect(page.locator(".take")).to_have_count(10)
    get_button(page, "Split it").click()
    expect(page.locator(".take")).to_have_count(12)
    open_view(page, "Try it")
    get_button(page.locator(".refused"), "rescue").click()
    expect(page.get_by_text("Added as a take of “rescue”")).to_be_visible()
    counts = count_takes_by_word(words)
    assert (len(counts), counts["rescue"]) == (10, 13)


def test_only_the_server_decides_which_names_are_one_word(server, visit, words):
    words.rename("help", "ilik")
    page = visit(server)
    for typed, opened, takes in (("ılık", "ılık", 0), ("ILIK", "ilik", 9)):  # noqa: RUF001
        page.get_by_label("New word").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#word-name")).to_have_text(opened)
        expect(page.locator(".take")).to_have_count(takes)


def test_another_library_has_none_of_the_old_cards(server, visit, stop, tmp_path):
    with Recognizer(tmp_path / "other.sqlite") as other:
        other.enroll("cancel", get_unknown_path(), speaker="Ann")  # the same word and take number
    page = visit(server)
    expect(page.locator(".take")).to_have_count(9)
    stop(server)("other.sqlite")
    expect(page.locator(".take")).to_have_text([re.compile("Ann")])


def test_a_long_list_is_filtered_walked_by_arrows_and_remembered(server, visit):
    page = visit(server)
    page.get_by_label("Find a word").fill("LÍGHT")
    expect(page.locator("#word-list .name")).to_have_text(["lights off", "lights on"])
    for key, word in (("ArrowDown", "lights off"), ("ArrowDown", "lights on"), ("Home", "lights off")):
        page.keyboard.press(key)
        expect(page.locator("#word-name")).to_have_text(word)
    page.keyboard.press("Tab")
    expect(get_button(page, "Add a folder")).to_be_focused()
    page.reload()
    expect(page.locator("#word-name")).to_have_text("lights off")


def test_a_phone_can_show_the_whole_list(server, visit):
    page = visit(server, viewport={"width": 320, "height": 640})
    is_cut = "list => list.scrollHeight > list.clientHeight"
    assert page.locator("#word-list").evaluate(is_cut)
    get_button(page, "All 10").click()
    assert not page.locator("#word-list").evaluate(is_cut)


def test_the_filter_opens_the_exact_match(server, visit, words):
    for old, new in (("cancel", "button"), ("close", "ON"), ("coffee", "one"), ("help", "ón")):
        words.rename(old, new)
    page = visit(server)
    page.get_by_label("Find a word").fill("on")
    expect(page.locator("#word-list .name")).to_have_text(["ON", "ón", "one", "button", "lights on"])
    page.keyboard.press("Enter")
    expect(page.locator("#word-name")).to_have_text("ON")


@pytest.mark.parametrize("key", ["z", "Z", "я"], ids=["plain", "Caps Lock", "Cyrillic"])
def test_the_undo_shortcut_restores_a_take_and_leaves_the_filter(key, server, visit):
    page = visit(server)
    page.get_by_label("Find a word").press_sequentially("can")
    get_button(page, "Delete take 1").click()
    expect(get_button(page, "Undo")).to_be_focused()
    event = {"type": "rawKeyDown", "modifiers": 2, "key": key, "code": "KeyZ", "windowsVirtualKeyCode": 90}
    page.context.new_cdp_session(page).send("Input.dispatchKeyEvent", event)
    expect(page.locator("#summary")).to_contain_text("90 takes")
    expect(page.get_by_label("Find a word")).to_have_value("can")


def test_the_last_take_is_moved_back_with_the_settings_of_its_word(server, visit, words):
    words.enroll("banana", get_unknown_path())
    words.set_sensitivity("banana", 0.2)
    before, page = words.words(), visit(server)
    get_button(page, "Move take 91").click()
    answer_word_dialog(page, "help")
    expect(page.locator("#summary")).to_contain_text("10 words")
    get_button(page, "Move it back").click()
    expect(page.locator("#summary")).to_contain_text("11 words")
    assert words.words() == before


def test_a_partial_undo_says_so_and_the_rest_can_be_erased(server, visit, words):
    page = visit(server)
    get_button(page, "Delete word").click()
    expect(get_button(page, "Undo")).to_be_visible()
    words.enroll("blocker", list_take_paths("cancel")[0])
    get_button(page, "Undo").click()
    expect(page.locator(".problem")).to_contain_text("Restored all but 1 take")
    expect(page.locator(".take")).to_have_count(8)
    page.get_by_text("Deleted (1)").click()
    page.on("dialog", lambda dialog: dialog.accept())
    get_button(page, "Erase them now").click()
    expect(page.locator("#deleted")).to_be_hidden()
