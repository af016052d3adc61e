"""Columns as CSV that no spreadsheet runs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_ESCAPE_CODES = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def csv_lines(columns: Sequence[Sequence[Any]]) -> list[str]:
    cells = [[repr(v) if type(v) is float else _cell(v) for v in column] for column in columns]
    # Most readers would pass over a blank line, and lose count of the rows.
    return [line or '""' for line in map(",".join, zip(*cells, strict=True))]


def csv_header(names: Sequence[str]) -> str:
    return csv_lines([[name] for name in names])[0] + "\n"


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    if text.isalnum():
        return text
    # The cell may be headed for a terminal.
    text = _ESCAPE_CODES.sub(lambda code: repr(code[0])[1:-1], text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
