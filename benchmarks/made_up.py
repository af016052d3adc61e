"""Seeded tables and sparse text for the benchmarks of speed. A table's target is `y`, and last."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

NONZEROS, WIDTH = 50, 2**18
_START = dt.datetime(2024, 1, 1)


class PlainMapping(Mapping[str, Any]):
    """A mapping that is no dict."""

    def __init__(self, cells: dict[str, Any]):
        self._cells = cells

    def __getitem__(self, name: str) -> Any:
        return self._cells[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)


def numbers(rows: int, columns: int = 20) -> pl.DataFrame:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = X @ random.normal(size=columns) + random.standard_t(3, rows)
    names = [f"x{n}" for n in range(columns)]
    return pl.DataFrame(X.round(6), schema=names, orient="row").with_columns(y=y.round(6))


def mixed(rows: int) -> pl.DataFrame:
    """Make five numbers, and categories of 4, 30 and 300 levels."""
    random, table = np.random.default_rng(1), numbers(rows, 5)
    for name, levels in {"kind": 4, "town": 30, "shop": 300}.items():
        codes = random.integers(levels, size=rows)
        table = _with(table, name, name + pl.Series(codes).cast(pl.String), np.sin(codes))
    return table


def with_gaps(table: pl.DataFrame) -> pl.DataFrame:
    """Blank a tenth of the features' cells."""
    random, names = np.random.default_rng(2), table.columns[:-1]
    return table.with_columns(
        pl.when(pl.Series(random.random(len(table)) > 0.1)).then(name) for name in names
    )


def with_dates(table: pl.DataFrame) -> pl.DataFrame:
    """Add a time that moves on by ten minutes a row, and a daily cycle."""
    steps = np.arange(len(table))
    times = pl.Series(np.datetime64(_START, "us") + steps * np.timedelta64(10, "m"))
    return _with(table, "time", times, np.sin(2 * np.pi * steps / 144))


def with_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Add a column that has a new level in every row."""
    ids = np.random.default_rng(3).permutation(len(table))
    return _with(table, "id", "user" + pl.Series(ids).cast(pl.String), 0.0)


def with_text(table: pl.DataFrame, count: int = 6) -> pl.DataFrame:
    """Add a column of free text."""
    words, effects = word_lists(len(table), count, 5000)
    return _with(table, "text", words.list.join(" "), effects)


def with_tags(table: pl.DataFrame) -> pl.DataFrame:
    """Add a list of two tags."""
    return _with(table, "tags", *word_lists(len(table), 2, 100))


def with_labels(table: pl.DataFrame, count: int) -> pl.DataFrame:
    """Cut the target into labels that are equally common."""
    places = (pl.col("y").rank("ordinal") - 1) * count // len(table)
    return table.with_columns(y=pl.format("label{}", places))


def with_late_labels(table: pl.DataFrame) -> pl.DataFrame:
    """Give half as many rows an `id`, and move each target to a row of its own, 100 rows on."""
    rows = with_ids(table.head(len(table) // 2))
    events = pl.concat([rows.drop("y"), rows.select("id", "y")], how="diagonal")
    places = np.arange(len(rows))
    return events[np.argsort(np.concatenate([places, places + 100.5]))]


def word_lists(rows: int, count: int, distinct: int) -> tuple[pl.Series, np.ndarray]:
    """Draw words of 2 to 11 letters with Zipf's frequencies. Give each row's summed effect too."""
    random = np.random.default_rng(4)
    letters = random.integers(ord("a"), ord("z") + 1, (distinct, 11), np.uint8)
    spellings = pl.Series(letters.view("S11").ravel()).cast(pl.String)
    spellings = spellings.str.head(pl.Series(random.integers(2, 12, distinct)))
    chosen = (distinct ** random.random((rows, count))).astype(int)
    words = spellings.gather(chosen.ravel()).reshape((rows, count)).arr.to_list()
    return words, random.normal(size=distinct)[chosen].sum(axis=1)


def documents(rows: int) -> tuple[pl.Series, np.ndarray]:
    """Make lists of words, and whether each has the positive label."""
    words, effects = word_lists(rows, NONZEROS, WIDTH)
    return words, effects > np.median(effects)


def indexed_values(rows: int) -> tuple[pl.Series, np.ndarray]:
    """Make lists of `index:value`, drawn evenly so that no cache helps, and their labels."""
    random = np.random.default_rng(0)
    indices = np.sort(random.integers(WIDTH, size=(rows, NONZEROS)))
    values = random.random(indices.shape).round(6)
    cells = pl.select(pl.format("{}:{}", pl.Series(indices.ravel()), pl.Series(values.ravel())))
    margins = (values * random.normal(size=WIDTH)[indices]).sum(axis=1)
    return cells.to_series().reshape(indices.shape).arr.to_list(), margins > 0


def write_sparse(cells: pl.Series, labels: np.ndarray, path: Path) -> Path:
    """Write libsvm or Vowpal Wabbit text, by the path's suffix."""
    heads = pl.Series(np.where(labels, "1 ", "-1 ")) + ("| " if path.suffix == ".vw" else "")
    return _write_lines(heads + cells.list.join(" "), path)


def write(table: pl.DataFrame, path: Path) -> Path:
    """Write by the path's suffix. In a CSV file called `quoted`, all text is quoted, as by R."""
    if path.suffix == ".csv":
        table.write_csv(path, quote_style="non_numeric" if path.stem == "quoted" else "necessary")
    elif path.suffix == ".vw":
        *features, target = table.columns
        cells = (
            pl.format(name + ":{}", name)
            if table[name].dtype.is_numeric()
            else pl.format(name + "={}", pl.col(name).str.replace_all("[ :|]", "_"))
            for name in features
        )
        line = pl.concat_str(target, pl.lit("|"), *cells, separator=" ", ignore_nulls=True)
        _write_lines(table.select(line).to_series(), path)
    else:
        (table.write_parquet if path.suffix == ".parquet" else table.write_ndjson)(path)
    return path


def _write_lines(lines: pl.Series, path: Path) -> Path:
    lines.to_frame().write_csv(path, include_header=False, quote_style="never")
    return path


def _with(table: pl.DataFrame, name: str, cells: pl.Series, effects: Any) -> pl.DataFrame:
    return table.drop("y").with_columns(cells.alias(name), y=(table["y"] + effects).round(6))
