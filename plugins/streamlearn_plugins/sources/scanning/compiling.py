"""Compiles the loops over bytes. A cache that is damaged or cannot be written only costs time."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need not count references.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
_OPTIONS = {**OPTIONS, "no_cfunc_wrapper": True}


def helper(function: Function) -> Function:
    """A function that only kernels call."""
    compiled: Any = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    # Or numba would compile it again for each constant that an argument starts as.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template(
        tuple(map(types.unliteral, kinds)), named
    )
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """A function that is compiled or loaded at its first call, for the types of that call.

    An array of numbers, alone or in a named tuple, must be contiguous. It arrives as a bare
    pointer, which has no length and spends no time on negative indices.
    """
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = _compile(function, tuple(map(_type_of, arguments)))
        return compiled(*map(_passed, arguments))

    return cast(Function, call)


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start fetching `array[at]` into the processor's cache. It may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data, index = values
        if isinstance(array, types.Array):
            data = context.make_array(array)(context, builder, data).data
        address = builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.int64), generate


prefetch: Callable[[Any, Any], None] = extending.intrinsic(_prefetch)


class _Pointer(types.CPointer):  # type: ignore[misc]
    pass


def _from_address(kind: _Pointer, address: Any, call: Any) -> Any:
    pointer = call.pyapi.long_as_voidptr(address)
    return extending.NativeValue(call.builder.bitcast(pointer, call.context.get_value_type(kind)))


extending.register_model(_Pointer)(extending.models.PointerModel)
extending.unbox(_Pointer)(_from_address)


def _holds_numbers(argument: Any) -> bool:
    return isinstance(argument, np.ndarray) and argument.dtype.names is None


def _type_of(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return types.BaseTuple.from_types(list(map(_type_of, argument)), type(argument))
    if _holds_numbers(argument):
        return _Pointer(numba.from_dtype(argument.dtype))
    return numba.typeof(argument)


def _passed(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return tuple(map(_passed, argument))
    return argument.ctypes.data if _holds_numbers(argument) else argument


def _compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    # What a damaged cache raises depends on where it is damaged.
    with contextlib.suppress(Exception):
        cached = _with_cache(function)
        try:
            return cached.compile(signature)
        except Exception:
            cached.recompile()  # This empties the cache.
            return cached.compile(signature)
    return numba.njit(**_OPTIONS)(function).compile(signature)


def _with_cache(function: Callable[..., Any]) -> Any:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = usual


@functools.cache
def _cache_folder() -> str:
    """Beside the host's compiled code, as the package's own folder may be read-only.

    It is named after all the files with compiled code, as numba watches only a kernel's own.
    """
    root = os.environ.get("STREAMLEARN_CACHE_DIR") or platformdirs.user_cache_dir("streamlearn")
    texts = (path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("*/*.py")))
    sources = b"".join(text for text in texts if b"numba" in text or b"compiling import" in text)
    folder = Path(root, f"readers-{hashlib.sha256(sources).hexdigest()[:16]}")
    if not os.path.exists(folder):
        logging.getLogger("streamlearn").info(
            "Compiling a reader of text. This happens once, and takes a few seconds."
        )
    os.makedirs(root, mode=0o700, exist_ok=True)
    return str(folder)
