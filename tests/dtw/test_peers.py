"""Each row of the manual's table of other libraries, against that library's own result."""

import json
from unittest.mock import patch

import numba
import numpy as np
import pytest

from recognizer import dtw
from tests.dtw import peer_table
from tests.dtw.peer_table import PAGE, RECORDED_LIBRARY, ROWS, SEEDS, evaluate_expression, import_names, make_inputs

RECORDING = json.loads(peer_table.RECORDING_PATH.read_text(encoding="utf-8"))


def get_peer_results(library, expression):
    """Return pairs of inputs and the library's result for them."""
    if library == RECORDED_LIBRARY:
        assert expression in RECORDING["results"], "run `make peer-results`"
        return list(zip(RECORDING["inputs"], RECORDING["results"][expression], strict=True))
    # tslearn compiles its functions anew in every process, for 15 s. On these inputs, interpreting them is faster.
    with patch.object(numba.config, "DISABLE_JIT", library == "tslearn"):
        names = import_names(library)
    return [(inputs, evaluate_expression(expression, names, inputs)) for inputs in map(make_inputs, SEEDS)]


@pytest.mark.filterwarnings("ignore:h5py not installed")
@pytest.mark.parametrize(("library", "theirs", "ours"), ROWS, ids=[f"{row[0]}: {row[1]}" for row in ROWS])
def test_both_sides_of_a_row_agree(library, theirs, ours):
    names, results = {name: getattr(dtw, name) for name in dtw.__all__}, get_peer_results(library, theirs)
    assert len(results) == len(SEEDS)
    for inputs, expected in results:
        np.testing.assert_allclose(evaluate_expression(ours, names, inputs), expected, rtol=1e-6)


def test_the_manual_names_the_recorded_version():
    assert f"{RECORDED_LIBRARY} {RECORDING['version']}" in PAGE
