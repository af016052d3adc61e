"""Parses many messages at once, by polars, and leaves out those that it might misread."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn_plugins.sources import bits
from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS

from .messages import Messages
from .shape import Grammar


@dataclass(frozen=True)
class Parsed:
    """Some `messages`, with their `texts` and `objects`. An object is null if it is doubtful."""

    messages: Messages
    objects: pl.Series | None = None
    texts: pl.Series = field(default_factory=pl.Series)


class JsonParser:
    def __init__(self) -> None:
        self._was_tidy = True

    def parse(self, messages: Messages, grammar: Grammar | None) -> Parsed:
        """Parse the messages that fit a grammar, and of which polars keeps every member."""
        if grammar is None:
            return Parsed(messages)
        members, schema = _members_written(messages), cast(pl.Struct, grammar.dtype).to_schema()
        if grammar.only_numbers and self._was_tidy and messages.text.startswith(b"{"):
            with contextlib.suppress(pl.exceptions.PolarsError):
                objects = pl.read_ndjson(messages.text, schema=schema).to_struct()
                if members.all() and np.array_equal(_members_kept(objects), members):
                    return Parsed(messages, objects)
        self._was_tidy, texts = False, _texts_of(messages).str.strip_suffix(",")
        try:
            fits = texts.str.contains(grammar.pattern) & (texts.str.len_bytes() <= MOST_COLUMNS)
            if not fits.any():
                return Parsed(messages)
            if b"N" in messages.text:
                texts = texts.str.replace_all(r'(?-u:\b)" ?: ?NaN', '":null')
            objects = texts.set(~fits, None).str.json_decode(grammar.dtype)
        except pl.exceptions.PolarsError:
            # The pattern may be too large.
            return Parsed(messages)
        if (is_lossy := _members_kept(objects) != members).any():
            objects = pl.select(pl.when(pl.Series(~is_lossy)).then(objects)).to_series()
        self._was_tidy = not objects.has_nulls()
        return Parsed(messages, objects, texts)


def _texts_of(messages: Messages) -> pl.Series:
    # Text that starts otherwise might pass for compressed data.
    if messages.text.startswith(b"{"):
        with contextlib.suppress(pl.exceptions.PolarsError):
            if len(lines := pl.read_lines(messages.text).to_series()) == len(messages):
                return lines
    return pl.Series([messages[row].decode(errors="replace") for row in range(len(messages))])


def _members_written(messages: Messages) -> NDArray[np.int64]:
    """Count each message's members that are neither null nor NaN. Odd strings may add to it.

    polars passes over a key that is unknown or repeated, so it then keeps fewer.
    """
    text = messages.text
    quotes_and_spaces = bits.bits_of(text, b'"', np.less_equal)
    colons = bits.bits_of(text, b":") & bits.after(quotes_and_spaces)
    for initial in filter(text.__contains__, (b"n", b"N")):
        nulls = bits.before(bits.bits_of(text, initial))
        colons &= ~(nulls | bits.before(nulls & bits.bits_of(text, b" ")))
    return bits.count_by_line(colons, messages.ends)


def _members_kept(values: pl.Series) -> NDArray[np.int64]:
    """Count the members that are not null, at any depth, in each of some values."""
    counts = np.zeros(len(values), np.int64)
    if values.dtype == pl.Struct:
        for member in values.struct.unnest():
            counts += member.is_not_null().to_numpy() if member.has_nulls() else 1
            if member.dtype.is_nested():
                counts += _members_kept(member)
    elif isinstance(values.dtype, pl.List) and values.dtype.inner.is_nested():
        items = values.explode(empty_as_null=False, keep_nulls=False)
        totals = np.append(0, np.cumsum(_members_kept(items)))
        counts = np.diff(totals[values.list.len().fill_null(0).cum_sum().to_numpy()], prepend=0)
    return counts
