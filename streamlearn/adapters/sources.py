"""river's streams of `(x, y)` pairs as sources."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.contracts import Block, Categories, Fault, Request, Source, Stream, is_missing
from streamlearn.errors import DataError, UsageError
from streamlearn.schema import Category

_ROWS_PER_BLOCK = 1024
# A slow stream's rows are handed over as they come.
_SECONDS_PER_BLOCK = 0.1
_SHAPES = "(x, y) or (x, y, {'w': weight}), where x is a dictionary"


def as_source(pairs: Iterable[Any] | Callable[[], Iterable[Any]], target: str = "y") -> Source:
    """Wrap river's `(x, y)` pairs as a source, for a plugin to return or for `learn_from`.

    A row whose `y` is missing is only predicted. One that cannot be learnt is skipped and counted.

    Parameters
    ----------
    pairs
        An iterable of `(x, y)` or `(x, y, {"w": weight})`, such as a river data set; or a function
        that returns one, which is called each time the source is opened.
    target
        What to call `y` in summaries and messages.

    Examples
    --------
    >>> source = as_source([({"area": 50}, 1.5), ({"area": 80}, None)])
    >>> [block.target.tolist() for block in source.open(Request()).blocks]
    [[1.5, nan]]
    """
    if isinstance(pairs, str | bytes | Mapping) or not (
        isinstance(pairs, Iterable) or callable(pairs)
    ):
        raise UsageError(f"Give an iterable of {_SHAPES}, not a {type(pairs).__name__}.")
    is_spent = False

    def open_stream(request: Request) -> Stream:
        nonlocal is_spent
        if request.labelled and request.target not in (None, target):
            raise UsageError(f"This source's target is {target!r}, and cannot be another.")
        if is_spent:
            raise UsageError(
                "An iterator can be read only once. Give a list, or a function that returns a "
                "new iterator."
            )
        is_spent = isinstance(pairs, Iterator)
        rows = pairs if isinstance(pairs, Iterable) else pairs()
        batches = _batches(itertools.islice(rows, request.rows))
        first = list(itertools.islice(batches, 1))
        if first:
            _require_columns(first[0], request)
        blocks = (_block_of(b, request, target) for b in itertools.chain(first, batches))
        return Stream(blocks=blocks, target=target, rows=_length(rows))

    return Source(open=open_stream)


_Row = tuple[int, dict[Any, Any], Any, Any]  # its number, x, y, and its weight or None


def _batches(pairs: Iterable[Any]) -> Iterator[list[_Row]]:
    batch: list[_Row] = []
    due = time.monotonic() + _SECONDS_PER_BLOCK
    try:
        for number, pair in enumerate(pairs, 1):
            batch.append(_unpacked(number, pair))
            if len(batch) == _ROWS_PER_BLOCK or time.monotonic() > due:
                yield batch
                batch, due = [], time.monotonic() + _SECONDS_PER_BLOCK
    except Exception:
        # The rows before a failure are still learnt.
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _unpacked(number: int, pair: Any) -> _Row:
    # `x` is copied, as a generator may fill the same dictionary again.
    match pair:
        case [Mapping() as x, y] | [Mapping() as x, y, None]:
            return number, dict(x), y, None
        case [Mapping() as x, y, Mapping() as extras]:
            return number, dict(x), y, extras.get("w")
    raise DataError(f"Row {number:,} must be {_SHAPES}, not {pair!r:.80}.")


def _length(pairs: Any) -> int | None:
    return len(pairs) if isinstance(pairs, Sequence) else getattr(pairs, "n_samples", None)


def _require_columns(batch: list[_Row], request: Request) -> None:
    known = dict.fromkeys(str(key) for _, x, _, _ in batch for key in x)
    weight = [request.weight] if request.weight and request.labelled else []
    for column in (*weight, *request.drop, *request.categorical, *request.numeric, *request.carry):
        if column not in known and column not in request.optional:
            raise UsageError.unknown("column", column, known)


def _block_of(batch: list[_Row], request: Request, target: str) -> Block:
    from streamlearn.features import split_row
    from streamlearn.model.row_values import checked_target, checked_weight

    records: list[Mapping[Any, Any]] = []
    labels: dict[Any, int] = {}
    codes, targets = np.full(len(batch), -1), np.full(len(batch), math.nan)
    weights, faults = np.ones(len(batch)), []
    carried: dict[str, list[str]] = {name: [] for name in request.carry}
    for row, (_, x, y, weight) in enumerate(batch):
        features, weight = x, 1.0 if weight is None else weight
        if request.weight or request.drop or request.categorical or carried:
            by_name = {str(key): value for key, value in x.items()}
            for name, cells in carried.items():
                cells.append("" if by_name.get(name) is None else str(by_name[name]))
            if request.weight in by_name or request.weight not in (None, *request.optional):
                weight = by_name.get(str(request.weight))
            features = _as_requested(x, request)
        column: str | None = None
        try:
            split_row(features)
            if request.labelled and not _is_absent(y, request):
                column = request.weight or "w"
                weights[row] = checked_weight(weight)
                column = target
                if request.task == "regression":
                    targets[row] = checked_target(y)
                else:
                    codes[row] = labels.setdefault(_checked_label(y), len(labels))
        except DataError as error:
            reason = str(error)[0].lower() + str(error)[1:].rstrip(".")
            text = repr((x, y))
            faults.append(Fault(row=row, reason=reason, skipped=True, column=column, text=text))
            features = {}
        records.append(features)
    is_weighted = request.weight or any(weight is not None for *_, weight in batch)
    return Block(
        records=records,
        target=targets if request.task == "regression" else Categories(codes, list(labels)),
        weight=weights if is_weighted else None,
        carried=carried,
        faults=faults,
        origin="the stream",
        lines=np.array([number for number, *_ in batch]),
    )


def _as_requested(x: dict[Any, Any], request: Request) -> dict[Any, Any]:
    return {
        key: Category(value)
        if str(key) in request.categorical and not _is_absent(value, request)
        else value
        for key, value in x.items()
        if str(key) not in request.drop and str(key) != request.weight
    }


def _is_absent(value: Any, request: Request) -> bool:
    if isinstance(value, str):
        return request.schema.gaps.has(value)
    # None, NaN and pandas' NA all print as spellings of "no value".
    return math.isnan(value) if isinstance(value, float) else is_missing(str(value))


def _checked_label(y: Any) -> Any:
    label = y.item() if isinstance(y, np.generic) else y
    if isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)):
        return label
    raise DataError(f"A label must be text, a boolean or a finite number, not {y!r}.")
