"""Writes columns as CSV that no spreadsheet runs."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_ESCAPE_CODES = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# Text that `_cell` would leave as it is.
_HARMLESS = r"^(-?[0-9]+|[0-9A-Za-z][0-9A-Za-z _.:/@+-]*)$"


def csv_frame(columns: Sequence[Sequence[Any]]) -> pl.DataFrame:
    """Make a frame of numbers, and of text that has been quoted and escaped."""
    return pl.DataFrame({str(at): _series(column) for at, column in enumerate(columns)})


def csv_text(frame: pl.DataFrame) -> str:
    """Write a line for each row of a `csv_frame`."""
    # Most readers would pass over a blank line, and lose count of the rows.
    blank = '""' if frame.width == 1 else ""
    return frame.write_csv(include_header=False, quote_style="never", null_value=blank)


def csv_header(names: Sequence[str]) -> str:
    return ",".join(map(_cell, names)) + "\n"


def _series(column: Sequence[Any]) -> pl.Series:
    # polars refuses a mix of types, and text that is not valid Unicode.
    with contextlib.suppress(TypeError, OverflowError, UnicodeError):
        series = pl.Series(column)
        if series.dtype == pl.String:
            odd = (~series.str.contains(_HARMLESS)).arg_true()
            cells = {text: _cell(text) for text in series[odd].unique()}
            return series.replace(cells) if cells else series
        if series.dtype in (pl.Float64, pl.Int64):
            return series
    return pl.Series([None if value is None else _cell(value) for value in column], dtype=pl.String)


def _cell(value: object) -> str:
    text = str(value).encode(errors="replace").decode()
    # The cell may be headed for a terminal.
    text = _ESCAPE_CODES.sub(lambda code: repr(code[0])[1:-1], text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
