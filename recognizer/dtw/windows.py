"""Windows (global constraints): the cells that a path may visit, under any step rule."""

from numbers import Integral

from recognizer.errors import SettingError

WINDOWS = ("none", "band", "sakoe-chiba", "parallelogram", "itakura")
NONE, BAND, SAKOE_CHIBA, PARALLELOGRAM, ITAKURA = range(len(WINDOWS))
WINDOWS_WITH_RADIUS = ("band", "sakoe-chiba")
DEFAULT_RADIUS = 10
_MAX_RADIUS = 10**12  # wider than any table, and safe from overflow in the kernels


def encode_window(window: str, radius: int | None) -> tuple[int, int]:
    """Validate a window's name and radius, and return the kernels' `(window code, radius)`."""
    if not isinstance(window, str):
        raise SettingError(f"window has type {type(window).__name__}. Give one of the names {', '.join(WINDOWS)}.")
    if window not in WINDOWS:
        raise SettingError(f"There is no window {window!r}. Choose from {', '.join(WINDOWS)}.")
    if radius is None:
        return WINDOWS.index(window), DEFAULT_RADIUS
    if window not in WINDOWS_WITH_RADIUS:
        raise SettingError(
            f"The window {window!r} has no radius, but radius={radius!r} was given. "
            f"Omit the radius, or use the window {' or '.join(map(repr, WINDOWS_WITH_RADIUS))}."
        )
    if not isinstance(radius, int | Integral) or not 0 <= int(radius) <= _MAX_RADIUS:
        raise SettingError(f"The radius is {radius!r}. Give an integer number of slices, from 0 to {_MAX_RADIUS:,}.")
    return WINDOWS.index(window), int(radius)


def get_column_range(window: int, radius: int, i: int, n: int, m: int) -> tuple[int, int]:
    """Return `first, stop`: row i of an n by m table has the columns `first <= j < stop`, which may be none.

    Both bounds are non-decreasing in m. The kernels rely on that to bound a block by its shortest and longest template.
    """
    first, stop = 0, m
    if window == BAND:
        # Widened by the difference in length, so that the last cell is always inside.
        first, stop = i - radius - max(0, n - m), i + radius + max(0, m - n) + 1
    elif window == SAKOE_CHIBA:
        first, stop = i - radius, i + radius + 1
    elif window != NONE:
        # Slopes of 1/2 and 2 from both corners. Itakura's rule has no vertical hop, which removes a cell on two sides.
        vertical = 1 if window == PARALLELOGRAM else 0
        remaining = n - 1 - i
        first = max(i // 2, m - 1 - 2 * remaining - vertical)
        stop = min(2 * i + vertical + 1, m - remaining // 2)
    return max(0, first), min(m, stop)
