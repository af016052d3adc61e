"""From plain Python functions to LLVM code, by way of numba.

numba would optimise and assemble every function by itself, and again within each caller. Here it
only translates: the pieces are linked first, and optimised once.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any, get_type_hints

import llvmlite.binding as llvm
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils, compiler, typed_passes, untyped_passes
from numba.core import ir as numba_ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.cpu import FastMathOptions
from numba.core.errors import NumbaError
from numba.core.ir_utils import build_definitions
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from streamlearn.engine.compiler import intrinsics
from streamlearn.engine.compiler.fingerprint import Captured, plain_function
from streamlearn.engine.compiler.types import type_of
from streamlearn.errors import PluginError


def translate_entries(entries: Mapping[str, Callable[..., Any]], lanes: int) -> Any:
    """Translate the engine's entry points, whose annotations give their C signatures."""
    translation = _Translation()
    for symbol, function in entries.items():
        *arguments, result = (type_of(hint, lanes) for hint in get_type_hints(function).values())
        translation.export(symbol, function, arguments, result)
    return translation.module


def translate_plugin(
    functions: Mapping[str, Callable[..., Any]], captured: Captured, table: str
) -> Any:
    """Translate functions of floats, which read the floats that they captured from `table`."""
    translation = _Translation(captured, table)
    for symbol, function in functions.items():
        arguments = [types.float64] * len(inspect.signature(function).parameters)
        returns_pair = get_type_hints(function)["return"] is not float
        result = types.UniTuple(types.float64, 2) if returns_pair else types.float64
        try:
            translation.export(symbol, function, arguments, result)
        except Exception as error:
            raise PluginError(translation.explain(symbol, error)) from error
    return translation.module


class _Collector(JITCodeLibrary):
    """Stands where numba expects a library, and keeps the code untouched."""

    def __init__(self, name: str):
        super().__init__(cpu_target.target_context.codegen(), name)
        self.module = llvm.parse_assembly(str(self.create_ir_module(name)))

    def add_ir_module(self, ir_module: Any) -> None:
        self.module.link_in(llvm.parse_assembly(cgutils.normalize_ir_text(str(ir_module))))

    def add_linking_library(self, library: Any) -> None:
        if library is not self and library not in self._linking_libraries:
            self._linking_libraries.append(library)

    def linked(self) -> Any:
        """The module, with the parts of numba's own library that it calls."""
        for library in self._linking_libraries:
            self.module.link_in(library._get_module_for_linking(), preserve=True)
        return self.module


