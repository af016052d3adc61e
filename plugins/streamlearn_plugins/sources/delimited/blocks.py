"""From rows to blocks: polars parses, and each column is converted as its kind demands."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn import Block, Categories, DataError, Fault, Request

from .cells import categories, finish_numbers, label, level, plain_numbers
from .dates import Moments
from .kinds import SAMPLE_VALUES, Judge, Kind, Text
from .layout import Layout
from .numerals import Numbers, is_no_number, is_not_finite, read_numeral
from .roles import Roles
from .rows import Rows

_LONGEST_VALUE_QUOTED = 40

Strays = dict[str, dict[int, str]]


class BlockMaker:
    """Turns the rows of one file into blocks, remembering what each column holds."""

    def __init__(
        self, request: Request, layout: Layout, roles: Roles, judge: Judge, origin: str
    ) -> None:
        self._layout = layout
        self._roles = roles
        self._judge = judge
        self._origin = origin
        self._has_labels = request.task == "binary"
        # polars gives meanings to some names, such as `*`, so it knows the columns by number.
        self._all_keys = [str(n) for n in range(layout.width)]
        self._keys = dict(zip(layout.names, self._all_keys, strict=False))
        # The target and the weight, as far as they must be numbers.
        self._essential = [] if self._has_labels else [roles.target]
        self._essential += [] if roles.weight is None else [roles.weight]
        self._kinds: dict[str, Kind] = {
            name: Text() for name in request.categorical if name not in self._essential
        }
        # The features that have held only plain numbers, which polars parses directly.
        self._plain: set[str] = set()

    def block(self, rows: Rows) -> Block:
        cells = self._parse(rows.table)
        self._judge_new_columns(cells)
        features = self._roles.features
        names = [name for name in features if not isinstance(self._kinds.get(name), Text)]
        values, strays = self._read_numbers(cells, [*names, *self._essential])
        columns = [values[name].alias(self._keys[name]) for name in names]

        target: NDArray[np.float64] | Categories
        if self._has_labels:
            target = categories(cells[self._roles.target], label)
        else:
            target = values[self._roles.target].to_numpy(writable=True)
        weight = None
        if self._roles.weight is not None:
            weight = values[self._roles.weight].to_numpy(writable=True)
        skips = {fault.row: fault for fault in self._skips(rows, cells, strays, target, weight)}
        skipped = list(skips)
        if isinstance(target, Categories):
            target.codes[skipped] = -1
        else:
            target[skipped] = np.nan
        if weight is not None:
            weight[skipped] = 0
        faults = [
            self._fault(rows, row, name, text, self._complaint(name, text), skipped=False)
            for name in names
            for row, text in strays.get(name, {}).items()
            if row not in skips
        ]
        return Block(
            target=target,
            numbers=pl.DataFrame(columns).to_numpy(order="c", writable=True) if names else None,
            names=names,
            categories={
                name: categories(cells[name], level) for name in features if name not in values
            },
            weight=weight,
            faults=sorted([*skips.values(), *faults], key=lambda fault: fault.row),
            origin=self._origin,
            lines=rows.lines,
        )

    def _parse(self, table: bytes) -> dict[str, pl.Series]:
        separator = self._layout.separator.decode()
        # Without a header of ours, polars takes a first cell such as `x^2` for compressed data.
        source = separator.join(self._all_keys).encode() + b"\n" + table
        as_text: dict[str, type[pl.DataType]] = dict.fromkeys(self._all_keys, pl.String)
        plain = [self._keys[name] for name in self._plain]
        try:
            frame = pl.read_csv(
                source,
                separator=separator,
                schema=as_text | dict.fromkeys(plain, pl.Float64),
                # R's spelling is common enough to deserve the fast path.
                null_values=dict.fromkeys(plain, "NA") if b"N" in table else None,
            )
        except pl.exceptions.ComputeError:
            frame = pl.read_csv(source, separator=separator, schema=as_text)
        return dict(zip(self._layout.names, frame.get_columns(), strict=False))

    def _judge_new_columns(self, cells: Mapping[str, pl.Series]) -> None:
        samples = {
            name: _sample(cells[name])
            for name in [*self._roles.features, *self._essential]
            if name not in self._kinds
        }
        for name, kind in self._judge.kinds(samples).items():
            if name in self._essential:
                if isinstance(kind, Text):
                    kind = self._numbers_after_all(name, kind, samples[name])
            elif isinstance(kind, Numbers) and kind.decimal != "comma":
                self._plain.add(name)
            self._kinds[name] = kind

    def _numbers_after_all(self, name: str, text: Text, sample: Sequence[str]) -> Kind:
        """A target or weight cannot be a category: either the text is stray, or the call wrong."""
        values = [cell for cell in sample if not is_no_number(cell)]
        numbers = [cell for cell in values if (n := read_numeral(cell)) and not n.unit]
        if 2 * len(numbers) >= len(values):
            return self._judge.kinds({name: numbers})[name]
        held = f"column {name!r} holds text, such as {_quoted(text.example)}, not numbers"
        if name == self._roles.weight:
            raise DataError(f"{self._origin}: the weight {held}. Name another with --weight.")
        raise DataError(
            f"{self._origin}: the target {held}. If it has two labels, use --loss logistic; "
            "to predict another column, name it with --target."
        )

    def _read_numbers(
        self, cells: Mapping[str, pl.Series], names: Sequence[str]
    ) -> tuple[dict[str, pl.Series], Strays]:
        values = {name: cells[name] for name in names}
        kinds = {name: self._kinds.get(name) for name in names if cells[name].dtype == pl.String}
        numeric = {name: kind for name, kind in kinds.items() if isinstance(kind, Numbers)}
        # One query for all of them, which polars spreads over its threads.
        plain = pl.DataFrame([cells[name] for name in numeric]).select(
            plain_numbers(self._keys[name], kind) for name, kind in numeric.items()
        )
        values.update(zip(numeric, plain.get_columns(), strict=True))
        strays: Strays = {}
        for name, kind in kinds.items():
            if isinstance(kind, Moments):
                values[name] = kind.seconds(cells[name])
            elif not isinstance(kind, Numbers):
                values[name] = pl.Series(np.full(len(cells[name]), np.nan))
                continue
            if values[name].null_count() > cells[name].null_count():
                unread = values[name].is_null()
                finished, strays[name] = finish_numbers(cells[name], values[name], kind)
                values[name] = pl.Series(finished)
                if name in self._plain and (cells[name].filter(unread) != "NA").any():
                    self._plain.remove(name)
        return values, strays

    def _skips(
        self,
        rows: Rows,
        cells: Mapping[str, pl.Series],
        strays: Strays,
        target: NDArray[np.float64] | Categories,
        weight: NDArray[np.float64] | None,
    ) -> Iterator[Fault]:
        """The faults that cost a row. Of several in one row, the most basic comes last."""
        if weight is not None and (name := self._roles.weight) is not None:
            for row in np.flatnonzero(~np.isfinite(weight) | (weight < 0)).tolist():
                complaint = "is not a weight, which must be a number from 0 up"
                yield self._fault(rows, row, name, cells[name][row] or "", complaint, skipped=True)
        if not isinstance(target, Categories):
            name = self._roles.target
            written = cells[name].is_not_null().to_numpy()
            doubtful = np.flatnonzero(~np.isfinite(target) & written)
            for row, text in zip(doubtful.tolist(), cells[name].gather(doubtful), strict=True):
                if row in strays.get(name, ()):
                    complaint = self._complaint(name, text)
                    yield self._fault(rows, row, name, text, complaint, skipped=True)
                elif math.isinf(target[row]) or is_not_finite(text):
                    yield self._fault(rows, row, name, text, "is not finite", skipped=True)
        for row, reason in rows.spoilt.items():
            yield Fault(row=row, reason=reason, skipped=True, text=rows.as_written(row))

    def _complaint(self, name: str, text: str) -> str:
        kind = self._kinds[name]
        return kind.complaint(text) if isinstance(kind, Numbers) else "is not a date or time"

    @staticmethod
    def _fault(rows: Rows, row: int, name: str, text: str, complaint: str, skipped: bool) -> Fault:
        reason = f"{_quoted(text.strip())} in column {name!r} {complaint}"
        written = rows.as_written(row) if skipped else ""
        return Fault(row=row, reason=reason, skipped=skipped, column=name, text=written)


def _sample(cells: pl.Series) -> list[str]:
    """The first cells of a column, not counting those that say "missing" before any value."""
    if cells.null_count():
        cells = cells.drop_nulls()
    sample: list[str] = cells.head(SAMPLE_VALUES).to_list()
    if len(cells) > len(sample) and all(map(is_no_number, sample)):
        blanks = [text for text in cells.unique() if is_no_number(text)]
        sample = cells.filter(~cells.is_in(blanks)).head(SAMPLE_VALUES).to_list()
    return sample


def _quoted(text: str) -> str:
    return repr(
        text if len(text) <= _LONGEST_VALUE_QUOTED else text[:_LONGEST_VALUE_QUOTED] + "..."
    )
