"""From a plugin's Python functions to LLVM code, by way of `numba.cfunc`."""

from __future__ import annotations

import ctypes
import itertools
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types

from streamlearn.compiler.binding import OPTIONS, Binder
from streamlearn.compiler.fingerprint import Captured, Slots
from streamlearn.compiler.interpreter import llvm_signature
from streamlearn.compiler.refusals import NeedsPythonError, Refusal, refusal_from
from streamlearn.compiler.roles import Role, shape_of

_FLOATS = types.CPointer(types.float64)
# Well above rounding, which differs since machine code fuses products with sums.
_TOLERANCE = 1e-6
# The table of arguments has one name in the whole process.
_one_at_a_time = threading.Lock()


def translate_plugin(
    functions: Mapping[str, Any], roles: Mapping[str, Role], captured: Captured, table: str
) -> tuple[str, dict[str, Refusal]]:
    """Translate a plugin's functions, which read the floats that they captured from `table`.

    Where `SYMBOL` raises, or gives no finite number while `watch_SYMBOL()` holds, it hands over to
    `python_SYMBOL`. The code is of no use if there are refusals.
    """
    module, refusals = llvm.parse_assembly(""), {}
    floats = np.array([*captured.floats, 0.0])
    with _one_at_a_time, warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        llvm.add_symbol(table, floats.ctypes.data)
        for symbol, function in functions.items():
            try:
                entry = _compile(function, captured.slots, table)
                if symbol in roles and roles[symbol].samples:
                    _compare(entry, function, roles[symbol].samples)
            except Exception as error:
                refusals[symbol] = refusal_from(error, captured.functions)
            else:
                # numba marks its call to the function `noinline`, so no loop could vectorise it.
                code = entry.inspect_llvm().replace(" noinline ", " alwaysinline ")
                module.link_in(llvm.parse_assembly(code))
                module.link_in(llvm.parse_assembly(_export(symbol, function, entry.native_name)))
    return "" if refusals else str(module), refusals


def _compile(function: Any, slots: Slots, table: str, widens_tuples: bool = False) -> Any:
    """Make a `cfunc` that gives 0 if the function fails, since it cannot pass an exception on."""
    binder = Binder(Captured([function]).names, slots, table, widens_tuples)
    count, results = shape_of(function)
    try:
        bound = binder.bind(function)
        entry = _over_floats(bound, count, results) if results else _over_vectors(bound)
    except Exception as error:
        if widens_tuples or "Tuple(" not in str(error):
            raise
        return _compile(function, slots, table, widens_tuples=True)
    binder.refuse_integer_powers()
    return entry


def _over_floats(function: Callable[..., Any], count: int, results: int) -> Any:
    def entry(arguments: Any, answer: Any) -> bool:
        try:
            answer[0] = function(*arguments[0])
        except Exception:
            return False
        return True

    given = types.UniTuple(types.float64, count)
    result = types.float64 if results == 1 else types.UniTuple(types.float64, results)
    return numba.cfunc(types.int8(types.CPointer(given), types.CPointer(result)), **OPTIONS)(entry)


def _over_vectors(function: Callable[..., Any]) -> Any:
    def entry(arguments: Any, answer: Any) -> bool:
        count, first, second, rate = arguments[0]
        try:
            result = function(numba.carray(first, count), numba.carray(second, count), rate)
        except Exception:
            return False
        if len(result) != count:
            return False
        for position in range(count):
            first[position] = result[position]
        return True

    given = types.Tuple([types.int64, _FLOATS, _FLOATS, types.float64])
    return numba.cfunc(types.int8(types.CPointer(given), _FLOATS), **OPTIONS)(entry)


def _compare(entry: Any, function: Any, samples: tuple[tuple[float, ...], ...]) -> None:
    """Refuse machine code that differs from Python on ordinary values."""
    call = ctypes.CFUNCTYPE(ctypes.c_int8, ctypes.c_void_p, ctypes.c_void_p)(entry.address)
    found = np.empty(shape_of(function)[1])
    for arguments in itertools.product(*samples):
        try:
            with np.errstate(all="ignore"):
                expected = np.array(function(*arguments), dtype=float)
        except Exception:
            continue
        given = np.array(arguments)
        is_defined = np.isfinite(expected).all() and call(given.ctypes.data, found.ctypes.data)
        if is_defined and not np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
            shown = ", ".join(map(repr, arguments))
            raise NeedsPythonError(f"numba's answer for {shown} differs from Python's")


def _export(symbol: str, function: Any, entry: str) -> str:
    """Write the LLVM code of `symbol`, which calls `entry`, and then Python if that fails."""
    returned, arguments = llvm_signature(function)
    given = ", ".join(arguments)
    stores = "\n".join(
        f"%at{n} = getelementptr i64, ptr %arguments, i64 {n}\nstore {argument}, ptr %at{n}"
        for n, argument in enumerate(arguments)
    )
    call_python = f"call {returned} @python_{symbol}({given})"
    if returned == "void":
        done, python = "ret void", f"{call_python}\nret void"
    else:
        done = f"%result = load {returned}, ptr %answer\nret {returned} %result"
        python = f"%again = {call_python}\nret {returned} %again"
    return f"""
        declare i8 @"{entry}"(ptr, ptr)
        declare i1 @watch_{symbol}()
        declare {returned} @python_{symbol}({given})
        define {returned} @{symbol}({given}) alwaysinline {{
            %arguments = alloca [{len(arguments)} x i64]
            %answer = alloca {{double, double}}
            store {{double, double}} zeroinitializer, ptr %answer
            {stores}
            %status = call i8 @"{entry}"(ptr %arguments, ptr %answer) alwaysinline
            %has_raised = icmp eq i8 %status, 0
            br i1 %has_raised, label %python, label %answered
        answered:
            %both = load {{double, double}}, ptr %answer
            %first = extractvalue {{double, double}} %both, 0
            %second = extractvalue {{double, double}} %both, 1
            %first_gap = fsub double %first, %first
            %second_gap = fsub double %second, %second
            %is_odd = fcmp uno double %first_gap, %second_gap
            %is_watched = call i1 @watch_{symbol}()
            %has_failed = and i1 %is_watched, %is_odd
            br i1 %has_failed, label %python, label %done
        done:
            {done}
        python:
            {python}
        }}"""