class _Translation:
    """One module in the making. Every function that an exported one calls is inlined."""

    def __init__(self, captured: Captured | None = None, table: str = ""):
        self._library = _Collector("streamlearn")
        self._slots = captured.slots if captured else {}
        self._table = table
        self._callables: dict[FunctionType, Any] = {}
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._first_failure: tuple[FunctionType, Exception] | None = None

    @property
    def module(self) -> Any:
        with global_compiler_lock:
            return self._library.linked()

    @global_compiler_lock
    def export(self, symbol: str, function: Any, arguments: list[Any], result: Any) -> None:
        """Define `symbol` with the C calling convention. If it raises, it gives NaN."""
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

        def unless_raised(number: Any) -> Any:
            return builder.select(status.is_error, ir.DoubleType()(float("nan")), number)

        if result == types.none:
            builder.ret_void()
        elif isinstance(result, types.UniTuple):
            items = map(unless_raised, cgutils.unpack_tuple(builder, value))
            builder.ret(cgutils.pack_struct(builder, list(items)))
        else:
            builder.ret(unless_raised(value) if result == types.float64 else value)
        self._library.add_ir_module(module)

    def explain(self, symbol: str, error: Exception) -> str:
        """Name the innermost function that failed, and the line."""
        function, error = self._first_failure or (None, error)
        place = getattr(error, "loc", None)
        if isinstance(place, numba_ir.Loc) and place.line > 0:
            where = f"{place.filename}, line {place.line}"
        else:
            code = function.__code__ if function else None
            where = f"{code.co_filename}, line {code.co_firstlineno}" if code else "a plugin"
        lines = [line.strip() for line in str(getattr(error, "msg", error)).splitlines()]
        reason = " ".join([line for line in lines if line and "mode pipeline" not in line][:2])
        return (
            f"Cannot compile the {symbol.replace('_', ' ', 1)} ({where}): {reason} "
            "Plugins may use arithmetic, `if`, loops, `math` and other plain functions."
        )

    def _compile(self, function: FunctionType, arguments: tuple[Any, ...], result: Any) -> Any:
        key = (function, arguments, result)
        if key not in self._compiled:
            flags = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.nrt = False
            flags.error_model = "numpy"
            flags.fastmath = FastMathOptions({"contract"})
            flags.forceinline = not getattr(function, "out_of_line", False)
            contexts = cpu_target.typing_context, cpu_target.target_context
            kind = _PluginPipeline if self._table else _StagePipeline
            pipeline = kind(*contexts, self._library, arguments, result, flags, {})
            pipeline.state.translation = self
            try:
                compiled = pipeline.compile_extra(function)
            except Exception as error:
                self._first_failure = self._first_failure or (function, error)
                raise
            if not flags.forceinline:
                defined = self._library.module.get_function(compiled.fndesc.mangled_name)
                defined.add_function_attribute("noinline")
            self._compiled[key] = compiled
        return self._compiled[key]

    def callable_for(self, function: FunctionType) -> Any:
        """What compiled code calls in place of a plain function."""
        if function in self._callables:
            return self._callables[function]
        signature = inspect.signature(function)

        def definition(_: Any, *positional: Any, **named: Any) -> Any:
            given = signature.bind(*positional, **named).arguments
            arguments = tuple(
                types.unliteral(given[name]) if name in given else typeof(parameter.default)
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
        parameters = [context, *(p.replace(kind=kind) for p in signature.parameters.values())]
        definition.__dict__["__signature__"] = signature.replace(parameters=parameters)
        self._callables[function] = intrinsic(definition)
        return self._callables[function]

    def reader_for(self, function: FunctionType, name: str) -> Any:
        """What reads a captured float at run time, so that changing it needs no compiling."""
        slot = self._slots.get((function, name))
        return None if slot is None else intrinsics.constant(self._table, slot)


@register_pass(mutates_CFG=False, analysis_only=False)
class _BindNames(FunctionPass):
    """Points the names in a function at what compiled code can use."""

    _name = "streamlearn_bind_names"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        modules: dict[str, ModuleType] = {}
        for block in state.func_ir.blocks.values():
            body, block.body = block.body, []
            for statement in body:
                if isinstance(statement, numba_ir.Assign):
                    self._bind(state, block, statement, modules)
                block.body.append(statement)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        state.typingctx.refresh()
        return True

    def _bind(self, state: Any, block: Any, assign: Any, modules: dict[str, ModuleType]) -> None:
        source, place = assign.value, assign.loc
        if isinstance(source, numba_ir.Global | numba_ir.FreeVar):
            value = source.value
        elif getattr(source, "op", None) == "getattr" and source.value.name in modules:
            value = getattr(modules[source.value.name], source.attr, None)
        else:
            return
        if isinstance(value, ModuleType):
            modules[assign.target.name] = value
        elif function := plain_function(value):
            callee = state.translation.callable_for(function)
            assign.value = numba_ir.Global(function.__name__, callee, place)
        elif isinstance(source, numba_ir.FreeVar) and (
            reader := state.translation.reader_for(state.func_id.func, source.name)
        ):
            holder = block.scope.redefine("$reader", place)
            block.body.append(
                numba_ir.Assign(numba_ir.Global("read", reader, place), holder, place)
            )
            assign.value = numba_ir.Expr.call(holder, (), (), place)


class _PluginPipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_BindNames, untyped_passes.InlineClosureLikes)
        passes.finalize()
        return [passes]


class _StagePipeline(compiler.CompilerBase):
    """Stages are plain enough to do without most of numba's passes, which saves seconds."""

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("stage")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            _BindNames,
            typed_passes.NopythonTypeInference,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]
