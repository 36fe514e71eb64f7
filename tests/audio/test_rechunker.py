import numpy as np
import pytest

from recognizer.audio.rechunker import Rechunker


@pytest.mark.parametrize("hop", [None, 3])
@pytest.mark.parametrize("chunk_count", [1, 7, 150])
def test_windows_do_not_depend_on_the_chunks(hop, chunk_count):
    samples, rechunker, windows = np.arange(206, dtype=np.float32).reshape(2, -1), Rechunker(8, hop), []
    for chunk in np.array_split(samples.copy(), chunk_count, axis=1):
        rechunker.append(chunk)
        chunk[:] = -1  # the caller reuses its buffer
        windows += rechunker.pop_windows()
    starts = range(0, 103 - 8 + 1, hop or 8)
    assert np.array_equal(windows, [samples[:, start : start + 8] for start in starts])
    assert np.array_equal(rechunker.pop_remainder(), samples[:, starts[-1] + starts.step :])


def test_span_covers_the_complete_windows():
    rechunker = Rechunker(4, 2)
    assert rechunker.pop_span().shape == (0,)
    rechunker.append(np.arange(7))
    assert [rechunker.pop_span().tolist(), rechunker.pop_span().tolist()] == [[0, 1, 2, 3, 4, 5], []]
    assert rechunker.pop_remainder().tolist() == [4, 5, 6]
