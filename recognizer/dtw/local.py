"""The kernels for local distances, between query slices and vectors of template slices."""

import math
from typing import Any

import numpy as np

from recognizer.dtw.jit import allocating, inlined
from recognizer.dtw.lanes import (
    absolute,
    add,
    add_product,
    add_square,
    broadcast,
    fold,
    load,
    log,
    maximum,
    sqrt,
    store,
    subtract,
)
from recognizer.dtw.norms import (
    LOG_OF_DOT,
    MAX_OF_ABSOLUTES,
    ONE_MINUS_DOT,
    ROOT_OF_SQUARES,
    SUM_OF_ABSOLUTES,
    SUM_OF_SQUARES,
)

STRIP_HEIGHT = 4  # query slices that share each load of the templates


@inlined
def get_packed_size(reduction: int, size: int) -> int:
    return size + (reduction == ONE_MINUS_DOT)


@inlined
def sum_squares(values: Any, count: int) -> float:
    """Return the sum of the squares of the first `count` values of a C-contiguous array."""
    total = 0.0
    for k in range(count):
        total = add_square(total, values.flat[k])
    return total


@inlined
def pack_slice(reduction: int, slices: Any, i: int, origin: Any, out: Any, offset: int, stride: int) -> float:
    """Write value k of slice i to `out[offset + k * stride]`, and return the squared length of what was written.

    `origin` is subtracted, except for the cosine, whose slices are normalised to length 1. For the cosine an extra
    value marks a zero slice, which is therefore at distance 0 from zero slices and 1 from all others.
    """
    size, squares = slices.shape[1], 0.0
    if reduction != ONE_MINUS_DOT:
        for k in range(size):
            value = slices[i, k] - origin[k]
            squares += value * value
            store(out, offset + k * stride, value)
        return squares
    squares = sum_squares(slices[i], size)
    scale = 1 / math.sqrt(squares) if squares else 0.0
    for k in range(size):
        store(out, offset + k * stride, slices[i, k] * scale)
    store(out, offset + size * stride, 0.0 if squares else 1.0)
    return 1.0


@allocating
def allocate_zeros(count: int) -> Any:
    """Equivalent to `np.zeros`, which takes Numba far longer to compile."""
    values = np.empty(count)
    for k in range(count):
        values[k] = 0
    return values


@inlined
def _accumulate(reduction: int, total: Any, value: Any, template_values: Any) -> Any:
    if reduction >= ONE_MINUS_DOT:
        return add_product(total, template_values, value)
    difference = subtract(template_values, value)
    if reduction == SUM_OF_ABSOLUTES:
        return add(total, absolute(difference))
    if reduction == MAX_OF_ABSOLUTES:
        return maximum(total, absolute(difference))
    return add_product(total, difference, difference)


@inlined
def _finalise_distance(reduction: int, total: Any) -> Any:
    if reduction == ROOT_OF_SQUARES:
        return sqrt(total)
    if reduction == ONE_MINUS_DOT:
        return maximum(subtract(1.0, total), 0.0)
    if reduction == LOG_OF_DOT:
        return log(maximum(total, 1.0))
    return total


@inlined
def _call_specialised(loop: Any, reduction: int, size: int, operands: Any) -> None:
    """Call `loop` with constant arguments, so that LLVM compiles a branch-free copy for each norm."""
    if size == 1 and reduction == SUM_OF_SQUARES:
        loop(SUM_OF_SQUARES, 1, operands)
    elif size == 1 and reduction < ONE_MINUS_DOT:  # l1, l2 and linf are equal for scalars
        loop(SUM_OF_ABSOLUTES, 1, operands)
    elif reduction == SUM_OF_ABSOLUTES:
        loop(SUM_OF_ABSOLUTES, size, operands)
    elif reduction == SUM_OF_SQUARES:
        loop(SUM_OF_SQUARES, size, operands)
    elif reduction == ROOT_OF_SQUARES:
        loop(ROOT_OF_SQUARES, size, operands)
    elif reduction == MAX_OF_ABSOLUTES:
        loop(MAX_OF_ABSOLUTES, size, operands)
    elif reduction == ONE_MINUS_DOT:
        loop(ONE_MINUS_DOT, size, operands)
    else:
        loop(LOG_OF_DOT, size, operands)


@inlined
def _accumulate_strip(k: int, totals: Any, operands: Any) -> Any:
    reduction, query, rows, packed, first = operands
    template_values = load(packed, first + k)
    return (
        _accumulate(reduction, totals[0], query[rows[0], k], template_values),
        _accumulate(reduction, totals[1], query[rows[1], k], template_values),
        _accumulate(reduction, totals[2], query[rows[2], k], template_values),
        _accumulate(reduction, totals[3], query[rows[3], k], template_values),
    )


@inlined
def _compute_strip(reduction: int, size: int, operands: Any) -> None:
    query, i, packed, first, stop, out, offset, stride = operands
    last = len(query) - 1
    rows = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
    zero = broadcast(packed, -0.0)  # -0.0 is the additive identity, so LLVM can drop the first addition
    for j in range(first, stop):
        a, b, c, d = fold(_accumulate_strip, size, (zero, zero, zero, zero), (reduction, query, rows, packed, j * size))
        store(out, offset + j, _finalise_distance(reduction, a))
        store(out, offset + j + stride, _finalise_distance(reduction, b))
        store(out, offset + j + 2 * stride, _finalise_distance(reduction, c))
        store(out, offset + j + 3 * stride, _finalise_distance(reduction, d))


@inlined
def fill_strip(
    reduction: int, query: Any, i: int, packed: Any, first: int, stop: int, out: Any, offset: int, stride: int
) -> None:
    """Write the distance from query slice `i + r` to vector j to `out[offset + j + r * stride]`, r < STRIP_HEIGHT.

    Args:
        query: Shape (n_slices, n_values), from `pack_slice`.
        packed: The template vectors: value k of vector j is cell `j * n_values + k`.
        first, stop: The range of j.
    """
    _call_specialised(_compute_strip, reduction, query.shape[1], (query, i, packed, first, stop, out, offset, stride))


@inlined
def _accumulate_lanes(k: int, total: Any, operands: Any) -> Any:
    reduction, slices, packed, first = operands
    return _accumulate(reduction, total, load(slices, k), load(packed, first + k))


@inlined
def _compute_lanes(reduction: int, size: int, operands: Any) -> None:
    slices, packed, count, out, offset = operands
    for j in range(count):
        total = fold(_accumulate_lanes, size, broadcast(packed, -0.0), (reduction, slices, packed, j * size))
        store(out, offset + j, _finalise_distance(reduction, total))


@inlined
def fill_lanes(reduction: int, slices: Any, packed: Any, count: int, out: Any, offset: int) -> None:
    """Run `fill_strip` for one row, with a separate query slice in each lane: `slices` is (n_values, LANES)."""
    _call_specialised(_compute_lanes, reduction, len(slices), (slices, packed, count, out, offset))
