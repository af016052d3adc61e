"""The contract of a source of rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts.block import Block
from streamlearn.contracts.loss import Task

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
    rows
        How many rows are wanted, if the user said. The host stops there by itself.
    seed
        The seed of whatever the source draws at random.
    target, weight
        The columns that hold the target and the sample weights.
    drop, categorical
        The columns to leave out, and those to read as categories whatever they hold.
    """

    task: Task = "regression"
    path: str | None = None
    rows: int | None = None
    seed: int = 0
    target: str | None = None
    weight: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()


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
        How many rows there will be, if that is known.
    progress
        Otherwise `progress()`, if it can tell: the share of the input handed over so far.
    excess_risk
        `excess_risk(loss, weights, intercept)`: how far that model's expected loss is above the
        best linear model's, if the source knows its own law. `loss(y, p)` takes arrays.
    """

    blocks: Iterable[Block]
    target: str
    notes: Sequence[str] = ()
    header: str | None = None
    rows: int | None = None
    progress: Callable[[], float] | None = None
    excess_risk: Callable[[LossOnArrays, Mapping[Hashable, float], float], float] | None = None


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
    """

    open: Callable[[Request], Stream]
    suffixes: Sequence[str] = ()
