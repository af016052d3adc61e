"""Columns as CSV that no spreadsheet runs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_ESCAPE_CODES = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def csv_text(columns: Mapping[str, Sequence[Any]] | Sequence[Sequence[Any]]) -> str:
    parts = columns.values() if isinstance(columns, Mapping) else columns
    cells = [[repr(v) if type(v) is float else _cell(v) for v in column] for column in parts]
    # Most readers would pass over a blank line, and lose count of the rows.
    lines = [line or '""' for line in map(",".join, zip(*cells, strict=True))]
    return "\n".join([*lines, ""])


def csv_header(names: Sequence[str]) -> str:
    return csv_text([[name] for name in names])


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    if text.isalnum():
        return text
    # The cell may be headed for a terminal.
    text = _ESCAPE_CODES.sub(lambda code: repr(code[0])[1:-1], text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
