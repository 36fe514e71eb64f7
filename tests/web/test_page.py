"""The page in Chromium, with a WAV file as its microphone."""

import re

import numpy as np
from playwright.sync_api import expect

from recognizer import Recognizer
from tests.sounds import (
    RATE,
    ROOT,
    get_test_path,
    get_unknown_path,
    list_take_paths,
    make_noise,
    make_silence,
    mix_with_noise,
    read_samples,
    read_word,
)
from tests.web.browsing import (
    activate_by_keyboard,
    assert_accessible_and_fits,
    choose_files,
    drop_files,
    get_button,
    open_view,
    show_word,
)
from tests.web.helpers import ODD_NAMES, write_wav


def test_a_newcomer_records_recognizes_corrects_and_deletes_by_keyboard(serve, visit, microphone_file, tmp_path):
    page, takes = visit(serve()), [read_samples(file) for file in list_take_paths("lights on")]
    expect(page.get_by_label("New word")).to_be_focused()
    page.keyboard.type("lights on\n")
    write_wav(microphone_file, mix_with_noise(1, takes[0], 1, takes[1], 1, takes[2], 5))
    activate_by_keyboard(page, get_button(page, "Record"))
    expect(page.get_by_role("status")).to_contain_text("Stored 3 takes. The microphone is off.")
    expect(page.get_by_role("img", name="the word lies from")).to_have_count(3)

    activate_by_keyboard(page, page.get_by_role("link", name="Try it now"))
    write_wav(
        microphone_file, mix_with_noise(1, read_word("lights on"), 1.2, read_samples(get_unknown_path("magazine")), 5)
    )
    activate_by_keyboard(page, get_button(page, "Listen"))
    expect(page.get_by_role("heading", level=3)).to_have_text(["Refused", "lights on"])
    expect(page.get_by_role("status")).to_contain_text("Refused.")
    activate_by_keyboard(page, get_button(page, "Stop"))
    activate_by_keyboard(page, get_button(page.locator(".refused"), "lights on"))
    expect(page.get_by_text("Added as a take of")).to_be_focused()

    with Recognizer(tmp_path / "words.sqlite") as words:
        assert [(take.word, take.source) for take in words.takes()] == [("lights on", "microphone")] * 4
        activate_by_keyboard(page, page.get_by_role("link", name="Words", exact=True))
        activate_by_keyboard(page, get_button(page, "Delete take 4"))
        expect(get_button(page, "Undo")).to_be_focused()
        assert len(words.takes()) == 3
        page.keyboard.press("Enter")
        expect(page.locator("#word-name")).to_be_focused()
        assert len(words.takes()) == 4


def test_a_doubtful_take_is_held_back_until_it_is_kept(serve, visit, microphone_file):
    page = visit(serve())
    page.get_by_label("New word").fill("help")
    get_button(page, "Add").click()
    write_wav(microphone_file, mix_with_noise(1, np.clip(30 * read_word("help"), -0.999, 0.999), 5))
    get_button(page, "Record").click()
    expect(page.locator("#held")).to_contain_text("clipped")
    expect(page.locator(".take")).to_have_count(0)
    get_button(page, "Keep it anyway").click()
    expect(page.locator(".take")).to_contain_text("Clipped")


def test_a_voice_on_the_second_input_alone_is_heard(server, visit, microphone_file):
    voice = mix_with_noise(1, read_word("help"), 5)
    write_wav(microphone_file, np.stack([0 * voice, voice], axis=1))
    page = visit(server, "try")
    get_button(page, "Listen").click()
    expect(page.get_by_role("heading", level=3)).to_have_text(["help"])


def test_a_blocked_or_muted_microphone_is_explained(server, visit, microphone_file):
    write_wav(microphone_file, make_silence(1))
    for permissions, expected in (([], "is blocked"), (["microphone"], "not muted")):
        page = visit(server, "try", permissions=permissions)
        get_button(page, "Listen").click()
        expect(page.locator("#problems")).to_contain_text(expected)


def test_files_are_dropped_refused_and_split(server, visit, words, tmp_path):
    page = visit(server)
    show_word(page, "help")
    drop_files(page, page.locator("#recorder"), get_test_path("help"))
    expect(page.locator(".take").last).to_contain_text("john_3.ogg")

    two = write_wav(
        tmp_path / "two.wav", mix_with_noise(1, read_word("help", "bryce"), 1.5, read_word("help", "ljspeech"), 1)
    )
    choose_files(page, "Add files", ROOT / "LICENSE", two)
    expect(page.locator(".problem")).to_contain_text(["LICENSE: it is not audio", "two.wav seems to hold more"])
    get_button(page, "Split it").click()
    expect(page.locator(".take")).to_have_count(12)
    assert len(words.takes("help")) == 12


def test_a_take_plays_and_its_finding_is_beside_it(server, visit, words):
    (wrong,) = words.enroll("help", get_test_path("coffee")).added
    page = visit(server)
    show_word(page, "help")
    play = get_button(page, f"Play take {wrong.take}")
    expect(page.locator(".take").filter(has=play)).to_contain_text("Sounds like “coffee”")
    play.evaluate(
        "b => new MutationObserver(() => (window.played ??= []).push(b.ariaPressed)).observe(b, {attributes: 1})"
    )
    play.click()
    page.wait_for_function("() => window.played?.length === 2")
    assert page.evaluate("played") == ["true", "false"]
    expect(page.locator(".problem")).to_have_count(0)


