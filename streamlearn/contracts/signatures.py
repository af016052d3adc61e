"""Refuse a plugin's function when it is handed over, rather than when it is compiled."""

from __future__ import annotations

import inspect
from collections.abc import Callable

from streamlearn.errors import PluginError


def require_arguments(role: str, function: Callable[..., object], *names: str) -> None:
    """Raise unless `function` can be called with one positional argument for each name."""
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        raise PluginError(f"{role} must be a function of ({', '.join(names)}).") from None
    except ValueError:
        pass  # Some built-in functions do not publish a signature.
