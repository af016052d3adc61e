"""From the source of the engine's stages to LLVM code.

Stages use a small part of Python: numbers, records and columns, `if`, `while`, `for` over a range,
and calls by position. Plugins may use far more, and go through numba, which is seconds slower.
"""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import tokenize
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, get_type_hints

from llvmlite import ir

from streamlearn.compiler import arithmetic, values
from streamlearn.compiler.flow import Junction, LoopTop, Variables
from streamlearn.compiler.values import BIT, DOUBLE, I64, Intrinsic, RecordAt

_CONSTANTS = {bool: BIT, int: I64, float: DOUBLE}
# No variable can have this name.
_RESULT = "return"
_annotations = functools.cache(get_type_hints)


def translate(entries: Mapping[str, Callable[..., Any]], lanes: int) -> str:
    """Define each symbol as a function of C, whose signature is given by its annotations."""
    module = _Module(lanes)
    for symbol, function in entries.items():
        *kinds, _ = (values.kind_for(hint, lanes) for hint in _annotations(function).values())
        module.define(symbol, function, kinds).attributes.add("alwaysinline")
    return str(module.code)


class _Module:
    def __init__(self, lanes: int):
        self.code, self._lanes = ir.Module(), lanes
        self._out_of_line: dict[tuple[Any, ...], Any] = {}

    def define(self, symbol: str, function: Any, kinds: list[Any]) -> Any:
        result = self._result_of(function)
        signature = ir.FunctionType(values.held_as(result), map(values.held_as, kinds))
        defined = self.code.globals.get(symbol) or ir.Function(self.code, signature, symbol)
        defined.attributes.add("nounwind")
        builder = ir.IRBuilder(defined.append_basic_block())
        value = _Call(self, builder, function, *map(values.described, kinds, defined.args)).run()
        if value is None:
            builder.ret_void()
        else:
            builder.ret(values.bare(values.convert(builder, value, result)))
        return defined

    def call(self, builder: Any, function: Any, arguments: list[Any]) -> Any:
        if isinstance(function, Intrinsic):
            return function.emit(builder, *arguments)
        if not isinstance(function, FunctionType):
            return arithmetic.FUNCTIONS[function](builder, *arguments)
        if not getattr(function, "out_of_line", False):
            return _Call(self, builder, function, *arguments).run()
        kinds = list(map(values.kind_of, arguments))
        if (key := (function, *kinds)) not in self._out_of_line:
            symbol = self.code.get_unique_name(f"{function.__module__}.{function.__name__}")
            self._out_of_line[key] = self.define(symbol, function, kinds)
            # Callers are then laid out for the paths that do not call it.
            for attribute in ("noinline", "cold"):
                self._out_of_line[key].attributes.add(attribute)
        value = builder.call(self._out_of_line[key], list(map(values.bare, arguments)))
        return values.described(self._result_of(function), value)

    def _result_of(self, function: Any) -> Any:
        return values.kind_for(_annotations(function)["return"], self._lanes)


