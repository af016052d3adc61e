"""From JSON messages to blocks, whether they come from a file or from a queue."""

from __future__ import annotations

import difflib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from streamlearn import Block, Categories, Fault, Request, UsageError
from streamlearn.schema import Notation
from streamlearn_plugins.sources.tabular.batch import (
    MOST_CELLS_IN_A_BATCH,
    OPENING_ROWS,
    CellBatch,
    tidy_name,
)
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.key_columns import MOST_LATER_COLUMNS, KeyColumns
from streamlearn_plugins.sources.tabular.nested_columns import FlatColumns, members_of
from streamlearn_plugins.sources.tabular.nesting import Flat, Tag
from streamlearn_plugins.sources.tabular.partitions import partition_of
from streamlearn_plugins.sources.tabular.reading_ahead import results_of
from streamlearn_plugins.sources.tabular.roles import assign_roles, required_columns

from .messages import Messages, read_message
from .parser import JsonParser, Parsed
from .shape import Shape

_JSONL = Notation("jsonl")
# Python reads fewer messages than this before polars has started.
FEWEST_FOR_POLARS = 200
_MOST_EXAMPLES = 50


class JsonReader:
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
        self._shape, self._parser = Shape(), JsonParser()
        # Some good messages that Python had to read, which the shape has yet to take in.
        self._examples: list[bytes] = []
        self._unseen: list[str] = []
        self._opening_names: list[str] = []

    def blocks(self, groups: Iterable[Messages]) -> Iterator[Block]:
        """Give one row for each message, in blocks of a few megabytes."""
        return map(self._block, results_of(self._jobs(groups), self._request.path))

    @property
    def is_settled(self) -> bool:
        return self._settled is not None

    def check_names(self) -> None:
        """Refuse a column that was asked for but not in the first block, as no more will come."""
        for name in self._unseen:
            if name != self._late_target:
                raise UsageError.unknown("column", name, self._opening_names)

    def _jobs(self, groups: Iterable[Messages]) -> Iterator[Callable[[], Parsed]]:
        for messages in groups:
            done = 0
            while done < len(messages):
                part = messages.part(done, self._most_rows(messages, done))
                done += len(part)
                if not self._settled or len(part) < FEWEST_FOR_POLARS:
                    yield functools.partial(Parsed, part)
                    continue
                self._shape.widen(self._examples, *self._settled)
                self._examples = []
                yield functools.partial(self._parser.parse, part, self._shape.grammar)

    def _most_rows(self, messages: Messages, first: int) -> int:
        if self._settled:
            return self._settled[1].most_rows()
        opening = range(first, min(first + OPENING_ROWS, len(messages)))
        width = max(messages[row].count(b",") for row in opening)
        return min(max(4 * MOST_CELLS_IN_A_BATCH // (width + MOST_LATER_COLUMNS), 1), OPENING_ROWS)

    def _block(self, parsed: Parsed) -> Block:
        messages, flat = parsed.messages, self._flattened(parsed)
        is_doubtful = flat.is_doubtful if flat else np.ones(len(messages), bool)
        rows, spoilt = self._read(messages, np.flatnonzero(is_doubtful).tolist())
        batch = CellBatch(
            columns={}, lines=messages.lines, as_written=messages.as_written, spoilt=spoilt
        )
        if self._settled is None:
            if not any(rows):
                return self._without_columns(batch)
            self._settled = self._settle([row for row in rows if row])
        maker, keys = self._settled
        columns, extras = keys.gather(rows, is_doubtful, flat.cells if flat else {})
        self._plain_keys.update(keys.names, self._dropped)
        parts = [extras, *flat.extras] if flat else [extras]
        return maker.block(replace(batch, columns=columns, kinds=keys.flags, extras=parts))

    def _flattened(self, parsed: Parsed) -> FlatColumns | None:
        """Name the values that polars has parsed, if it has."""
        if parsed.objects is None or self._settled is None:
            return None
        keys = self._settled[1]
        flat = FlatColumns(len(parsed.messages), keys, self._dropped)
        flat.doubt(parsed.objects.is_null())
        for key, member in members_of(parsed.objects):
            flat.add(tidy_name(key), member)
        # polars cannot tell a flag that is absent, and so false, from one that is null.
        for name in filter(keys.names.__contains__, keys.flags):
            pattern, is_exact = self._shape.null_pattern(name)
            is_null = parsed.messages.texts.str.contains(pattern)
            if name in flat.cells:
                flat.cells[name] = keys.false_where_absent(name, flat.cells[name])
            if name in flat.cells and is_exact:
                flat.cells[name] = flat.cells[name].set(is_null, None)
            else:
                flat.doubt(is_null)
        return flat

    def _read(self, messages: Messages, places: list[int]) -> tuple[list[Flat], dict[int, str]]:
        """Read some messages in Python. Also say why any of them is no row."""
        if places and not self._plain_keys:
            # The others are likely to have the same keys, which then need no tidying.
            first = read_message(messages[places[0]], self._dropped, set())
            if isinstance(first, dict):
                self._plain_keys = {k for k in first.keys() - self._dropped if first[k] is not Tag}
        read = [read_message(messages[at], self._dropped, self._plain_keys) for at in places]
        spoilt = {at: row for at, row in zip(places, read, strict=True) if isinstance(row, str)}
        if good := [at for at in places if at not in spoilt]:
            self._examples = [messages[at] for at in good[:: len(good) // _MOST_EXAMPLES + 1]]
        return [{} if isinstance(row, str) else row for row in read], spoilt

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
        return maker, KeyColumns(maker, always, request.schema.kinds)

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
    """Give the key that ends most rows, since some may lack their target."""
    lasts = Counter(
        next((key for key in reversed(row) if key not in unused and row[key] is not Tag), None)
        for row in rows
    )
    del lasts[None]
    return max(lasts, key=lasts.__getitem__, default=None)
