"""Which columns are numbers and which are text, so that later input is read alike."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from streamlearn.contracts import Request
from streamlearn.features.names import SparseNames


@dataclass(frozen=True)
class Kinds:
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()

    @classmethod
    def of(cls, numeric: Iterable[Hashable], names: SparseNames) -> Kinds:
        """From a model's columns that have held a number, and its sparse features."""
        numbers = {key: None for key in numeric if isinstance(key, str)}
        text = [key for key in names.levels if isinstance(key, str) and key not in numbers]
        return cls(list(numbers), [key for key in text if not names.known_number(key)])

    def applied_to(self, request: Request) -> Request:
        """Left to itself, a source might take a column of codes for numbers, or the reverse."""
        text = [name for name in self.text if name not in request.categorical]
        return replace(
            request,
            numeric=list(dict.fromkeys([*request.numeric, *self.numeric])),
            categorical=[*request.categorical, *text],
            optional=[*request.optional, *text],
        )
