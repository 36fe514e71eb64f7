"""The manual's examples run, its links lead somewhere, and its list of commands is the real one."""

import doctest
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sounds import ROOT, SAMPLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DECIMAL = r"\d+\.\d+"
BUILD = runpy.run_path(ROOT / "docs" / "build.py")


def parametrize_pages(language):
    pages = [page for page in PAGES if f"```{language}" in page.read_text()]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "audio_samples").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RECOGNIZER_LIBRARY", raising=False)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def run_shell(command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["bash", "-c", command], text=True, check=True, **pipes).stdout


def is_match(expected, output):
    """Allow any spacing, anything for "...", and a decimal that is a little off, as it may be on another machine."""
    parts = re.split(r"(\.\.\.|\d+\.\d+|\s+)", expected.strip())
    forms = [r".*?" if p == "..." else r"\s*" if p.isspace() else rf"({DECIMAL})" for p in parts[1::2]]
    pattern = "".join(re.escape(text) + form for text, form in zip(parts[::2], [*forms, ""], strict=True))
    found, wanted = re.fullmatch(pattern, output.strip(), re.DOTALL), re.findall(DECIMAL, " ".join(parts[1::2]))
    return bool(found) and [*map(float, found.groups())] == pytest.approx([*map(float, wanted)], abs=0.041)


def test_the_examples_are_held_to_their_figures():
    assert is_match("music  0.98 ...", "music 0.99 next\nline") and not is_match("music  0.98 ...", "music 0.55 next")


@parametrize_pages("console")
def test_shell_examples(page, checkout):
    script = "".join(re.findall(r"^```console\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))
    for example in re.split(r"^\$ ", script, flags=re.MULTILINE)[1:]:
        command, expected = example.split("\n", 1)
        assert is_match(expected, output := run_shell(command)), output


@parametrize_pages("pycon")
def test_python_examples(page, checkout):
    failed, tried = doctest.testfile(str(page), module_relative=False, optionflags=doctest.ELLIPSIS)
    assert tried and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_each_row_of_figures_in_the_readme_stands_in_the_page_of_its_method():
    def figures(line):
        return re.findall(r"\d[\d.,]*", " ".join(line.split("|")[2:]))

    section = (ROOT / "README.md").read_text().split("## Accuracy and speed")[1].split("\n## ")[0]
    tables = re.findall(r"\[method\]\((docs/[a-z]+\.md)[^\n]*\n\n(?:\|.*\n){2}((?:\|.*\n)+)", section)
    assert len(tables) >= 2
    for page, table in tables:
        rows = [figures(line) for line in (ROOT / page).read_text().splitlines()]
        for row in map(figures, table.splitlines()):
            assert row and any(own[k : k + len(row)] == row for own in rows for k in range(len(own))), (page, row)


def test_the_list_of_commands_is_current():
    assert (ROOT / "docs" / "commands.md").read_text() == BUILD["render_commands_page"](), "run `make docs`"


def test_the_pictures_can_be_drawn_again(tmp_path):
    BUILD["draw_pictures"](tmp_path)
    drawn = {path.name for path in tmp_path.iterdir() if path.read_bytes().startswith(b"\x89PNG")}
    assert drawn == {path.name for path in (ROOT / "docs" / "images").iterdir()} - {"page.png", "classic"}
