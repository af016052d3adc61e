"""What a column holds, judged from its first values."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Hashable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from streamlearn.errors import DataError, warn
from streamlearn.schema.dates import DateOrder, Dates, are_seasons, is_moment, possible_orders
from streamlearn.schema.gaps import Gaps
from streamlearn.schema.numerals import (
    ALL_MAGNITUDES,
    BOOLEANS,
    POWERS,
    USUAL_MAGNITUDES,
    DecimalMark,
    Numbers,
    Numeral,
    is_currency,
    is_no_number,
    read_numeral,
    split_magnitude,
)
from streamlearn.schema.texts import Text

_MOST_CODES = 12
_PLAIN_NUMBERS = re.compile(r"(?:(?:-?[0-9]++(?:[.,][0-9]++)?(?:[eE][-+]?[0-9]++)?|NA)\0)++")
# `read_numeral` takes all of these, but is far slower.
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
# Anything but the likes of 1.234, whose mark may group thousands.
_SURE_MARK = re.compile(r"\0-?(?:0|[0-9]{4,})[.,]|[.,](?![0-9]{3}\0)")
_PADDED = re.compile(r"\0(0[0-9]+)(?=\0)")
# Such as a version or an address. A year at either end makes it a date that was mistyped.
_DOTTED = re.compile(r"[0-9]{1,3}(?:\.[0-9]+){2,}(?<!\.(?:19|20)[0-9]{2})")
_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})(?:\.|\Z)){4}")
# Brackets that differ, as in (0, 5], make an interval.
_LIST = re.compile(
    r"(?!\(.*\]|\[.*\))[\[({]?-?[0-9.][-+0-9.eE]*+(?:([,;| ]) *+-?[0-9.][-+0-9.eE]*+)++[\])}]?"
)


@dataclass(frozen=True)
class Notation:
    """What the user said of how an input is written.

    Parameters
    ----------
    spec
        The format's name, for messages that suggest an argument for it.
    decimal
        The decimal mark, `"point"` or `"comma"`, or None to judge it from the cells.
    dates
        The order of a date's parts, `"dmy"` or `"mdy"`, or None to judge it from the cells.
    """

    spec: str = ""
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None


Kind = Numbers | Dates | Text


@dataclass(frozen=True)
class _Numeric:
    """A column of numbers, before its decimal mark is settled."""

    shown_mark: DecimalMark | None = None
    ambiguous: str | None = None
    unit: str = ""
    booleans: bool = False
    is_abbreviated: bool = False


class Judge:
    """Decides whether each column of one input holds numbers, dates or text.

    It refuses a column whose meaning differs from what the model has learnt, such as another unit.
    It needs no more than `Judge.sample_size` cells of a column.

    Parameters
    ----------
    notation
        What the user said of the decimal mark and the dates.
    known
        The `kinds` of a `Schema`. New columns are added to it.
    origin
        What to call the input in errors.
    notes
        A list to which it adds a phrase on each unusual reading, for `Stream.notes`.
    numeric
        The columns that are numbers, even where they hold mostly text.
    separator
        The character between the input's cells, which is a hint of its decimal mark.
    gaps
        The schema's `gaps`, if they may not be the usual ones.
    """

    sample_size = 1000

    def __init__(
        self,
        notation: Notation,
        known: MutableMapping[Hashable, Kind],
        origin: str = "",
        notes: list[str] | None = None,
        numeric: Container[Hashable] = (),
        separator: str = ",",
        gaps: Gaps | None = None,
    ) -> None:
        self.notation, self._gaps = notation, gaps or Gaps()
        self._known, self._numeric, self._separator = known, numeric, separator
        self._origin = origin or "The rows"
        self._notes = [] if notes is None else notes
        self._marks_shown: set[DecimalMark] = set()

    def kinds(self, samples: Mapping[Any, Sequence[str]]) -> dict[Any, Kind]:
        """Judge each column's kind from its first cells. A column of only gaps is left out."""
        found: dict[Any, _Numeric | Kind | None]
        if not self._gaps.is_usual:
            samples = {name: self._without_gaps(cells) for name, cells in samples.items()}
        found = {name: self._examine(name, cells) for name, cells in samples.items()}
        for name, kind in found.items():
            if isinstance(kind, Text) and name in self._numeric:
                found[name] = self._forced(name, samples[name])
        shown = (kind.shown_mark for kind in found.values() if isinstance(kind, _Numeric))
        self._marks_shown.update(filter(None, shown))
        return {
            name: self.accept(name, self._settle(name, k) if isinstance(k, _Numeric) else k)
            for name, k in found.items()
            if k is not None
        }

    def accept(self, name: Hashable, kind: Kind) -> Kind:
        """Remember a column's kind, or raise `DataError` if it had another meaning before."""
        known = self._known.get(name)
        if known is None or isinstance(known, Text) or known == Numbers(unit=None):
            self._known[name] = kind
        elif not isinstance(kind, Text):
            require_alike(name, known, kind, self._origin)
            if isinstance(known, Numbers) and isinstance(kind, Numbers):
                unit = kind.unit if known.unit is None else known.unit
                # A model that was saved with no magnitudes goes on without them.
                letters = known.magnitudes and max(known.magnitudes, kind.magnitudes, key=len)
                decimal = known.decimal or kind.decimal
                self._known[name] = replace(known, decimal=decimal, unit=unit, magnitudes=letters)
                return replace(kind, unit=kind.unit or unit, magnitudes=letters)
            if isinstance(known, Dates) and isinstance(kind, Dates) and known.order is None:
                self._known[name] = replace(known, order=kind.order)
        return kind

    def _without_gaps(self, cells: Sequence[str]) -> list[str]:
        gaps = set(filter(self._gaps.has, set(cells)))
        return [cell for cell in cells if cell not in gaps]

    def _forced(self, name: Hashable, cells: Sequence[str]) -> _Numeric | Kind:
        """Give the kind of a column that must be numeric, though it is mostly text."""
        known = self._known.get(name)
        values = [cell for cell in cells if _is_bare_value(cell, known)]
        if not values and known is None:
            values = list(filter(read_numeral, cells))
        if (kind := self._examine(name, values)) and not isinstance(kind, Text):
            return kind
        if not isinstance(known, Numbers | Dates):
            return Numbers()
        # One odd cell is a stray. Several with digits, and no value, are another way of writing.
        odd = [text for text in dict.fromkeys(cells) if re.search("[0-9]", text)]
        if len(odd) > 1 and all(known.read(text) is None for text in odd):
            raise DataError(
                f"{self._origin}: the column {name!r} holds text such as {odd[0][:40]!r}, but it "
                f"was learnt from {_described(known)}. Write it as it was then, or start a new "
                "model."
            )
        return known

    def _examine(self, name: Hashable, cells: Sequence[str]) -> _Numeric | Dates | Text | None:
        """Tell what a column's cells hold, or give None if they are all gaps."""
        may_be_text = name not in self._numeric
        if may_be_text and (code := _padded_code(cells)):
            self._note(f"{name!r} as codes, for its leading zeros")
            return Text(code)
        if plain := _plainly_numeric(cells):
            return plain
        counts = Counter(cell.strip() for cell in cells)
        counts = Counter({text: count for text, count in counts.items() if not is_no_number(text)})
        if plain := _plainly_numeric(list(counts)):
            return plain
        if not counts:
            return Text(cells[0]) if cells and may_be_text and not self._gaps.is_usual else None
        numerals = {text: numeral for text in counts if (numeral := read_numeral(text))}
        if may_be_text and (example := _list_among(counts, numerals)):
            if self.notation.spec:
                warn(
                    f"{self._origin}: the column {name!r} holds several numbers in a cell, as in "
                    f"{example[:40]!r}, so each cell is one category. Give each number a column, "
                    "or name this one in --drop or --categorical."
                )
            return Text(example)
        if may_be_text and (example := _dotted_code(counts, numerals)):
            return Text(example)
        if is_abbreviated := _are_abbreviated(numerals, self._known.get(name)):
            numerals = {t: replace(n, unit=split_magnitude(n.unit)[0]) for t, n in numerals.items()}
        unit = _shared_unit(numerals, counts)
        numerals = {text: n for text, n in numerals.items() if n.unit in ("", unit)}
        booleans = {text for text in counts if text.lower() in BOOLEANS}
        if len(numerals) > len(BOOLEANS):
            booleans.clear()
        if _is_mostly(booleans | numerals.keys(), counts):
            ambiguous = next((text for text, n in numerals.items() if n.ambiguous), None)
            return _Numeric(_shown_mark(numerals), ambiguous, unit, bool(booleans), is_abbreviated)
        moments = [text for text in counts if is_moment(text)]
        if _is_mostly(set(moments), counts) and not (may_be_text and are_seasons(counts)):
            return self._moments(name, moments)
        return Text(next((text for text in counts if text not in numerals), ""))

    def _settle(self, name: Hashable, column: _Numeric) -> Numbers:
        """Choose the decimal mark and the unit of a column of numbers."""
        mark = self.notation.decimal or column.shown_mark
        if mark is None and len(self._marks_shown) == 1:
            (mark,) = self._marks_shown
        is_doubtful = bool(column.ambiguous) or self._separator != ","
        if mark is None and is_doubtful:
            mark = getattr(self._known.get(name), "decimal", None)
        if mark is None and self._separator == ",":
            mark = "point"
        if mark is None and column.ambiguous:
            # Semicolons are the separator of the countries where 1.234 is over a thousand.
            if "," in column.ambiguous or self._separator == ";":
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
        if not column.is_abbreviated:
            return Numbers(mark, column.unit, column.booleans)
        self._note(f"{name!r} with K, M and B as thousands, millions and billions")
        # A model that has learnt in thousands goes on in them.
        learnt = getattr(self._known.get(name), "unit", None) or ""
        unit = learnt if split_magnitude(learnt)[1] else column.unit
        return Numbers(mark, unit, magnitudes=ALL_MAGNITUDES)

    def _moments(self, name: Hashable, moments: Sequence[str]) -> Dates:
        orders = [self.notation.dates] if self.notation.dates else possible_orders(moments)
        if len(orders) > 1:
            earlier = getattr(self._known.get(name), "order", None)
            orders = [earlier] if earlier else orders
        if len(orders) > 1 and not self.notation.spec:
            raise DataError(f"The dates in {name!r} may start with the day or the month.")
        if len(orders) > 1:
            raise DataError(
                f"{self._origin}: the date {moments[0]!r} in column {name!r} may start with the "
                f"day or the month. Say which: --format {self.notation.spec}:"
                "dates=dmy or dates=mdy."
            )
        kind = Dates._like(moments[0], orders[0])
        kind = replace(kind, dated=Dates._like(moments[-1], None).dated)
        order = {None: "", "dmy": ", day first", "mdy": ", month first"}[kind.order]
        self._note(f"{name!r} as seconds since {'1970' + order if kind.dated else 'midnight'}")
        return kind

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)


