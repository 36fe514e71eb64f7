"""Packing of many sequences into the kernels' memory layout."""

import math
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognizer.dtw.jit import allocate_vectors, kernel
from recognizer.dtw.lanes import LANES
from recognizer.dtw.local import get_packed_size, pack_slice
from recognizer.dtw.norms import Floats, Norm, as_slices, check_slice_sizes, validate_floats
from recognizer.errors import SettingError

Indices = NDArray[np.int64]


class Queries(NamedTuple):
    """Queries concatenated along time, after `pack_slice`."""

    slices: NDArray[Any]
    starts: Indices  # the offset of each query, then the total length
    extents: Floats  # each query's maximum distance of a slice from the origin


class Blocks(NamedTuple):
    """Templates sorted by length and grouped into blocks of `LANES`.

    Within a block, a vector holds value k of slice j of every template.
    """

    vectors: NDArray[Any]
    starts: Indices  # the offset of each block's vectors, then their total count
    members: Indices  # template indices; shape (n_blocks, LANES), as are `lengths` and `extents`
    lengths: Indices
    extents: Floats


def as_list(sequences: Iterable[ArrayLike], name: str) -> list[ArrayLike]:
    """Return the sequences as a list. `name` is the singular for error messages, such as "query"."""
    try:
        iterator = iter(sequences)
    except TypeError:
        raise SettingError(f"Got {sequences!r} where a list was expected. Pass [{name}], or several.") from None
    return list(iterator)


def as_sequences(sequences: Iterable[ArrayLike], name: str) -> list[NDArray[Any]]:
    """Return each sequence with the shape (n_slices, n_values)."""
    arrays = [as_slices(sequence, f"{name} {index}") for index, sequence in enumerate(as_list(sequences, name))]
    check_slice_sizes({slices.shape[1] for slices in arrays})
    return arrays


def concatenate_sequences(sequences: list[NDArray[Any]], indices: Iterable[int], name: str) -> Floats:
    """Concatenate and validate the sequences at `indices`, in float64."""
    indices = list(indices)
    selected = [sequences[index] for index in indices]
    try:
        return validate_floats(np.concatenate(selected, dtype=np.float64) if len(selected) > 1 else selected[0], name)
    except SettingError:
        for index, slices in zip(indices, selected, strict=True):
            validate_floats(slices, f"{name} {index}")  # raises with the invalid sequence's index
        raise


def pack_queries(queries: list[NDArray[Any]], norm: Norm, origin: Floats, dtype: Any) -> Queries:
    starts = np.array([0, *accumulate(map(len, queries))])
    slices = norm.prepare_query(concatenate_sequences(queries, range(len(queries)), "query"))
    size = get_packed_size(norm.reduction, len(origin))
    packed = Queries(np.empty((len(slices), size), dtype), starts, np.empty(len(queries)))
    _pack_sequences(norm.reduction, slices, starts, origin, packed.slices.ravel(), 1, packed.extents)
    return packed


def pack_templates(templates: list[NDArray[Any]], selected: Indices, norm: Norm, origin: Floats, dtype: Any) -> Blocks:
    all_lengths = np.array([len(slices) for slices in templates], np.int64)
    order = selected[np.argsort(all_lengths[selected], kind="stable")]
    # The first block is padded with copies of the shortest template, which add the least work.
    members = np.concatenate([order[:1].repeat(-len(order) % LANES), order]).reshape(-1, LANES)
    lengths, extents = all_lengths[members], np.empty(members.shape)
    starts = np.concatenate([[0], np.cumsum(lengths[:, -1]) * get_packed_size(norm.reduction, len(origin))])
    vectors = allocate_vectors(int(starts[-1]), dtype)
    for block, indices in enumerate(members.tolist()):
        slices = norm.prepare_template(concatenate_sequences(templates, indices, "template"))
        bounds = np.array([0, *accumulate(lengths[block].tolist())])
        _pack_sequences(norm.reduction, slices, bounds, origin, vectors[starts[block] :].ravel(), LANES, extents[block])
    return Blocks(vectors, starts, members, lengths, extents)


@kernel
def _pack_sequences(
    reduction: int, slices: Any, starts: Any, origin: Any, out: Any, lane_count: int, extents: Any
) -> None:
    """Write the sequences consecutively if `lane_count` is 1; otherwise one in each lane, the longest last."""
    size, count = get_packed_size(reduction, slices.shape[1]), len(starts) - 1
    for index in range(count):
        first, last, max_squares = starts[index], starts[index + 1] - 1, 0.0
        offset = first * size if lane_count == 1 else index
        # A shorter template is padded with its last slice. Its end cell does not depend on the padding.
        for i in range(last + 1 - first if lane_count == 1 else starts[count] - starts[count - 1]):
            squares = pack_slice(
                reduction, slices, min(first + i, last), origin, out, offset + i * size * lane_count, lane_count
            )
            max_squares = max(max_squares, squares)
        extents[index] = math.sqrt(max_squares)
