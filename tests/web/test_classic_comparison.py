import re

from playwright.sync_api import expect

from recognizer.vocabulary.settings import Settings
from tests.sounds import get_test_path
from tests.web.browsing import assert_accessible_and_fits


def test_a_classic_library_is_served_without_max_distance(words, serve, connect):
    words.configure(classic=True, radius=10)
    match = connect(serve()).post("/api/recognize", content=get_test_path("music").read_bytes()).json()
    assert (match["word"], match["no_path"]) == ("music", words.recognize(get_test_path("music")).no_path)


def test_compare_switches_to_the_textbook_recognizer_and_back(server, visit, words):
    page = visit(server, "compare")
    page.get_by_label("Textbook recognizer").check()
    page.locator("#compare").click()
    expect(page.locator("#verdict")).to_contain_text("sets the maximum distance")
    row = page.locator("#scores tr", has_text="classic basic, sakoe-chiba 5")
    expect(row.locator("td").nth(3)).to_have_text(re.compile(r"[1-9]\d%"))  # of the pairs have no path
    assert_accessible_and_fits(page)
    page.locator("#apply").click()
    expect(page.locator("#in-use")).to_contain_text("classic")
    expect(page.locator("#apply")).to_be_hidden()
    assert words.settings.classic and words.settings.max_distance > 0

    page.get_by_label("Textbook recognizer").uncheck()
    page.locator("#compare").click()
    page.locator("#apply").click()
    expect(page.locator("#in-use")).not_to_contain_text("classic")
    assert words.settings == Settings().apply_changes(words.settings.constraint)