def is_value(text: str) -> bool:
    """Say whether `text` could be a number, a truth value or a date."""
    is_number = _PLAIN_NUMBER.fullmatch(text) or read_numeral(text)
    return bool(is_number) or text.strip().lower() in BOOLEANS or is_moment(text)


def require_alike(
    name: Hashable, known: Numbers | Dates, kind: Numbers | Dates, where: str
) -> None:
    """Refuse values that a model would misread, such as grams where it has learnt kilograms."""
    if isinstance(known, Numbers) and isinstance(kind, Numbers):
        # A unit may be left out, unless it changes the value. An amount may gain its currency.
        is_alike = known.unit in (None, kind.unit) or kind.unit is None
        is_alike |= not kind.unit and known.unit != "%"
        is_alike |= not known.unit and is_currency(kind.unit or "")
    else:
        is_alike = _described(known) == _described(kind) or Numbers(unit=None) in (known, kind)
    if not is_alike:
        raise DataError(
            f"{where}: the column {name!r} holds {_described(kind)}, but it was learnt from "
            f"{_described(known)}. Write it as it was then, or start a new model."
        )


def _described(kind: Numbers | Dates) -> str:
    if isinstance(kind, Dates):
        return "dates" if kind.dated else "times of day"
    return f"numbers in {kind.unit!r}" if kind.unit else "plain numbers"


