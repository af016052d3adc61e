"""Our files and sources, read from Python: as river's `(x, y)` pairs, or straight into a model."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from streamlearn.adapters.sources import as_source
from streamlearn.contracts import Block, Categories, Request, Source, Task
from streamlearn.contracts.block import located
from streamlearn.errors import DataWarning, UsageError
from streamlearn.features import records_in
from streamlearn.inputs import expand_paths, open_inputs
from streamlearn.model.labels import Labels
from streamlearn.registry import installed_registry

if TYPE_CHECKING:
    from streamlearn.estimators import SMDClassifier, SMDRegressor

_SKIPS_SHOWN = 5

Path = str | os.PathLike[str]


def as_pairs(
    *data: Path,
    source: str | Source | Iterable[Any] | None = None,
    task: Task | None = None,
    positive: Any = None,
    target: str | None = None,
    weight: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    rows: int | None = None,
    seed: int = 0,
) -> Iterable[tuple[Any, ...]]:
    """The rows of files or of a source, as river's `(x, y)` pairs.

    A weighted row is `(x, y, {"w": weight})`, as `progressive_val_score` expects. In `x`, a number
    is a float, a category is text and a gap is None. Rows that are broken or have no target are
    left out, with a `DataWarning`. Each loop over the result reads the input again.

    Parameters
    ----------
    data
        Files or patterns, in any installed format.
    source
        A spec such as `"iid:features=5"`, or a `Source`. With files, their format.
    task
        `"regression"`, the default, makes `y` a float; `"binary"` leaves labels as they are.
    positive
        A label. It implies a binary task, and makes `y` True for that label and False for others.
    target, weight, drop, categorical, rows, seed
        As the command line's options of those names.

    Examples
    --------
    >>> [(len(x), type(y)) for x, y in as_pairs(source="iid:features=3", rows=2)]
    [(3, <class 'float'>), (3, <class 'float'>)]
    """
    if task is not None and task not in get_args(Task):
        raise UsageError.unknown("task", task, get_args(Task))
    if positive is not None and task == "regression":
        raise UsageError("`positive` is for a binary task.")
    task = task or ("regression" if positive is None else "binary")
    request = _request(task, target, weight, drop, categorical, rows, seed)
    return _Pairs(_reader(data, source, request), positive)


def learn_from(
    model: SMDRegressor | SMDClassifier,
    *data: Path,
    source: str | Source | Iterable[Any] | None = None,
    target: str | None = None,
    weight: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    rows: int | None = None,
    seed: int = 0,
) -> None:
    """Teach one of our estimators the rows of files or of a source, a block at a time.

    The arguments are those of `as_pairs`, and `source` may also be any iterable of pairs.

    Examples
    --------
    >>> from streamlearn import SMDRegressor
    >>> model = SMDRegressor()
    >>> learn_from(model, source=(({"area": a % 90}, 3 * (a % 90)) for a in range(2000)))
    >>> round(model.weights["area"], 1)
    3.0
    """
    from streamlearn.estimators.base import LinearEstimator

    if not isinstance(model, LinearEstimator):
        raise UsageError(
            f"learn_from takes an SMDRegressor or an SMDClassifier, not a {type(model).__name__}. "
            "For any other model, loop over as_pairs."
        )
    request = _request(model._task, target, weight, drop, categorical, rows, seed)
    for block, usable in _reader(data, source, request)():
        kept: Any = block.target
        if isinstance(kept, Categories):
            kept = Categories(np.where(usable, kept.codes.astype(int), -1), kept.levels)
        else:
            kept = np.where(usable, kept, math.nan)
        model._model.run_block(replace(block, target=kept))


# Gives each block, and which of its rows can be learnt.
_Reader = Callable[[], Iterator[tuple[Block, NDArray[np.bool_]]]]


@dataclass(frozen=True)
class _Pairs:
    read: _Reader
    positive: Any

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        labels, has_rows, has_positive = Labels(self.positive), False, False
        for block, usable in self.read():
            if isinstance(block.target, Categories):
                targets = [block.target.levels[c] for c in block.target.codes[usable].tolist()]
            else:
                targets = block.target[usable].tolist()
            if self.positive is not None:
                is_positive = {label: labels.sign(label) > 0 for label in set(targets)}
                targets = [is_positive[label] for label in targets]
                has_rows, has_positive = has_rows or bool(targets), has_positive or any(targets)
            columns: list[Iterable[Any]] = [_features(block, usable), targets]
            if block.weight is not None:
                columns.append({"w": weight} for weight in block.weight[usable].tolist())
            yield from zip(*columns, strict=True)
        if has_rows and not has_positive:
            _warn(f"No row has the positive label {self.positive!r}.")


def _features(block: Block, usable: NDArray[np.bool_]) -> Iterator[dict[Any, Any]]:
    no_categories = dict.fromkeys(block.categories)
    for record, is_usable in zip(records_in(block), usable.tolist(), strict=True):
        if is_usable:
            yield {
                name: None if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in {**no_categories, **record}.items()
            }


def _request(
    task: Task,
    target: str | None,
    weight: str | None,
    drop: str | Sequence[str],
    categorical: str | Sequence[str],
    rows: int | None,
    seed: int,
) -> Request:
    if rows is not None and not (isinstance(rows, int | np.integer) and rows > 0):
        raise UsageError(f"rows is a whole number from 1, not {rows!r}.")
    return Request(
        task=task,
        target=target,
        weight=weight,
        drop=[drop] if isinstance(drop, str) else list(drop),
        categorical=[categorical] if isinstance(categorical, str) else list(categorical),
        rows=rows,
        seed=seed,
    )


def _reader(data: Sequence[Path], source: Any, request: Request) -> _Reader:
    if not all(isinstance(path, str | os.PathLike) for path in data):
        raise UsageError("Only paths go by position. Give a source or pairs as `source=`.")
    if not data and source is None:
        raise UsageError("Name a file to read, or a `source=`.")
    paths = expand_paths([os.fspath(path) for path in data])
    spec: Any = source if isinstance(source, str | Source | None) else as_source(source)

    def blocks() -> Iterator[Block]:
        left = math.inf if request.rows is None else request.rows
        for stream in open_inputs(installed_registry(), paths, spec, request):
            for block in stream.blocks:
                yield block if len(block) <= left else block[: int(left)]
                if (left := left - len(block)) <= 0:
                    return

    return lambda: _with_warnings(blocks())


def _with_warnings(blocks: Iterable[Block]) -> Iterator[tuple[Block, NDArray[np.bool_]]]:
    rows = skipped = left_out = 0
    stray_columns = set()
    for block in blocks:
        target = block.target
        usable = target.codes >= 0 if isinstance(target, Categories) else np.isfinite(target)
        for fault in block.faults:
            reason = located(block, fault.row, fault.reason)
            if fault.skipped:
                usable[fault.row] = False
                skipped += 1
                if skipped <= _SKIPS_SHOWN:
                    _warn(f"{reason}; the row was skipped.")
            elif fault.column not in stray_columns:
                stray_columns.add(fault.column)
                _warn(f"{reason}; it counts as missing.")
        rows, left_out = rows + len(block), left_out + len(block) - int(usable.sum())
        yield block, usable
    if left_out > min(skipped, _SKIPS_SHOWN):
        _warn(
            f"{left_out:,} of {rows:,} rows were left out: {skipped:,} broken, and "
            f"{left_out - skipped:,} with no target."
        )


def _warn(message: str) -> None:
    # Past this module's generators, to the caller's loop.
    warnings.warn(message, DataWarning, stacklevel=4)
