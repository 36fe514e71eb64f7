"""Typed words, sentences, modes and confirmation, in the API and on the page."""

import pytest
from playwright.sync_api import expect

from recognizer import Recognizer
from recognizer.audio.decode import read_recording
from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.kept import Kept
from tests.integrations.helpers import needs_espeak
from tests.sounds import get_test_path, list_take_paths, mix_with_noise, read_word
from tests.web.browsing import assert_accessible_and_fits, choose_files, get_button, open_view
from tests.web.helpers import get_error, post_audio, write_wav

COFFEE = "k ˈɔ f i"
NARROW = {"width": 320, "height": 900}
MODES = """
lists.level = { range = [1, 2] }
[[command]]
say = "open"
set_mode = "editing"
[[command]]
name = "quit"
say = "close"
mode = "editing"
confirm = "help"
"""


@pytest.fixture
def typed_library(tmp_path):
    with Recognizer(tmp_path / "words.sqlite") as recognizer:
        recognizer.enroll_typed("coffee", phonemes=COFFEE)
        yield recognizer


@pytest.fixture
def create_commands(tmp_path):
    def create_file(text):
        (tmp_path / "house.toml").write_text(text)
        return CommandsFile(tmp_path / "house.toml", warn=print)

    return create_file


def list_phonemes(recognizer):
    return [take.typed and take.typed.phonemes for take in recognizer.takes()]


def test_a_typed_take_has_no_audio_and_no_waveform_but_can_be_explained(typed_library, serve, connect):
    client = connect(serve())
    for resource in ("audio", "waveform"):
        assert "was typed" in get_error(response := client.get(f"/api/takes/1/{resource}"), 409)
        assert response.headers["error-kind"] == "typed"
    assert post_audio(client, "explain", get_test_path("coffee")).content.startswith(b"\x89PNG")


def test_bad_requests_to_type_are_explained(client):
    assert "Unknown symbol" in get_error(client.post("/api/typed?word=a", json={"phonemes": "$"}), 400)
    assert "Unknown language" in get_error(client.get("/api/pronunciations?text=a&language=English"), 400)
    assert "as a word" in get_error(client.post("/api/typed?word=open", json={"phonemes": "a", "negative": True}), 409)
    assert "no commands file" in get_error(client.post("/api/commands/typed"), 404)


def test_a_comparison_works_beside_typed_words(words, client):
    words.enroll_typed("tea", phonemes="t ˈiː")
    words.enroll_typed("coffee", phonemes=COFFEE)
    assert client.post("/api/comparison").json()[0]["accuracy"] > 0.9


@needs_espeak
def test_the_page_types_a_new_word_in_a_language_and_with_edited_phonemes(serve, visit, tmp_path):
    page = visit(serve(), viewport=NARROW)
    page.get_by_label("New word").fill("Licht")
    get_button(page, "Add").click()
    get_button(page, "Type it").click()
    form = page.locator("#typing")
    language, phonemes = form.get_by_label("Language"), form.get_by_label("Phonemes")
    expect(phonemes).not_to_have_value("")
    language.fill("zz")
    language.blur()
    expect(form.get_by_role("alert")).to_contain_text("Unknown language")
    language.fill("de")
    language.blur()
    expect(phonemes).to_have_value("l ˈɪ ç t")
    assert_accessible_and_fits(page)
    get_button(page, "Add typed take").click()
    expect(page.locator(".take")).to_contain_text("typed · de")
    expect(page.get_by_role("link", name="Try it now")).to_be_visible()

    get_button(page, "Type it").click()
    expect(phonemes).to_have_value("l ˈɪ ç t")
    phonemes.fill("l ˈɪ ʃ t")
    phonemes.press("Enter")
    expect(page.locator(".take")).to_have_count(2)
    assert list_phonemes(Recognizer(tmp_path / "words.sqlite")) == ["l ˈɪ ç t", "l ˈɪ ʃ t"]


def test_each_take_shows_its_date_and_a_typed_one_can_be_deleted_and_restored(typed_library, serve, visit):
    typed_library.enroll("coffee", list_take_paths("coffee")[0])
    page = visit(serve())
    dates = page.locator(".take time")
    expect(dates).to_have_count(2)
    assert [date.get_attribute("datetime") for date in dates.all()] == [take.date for take in typed_library.takes()]
    expect(get_button(page, "Play take 1")).to_have_count(0)
    get_button(page, "Delete take 1").click()
    expect(page.locator(".typed")).to_have_count(0)
    get_button(page, "Undo").click()
    expect(page.locator(".typed")).to_contain_text(COFFEE)
    assert list_phonemes(typed_library) == [None, COFFEE]


def test_a_correction_and_a_review_label_add_recorded_takes_to_a_typed_word(typed_library, serve, visit, tmp_path):
    recording = read_recording(list_take_paths("help")[0])
    Kept(tmp_path / "words.sqlite").add(recording, typed_library.recognize(recording), limit=1)
    page = visit(serve(), "try")
    choose_files(page, "Try files", get_test_path("help"))
    get_button(page.locator(".corrections"), "coffee").click()
    expect(page.locator(".corrections")).to_contain_text("Added as a take of “coffee”")
    open_view(page, "Review")
    page.locator("#labels").get_by_text("coffee").click()
    expect(page.locator("#nothing-to-review")).to_be_visible()
    assert list_phonemes(typed_library) == [COFFEE, None, None]
    assert typed_library.recognize(get_test_path("help")).word == "coffee"


def test_an_export_brings_its_typed_takes(typed_library, serve, visit, tmp_path):
    typed_library.rename("coffee", "drink")
    typed_library.export(tmp_path / "export")
    page = visit(serve("other.sqlite"))
    choose_files(page, "Add a folder", tmp_path / "export")
    expect(page.locator(".typed")).to_contain_text(COFFEE)
    assert Recognizer(tmp_path / "other.sqlite").takes() == typed_library.takes()


@needs_espeak
def test_one_click_types_all_that_a_commands_file_lacks(words, serve, visit, create_commands):
    commands = create_commands(MODES + '[[command]]\nsay = "(set|dim) to {level}"')
    page = visit(serve(commands=commands), "commands", viewport=NARROW)
    expect(page.locator("#command-rows tr")).to_contain_text(
        ["switches to “editing”", "in editing", "(set|dim) to {level}"]
    )
    expect(page.locator("#command-rows")).to_contain_text("close, and then help")
    expect(page.locator("#list-rows")).to_contain_text("from 1 to 2")
    expect(page.locator(".missing")).to_have_text(["set", "dim", "to"])
    assert_accessible_and_fits(page)
    get_button(page, "Type all 5").click()
    expect(page.get_by_role("link", name="Try the commands")).to_be_focused()
    assert [word.word for word in words.words() if word.typed] == ["dim", "one", "set", "to", "two"]


def test_the_listener_shows_its_mode_and_asks_for_a_confirmation(
    library, serve, visit, create_commands, microphone_file
):
    write_wav(microphone_file, mix_with_noise(1, read_word("open"), 1, read_word("close"), 30))
    page = visit(serve(commands=create_commands(MODES + "confirm_s = 6")), "try")
    get_button(page, "Listen").click()
    expect(page.locator("#listening")).to_have_text("Confirm. Say “help” to go on with “quit”. The mode is “editing”.")
    expect(page.locator("#listening")).to_contain_text("Cancelled “quit”. Awake.")
