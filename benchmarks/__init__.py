"""Measurements of accuracy and speed. Run each from the project's directory: `python -m benchmarks.NAME --help`."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, and for the peers alike
