"""Draw an alignment: the table, the window and the path, with the two sequences along the axes."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from recognizer.audio.endpoints import Utterance
from recognizer.audio.spectrum import compute_power_spectra, create_mel_filterbank
from recognizer.dtw.alignment import Alignment
from recognizer.report.figures import BLUE, GREY, ORANGE, RED, create_figure, get_text_properties

type Side = Utterance | Sequence[float]

_MAX_LABELLED_SLICES = 12  # of the longer sequence, up to which each cell shows its cost
_MAX_PIXELS = 1500


def draw_alignment(alignment: Alignment, query: Side, template: Side, *, backward: bool = False) -> Figure:
    figure = create_figure(7.5, 9)
    outcome = f"cost {alignment.cost:.4g}, distance {alignment.distance:.4g}" if alignment.path else "no path found"
    draw_panel(figure, alignment, query, template, f"{alignment.rule.name}: {outcome}", backward=backward)
    return figure


def draw_panel(
    figure: Figure | SubFigure, alignment: Alignment, query: Side, template: Side, title: str, *, backward: bool = False
) -> None:
    layout = [["template", "table"], [".", "query"], [".", "warp"]]
    axes = figure.subplot_mosaic(layout, width_ratios=[1, 4.5], height_ratios=[4.5, 1, 1.1])  # type: ignore[arg-type]
    query_length, template_length = alignment.shape
    _draw_table(axes["table"], alignment, backward)
    axes["table"].set_title(title, **get_text_properties(title))
    _draw_sequence(axes["query"], query, query_length, is_vertical=False)
    _draw_sequence(axes["template"], template, template_length, is_vertical=True)
    _draw_warp(axes["warp"], alignment)
    for name in ("table", "query"):
        axes[name].set_xlim(0.5, query_length + 0.5)
        axes[name].xaxis.set_major_locator(MaxNLocator(integer=True))
    for name in ("table", "template"):
        axes[name].set_ylim(0.5, template_length + 0.5)
        axes[name].yaxis.set_major_locator(MaxNLocator(integer=True))
    axes["table"].tick_params(labelbottom=False, labelleft=False)
    axes["query"].set_xlabel("query slice")
    axes["template"].set_ylabel("template slice")


def _draw_table(axes: Axes, alignment: Alignment, backward: bool) -> None:
    query_length, template_length = alignment.shape
    table = alignment.backward if backward else alignment.table
    step, extent = (
        1 + max(query_length, template_length) // _MAX_PIXELS,
        (0.5, query_length + 0.5, 0.5, template_length + 0.5),
    )
    costs = np.ma.masked_invalid(table[::step, ::step].T)
    is_in_window = np.isfinite(alignment.local[::step, ::step].T)
    axes.imshow(is_in_window, origin="lower", aspect="auto", extent=extent, cmap="gray", vmin=-4, vmax=1)
    colours = colormaps["YlGnBu"].with_extremes(bad=(0, 0, 0, 0))
    image = axes.imshow(costs, origin="lower", aspect="auto", extent=extent, cmap=colours, alpha=0.75)
    label = f"cost {'to go' if backward else 'so far'}" + ("" if is_in_window.all() else " (grey: outside the window)")
    axes.figure.colorbar(image, ax=axes, label=label, fraction=0.04, pad=0.02)
    is_small = max(query_length, template_length) <= _MAX_LABELLED_SLICES
    for path in islice(alignment.paths(), 50 if is_small else 1):
        axes.plot(*(np.array(path).T + 1), color=RED, linewidth=2)
    for i, j in np.argwhere(np.isfinite(table)) if is_small else ():
        box = {"boxstyle": "round", "color": "white"}
        axes.text(i + 1, j + 1, f"{table[i, j]:.3g}", ha="center", va="center", bbox=box, size=9)


def _draw_sequence(axes: Axes, sequence: Side, length: int, *, is_vertical: bool) -> None:
    if not isinstance(sequence, Utterance):
        points = range(1, length + 1), sequence
        axes.plot(*points[:: -1 if is_vertical else 1], color=BLUE, marker="o" if length <= 40 else "")
        return
    bands = compute_power_spectra(sequence.samples[sequence.word.start : sequence.word.stop]) @ create_mel_filterbank(
        48, 80, 7600
    )
    levels = 10 * np.log10(bands / (bands.max() or 1) + 1e-6)
    extent = (1, 0, 0.5, length + 0.5) if is_vertical else (0.5, length + 0.5, 0, 1)
    axes.imshow(levels if is_vertical else levels.T, origin="lower", aspect="auto", extent=extent, cmap="magma")
    if is_vertical:
        axes.set(xticks=[], xlim=(0, 1))
    else:
        axes.set_yticks([])


def _draw_warp(axes: Axes, alignment: Alignment) -> None:
    """Connect the aligned slices: lines diverge where the template stretches, and converge where it shrinks."""
    query_length, template_length = alignment.shape
    if alignment.path:
        cells = np.array(alignment.path)
        hops = np.diff(cells, axis=0, prepend=cells[:1] - 1)
        colours = np.array([BLUE, GREY, ORANGE])[np.sign(hops[:, 0] - hops[:, 1]) + 1]
        lines = [[((i + 0.5) / query_length, 1), ((j + 0.5) / template_length, 0)] for i, j in cells]
        step = 1 + len(lines) // 300
        axes.add_collection(LineCollection(lines[::step], colors=list(colours[::step]), linewidths=1.2))
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[0, 1], yticklabels=["template", "query"])
    axes.set_xlabel("the template stretches (orange) and shrinks (blue)")