def _is_bare_value(text: str, known: Kind | None) -> bool:
    if (numeral := read_numeral(text)) is None:
        return is_moment(text)
    unit, letter = split_magnitude(numeral.unit)
    return not unit and letter in getattr(known, "magnitudes", USUAL_MAGNITUDES)


def _are_abbreviated(numerals: Mapping[str, Numeral], known: Kind | None) -> bool:
    """Say whether a column's letters are magnitudes, as in 950, 12.5K and 1.2M, and not a unit."""
    letters = getattr(known, "magnitudes", USUAL_MAGNITUDES)
    if not (letters and any(numeral.unit for numeral in numerals.values())):
        return False
    units = {text: split_magnitude(numeral.unit) for text, numeral in numerals.items()}
    found = {letter for _, letter in units.values()}
    # Seats run from 12A to 12K.
    others = sum(bool(unit) and not is_currency(unit) for unit, _ in units.values())
    if not any(found) or others > len(units) / 10:
        return False
    if letters == ALL_MAGNITUDES:
        return True
    # In 300 K beside 295, the unit was left out.
    if all(text[-2:-1] == " " for text, (_, letter) in units.items() if letter):
        found.discard("")
    powers = {POWERS.get(letter, 0) for letter in found}
    return len(powers - {0}) > 1 or (len(powers) > 1 and not found.isdisjoint(letters))


