"""The functions that a plugin hands over, and which of its lines to name when one fails."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import itertools
import math
import os
import site
import sysconfig
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from streamlearn.errors import Place

# The file name of code that the host writes on a plugin's behalf.
GENERATED = "<streamlearn>"
# The host's code that ends up in machine code.
HOST_FOLDERS = tuple(
    f"{Path(__file__).parents[1] / name}{os.sep}"
    for name in ("compiler", "engine", "spans", "features/loops")
)
# numba has its own versions of these packages' functions, or none.
NUMERIC_PACKAGES = ("numba", "numpy", "scipy")


@dataclass(frozen=True, kw_only=True)
class Role:
    """One of a plugin's functions.

    Parameters
    ----------
    name, function
        As the author knows them, such as `Loss.gradient`.
    origin
        Where the `Loss` or `Mirror` was made.
    samples
        For each argument, some ordinary values.
    strict
        Whether NaN, or infinity from a division by zero, is a fault. If not, the loop copes.
    overflow
        What the compiled function gives where Python's `math` would raise `OverflowError`.
    """

    name: str
    function: Callable[..., Any]
    origin: Place
    samples: tuple[tuple[float, ...], ...] = ()
    strict: bool = False
    overflow: Callable[..., Any] | None = None

    @property
    def code(self) -> Any:
        """The Python code that a call enters, or None."""
        function: Any = self.function
        while isinstance(function, functools.partial):
            function = function.func
        function = getattr(function, "py_func", function)
        entered = function if inspect.isroutine(function) else type(function).__call__
        return getattr(entered, "__code__", None)

    def blame(self, places: Iterable[Place]) -> Place:
        """Pick the innermost of `places`, which run inwards, that is in the author's code."""
        start = [Place(self.code.co_filename, self.code.co_firstlineno)] if self.code else []
        own = ("", _library_of(self.origin.file))
        for place in reversed([*start, *places]):
            is_host = place.file.startswith((*HOST_FOLDERS, GENERATED, "<frozen"))
            if not is_host and _library_of(place.file) in own:
                return place
        return self.origin

    def has_gaps(self) -> bool:
        """Say whether the function fails on some ordinary values, as `log` does."""
        with np.errstate(all="ignore"):
            for arguments in itertools.product(*self.samples) if self.samples else ():
                try:
                    result = self.function(*arguments)
                    if isinstance(result, complex) or (self.strict and math.isnan(result)):
                        return True
                except OverflowError:
                    continue
                except Exception as error:
                    if self.strict or not isinstance(error, ZeroDivisionError):
                        return True
        return False


def shape_of(function: Callable[..., Any]) -> tuple[int, int]:
    """Count the floats that a function takes and gives. A whole-vector step gives 0."""
    results = {float: 1, tuple[float, float]: 2}.get(get_type_hints(function)["return"], 0)
    return function.__code__.co_argcount, results


def is_installed(file: str) -> bool:
    return file.startswith("<frozen") or bool(_library_of(file))


@functools.cache
def _library_of(file: str) -> str:
    """Name the installed package that holds `file`, or give an empty string."""
    # These must be known wherever they are, as on PYTHONPATH, or their source would be compiled.
    for name in NUMERIC_PACKAGES:
        spec = importlib.util.find_spec(name)
        if spec and any(map(Path(file).is_relative_to, spec.submodule_search_locations or ())):
            return name
    for root in (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")):
        if Path(file).is_relative_to(root):
            return Path(file).relative_to(root).parts[0]
    return ""