class _Call:
    """Emits one function's body at the builder's position."""

    def __init__(self, module: _Module, builder: Any, function: Any, *arguments: Any):
        self._module, self._builder, self._function = module, builder, function
        code = function.__code__
        self._source = _definitions(code.co_filename)[code.co_firstlineno]
        self._variables: Variables = dict(
            zip(code.co_varnames[: code.co_argcount], arguments, strict=True)
        )
        self._returns = Junction(builder)
        # For each loop that is open: where `continue` goes, and where `break` does.
        self._loops: list[tuple[LoopTop, Junction]] = []

    def run(self) -> Any:
        self._run(self._source.body)
        self._returns.jump({_RESULT: None})
        return self._returns.enter()[_RESULT]

    def _run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            try:
                self._execute(statement)
            except Exception as error:
                error.add_note(f"in {self._function.__code__.co_filename}:{statement.lineno}")
                raise

    def _execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(value):
                self._value(value)
            case ast.Assign(targets, value):
                assigned = self._value(value)
                for target in targets:
                    self._assign(target, assigned)
            case ast.AugAssign(target, operator, value):
                self._assign(target, self._value(ast.BinOp(target, operator, value)))
            case ast.Return(value):
                self._returns.jump({_RESULT: value and self._value(value)})
            case ast.If(test, body, orelse):
                self._choose(self._truth(test), lambda: self._run(body), lambda: self._run(orelse))
            case ast.While(test, body, []):
                self._loop(statement, lambda: self._truth(test), lambda: self._run(body))
            case ast.For(_, ast.Call(ast.Name("range"), bounds), _, []):
                self._count(statement, [self._value(bound) for bound in bounds])
            case ast.Continue() | ast.Break():
                top, after = self._loops[-1]
                (after if isinstance(statement, ast.Break) else top).jump(self._variables)
            case _:
                raise NotImplementedError(f"a stage cannot use `{ast.unparse(statement)}`")

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self._variables[name] = value
            case ast.Tuple(parts):
                for part, item in zip(parts, value, strict=True):
                    self._assign(part, item)
            case ast.Attribute(record, name):
                values.set_field(self._builder, self._value(record), name, value)
            case ast.Subscript(column, index):
                values.set_item(self._builder, self._value(column), self._value(index), value)
            case _:
                raise NotImplementedError(f"a stage cannot set `{ast.unparse(target)}`")

    def _value(self, expression: ast.expr) -> Any:
        builder, value_of = self._builder, self._value
        match expression:
            case ast.Name(name):
                return self._variables[name] if name in self._variables else self._outer(name)
            case ast.Attribute(owner, name):
                if isinstance(found := value_of(owner), RecordAt):
                    return values.get_field(builder, found, name)
                return _constant(getattr(found, name))
            case ast.Constant(constant):
                return _constant(constant)
            case ast.Call(function, arguments, []):
                return self._module.call(builder, value_of(function), [*map(value_of, arguments)])
            case ast.BinOp(left, operator, right):
                return arithmetic.binary(builder, type(operator), value_of(left), value_of(right))
            case ast.Subscript(owner, index):
                if isinstance(found := value_of(owner), tuple):
                    return found[ast.literal_eval(index)]
                return values.get_item(builder, found, value_of(index))
            case ast.Tuple(parts):
                return tuple(map(value_of, parts))
            case ast.Compare(left, operators, rights):
                return self._compare(value_of(left), operators, rights)
            case ast.UnaryOp(ast.USub(), operand):
                return arithmetic.negative(builder, value_of(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return builder.not_(self._truth(operand))
            case ast.IfExp(test, yes, no):
                return self._choose(self._truth(test), lambda: value_of(yes), lambda: value_of(no))
            case ast.BoolOp(operator, [first, *rest]):
                if not rest:
                    return value_of(first)
                value = value_of(first)
                ways = [lambda: value_of(ast.BoolOp(operator, rest)), lambda: value]
                if isinstance(operator, ast.Or):
                    ways.reverse()
                return self._choose(arithmetic.truth(builder, value), *ways)
        raise NotImplementedError(f"a stage cannot use `{ast.unparse(expression)}`")

    def _outer(self, name: str) -> Any:
        function, code = self._function, self._function.__code__
        if name in code.co_varnames:
            raise UnboundLocalError(f"`{name}` is not set on every path")
        if name in code.co_freevars:
            return _constant(inspect.getclosurevars(function).nonlocals[name])
        return _constant(
            (function.__globals__ if name in function.__globals__ else vars(builtins))[name]
        )

    def _truth(self, test: ast.expr) -> Any:
        if isinstance(test, ast.BoolOp):
            # Otherwise a bit and a float would meet as floats.
            test = ast.BoolOp(test.op, [ast.Call(ast.Name("bool"), [v], []) for v in test.values])
        return arithmetic.truth(self._builder, self._value(test))

    def _compare(self, left: Any, operators: list[ast.cmpop], rights: list[ast.expr]) -> Any:
        right, symbol = self._value(rights[0]), arithmetic.COMPARISONS[type(operators[0])]
        holds = arithmetic.compare(self._builder, symbol, left, right)
        if len(rights) == 1:
            return holds
        return self._choose(
            holds, lambda: self._compare(right, operators[1:], rights[1:]), lambda: holds
        )

    def _choose(self, condition: Any, *ways: Callable[[], Any]) -> Any:
        """Emit an `if` whose two branches are `ways`, and give the value of the one taken."""
        if isinstance(condition, ir.Constant):
            return ways[0]() if condition.constant else ways[1]()
        builder, before, after = self._builder, self._variables, Junction(self._builder)
        blocks = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(condition, *blocks)
        for block, way in zip(blocks, ways, strict=True):
            builder.position_at_end(block)
            self._variables = dict(before)
            value = way()
            after.jump({**self._variables, _RESULT: value})
        self._variables = after.enter()
        return self._variables.pop(_RESULT, None)

    def _loop(self, loop: ast.stmt, test: Callable[[], Any], turn: Callable[[], None]) -> None:
        names = (node for node in ast.walk(loop) if isinstance(node, ast.Name))
        changed = {name.id for name in names if isinstance(name.ctx, ast.Store)} | {_counter(loop)}
        top, after = LoopTop(self._builder, self._variables, changed), Junction(self._builder)
        self._variables |= top.carried
        self._loops.append((top, after))
        self._choose(test(), turn, lambda: after.jump(self._variables))
        top.jump(self._variables)
        self._loops.pop()
        self._variables = after.enter()

    def _count(self, loop: ast.For, bounds: list[Any]) -> None:
        builder, counter = self._builder, _counter(loop)
        bounds = [values.convert(builder, bound, I64) for bound in bounds]
        if len(bounds) == 1:
            bounds.insert(0, I64(0))
        start, stop, step, *_ = *bounds, I64(1)
        self._variables[counter] = start

        def test() -> Any:
            at = self._variables[counter]
            sides = [("<", at, stop), (">", at, stop)]
            is_rising = arithmetic.compare(builder, ">", step, I64(0))
            return builder.select(is_rising, *(arithmetic.compare(builder, *s) for s in sides))

        def turn() -> None:
            at = self._variables[counter]
            self._assign(loop.target, at)
            self._variables[counter] = arithmetic.binary(builder, ast.Add, at, step)
            self._run(loop.body)

        self._loop(loop, test, turn)


def _counter(loop: ast.stmt) -> str:
    return f"turn of line {loop.lineno}"


def _constant(value: Any) -> Any:
    """Convert a number to an LLVM constant. Functions and modules stay as they are."""
    return _CONSTANTS[type(value)](value) if type(value) in _CONSTANTS else value


@functools.cache
def _definitions(file: str) -> dict[int, ast.FunctionDef]:
    """Parse a file's functions, by their first lines, counting any decorator."""
    with tokenize.open(file) as source:
        nodes = ast.walk(ast.parse(source.read()))
    found = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    return {min([f.lineno, *(mark.lineno for mark in f.decorator_list)]): f for f in found}
