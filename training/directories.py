"""The directories that every stage takes as options."""

import argparse
from pathlib import Path


def create_parser(description: str | None, *, with_sources: bool = False) -> argparse.ArgumentParser:
    """Return a parser with `--work`, and with `--data` and `--packages` for a stage that reads recordings."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, default=Path("build"), help="holds each stage's output")
    if with_sources:
        parser.add_argument("--data", type=Path, required=True, help="holds the public corpora")
        parser.add_argument("--packages", type=Path, default=Path("/usr/share"), help="holds Debian's package data")
    return parser
