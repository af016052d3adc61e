"""What a command was told to read."""

from __future__ import annotations

import csv
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from streamlearn import Request, Stream, UsageError
from streamlearn.inputs import expand_paths, open_inputs
from streamlearn.registry import Registry
from streamlearn_cli.options import DEFAULT_SOURCE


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

    @functools.cached_property
    def paths(self) -> list[str]:
        return expand_paths(self.data)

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

    def request(self, **fields: Any) -> Request:
        given = {
            "rows": self.rows,
            "seed": self.seed,
            "target": self.target,
            "weight": self.weight,
            "drop": column_names(self.drop),
            "categorical": column_names(self.categorical),
        }
        return Request(**{**given, **fields})

    def streams(self, registry: Registry, **fields: Any) -> Iterator[Stream]:
        """Open each input in turn. `fields` are those of `Request`, such as `task`."""
        return open_inputs(registry, self.paths, self.spec, self.request(**fields))


def column_names(lists: Iterable[str]) -> list[str]:
    """Split lists of names at commas. A name that holds a comma goes in double quotes."""
    lines = [line for names in lists for line in names.splitlines()]
    return [name.strip() for names in csv.reader(lines, skipinitialspace=True) for name in names]
