"""numba's pipeline, with a pass that points a function's names at what compiled code can use."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from numba.core import compiler, untyped_passes
from numba.core import ir as numba_ir
from numba.core.compiler_machinery import register_pass
from numba.core.errors import UnsupportedError

from streamlearn.compiler import repairs, substitutes
from streamlearn.compiler.fingerprint import plain_function


@register_pass(mutates_CFG=False, analysis_only=False)
class _BindNames(repairs.Rewrite):
    """Points the names in a function at what compiled code can use."""

    _name = "streamlearn_bind_names"

    def run_pass(self, state: Any) -> bool:
        state.modules = {}
        return super().run_pass(state)

    def visit(self, state: Any, block: Any, assign: Any) -> None:
        modules: dict[str, ModuleType] = state.modules
        source, place, translation = assign.value, assign.loc, state.translation
        if isinstance(source, numba_ir.Global | numba_ir.FreeVar | numba_ir.Const):
            value = source.value
        elif getattr(source, "op", None) == "getattr" and source.value.name in modules:
            value = getattr(modules[source.value.name], source.attr, None)
        else:
            return
        is_authors = state.func_id.modname != substitutes.__name__
        if is_authors and (substitute := substitutes.substitute_for(value)):
            value = substitute
            assign.value = numba_ir.Global(substitute.__name__, substitute, place)
        if value is print:
            raise UnsupportedError("`print` needs Python", loc=place)
        if isinstance(value, ModuleType):
            modules[assign.target.name] = value
        elif translation.widens_tuples and (widened := substitutes.as_floats(value)) is not value:
            assign.value = numba_ir.Global("floats", widened, place)
        elif (function := plain_function(value)) and function not in substitutes.OVERLOADED:
            callee = translation.callable_for(function)
            assign.value = numba_ir.Global(function.__name__, callee, place)
        elif isinstance(source, numba_ir.FreeVar) and (
            reader := translation.reader_for(state.original, source.name)
        ):
            holder = self.hold(block, numba_ir.Global("read", reader, place))
            assign.value = numba_ir.Expr.call(holder, (), (), place)


class PluginPipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(repairs.ReadByteCode, untyped_passes.TranslateByteCode)
        passes.passes = [p for p in passes.passes if p[0] is not untyped_passes.TranslateByteCode]
        passes.add_pass_after(repairs.FoldKeywords, untyped_passes.IRProcessing)
        passes.add_pass_after(repairs.MendNumbers, untyped_passes.InlineClosureLikes)
        passes.add_pass_after(_BindNames, repairs.MendNumbers)
        passes.finalize()
        return [passes]
