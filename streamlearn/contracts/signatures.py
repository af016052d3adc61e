"""Refuse a plugin's function when it is handed over, rather than when it is compiled."""

from __future__ import annotations

import inspect
from collections.abc import Callable

from streamlearn.errors import Place, PluginError


def note_origin(plugin: object) -> None:
    """Remember which line made `plugin`, to name for a function that has no lines of its own."""
    frame = inspect.currentframe()
    while (
        frame
        and frame.f_back
        and (
            frame.f_globals.get("__name__") in (__name__, "dataclasses")
            or frame.f_locals.get("self") is plugin
        )
    ):
        frame = frame.f_back
    if frame:
        vars(plugin)["_origin"] = Place(frame.f_code.co_filename, frame.f_lineno)


def origin_of(plugin: object) -> Place:
    return Place(*vars(plugin).get("_origin", ("<unknown>", 0)))


def require_arguments(role: str, function: Callable[..., object], *names: str) -> None:
    """Raise unless `function` can be called with one positional argument for each name."""
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        raise PluginError(f"{role} must be a function of ({', '.join(names)}).") from None
    except ValueError:
        pass  # Some built-in functions do not publish a signature.
