"""From a plugin's Python functions to LLVM code, by way of numba.

numba would optimise and assemble every function by itself, and again within each caller. Here it
only translates: the pieces are linked first, and optimised once.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu import FastMathOptions
from numba.core.errors import NumbaError, NumbaWarning, UnsupportedError
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from streamlearn.compiler.binding import PluginPipeline
from streamlearn.compiler.fingerprint import Captured, plain_function
from streamlearn.compiler.refusals import Refusal, refusal_from
from streamlearn.compiler.roles import shape_of

_RESULTS = (types.none, types.float64, types.UniTuple(types.float64, 2))
_TWO_VECTORS_AND_A_RATE = [types.int64, *[types.CPointer(types.float64)] * 2, types.float64]


def translate_plugin(
    functions: Mapping[str, Callable[..., Any]], captured: Captured, table: str
) -> tuple[str, dict[str, Refusal]]:
    """Translate a plugin's functions, which read the floats that they captured from `table`.

    Where `SYMBOL` raises, or gives no finite number while `watch_SYMBOL()` holds, it hands over to
    `python_SYMBOL`. The code is of no use if there are refusals.
    """
    translation, refusals = _Translation(captured, table), {}
    for symbol, function in functions.items():
        count, results = shape_of(function)
        arguments = [types.float64] * count if results else _TWO_VECTORS_AND_A_RATE
        entry = function if results else _over_pointers(function)
        for translation.widens_tuples in (False, True):
            translation.failures.clear()
            try:
                with warnings.catch_warnings(action="ignore", category=NumbaWarning):
                    translation.export(symbol, entry, arguments, _RESULTS[results])
            except Exception as error:
                refusals[symbol] = refusal_from(translation.failures, error)
                if "Tuple(" not in str(error):
                    break
            else:
                refusals.pop(symbol, None)
                break
    return "" if refusals else str(translation.module), refusals


def _over_pointers(function: Callable[..., Any]) -> Callable[..., None]:
    def over_pointers(count: int, first: Any, second: Any, rate: float) -> None:
        result = function(carray(first, count), carray(second, count), rate)
        if len(result) != count:
            raise ValueError
        for position in range(count):
            first[position] = result[position]

    return over_pointers


def _unwrapped(function: FunctionType) -> FunctionType:
    """numba would take a decorated function's signature from the function within."""
    parts = function.__code__, function.__globals__, None, function.__defaults__
    bare = FunctionType(*parts, function.__closure__)
    bare.__kwdefaults__, bare.__module__ = function.__kwdefaults__, function.__module__
    return bare


class _Collector(JITCodeLibrary):
    """Stands where numba expects a library, and keeps the code untouched."""

    def __init__(self, name: str):
        super().__init__(cpu_target.target_context.codegen(), name)
        self.modules = [llvm.parse_assembly(str(self.create_ir_module(name)))]

    def add_ir_module(self, ir_module: Any) -> None:
        self.modules.append(llvm.parse_assembly(cgutils.normalize_ir_text(str(ir_module))))

    def add_linking_library(self, library: Any) -> None:
        if library is not self and library not in self._linking_libraries:
            self._linking_libraries.append(library)

    def linked(self) -> Any:
        """The module, with the parts of numba's own library that it calls."""
        whole, *parts = self.modules
        for part in parts:
            whole.link_in(part)
        for library in self._linking_libraries:
            whole.link_in(library._get_module_for_linking(), preserve=True)
        return whole


