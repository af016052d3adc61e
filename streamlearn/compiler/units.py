"""A unit is a module of the engine linked with one plugin, compiled once and then cached."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import hashlib
import importlib
import importlib.metadata
import json
import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from streamlearn.compiler import backend, cache
from streamlearn.compiler.fingerprint import Captured
from streamlearn.compiler.interpreter import CALLBACK, Interpreter, stubs
from streamlearn.compiler.roles import HOST_FOLDERS, Role
from streamlearn.errors import Place

_log = logging.getLogger("streamlearn")

_ARGUMENT_TABLE = "streamlearn_arguments"
# libm's versions take one number at a time; ours, in `elementary`, fill a vector.
_VECTORISED = ("exp", "log", "sinh", "pow")
_LIBM_CALL = re.compile(rf"@(?:llvm\.)?({'|'.join(_VECTORISED)})(?:\.f64)?\(")
# numba marks code that holds an address in this process.
_NOT_PORTABLE = "numba.dynamic.globals"


@dataclass(frozen=True, kw_only=True)
class Unit:
    """The description of what to compile together.

    Parameters
    ----------
    title
        What to call it when telling the user of the wait.
    module, entries, lanes
        The engine's module, the functions in it to export, and the number of lanes.
    functions, conditions
        The plugin's functions and yes-or-no properties, by the symbols that the stages call.
    roles
        For those of `functions` that call one of the author's, that one.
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
    roles: Mapping[str, Role] = field(default_factory=dict)
    shared: tuple[str, ...] = ()
    vectorise: bool = False


class Obstacle(NamedTuple):
    """Why a function cannot be compiled."""

    place: Place
    reason: str


Obstacles = dict[str, Obstacle]


