"""Named state as plain memory, which compiled code and NumPy both see.

A `Record` subclass declares its fields as annotations, and is never instantiated. Compiled code
gets a pointer on which the fields read as attributes; Python gets structured arrays.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

VECTOR_WIDTH = 8
CACHE_LINE = 64
_WORD = 8

_Item = TypeVar("_Item")
Names = tuple[str, ...]

# One number for each of the learners that run side by side: a vector, or a float if there is one.
Lanes: TypeAlias = Annotated[Any, "lanes"]

# Marks on a field. It is not saved: it means nothing once a row is done, or comes from a setting.
Scratch: TypeAlias = Annotated[_Item, "scratch"]
# It stays with its place when the rest is copied from one record to another.
Uncopied: TypeAlias = Annotated[_Item, "uncopied"]


class Column(Generic[_Item]):
    """A pointer to one item for each feature. `Annotated[Column[float], n]` holds n in place."""

    def __getitem__(self, index: int) -> _Item:
        raise NotImplementedError

    def __setitem__(self, index: int, item: _Item) -> None:
        raise NotImplementedError


class Record:
    """A group of named fields."""

    # Columns that are stored feature by feature, so that a random access costs few cache lines.
    interleaved: ClassVar[tuple[Names, ...]] = ()


@dataclass(frozen=True)
class Field:
    """Where a field lies in its record.

    `item` is `float`, `int`, `Lanes` or a `Record` subclass. `stride` is the distance in bytes
    between the items of a column, and None for a single item.
    """

    item: Any
    offset: int
    marks: frozenset[str]
    stride: int | None = None
    in_place: bool = True


@dataclass(frozen=True)
class Layout:
    """A record's fields, the type of its memory, and that of each group of its columns."""

    fields: dict[str, Field]
    dtype: np.dtype[np.void]
    groups: list[np.dtype[np.void]]


def is_record(item: Any) -> bool:
    return isinstance(item, type) and issubclass(item, Record)


@functools.cache
def layout(record: type[Record], lanes: int) -> Layout:
    """Compute where a record's fields lie, for a loop that runs `lanes` learners."""
    hints, marks = {}, {}
    for name, hint in get_type_hints(record, include_extras=True).items():
        if get_origin(hint) is not ClassVar:
            hints[name], marks[name] = _without_marks(hint)
    columns = {name: get_args(h)[0] for name, h in hints.items() if get_origin(h) is Column}
    grouped = {name for group in record.interleaved for name in group}
    names = [*record.interleaved, *((name,) for name in columns if name not in grouped)]
    groups = [_pack({name: _dtype(columns[name], lanes) for name in group}) for group in names]
    strides = {name: group.itemsize for group in groups for name in group.names or ()}

    dtype = _pack({name: _dtype(hint, lanes) for name, hint in hints.items()})
    fields = {}
    for name, hint in hints.items():
        offset = offset_of(dtype, name)
        if name in columns:
            fields[name] = Field(columns[name], offset, marks[name], strides[name], in_place=False)
        elif dtype[name].shape and hint != Lanes:
            fields[name] = Field(float, offset, marks[name], _WORD)
        else:
            fields[name] = Field(hint, offset, marks[name])
    return Layout(fields, dtype, groups)


def size_of(item: Any, lanes: int) -> int:
    return _dtype(item, lanes).itemsize


def offset_of(dtype: np.dtype[np.void], name: str) -> int:
    assert dtype.fields is not None
    return int(dtype.fields[name][1])


def _without_marks(hint: Any) -> tuple[Any, frozenset[str]]:
    if get_origin(hint) is not Annotated:
        return hint, frozenset()
    inner, first, *others = get_args(hint)
    if first == "lanes" or isinstance(first, int):
        return Annotated[inner, first], frozenset(others)
    return inner, frozenset([first, *others])


def _dtype(hint: Any, lanes: int) -> np.dtype[Any]:
    if hint == Lanes:
        return np.dtype((np.float64, (lanes,)))
    if get_origin(hint) is Annotated:
        return np.dtype((np.float64, (get_args(hint)[1],)))
    if is_record(hint):
        return layout(hint, lanes).dtype
    return np.dtype(np.float64 if hint is float else np.int64)


def _pack(fields: dict[str, np.dtype[Any]]) -> np.dtype[np.void]:
    """Place each field where no vector in it straddles two cache lines."""
    offsets, size = [], 0
    for dtype in fields.values():
        size += -size % _alignment(dtype)
        offsets.append(size)
        size += dtype.itemsize
    size += -size % max(map(_alignment, fields.values()))
    formats = list(fields.values())
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    )


def _alignment(dtype: np.dtype[Any]) -> int:
    if dtype.names:
        return max(_alignment(dtype[name]) for name in dtype.names)
    return dtype.itemsize if CACHE_LINE % dtype.itemsize == 0 else _WORD
