"""The way back from machine code to Python.

It is taken for a function that numba cannot compile, and for a compiled one that has failed:
running that again in Python gives the real exception, with its traceback.
"""

from __future__ import annotations

import ctypes
import functools
import math
import traceback
import zlib
from array import array
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.compiler.roles import Role, shape_of
from streamlearn.errors import Place

CALLBACK = "streamlearn_call_python"
_CELLS = "streamlearn_cells"
# The cells hold the function's number, two results, and up to four arguments.
_RESULTS, _ARGUMENTS, _CELL_COUNT = 1, 3, 7
_NAN = "0x7FF8000000000000"
_MATH_OVERFLOW = ("math range error",)


@dataclass(frozen=True)
class PluginFailure:
    """The failure of a plugin's function. `cause` is None if it only gave NaN."""

    description: str
    cause: BaseException | None


class UndefinedError(Exception):
    """A function gave NaN for finite arguments."""


def llvm_signature(function: Callable[..., Any]) -> tuple[str, list[str]]:
    """Give the type of a plugin function's result, and its typed arguments, as LLVM writes them."""
    count, results = shape_of(function)
    kinds = ["double"] * count if results else ["i64", "ptr", "ptr", "double"]
    arguments = [f"{kind} %a{position}" for position, kind in enumerate(kinds)]
    return ("void", "double", "{double, double}")[results], arguments


def stubs(functions: Mapping[str, Callable[..., Any]], names: Mapping[str, str]) -> str:
    """Write LLVM code that defines each of `names` as a call to that function in Python."""

    def cell(position: int) -> str:
        return f"ptr getelementptr (double, ptr @{_CELLS}, i64 {position})"

    lines = [f"@{_CELLS} = external global double", f"declare void @{CALLBACK}()"]
    for symbol, name in names.items():
        _, results = shape_of(functions[symbol])
        returned, arguments = llvm_signature(functions[symbol])
        lines += [
            f"define {returned} @{name}({', '.join(arguments)}) noinline {{",
            f"store i64 {_number(symbol)}, {cell(0)}",
            *(f"store double {_NAN}, {cell(_RESULTS + position)}" for position in range(results)),
            *(f"store {given}, {cell(_ARGUMENTS + at)}" for at, given in enumerate(arguments)),
            f"call void @{CALLBACK}()",
            f"%result = load {returned}, {cell(_RESULTS)}" if results else "",
            f"ret {returned} %result }}" if results else "ret void }",
        ]
    return "\n".join(lines)


