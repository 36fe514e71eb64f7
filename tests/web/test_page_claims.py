"""What the page says is so, and it stops saying it when it no longer is."""

import json
import sqlite3
from contextlib import closing

import httpx
import numpy as np
from playwright.sync_api import expect

from tests.sounds import RATE, get_test_path, get_unknown_path, mix_with_noise, read_samples, read_word
from tests.web.browsing import get_button, open_view, show_word
from tests.web.helpers import write_wav


def test_a_word_inside_a_sentence_is_drawn_as_decided_and_can_be_refused(server, visit, words, microphone_file):
    others = [read_samples(get_unknown_path(word))[4000:-4000] for word in ("garden", "elephant", "tomorrow")]
    sentence = mix_with_noise(1, np.concatenate([others[0], read_word("coffee"), *others[1:]]), 3)

    def is_heard():
        return "coffee" in [match.word for match in words.spot(sentence, sample_rate=RATE)]

    assert is_heard()
    write_wav(microphone_file, sentence)
    page = visit(server, "try")
    get_button(page, "Listen").click()
    card = page.locator(".accepted").filter(has=page.get_by_role("heading", name="coffee"))
    expect(card).to_be_visible()
    get_button(page, "Stop").click()

    words.configure(sensitivity=0)  # a second judgement would now refuse it
    with page.expect_request("**/api/explain?*") as request:
        card.get_by_text("Alignment").click()
    expect(card.get_by_role("img", name="aligns")).to_be_visible()
    drawn = json.loads(httpx.URL(request.value.url).params["match"])
    assert drawn["word"] == "coffee"
    assert 0 <= drawn["start"] < 0.35

    words.configure(sensitivity=0.5)
    get_button(card, "None of my words").click()
    expect(card).to_contain_text("Added as a sound to refuse")
    assert not is_heard()


def test_sliders_show_what_is_in_force(server, visit, words):
    page = visit(server)
    show_word(page, "help")
    get_button(page, "Sensitivity").click()
    page.get_by_label("This word's sensitivity").fill("0.8")
    expect(page.locator("#word-list")).to_contain_text("0.80")
    open_view(page, "Try it")
    expect(page.locator("#own-sensitivities")).to_contain_text("“help” (0.80)")

    refusal = {"status": 503, "json": {"error": "The disk is full."}, "headers": {"error-kind": "storage"}}
    page.route("**/api/settings?*", lambda route: route.fulfill(**refusal), times=1)
    slider = page.get_by_label("Sensitivity", exact=True)
    slider.fill("0.9")
    expect(page.locator(".problem")).to_contain_text("full")
    expect(slider).to_have_value("0.5")
    with page.expect_response("**/api/settings?*"):
        slider.fill("0.7")
    expect(page.locator(".problem")).to_have_count(0)
    assert words.settings.sensitivity == 0.7

    open_view(page, "Words")
    get_button(page, "Use the library's").click()
    expect(page.get_by_label("This word's sensitivity")).to_have_value("0.7")


def test_after_a_restart_nothing_of_the_outage_remains(server, visit, stop):
    page = visit(server, "compare")
    get_button(page, "Compare").click()
    report = page.get_by_role("link", name="Open the report")
    expect(report).to_be_visible()
    restart = stop(server)
    open_view(page, "Words")
    get_button(page, "Play take 1").click()
    expect(page.locator(".problem")).to_have_text("The server does not answer. Check that it is still running.")
    restart()
    expect(page.locator(".problem")).to_have_count(0)
    expect(page.get_by_role("img", name="the word lies from").first).to_be_visible()
    open_view(page, "Compare")
    expect(page.locator("#outdated")).to_be_visible()
    expect(report).to_be_hidden()
    page.goto(f"{server.address}/api/comparison/report")
    expect(page.get_by_role("link", name="Go to your words")).to_be_visible()


def test_a_browser_with_no_token_gets_a_page_to_sign_in(library, serve, visit):
    server = serve(token="sesame")
    page = visit(server)
    page.context.clear_cookies()
    expect(page.locator(".problem")).to_contain_text("no longer signed in")
    page.reload()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("Token").fill("barley")
    get_button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
    page.get_by_label("Token").fill(" sesame ")
    get_button(page, "Sign in").click()
    expect(page.locator(".take")).to_have_count(9)


def test_a_ranking_names_what_it_left_out_and_goes_if_it_never_tried_the_constraint(server, visit, words, library):
    words.enroll("banana", get_unknown_path())
    words.enroll("cough", get_unknown_path("garden"), negative=True)
    with closing(sqlite3.connect(library)) as db, db:
        db.execute("UPDATE recordings SET wav = x'00' WHERE take_id = 1")
    page = visit(server, "compare")
    get_button(page, "Compare").click()
    expect(page.locator("#left-out li")).to_contain_text(["“cough”", "“banana”", "take 1 "])
    assert "Unusable: <bdi>take 1 " in page.request.get(f"{server.address}/api/comparison/report").text()
    words.configure(radius=7)
    expect(page.locator("#ranking")).to_be_hidden()


def test_a_large_library_says_what_is_unchecked_and_a_warning_can_be_dismissed(server, visit, words):
    (wrong,) = words.enroll("help", get_test_path("coffee")).added
    page = visit(server)
    page.route("**/findings.js", lambda route: route.fulfill(response=(got := route.fetch()), body=smaller(got.text())))
    page.reload()
    marked = page.locator("#word-list li").filter(has_text="needs attention").filter(has_text="help")
    expect(page.get_by_text("Past 50 takes")).to_be_visible()
    get_button(page, "Check all words").click()
    expect(marked).to_be_visible()
    expect(page.get_by_text("Past 50 takes")).to_be_hidden()
    get_button(page, "Delete take 1").click()
    expect(page.get_by_text("Past 50 takes")).to_be_visible()
    with page.expect_response("**/api/check?word=music"):
        show_word(page, "music")
    words.rename("help", "helped")
    expect(marked).to_contain_text("helped")
    words.rename("helped", "help")

    show_word(page, "help")
    get_button(page, f"Dismiss this warning on take {wrong.take}").click()
    expect(marked).to_have_count(0)
    page.reload()
    get_button(page, "Show 1 dismissed warning").click()
    expect(page.locator(".take .note")).to_contain_text("Sounds like “coffee”")


def smaller(script):
    return script.replace("MAX_TAKES = 300", "MAX_TAKES = 50")


def test_a_long_name_does_not_stretch_the_confusion_matrix(server, visit, words):
    words.rename("help", long_name := "W" * 200)
    page = visit(server, "compare")
    get_button(page, "Compare").click()
    expect(page.get_by_role("link", name="Open the report")).to_be_visible()
    page.goto(f"{server.address}/api/comparison/report")
    box = page.locator(".matrix").bounding_box()
    assert box["width"] < 500 and box["height"] < 500
    expect(page.get_by_title(long_name)).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
