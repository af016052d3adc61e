"""numba's errors, as one short reason and the lines that led there."""

from __future__ import annotations

import re
from types import FunctionType

from streamlearn.errors import Place

# Why a function did not translate, and the lines that led there, from the outside in.
Refusal = tuple[str, list[Place]]

_LONGEST_REASON = 160
_NOISE = re.compile(r"\x1b\[[\d;]*m| at 0x[\da-f]+| from '[^']*'")
_PLAINER = {
    r"reflected list.*variable '(\w+)'": r"`\1` is a list, where numba needs a tuple or an array",
    r"Untyped global name '(\w+)':.*<class '([\w.<>]+)'>": r"numba cannot use `\1`, of type \2",
    r"NameError: name '(\w+)'": r"`\1` is not defined",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'": r"numba lacks `\2.\1`",
    r"IMPORT_NAME": "an import must be outside the function",
    r"yield in a closure": "numba needs a list comprehension in place of a generator",
}


def refusal_from(failures: list[tuple[FunctionType, Exception]], outermost: Exception) -> Refusal:
    """`failures` run from the inside out. numba repeats each in its callers, and tries twice."""
    places: dict[FunctionType, Place] = {}
    for function, error in failures:
        places.setdefault(function, _place(function, error))
    return _reason(failures[0][1] if failures else outermost), list(places.values())[::-1]


def _place(function: FunctionType, error: Exception) -> Place:
    code, at = function.__code__, getattr(error, "loc", None)
    if at is not None and at.filename == code.co_filename and at.line > 0:
        return Place(code.co_filename, at.line)
    # Some errors give the line only in their text.
    found = re.search(r"(?:line |:)(\d+)\b", str(error))
    is_own = found and int(found[1]) in {line for _, _, line in code.co_lines()}
    return Place(code.co_filename, int(found[1]) if found and is_own else code.co_firstlineno)


def _reason(error: Exception) -> str:
    text = _NOISE.sub("", str(error))
    for pattern, plainer in _PLAINER.items():
        if found := re.search(pattern, text):
            return found.expand(plainer)
    said = [line.strip() for line in text.splitlines() if "mode pipeline" not in line]
    said = [line for line in said if line] or [type(error).__name__]
    reason = " ".join(said[: 2 if said[0].endswith(":") else 1]).partition(". Raised from")[0]
    return reason[:_LONGEST_REASON].rstrip(". ")
