"""A model's weights, by name and in the data's own units."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.features import Level, Missing, SparseNames


class Term(NamedTuple):
    """One feature's part in the model.

    A missing value counts as `centre`. `spread` is how much the feature typically varies.
    """

    name: Hashable
    weight: float
    centre: float
    spread: float

    @property
    def key(self) -> Hashable:
        """The name as users see it: `column`, or `column=level`."""
        return str(self.name) if isinstance(self.name, Level | Missing) else self.name


@dataclass(frozen=True)
class Terms:
    """The `columns`, and then the sparse features `ids`. There may be millions, so names wait."""

    columns: Sequence[Hashable]
    names: SparseNames
    ids: NDArray[np.int64]
    weights: NDArray[np.float64]
    centres: NDArray[np.float64]
    spreads: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.weights)

    def __iter__(self) -> Iterator[Term]:
        names = itertools.chain(self.columns, self.names.named(map(int, self.ids)))
        numbers = (map(float, part) for part in (self.weights, self.centres, self.spreads))
        return map(Term, names, *numbers)

    def at(self, positions: NDArray[np.intp]) -> list[Term]:
        first = len(self.columns)
        sparse = self.names.named(self.ids[positions[positions >= first] - first].tolist())
        names = [self.columns[at] if at < first else next(sparse) for at in positions.tolist()]
        numbers = (part[positions].tolist() for part in (self.weights, self.centres, self.spreads))
        return list(map(Term, names, *numbers))

    def ranking(self, count: int | None) -> NDArray[np.intp]:
        """The positions of the largest effects: weight times spread, which has no units."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.argsort(-abs(self.weights * self.spreads), kind="stable")[:count]

    def largest(self, count: int) -> list[Term]:
        return self.at(self.ranking(count))