class Library:
    """A unit, loaded into this process with its plugin's arguments.

    One that `calls_python` belongs to one interpreter. The others are shared.
    """

    def __init__(
        self,
        code: bytes,
        exported: tuple[str, ...],
        floats: Any,
        using: Library | None,
        python: Mapping[str, int] | None = None,
    ):
        self._table = (ctypes.c_double * (len(floats) + 1))(*floats)
        self._using = using
        self._called: dict[str, Callable[..., int]] = {}
        self.calls_python = CALLBACK.encode() in code
        self.obstacles: Obstacles = {}
        imports = {_ARGUMENT_TABLE: ctypes.addressof(self._table), **(python or {})}
        imports.update(using.addresses if using else {})
        self._loaded = backend.load(code, imports, exported)
        self.addresses: dict[str, int] = {symbol: self._loaded[symbol] for symbol in exported}

    def function(self, symbol: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        """Make a callable for `symbol`. It keeps the GIL, so only one thread is in a model."""
        function: Any = ctypes.PYFUNCTYPE(result, *arguments)(self.addresses[symbol])
        function.library = self
        return function  # type: ignore[no-any-return]

    def call(self, symbol: str, *arguments: Any) -> int:
        """Call a function that gives an integer, with integers and contiguous arrays."""
        if symbol not in self._called:
            kinds = [ctypes.c_int64] * (len(arguments) + 1)
            self._called[symbol] = ctypes.PYFUNCTYPE(*kinds)(self.addresses[symbol])
        words = [a if isinstance(a, int) else a.ctypes.data for a in arguments]
        return self._called[symbol](*words)


def load(unit: Unit, using: Library | None = None, python: Interpreter | None = None) -> Library:
    """Compile `unit` unless it is cached, and link it to the library that it is `using`.

    `python` runs the functions that cannot be compiled, and must outlive the library.
    """
    functions = unit.functions
    obstacles: Obstacles = {}
    while found := _obstacles(functions, unit.roles, captured := Captured(functions.values())):
        obstacles |= found
        functions = {symbol: f for symbol, f in functions.items() if symbol not in found}
    watched = [s for s, role in unit.roles.items() if s in functions and role.has_gaps()]
    conditions = {**unit.conditions, **{f"watch_{s}": s in watched for s in functions}}
    key = cache_key(unit.module, captured.digest, conditions)
    code = cache.read(key) or _compile(unit, functions, captured, conditions, key)
    parts = code, unit.entries + unit.shared, tuple(captured.floats), using
    if CALLBACK.encode() not in code and not (using and using.calls_python):
        return _link(*parts)
    assert python
    library = Library(*parts, python.serve(unit.functions, unit.roles))
    library.obstacles = obstacles
    return library


@functools.cache
def load_loops(title: str, module: str, entries: tuple[str, ...]) -> Library:
    """Load functions of the host that call no plugin."""
    return load(Unit(title=title, module=module, entries=entries, lanes=1, functions={}))


def obstacles_in(unit: Unit) -> Obstacles:
    """Find the plugin's functions that cannot be compiled, by symbol."""
    return _obstacles(unit.functions, unit.roles, Captured(unit.functions.values()))


_link = functools.lru_cache(maxsize=64)(Library)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection, which would take a fifth of numba's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def jit_enabled() -> Iterator[None]:
    """Override `NUMBA_DISABLE_JIT`, which is for the user's own code. Ours cannot run as Python."""
    from numba import config

    was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
    try:
        yield
    finally:
        config.DISABLE_JIT = was_disabled


def _obstacles(
    functions: Mapping[str, Any], roles: Mapping[str, Role], captured: Captured
) -> Obstacles:
    """Find what cannot be compiled. Refusals are cached, so later runs need not load numba."""
    if cache.read(cache_key("plugin", captured.digest)):
        return {}
    key = cache_key("refusals", captured.outline)
    if not (stored := cache.read(key)):
        if not (refusals := _translate(functions, roles, captured)[1]):
            return {}
        # A numba object that fails cannot be told from the one that mends it.
        cache.write(key, stored := json.dumps(refusals).encode(), not captured.reaches_numba)
    return {
        symbol: Obstacle(roles[symbol].blame(Place(*place) for place in places), reason)
        for symbol, (reason, places) in json.loads(stored).items()
    }


@collector_paused()
def _translate(
    functions: Mapping[str, Any], roles: Mapping[str, Role], captured: Captured
) -> tuple[str, dict[str, Any]]:
    key = cache_key("plugin", captured.digest)
    if (stored := cache.read(key)) or not functions:
        return (stored or b"").decode(), {}
    from streamlearn.compiler import frontend

    with jit_enabled():
        plugin, refusals = frontend.translate_plugin(functions, roles, captured, _ARGUMENT_TABLE)
    if not refusals:
        cache.write(key, plugin.encode(), _is_portable(plugin, captured))
    return plugin, refusals


@collector_paused()
def _compile(
    unit: Unit,
    functions: Mapping[str, Any],
    captured: Captured,
    conditions: Mapping[str, bool],
    key: str,
) -> bytes:
    _log.info("Compiling %s. This happens once, and takes a few seconds.", unit.title)
    plugin, refusals = _translate(functions, unit.roles, captured)
    assert not refusals
    if unit.vectorise:
        plugin = _LIBM_CALL.sub(r"@vector_\1(", plugin)
    answers = "\n".join(
        f"define i1 @{symbol}() alwaysinline {{ ret i1 {int(holds)} }}"
        for symbol, holds in conditions.items()
    )
    names = {s: f"python_{s}" if s in functions else s for s in unit.functions}
    engine = _engine_code(unit.module, unit.entries, unit.lanes, unit.vectorise)
    sources = [engine, plugin, answers, stubs(unit.functions, names)]
    code = backend.assemble(sources, unit.entries + unit.shared)
    cache.write(key, code, _is_portable(plugin, captured))
    return code


def _is_portable(plugin: str, captured: Captured) -> bool:
    return captured.is_portable and _NOT_PORTABLE not in plugin


@functools.cache
def _engine_code(module: str, symbols: tuple[str, ...], lanes: int, vectorise: bool) -> str:
    """Translate an engine module to LLVM code. It names no plugin, so it serves them all."""
    from streamlearn.compiler import elementary, translator

    entries = {name: getattr(importlib.import_module(module), name) for name in symbols}
    if vectorise:
        entries.update({f"vector_{name}": getattr(elementary, name) for name in _VECTORISED})
    return translator.translate(entries, lanes)


def cache_key(*facts: object) -> str:
    """Hash some facts with the host's source, the library versions and the processor."""
    return hashlib.sha256(repr((_toolchain(), facts)).encode()).hexdigest()[:40]


@functools.cache
def _toolchain() -> tuple[str, ...]:
    sources = sorted(path for folder in HOST_FOLDERS for path in Path(folder).rglob("*.py"))
    engine = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    versions = map(importlib.metadata.version, ("numba", "llvmlite"))
    return (engine, sys.version, *versions, *backend.processor())
