"""From JSON messages to blocks, whether they come from a file or from a queue."""

from __future__ import annotations

import difflib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from streamlearn import Block, Categories, Fault, Request, UsageError
from streamlearn.schema import Notation
from streamlearn_plugins.sources.tabular.batch import MOST_CELLS_IN_A_BATCH, OPENING_ROWS, CellBatch
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.keyed_rows import MOST_LATER_COLUMNS, Flat, KeyColumns
from streamlearn_plugins.sources.tabular.nesting import Tag
from streamlearn_plugins.sources.tabular.partitions import partition_of
from streamlearn_plugins.sources.tabular.roles import assign_roles, required_columns
from streamlearn_plugins.sources.tabular.scanning import TableScanner

from .fast_path import scan_flat_rows
from .messages import read_message

_JSONL = Notation("jsonl")


class JsonRows:
    """Turns messages, each one JSON object, into blocks.

    The first call that brings an object settles `target`, and adds to `notes` how the rows were
    understood. `request.origin` names the messages' source in faults and errors.
    """

    def __init__(self, request: Request, notation: Notation = _JSONL) -> None:
        self.notes: list[str] = []
        self.target = request.target or ""
        self._request = request
        self._notation = notation
        self._late_target = request.target if request.schema.id else None
        self._dropped = frozenset(request.drop) - frozenset(request.carry)
        self._plain_keys: set[str] = set()
        self._settled: tuple[BlockMaker, KeyColumns] | None = None
        self._scanner = TableScanner("scan_json", request.path)
        self._unseen: list[str] = []
        self._opening_names: list[str] = []

    def blocks(self, messages: Sequence[bytes], numbers: Sequence[int]) -> Iterator[Block]:
        """Like `block`, for any number of messages: each block is kept to a few megabytes."""
        done = 0
        while done < len(messages):
            if self._settled:
                width, most = len(self._settled[1].names), len(messages)
            else:
                width = max(m.count(b",") for m in messages[done : done + OPENING_ROWS])
                most = OPENING_ROWS
            fitting = 4 * MOST_CELLS_IN_A_BATCH // (width + MOST_LATER_COLUMNS)
            part = slice(done, done + max(min(most, fitting), 1))
            yield self.block(messages[part], numbers[part])
            done = part.stop

    def block(self, messages: Sequence[bytes], numbers: Sequence[int]) -> Block:
        """One row for each message. `numbers` are what faults call them: lines, or offsets."""
        if messages and not self._plain_keys:
            # The others are likely to have the same keys, which then need no tidying.
            first = read_message(messages[0], self._dropped, set())
            if isinstance(first, dict):
                self._plain_keys = {k for k in first.keys() - self._dropped if first[k] is not Tag}
        read = [read_message(message, self._dropped, self._plain_keys) for message in messages]
        spoilt = {at: row for at, row in enumerate(read) if isinstance(row, str)}
        rows = [{} if isinstance(row, str) else row for row in read]

        def as_written(row: int) -> str:
            return " ".join(messages[row].decode(errors="replace").split("\n"))

        lines = np.array(numbers, np.intp)
        batch = CellBatch(columns={}, lines=lines, as_written=as_written, spoilt=spoilt)
        if self._settled is None:
            if not any(rows):
                return self._without_columns(batch)
            self._settled = self._settle([row for row in rows if row])
        maker, keyed = self._settled
        columns, extras = keyed.gather(rows, maker.takes_numbers)
        self._plain_keys.update(keyed.names, self._dropped)
        return maker.block(replace(batch, columns=columns, kinds=keyed.kinds, extras=extras))

    def scan(self, chunk: bytes, first_line: int) -> tuple[Block, int] | None:
        """The flat rows of known keys that some lines start with, and how many bytes they take."""
        if not (self._settled and self._scanner.is_worthwhile(chunk)):
            return None
        return scan_flat_rows(self._scanner, chunk, first_line, *self._settled, self._opening_names)

    @property
    def is_settled(self) -> bool:
        return self._settled is not None

    def check_names(self) -> None:
        """Refuse a column that was asked for but not in the first block, as no more will come."""
        for name in self._unseen:
            if name != self._late_target:
                raise UsageError.unknown("column", name, self._opening_names)

    def _settle(self, rows: Sequence[Flat]) -> tuple[BlockMaker, KeyColumns]:
        request = self._request
        names = {name: None for row in rows for name, value in row.items() if value is not Tag}
        self._opening_names = list(names)
        known = {*names, *partition_of(request.path)}
        self._unseen = [name for name in required_columns(request) if name not in known]
        for name in self._unseen:
            # A key may well appear later, unless it looks misspelt or every row should have it.
            is_overdue = name in (request.target, request.weight) and len(rows) > OPENING_ROWS / 2
            is_overdue &= name != self._late_target
            if is_overdue or _resembles(name, self._opening_names):
                raise UsageError.unknown("column", name, names)
            self.notes.append(f"no {name!r} in the first rows")
        if request.labelled and request.target is None:
            request = replace(request, target=_usual_last(rows, {request.weight, *request.drop}))
        roles = assign_roles(request, [*names, *self._unseen], self.notes)
        self.target = roles.target or ""
        always = [name for name in (roles.target, roles.weight, *request.carry) if name is not None]
        always = [name for name in always if name in names or name not in known]
        maker = BlockMaker(request, roles, self._notation, self.notes)
        return maker, KeyColumns(roles.is_feature, always, request.schema.kinds)

    def _without_columns(self, batch: CellBatch) -> Block:
        count, request = len(batch.lines), self._request
        no_labels = Categories(np.full(count, -1), [])
        return Block(
            target=no_labels if request.task == "binary" else np.full(count, np.nan),
            carried={name: [""] * count for name in request.carry},
            faults=[
                Fault(row=row, reason=reason, skipped=True, text=batch.as_written(row))
                for row, reason in batch.spoilt.items()
            ],
            origin=request.origin,
            lines=batch.lines,
        )


def _resembles(name: str, names: Sequence[str]) -> bool:
    folded = [known.casefold() for known in itertools.islice(names, MOST_LATER_COLUMNS)]
    return bool(difflib.get_close_matches(name.casefold(), folded, cutoff=0.8))


def _usual_last(rows: Sequence[Flat], unused: set[str | None]) -> str | None:
    """The key that ends most rows, since some may lack their target."""
    lasts = Counter(
        next((key for key in reversed(row) if key not in unused and row[key] is not Tag), None)
        for row in rows
    )
    del lasts[None]
    return max(lasts, key=lasts.__getitem__, default=None)