def _dotted_code(counts: Counter[str], numerals: Container[str]) -> str | None:
    """Find a cell such as 2.10.1 that shows 2.10 to be no number, or 192.168.101.104."""
    dotted = list(filter(_DOTTED.fullmatch, counts))
    addresses = list(filter(_ADDRESS.fullmatch, dotted))
    if len(addresses) > len(counts) / 2:
        return addresses[0]
    codes = [text for text in dotted if text not in numerals and not is_moment(text)]
    return codes[0] if sum(counts[text] for text in codes) > max(counts.total() / 50, 1) else None


def _padded_code(cells: Sequence[str]) -> str | None:
    """Find a value such as 01234 that shows a column's whole numbers to be codes."""
    if not (padded := _PADDED.findall("\0" + "\0".join(map(str.strip, cells)) + "\0")):
        return None
    if any(read_numeral(text) for text in map(str.strip, cells) if not text.isdecimal()):
        return None
    values = [text for text in map(str.strip, cells) if text.isdecimal() and read_numeral(text)]
    # A lone 05 among 1, 2 and 30 is a slip.
    is_usual = 10 * len(padded) >= len(values) or min(map(len, values)) >= min(map(len, padded))
    return padded[0] if is_usual else None


def _list_among(counts: Counter[str], numerals: Container[str]) -> str | None:
    """Find a cell such as 3,17,22, if enough of them show that 3,17 is no decimal either."""
    lists = [t for t in counts if t not in numerals and _LIST.fullmatch(t) and not is_moment(t)]
    if len(lists) < 2:
        return None
    separators = {match[1] for match in map(_LIST.fullmatch, lists) if match}
    is_glued = any(t in numerals and not separators.isdisjoint(t) for t in counts)
    share = sum(counts[text] for text in lists) / counts.total()
    return lists[0] if share > (0.005 if is_glued else 0.1) else None


def _plainly_numeric(cells: Sequence[str]) -> _Numeric | None:
    """Recognise a column of plain numbers by one pattern, without reading each value."""
    joined = "\0".join(cells) + "\0"
    if not _PLAIN_NUMBERS.fullmatch(joined) or not joined.strip("NA\0"):
        return None
    if "." not in joined and "," not in joined:
        return _Numeric()
    if ("." in joined and "," in joined) or not _SURE_MARK.search("\0" + joined):
        return None
    return _Numeric(shown_mark="point" if "." in joined else "comma")


def _is_mostly(values: set[str], counts: Counter[str]) -> bool:
    """Say whether a column holds `values`, and the rest of its `counts` is stray text."""
    if sum(counts[text] for text in values) >= 0.9 * counts.total():
        return True
    # A few values that recur, such as 2, 3, 4 and 5more, are codes.
    if len(counts) <= min(_MOST_CODES, counts.total() / 4):
        return False
    return 2 * len(values) >= len(counts)


def _shared_unit(numerals: Mapping[str, Numeral], counts: Counter[str]) -> str:
    """Find the unit beside most values. Letters that differ, as in 3A and 3B, are none."""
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
