"""Diagrams of the step rules and the windows, drawn from their declarations."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recognizer import dtw
from recognizer.report.figures import BLUE, GREY, ORANGE, create_figure


def draw_rules(rules: Sequence[dtw.StepRule]) -> Figure:
    """Draw each rule's moves into one cell. A dot is a visited cell; a ring is a move's origin."""
    columns = min(6, len(rules))
    rows = math.ceil(len(rules) / columns)
    figure = create_figure(1.9 * columns, 2 * rows)
    for position, rule in enumerate(rules, 1):
        _draw_rule(figure.add_subplot(rows, columns, position), rule)
    return figure


def _draw_rule(axes: Axes, rule: dtw.StepRule) -> None:
    max_offset = max(3, *(max(move.get_offsets()[0]) for move in rule.blocks))
    axes.plot(*-np.indices((max_offset + 1, max_offset + 1)).reshape(2, -1), ".", markersize=4, color="#d1d5db")
    for move in rule.blocks:
        origin, visited_cells = move.get_offsets()
        cells = -np.array([origin, *(hop[:2] for hop in visited_cells)])
        colour = ORANGE if move.after else BLUE
        axes.plot(*cells.T, color=colour, linewidth=1.3)
        axes.plot(*cells[1:].T, "o", markersize=5, color=BLUE, zorder=3)
        axes.plot(*cells[0], "o", markersize=8, markerfacecolor="white", color=colour, zorder=2.5)
        for hop, middle in zip(move.hops, (cells[1:] + cells[:-1]) / 2, strict=True):
            if hop.weight != 1:
                box = {"boxstyle": "square,pad=0.05", "color": "white"}
                axes.text(
                    *middle, Fraction(hop.weight).limit_denominator(99), size=7, ha="center", va="center", bbox=box
                )  # type: ignore[call-arg]
    axes.set_title(rule.name, size=10)
    axes.set(aspect="equal", xlim=(-max_offset - 0.3, 0.3), ylim=(-max_offset - 0.3, 0.3))
    axes.axis("off")


def draw_windows(n: int = 16, m: int = 13, radius: int = 2) -> Figure:
    """Draw the cells of an n by m table that are inside each window."""
    figure = create_figure(2.75 * len(dtw.WINDOWS), 2.7)
    for axes, window in zip(figure.subplots(1, len(dtw.WINDOWS)), dtw.WINDOWS, strict=True):
        window_radius = radius if window in dtw.WINDOWS_WITH_RADIUS else None
        inside = np.isfinite(dtw.align(np.zeros(n), np.zeros(m), window=window, radius=window_radius).local)
        axes.pcolormesh(inside.T, cmap="Blues", vmin=-0.1, vmax=1.5, edgecolors="white")
        axes.set_title(f"{window}{f', radius {radius}' if window_radius else ''}: {inside.sum()} cells", size=10)
        axes.set(aspect="equal", xticks=[], yticks=[], frame_on=False)
        axes.set_xlabel("query", color=GREY)
        axes.set_ylabel("template", color=GREY)
    return figure
