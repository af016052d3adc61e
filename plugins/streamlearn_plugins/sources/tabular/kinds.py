"""What a column holds, judged from its first values."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from streamlearn import DataError, Request

from .dates import Dates, is_moment, possible_orders
from .notation import DecimalMark, Notation
from .numerals import BOOLEANS, Numbers, Numeral, is_no_number, read_numeral

SAMPLE_VALUES = 1000
_MARKS: dict[str, DecimalMark] = {"point": "point", "comma": "comma"}
_MOST_CODES = 12
_PLAIN_NUMBERS = re.compile(r"(?:(?:-?[0-9]++(?:[.,][0-9]++)?(?:[eE][-+]?[0-9]++)?|NA)\0)++")
# Anything but the likes of 1.234, whose mark may group thousands.
_SURE_MARK = re.compile(r"\0-?(?:0|[0-9]{4,})[.,]|[.,](?![0-9]{3}\0)")


@dataclass(frozen=True)
class Text:
    """A column of categories."""

    example: str = ""


Kind = Numbers | Dates | Text


@dataclass(frozen=True)
class _Numeric:
    """A column of numbers, before its decimal mark is settled."""

    shown_mark: DecimalMark | None = None
    ambiguous: str | None = None
    unit: str = ""
    booleans: bool = False


class Judge:
    """Gives the columns of one file their kinds, and says in `notes` what was not plain."""

    def __init__(
        self, notation: Notation, request: Request, notes: list[str], separator: bytes = b","
    ) -> None:
        self.notation = notation
        self._separator = separator
        self._origin, self._conventions = request.origin, request.conventions
        self._notes = notes
        self._marks_shown: set[DecimalMark] = set()

    def kinds(self, samples: Mapping[str, Sequence[str]]) -> dict[str, Kind]:
        """The kind of each column whose sample holds a value."""
        found = {name: self._examine(name, cells) for name, cells in samples.items()}
        self._marks_shown |= {
            kind.shown_mark
            for kind in found.values()
            if isinstance(kind, _Numeric) and kind.shown_mark
        }
        return {
            name: self._settle(name, kind) if isinstance(kind, _Numeric) else kind
            for name, kind in found.items()
            if kind is not None
        }

    def _examine(self, name: str, cells: Sequence[str]) -> _Numeric | Dates | Text | None:
        if plain := _plainly_numeric(cells):
            return plain
        counts = Counter(cell.strip() for cell in cells)
        counts = Counter({text: count for text, count in counts.items() if not is_no_number(text)})
        if not counts:
            return None
        numerals = {text: numeral for text in counts if (numeral := read_numeral(text))}
        unit = _shared_unit(numerals, counts)
        numerals = {text: n for text, n in numerals.items() if n.unit in ("", unit)}
        booleans = {text for text in counts if text.lower() in BOOLEANS}
        if len(numerals) > len(BOOLEANS):
            booleans.clear()
        if _prevail(booleans | numerals.keys(), counts):
            ambiguous = next((text for text, n in numerals.items() if n.ambiguous), None)
            return _Numeric(_shown_mark(numerals), ambiguous, unit, bool(booleans))
        moments = [text for text in counts if is_moment(text)]
        if _prevail(set(moments), counts):
            return self._moments(name, moments)
        return Text(next((text for text in counts if text not in numerals), ""))

    def _settle(self, name: str, column: _Numeric) -> Numbers:
        mark = self.notation.decimal or column.shown_mark
        if mark is None and len(self._marks_shown) == 1:
            (mark,) = self._marks_shown
        is_doubtful = bool(column.ambiguous) or self._separator != b","
        if mark is None and is_doubtful:
            mark = _MARKS.get(self._conventions.get(f"decimal {name}", ""))
        if mark is not None:
            self._conventions.setdefault(f"decimal {name}", mark)
        if mark is None and self._separator == b",":
            mark = "point"
        if mark is None and column.ambiguous:
            # Semicolons are the separator of the countries where 1.234 is over a thousand.
            if "," in column.ambiguous or self._separator == b";":
                raise DataError(
                    f"{self._origin}: {column.ambiguous!r} in column {name!r} may have decimals or "
                    f"thousands. Name the decimal mark: --format {self.notation.spec}:"
                    "decimal=comma or decimal=point."
                )
            mark = "point"
        if mark == "comma":
            self._note("decimal comma")
        if column.ambiguous and ("." if mark == "comma" else ",") in column.ambiguous:
            self._note("thousands separators")
        if column.unit:
            self._note(f"{name!r} in {'hundredths (%)' if column.unit == '%' else column.unit}")
        return Numbers(mark, column.unit, column.booleans)

    def _moments(self, name: str, moments: Sequence[str]) -> Dates:
        orders = [self.notation.dates] if self.notation.dates else possible_orders(moments)
        if len(orders) > 1:
            orders = [o for o in orders if o == self._conventions.get(f"dates {name}")] or orders
        if len(orders) > 1:
            raise DataError(
                f"{self._origin}: the date {moments[0]!r} in column {name!r} may start with the "
                f"day or the month. Say which: --format {self.notation.spec}:"
                "dates=dmy or dates=mdy."
            )
        kind = Dates.like(moments[-1], orders[0])
        if kind.order:
            self._conventions.setdefault(f"dates {name}", kind.order)
        order = {None: "", "dmy": ", day first", "mdy": ", month first"}[kind.order]
        self._note(f"{name!r} as seconds since {'1970' + order if kind.dated else 'midnight'}")
        return kind

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)


def _plainly_numeric(cells: Sequence[str]) -> _Numeric | None:
    """The usual case, settled without reading each value."""
    joined = "\0".join(cells) + "\0"
    if not _PLAIN_NUMBERS.fullmatch(joined) or not joined.strip("NA\0"):
        return None
    if "." not in joined and "," not in joined:
        return _Numeric()
    if ("." in joined and "," in joined) or not _SURE_MARK.search("\0" + joined):
        return None
    return _Numeric(shown_mark="point" if "." in joined else "comma")


def _prevail(values: set[str], counts: Counter[str]) -> bool:
    """Whether the column consists of `values`, and the rest of `counts` is stray text."""
    if sum(counts[text] for text in values) >= 0.9 * counts.total():
        return True
    # A few values that recur, such as 2, 3, 4 and 5more, are codes.
    if len(counts) <= min(_MOST_CODES, counts.total() / 4):
        return False
    return 2 * len(values) >= len(counts)


def _shared_unit(numerals: Mapping[str, Numeral], counts: Counter[str]) -> str:
    """The unit beside most values. Where they differ, as in 3A and 3B, they are not units."""
    units = Counter(numeral.unit for numeral in numerals.values() if numeral.unit)
    if not units:
        return ""
    unit, uses = units.most_common(1)[0]
    is_shared = uses >= 0.9 * units.total() and (2 * uses > len(counts) or not unit.isalpha())
    return unit if is_shared else ""


def _shown_mark(numerals: Mapping[str, Numeral]) -> DecimalMark | None:
    points = sum(numeral.comma is None for numeral in numerals.values())
    commas = sum(numeral.point is None for numeral in numerals.values())
    if commas > points:
        return "comma"
    return "point" if points else None
