"""Copies of a plugin's functions, whose names point at what numba can compile."""

from __future__ import annotations

import inspect
import io
import itertools
import re
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from streamlearn.compiler import substitutes
from streamlearn.compiler.fingerprint import Slots, globals_read, plain_function
from streamlearn.compiler.refusals import NeedsPythonError, refuse_constructs
from streamlearn.compiler.roles import GENERATED

OPTIONS = {"error_model": "numpy", "boundscheck": True, "fastmath": {"contract"}}
# Only compiled code calls a helper, and its wrappers would take a fifth of the time to compile.
_AS_HELPER = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# The exponent of each `**` and `**=` that gives an integer, as `inspect_types` shows them.
_INTEGER_POWER = re.compile(r"(?:\*\* |ipow>.* rhs=)([^\s,]+).* :: u?int")


class Binder:
    """Wraps a function in `numba.njit`, and so all the helpers that it reaches.

    Of a module, only the attributes in `names` are bound. If it `widens_tuples`, those that mix
    integers with floats become all floats.
    """

    def __init__(self, names: set[str], slots: Slots, table: str, widens_tuples: bool):
        self._names, self._slots, self._table = names, slots, table
        self._widens_tuples = widens_tuples
        self._modules: dict[ModuleType, ModuleType] = {}
        # A function has None while its helpers are bound.
        self._jitted: dict[FunctionType, Any] = {}

    def bind(self, value: Any) -> Any:
        """Give what compiled code uses in place of `value`."""
        if substitute := substitutes.substitute_for(value):
            return substitute
        if function := plain_function(value):
            return self._jit(function)
        if isinstance(value, ModuleType):
            return self._copy_module(value)
        return substitutes.as_floats(value) if self._widens_tuples else value

    def refuse_integer_powers(self) -> None:
        """Refuse a power of integers whose exponent may be negative: to numba, `2 ** -n` is 0."""
        for function, jitted in self._jitted.items():
            jitted.inspect_types(file=(listing := io.StringIO()))
            text = listing.getvalue()
            for exponent in _INTEGER_POWER.findall(text):
                if not re.search(rf" {re.escape(exponent)} = .* :: Literal\[int\]\(\d", text):
                    reason = "this power of integers needs a float for its base, as in `2.0 ** n`"
                    raise NeedsPythonError(reason, function.__code__)

    def _copy_module(self, module: ModuleType) -> ModuleType:
        if module not in self._modules:
            self._modules[module] = copy = ModuleType(module.__name__)
            vars(copy).update(vars(module))
            for name in self._names & vars(module).keys():
                setattr(copy, name, self.bind(vars(module)[name]))
        return self._modules[module]

    def _jit(self, function: FunctionType) -> Any:
        if function not in self._jitted:
            refuse_constructs(function)
            self._jitted[function] = None
            self._jitted[function] = numba.njit(**_AS_HELPER, **OPTIONS)(self._nest(function))
        elif self._jitted[function] is None:
            raise NeedsPythonError(f"`{function.__name__}` calls itself", function.__code__)
        return self._jitted[function]

    def _nest(self, function: FunctionType) -> FunctionType:
        """Nest a function's code in a new function, which first sets what its closure held.

        numba would freeze the floats of a real closure, and each new value would need compiling.
        """
        code, outer = function.__code__, function.__globals__
        names = {name: self.bind(outer[name]) for name in globals_read(code) if name in outer}
        names["__name__"] = __name__
        names.setdefault("pow", substitutes.power)
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        listed = ", ".join(parameters)
        lines = [f"def _outer_({listed}):"]
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if (slot := self._slots.get((function, name))) is None:
                names[f"_cell_{name}"] = self.bind(cell.cell_contents)
                lines.append(f"{name} = _cell_{name}")
            else:
                names[f"_cell_{name}"] = _reader(self._table, slot)
                lines.append(f"{name} = _cell_{name}()")
        lines += [
            f"def _inner_(): return [{', '.join(code.co_freevars)}]",
            f"return _inner_({listed})",
        ]
        exec(compile("\n    ".join(lines), GENERATED, "exec"), names)
        nest: FunctionType = names["_outer_"]
        # numba cannot fill in keyword-only arguments.
        inner = code.replace(
            co_argcount=len(parameters),
            co_kwonlyargcount=0,
            co_consts=tuple(map(self.bind, code.co_consts)),
        )
        constants = (inner if isinstance(c, CodeType) else c for c in nest.__code__.co_consts)
        nest.__code__ = nest.__code__.replace(co_consts=tuple(constants))
        nest.__defaults__ = self._defaults(list(parameters.values()))
        return nest

    def _defaults(self, parameters: list[inspect.Parameter]) -> tuple[Any, ...]:
        """List the defaults from the first on. A keyword-only parameter that lacks one has None."""
        optional = itertools.dropwhile(lambda p: p.default is p.empty, parameters)
        return tuple(None if p.default is p.empty else self.bind(p.default) for p in optional)


def _reader(symbol: str, index: int) -> Any:
    """Make a function that reads one float of a table, which never changes while code runs."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        table = builder.module.globals.get(symbol)
        if table is None:
            table = ir.GlobalVariable(builder.module, ir.DoubleType(), symbol)
            table.global_constant = True
        value = builder.load(builder.gep(table, [ir.IntType(64)(index)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    return intrinsic(lambda _: (numba.float64(), generate))
