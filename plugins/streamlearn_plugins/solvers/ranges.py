"""Refuse an argument that is out of range, by name. `None` means that it was not given."""

from __future__ import annotations

import math


def require_positive(**arguments: float | None) -> None:
    for name, value in arguments.items():
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} must be positive and finite, not {value}.")


def require_probability(**arguments: float) -> None:
    for name, value in arguments.items():
        if not 0 < value < 1:
            raise ValueError(f"{name} must lie between 0 and 1, not {value}.")