def test_two_words_that_sound_alike_are_each_marked(server, visit, words):
    words.remove("help")
    sound = read_samples(get_test_path("help"))
    for seed, word in enumerate(["help", "kelp"] * 3):
        words.enroll(word, sound + make_noise(len(sound) / RATE, seed=seed), sample_rate=RATE)
    page = visit(server)
    for word in ("help", "kelp"):
        show_word(page, word)
        expect(page.locator("#word-findings")).to_contain_text("“help” and “kelp” sound too alike")


def test_a_correction_to_a_negative_takes_effect_and_can_be_undone(server, visit, words):
    words.rename("cancel", "not help")  # the name that the negative would get
    page = visit(server, "try")
    choose_files(page, "Try files", get_test_path("help"))
    expect(page.get_by_role("rowheader")).to_have_count(4)
    page.get_by_text("Alignment").click()
    expect(page.get_by_role("img", name="aligns")).to_have_js_property("complete", True)
    assert page.get_by_role("img", name="aligns").evaluate("image => image.naturalWidth") > 0

    get_button(page, "None of my words").click()
    expect(page.get_by_text("Added as a sound to refuse")).to_be_visible()
    assert words.recognize(get_test_path("help")).word is None
    get_button(page, "Undo").click()
    expect(get_button(page, "None of my words")).to_be_visible()
    assert words.recognize(get_test_path("help")).word == "help"


def test_the_winner_of_a_comparison_is_reported_and_applied(server, visit, words):
    quick = read_samples(get_unknown_path())
    slow = quick[: len(quick) // 640 * 640].reshape(-1, 640).repeat(3, axis=0).ravel()
    words.enroll("banana", quick, slow, sample_rate=RATE)
    words.configure(rule="itakura", window="itakura")  # which cannot stretch a word threefold
    page = visit(server, "compare")
    activate_by_keyboard(page, get_button(page, "Compare"))
    expect(page.locator("#verdict")).to_contain_text("wins")
    with page.expect_popup() as report:
        activate_by_keyboard(page, page.get_by_role("link", name="Open the report"))
    expect(report.value.get_by_role("heading", name="Ranking")).to_be_visible()
    assert report.value.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    report.value.close()

    activate_by_keyboard(page, get_button(page, "Apply the winner"))
    expect(page.locator("#scores tr").first).to_contain_text("in use")
    assert words.settings.rule != "itakura"
    words.remove("help")
    expect(page.locator("#ranking")).to_be_hidden()


def test_changes_from_the_shell_show_up(server, visit, run):
    page = visit(server)
    show_word(page, "help")
    run("enroll", "banana", get_unknown_path())
    run("remove", "help")
    expect(page.locator("#word-list .name").first).to_have_text("banana")
    expect(page.locator("#word-list")).not_to_contain_text("help")
    expect(page.get_by_role("heading", name="“help” is no longer in the library")).to_be_visible()


def test_a_deletion_that_fails_midway_is_reported_and_deletes_nothing(server, visit, second_removal_fails):
    page = visit(server)
    get_button(page, "Delete word").click()
    expect(page.locator(".problem")).to_contain_text("Cannot use the library")
    expect(page.locator("#undo-bar")).to_be_hidden()
    expect(page.locator(".take")).to_have_count(9)


def test_odd_names_stay_text(server, visit, words):
    for old, new in zip(words.words(), ODD_NAMES, strict=False):
        words.rename(old.word, new)
    page = visit(server)
    for name in ODD_NAMES:
        show_word(page, name)
        expect(page.locator(".take")).to_have_count(9)
    show_word(page, "افتح الباب")
    expect(page.locator("#word-name bdi")).to_have_css("direction", "rtl")

    show_word(page, "<b>")
    get_button(page, "Rename").click()
    page.keyboard.type("<img src=x>\n")
    expect(page.locator("#word-name")).to_have_text("<img src=x>")
    get_button(page, "Delete word").click()
    expect(page.locator("#undo-text")).to_have_text("Deleted “<img src=x>” and its 9 takes.")
    expect(page.locator("b, main img, aside img")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(page.locator("#word-name")).to_have_text("<img src=x>")


def test_a_name_in_a_message_is_shown_as_it_is_spelt(server, visit, words):
    page = visit(server)
    for old, name in (("next", "می\u200cخوری"), ("open", "it's"), ("music", "a\\'b\"")):
        words.rename(old, name)
        show_word(page, "help")
        get_button(page, "Rename").click()
        page.get_by_label("New name").fill(name)
        get_button(page, "Save").click()
        expect(page.locator(".problem bdi").last).to_have_text(name)
        get_button(page, "Cancel").click()


def test_every_view_is_labelled_and_fits_a_small_phone(server, visit, words):
    words.rename("cancel", "b" * 200)
    page = visit(server, viewport={"width": 320, "height": 640})
    expect(page.locator(".take")).to_have_count(9)
    assert_accessible_and_fits(page)
    open_view(page, "Try it")
    choose_files(page, "Try files", get_test_path("cancel"), get_unknown_path())
    expect(page.locator(".utterance")).to_have_count(2)
    assert_accessible_and_fits(page)
    for view in ("Review", "Commands"):
        open_view(page, view)
        assert_accessible_and_fits(page)
    open_view(page, "Compare")
    get_button(page, "Compare").click()
    expect(page.locator("#verdict")).to_be_focused()
    assert_accessible_and_fits(page)


def test_the_link_signs_in_and_its_token_leaves_the_address(library, serve, visit):
    page = visit(serve(token="sesame"), "try")
    expect(page).to_have_url(re.compile(r":\d+/#try$"))
    get_button(page, "Listen").click()
    expect(page.locator("#listening")).to_contain_text("Listening.")
