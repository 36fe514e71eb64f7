"""Compilation and caching of the Numba kernels."""

import contextlib
import functools
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils, compiler, types
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from recognizer.dtw.lanes import LANES, intrinsic

# Numba's cache key covers only a kernel's own file and the processor. So a kernel's name also includes a checksum
# of all the files that it can call into, and the lane count, which is a compile-time constant.
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
# The C-callable wrapper is unused, and would duplicate all the inlined code.
_JIT_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_CACHE_LINE_BYTES = 64
_OPERATIONS_PER_SIGNAL_CHECK = 1 << 27  # multiply-adds: some tens of milliseconds


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that loads machine code without preparing the compiler.

    Numba's own first registers every implementation that it has, which imports `scipy.linalg` and doubles the start-up
    time. Cached code needs only the runtime. On a cache miss, the compiler does that registration itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It releases the GIL, and tolerates a missing or corrupt cache."""
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:08x}_{LANES}"
    compiled = numba.njit(function, nogil=True, **_JIT_OPTIONS)
    with contextlib.suppress(RuntimeError):  # no directory is writable
        compiled._cache = _KernelCache(function)

    @functools.wraps(function)
    def call_kernel(*args: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*args)
        except OSError:  # the cache cannot be read or saved
            if not compiled.signatures:
                compiled = numba.njit(function, nogil=True, **_JIT_OPTIONS)
        except EOFError, pickle.UnpicklingError:
            compiled.recompile()  # empties the cache
        except SystemError as error:  # Numba wraps a KeyboardInterrupt that arrives while it boxes an array
            cause = error.__cause__
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            raise (cause if isinstance(cause, KeyboardInterrupt) else error) from None
        return compiled(*args)

    return cast("Callable[P, R]", call_kernel)


class _UnoptimisedCompiler(compiler.Compiler):  # type: ignore[misc]
    """Skips LLVM's optimisation of an inlined function, since each kernel optimises its whole body anyway."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.state.targetctx.codegen().create_library(function.__qualname__)
        self.state.library._optimize_final_module = lambda: None
        return super().compile_extra(function)


def inlined[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Inline a function into the kernels that call it. It must not allocate, so it needs no reference counting."""
    return cast(
        "Callable[P, R]",
        register_jitable(forceinline=True, _nrt=False, pipeline_class=_UnoptimisedCompiler, **_JIT_OPTIONS)(function),
    )


def allocating[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a function that allocates callable from kernels."""
    return cast("Callable[P, R]", register_jitable(**_JIT_OPTIONS)(function))


@allocating
def allocate_aligned(size: int, dtype: Any) -> Any:
    """Allocate floats that start on a cache line. A vector that spans two lines takes twice as long to load."""
    memory = np.empty(size + LANES, dtype)
    offset = -np.intp(memory.ctypes.data) % _CACHE_LINE_BYTES // memory.itemsize
    return memory[offset : offset + size]


@allocating
def allocate_vectors(count: int, dtype: Any) -> Any:
    """Allocate an aligned array of shape (count, LANES)."""
    return allocate_aligned(count * LANES, dtype).reshape((count, LANES))


@intrinsic
def _run_signal_handlers(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        python, status = context.get_python_api(builder), ir.IntType(32)
        check_function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(status, []), "PyErr_CheckSignals"
        )
        gil = python.gil_ensure()
        has_raised = builder.icmp_signed("!=", builder.call(check_function, []), status(0))
        python.gil_release(gil)
        with builder.if_then(has_raised, likely=False):
            context.call_conv.return_exc(builder)

    return types.none(), emit


@inlined
def check_signals(operation_count: int) -> int:
    """Run Python's signal handlers once `operation_count` reaches a threshold. Return it, or 0 after a check."""
    if operation_count < _OPERATIONS_PER_SIGNAL_CHECK:
        return operation_count
    _run_signal_handlers()
    return 0
