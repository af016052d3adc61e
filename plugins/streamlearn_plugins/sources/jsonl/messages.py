"""Messages, each of which should be one JSON object, and how Python reads one."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from streamlearn_plugins.sources.bits import Offsets
from streamlearn_plugins.sources.lines import MOST_BYTES_IN_A_LINE
from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS
from streamlearn_plugins.sources.tabular.nesting import (
    TOO_DEEP,
    TOO_WIDE,
    BeyondLimitError,
    Flat,
    flatten,
)

_PADDING = " \t\r\n\x1e\ufeff\xa0"
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_NESTED = frozenset({dict, list})
_NAMES_OF_TYPES = {list: "an array", str: "a string", bool: "true or false", type(None): "null"}
# A tab or a line end that a writer failed to escape can only mean itself.
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class Messages:
    """Some messages, each followed in `text` by a line end at the offset in `ends`.

    `lines` are what faults call them: the lines on which they start, or their places in a queue.
    """

    text: bytes
    ends: Offsets
    lines: Offsets

    @classmethod
    def of(cls, messages: Sequence[bytes], lines: Iterable[int]) -> Messages:
        ends = np.cumsum([len(message) + 1 for message in messages], dtype=np.intp) - 1
        return cls(b"\n".join([*messages, b""]), ends, np.fromiter(lines, np.intp))

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, row: int) -> bytes:
        return self.text[self.ends[row - 1] + 1 if row else 0 : self.ends[row]]

    def part(self, first: int, most: int) -> Messages:
        """Give up to `most` messages, from the `first` on."""
        if not first and most >= len(self):
            return self
        start, rows = self.ends[first - 1] + 1 if first else 0, slice(first, first + most)
        ends = self.ends[rows]
        return Messages(self.text[start : ends[-1] + 1], ends - start, self.lines[rows])

    @functools.cached_property
    def texts(self) -> pl.Series:
        # Text that starts otherwise might pass for compressed data.
        if self.text.startswith(b"{"):
            with contextlib.suppress(pl.exceptions.PolarsError):
                if len(lines := pl.read_lines(self.text).to_series()) == len(self):
                    return lines
        return pl.Series([self[row].decode(errors="replace") for row in range(len(self))])

    def as_written(self, row: int) -> str:
        return self[row].decode(errors="replace").replace("\n", " ")


def object_in(message: bytes) -> Any:
    """Parse a message, or raise `ValueError`."""
    text = message.decode(errors="replace").strip(_PADDING)
    row, end = _DECODER.raw_decode(text)
    if text[end:] not in ("", ","):
        raise json.JSONDecodeError("More follows its end", text, end)
    return row


def read_message(message: bytes, dropped: Collection[str], plain_keys: set[str]) -> Flat | str:
    """Give the row in `message`, or why there is none. `plain_keys` need no tidying."""
    if len(message) > MOST_BYTES_IN_A_LINE:
        return f"the row has more than {MOST_BYTES_IN_A_LINE >> 20} MB, which is the limit"
    try:
        if len(message) > MOST_COLUMNS:
            _check_size(message)
        row = object_in(message)
        if type(row) is not dict:
            return f"the row is {_NAMES_OF_TYPES.get(type(row), 'a number')}, not a JSON object"
        if row.keys() <= plain_keys and _NESTED.isdisjoint(map(type, row.values())):
            return row
        return flatten(row, dropped)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        return f"the row is not JSON ({cause[0].lower()}{cause[1:]} at character {error.pos + 1})"
    except RecursionError:
        return f"the row {TOO_DEEP}"
    except BeyondLimitError as error:
        return f"the row {error}"
    except ValueError:
        return "the row has a number with thousands of digits"


def _check_size(message: bytes) -> None:
    """Refuse a message with too many values, before parsing takes the memory for them."""
    if message.count(b",") >= MOST_COLUMNS:
        bare, strings = _STRING.subn(b"", message, 2 * MOST_COLUMNS + 1)
        if strings > 2 * MOST_COLUMNS or bare.count(b",") >= MOST_COLUMNS:
            raise BeyondLimitError(TOO_WIDE)
    if message.count(b"[") + message.count(b"{") > 4 * MOST_COLUMNS:
        bare = _STRING.sub(b"", message)
        if bare.count(b"[") + bare.count(b"{") > 4 * MOST_COLUMNS:
            raise BeyondLimitError(TOO_DEEP if b"," not in bare else TOO_WIDE)
