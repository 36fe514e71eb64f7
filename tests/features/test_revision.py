"""Libraries keep their slices until `REVISION` or the weights change, so the code alone must not change them."""

import numpy as np
import pytest

from recognizer.audio.decode import read_recording
from recognizer.audio.endpoints import find_word
from recognizer.features import load_front_end
from recognizer.features.extraction import REVISION, extract_slices
from tests.sounds import get_test_path

# For each revision and front end, with the shipped weights: the shape of a take's slices, and their total magnitude.
KNOWN = {3: {"learned": ((34, 105), 239.0), "mfcc": ((32, 33), 143.8), "lpc": ((32, 33), 138.9)}}


@pytest.mark.parametrize("features", ["learned", "mfcc", "lpc"])
def test_other_slices_need_another_revision(features):
    slices = extract_slices(load_front_end(features), find_word(read_recording(get_test_path("coffee"))))
    shape, total = KNOWN[REVISION][features]
    assert slices.shape == shape and np.abs(slices.astype(float)).sum() == pytest.approx(total, rel=2e-3)
