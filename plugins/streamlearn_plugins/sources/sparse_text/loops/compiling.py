"""Compiles the loops over bytes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import extending, types

Function = TypeVar("Function", bound=Callable[..., Any])

# Once all is inlined, kernels are seen never to allocate or raise, and so need nothing of numba
# when they run.
_OPTIONS = {"forceinline": True, "error_model": "numpy"}


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, extending.register_jitable(**_OPTIONS)(function))


def kernel(function: Callable[..., Any], *arguments: Any) -> Any:
    """Make what `load_kernel` takes. An argument is `int`, or the type of an array's items.

    An array arrives as a bare pointer, which has no length and spends no time on negative indices.
    """
    kinds = (
        types.int64 if item is int else types.CPointer(numba.from_dtype(np.dtype(item)))
        for item in arguments
    )
    return numba.cfunc(types.int64(*kinds), **_OPTIONS)(function)
