"""The charts of an evaluation."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import BboxBase
from numpy.typing import NDArray

from recognizer.evaluation.results import ClassicOpenSet, OpenSet, SceneScore, Score
from recognizer.report.figures import BLUE, GREY, ORANGE, RED, create_figure, get_text_properties
from recognizer.vocabulary.settings import Settings

_MARKER_SIZE_PT = 13
_MARKERS = "osD^vP"  # so that lines differ by more than colour


def _create_chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = create_figure(4.6, 3.2)
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def plot_accuracy_curve(scores: Mapping[int, Score], label: str) -> Figure:
    """Draw accuracy, with its 95% interval, against a radius or a number of takes."""
    figure, axes = _create_chart(label, "accuracy")
    low, accuracy, high = np.array([(score.low, score.accuracy, score.high) for score in scores.values()]).T
    axes.fill_between(list(scores), low, high, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(list(scores), accuracy, color=BLUE, marker="o")
    axes.set_xticks(list(scores))
    return figure


def plot_accuracy_by_condition(scores: Sequence[Score], condition: str) -> Figure:
    """Draw a line for each of the leading choices, over the values of one part of `Score.format_condition`."""
    figure, axes = _create_chart(condition, "accuracy")
    choices = list(dict.fromkeys(score.settings for score in scores))[: len(_MARKERS)]
    parts = [str(choice).split(", ") for choice in choices]
    for choice, choice_parts, marker in zip(choices, parts, _MARKERS, strict=False):
        choice_scores = [score for score in scores if score.settings == choice]
        label = ", ".join(part for part in choice_parts if not all(part in other for other in parts))
        axes.plot(
            [item.format_condition()[condition] for item in choice_scores],
            [item.accuracy for item in choice_scores],
            marker=marker,
            label=label,
        )
    if len(choices) > 1:
        for text in axes.legend(frameon=False, fontsize=7).get_texts():
            text.set(**get_text_properties(text.get_text()))
    return figure


def plot_scene_errors(scenes: Mapping[str, SceneScore]) -> Figure:
    figure, axes = _create_chart("simulated scene", "errors")
    bars = {"missed": ("known, missed", BLUE), "wrong": ("known, wrong word", RED)}
    for index, (measure, (label, colour)) in enumerate((bars | {"admitted": ("unknown, admitted", ORANGE)}).items()):
        rates = [scene.compute_rates()[measure] for scene in scenes.values()]
        container = axes.bar(np.arange(len(scenes)) + 0.27 * (index - 1), rates, 0.27, color=colour, label=label)
        axes.bar_label(container, fmt="{:.0%}", fontsize=7)
    axes.set_xticks(range(len(scenes)), list(scenes))
    axes.set_ylim(0, max(0.1, 1.05 * axes.get_ylim()[1]))
    figure.legend(frameon=False, fontsize=7, ncols=3, loc="outside upper center")
    return figure


def plot_accuracy_against_time(scores: Sequence[Score]) -> Figure:
    """Mark each choice with its rank. A marker that would overlap another is displaced, with a leader line."""
    figure, axes = _create_chart("DTW time for each query (ms)", "accuracy")
    points = np.array([(1000 * score.seconds / score.queries, score.accuracy) for score in scores])
    axes.plot(*points.T, ".", color=GREY, markersize=4)
    axes.margins(0.2)
    if not np.ptp(points[:, 1]):
        axes.set_ylim(points[0, 1] - 0.1, points[0, 1] + 0.1)
    axes.set_yticks([tick for tick in axes.get_yticks() if axes.get_ylim()[0] <= tick <= min(1, axes.get_ylim()[1])])
    figure.draw_without_rendering()  # fixes the scales, so that display coordinates are known
    figure.set_layout_engine("none")
    positions = _separate_points(axes.transData.transform(points), (_MARKER_SIZE_PT + 1) * figure.dpi / 72, axes.bbox)
    marks = axes.transData.inverted().transform(positions)
    axes.set_autoscale_on(False)
    for rank, (score, point, mark) in enumerate(zip(scores, points, marks, strict=True), 1):
        colour = ORANGE if rank == 1 else GREY if score.differs else BLUE
        axes.plot(*np.transpose([point, mark]), color=colour, linewidth=0.7)
        axes.plot(*mark, marker="o", markersize=_MARKER_SIZE_PT, color=colour, markeredgecolor="white", zorder=3)
        axes.annotate(str(rank), mark, ha="center", va="center_baseline", color="white", size=7, zorder=4)
    return figure


def _separate_points(points: NDArray[np.float64], gap: float, bounds: BboxBase) -> NDArray[np.float64]:
    """Move each point to the nearest position within `bounds` that is at least `gap` from all earlier ones."""
    steps = np.indices((61, 61)).reshape(2, -1).T - 30
    offsets = steps[np.argsort(np.hypot(*steps.T), kind="stable")] * gap / 3
    positions = np.empty((0, 2))
    for point in points:
        candidates = point + offsets
        is_inside = np.all((candidates - gap / 2 >= bounds.min) & (candidates + gap / 2 <= bounds.max), axis=1)
        is_free = np.all(np.linalg.norm(candidates[:, None] - positions, axis=2) >= gap, axis=1)
        positions = np.vstack([positions, candidates[np.argmax(is_inside & is_free)]])
    return positions


def plot_error_tradeoff(open_set: OpenSet, settings: Settings) -> Figure:
    figure, axes = _create_chart("unknown words admitted", "known words missed")
    false_reject_rates, false_accept_rates = np.array(
        [*map(open_set.compute_error_rates, open_set.list_values(dense=True))]
    ).T
    axes.plot(false_accept_rates, false_reject_rates, color=BLUE)
    value = getattr(settings, open_set.parameter)
    label = f"no {open_set.parameter}" if value is None else f"{open_set.parameter} {value:g}"
    axes.plot(*open_set.get_error_rates(settings)[::-1], "o", color=ORANGE, label=label)
    if isinstance(open_set, ClassicOpenSet) and (limit := open_set.suggest_max_distance()) is not None:
        axes.plot(*open_set.compute_error_rates(limit)[::-1], "s", color=RED, label=f"suggested max_distance {limit:g}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return figure
