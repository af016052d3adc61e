"""A model's weights, by name and in the data's own units."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.features import Level, Missing, Vocabulary


class Tail(NamedTuple):
    """The feature that is `x - edge` where a column's value x lies beyond `edge`.

    The column itself counts as `edge` there, so a tail's weight is the slope beyond it.
    """

    column: Hashable
    is_high: bool
    edge: float

    def __str__(self) -> str:
        return f"{self.column} {'above' if self.is_high else 'below'} {self.edge:.6g}"


class Coefficient(NamedTuple):
    """One feature's part in the model.

    A missing value counts as `centre`. `spread` is how much the feature typically varies.
    """

    name: Hashable
    weight: float
    centre: float
    spread: float

    @property
    def key(self) -> Hashable:
        """The name as users see it: `column`, `column=level` or `column above 12.5`."""
        return str(self.name) if isinstance(self.name, Level | Missing | Tail) else self.name


@dataclass(frozen=True)
class Coefficients:
    """The weights of `columns`, sparse features `ids` and `tails`, named only on demand.

    Column j has the tails 2j and 2j + 1, whose `centres` are their edges.
    """

    columns: Sequence[Hashable]
    names: Vocabulary
    ids: NDArray[np.int32]
    tails: NDArray[np.int64]
    weights: NDArray[np.float64]
    centres: NDArray[np.float64]
    spreads: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.weights)

    def by_key(self) -> Iterator[tuple[Hashable, float]]:
        """Give each coefficient's `key` and weight."""
        names, tails = self.names.named(self.ids, reveals=True), map(str, self._tails())
        sparse = (str(name) if isinstance(name, Level | Missing) else name for name in names)
        keys = itertools.chain(self.columns, sparse, tails)
        return zip(keys, map(float, self.weights), strict=True)

    def at(self, positions: NDArray[np.intp]) -> list[Coefficient]:
        """Give the coefficients at some positions, with their names."""
        first, end = len(self.columns), len(self) - len(self.tails)
        named = dict(enumerate(self.columns)) | dict(enumerate(self._tails(), end))
        ids = self.ids[positions[(positions >= first) & (positions < end)] - first]
        sparse = self.names.named(ids)
        names = [named[at] if at in named else next(sparse) for at in positions.tolist()]
        numbers = (part[positions].tolist() for part in (self.weights, self.centres, self.spreads))
        return list(map(Coefficient, names, *numbers))

    def positions_of(self, columns: Collection[Hashable]) -> NDArray[np.intp]:
        """Find the weights of some columns and of their levels. A name may be given as text."""
        if not (names := set(map(str, columns))):
            return np.arange(0)
        dense = [at for at, name in enumerate(self.columns) if str(name) in names]
        groups = [group for name, group in self.names.groups.items() if str(name) in names]
        sparse = len(self.columns) + np.flatnonzero(np.isin(self.names.groups_of(self.ids), groups))
        return np.concatenate([np.array(dense, np.intp), sparse])

    def ranking(self, count: int | None, but: Collection[Hashable] = ()) -> NDArray[np.intp]:
        """Find the positions of the largest effects, `but` for those of some columns.

        An effect is a weight times its spread, which has no units. A tail that no row reaches has
        no spread, and is listed only if there is no `count`.
        """
        is_listed, tails = np.ones(len(self), bool), slice(len(self) - len(self.tails), None)
        if count is not None:
            is_listed[tails] = self.spreads[tails] > 0
        is_listed[self.positions_of(but)] = False
        with np.errstate(over="ignore", invalid="ignore"):
            keys = -abs(self.weights * self.spreads)
        if count is not None and count < is_listed.sum():
            # Sorting a million takes far longer than finding the few.
            is_listed &= ~(keys > np.partition(keys[is_listed], count)[count])
        listed = np.flatnonzero(is_listed)
        return listed[np.argsort(keys[listed], kind="stable")][:count]

    def _tails(self) -> Iterator[Tail]:
        edges = self.centres[len(self) - len(self.tails) :].tolist()
        for tail, edge in zip(self.tails.tolist(), edges, strict=True):
            yield Tail(self.columns[tail // 2], bool(tail % 2), edge)
