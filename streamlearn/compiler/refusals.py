"""Why a function cannot be compiled, as one short reason and the lines that led there."""

from __future__ import annotations

import dis
import inspect
import os
import re
from types import CodeType, FunctionType

from streamlearn.compiler.fingerprint import with_nested
from streamlearn.errors import Place

# Why a function did not translate, and the lines that led there, from the outside in.
Refusal = tuple[str, list[Place]]

_LONGEST_REASON = 160
_NOISE = re.compile(r"\x1b\[[\d;]*m| at 0x[\da-f]+| from '[^']*'|(?<=')_cell_")
_PLACE = re.compile(r'(?:File "|Raised from )(.+?)(?:", line | \()(\d+)')
_PLAINER = {
    r"reflected list.*variable '(\w+)'": r"`\1` is a list, where numba needs a tuple or an array",
    r"Untyped global name '(\w+)':.*<class '([\w.<>]+)'>": r"numba cannot use `\1`, of type \2",
    r"NameError: name '(\w+)'": r"`\1` is not defined",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'": r"numba lacks `\2.\1`",
    r"Type of variable .* cannot be determined": "numba cannot tell a value's type, as after `:=`",
    r"IMPORT_NAME": "an import must be outside the function",
    r"yield in a closure": "numba needs a list comprehension in place of a generator",
}


class NeedsPythonError(Exception):
    """A function must run in Python, as numba's code for it would behave differently."""

    def __init__(self, reason: str, code: CodeType | None = None, line: int | None = None):
        super().__init__(reason)
        self.places = [Place(code.co_filename, line or code.co_firstlineno)] if code else []


def refuse_constructs(function: FunctionType) -> None:
    """Refuse the constructs that numba would silently get wrong."""
    outer, *nested = codes = with_nested(function.__code__)
    if outer.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise NeedsPythonError(f"`{outer.co_name}` takes *args or **kwargs", outer)
    parameters = {name for code in nested for name in inspect.getargs(code).args}
    for code in codes:
        is_handler = False
        for step in dis.get_instructions(code):
            line = step.positions and step.positions.lineno
            constant = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else None
            # Machine code gives NaN where Python raises, so a handler would never run.
            is_handler |= step.opname == "PUSH_EXC_INFO"
            if is_handler and line:
                raise NeedsPythonError("`try` and `with` need Python", code, line)
            if step.opname == "LOAD_GLOBAL" and step.argval == "print":
                raise NeedsPythonError("`print` needs Python", code, line)
            # A call holds its keywords in a tuple.
            has_keywords = isinstance(constant, tuple) and parameters.intersection(constant)
            if has_keywords or ("FUNCTION" in step.opname and "defaults" in step.argrepr):
                reason = "a helper with default or keyword arguments must be outside the function"
                raise NeedsPythonError(reason, code, line)


def refusal_from(error: Exception, functions: list[FunctionType]) -> Refusal:
    """Explain an error. numba's text names lines from the inside out, by relative paths."""
    if isinstance(error, NeedsPythonError):
        return str(error), error.places
    text = _NOISE.sub("", str(error))
    files = {os.path.abspath(f.__code__.co_filename): f.__code__.co_filename for f in functions}
    named = [(os.path.abspath(file), int(line)) for file, line in _PLACE.findall(text)]
    places = [Place(files[file], line) for file, line in reversed(named) if file in files]
    return _reason(text) or type(error).__name__, places


def _reason(text: str) -> str:
    for pattern, plainer in _PLAINER.items():
        if found := re.search(pattern, text):
            return found.expand(plainer)
    said = [line.strip() for line in text.splitlines() if "mode pipeline" not in line]
    said = [line for line in said if line] or [""]
    reason = " ".join(said[: 2 if said[0].endswith(":") else 1]).partition(". Raised from")[0]
    return reason[:_LONGEST_REASON].rstrip(". ")
