"""Public holidays, and the days next to them, from the `holidays` package."""

from __future__ import annotations

import datetime as dt
import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn import Categories, Deriver, Table, UsageError
from streamlearn_plugins.features.calendars import Cells, local_seconds, local_seconds_in

_DAY, _EPOCH = 86_400, dt.date(1970, 1, 1)
# In days since 1970. No country has holidays outside the years 1000 to 3000.
_FIRST_DAY, _LAST_DAY = -354_285, 376_200
_NEIGHBOURS = {1: "before", -1: "after"}


def holidays(column: str, country: str, subdivision: str | None = None) -> Deriver:
    """Whether a date is a public holiday of a country or next to one, and that holiday's name."""
    calendar = _calendar(country.upper(), subdivision)
    name = f"{column}.holiday.{country.upper()}" + (f"-{subdivision}" if subdivision else "")
    names = name, f"{name}.name"

    @functools.lru_cache(maxsize=2**16)
    def describe(day: float) -> tuple[str | None, str | None]:
        """Give a day's kind, which all holidays share, and its name."""
        if not _FIRST_DAY <= day <= _LAST_DAY:
            return None, None
        date = _EPOCH + dt.timedelta(day)
        # Where few work at a weekend anyway, a holiday changes less.
        when = " at a weekend" if calendar.is_weekend(date) else ""
        if own := calendar.get(date):
            return f"holiday{when}", own
        for days, side in _NEIGHBOURS.items():
            if other := calendar.get(date + dt.timedelta(days)):
                return f"day {side}{when}", f"{side} {other}"
        return "ordinary day", None

    def derive(table: Table, state: dict[str, Any]) -> dict[Hashable, Any]:
        if column in table.texts():
            raise UsageError(f"--derive holidays needs dates, and {column!r} holds other text.")
        days, places = np.unique(local_seconds(table, column) // _DAY, return_inverse=True)
        columns = zip(*map(describe, days.tolist()), strict=True)
        return {key: _column(texts, places) for key, texts in zip(names, columns, strict=True)}

    def derive_row(cells: Cells, dates: Cells, state: dict[str, Any]) -> Cells | None:
        seconds = local_seconds_in(cells, dates, column)
        return None if seconds is None else dict(zip(names, describe(seconds // _DAY), strict=True))

    return Deriver(derive=derive, derive_row=derive_row)


def _calendar(country: str, subdivision: str | None) -> Any:
    """Give a country's holidays by date, with names that do not follow the machine's locale."""
    try:
        from holidays import country_holidays
    except ImportError:
        raise UsageError(
            "--derive holidays needs one more library: pip install holidays. In a clone of "
            "streamlearn, pip install '.[holidays]' does the same."
        ) from None
    try:
        whole = country_holidays(country)
    except NotImplementedError:
        raise UsageError(
            f"--derive holidays knows no country {country!r}. Give an ISO code, such as US or GB."
        ) from None
    if subdivision and subdivision not in (*whole.subdivisions, *whole.subdivisions_aliases):
        raise UsageError.unknown(f"subdivision of {country}", subdivision, whole.subdivisions)
    language = "en_US" if "en_US" in whole.supported_languages else whole.default_language
    return country_holidays(country, subdivision, language=language)


def _column(texts: tuple[str | None, ...], places: Any) -> Categories:
    """Give each row the text at its place."""
    codes = np.array([-1 if text is None else at for at, text in enumerate(texts)])
    return Categories(codes[places], [text or "" for text in texts])
