"""Parses many messages at once, by polars, and leaves out those that it might misread."""

from __future__ import annotations

import contextlib
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn_plugins.sources import bits
from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS
from streamlearn_plugins.sources.tabular.nested_columns import members_of

from .messages import Messages
from .shape import Grammar


class Parsed(NamedTuple):
    """Some `messages`, and their `objects` if polars has parsed any. A doubtful one is null."""

    messages: Messages
    objects: pl.Series | None = None


class JsonParser:
    """Parses messages with polars. Rows of numbers skip the pattern, which adds a third."""

    def __init__(self) -> None:
        self._has_met_doubt = False

    def parse(self, messages: Messages, grammar: Grammar | None) -> Parsed:
        """Parse the messages that fit a grammar, and of which polars keeps every member."""
        if grammar is None:
            return Parsed(messages)
        members = _members_written(messages)
        if grammar.only_numbers and not self._has_met_doubt:
            if (objects := _unchecked(messages.text, grammar, members)) is not None:
                return Parsed(messages, objects)
            self._has_met_doubt = True
        texts = messages.texts.str.strip_suffix(",")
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
        return Parsed(messages, objects)


def _unchecked(text: bytes, grammar: Grammar, members: NDArray[np.int64]) -> pl.Series | None:
    """Parse objects of numbers without the pattern, if polars takes them all and loses nothing."""
    if members.all() and text.startswith(b"{"):
        with contextlib.suppress(pl.exceptions.PolarsError):
            schema = cast(pl.Struct, grammar.dtype).to_schema()
            objects = pl.read_ndjson(text, schema=schema).to_struct()
            return objects if np.array_equal(_members_kept(objects), members) else None
    return None


def _members_written(messages: Messages) -> NDArray[np.int64]:
    """Count each message's members that are neither null nor NaN. Odd strings may add to it.

    polars passes over a key that is unknown or repeated, so it then keeps fewer.
    """
    text = messages.text
    quotes_and_spaces = bits.bits_of(text, b'"', np.less_equal)
    colons = bits.bits_of(text, b":") & bits.after(quotes_and_spaces)
    if b"\\" in text:
        # A string may hold JSON of its own, with escaped quotes.
        escapes = bits.bits_of(text, b"\\")
        colons &= ~bits.after(bits.after(escapes & ~bits.after(escapes)))
    for initial in filter(text.__contains__, (b"n", b"N")):
        nulls = bits.before(bits.bits_of(text, initial))
        colons &= ~(nulls | bits.before(nulls & bits.bits_of(text, b" ")))
    return bits.count_by_line(colons, messages.ends)


def _members_kept(values: pl.Series) -> NDArray[np.int64]:
    """Count the members that are not null, at any depth, in each of some values."""
    counts = np.zeros(len(values), np.int64)
    if values.dtype == pl.Struct:
        for _, member in members_of(values):
            counts += member.is_not_null().to_numpy() if member.has_nulls() else 1
            if member.dtype.is_nested():
                counts += _members_kept(member)
    elif isinstance(values.dtype, pl.List) and values.dtype.inner.is_nested():
        items = values.explode(empty_as_null=False, keep_nulls=False)
        totals = np.append(0, np.cumsum(_members_kept(items)))
        counts = np.diff(totals[values.list.len().fill_null(0).cum_sum().to_numpy()], prepend=0)
    return counts
