"""Measure the textbook recognizer on a corpus, and write the tables and plots of docs/classic.md."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from benchmarks.classic_gains import SEED_COUNT, TAKE_COUNT, compute_gains_table
from recognizer import Clip, evaluate
from recognizer.audio.decode import read_recording
from recognizer.evaluation import Score
from recognizer.library.corpus import read_corpus
from recognizer.report.figures import BLUE, GREY, ORANGE, RED, create_figure, save_figure

type Table = list[list[str]]

DOCS = Path(__file__).parents[1] / "docs"
RADII, SLOPES = (0, 2, 5, 10, 15, 20, 30, 40), ("0", "0.5", "1", "2")
FRONT_END_NAMES = {("mfcc", "l2"): "MFCC", ("lpc", "l2"): "LPC cepstra", ("lpc", "itakura"): "LPC, Itakura distance"}
SCORE_HEADER = ["Word error rate", "95% interval", "Pairs with no path", "Queries with no path"]

evaluate_classic = partial(evaluate, classic=True, takes=TAKE_COUNT, seeds=SEED_COUNT)


def format_score(score: Score) -> list[str]:
    interval = f"{1 - score.high:.1%} to {1 - score.low:.1%}"
    return [
        f"{1 - score.accuracy:.1%}",
        interval,
        f"{score.no_path_pairs / score.pairs:.1%}",
        f"{score.no_path / score.queries:.1%}",
    ]


def create_panels(x_label: str, *y_labels: str) -> list[Axes]:
    figure = create_figure(1.2 + 4 * len(y_labels), 3.4)
    panels = [
        figure.add_subplot(1, len(y_labels), index, xlabel=x_label, ylabel=label)
        for index, label in enumerate(y_labels, 1)
    ]
    for axes in panels:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return panels


def plot_error_rates(axes: Axes, x_values: Sequence[object], scores: Sequence[Score], **style: str) -> None:
    """Plot word error rates, with their 95% intervals."""
    high, rates, low = 1 - np.array([(score.low, score.accuracy, score.high) for score in scores]).T
    axes.fill_between(x_values, low, high, color=style["color"], alpha=0.15, linewidth=0)
    axes.plot(x_values, rates, **style)


def save_panels(panels: Sequence[Axes], path: Path) -> None:
    panels[0].legend(frameon=False)
    for axes in panels:
        axes.set_ylim(bottom=0)
    save_figure(panels[0].figure, path)


def compare_features(clips: Sequence[Clip], path: Path) -> Table:
    take_counts = [1, 2, 3, 5]
    result = evaluate_classic(clips, features=["mfcc", "lpc"], norms=["l2", "itakura"], takes=take_counts)
    panels = create_panels("takes of each word", "word error rate")
    rows = [["Takes of each word", *map(str, take_counts)]]
    for (pairing, name), color, marker in zip(FRONT_END_NAMES.items(), (BLUE, ORANGE, RED), "os^", strict=True):
        scores = [score for score in result.scores if (score.settings.features, score.settings.norm) == pairing]
        plot_error_rates(panels[0], take_counts, scores, label=name, color=color, marker=marker)
        rows.append([name, *(f"{1 - score.accuracy:.1%}" for score in scores)])
    panels[0].set_xticks(take_counts)
    save_panels(panels, path)
    return rows


def compare_windows(clips: Sequence[Clip], path: Path) -> Table:
    result = evaluate_classic(clips, windows=["none", "sakoe-chiba", "band", "parallelogram"], radii=RADII)
    scores = {(score.settings.window, score.settings.radius): score for score in result.scores}
    errors, no_paths = panels = create_panels("radius (slices of 10 ms)", "word error rate", "pairs with no path")
    for window, color, marker in (("sakoe-chiba", BLUE, "o"), ("band", ORANGE, "s")):
        line = [scores[window, radius] for radius in RADII]
        plot_error_rates(errors, RADII, line, label=window, color=color, marker=marker)
        no_paths.plot(RADII, [score.no_path_pairs / score.pairs for score in line], color=color, marker=marker)
    for window, color, style in (("parallelogram", RED, "--"), ("none", GREY, ":")):
        score = scores[window, None]
        errors.axhline(1 - score.accuracy, label=window, color=color, linestyle=style)
        no_paths.axhline(score.no_path_pairs / score.pairs, color=color, linestyle=style)
    save_panels(panels, path)
    keys = [
        ("none", None),
        *(("sakoe-chiba", radius) for radius in RADII),
        ("band", 2),
        ("band", 10),
        ("parallelogram", None),
    ]
    rows = [
        [scores[key].settings.format_columns()["window"], *format_score(scores[key]), f"{scores[key].cells:.0%}"]
        for key in keys
    ]
    return [["Window", *SCORE_HEADER, "Cells"], *rows]


def compare_slopes(clips: Sequence[Clip], path: Path) -> Table:
    forms = {form: [f"{form}-p{slope}" for slope in SLOPES] for form in ("symmetric", "asymmetric")}
    rules = ["basic", *forms["symmetric"], *forms["asymmetric"], "itakura"]
    scores = {score.settings.rule: score for score in evaluate_classic(clips, rules=rules).scores}
    panels = create_panels("slope constraint P", "word error rate")
    for (form, names), color, marker in zip(forms.items(), (BLUE, ORANGE), "os", strict=True):
        plot_error_rates(panels[0], SLOPES, [scores[name] for name in names], label=form, color=color, marker=marker)
    for rule, color, style in (("itakura", RED, "--"), ("basic", GREY, ":")):
        panels[0].axhline(1 - scores[rule].accuracy, label=rule, color=color, linestyle=style)
    save_panels(panels, path)
    return [["Rule", *SCORE_HEADER], *([f"`{rule}`", *format_score(scores[rule])] for rule in rules)]


def plot_confusions(clips: Sequence[Clip], path: Path) -> Table:
    result = evaluate_classic(clips, seeds=1)
    words, confusions = result.dataset.words, result.count_confusions()
    counts = np.array([[confusions[spoken, recognized] for recognized in words] for spoken in words])
    errors = np.where(np.eye(len(words)), 0, counts)
    axes = create_figure(4.8, 4.6).add_subplot(xlabel="recognized", ylabel="spoken")
    axes.imshow(errors, cmap="Oranges", vmin=0, vmax=1.6 * max(1, errors.max()))
    axes.set(xticks=range(len(words)), yticks=range(len(words)), xticklabels=words, yticklabels=words)
    for row, column in np.argwhere(counts):
        axes.text(
            column, row, counts[row, column], ha="center", va="center", size=9, color=BLUE if row == column else "black"
        )
    save_figure(axes.figure, path)
    pairs = [(pair, count) for pair, count in confusions.most_common() if pair[0] != pair[1]][:4]
    return [["Spoken", "Recognized", f"Errors, of {errors.sum()}"], *([*pair, str(count)] for pair, count in pairs)]


EXPERIMENTS: dict[str, Callable[[Sequence[Clip], Path], Table]] = {
    "features": compare_features,
    "windows": compare_windows,
    "slopes": compare_slopes,
    "confusions": plot_confusions,
    "gains": lambda clips, _: compute_gains_table(clips),
}


def replace_table(page: Path, name: str, rows: Table) -> str:
    """Write `rows` in Markdown under the page's line `<!-- table: name -->`, and return them as written."""
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    table = "".join([lines[0], "|---" * len(rows[0]) + "|\n", *lines[1:]])
    text = re.sub(rf"(<!-- table: {name} -->\n)(\|.*\n)*", lambda match: match[1] + table, page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a directory or a manifest, with several speakers")
    parser.add_argument("--pattern", help="as for `recognizer evaluate`")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    args = parser.parse_args()
    clips = [
        replace(clip, audio=read_recording(clip.audio)) for clip in read_corpus(args.corpus, pattern=args.pattern).clips
    ]
    for name in args.only:
        rows = EXPERIMENTS[name](clips, DOCS / "images" / "classic" / f"{name}.png")
        print(replace_table(DOCS / "classic.md", name, rows), flush=True)


if __name__ == "__main__":
    main()
