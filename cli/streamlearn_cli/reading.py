"""What a command was told to read."""

from __future__ import annotations

import csv
import functools
import itertools
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from streamlearn import Request, Stream, UsageError
from streamlearn.features import Kinds
from streamlearn.inputs import expand_paths, open_inputs
from streamlearn.registry import Registry
from streamlearn.store import ModelFile, Reading
from streamlearn_cli.messages import note
from streamlearn_cli.options import DEFAULT_SOURCE
from streamlearn_cli.paths import files_in

_Item = TypeVar("_Item")


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The values of `options.data_options`. A command's own options extend it."""

    data: tuple[str, ...] = ()
    source: str | None = None
    rows: int | None = None
    seed: int = 0
    format: str | None = None
    target: str | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    # What a saved model brings. Unlike the above, the input may lack these columns.
    earlier: Reading = Reading()  # noqa: RUF009
    kinds: Kinds = Kinds()  # noqa: RUF009
    conventions: dict[str, str] = field(default_factory=dict)

    @functools.cached_property
    def paths(self) -> list[str]:
        return expand_paths(self.data)

    @property
    def files_read(self) -> list[str]:
        return [*self.paths, *files_in(self.source)]

    @property
    def input_name(self) -> str:
        return ", ".join(self.data) or self.source or DEFAULT_SOURCE

    @property
    def spec(self) -> str | None:
        """The source or the format that was named, if one was."""
        if self.data and self.source:
            raise UsageError(
                "Give DATA or --source, not both. To say how to read DATA, use --format."
            )
        if self.format and not self.data:
            raise UsageError("--format says how to read DATA, and there is none.")
        return self.format if self.data else self.source or DEFAULT_SOURCE

    def like(self, file: ModelFile, given: Container[str] = ()) -> Self:
        """These options, with the way that a model's earlier input was read filling the gaps."""
        earlier = file.reading
        # A format's options, such as the lines to skip, may not suit any other file.
        is_same_data = list(self.data) == list(earlier.data)
        if earlier.format and self.data and not (is_same_data or self.format):
            note(f"The model's --format {earlier.format} was for other data, and is not used.")
        return replace(
            self,
            format=self.format or (earlier.format if is_same_data else None),
            seed=self.seed if "seed" in given else earlier.seed,
            earlier=earlier,
            kinds=file.kinds(),
            conventions={pair[0]: pair[1] for pair in earlier.conventions},
        )

    def reading(self, target: str | None) -> Reading:
        """What to save with a model of `target`."""
        return Reading(
            target=(target or None) if self.data else self._target,
            weight=self.weight or self.earlier.weight,
            drop=_joined(self.earlier.drop, column_names(self.drop)),
            categorical=_joined(self.earlier.categorical, column_names(self.categorical)),
            format=self.format,
            data=self.data,
            conventions=[list(item) for item in self.conventions.items()],
            source=None if self.data else self.spec,
            seed=self.seed,
        )

    def request(self, **fields: Any) -> Request:
        reading = self.reading(self.target)
        named = {self.target, self.weight, *column_names((*self.drop, *self.categorical))}
        drop = [name for name in reading.drop if name not in (self.target, self.weight)]
        drop = _joined(drop, column_names(self.drop))
        target = self._target
        names = (target, reading.weight, *drop, *reading.categorical)
        given = {
            "rows": self.rows,
            "seed": self.seed,
            "target": target,
            "weight": reading.weight,
            "drop": drop,
            "categorical": reading.categorical,
            "conventions": self.conventions,
            "optional": [name for name in names if name is not None and name not in named],
        }
        return self.kinds.applied_to(Request(**{**given, **fields}))

    def share_done(self, stream: Stream, number: int, rows: int) -> float | None:
        """How far along that many `rows` are, the last of them from the input of that `number`."""
        shares = [rows / total for total in (self.rows, stream.rows) if total]
        if stream.progress:
            shares.append((number + stream.progress()) / max(len(self.paths), 1))
        return max(shares, default=None)

    @property
    def _target(self) -> str | None:
        """A file's target means nothing to a source."""
        return self.target or (self.earlier.target if self.data or self.earlier.source else None)

    def streams(self, registry: Registry, **fields: Any) -> Iterator[Stream]:
        """Open each input in turn. `fields` are those of `Request`, such as `task`."""
        return open_inputs(registry, self.paths, self.spec, self.request(**fields))


def column_names(lists: Iterable[str]) -> list[str]:
    """Split lists of names at commas. A name that holds a comma goes in double quotes."""
    lines = [line for names in lists for line in names.splitlines()]
    return [name.strip() for names in csv.reader(lines, skipinitialspace=True) for name in names]


def peeked(items: Iterable[_Item]) -> tuple[_Item | None, Iterator[_Item]]:
    """The first item, and all of them."""
    rest = iter(items)
    head = list(itertools.islice(rest, 1))
    return head[0] if head else None, itertools.chain(head, rest)


def _joined(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(itertools.chain(*lists)))
