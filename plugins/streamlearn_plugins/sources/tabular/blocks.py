"""From batches to blocks: each column is converted as its kind demands."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn import Block, Categories, DataError, Fault, Request
from streamlearn.schema import (
    Dates,
    Gaps,
    Judge,
    Kind,
    Notation,
    Numbers,
    Text,
    is_no_number,
    is_not_finite,
)
from streamlearn_plugins.sources.common import quoted

from .batch import CellBatch
from .cells import finish_numbers, labels_in, texts_of
from .extras import sparse_rows
from .partitions import partition_of
from .roles import Roles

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
        self._has_rewards = bool(request.schema.action)
        # The target and the weight, as far as they must be numbers.
        essential = [None if self._has_labels else roles.target, roles.weight]
        self._essential = [name for name in essential if name is not None]
        numeric = {*request.numeric, *self._essential}
        self._gaps, self._partition = request.schema.gaps, partition_of(request.path)
        # The columns of levels that have gaps of their own, as their format declares the levels.
        self.level_gaps: dict[str, Gaps] = {}
        self._judge = Judge(
            notation, self._known, self._origin, notes, numeric, separator, self._gaps
        )
        self._kinds: dict[str, Kind] = {
            name: Text() for name in request.categorical if name not in self._essential
        }
        if self._has_labels and roles.target is not None:
            self._kinds[roles.target] = Text()

    def takes_numbers(self, name: str) -> bool:
        """Say whether a format that stores numbers may give this column as floats, and not text."""
        return name not in self._carry and self._kinds.get(name, _STORED_NUMBERS) is _STORED_NUMBERS

    def is_plain(self, name: str) -> bool:
        """Say whether a plain numeral in this column means its value, however it is spelt."""
        kind = self._kinds.get(name)
        return isinstance(kind, Numbers) and kind.decimal != "comma" and name not in self._carry

    def is_label(self, name: str) -> bool:
        """Say whether this column is used only as labels, of which 1 and 1.0 are the same."""
        return self._has_labels and name == self.roles.target and name not in self._carry

    def ignores_nan(self, name: str) -> bool:
        """Say whether NaN in this column is the same as an empty cell."""
        is_feature = name in self._kinds and self.roles.is_feature(name)
        return is_feature and self._gaps.is_usual and name not in self._carry

    def block(self, rows: CellBatch) -> Block:
        count = len(rows.lines)
        written = {
            name: pl.repeat(value, count, dtype=pl.String, eager=True)
            for name, value in self._partition.items()
        } | dict(rows.columns)
        cells = {name: self._without_gaps(name, column) for name, column in written.items()}
        rows = replace(rows, columns=cells)
        features = list(filter(self.roles.is_feature, cells))
        self._judge_new_columns(rows, [*features, *self._essential])
        names = [name for name in features if not isinstance(self._kinds.get(name), Text)]
        zones = dict(rows.zones)
        values, strays = self._read_numbers(cells, [*names, *self._essential], zones)

        target: NDArray[np.float64] | Categories
        if self.roles.target is None:
            no_labels = Categories(np.full(count, -1), [])
            target = no_labels if self._has_labels else np.full(count, np.nan)
        elif self._has_labels:
            target = labels_in(cells[self.roles.target], self._gaps_of(self.roles.target))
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
        return Block(
            target=target,
            numbers=_matrix([values[name] for name in names], count),
            names=names,
            categories={
                name: Categories.from_cells(texts_of(cells[name]), self._gaps_of(name))
                for name in features
                if name not in values
            },
            sparse=sparse_rows(rows.extras, count),
            is_sparse=False,
            weight=weight,
            carried={name: written[name].fill_null("").to_list() for name in self._carry},
            zones={name: column.to_numpy() for name, column in zones.items()},
            faults=sorted([*skips.values(), *faults], key=lambda fault: fault.row),
            origin=self._origin,
            lines=rows.lines,
        )

    def _gaps_of(self, name: str) -> Gaps:
        return self.level_gaps.get(name, self._gaps)

    def _without_gaps(self, name: str, cells: pl.Series) -> pl.Series:
        """Make null the spellings of `--missing`. The host handles its numeric codes."""
        if self._gaps.is_usual or cells.dtype != pl.String or name == self.roles.weight:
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
        self._kinds |= self._judge.kinds(samples)

    def _require_values(self, name: str, sample: Sequence[str]) -> None:
        """Refuse a target or a weight that holds mostly text, and not just a few strays."""
        kind = Judge(self._judge.notation, dict(self._known), self._origin).kinds({name: sample})
        if not isinstance(text := kind.get(name), Text):
            return
        cells = [cell for cell in sample if not is_no_number(cell)]
        numbers = sum(Numbers("point").read(cell.replace(",", "")) is not None for cell in cells)
        if 2 * numbers >= len(cells):
            return
        held = f"column {name!r} holds text, such as {quoted(text.example)}, not numbers"
        if name == self.roles.weight:
            raise DataError(f"{self._origin}: the weight {held}. Name another with --weight.")
        if self._has_rewards:
            raise DataError(
                f"{self._origin}: the reward {held}. Write a reward as a number, such as 0 or 1, "
                "or name another column with --target."
            )
        raise DataError(
            f"{self._origin}: the target {held}. If it holds labels, use `streamlearn run --loss "
            "logistic`; to predict another column, name it with --target."
        )

    def _read_numbers(
        self, cells: Mapping[str, pl.Series], names: Sequence[str], zones: dict[str, pl.Series]
    ) -> tuple[dict[str, pl.Series], Strays]:
        """Convert the columns of numbers and dates. `zones` receives those of the dates."""
        values = {name: cells[name] for name in names}
        strays: Strays = {}
        for name, column in values.items():
            if column.dtype != pl.String:
                continue
            if isinstance(kind := self._kinds.get(name), Dates):
                values[name], zones[name] = kind.read_column(column)
            elif isinstance(kind, Numbers):
                values[name] = kind.read_column(column)
            else:
                values[name] = pl.Series(np.full(len(column), np.nan))
                continue
            if values[name].null_count() > column.null_count():
                finished, strays[name] = finish_numbers(column, values[name], kind)
                values[name] = pl.Series(finished)
        return values, strays

    def _skips(
        self,
        rows: CellBatch,
        cells: Mapping[str, pl.Series],
        strays: Strays,
        target: NDArray[np.float64] | Categories,
        weight: NDArray[np.float64] | None,
    ) -> Iterator[Fault]:
        """Yield the faults that cost a row. Of several in one row, the most basic comes last."""
        if weight is not None and (name := self.roles.weight) is not None:
            for row in np.flatnonzero(~np.isfinite(weight) | (weight < 0)).tolist():
                complaint = "is not a weight, which must be a number from 0 up"
                text = "" if (cell := cells[name][row]) is None else str(cell)
                if math.isfinite(weight[row]):
                    text = f"{weight[row]:.15g}"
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
        reason = f"{quoted(text.strip())} in column {name!r} {complaint}"
        written = rows.as_written(row) if skipped else ""
        return Fault(row=row, reason=reason, skipped=skipped, column=name, text=written)


def _matrix(columns: Sequence[pl.Series], count: int) -> NDArray[np.float64]:
    if not columns:
        return np.empty((count, 0))
    frame = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])
    # This is quicker than leaving the nulls to `to_numpy`.
    frame = frame.fill_null(np.nan) if any(map(pl.Series.has_nulls, columns)) else frame
    return frame.to_numpy(order="c", writable=True)


def _are_unix_times(cells: pl.Series) -> bool:
    """Say whether numbers are seconds from 1973 to 2286, as JSON, which has no dates, uses."""
    return bool(cells.is_between(1e8, 1e10).all())


def _sample(cells: pl.Series) -> list[str]:
    """Give a column's first cells, or if they all say "missing", its first values."""
    if cells.null_count():
        cells = cells.drop_nulls()
    sample: list[str] = cells.head(Judge.sample_size).to_list()
    if len(cells) > len(sample) and all(map(is_no_number, sample)):
        blanks = [text for text in cells.unique() if is_no_number(text)]
        sample = cells.filter(~cells.is_in(blanks)).head(Judge.sample_size).to_list()
    return sample
