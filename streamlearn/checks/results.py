"""What a check is, and what it can conclude."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from streamlearn.errors import StreamlearnError

# A check takes a probe, which holds the plugin and its test data, and says what it found to hold.
Check = Callable[[Any], str]

_LIBRARIES = ("streamlearn", "numpy", "scipy", "dataclasses")
_MOST_ENTRIES_SHOWN = 8


@dataclass(frozen=True)
class Result:
    """The outcome of one check.

    Parameters
    ----------
    check
        Its name, such as `gradient`.
    status
        `"passed"`, `"failed"` or `"skipped"`.
    detail
        What was found to hold, a counter-example, or why the check does not apply.
    """

    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    targets: Sequence[float] | None = None
    sample: str | None = None
    allow_slow: bool = False


class Refuted(Exception):
    """A check failed. The message is a counter-example."""


class Inapplicable(Exception):
    """A check does not apply. The message says why."""


def attempt(name: str, check: Check, probe: object) -> Result:
    try:
        return Result(name, "passed", check(probe))
    except Refuted as refuted:
        return Result(name, "failed", str(refuted))
    except Inapplicable as reason:
        return Result(name, "skipped", str(reason))
    except (Exception, SystemExit) as error:
        return Result(name, "failed", described(error))


def called(role: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a plugin's function. If it raises, report its arguments as the counter-example."""
    try:
        return function(*arguments)
    except OverflowError:
        raise
    except Exception as error:
        raise Refuted(f"{call(role, *arguments)} raised {described(error)}") from error


def described(error: BaseException) -> str:
    """Describe an error, with the last line of the plugin's own code that led to it."""
    places = [
        f" ({os.path.basename(frame.f_code.co_filename)}, line {line})"
        for cause in _causes(error)
        for frame, line in traceback.walk_tb(cause.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES
        and not frame.f_code.co_filename.endswith(("functools.py", "contextlib.py", "<string>"))
    ]
    kind = "" if isinstance(error, StreamlearnError) else f"{type(error).__name__}: "
    return f"{kind}{str(error).rstrip('.')}{places[-1] if places else ''}."


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    if error.__cause__ is not None:
        yield from _causes(error.__cause__)


def call(role: str, *arguments: ArrayLike) -> str:
    """Format a call with its arguments, for a message."""
    return f"{role}({', '.join(shown(argument, 12) for argument in arguments)})"


def shown(value: ArrayLike, digits: int = 7) -> str:
    """Format a number or a vector for a message."""
    numbers = np.asarray(value, float)
    if not numbers.ndim:
        return f"{float(numbers) + 0.0:.{digits}g}"
    entries = [shown(number, min(digits, 5)) for number in numbers[:_MOST_ENTRIES_SHOWN]]
    if len(numbers) > _MOST_ENTRIES_SHOWN:
        entries.append("...")
    return f"[{', '.join(entries)}]"


def agree(first: ArrayLike, second: ArrayLike, tolerance: float = 1e-6) -> bool:
    """Say whether two arrays differ by at most `tolerance` times their largest entry."""
    a, b = np.asarray(first, float), np.asarray(second, float)
    size = max(abs(a).max(initial=0.0), abs(b).max(initial=0.0))
    return bool((a == b).all() or abs(a - b).max() <= tolerance * size + 1e-12 < np.inf)
