"""A data frame as a source, so that its rows go the way of a file's."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Categories, Fault, Request, Source, Stream
from streamlearn.contracts.parts import RawLevels, TypedLabels
from streamlearn.errors import DataError, UsageError
from streamlearn.features.frames import as_frame, as_table, table_block
from streamlearn.features.series_keys import series_names
from streamlearn.features.tables import no_targets
from streamlearn.features.times import with_dates
from streamlearn.schema import Numbers

NAME = "the frame"
_ROWS_PER_BLOCK = 2**16


def is_frame(data: Any) -> bool:
    """Say whether `data` is a pandas, polars or pyarrow frame."""
    return as_frame(data) is not None


def frame_source(frame: Any) -> Source:
    """Make a source of a frame's rows. By default the target is the last column."""
    table = as_frame(as_table(frame))
    columns = list(table.columns)
    if not all(isinstance(name, str) for name in columns):
        raise UsageError("Name the frame's columns with text, or else use `fit` or `learn_many`.")

    def open_stream(request: Request) -> Stream:
        target = request.target if request.labelled else None
        if request.labelled and target is None and columns:
            target = columns[-1]
        _require_columns(columns, target, request)
        if not len(table):
            raise DataError("The frame has no rows.")
        unread = [name for name in (*request.drop, target) if name in columns]
        features = table.drop(unread).to_native()
        block = table_block(as_table(features)) if len(unread) < len(columns) else None
        block = block or Block(target=no_targets(len(table)))
        block = with_dates(_with_categories(block, request), request.schema)
        for name, kind in block.times.items():
            request.schema._note_time(name, kind)
        carried = {name: _spelt(table, name) for name in request.carry}
        block = replace(block, carried=carried, origin=NAME, lines=np.arange(len(block)) + 1)
        if target is not None:
            block = _with_weights(_with_targets(block, table, target, request), request)
        starts = range(0, len(block), _ROWS_PER_BLOCK)
        blocks = (block[start : start + _ROWS_PER_BLOCK] for start in starts)
        return Stream(blocks=blocks, target=target or "", rows=len(block))

    return Source(open=open_stream)


def _require_columns(columns: list[str], target: str | None, request: Request) -> None:
    named = (request.weight, *request.drop, *request.categorical, *request.numeric, *request.carry)
    for name in (target, *(name for name in named if name not in request.optional)):
        if name is not None and name not in columns:
            raise UsageError.unknown("column", name, columns)


def _column(table: Any, name: str) -> Block:
    return table_block(as_table(table[[name]].to_native()))


def _spelt(table: Any, name: str) -> list[str]:
    column = table.get_column(name)
    if column.dtype.is_numeric():
        return [text for (text,) in series_names(_column(table, name), [name])]
    cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return ["" if is_null else str(cell) for cell, is_null in cells]


def _with_categories(block: Block, request: Request) -> Block:
    """Keep the text of the columns that are categories from being judged."""
    texts = {n: c for n, c in block.categories.items() if n in request.categorical}
    levels = {name: RawLevels(column.codes, column.levels) for name, column in texts.items()}
    return replace(block, categories={**block.categories, **levels})


def _with_targets(block: Block, table: Any, name: str, request: Request) -> Block:
    if request.task == "regression":
        return replace(block, target=_numbers(_column(table, name), name, request))
    column, codes = table.get_column(name), dict[Any, int]()
    has_gap = request.schema.gaps.has
    labels = [
        -1
        if is_null or label != label or (isinstance(label, str) and has_gap(label))
        else codes.setdefault(label, len(codes))
        for label, is_null in zip(column.to_list(), column.is_null().to_list(), strict=True)
    ]
    return replace(block, target=TypedLabels(np.array(labels), list(codes)))


def _with_weights(block: Block, request: Request) -> Block:
    """Set the weights apart. A row whose weight is no finite number from 0 is skipped."""
    if (name := request.weight) is None or name not in block.feature_names():
        return block
    weights, reason = _numbers(block, name, request), f"the weight in {name!r} is no number from 0"
    is_good = np.isfinite(weights) & (weights >= 0)
    bad = np.flatnonzero(~is_good).tolist()
    faults = [Fault(row=row, reason=reason, skipped=True, column=name) for row in bad]
    return replace(block.without([name]), weight=np.where(is_good, weights, 0.0), faults=faults)


def _numbers(block: Block, name: str, request: Request) -> Floats:
    """Give a column that must hold numbers, even if they are written as text."""
    numbers = block.numbers_of(name)
    numbers = np.full(len(block), np.nan) if numbers is None else numbers.astype(float)
    if isinstance(column := block.categories.get(name), Categories):
        column, has_gap = column.distinct(), request.schema.gaps.has
        read = [np.nan if has_gap(text) else Numbers("point").read(text) for text in column.levels]
        if None in read:
            raise DataError(
                f"The column {name!r} holds {column.levels[read.index(None)][:60]!r}, which is not "
                "a number. For a target of labels, use a classifier."
            )
        numbers = np.where(column.codes < 0, numbers, np.array([*read, np.nan])[column.codes])
    return numbers
