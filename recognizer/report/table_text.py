"""A small DTW table as text, drawn as the paper draws it: the query from left to right, the template upward."""

from collections.abc import Sequence
from itertools import islice, pairwise

from recognizer.dtw.rules import D, H, J, K, V
lazy from recognizer.dtw.alignment import Alignment, Path, Table

_MOVE_LETTERS = {H[:2]: "H", D[:2]: "D", V[:2]: "V", J[:2]: "J", K[:2]: "K"}
_ARROWS = {"H": "→←", "D": "↗↙", "V": "↑↓", "J": "⇑⇓", "K": "⇒⇐"}  # forward and backward
_MAX_PATHS_MARKED = 2000


def format_moves(path: Path) -> str:
    return "".join(_MOVE_LETTERS.get((i - a, j - b), "?") for (a, b), (i, j) in pairwise(path))


def draw_table(
    alignment: Alignment, table: Table, query: Sequence[float], template: Sequence[float], *, backward: bool
) -> str:
    """Draw a table with the optimal paths' cells in brackets, and an arrow for each of their hops."""
    query_length, template_length = alignment.shape
    paths = list(islice(alignment.paths(), _MAX_PATHS_MARKED))
    on_path = {cell for path in paths for cell in path}
    # Cells take the even rows and columns of this grid, and arrows the odd ones.
    grid = [[""] * (2 * query_length - 1) for _ in range(2 * template_length - 1)]
    for i in range(query_length):
        for j in range(template_length):
            text = f"{table[i, j]:.4g}".replace("inf", "∞")
            grid[2 * j][2 * i] = f"[{text}]" if (i, j) in on_path else text
    for (a, b), (i, j) in sorted({hop for path in paths for hop in pairwise(path)}):
        grid[2 * j - (j > b)][2 * i - (i > a)] += _ARROWS.get(format_moves([(a, b), (i, j)]), "**")[backward]

    axis = [f"{query[k // 2]:.4g}" if k % 2 == 0 else "" for k in range(2 * query_length - 1)]
    width = max(len(cell) for row in [*grid, axis] for cell in row)
    labels = [f"{template[k // 2]:.4g}" if k % 2 == 0 else "" for k in range(2 * template_length - 1)]
    margin = max(map(len, labels))

    def format_row(cells: list[str]) -> str:
        return "".join(cell.center(3 if k % 2 else width) for k, cell in enumerate(cells))

    lines = [f"{label:>{margin}} │ {format_row(row)}" for label, row in zip(labels[::-1], grid[::-1], strict=True)]
    lines += [f"{'':{margin}} └{'─' * (len(format_row(axis)) + 1)}", f"{'':{margin}}   {format_row(axis)}"]
    return "\n".join(text.rstrip() for text in lines)