class Interpreter:
    """Runs plugins' functions for machine code, one call at a time.

    The first exception is kept in `failure`, and heard by `on_failure`; later calls give NaN.
    Results are added to `tape`, if there is one, or else come from `playback`, if there is one.
    """

    def __init__(self, on_failure: Callable[[], None] = lambda: None):
        self.failure: PluginFailure | None = None
        self.tape: array[float] | None = None
        self.playback: Iterator[float] | None = None
        self._on_failure = on_failure
        self._functions: dict[int, tuple[Callable[..., Any], Role | None, int, int]] = {}
        self._floats = array("d", bytes(8 * _CELL_COUNT))
        self._integers = memoryview(self._floats).cast("B").cast("q")
        self._callback: Any = None

    def serve(
        self, functions: Mapping[str, Callable[..., Any]], roles: Mapping[str, Role]
    ) -> dict[str, int]:
        """Register `functions`, and return the addresses that their stubs need."""
        for symbol, function in functions.items():
            self._functions[_number(symbol)] = function, roles.get(symbol), *shape_of(function)
        if self._callback is None:
            calls = self._calls()
            next(calls)
            self._callback = ctypes.PYFUNCTYPE(None)(functools.partial(next, calls, None))
        callback = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        return {CALLBACK: callback, _CELLS: self._floats.buffer_info()[0]}

    def take_failure(self) -> PluginFailure | None:
        failure, self.failure = self.failure, None
        return failure

    def _calls(self) -> Generator[None]:
        """Answer one call each time it resumes. A generator resumes inside its `try`.

        So it catches every Ctrl-C, whereas a function could meet one before reaching its `try`.
        """
        while True:
            try:
                while True:
                    yield
                    if self.failure is None:
                        self._answer(*self._functions[self._integers[0]])
            except GeneratorExit:
                return
            except BaseException as error:
                role = self._functions[self._integers[0]][1]
                self.failure = self.failure or describe(role, error)
                self._on_failure()

    def _answer(self, function: Callable[..., Any], role: Any, count: int, results: int) -> None:
        floats = self._floats
        if not results:
            self._answer_with_vector(function)
        elif self.playback is not None:
            for position in range(results):
                floats[_RESULTS + position] = next(self.playback)
        else:
            result = evaluate(function, role, floats[_ARGUMENTS : _ARGUMENTS + count])
            if results == 1:
                floats[_RESULTS] = result
            else:
                floats[_RESULTS], floats[_RESULTS + 1] = result
            if self.tape is not None:
                self.tape += floats[_RESULTS : _RESULTS + results]

    def _answer_with_vector(self, function: Callable[..., Any]) -> None:
        count, *addresses = self._integers[_ARGUMENTS : _ARGUMENTS + 3]
        vector = ctypes.c_double * count
        weights, gradient = (np.asarray(vector.from_address(at)) for at in addresses)
        if self.playback is not None:
            weights[:] = np.fromiter(self.playback, float, count)
            return
        with np.errstate(all="ignore"):
            result = function(weights, gradient, self._floats[_ARGUMENTS + 3])
        if np.shape(result) != (count,):
            given = "None" if result is None else f"the shape {np.shape(result)}"
            raise ValueError(f"it must return a vector of {count} weights, not {given}")
        weights[:] = result
        if self.tape is not None:
            self.tape.frombytes(weights.tobytes())


def evaluate(function: Callable[..., Any], role: Role | None, arguments: Sequence[float]) -> Any:
    """Call a function of floats. Where machine code would give a usable answer, so does this."""
    try:
        try:
            result = function(*arguments)
        except (ZeroDivisionError, OverflowError) as error:
            result = _as_machine_code_would(function, role, arguments, error)
        if role and role.strict and math.isnan(_first(result)):
            raise UndefinedError(f"gave NaN for {', '.join(map(repr, arguments))}")
    except Exception:
        if all(map(math.isfinite, arguments)):
            raise
        # Whatever took the arguments out of range is at fault, and the loop will say so.
        return math.nan if shape_of(function)[1] == 1 else (math.nan, math.nan)
    return result


def describe(role: Role | None, error: BaseException) -> PluginFailure:
    """Describe a plugin's exception, naming its function and the author's line."""
    frames = traceback.walk_tb(error.__traceback__)
    places = [Place(frame.f_code.co_filename, line) for frame, line in frames]
    name, place = (role.name, role.blame(places)) if role else ("A plugin", places[-1])
    if isinstance(error, UndefinedError):
        return PluginFailure(f"{name} ({place}) {error}", None)
    message = f": {error}" if str(error) else ""
    return PluginFailure(f"{name} ({place}) raised {type(error).__name__}{message}", error)


def _as_machine_code_would(
    function: Callable[..., Any], role: Role | None, arguments: Sequence[float], error: Exception
) -> Any:
    """Retry a call with NumPy's floats, which overflow and divide by zero without raising."""
    try:
        with np.errstate(all="ignore"):
            result = function(*map(np.float64, arguments))
    except OverflowError as again:
        if role and role.overflow and again.args == _MATH_OVERFLOW:
            return role.overflow(*arguments)
        raise error from None
    except ZeroDivisionError:
        raise error from None
    is_division = isinstance(error, ZeroDivisionError)
    if role and role.strict and is_division and not math.isfinite(_first(result)):
        raise error
    return result


def _first(result: Any) -> Any:
    return result[0] if type(result) is tuple else result


def _number(symbol: str) -> int:
    return zlib.crc32(symbol.encode())
