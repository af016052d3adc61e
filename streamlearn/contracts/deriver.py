"""The contract of a feature plugin."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts.parts import Categories, SparseRows
from streamlearn.contracts.signatures import require_arguments

Row = Mapping[Hashable, Any]
State = dict[str, Any]


class Table(Protocol):
    """The rows that a `Deriver` is given, by column, whatever form they came in.

    `table[name]` is a column as a NumPy array: floats with NaN for gaps, or for text, objects with
    None. Dates are seconds since 1970, and an absent column is all gaps. `name in table` says
    whether there is such a column, and `len(table)` counts the rows.

    Attributes
    ----------
    seen
        How many rows came before these.
    target
        The target's name, under which `table[name]` gives it, as far as it is known. It is `y`
        if the rows came from Python. Only a plugin that `needs_order` may read it.
    is_sparse
        Whether a feature that a row lacks is 0 there, as in sparse text.
    hidden : (rows,)
        Under `--delay`: for each row, how many of those just before it have targets that are not
        yet known. A feature must use none of those targets, nor the row's own.
    """

    seen: int
    is_sparse: bool
    target: str | None
    hidden: NDArray[np.int64]

    @property
    def is_joined(self) -> bool:
        """Whether labels come as rows of their own, under `--id`. Its own rows then have none."""
        ...

    @property
    def revealed(self) -> tuple[Table, NDArray[np.int64]] | None:
        """Under `--id`: any rows taught meanwhile, and the first row that may use each."""
        ...

    @property
    def key(self) -> Sequence[Hashable]:
        """The names of the columns that say which series a row is of. No plugin may change them."""
        ...

    @property
    def time(self) -> Hashable | None:
        """The name of the rows' clock: that of `--time`, or else the first column of dates."""
        ...

    def __len__(self) -> int: ...

    def __contains__(self, name: Hashable) -> bool: ...

    def __getitem__(self, name: Hashable) -> NDArray[Any]:
        """Return a column: floats with NaN for gaps, or for text, objects with None."""
        ...

    def head(self, rows: int) -> Table:
        """Return a table of the first `rows` rows."""
        ...

    def series(self) -> NDArray[np.int64]:
        """Hash each row's series, or give 0 if there is only one. The hashes may be saved."""
        ...

    def texts(self) -> list[Hashable]:
        """List the names of the columns that hold text."""
        ...

    def dates(self) -> Mapping[Hashable, NDArray[np.float64]]:
        """Map each column of dates to the seconds by which its cells were written ahead of UTC."""
        ...

    def categories(self, name: Hashable) -> Categories:
        """Return a text column, whose levels are `Texts` and may repeat. Any other is all gaps."""
        ...

    def sparse(self, prefix: str = "") -> SparseRows:
        """Return, as sparse entries, the numbers whose names are text that starts with `prefix`."""
        ...

    def records(self) -> Sequence[Mapping[Any, Any]]:
        """Return a dictionary for each row, with its sparse features too."""
        ...


@dataclass(frozen=True)
class Removed:
    """What a `Deriver` gives under the name of one of the rows' own columns, to take it out.

    Parameters
    ----------
    where : (rows,)
        The rows that lose it. By default, all do.
    """

    where: bool | NDArray[np.bool_] = True


@dataclass(frozen=True, kw_only=True)
class Deriver:
    """A feature plugin, which adds named columns to the rows before they are predicted.

    A row's new values may depend only on that row and on earlier ones, and must be the same however
    the rows are cut into tables.

    Parameters
    ----------
    derive
        `derive(table, state)`: the new columns, by name. Each has an item for each row: a number,
        text, None for a gap, or a dictionary of sparse features, in which None removes one of the
        row's own. A whole column may also be `Categories` or `SparseRows`, which are much faster,
        or `Removed`. It must leave `state` as it is.
    update
        `update(table, state)`: called once those rows have been used, to change `state`. That is a
        dictionary of values that JSON can hold, and of `bytes`. It starts empty, and is saved with
        the model.
    needs_order
        Whether it looks at earlier rows, which must then not be shuffled. Where rows are only
        predicted, it is given the model's forecasts in place of the targets that they lack.
    probation
        If it adds nothing to this many first rows, it is never called again, and so costs nothing.
    is_undecided
        `is_undecided(state)`: whether its probation goes on, as it may yet add something. A plugin
        that has this is also given each later row that brings a new column of text or dates. Its
        `derive` may miss that one row.
    derive_row
        `derive_row(cells, dates, state)`: a shortcut for one dictionary after the first 32 rows.
        `cells` and `dates` are that row of a table's `records()` and `dates()`. It gives the
        one item of each column that `derive` would, and `update` is not called. Or it gives None,
        and the row comes as a table.
    reveal
        `reveal(table, state)`: called under `--id`, after `update`, with the rows that were
        `revealed` and their targets, to change `state`.
    migrate
        `migrate(state)`: called when a model is loaded, to bring up to date a `state` that an
        earlier version of the plugin may have saved.

    Examples
    --------
    >>> logs = Deriver(derive=lambda table, state: {"log area": np.log(table["area"])})
    """

    derive: Callable[[Table, State], Mapping[Hashable, Any]]
    update: Callable[[Table, State], None] | None = None
    needs_order: bool = False
    probation: int | None = None
    derive_row: Callable[[Row, Mapping[Hashable, float], State], Row | None] | None = None
    migrate: Callable[[State], None] | None = None
    reveal: Callable[[Table, State], None] | None = None
    is_undecided: Callable[[State], bool] | None = None

    def __post_init__(self) -> None:
        require_arguments("Deriver.derive", self.derive, "table", "state")
        if self.derive_row is not None:
            require_arguments("Deriver.derive_row", self.derive_row, "cells", "dates", "state")
        if self.update is not None:
            require_arguments("Deriver.update", self.update, "table", "state")
        if self.reveal is not None:
            require_arguments("Deriver.reveal", self.reveal, "table", "state")
        if self.is_undecided is not None:
            require_arguments("Deriver.is_undecided", self.is_undecided, "state")
        if self.migrate is not None:
            require_arguments("Deriver.migrate", self.migrate, "state")
