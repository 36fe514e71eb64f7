"""The manual's table of equivalent calls in other libraries, and the means to evaluate its rows.

dtaidistance has no current wheel for Python 3.15, so its results are recorded, with their inputs. `make peer-results`
runs this module in the peers' environment to record them again. It must therefore not import `recognizer`.
"""

import json
import re
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np

PAGE = (Path(__file__).parents[2] / "docs" / "dtw.md").read_text(encoding="utf-8")
TABLE = PAGE[PAGE.index("| Library | Theirs | Ours |") :].split("\n\n")[0].splitlines()[2:]
ROWS = [re.fullmatch(r"\| (\S+) \| `(.+)` \| `(.+)` \|", line).groups() for line in TABLE]
MODULES = {
    "dtw-python": ["dtw"],
    "dtaidistance": ["dtaidistance.dtw_barycenter", "dtaidistance.subsequence.dtw", "dtaidistance"],
    "tslearn": ["tslearn.metrics", "tslearn.barycenters", "tslearn"],
    "librosa": ["librosa.sequence", "librosa"],
}
RECORDED_LIBRARY = "dtaidistance"
RECORDING_PATH = Path(__file__).with_name("dtaidistance.json")
SEEDS = range(5)


def make_inputs(seed):
    rng = np.random.default_rng(seed)
    a, b, x, d = rng.normal(size=11), rng.normal(size=15), rng.normal(size=(8, 14)), rng.random((9, 9))
    mask = (rng.random(d.shape) < 0.7) | np.eye(9, dtype=bool)
    return {"a": a.tolist(), "b": b.tolist(), "x": x.tolist(), "d": d.tolist(), "mask": mask.tolist()}


def evaluate_expression(expression, names, inputs):
    arrays = {name: np.array(values) for name, values in inputs.items()}
    options = {"sq": {"norm": "sqeuclidean"}, "ends": {"open_begin": True, "open_end": True}}
    return eval(expression, names | arrays | options | {"x": list(arrays["x"]), "n": arrays["x"].shape[1], "np": np})


def import_names(library):
    modules = [import_module(name) for name in MODULES[library]]
    return {name: value for module in modules for name, value in vars(module).items()}


def record_results():
    names = import_names(RECORDED_LIBRARY)
    all_inputs = [{name: make_inputs(seed)[name] for name in ("a", "b", "x")} for seed in SEEDS]
    results = {
        expression: [np.asarray(evaluate_expression(expression, names, inputs)).tolist() for inputs in all_inputs]
        for library, expression, _ in ROWS
        if library == RECORDED_LIBRARY
    }
    recording = {"version": version(RECORDED_LIBRARY), "inputs": all_inputs, "results": results}
    RECORDING_PATH.write_text(json.dumps(recording) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record_results()
