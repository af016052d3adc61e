"""`functools.partial` as a plain function, which can be hashed and compiled like any other."""

from __future__ import annotations

import functools
import inspect
import weakref
from types import FunctionType
from typing import Any

from streamlearn.compiler.roles import GENERATED

_written: weakref.WeakKeyDictionary[Any, FunctionType | None] = weakref.WeakKeyDictionary()


def as_function(partial: functools.partial[Any]) -> FunctionType | None:
    """Turn a partial into a function with its arguments in a closure, the same each time."""
    if partial not in _written:
        _written[partial] = _write(partial)
    return _written[partial]


def _write(partial: functools.partial[Any]) -> FunctionType | None:
    try:
        parameters = inspect.signature(partial).parameters.values()
    except (TypeError, ValueError):
        return None
    left = [p for p in parameters if p.name not in partial.keywords]
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in left):
        return None
    if not all(map(str.isidentifier, partial.keywords)):
        return None
    bound = {f"_bound{position}": value for position, value in enumerate(partial.args)}
    passed = [*bound, *(f"{p.name}={p.name}" if p.kind is p.KEYWORD_ONLY else p.name for p in left)]
    passed += [f"{name}=_bound_{name}" for name in partial.keywords]
    bound |= {f"_bound_{name}": value for name, value in partial.keywords.items()}
    bare = inspect.Signature([p.replace(default=p.empty, annotation=p.empty) for p in left])
    source = (
        f"def bind(_function, {', '.join(bound)}):\n"
        f"    def partial{bare}: return _function({', '.join(passed)})\n"
        "    return partial"
    )
    names: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, GENERATED, "exec"), names)
    function: FunctionType = names["bind"](partial.func, **bound)
    optional = [p for p in left if p.default is not p.empty]
    function.__defaults__ = tuple(p.default for p in optional if p.kind is not p.KEYWORD_ONLY)
    function.__kwdefaults__ = {p.name: p.default for p in optional if p.kind is p.KEYWORD_ONLY}
    return function
