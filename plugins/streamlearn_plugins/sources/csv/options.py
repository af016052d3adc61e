"""What the user may say about a file, and the limits that hold for every file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from streamlearn import UsageError
from streamlearn.schema import Notation

SEPARATORS = {"comma": b",", "semicolon": b";", "tab": b"\t", "pipe": b"|", "space": b" "}

# DOS's end of file is taken out of all text, so as a quote it is never met.
QUOTES = {"double": b'"', "single": b"'", "none": b"\x1a"}

MOST_LINES_IN_A_ROW = 10_000


class Dialect(NamedTuple):
    separator: bytes
    quote: bytes


@dataclass(frozen=True, kw_only=True)
class CsvOptions:
    """The arguments of `csv`. None leaves the choice to the file."""

    separator: bytes | None
    quote: bytes
    header: bool | None
    skip: int | None
    encoding: str | None
    notation: Notation
    # False for a model that has learnt columns with no header.
    numbers_may_be_names: bool = True

    def __post_init__(self) -> None:
        if self.skip is not None and self.skip < 0:
            raise UsageError(f"skip is a number of lines, so it cannot be {self.skip}.")


def separator_named(name: str) -> bytes:
    if name in SEPARATORS:
        return SEPARATORS[name]
    if name == r"\t":
        return b"\t"
    if len(name) == 1 and name.isascii() and not name.isalnum() and name not in '"\r\n\0':
        return name.encode()
    raise UsageError.unknown("separator", name, SEPARATORS)


def quote_named(name: str) -> bytes:
    if name in QUOTES:
        return QUOTES[name]
    if name in ('"', "'", ""):
        return name.encode() or QUOTES["none"]
    raise UsageError.unknown("quote", name, QUOTES)
