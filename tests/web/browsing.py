"""What a user does on the page."""

import pytest
from playwright.sync_api import expect

CONTROLS = {"button", "checkbox", "image", "link", "searchbox", "slider", "textbox"}


def get_button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def open_view(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page).to_have_title(f"{view} · recognizer")


def show_word(page, word):
    page.locator("#word-list").get_by_text(word, exact=True).click()
    expect(page.locator("#word-name")).to_have_text(word)


def choose_files(page, label, *files):
    with page.expect_file_chooser() as chooser:
        get_button(page, label).click()
    chooser.value.set_files(files)


def activate_by_keyboard(page, control):
    """Reach a control with the Tab key, and press Enter on it."""
    expect(control).to_be_visible()
    for _ in range(80):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"The Tab key does not reach {control}.")


def assert_accessible_and_fits(page):
    nodes = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    controls = [node for node in nodes if not node["ignored"] and node["role"]["value"] in CONTROLS]
    assert controls
    assert [node for node in controls if not node["name"]["value"]] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def get_center(element):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drop_files(page, element, *paths):
    """Drop files or folders as the desktop does."""
    x, y = get_center(element)
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": x, "y": y, "data": data})


def answer_word_dialog(page, word):
    """Answer the dialog that asks for a word."""
    page.get_by_role("dialog").get_by_label("Word", exact=True).fill(word)
    page.keyboard.press("Enter")


def rename_word(page, name):
    get_button(page, "Rename").click()
    page.keyboard.type(f"{name}\n")
    expect(page.locator("#word-name")).to_have_text(name)


def hold_uploads(page):
    """Keep the page's uploads from the server, and return the function that lets them go on."""
    page.evaluate(
        """() => {
            const [send, gate] = [fetch, new Promise((resolve) => (window.letGo = resolve))];
            window.fetch = (url, options) =>
                options.body instanceof Blob ? gate.then(() => send(url, options)) : send(url, options);
        }"""
    )
    return lambda: page.evaluate("letGo()")


def count_takes_by_word(words):
    return {word.word: word.takes for word in words.words()}
