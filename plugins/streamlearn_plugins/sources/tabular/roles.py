"""Which column is the target, which the weight, and which are features."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from streamlearn import Request, UsageError

from .partitions import partition_of


@dataclass(frozen=True)
class Roles:
    """The columns that are no features. Rows that are only to be predicted have no `target`."""

    target: str | None
    weight: str | None
    unused: frozenset[str]

    def is_feature(self, name: str) -> bool:
        return name not in self.unused and name not in (self.target, self.weight)


def required_columns(request: Request) -> list[str]:
    """Give the names in `request` that the input must have."""
    optional = set(request.optional)
    target, weight = (request.target, request.weight) if request.labelled else (None, None)
    named = (weight, *request.drop, *request.categorical, *request.numeric)
    kept = [name for name in named if name not in optional]
    return [name for name in (target, *kept, *request.carry) if name is not None]


def assign_roles(
    request: Request, names: Sequence[str], notes: list[str], index: Collection[str] = ()
) -> Roles:
    """Choose the target, the weight and the unused columns, or refuse a wrong name.

    `index` holds the columns that only label the rows; they are unused unless asked for.
    """
    names = [*(name for name in partition_of(request.path) if name not in names), *names]
    known = set(names)
    for name in required_columns(request):
        if name not in known:
            raise UsageError.unknown("column", name, names)
    asked = {request.target, request.weight, *request.drop, *request.categorical, *request.numeric}
    unused = {*request.drop}
    for label in index:
        if label not in asked:
            unused.add(label)
            notes.append(f"row labels in {label!r} left out")
    if not request.labelled:
        named = [name for name in (request.target, request.weight) if name is not None]
        return Roles(None, None, frozenset(unused.union(named)))

    if dropped := [name for name in request.drop if name in known]:
        notes.append(f"dropped {', '.join(dropped)}")
    if request.weight in known:
        notes.append(f"weights from {request.weight!r}")
    for role, column in ("target", request.target), ("weight", request.weight):
        if column in request.drop:
            raise UsageError(f"Column {column!r} cannot be both dropped and the {role}.")
    if request.target is not None and request.target == request.weight:
        raise UsageError(f"Column {request.target!r} cannot be both the target and the weight.")
    usable = [name for name in names if name not in unused and name != request.weight]
    if not usable:
        raise UsageError("No column is left to be the target. Drop fewer.")
    target = usable[-1] if request.target is None else request.target
    return Roles(target, request.weight if request.weight in known else None, frozenset(unused))
