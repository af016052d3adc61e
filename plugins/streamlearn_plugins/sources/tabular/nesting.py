"""Nested values as flat names: `user.age` for an object's member, `v.0` for an array's item."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

from streamlearn.schema import level_of

from .batch import MOST_COLUMNS, tidy_name

MOST_LEVELS = 32
LONGEST_NAME = 1000

Flat = dict[str, Any]


class Tag:
    """The value of `tags=red` in a row whose array `tags` holds the text `red`."""


class BeyondLimitError(Exception):
    """A row is too deep or too wide. The text completes "the row ..."."""


TOO_DEEP = f"is nested more than {MOST_LEVELS} levels deep, which is the limit"
TOO_WIDE = f"has more than {MOST_COLUMNS:,} values, which is the limit"


def flatten(row: dict[str, Any], dropped: Collection[str]) -> Flat:
    """Give a row's plain values by name. A name in `dropped` is null, whatever it holds."""
    flat: Flat = {}

    def add(prefix: str, members: Any, depth: int) -> None:
        if depth > MOST_LEVELS:
            raise BeyondLimitError(TOO_DEEP)
        if len(flat) + len(members) > MOST_COLUMNS:
            raise BeyondLimitError(TOO_WIDE)
        for key, value in members.items():
            if len(prefix) + len(key) > LONGEST_NAME:
                raise BeyondLimitError(
                    f"has a name of more than {LONGEST_NAME:,} characters, which is the limit"
                )
            name = prefix + _name(key)
            if name in dropped:
                flat[name] = None
            elif type(value) is dict:
                add(name + ".", value, depth + 1)
            elif type(value) is not list:
                flat[name] = value
            elif _holds_tags(value):
                flat.update((f"{name}={tag}", Tag) for text in value if (tag := _tag(text)))
            else:
                add(name + ".", {str(at): item for at, item in enumerate(value)}, depth + 1)

    add("", row, 1)
    return flat


def writable(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can spell and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


@functools.lru_cache(maxsize=1 << 12)
def _name(key: str) -> str:
    return tidy_name(writable(key))


def _holds_tags(items: list[Any]) -> bool:
    return set(map(type, items)) - {type(None)} == {str}


def _tag(text: str | None) -> str | None:
    return None if text is None else level_of(writable(text))
