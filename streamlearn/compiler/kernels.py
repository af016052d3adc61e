"""A plugin's own compiled loop, which is loaded from the cache without importing numba."""

from __future__ import annotations

import functools
import hashlib
import importlib
import importlib.util
import logging
from collections.abc import Callable
from pathlib import Path

from streamlearn.compiler import backend, cache, units


def load_kernel(module: str, name: str, may_compile: bool = True) -> Callable[..., int] | None:
    """Load a loop that numba compiles, in milliseconds once it is cached.

    Parameters
    ----------
    module
        It is imported only to compile the loop, which is done again when any Python file in its
        folder changes.
    name
        A function in it that takes no argument and gives a `numba.cfunc` of 64-bit integers and
        pointers. That must give an integer, and neither allocate nor raise.
    may_compile
        Compiling takes seconds. If that is not worth it, a loop that is not cached gives None.

    Returns
    -------
    The loop. It takes an integer for each integer, and a contiguous array for each pointer.
    """
    if not (may_compile or cache.read(_key(module, name))):
        return None
    return functools.partial(_library(module, name).call, name)


@functools.cache
def _key(module: str, name: str) -> str:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"There is no module {module!r}.")
    sources = b"".join(path.read_bytes() for path in sorted(Path(spec.origin).parent.glob("*.py")))
    return units.cache_key(module, name, hashlib.sha256(sources).hexdigest())


@functools.cache
def _announce(package: str) -> None:
    """Tell of the wait, once for all of a package's loops."""
    logging.getLogger("streamlearn").info(
        "Compiling a reader. This happens once, and takes a few seconds."
    )


@functools.cache
def _library(module: str, name: str) -> units.Library:
    key = _key(module, name)
    if not (code := cache.read(key)):
        _announce(module.rpartition(".")[0])
        with units.collector_paused(), units.jit_enabled():
            made = getattr(importlib.import_module(module), name)()
            code = backend.assemble_one(made.inspect_llvm(), made.native_name, name)
            cache.write(key, code)
    return units.Library(code, (name,), (), None)
