"""The attributes that a file declares above `@data`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from streamlearn import DataError
from streamlearn_plugins.sources.tabular.batch import tidy_name

from .syntax import QUOTED, BadRowError, cells_in, row_in, unquoted

_ATTRIBUTE = re.compile(rf"@attribute\s*+({QUOTED}|[^\s{{]++)\s*+(\{{.*|\w+)\s*(.*)", re.IGNORECASE)
_KINDS: dict[str, Literal["number", "text", "date"]] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "string": "text",
    "date": "date",
}
# Java's date patterns, as `strptime` writes them.
_DATE_PARTS = {"yy": "%y", "MMMM": "%B", "MMM": "%b", "EEEE": "%A"}
_DATE_PARTS |= {"y": "%Y", "M": "%m", "d": "%d", "D": "%j", "E": "%a", "u": "%u", "Y": "%G"}
_DATE_PARTS |= {"w": "%V", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_DATE_PARTS |= dict.fromkeys("zZX", "%z")


@dataclass(frozen=True)
class Attribute:
    """A declared column. A nominal one has `levels`; a date, unless ISO 8601, a `pattern`."""

    name: str
    kind: Literal["number", "text", "date"]
    levels: tuple[str, ...] = ()
    pattern: str = ""

    @property
    def default(self) -> str:
        """Its value in a sparse row that leaves it out."""
        return self.levels[0] if self.levels else "0" if self.kind == "number" else ""


@dataclass(frozen=True)
class Header:
    attributes: list[Attribute]
    text: str
    lines: int


def read_header(chunks: Iterator[bytes], origin: str) -> tuple[Header, bytes]:
    """Read the header, and also give the text that was read below it."""
    attributes: dict[str, Attribute] = {}
    kept: list[str] = []
    number, declaration = 0, ""
    for chunk in chunks:
        end = 0
        for line in chunk.splitlines(keepends=True):
            number, end = number + 1, end + len(line)
            # A list of levels may run over several lines.
            declaration = f"{declaration} {_without_comment(line.decode())}".strip()
            if not declaration or _is_unfinished(declaration):
                continue
            kept.append(declaration)
            if declaration.lower().startswith("@data") and attributes:
                return Header(list(attributes.values()), "\n".join(kept), number), chunk[end:]
            if not declaration.startswith("@"):
                raise DataError(
                    f"{origin}, line {number}: {declaration[:40]!r} comes before @attribute and "
                    "@data. If this is not ARFF, give --format."
                )
            if declaration.lower().startswith("@attribute"):
                attribute = _attribute(declaration, f"{origin}, line {number}")
                if attributes.setdefault(attribute.name, attribute) is not attribute:
                    raise DataError(f"{origin}, line {number}: {attribute.name!r} is repeated.")
            declaration = ""
    raise DataError(f"{origin} has no @data line below its attributes. Is it cut short?")


def _without_comment(line: str) -> str:
    return row_in(line + "\0")[0].removesuffix("\0").strip()


def _is_unfinished(declaration: str) -> bool:
    parts = _ATTRIBUTE.match(declaration)
    return parts is not None and parts[2].startswith("{") and "}" not in parts[2]


def _attribute(declaration: str, place: str) -> Attribute:
    if parts := _ATTRIBUTE.match(declaration):
        name, kind = tidy_name(unquoted(parts[1]) or parts[1]), parts[2].lower()
        if kind.startswith("{"):
            try:
                return Attribute(name, "text", tuple(cells_in(parts[2][1:].rpartition("}")[0])))
            except BadRowError as error:
                raise DataError(f"{place}: the attribute {name!r} {error}.") from None
        if kind in _KINDS:
            return Attribute(
                name, _KINDS[kind], pattern=_pattern(parts[3]) if kind == "date" else ""
            )
    raise DataError(
        f"{place}: {declaration[:60]!r} does not declare a numeric, nominal, string or date "
        "attribute, and no other kind can be read."
    )


def _pattern(java: str) -> str:
    """Translate Java's date pattern for `strptime`."""

    def part(match: re.Match[str]) -> str:
        return match[1] or _DATE_PARTS.get(match[0]) or _DATE_PARTS.get(match[2], match[0])

    return re.sub(r"'([^']+)'|([A-Za-z])\2*", part, unquoted(java))
