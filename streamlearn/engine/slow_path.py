"""Finds out why a plugin does not compile, and warns of it once."""

from __future__ import annotations

import warnings

from streamlearn.compiler import units
from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.plugin_units import loop_unit, loss_unit
from streamlearn.errors import SlowPluginWarning

# Each value is kept alive, so that no other object takes its id.
_warned: dict[tuple[str, int], object] = {}


def why_slow(plugin: Loss | Mirror) -> str | None:
    """Say which of a plugin's functions cannot be compiled, where and why; or None.

    It gives no warning, and does not wait for a learning loop to compile.
    """
    unit = loss_unit(plugin) if isinstance(plugin, Loss) else loop_unit(plugin, "textbook", (), 1)
    return _explain(unit, units.obstacles_in(unit))


def warn_if_slow(unit: units.Unit, obstacles: units.Obstacles) -> None:
    """Warn that a plugin runs in Python. Each plugin is warned of only once."""
    if explanation := _explain(unit, obstacles):
        role = unit.roles[next(iter(obstacles))]
        anchor = role.code or role.function
        if (explanation, id(anchor)) not in _warned:
            _warned[explanation, id(anchor)] = anchor
            message = f"{explanation} It runs in Python instead, many times slower."
            place = next(iter(obstacles.values())).place
            warnings.warn_explicit(message, SlowPluginWarning, *place, module="streamlearn")


def _explain(unit: units.Unit, obstacles: units.Obstacles) -> str | None:
    if not obstacles:
        return None
    (symbol, first), *others = obstacles.items()
    role, reason = unit.roles[symbol], first.reason
    # The host's own name for the function would mean nothing to its author.
    if reason.startswith(f"numba cannot use `{role.name.partition('.')[2]}`"):
        reason = f"it is not a plain function, but of type {type(role.function).__name__}"
    text = f"{role.name} cannot be compiled ({first.place}): {reason}."
    if others:
        places = (f"{unit.roles[symbol].name} ({other.place})" for symbol, other in others)
        text += f" Nor can {' or '.join(places)}."
    return text
