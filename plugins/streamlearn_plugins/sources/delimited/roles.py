"""Which column is the target, which the weight, and which are features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from streamlearn import Request, UsageError

from .layout import Layout


@dataclass(frozen=True)
class Roles:
    target: str
    weight: str | None
    features: Sequence[str]


def assign_roles(request: Request, layout: Layout, notes: list[str]) -> Roles:
    asked = [request.target, request.weight, *request.drop, *request.categorical]
    known = set(layout.names)
    for name in asked:
        if name is not None and name not in known:
            raise UsageError.unknown("column", name, layout.names)
    for role, name in ("target", request.target), ("weight", request.weight):
        if name in request.drop:
            raise UsageError(f"Column {name!r} cannot be both dropped and the {role}.")
    if request.target is not None and request.target == request.weight:
        raise UsageError(f"Column {request.target!r} cannot be both the target and the weight.")

    left_out = {request.weight, *request.drop}
    if layout.has_index and layout.names[0] not in asked:
        left_out.add(layout.names[0])
        notes.append("unnamed first column of row numbers left out")
    usable = [name for name in layout.names if name not in left_out]
    if not usable:
        raise UsageError("No column is left to be the target. Drop fewer.")
    target = usable[-1] if request.target is None else request.target
    return Roles(target, request.weight, [name for name in usable if name != target])
