"""Draw the pictures of the manual, and write its list of commands: `make docs`."""

from pathlib import Path

import click

from recognizer import Recognizer, dtw
from recognizer.audio.decode import read_recording
from recognizer.cli.group import cli
from recognizer.report.constraints import draw_rules, draw_windows
from recognizer.report.explanation import draw_explanation
from recognizer.report.figures import save_figure

DOCS = Path(__file__).parent
SAMPLES = DOCS.parent / "audio_samples"
GENERATED = "<!-- `make docs` writes the rest from each command's --help. -->"


def render_commands_page() -> str:
    """Return commands.md as it should be: its own introduction, then the help of every command."""
    root = click.Context(cli, info_name="recognizer", terminal_width=100, help_option_names=[])
    sections = [
        f"## {name}\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```\n"
        for name, command in cli.commands.items()
    ]
    introduction = (DOCS / "commands.md").read_text(encoding="utf-8").split(GENERATED)[0]
    return "\n".join([f"{introduction}{GENERATED}\n", *sections])


def draw_pictures(folder: Path) -> None:
    save_figure(
        draw_rules([rule for name, rule in dtw.STEP_RULES.items() if "-paper" not in name]), folder / "rules.png"
    )
    save_figure(draw_windows(), folder / "windows.png")
    words = Recognizer()
    words.enroll_from(SAMPLES / "enroll")
    query = read_recording(SAMPLES / "test/lights on/john_3.ogg")
    save_figure(draw_explanation(words, query, words.recognize(query)), folder / "explain.png")


if __name__ == "__main__":
    (DOCS / "commands.md").write_text(render_commands_page(), encoding="utf-8")
    draw_pictures(DOCS / "images")
