"""What each plugin says of itself, as JSON values."""

from __future__ import annotations

import contextlib
import math
import numbers
from typing import Any

from streamlearn import Loss, Mirror, PluginError, Source, UsageError
from streamlearn.registry import KINDS, Offer, Registry, specs

Entry = dict[str, Any]


def listing_of(registry: Registry) -> tuple[dict[str, list[Entry]], list[Entry]]:
    """List the plugins of each kind, and those that fail to load, with their causes."""
    listing: dict[str, list[Entry]] = {plural: [] for plural, _ in KINDS.values()}
    failed = [{"package": f.package, "error": f.error} for f in registry.failures]
    for kind, (plural, _) in KINDS.items():
        for offer in sorted(registry.offers[kind], key=lambda offer: offer.name):
            listing[plural].append(entry := _entry(offer))
            try:
                # One that needs arguments has no constants until it is given them.
                with contextlib.suppress(UsageError):
                    entry["constants"] = _plain(_constants(registry.create(kind, offer.name)))
            except PluginError as error:
                failed.append({"package": offer.package, "error": str(error)})
    return listing, failed


def _entry(offer: Offer) -> Entry:
    parameters = specs.parameters_of(offer.factory)
    return {
        "name": offer.name,
        "package": offer.package,
        "version": offer.version,
        "arguments": _plain(offer.defaults),
        "required": [name for name, found in parameters.items() if found.default is found.empty],
        "constants": None,
        "summary": offer.summary,
    }


def _constants(plugin: object) -> Entry:
    if isinstance(plugin, Loss):
        return {"task": plugin.task, "c1": plugin.c1, "c2": plugin.c2, "rho": plugin.rho}
    if isinstance(plugin, Mirror):
        is_convex = plugin.geometry is not None
        return {"norm": plugin.norm, "radius": plugin.radius, "strongly_convex": is_convex}
    return {"suffixes": list(plugin.suffixes)} if isinstance(plugin, Source) else {}


def _plain(value: Any) -> Any:
    """Convert a value for JSON. What JSON cannot hold, such as infinity, becomes text."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else str(value)
    return repr(value)
