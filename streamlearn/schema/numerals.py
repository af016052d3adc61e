"""Numbers as people write them: 1.234,5 and (12) and $3 and 45 kg."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from streamlearn.schema.texts import is_missing

if TYPE_CHECKING:
    import polars as pl

DecimalMark = Literal["point", "comma"]

BOOLEANS = {"true": 1.0, "false": 0.0}
# The letters that multiply a number, with their powers of ten.
POWERS = {"k": 3, "K": 3, "m": 6, "M": 6, "b": 9, "B": 9, "T": 12}
# The others are as often units, such as metres, so a column has to show that they are not.
USUAL_MAGNITUDES, ALL_MAGNITUDES = "kKM", "".join(POWERS)

_NO_NUMBER = frozenset({"?", "-", "--", "–", "—", ".", "none", "nil", r"\n", "nat"})
_NOT_FINITE = re.compile(r"[-+−]?(nan|inf|infinity|∞)", re.IGNORECASE)
# Ordinals, and quarters of a year.
_NOT_UNITS = ("st", "nd", "rd", "th", "Q2", "Q3", "q2", "q3")
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY) )"
_PARTS = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<prefix>{_CURRENCY})? ?(?P<inner_sign>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,']| (?=[0-9]))*+(?:[eE][-+]?[0-9]+)?)(?P<late_sign>-?)"
    r" ?(?P<suffix>[%‰$€£¥₹₩₽]|[kKM] ?[$€£]"
    r"|(?:°|[^\W\d_])[^\W\d_]{0,9}[23]?(?:/[^\W\d_]{1,5}[23]?)?)?"
)
_MAGNITUDE = re.compile(rf"({_CURRENCY}?)([{ALL_MAGNITUDES}])(?:(?<=[mMbB])n|(?<=M)M)? ?([$€£]?)")


def _grammar(mark: str, grouping: str) -> re.Pattern[str]:
    # Groups of two before the last are the Indian way: 12,34,567.
    group = rf"[{grouping} '][0-9]{{3}}"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{group}|[{grouping}][0-9]{{2}})*{group}"
    return re.compile(rf"(?:{grouped}|[0-9]*)(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?")


_GRAMMARS = {"point": _grammar(".", ","), "comma": _grammar(",", ".")}
_TO_PLAIN = {"point": str.maketrans("", "", ", '"), "comma": str.maketrans(",", ".", ". '")}


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY.replace(" ", ""), unit) is not None


def split_magnitude(unit: str) -> tuple[str, str]:
    """Split a unit such as `$K` into its currency and its magnitude. Any other has no magnitude."""
    parts = _MAGNITUDE.fullmatch(unit)
    return ((parts[1] + parts[3]).strip(), parts[2]) if parts else (unit, "")


def is_not_finite(text: str) -> bool:
    """Say whether `text` spells an infinity or NaN."""
    return _NOT_FINITE.fullmatch(text.strip()) is not None


def is_no_number(text: str) -> bool:
    """Say whether `text` means "missing" among numbers, though it could be a category."""
    if text[-1:].isdigit():
        return False
    return is_missing(text) or text.strip().lower() in _NO_NUMBER or is_not_finite(text)


@dataclass(frozen=True)
class Numeral:
    """What a text is worth with a decimal point and with a decimal comma, if anything."""

    point: float | None
    comma: float | None
    unit: str

    @property
    def ambiguous(self) -> bool:
        return None not in (self.point, self.comma) and self.point != self.comma


def read_numeral(text: str) -> Numeral | None:
    """Read a number with its sign and unit, under both decimal marks. None if it is none."""
    text = text.strip()
    if not text.isascii():
        # NFKC would turn the digits of 10² or ½ into other numbers.
        if any(unicodedata.category(character) == "No" for character in text.rstrip("²³")):
            return None
        if re.search(r"\d[²³]", text):
            return None
        text = unicodedata.normalize("NFKC", text).translate(str.maketrans("−–’", "--'"))
    bracketed = text.startswith("(") and text.endswith(")")
    parts = _PARTS.fullmatch(text[1:-1] if bracketed else text)
    if parts is None or parts["suffix"] in _NOT_UNITS:
        return None
    # An item of a numbered list, such as 2. Married.
    if parts["digits"].endswith(".") and (parts["suffix"] or "").isalpha():
        return None
    signs = parts["sign"] + parts["inner_sign"] + parts["late_sign"]
    if bracketed:
        signs += "-"
    unit = ((parts["prefix"] or "") + (parts["suffix"] or "")).strip()
    digits = parts["digits"]
    point, comma = (
        float(signs + digits.translate(_TO_PLAIN[mark])) / (100 if unit == "%" else 1)
        if len(signs) <= 1 and grammar.fullmatch(digits)
        else None
        for mark, grammar in _GRAMMARS.items()
    )
    return None if point is None and comma is None else Numeral(point, comma, unit)


@dataclass(frozen=True)
class Numbers:
    """The kind of a column of numbers.

    Parameters
    ----------
    decimal
        The decimal mark, or None while only integers were seen.
    unit
        Such as `kg` or `%`. None if the column's text was never seen.
    booleans
        Whether true and false count as 1 and 0.
    is_flag
        Whether a row that lacks the column has 0 in it, and not a gap.
    magnitudes
        The letters that multiply a number, as in `12.5K`, unless they are the unit itself.
    """

    decimal: DecimalMark | None = None
    unit: str | None = ""
    booleans: bool = False
    is_flag: bool = False
    magnitudes: str = field(default=USUAL_MAGNITUDES, compare=False)

    def read(self, text: str) -> float | None:
        """Give the value of `text`: NaN if it is missing, None if it is stray text."""
        if self.booleans and (truth := BOOLEANS.get(text.strip().lower())) is not None:
            return truth
        numeral = read_numeral(text)
        if numeral is None:
            return math.nan if is_no_number(text) else None
        if (power := self._power_of(numeral.unit)) is None:
            return None
        if self.decimal is not None:
            value = numeral.point if self.decimal == "point" else numeral.comma
        elif numeral.ambiguous and "," in text:
            return None
        else:
            value = numeral.comma if numeral.point is None else numeral.point
        # By way of the digits, so that 1.1M is exactly 1,100,000.
        return float(Decimal(repr(value)).scaleb(power)) if value and power else value

    def _power_of(self, unit: str) -> int | None:
        """Give the power of ten that turns `unit` into the column's own, or None if none does."""
        if unit in ("", self.unit):
            return 0
        currency, letter = split_magnitude(unit)
        own_currency, own_letter = split_magnitude(self.unit or "")
        if letter and letter in self.magnitudes and currency in ("", own_currency):
            return POWERS[letter] - POWERS.get(own_letter, 0)
        return None

    def read_column(self, cells: pl.Series) -> pl.Series:
        """Give the values of many texts, where they are plain. A null is left for `read`."""
        from streamlearn.schema.whole_columns import plain_numbers

        return plain_numbers(cells, self)

    def complaint(self, text: str, spec: str) -> str:
        """Say why `text` cannot be read, in a phrase. `spec` is the format's name."""
        numeral = read_numeral(text)
        if numeral is None or self._power_of(numeral.unit) is None:
            return "is not a number"
        if self.decimal is None:
            return f"is ambiguous without --format {spec}:decimal=comma or decimal=point"
        return f"is not a number with a decimal {self.decimal}"
