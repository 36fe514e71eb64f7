"""The fitted models' files. `learned.npz` holds the acoustic network and the template model, which share one space."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

WEIGHTS_PATH = Path(__file__).with_name("learned.npz")
CONFIDENCE_PATH = Path(__file__).with_name("confidence.npz")


def load_weights(path: Path, prefix: str = "") -> dict[str, NDArray[Any]]:
    """Return the arrays whose names have `prefix`, with half precision widened. The network's have none."""
    with np.load(path) as file:
        names = [name for name in file if (name.startswith(prefix) if prefix else not name.startswith("template."))]
        arrays = {name.removeprefix(prefix): file[name] for name in names}
    return {name: array.astype(np.float32) if array.dtype == np.float16 else array for name, array in arrays.items()}


def compute_checksum(arrays: Iterable[NDArray[np.float32]]) -> str:
    value = 0
    for array in arrays:
        value = zlib.crc32(np.ascontiguousarray(array).data, value)
    return f"{value:08x}"


def normalize_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    scaled: NDArray[np.float32] = rows / np.sqrt(np.vecdot(rows, rows) + 1e-24)[:, None]
    return scaled
