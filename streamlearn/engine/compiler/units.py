"""A unit is a module of the engine linked with one plugin, compiled once and then cached."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import hashlib
import importlib
import importlib.metadata
import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamlearn.engine.compiler import backend, cache
from streamlearn.engine.compiler.fingerprint import Captured

_log = logging.getLogger("streamlearn")

_ARGUMENT_TABLE = "streamlearn_arguments"
# libm's versions take one number at a time; ours, in `stages.elementary`, fill a vector.
_VECTORISED = ("exp", "log", "sinh")
_LIBM_CALL = re.compile(rf"@(?:llvm\.)?({'|'.join(_VECTORISED)})(?:\.f64)?\(")
# numba marks code that holds an address in this process.
_NOT_PORTABLE = "numba.dynamic.globals"


@dataclass(frozen=True, kw_only=True)
class Unit:
    """What to compile.

    Parameters
    ----------
    title
        What to call it when telling the user of the wait.
    module, entries, lanes
        The engine's module, the functions in it to export, and the number of lanes.
    functions, conditions
        The plugin's functions and yes-or-no properties, by the symbols that the stages call.
    shared
        Those of `functions` that other units call.
    vectorise
        Whether to replace libm's commonest functions with ones that vectorise.
    """

    title: str
    module: str
    entries: tuple[str, ...]
    lanes: int
    functions: Mapping[str, Callable[..., Any]]
    conditions: Mapping[str, bool] = field(default_factory=dict)
    shared: tuple[str, ...] = ()
    vectorise: bool = False


class Library:
    """A unit, loaded into this process with its plugin's arguments."""

    def __init__(self, code: bytes, exported: tuple[str, ...], floats: Any, using: Library | None):
        self._table = (ctypes.c_double * (len(floats) + 1))(*floats)
        self._using = using
        imports = {_ARGUMENT_TABLE: ctypes.addressof(self._table)}
        imports.update(using.addresses if using else {})
        self._loaded = backend.load(code, imports, exported)
        self.addresses: dict[str, int] = {symbol: self._loaded[symbol] for symbol in exported}

    def function(self, symbol: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        """A callable for `symbol`. It keeps the GIL, so no two threads are ever in one model."""
        function: Any = ctypes.PYFUNCTYPE(result, *arguments)(self.addresses[symbol])
        function.library = self
        return function  # type: ignore[no-any-return]


def load(unit: Unit, using: Library | None = None) -> Library:
    """Compile `unit` unless it is cached, and link it to the library that it is `using`."""
    captured = Captured(unit.functions.values())
    key = _key(unit.module, captured.digest, unit.conditions)
    code = cache.read(key) or _compile(unit, captured, key)
    return _link(code, unit.entries + unit.shared, tuple(captured.floats), using)


_link = functools.lru_cache(maxsize=64)(Library)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """numba makes millions of objects, and looking them over took a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def _compile(unit: Unit, captured: Captured, key: str) -> bytes:
    _log.info("Compiling %s. This happens once, and takes a few seconds.", unit.title)
    from streamlearn.engine.compiler import frontend

    plugin = str(frontend.translate_plugin(unit.functions, captured, _ARGUMENT_TABLE))
    if unit.vectorise:
        plugin = _LIBM_CALL.sub(r"@vector_\1(", plugin)
    conditions = "\n".join(
        f"define i1 @{symbol}() alwaysinline {{ ret i1 {int(holds)} }}"
        for symbol, holds in unit.conditions.items()
    )
    code = backend.assemble(_engine_code(unit), [plugin, conditions], unit.entries + unit.shared)
    cache.write(key, code, to_disk=captured.is_portable and _NOT_PORTABLE not in plugin)
    return code


def _engine_code(unit: Unit) -> bytes:
    """The engine's half names no plugin, so it is translated once for all of them."""
    from streamlearn.engine.compiler import frontend
    from streamlearn.engine.stages import elementary

    key = _key(unit.module)
    if bitcode := cache.read(key):
        return bitcode
    module = importlib.import_module(unit.module)
    entries = {name: getattr(module, name) for name in unit.entries}
    if unit.vectorise:
        entries.update({f"vector_{name}": getattr(elementary, name) for name in _VECTORISED})
    bitcode = backend.simplify(frontend.translate_entries(entries, unit.lanes), entries)
    cache.write(key, bitcode)
    return bitcode


def _key(*facts: object) -> str:
    return hashlib.sha256(repr((_toolchain(), facts)).encode()).hexdigest()[:40]


@functools.cache
def _toolchain() -> tuple[str, ...]:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    engine = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    versions = map(importlib.metadata.version, ("numba", "llvmlite"))
    return (engine, sys.version, *versions, *backend.processor())
