"""Time each feature through each interface, and its peer. Prints one Markdown table. Needs Linux and two cores."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = ("dtw", "python", "classic", "shell", "http")  # imported on use, so that no peer counts toward our memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parts = parser.parse_args().only
    print("| Work | Through | recognizer | Beside | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for row in (
            row for part in parts for row in import_module(f"benchmarks.speed_{part}").generate_rows(Path(directory))
        ):
            print(
                f"| {row.workload:48} | {row.interface:6} | {row.result:>9} | {row.baseline} | {row.ratio} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
