"""From batches to blocks: each column is converted as its kind demands."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn import Block, Categories, DataError, Fault, Request
from streamlearn.schema import (
    Category,
    Dates,
    Judge,
    Kind,
    Notation,
    Numbers,
    Text,
    is_no_number,
    is_not_finite,
)

from .batch import CellBatch, CodedCells
from .cells import categories, finish_numbers, plain_numbers
from .dates import seconds_and_zones
from .partitions import partition_of
from .roles import Roles

_LONGEST_VALUE_QUOTED = 40
_STORED_NUMBERS = Numbers("point", booleans=True)

Strays = dict[str, dict[int, str]]


class BlockMaker:
    """Turns the batches of one file into blocks, remembering what each column holds."""

    def __init__(
        self,
        request: Request,
        roles: Roles,
        notation: Notation,
        notes: list[str],
        separator: str = ",",
    ) -> None:
        self.roles = roles
        self._origin, self._carry, self._known = request.origin, request.carry, request.schema.kinds
        self._has_labels = request.task == "binary"
        # The target and the weight, as far as they must be numbers.
        essential = [None if self._has_labels else roles.target, roles.weight]
        self._essential = [name for name in essential if name is not None]
        numeric = {*request.numeric, *self._essential}
        self._gaps, self._partition = request.schema.gaps, partition_of(request.path)
        self._judge = Judge(
            notation, self._known, self._origin, notes, numeric, separator, self._gaps
        )
        self._kinds: dict[str, Kind] = {
            name: Text() for name in request.categorical if name not in self._essential
        }
        if self._has_labels and roles.target is not None:
            self._kinds[roles.target] = Text()
        self._plain: set[str] = set()

    def takes_numbers(self, name: str) -> bool:
        """Whether a batch may hold this column as floats. It may always hold it as text."""
        return name not in self._carry and not isinstance(self._kinds.get(name), Text | Dates)

    def is_plain(self, name: str) -> bool:
        """Whether the text of this column has so far been plain numbers."""
        return name in self._plain and name not in self._carry

    def is_stored(self, name: str) -> bool:
        """Whether this column has come as floats, and may go on doing so."""
        return self._kinds.get(name) is _STORED_NUMBERS and name not in self._carry

    def block(self, rows: CellBatch) -> Block:
        count = len(rows.lines)
        coded = {name: column for name, column in rows.coded.items() if self._stays_coded(name)}
        written = {**self._partition_columns(rows), **rows.columns}
        written |= {name: c.series() for name, c in rows.coded.items() if name not in coded}
        cells = {name: self._without_gaps(column) for name, column in written.items()}
        rows = replace(rows, columns=cells)
        features = list(filter(self.roles.is_feature, cells))
        self._judge_new_columns(rows, [*features, *self._essential])
        names = [name for name in features if not isinstance(self._kinds.get(name), Text)]
        zones = dict(rows.zones)
        values, strays = self._read_numbers(cells, [*names, *self._essential], zones)
        columns = [values[name].alias(str(at)) for at, name in enumerate(names)]
        texts: dict[str, pl.Series | CodedCells] = {**cells, **coded}

        target: NDArray[np.float64] | Categories
        if self.roles.target is None:
            no_labels = Categories(np.full(count, -1), [])
            target = no_labels if self._has_labels else np.full(count, np.nan)
        elif self._has_labels:
            target = categories(texts[self.roles.target], functools.partial(map, self._gaps.label))
        else:
            target = values[self.roles.target].to_numpy(writable=True)
        weight = None
        if self.roles.weight is not None:
            weight = values[self.roles.weight].to_numpy(writable=True)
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
        numbers = pl.DataFrame(columns).to_numpy(order="c", writable=True) if names else None
        if rows.parsed is not None:
            names = [*rows.parsed[0], *names]
            numbers = rows.parsed[1] if numbers is None else np.hstack([rows.parsed[1], numbers])
        block = Block(
            target=target,
            numbers=np.empty((count, 0)) if numbers is None else numbers,
            names=names,
            categories={
                name: categories(texts[name], self._gaps.levels)
                for name in filter(self.roles.is_feature, texts)
                if name not in values
            },
            weight=weight,
            carried={name: written[name].fill_null("").to_list() for name in self._carry},
            zones={name: column.to_numpy() for name, column in zones.items()},
            faults=sorted([*skips.values(), *faults], key=lambda fault: fault.row),
            origin=self._origin,
            lines=rows.lines,
        )
        return _with_extras(block, rows.extras) if rows.extras else block

    def _stays_coded(self, name: str) -> bool:
        is_text = isinstance(self._kinds.get(name), Text)
        return is_text and self._gaps.is_usual and name not in self._carry

    def _partition_columns(self, rows: CellBatch) -> dict[str, pl.Series]:
        own = [*rows.coded, *(rows.parsed[0] if rows.parsed else ())]
        return {
            name: pl.repeat(value, len(rows.lines), dtype=pl.String, eager=True)
            for name, value in self._partition.items()
            if name not in own
        }

    def _without_gaps(self, cells: pl.Series) -> pl.Series:
        """Numeric codes are left to the host, which sees them however they were written."""
        if self._gaps.is_usual or cells.dtype != pl.String:
            return cells
        return cells.set(cells.str.strip_chars().is_in(list(self._gaps.spellings)), None)

    def _judge_new_columns(self, rows: CellBatch, names: Sequence[str]) -> None:
        samples = {}
        for name in names:
            cells = rows.columns[name]
            if name in self._kinds or cells.null_count() == len(cells):
                continue
            if cells.dtype == pl.String:
                samples[name] = _sample(cells)
                continue
            self._kinds[name] = _STORED_NUMBERS
            if not (isinstance(self._known.get(name), Dates) and _are_unix_times(cells)):
                self._judge.accept(name, rows.kinds.get(name, _STORED_NUMBERS))
        for name in samples.keys() & self._essential:
            self._require_values(name, samples[name])
        for name, kind in self._judge.kinds(samples).items():
            if isinstance(kind, Numbers) and kind.decimal != "comma":
                self._plain.add(name)
            self._kinds[name] = kind

    def _require_values(self, name: str, sample: Sequence[str]) -> None:
        """A target or weight cannot be a category: either the text is stray, or the call wrong."""
        kind = Judge(self._judge.notation, dict(self._known), self._origin).kinds({name: sample})
        if not isinstance(text := kind.get(name), Text):
            return
        cells = [cell for cell in sample if not is_no_number(cell)]
        if 2 * sum(Numbers("point").read(c.replace(",", "")) is not None for c in cells) >= len(
            cells
        ):
            return
        held = f"column {name!r} holds text, such as {_quoted(text.example)}, not numbers"
        if name == self.roles.weight:
            raise DataError(f"{self._origin}: the weight {held}. Name another with --weight.")
        raise DataError(
            f"{self._origin}: the target {held}. If it holds labels, use `streamlearn run --loss "
            "logistic`; to predict another column, name it with --target."
        )

    def _read_numbers(
        self, cells: Mapping[str, pl.Series], names: Sequence[str], zones: dict[str, pl.Series]
    ) -> tuple[dict[str, pl.Series], Strays]:
        """`zones` receives those of the dates."""
        values = {name: cells[name] for name in names}
        kinds = {name: self._kinds.get(name) for name in names if cells[name].dtype == pl.String}
        numeric = {name: kind for name, kind in kinds.items() if isinstance(kind, Numbers)}
        if not kinds:
            return values, {}
        # One query for all of them, which polars spreads over its threads.
        plain = pl.DataFrame({str(at): cells[name] for at, name in enumerate(numeric)}).select(
            plain_numbers(str(at), kind) for at, kind in enumerate(numeric.values())
        )
        values.update(zip(numeric, plain.get_columns(), strict=True))
        strays: Strays = {}
        for name, kind in kinds.items():
            if isinstance(kind, Dates):
                values[name], zones[name] = seconds_and_zones(cells[name], kind)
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
        rows: CellBatch,
        cells: Mapping[str, pl.Series],
        strays: Strays,
        target: NDArray[np.float64] | Categories,
        weight: NDArray[np.float64] | None,
    ) -> Iterator[Fault]:
        """The faults that cost a row. Of several in one row, the most basic comes last."""
        if weight is not None and (name := self.roles.weight) is not None:
            for row in np.flatnonzero(~np.isfinite(weight) | (weight < 0)).tolist():
                complaint = "is not a weight, which must be a number from 0 up"
                text = "" if (cell := cells[name][row]) is None else str(cell)
                yield self._fault(rows, row, name, text, complaint, skipped=True)
        if not isinstance(target, Categories) and (name := self.roles.target) is not None:
            doubtful = np.flatnonzero(~np.isfinite(target))
            if len(doubtful):
                doubtful = doubtful[cells[name].is_not_null().to_numpy()[doubtful]]
            texts = map(str, cells[name].gather(doubtful) if len(doubtful) else ())
            for row, text in zip(doubtful.tolist(), texts, strict=True):
                if row in strays.get(name, ()):
                    complaint = self._complaint(name, text)
                    yield self._fault(rows, row, name, text, complaint, skipped=True)
                elif math.isinf(target[row]) or is_not_finite(text):
                    yield self._fault(rows, row, name, text, "is not finite", skipped=True)
        for row, reason in rows.spoilt.items():
            yield Fault(row=row, reason=reason, skipped=True, text=rows.as_written(row))

    def _complaint(self, name: str, text: str) -> str:
        kind = self._kinds[name]
        assert not isinstance(kind, Text)
        return kind.complaint(text, self._judge.notation.spec)

    @staticmethod
    def _fault(
        rows: CellBatch, row: int, name: str, text: str, complaint: str, skipped: bool
    ) -> Fault:
        reason = f"{_quoted(text.strip())} in column {name!r} {complaint}"
        written = rows.as_written(row) if skipped else ""
        return Fault(row=row, reason=reason, skipped=skipped, column=name, text=written)


def _with_extras(block: Block, extras: Mapping[int, Mapping[str, float | str]]) -> Block:
    """The rows of `block` as dictionaries, which can hold features that few rows have."""
    records = list(block.to_records())
    for row, features in extras.items():
        records[row] |= {k: Category(v) if type(v) is str else v for k, v in features.items()}
    made = Block(target=block.target, records=records)
    return replace(
        block,
        numbers=made.numbers,
        names=made.names,
        categories=made.categories,
        sparse=made.sparse,
    )


def _are_unix_times(cells: pl.Series) -> bool:
    """JSON has no dates. Between 1973 and 2286, seconds cannot be mistaken for other spellings."""
    return bool(cells.is_between(1e8, 1e10).all())


def _sample(cells: pl.Series) -> list[str]:
    """The first cells of a column, not counting those that say "missing" before any value."""
    if cells.null_count():
        cells = cells.drop_nulls()
    sample: list[str] = cells.head(Judge.sample_size).to_list()
    if len(cells) > len(sample) and all(map(is_no_number, sample)):
        blanks = [text for text in cells.unique() if is_no_number(text)]
        sample = cells.filter(~cells.is_in(blanks)).head(Judge.sample_size).to_list()
    return sample


def _quoted(text: str) -> str:
    return repr(
        text if len(text) <= _LONGEST_VALUE_QUOTED else text[:_LONGEST_VALUE_QUOTED] + "..."
    )
