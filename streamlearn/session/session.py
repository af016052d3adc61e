"""The one loop: it opens the inputs, passes over what was learnt, and hands over the rest."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import itertools
import logging
import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block, Fault, Stream, Task
from streamlearn.contracts.block import located
from streamlearn.errors import DataError, DataWarning, UsageError, warn
from streamlearn.features.times import times_in
from streamlearn.inputs import History, open_inputs
from streamlearn.inputs.blocks import has_target
from streamlearn.inputs.bookmarks import Bookmark
from streamlearn.inputs.formats import first_blocks, following
from streamlearn.inputs.resumption import Finder, Input, Resumption
from streamlearn.model import Model, Settings
from streamlearn.model.vetting.lacking import check_columns
from streamlearn.model.vetting.screening import objections, surplus_labels
from streamlearn.phrases import counted
from streamlearn.registry import installed_registry
from streamlearn.registry.specs import arguments_in, name_in, parameters_of
from streamlearn.schema import Dates, Schema
from streamlearn.scoring import Ledger
from streamlearn.session.outputs import Rejects
from streamlearn.session.reading import Reading, feature_as_target
from streamlearn.session.shuffling import Spool

# progress(the share done if it is known, the rows read, the mean loss if there is one)
Progress = Callable[[float | None, int, float | None], None]

_Item = TypeVar("_Item")
_log = logging.getLogger("streamlearn")


class Session(contextlib.ExitStack):
    """One pass over some input, for a `model`, or for those that `new_model` will make.

    Iterating gives blocks in which a skipped row has no target. If it `keeps_track`, rows that were
    learnt before are left out, and the new ones are noted in the model's history.
    """

    def __init__(
        self,
        reading: Reading,
        task: Task = "regression",
        model: Model | None = None,
        *,
        is_labelled: bool = True,
        keeps_track: bool = False,
        progress: Progress | None = None,
    ):
        super().__init__()
        self.reading, self._progress = reading, progress
        self.schema = model.schema if model else Schema()
        self.history = model.history if model else History()
        self._models = [model] if model else []
        self.ledger, self.passed = Ledger(reading.strict), 0
        self.rejects = Rejects(self, reading.rejects, self.history.outputs.get("rejects"))
        # These may be replaced before the first row.
        self.tell: Callable[[str], None] = warn
        self.on_input: Callable[[Resumption], None] = lambda _: None
        self.stop_every: int | None = None
        # Each input is checked for the columns of this model.
        self.trained = model if model and model.rows else None
        # The column by which the rows will be sorted, and so by which a file may have grown.
        self.sorts_by: str | None = None
        self.limit, self.bookmarks = reading.rows or sys.maxsize, self.history.bookmarks

        self._keeps_track = keeps_track and not reading.is_anonymous
        self._bookmark: Bookmark | None = None
        # The rows above the bookmark's end that are yet to be learnt.
        self._unlearnt: Integers = np.zeros(0, np.int64)
        self._is_recorded = True
        # The input being read, the rows before it, and those read but not yet handed over.
        self._number, self._rows_before, self._rows_waiting = 0, 0, 0
        self._spec = reading.spec_after(self.history)
        self._queue = _queue_name(self._spec) if self._keeps_track and not reading.data else ""
        self._start = self.history.positions.get(self._queue, {"position": None, "rows": 0})
        self._name_choices(model, is_labelled)
        request = reading.request(task, self.schema, self.history, is_labelled)
        self.request = dataclasses.replace(
            request,
            position=self._start["position"],
            growing=self._keeps_track and not reading.takes_last_line,
        )
        self._streams = self._open(reading.paths)
        self.first = self.stream = self._open_first()
        self.callback(self.note_position)

    @property
    def position(self) -> int:
        """The rows so far, from the top of the first input."""
        return self.passed + self.ledger.rows_read

    def first_block(self) -> Block | None:
        """Look at the first block, before any is read."""
        first, blocks = peeked(self.first.blocks)
        if first is not None:
            self.first = self.stream = dataclasses.replace(self.first, blocks=blocks)
        return first

    def new_model(self, settings: Settings) -> Model:
        self._models.append(model := Model(settings, self.schema))
        model.history = self.history
        return model

    def __iter__(self) -> Iterator[Block]:
        self.bookmarks.begin_session()
        for number, stream in enumerate(itertools.chain([self.first], self._streams)):
            self.stream, self._number, self._rows_before = stream, number, self.position
            if stream.is_log and self.request.labelled and not self.schema.action:
                raise UsageError(
                    f"{self.reading.name} is a log of choices, from which only a bandit learns. "
                    "Give it to `run` for a new one, or to `learn_from` with an SMDBandit."
                )
            if stream.blocks == ():
                continue
            for count, whole in enumerate(self._pieces(self._unread())):
                if not count and self.trained:
                    check_columns(whole, self.trained, is_learnt=not self.trained.is_frozen)
                block, refusal = self.ledger.screen(self._with_objections(whole))
                self._is_recorded = False
                yield block
                self.record(block)
                if refusal:
                    raise refusal
                self.show_progress(self.share_read() if self._progress else None)
            if self.position >= self.limit:
                break
        if self.passed and not self.ledger.rows_read:
            counted_from = " --rows counts from the top of the input." if self.reading.rows else ""
            _log.warning(f"There are no new rows.{counted_from}")

    def record(self, block: Block) -> None:
        """Count the rows of the latest block that were used. Unless this is called, all were."""
        if self._is_recorded:
            return
        self._is_recorded = True
        self.ledger.record(block)
        if self._bookmark:
            if len(self._unlearnt):
                done, self._unlearnt = np.split(self._unlearnt, [len(block)])
                self._bookmark.gaps = np.setdiff1d(self._bookmark.gaps, done[has_target(block)])
            else:
                self._bookmark.advance(block)
            if self.sorts_by:
                self._bookmark.note_times(times_in(block, self.sorts_by))
        self.rejects.write(self.stream.header, [f.text for f in block.faults if f.skipped])
        for example in self.ledger.news():
            self.tell(example)

    def again(
        self, only_starts: bool = False, paths: Sequence[str] = ()
    ) -> contextlib.closing[Generator[Block, None, None]]:
        """Give the blocks of the same files, or of some, from the top. Nothing is kept of them."""
        request = dataclasses.replace(self.request, schema=copy.deepcopy(self.schema))
        if paths:
            request = following(request, self.first)
        blocks = first_blocks(paths or self.reading.paths, self._spec, request, only_starts)
        return contextlib.closing(blocks)

    @property
    def is_sized(self) -> bool:
        """Whether the input tells how long it is. `--rows` is only a limit."""
        return bool(self.stream.rows or self.stream.progress) and (
            len(self.reading.paths) < 2 or self._sizes is not None
        )

    def share_read(self, in_hand: int = 0) -> float | None:
        """Estimate how much of this run's rows is read, with so many `in_hand` yet to be recorded.

        Rows that an earlier run learnt are no part of it. None if the length is unknown.
        """
        stream, position = self.stream, self.position + in_hand
        totals: list[float] = [self.reading.rows] if self.reading.rows else []
        read = position + self._rows_waiting
        if stream.rows:
            share = self._share_of_files((read - self._rows_before) / stream.rows)
        else:
            share = self._share_of_files(stream.progress()) if stream.progress else None
        if share:
            # A queue's progress counts from where this run started.
            start = self.passed if self._queue and stream.position else 0
            totals.append(start + round((read - start) / share))
        if not totals:
            return None
        return min((position - self.passed) / max(min(totals) - self.passed, 1), 1.0)

    def show_progress(self, share: float | None) -> None:
        if self._progress:
            is_scored = len(self._models) == 1 and self.request.labelled
            is_scored &= not self.schema._is_bandit
            loss = self._models[0].books.scores.mean_loss if is_scored else None
            self._progress(share, self.ledger.rows_read, loss)

    def note_position(self) -> None:
        """Put a queue's place in the history. Bookmarks are always up to date."""
        if self._queue and self.first.position:
            rows = self.ledger.rows_read
            place = {"position": self.first.position(rows), "rows": self._start["rows"] + rows}
            self.history.positions[self._queue] = place

    def _with_objections(self, block: Block) -> Block:
        """Mark as bad the rows that the source could read, but the model cannot learn."""
        found = objections(self._models[0], block) if self._models else {}
        if self._models and self.stream.position:
            # A queue's message cannot be mended, so it must not stop every run.
            found |= surplus_labels(self._models[0], block)
        for fault in block.faults:
            if fault.skipped:
                found.pop(fault.row, None)
        more = [
            Fault(row=row, reason=reason, skipped=True, column=column, text=_spelt(block, row))
            for row, (column, reason) in found.items()
        ]
        faults = sorted([*block.faults, *more], key=lambda fault: fault.row)
        return dataclasses.replace(block, faults=faults) if more else block

    def _name_choices(self, model: Model | None, is_labelled: bool) -> None:
        choices = self.reading.choices
        if model and model.settings.is_bandit:
            if is_labelled:
                model.name_choices(*choices)
        elif model and any(choices):
            raise UsageError(
                "--action, --propensity and --simulate-bandit are for a bandit, and this model is "
                "none. Start a new one."
            )
        elif any(choices):
            self.schema._name_choices(*choices)

    def _open(self, paths: list[str]) -> Iterator[Stream]:
        def note_kinds() -> None:
            if self._models:
                max(self._models, key=lambda model: model.rows).note_kinds()

        return open_inputs(installed_registry(), paths, self._spec, self.request, note_kinds)

    def _open_first(self) -> Stream:
        """Open the first input. If it is refused, the model is as it was."""
        before = self.schema._export()
        try:
            schema = self.schema
            schema.time, schema.delay, schema.id = self.reading.lateness(schema)
            schema.wait, schema.otherwise = self.reading.patience(schema, self.request.task)
            if self.reading.missing is not None:
                self.schema.missing = list(self.reading.missing)
            first = next(self._streams)
            is_named = self.reading.is_frame or not self.reading.is_anonymous
            is_taught = self._models and self.request.labelled and is_named
            if is_taught and any(first.target in c for c in self._models[0].learner.space.kinds()):
                raise feature_as_target(first.target)
            if (
                self.request.labelled
                and schema._is_bandit
                and first.target in schema._choice_columns
            ):
                raise UsageError(
                    f"The last column, {first.target!r}, is no reward. Name that with --target."
                )
            if self.request.labelled and first.target in self.reading.series:
                raise UsageError(
                    f"The column {first.target!r} is the target, so it is no --series."
                )
        except BaseException:
            self.schema._restore(before)
            raise
        if self.request.labelled:
            self.reading.remember(self.request, self._spec, first, self.history)
        return first

    def _unread(self) -> Iterator[Block]:
        """Give the input's rows that were not learnt before."""
        stream = self.stream
        if not self._keeps_track or (self._queue and stream.position):
            self.passed += self._start["rows"]
            self.rejects.write(stream.header, [])
            return iter(stream.blocks)
        place = Finder(self.bookmarks, self._input()).resumption()
        mark = place.bookmark
        mark.is_partial = self.reading.is_partial
        if place.filled:
            self._check_filling(mark.name, place.filled)
        blocks = self._past(
            place, self._reopened(mark.name) if place.blocks is None else place.blocks
        )
        self.bookmarks.add(mark, place.replaced)
        self._bookmark = mark
        if passed := mark.rows - len(self._unlearnt):
            _log.info(f"{mark.name}: carrying on after the {counted(passed, 'row')} already read.")
        self.passed += passed
        self.rejects.write(stream.header, [])
        self.on_input(place)
        return blocks

    def _input(self) -> Input:
        """Describe the open input. Rows that the model refuses count as skipped, as they did."""
        first, blocks = peeked(self.stream.blocks)
        is_source = not self.reading.data
        name = first.origin if first is not None and not is_source else self.reading.name
        if is_source:
            name += f" (seed {self.request.seed})"

        @contextlib.contextmanager
        def again() -> Iterator[Iterator[Block]]:
            with (
                warnings.catch_warnings(action="ignore", category=DataWarning),
                self.again(paths=[name]) as same,
            ):
                yield map(self._with_objections, same)

        return Input(
            name=name,
            blocks=map(self._with_objections, blocks),
            again=again if not is_source and os.path.isfile(name) else None,
            is_source=is_source,
            has_dates=bool(self.schema.time or self.schema.columns_of(Dates)),
            sorts_by=None if self.reading.rows else self.sorts_by,
        )

    def _check_filling(self, name: str, rows: int) -> None:
        """Refuse targets that were filled in, if a lag has already moved past their rows."""
        found = f"{name}: {counted(rows, 'row')} that had no usable target when read can now be"
        if any(model.derivation.needs_order for model in self._models):
            raise DataError(
                f"{found} learnt, but not by this model, whose lags have moved on. Start a new "
                "model on the whole file. From then on, add a row only once it has its target, or "
                "join late targets with --id."
            )
        _log.info(f"{found} learnt, and will be.")

    def _reopened(self, name: str) -> Iterator[Block]:
        if self.reading.data and not os.path.isfile(name):
            raise DataError(
                f"{name} starts like an input that the model has read, but then differs, and a "
                "pipe cannot be rewound. Write it to a file, and resume on that."
            )
        self.stream = next(self._open([name] if self.reading.data else []))
        return map(self._with_objections, self.stream.blocks)

    def _past(self, place: Resumption, blocks: Iterator[Block]) -> Iterator[Block]:
        """Move the bookmark past the last row read before. Give the unread rows above it first."""
        mark, is_read, spool = place.bookmark, place.is_read, self.enter_context(Spool())
        rest = []
        while mark.rows < len(is_read) and (block := next(blocks, None)) is not None:
            flags = is_read[mark.rows : mark.rows + len(block)]
            if not flags.all():
                spool.add(block.take(np.flatnonzero(~flags)))
            mark.advance(block[: len(flags)])
            if self.sorts_by:
                mark.note_times(times_in(block[: len(flags)], self.sorts_by))
            rest = [block[len(flags) :]]
        self._unlearnt = np.flatnonzero(~is_read[: mark.rows])
        mark.gaps = np.union1d(mark.gaps, self._unlearnt)
        return itertools.chain((block for block, _ in spool.in_order()), rest, blocks)

    def _pieces(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Cut blocks at each multiple of `stop_every`, and at the last row wanted."""
        limit, every = self.limit, self.stop_every or sys.maxsize
        while self.position < limit and (block := next(blocks, None)) is not None:
            done = 0
            while done < len(block) and self.position < limit:
                size = min(limit - self.position, every - self.position % every)
                self._rows_waiting = max(len(block) - done - size, 0)
                yield block[done : done + size]
                done += size

    def _share_of_files(self, share_of_latest: float) -> float | None:
        """Weigh the inputs by their sizes. None if one of several is a pipe."""
        if len(self.reading.paths) < 2:
            return share_of_latest
        if self._sizes is None:
            return None
        done = sum(self._sizes[: self._number]) + share_of_latest * self._sizes[self._number]
        return done / sum(self._sizes)

    @functools.cached_property
    def _sizes(self) -> list[int] | None:
        with contextlib.suppress(OSError):
            if self.reading.has_files:
                return [os.path.getsize(path) + 1 for path in self.reading.paths]
        return None


def _spelt(block: Block, row: int) -> str:
    """Spell a row out for `--rejects`, since the source has not kept its line."""
    return f"# {located(block, row, dict(next(block[row : row + 1].to_records())))}"


def peeked(items: Iterable[_Item]) -> tuple[_Item | None, Iterator[_Item]]:
    """Give the first item, and an iterator over all of them."""
    rest = iter(items)
    head = list(itertools.islice(rest, 1))
    return head[0] if head else None, itertools.chain(head, rest)


def _queue_name(spec: str) -> str:
    """Name a queue by its source and first argument, however the spec is written."""
    registry = installed_registry()
    registry.create("source", spec)
    offer = next(offer for offer in registry.offers["source"] if offer.name == name_in(spec))
    first = next(iter(parameters_of(offer.factory)), "")
    return f"{offer.name}:{arguments_in(spec, offer.factory).get(first, '')}"
