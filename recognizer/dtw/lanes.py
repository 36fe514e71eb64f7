"""SIMD vectors for Numba, so that a kernel reads like scalar code and computes `LANES` cells in parallel.

Numba's auto-vectoriser cannot keep partial sums in registers across a loop; these operations can. Each accepts
vectors or scalars, and LLVM lowers it to the processor's instruction set.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending
from numba.core import cgutils, config, types

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def _target_has_avx512() -> bool:
    if config.CPU_FEATURES is None:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    return "+avx512f" in config.CPU_FEATURES.split(",")  # NUMBA_CPU_FEATURES names another processor


# A float32 vector fills two AVX-512 or AVX2 registers, or four 128-bit ones.
LANES = 32 if _target_has_avx512() else 16
HALF_LANES = LANES // 2  # of float64, these fill as many registers as `LANES` of float32


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lane_count: int = LANES) -> None:
        self.dtype, self.lane_count = dtype, lane_count
        super().__init__(f"Vector({dtype}, {lane_count})")


@extending.register_model(Vector)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element_type, vector.lane_count))


def _get_cell_type(array: Any) -> Any:
    return Vector(array.dtype) if isinstance(array, types.Array) and array.ndim == 2 else array.dtype


def _emit_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data if isinstance(array, types.Array) else args[0]
    cells = builder.bitcast(data, context.get_value_type(_get_cell_type(array)).as_pointer())
    return builder.gep(cells, [context.cast(builder, args[1], signature.args[1], types.intp)], inbounds=True)


def _emit_cast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Cast a scalar to `target`, broadcasting it if `target` is a vector."""
    if source == target or not isinstance(target, Vector):
        return context.cast(builder, value, source, target)
    vector = context.get_value_type(target)(None)
    vector = builder.insert_element(vector, context.cast(builder, value, source, target.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), target.lane_count)(None))


@intrinsic
def as_half_vectors(_: Any, array: Any) -> Any:
    """Return a pointer whose cells are vectors of `HALF_LANES` elements. The caller must keep `array` alive."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.bitcast(data, context.get_value_type(signature.return_type))

    return types.CPointer(Vector(array.dtype, HALF_LANES))(array), emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read a cell with no bounds check: a vector from an array of shape (n, LANES), or a float from shape (n,)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature, args), align=4)

    return _get_cell_type(array)(array, index), emit


@intrinsic
def load_consecutive(_: Any, array: Any, index: Any) -> Any:
    """Read `LANES` consecutive floats of an array of shape (n,) as a vector, with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        llvm_type = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_emit_address(context, builder, signature, args), llvm_type), align=4)

    return Vector(array.dtype)(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a cell with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cell = _emit_cast(context, builder, args[2], value, _get_cell_type(array))
        builder.store(cell, _emit_address(context, builder, signature, args), align=4)

    return types.none(array, index, value), emit


@intrinsic
def broadcast(_: Any, array: Any, value: Any) -> Any:
    """Return a cell of `array`'s cell type, with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_cast(context, builder, args[1], value, _get_cell_type(array))

    return _get_cell_type(array)(array, value), emit


def _define_operation(build: Callable[..., Any], *operands: Any) -> Any:
    """Type an operation whose result is a vector if any operand is one."""
    result = next((operand for operand in operands if isinstance(operand, Vector)), types.float64)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return build(
            builder, *(_emit_cast(context, builder, *pair, result) for pair in zip(args, operands, strict=True))
        )

    return result(*operands), emit


def _make_llvm_call(name: str) -> Callable[..., Any]:
    def build(builder: Any, *values: Any) -> Any:
        llvm_type = values[0].type
        suffix = (
            f"v{llvm_type.count}{llvm_type.element.intrinsic_name}"
            if isinstance(llvm_type, ir.VectorType)
            else llvm_type.intrinsic_name
        )
        signature = ir.FunctionType(llvm_type, [llvm_type] * len(values))
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), values)

    return build


def _emit_select(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _define_operation(ir.IRBuilder.fadd, a, b)


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    return _define_operation(ir.IRBuilder.fmul, a, b)


@intrinsic
def subtract(_: Any, a: Any, b: Any) -> Any:
    return _define_operation(ir.IRBuilder.fsub, a, b)


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """Return `total + a * b`."""
    return _define_operation(lambda builder, total, a, b: _make_llvm_call("fmuladd")(builder, a, b, total), total, a, b)


@intrinsic
def add_square(_: Any, total: Any, value: Any) -> Any:
    """Return `total + value ** 2`. LLVM may reorder a chain of these, and so vectorise the loop around it."""

    def build(builder: Any, total: Any, value: Any) -> Any:
        return builder.fadd(total, builder.fmul(value, value), flags=["reassoc", "nsz"])

    return _define_operation(build, total, value)


@intrinsic
def select_if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then if a < b else otherwise`."""
    return _define_operation(_emit_select, a, b, then, otherwise)


@intrinsic
def minimum(_: Any, candidate: Any, best: Any) -> Any:
    """Return the minimum, or `best` if `candidate` is NaN: 0 * inf must not make an excluded cell reachable."""
    return _define_operation(lambda builder, a, b: _emit_select(builder, a, b, a, b), candidate, best)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _define_operation(lambda builder, a, b: _emit_select(builder, b, a, a, b), a, b)


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _define_operation(_make_llvm_call("fabs"), a)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _define_operation(_make_llvm_call("sqrt"), a)


@intrinsic
def log(_: Any, a: Any) -> Any:
    return _define_operation(_make_llvm_call("log"), a)


def _make_shuffle(first: int) -> Callable[..., Any]:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), LANES), list(range(first, first + LANES)))
    return lambda builder, low, high: builder.shuffle_vector(low, high, indices)


@intrinsic
def shift_up(_: Any, vector: Any, first: Any) -> Any:
    """Move each value to the next lane, and put `first` in lane 0."""
    return _define_operation(
        lambda builder, vector, first: _make_shuffle(LANES - 1)(builder, first, vector), vector, first
    )


@intrinsic
def shift_down(_: Any, vector: Any, last: Any) -> Any:
    """Move each value to the previous lane, and put `last` in the last lane."""
    return _define_operation(_make_shuffle(1), vector, last)


def _make_loop_metadata(module: Any) -> Any:
    """Make LLVM align a loop to a cache line and not unroll it, which would spill its sums under AVX2."""
    hints = [["llvm.loop.unroll.disable"], ["llvm.loop.align", ir.IntType(32)(64)]]
    nodes = [module.add_metadata(hint) for hint in hints]
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, *nodes)  # LLVM requires a loop's metadata node to refer to itself
    return loop


@intrinsic
def fold(typing: Any, step: Any, count: Any, total: Any, operands: Any) -> Any:
    """Run `total = step(k, total, operands)` for k in `range(count)`, as an innermost loop, and return `total`."""
    call = typing.resolve_function_type(step, (types.intp, total, operands), {})

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        accumulator = cgutils.alloca_once_value(builder, args[2])
        with cgutils.for_range(builder, args[1]) as loop:
            value = context.get_function(step, call)(builder, (loop.index, builder.load(accumulator), args[3]))
            builder.store(value, accumulator)
            latch = builder.block
        latch.terminator.set_metadata("llvm.loop", _make_loop_metadata(builder.module))
        return builder.load(accumulator)

    return total(step, types.intp, total, operands), emit
