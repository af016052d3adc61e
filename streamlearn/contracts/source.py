"""The contract of a source of rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts.block import Block
from streamlearn.contracts.law import Law
from streamlearn.contracts.loss import Task
from streamlearn.schema import Schema

LossOnArrays = Callable[[NDArray[np.float64], NDArray[np.float64]], NDArray[np.float64]]


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked of a source.

    Parameters
    ----------
    task
        The task of the loss, which decides whether targets are numbers or labels.
    path
        The file to read, or `-` for standard input. None for a source that reads no files.
    chunks
        That file's content, decompressed, in pieces that may end anywhere. From a live pipe, they
        come as it arrives.
    origin
        What to call the file in messages.
    rows
        How many rows are wanted, if the user said. The host stops there by itself.
    seed
        The seed of whatever the source draws at random.
    target, weight
        The columns that hold the target and the sample weights.
    drop, categorical
        The columns to leave out, and those to read as categories whatever they hold.
    numeric
        The columns to read as numbers even where they hold mostly text.
    optional
        The names, among `weight`, `drop`, `categorical` and `numeric`, that the input may lack. It
        has the `target` too if that comes from an earlier input, and a format may have its own.
    schema
        What earlier inputs showed of the columns. A format of text cells gives its `kinds` to a
        `Judge`, so that it reads them as every other format does. The host applies its `missing`.
    conventions
        Anything else that earlier inputs showed of how they are written. A source may add to it,
        and consult it where its own input is ambiguous. A model keeps it.
    labelled
        False if the rows are only to be predicted. Then no column is the target or the weight, no
        row is skipped for its label, and every row's target is missing.
    carry
        The columns to hand over in `Block.carried` too, whether or not they are features.
    position
        What `Stream.position` gave when the model that is being resumed was saved. A model
        keeps one for each value of the source's first argument, such as a topic.
    part
        One of the values that `Source.split` gave: read only those rows.
    growing
        True if the file changed in the last moments, and a later run can carry on in it. Then leave
        out a last line that has no line end, since it may be half written.
    read
        `read(path)`: opens a file in its own format, with this request's task and columns, for a
        source that draws on one.
    """

    task: Task = "regression"
    path: str | None = None
    chunks: Iterator[bytes] | None = None
    origin: str = ""
    rows: int | None = None
    seed: int = 0
    target: str | None = None
    weight: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    optional: Sequence[str] = ()
    schema: Schema = field(default_factory=Schema)
    conventions: dict[str, str] = field(default_factory=dict)
    labelled: bool = True
    carry: Sequence[str] = ()
    position: Any = None
    part: Any = None
    growing: bool = False
    read: Callable[[str], Stream] | None = None


@dataclass(frozen=True, kw_only=True)
class Stream:
    """An open source.

    Parameters
    ----------
    blocks
        The rows, in order. Keep each block to a few megabytes.
    target
        The name of the target.
    notes
        Short phrases on how the input was understood, such as `separator ';'`.
    header
        The text that must precede rejected rows for them to be read again, without a line end.
    rows
        How many rows there will be, if that is known. A file with none says 0.
    progress
        `progress()`, where `rows` is not known: the share of the input handed over so far.
    excess_risk
        `excess_risk(loss, weights, intercept)`: how far that model's expected loss is above the
        best linear model's, if the source knows its own law. `loss(y, p)` takes arrays.
    law
        What it knows of the distribution of its rows, from which guarantees are computed.
    position
        `position(rows)`: where to carry on after the first `rows` rows of this stream, in terms
        that JSON can hold. Only for a source that cannot give the same rows again, such as a
        queue; the host resumes any other by reading past the rows that it has learnt. It is called
        before each save, and `rows` never falls before the start of the latest block.
    answer
        `answer(block, columns)`: hears the predictions for each part of a block, in order.
        `columns` holds a list under each column of `--predictions`, such as `prediction`,
        `probability` or `lower`. A skipped row has None.
    is_log
        Whether the format itself says that the rows are a log of choices, so that `run` learns a
        bandit. The blocks then hold the columns `schema.action` and `schema.propensity_column`.
    """

    blocks: Iterable[Block]
    target: str
    notes: Sequence[str] = ()
    header: str | None = None
    rows: int | None = None
    progress: Callable[[], float] | None = None
    excess_risk: Callable[[LossOnArrays, Mapping[Hashable, float], float], float] | None = None
    law: Law | None = None
    position: Callable[[int], Any] | None = None
    answer: Callable[[Block, Mapping[str, Sequence[Any]]], None] | None = None
    is_log: bool = False


@dataclass(frozen=True, kw_only=True)
class Source:
    """A file format, a generator or a data set.

    Parameters
    ----------
    open
        Starts the stream. It raises `UsageError` for a request that makes no sense, such as an
        unknown column, and `DataError` for input that it cannot read.
    suffixes
        For a file format, how its files' names end before any compression suffix: `(".csv",)`.
        `"*"` claims the files, and standard input, that no other format claims.
    recognises
        `recognises(head)`: whether a file that starts with these decompressed bytes is in this
        format. `head` may be as short as one line.
    split
        `split(request, count)`: up to `count` values for `Request.part`, which can be pickled and
        in order share out all the rows; or none, if this input cannot be cut. For `--workers`.
    """

    open: Callable[[Request], Stream]
    suffixes: Sequence[str] = ()
    recognises: Callable[[bytes], bool] | None = None
    split: Callable[[Request, int], Sequence[Any]] | None = None
