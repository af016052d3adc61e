"""Compiles the loops over bytes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need not count references.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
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
    """Make what `load_kernel` takes. An argument is `int`, or the type of an array's items.

    An array arrives as a bare pointer, which has no length and spends no time on negative indices.
    """
    kinds = (
        types.int64 if item is int else types.CPointer(numba.from_dtype(np.dtype(item)))
        for item in arguments
    )
    # Inlined, it is seen never to raise, and so needs nothing of numba when it runs.
    return numba.cfunc(types.int64(*kinds), forceinline=True, **_OPTIONS)(function)
