"""Chooses a workbook's sheet, and gives its cells as the text that a CSV file would hold."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import polars as pl

from streamlearn import DataError, Request, UsageError
from streamlearn_plugins.sources.common import chunks_of, warn

# Excel keeps a time of day, or a duration, as a moment after this.
_DAY_ZERO = datetime(1899, 12, 31)
# A sheet with under this share of the fullest one's cells is a cover or a note.
_LEAST_SHARE = 0.1
_ROWS_SEARCHED = 300


def read_sheet(request: Request, wanted: str | None) -> tuple[str, pl.DataFrame]:
    """Give the name and the cells of the sheet that is `wanted`, or else of the first table."""
    content = b"".join(chunks_of(request, "excel"))
    sheets = _read(content, request.origin, "string", sheet_id=0)
    name = _first_table(sheets, request) if wanted is None else _named(list(sheets), str(wanted))
    numbers = _read(content, request.origin, "float", sheet_name=name)
    texts = (column for column in sheets[name] if column.count())
    return name, pl.DataFrame([_as_written(column, numbers[column.name]) for column in texts])


def _read(content: bytes, origin: str, dtype: str, **sheet: Any) -> Any:
    try:
        import fastexcel
    except ImportError:
        raise UsageError(
            f"{origin} is an Excel workbook, which needs: pip install 'streamlearn[excel]'"
        ) from None
    try:
        return pl.read_excel(
            content,
            **sheet,
            has_header=False,
            drop_empty_rows=False,
            drop_empty_cols=False,
            raise_if_empty=False,
            read_options={"dtypes": dtype, "skip_rows": 0},
        )
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{origin} cannot be read as a workbook ({cause}). If it has a password, save it "
            "without one. If it is in another format, name that with --format."
        ) from None


def _named(names: list[str], wanted: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if wanted not in names and wanted not in by_number:
        raise UsageError.unknown("sheet", wanted, names)
    return wanted if wanted in names else by_number[wanted]


def _first_table(sheets: Mapping[str, pl.DataFrame], request: Request) -> str:
    """Choose among the sheets that name the target, if any does. Warn of other tables."""
    target = request.target or request.schema.target
    names = [name for name, cells in sheets.items() if _mentions(cells, target)] or list(sheets)
    if not names:
        raise DataError(f"{request.origin} has no sheet of cells.")
    sizes = {name: sum(column.count() for column in sheets[name]) for name in names}
    chosen, *others = (name for name in names if sizes[name] >= _LEAST_SHARE * max(sizes.values()))
    if others and sizes[chosen]:
        warn(
            f"{request.origin}: only the sheet {chosen!r} was read, and not "
            f"{', '.join(map(repr, others))}. Name one with --format excel:sheet=NAME."
        )
    return chosen


def _mentions(cells: pl.DataFrame, name: str | None) -> bool:
    top = cells.head(_ROWS_SEARCHED).cast(pl.String)
    return name is not None and any((column.str.strip_chars() == name).any() for column in top)


def _as_written(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Undo what the library's text loses: a number's last digits, and the kind of a time."""
    rounded = texts.cast(pl.Float64, strict=False)
    texts = numbers.cast(pl.String).zip_with((rounded != numbers).fill_null(False), texts)
    is_clock = texts.str.starts_with(f"{_DAY_ZERO:%Y-%m-%d} ")
    if not is_clock.any():
        is_time = texts.str.contains(r"^\d{4}-\d\d-\d\d \d\d:") & ~texts.str.ends_with(" 00:00:00")
        return texts if is_time.any() else texts.str.strip_suffix(" 00:00:00")
    # As a duration may pass a day, each of these becomes its seconds.
    moments = texts.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    if moments.count() == is_clock.sum():
        return texts.str.strip_prefix(f"{_DAY_ZERO:%Y-%m-%d} ")
    seconds = (moments - _DAY_ZERO).dt.total_milliseconds() / 1000
    return seconds.cast(pl.String).fill_null(texts)
