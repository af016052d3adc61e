"""Compiles the loops over bytes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need not count references.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def helper(function: Function) -> Function:
    """A function that only kernels call."""
    compiled: Any = numba.njit(
        forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS
    )(function)
    # Or numba would compile it again for each constant that an argument starts as.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template(
        tuple(map(types.unliteral, kinds)), named
    )
    return cast(Function, compiled)


def kernel(function: Callable[..., Any], *arguments: Any) -> Any:
    """What `load_kernel` takes. An argument is `int`, or the type of an array's items.

    An array arrives as a bare pointer, which has no length and spends no time on negative indices.
    """
    kinds = (
        types.int64 if item is int else types.CPointer(numba.from_dtype(np.dtype(item)))
        for item in arguments
    )
    # Inlined, it is seen never to raise, and so needs nothing of numba when it runs.
    return numba.cfunc(types.int64(*kinds), forceinline=True, **_OPTIONS)(function)


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start fetching `array[at]` into the processor's cache. It may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data, index = values
        address = builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.int64), generate


def _record_at(_: Any, records: Any, at: Any) -> Any:
    """`records[at]`, uncopied, which numba gives only for an array and not for a pointer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return records.dtype(records, types.int64), generate


record_at: Callable[[Any, Any], Any] = extending.intrinsic(_record_at)
prefetch: Callable[[Any, Any], None] = extending.intrinsic(_prefetch)
