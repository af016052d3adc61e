"""Passes for the ordinary Python that numba would otherwise get wrong, often without a word."""

from __future__ import annotations

import dis
import itertools
import operator
from typing import Any

from numba.core import interpreter, ir, untyped_passes
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import UnsupportedError
from numba.core.ir_utils import build_definitions, get_definition, guard

from streamlearn.compiler import substitutes


class _KeepingTemporaries(interpreter.Interpreter):
    def _remove_unused_temporaries(self) -> None:
        """numba takes the value of `(name := ...)` for unused."""


@register_pass(mutates_CFG=True, analysis_only=False)
class ReadByteCode(untyped_passes.TranslateByteCode):
    _name = "streamlearn_read_bytecode"

    def run_pass(self, state: Any) -> bool:
        code = state.func_id.code
        steps = list(dis.get_instructions(code))
        for step in steps:
            # Machine code gives NaN where Python raises, so the handler would never run.
            if step.opname == "PUSH_EXC_INFO":
                lines = (
                    s.positions.lineno for s in steps if s.offset > step.offset and s.positions
                )
                place = ir.Loc(code.co_filename, next(filter(None, lines), code.co_firstlineno))
                raise UnsupportedError("`try` and `with` need Python", loc=place)
        pairs = itertools.pairwise(step.opname for step in steps)
        if not any(first == "COPY" and second.startswith("STORE") for first, second in pairs):
            return bool(super().run_pass(state))
        state.func_ir = _KeepingTemporaries(state.func_id).interpret(state.bc)
        return True


class Rewrite(FunctionPass):
    """Visits each assignment. What `hold` adds to the block comes before it."""

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            body, block.body = block.body, []
            for statement in body:
                if isinstance(statement, ir.Assign):
                    self.visit(state, block, statement)
                block.body.append(statement)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        state.typingctx.refresh()
        return True

    def visit(self, state: Any, block: Any, assign: Any) -> None:
        raise NotImplementedError

    @staticmethod
    def hold(block: Any, value: Any) -> Any:
        variable = block.scope.redefine("$added", value.loc)
        block.body.append(ir.Assign(value, variable, value.loc))
        return variable


@register_pass(mutates_CFG=False, analysis_only=False)
class FoldKeywords(Rewrite):
    """numba drops the keyword arguments of a call to a nested function."""

    _name = "streamlearn_fold_keywords"

    def visit(self, state: Any, block: Any, assign: Any) -> None:
        call = assign.value
        if getattr(call, "op", None) != "call" or not call.kws:
            return
        callee = guard(get_definition, state.func_ir, call.func)
        if getattr(callee, "op", None) != "make_function":
            return
        names, given = callee.code.co_varnames[: callee.code.co_argcount], dict(call.kws)
        arguments = list(call.args)
        for position in range(len(arguments), len(names)):
            if names[position] in given:
                arguments.append(given.pop(names[position]))
            elif isinstance(callee.defaults, ir.Var | tuple):
                arguments.append(self._default(block, callee, position - len(names)))
        if given or len(arguments) != len(names):
            raise UnsupportedError("these keyword arguments need Python", loc=assign.loc)
        assign.value = ir.Expr.call(call.func, arguments, (), assign.loc)

    def _default(self, block: Any, callee: Any, from_end: int) -> Any:
        if isinstance(callee.defaults, tuple):
            return callee.defaults[from_end]
        return self.hold(block, ir.Expr.static_getitem(callee.defaults, from_end, None, callee.loc))


@register_pass(mutates_CFG=False, analysis_only=False)
class MendNumbers(Rewrite):
    """To numba, `2 ** -n` is 0, and `(0, 0.5)` cannot be looped over."""

    _name = "streamlearn_mend_numbers"

    def visit(self, state: Any, block: Any, assign: Any) -> None:
        def constant(variable: Any) -> Any:
            found = guard(get_definition, state.func_ir, variable)
            return found.value if isinstance(found, ir.Const) else None

        source, place = assign.value, assign.loc
        operation = getattr(source, "op", None)
        if operation in ("binop", "inplace_binop") and source.fn in (operator.pow, operator.ipow):
            exponent = constant(source.rhs)
            if exponent is None or exponent < 0:
                power = self.hold(block, ir.Global("power", substitutes.power, place))
                assign.value = ir.Expr.call(power, (source.lhs, source.rhs), (), place)
        elif operation == "build_tuple" and state.translation.widens_tuples:
            items = tuple(map(constant, source.items))
            if (widened := substitutes.as_floats(items)) is not items:
                assign.value = ir.Global("floats", widened, place)
