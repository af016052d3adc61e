"""Errors that a user can act on. The command line prints them without a traceback."""

from __future__ import annotations

import difflib
import sys
import warnings
from collections.abc import Iterable
from typing import NamedTuple

_MOST_NAMES_LISTED = 12


class Place(NamedTuple):
    """A line of a plugin's source, for an error to name."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


class StreamlearnError(ValueError):
    """The base of every error that streamlearn raises on purpose."""


class UsageError(StreamlearnError):
    """A wrong call: an unknown plugin, argument or column, or a value out of range."""

    @classmethod
    def unknown(cls, kind: str, name: str, valid: Iterable[str]) -> UsageError:
        """Refuse `name`, and offer the nearest of the `valid` names."""
        names = list(valid)
        folded = {known.casefold(): known for known in names}
        nearest = difflib.get_close_matches(name.casefold(), folded)
        message = f"Unknown {kind} {name!r}."
        if nearest:
            message += f" Did you mean {' or '.join(repr(folded[near]) for near in nearest)}?"
        if not names:
            return cls(f"{message} There are none.")
        is_cut = len(names) > _MOST_NAMES_LISTED + 1
        listed = ", ".join(names[:_MOST_NAMES_LISTED] if is_cut else names)
        if is_cut:
            listed += f" and {len(names) - _MOST_NAMES_LISTED} more"
        return cls(f"{message} Choose from: {listed}.")


class DataError(StreamlearnError):
    """Input that cannot be read or learnt from."""


class PluginError(StreamlearnError):
    """A plugin that breaks its contract or cannot be compiled."""


class DivergenceError(StreamlearnError):
    """A fixed step drove the weights out of range. The last finite model is kept."""


class DataWarning(UserWarning):
    """Input that was used, though probably not as its author meant."""


class SlowPluginWarning(UserWarning):
    """A plugin's function cannot be compiled, and runs in Python."""


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the first caller outside this package."""
    frame, level = sys._getframe(1), 2
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("streamlearn."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