class _Translation:
    """One module in the making. Every function that an exported one calls is inlined."""

    def __init__(self, captured: Captured, table: str):
        self._library = _Collector("streamlearn")
        self._slots = captured.slots
        self._table = table
        self._callables: dict[FunctionType, Any] = {}
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._unfinished: set[FunctionType] = set()
        self.failures: list[tuple[FunctionType, Exception]] = []
        self.widens_tuples = False

    @property
    def module(self) -> Any:
        with global_compiler_lock:
            return self._library.linked()

    @global_compiler_lock
    def export(self, symbol: str, function: Any, arguments: list[Any], result: Any) -> None:
        """Define `symbol` with the C calling convention."""
        compiled = self._compile(function, tuple(arguments), result)
        context = cpu_target.target_context
        returned = context.get_value_type(result)
        if isinstance(result, types.UniTuple):
            returned = ir.LiteralStructType([returned.element] * returned.count)
        module = self._library.create_ir_module(symbol)
        signature = ir.FunctionType(
            ir.VoidType() if result == types.none else returned,
            [context.get_value_type(argument) for argument in arguments],
        )
        wrapper = ir.Function(module, signature, symbol)
        wrapper.attributes.add("alwaysinline")
        builder = ir.IRBuilder(wrapper.append_basic_block())
        status, value = context.call_internal_no_propagate(
            builder, compiled.fndesc, compiled.signature, wrapper.args
        )
        numbers = [] if result == types.none else [value]
        if isinstance(result, types.UniTuple):
            numbers = cgutils.unpack_tuple(builder, value)
            value = cgutils.pack_struct(builder, numbers)

        def finish(value: Any) -> None:
            builder.ret(value) if numbers else builder.ret_void()

        watch = ir.Function(module, ir.FunctionType(ir.IntType(1), []), f"watch_{symbol}")
        failed = status.is_error
        for number in numbers:
            difference = builder.fsub(number, number)
            is_odd = builder.fcmp_unordered("uno", difference, difference)
            failed = builder.select(failed, failed, builder.and_(builder.call(watch, []), is_odd))
        with cgutils.if_unlikely(builder, failed):
            in_python = ir.Function(module, signature, f"python_{symbol}")
            finish(builder.call(in_python, wrapper.args))
        finish(value)
        self._library.add_ir_module(module)

    def _compile(self, function: FunctionType, arguments: tuple[Any, ...], result: Any) -> Any:
        key = (function, arguments, result)
        if key not in self._compiled:
            flags = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.nrt = flags.boundscheck = flags.forceinline = True
            flags.error_model = "numpy"
            flags.fastmath = FastMathOptions({"contract"})
            contexts = cpu_target.typing_context, cpu_target.target_context
            pipeline = PluginPipeline(*contexts, self._library, arguments, result, flags, {})
            pipeline.state.translation, pipeline.state.original = self, function
            if function in self._unfinished:
                endless = UnsupportedError(f"`{function.__name__}` calls itself")
                self.failures.append((function, endless))
                raise endless
            self._unfinished.add(function)
            try:
                self._compiled[key] = pipeline.compile_extra(_unwrapped(function))
            except Exception as error:
                self.failures.append((function, error))
                raise
            finally:
                self._unfinished.remove(function)
        return self._compiled[key]

    def callable_for(self, function: FunctionType) -> Any:
        """What compiled code calls in place of a plain function."""
        if function in self._callables:
            return self._callables[function]
        signature = inspect.signature(function, follow_wrapped=False)
        if function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            raise UnsupportedError(f"`{function.__code__.co_name}` takes *args or **kwargs")

        def definition(typing: Any, *positional: Any, **named: Any) -> Any:
            given = signature.bind(*positional, **named).arguments
            arguments = tuple(
                types.unliteral(given[name])
                if name in given
                else self._type(typing, parameter.default)
                for name, parameter in signature.parameters.items()
            )
            if any(isinstance(argument, types.Undefined) for argument in arguments):
                raise NumbaError("The type of an argument is not known yet.")
            compiled = self._compile(function, arguments, None)

            def generate(context: Any, builder: Any, called: Any, values: Any) -> Any:
                return context.call_internal(builder, compiled.fndesc, called, values)

            return compiled.signature, generate

        context = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_ONLY)
        # numba cannot fill in keyword-only arguments.
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [context]
        for parameter in signature.parameters.values():
            follows_default = parameters[-1].default is not parameter.empty
            if follows_default and parameter.default is parameter.empty:
                parameter = parameter.replace(default=0.0)
            parameters.append(parameter.replace(kind=kind))
        definition.__dict__["__signature__"] = signature.replace(parameters=parameters)
        definition.__name__ = function.__name__
        self._callables[function] = intrinsic(definition)
        return self._callables[function]

    def _type(self, typing_context: Any, value: object) -> Any:
        if function := plain_function(value):
            value = self.callable_for(function)
            typing_context.refresh()
        return typing_context.resolve_value_type(value)

    def reader_for(self, function: FunctionType, name: str) -> Any:
        """What reads a captured float at run time, so that changing it needs no compiling."""
        slot = self._slots.get((function, name))
        return None if slot is None else _constant(self._table, slot)


def _constant(symbol: str, index: int) -> Any:
    """Reads one float of a table that never changes while compiled code runs."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        table = builder.module.globals.get(symbol)
        if table is None:
            table = ir.GlobalVariable(builder.module, ir.DoubleType(), symbol)
            table.global_constant = True
        value = builder.load(builder.gep(table, [ir.IntType(64)(index)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    return intrinsic(lambda _: (types.float64(), generate))
