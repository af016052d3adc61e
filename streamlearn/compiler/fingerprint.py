"""What a plugin's compiled code depends on, so that a cached copy is never stale."""

from __future__ import annotations

import dis
import enum
import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from types import CellType, CodeType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np

from streamlearn.compiler import partials
from streamlearn.compiler.roles import NUMERIC_PACKAGES, is_installed

# Their source is of no use to numba.
_LIBRARIES = frozenset({*NUMERIC_PACKAGES, *sys.stdlib_module_names})
_PLAIN_DATA = (int, float, complex, str, bytes, frozenset, enum.Enum, NoneType)
_THIS_PROCESS = os.urandom(16)
# Kept alive, so that no other object takes the same id.
_opaque: dict[int, object] = {}

# Where each float of a closure is in the table of arguments, by function and name.
Slots = dict[tuple[FunctionType, str], int]


def plain_function(value: object) -> FunctionType | None:
    """Unwrap a user's function, partial or `numba.njit` function. Give None for all else."""
    if type(value) is functools.partial:
        return partials.as_function(value)
    if str(type(value).__module__).startswith("numba."):
        value = getattr(value, "py_func", None)
    if isinstance(value, FunctionType) and _package(value.__module__) in _LIBRARIES:
        # A user's module may share its name with one of Python's, as `code.py` does.
        return None if is_installed(value.__code__.co_filename) else value
    return value if isinstance(value, FunctionType) else None


class Captured:
    """All that some functions reach: their code, helpers, constants and closures.

    Floats in closures are a plugin's arguments. They are listed in `floats`, to be read at run
    time, and left out of `digest`, so that `pinball:0.9` reuses the code of `pinball:0.1`.
    If they reach an object that cannot be seen into, the digest holds in this process only.
    `outline` has only the type of such an object, and adds where each line is: it is all that a
    failure to compile depends on.
    """

    def __init__(self, functions: Iterable[Callable[..., Any]]):
        self.functions: list[FunctionType] = []
        self.floats: list[float] = []
        self.slots: Slots = {}
        self._visited: dict[object, int] = {}
        self._modules: list[ModuleType] = []
        self.names: set[str] = set()
        self.is_portable = True
        self.reaches_numba = False
        self._hash = hashlib.sha256()
        self._identities: list[int] = []
        self._places: list[object] = []
        for function in functions:
            self._add(function)
        self._add_attributes()
        self.outline = (self._hash.hexdigest(), *self._places)
        if not self.is_portable:
            self._note(_THIS_PROCESS, self._identities)
        self.digest = self._hash.hexdigest()

    def _note(self, *facts: object) -> None:
        self._hash.update(repr(facts).encode(errors="backslashreplace"))

    def _add(self, value: Any) -> None:
        if function := plain_function(value):
            if self._is_new(function):
                self._add_function(function)
        elif isinstance(value, ModuleType):
            self._note(value.__name__)
            if self._is_new(value):
                self._modules.append(value)
        elif isinstance(value, np.ndarray):
            self._note(value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, tuple):
            self._note(type(value).__name__, getattr(value, "_fields", len(value)))
            for item in value:
                self._add(item)
        elif isinstance(value, enum.EnumType):
            self._note(dict(value.__members__))
        elif isinstance(value, np.generic):
            self._note(value.dtype, value.tobytes())
        elif isinstance(value, _PLAIN_DATA):
            self._note(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
        elif callable(value) and _package(type(value).__module__) in ("builtins", "numpy"):
            self._note(
                *(getattr(value, fact, None) for fact in ("__module__", "__name__", "_fields"))
            )
        else:
            self.is_portable = False
            self.reaches_numba |= _package(type(value).__module__) == "numba"
            self._note(type(value).__module__, type(value).__qualname__)
            self._identities.append(id(_opaque.setdefault(id(value), value)))

    def _add_attributes(self) -> None:
        """Hash every attribute of a reached module whose name any of the code uses."""
        added: set[tuple[ModuleType, str]] = set()
        while pending := [
            (module, name)
            for module in self._modules
            for name in sorted(self.names & vars(module).keys())
            if (module, name) not in added
        ]:
            added.update(pending)
            for module, name in pending:
                self._note(name)
                self._add(vars(module)[name])

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._visited
        self._note(self._visited.setdefault(key, len(self._visited)))
        return is_new

    def _add_function(self, function: FunctionType) -> None:
        self.functions.append(function)
        codes = with_nested(function.__code__)
        self.names.update(name for code in codes for name in code.co_names)
        for code in codes:
            self._note(code.co_code, code.co_names, code.co_varnames, code.co_argcount)
            self._note(code.co_exceptiontable)
            self._places.append((code.co_filename, code.co_firstlineno, code.co_linetable))
            self._add(tuple(c for c in code.co_consts if not isinstance(c, CodeType)))
        for name in globals_read(function.__code__):
            self._add(function.__globals__.get(name))
        self._add((function.__defaults__, *(function.__kwdefaults__ or {}).items()))
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            if _is_empty(cell):
                self._note("unbound")
            elif isinstance(cell.cell_contents, float):
                self._note("read at run time")
                self.slots[function, name] = len(self.floats)
                self.floats.append(cell.cell_contents)
            else:
                self._add(cell.cell_contents)


@functools.lru_cache(maxsize=1024)
def globals_read(code: CodeType) -> tuple[str, ...]:
    """List the global names that some code reads, or the code within it."""
    steps = (step for part in with_nested(code) for step in dis.get_instructions(part))
    return tuple(step.argval for step in steps if step.opname == "LOAD_GLOBAL")


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_empty(cell: CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return True
    return False


def with_nested(code: CodeType) -> list[CodeType]:
    """List some code, and then that of the functions within it."""
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [code, *(part for inner in nested for part in with_nested(inner))]
