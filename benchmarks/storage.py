"""How the library's own work grows with its takes. The rows are synthetic, and nothing is matched."""

import hashlib
import tempfile
import timeit
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from time import process_time

import numpy as np

from recognizer.library.cache import CacheKey, fetch_slices
from recognizer.library.catalogue import Catalogue
from recognizer.library.intake import PreparedRecording, store_recordings
from recognizer.library.manifest import Clip
from recognizer.library.store import Library

KEY = CacheKey("synthetic", "0")
SLICES = np.ones((20, 96), np.float16)
WAV = bytes(5000)  # enough to lie between the rows of slices on the disk, as real recordings do
WORDS = 100


def add_takes(library: Library, numbers: range) -> None:
    digests = {number: hashlib.sha256(b"%d" % number).hexdigest() for number in numbers}
    takes = [
        (Clip(f"word {n % WORDS}", ""), PreparedRecording("take", 1, digest, WAV, SLICES))
        for n, digest in digests.items()
    ]
    store_recordings(library, KEY, takes, [], skip_bad=False)


def measure_milliseconds(job: Callable[[], object], repeats: int) -> str:
    return f"{1000 * timeit.timeit(job, timer=process_time, number=repeats) / repeats:.2f}"


def main() -> None:
    print("| Takes | Store one more, ms | Notice a change, ms | List all, ms | Read all slices, ms |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, closing(Library(Path(directory, "words.sqlite"))) as library:
        extra = (range(-number, 1 - number) for number in range(1, 100))
        for filled, size in ((0, 1000), (1000, 10_000), (10_000, 100_000)):
            add_takes(library, range(filled, size))
            times = [
                measure_milliseconds(lambda: add_takes(library, next(extra)), 20),
                measure_milliseconds(library.get_version, 1000),
                measure_milliseconds(lambda: Catalogue.from_library(library), 3),
                measure_milliseconds(lambda: sum(1 for _ in fetch_slices(library, KEY)), 3),
            ]
            print(f"| {size:,} | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
