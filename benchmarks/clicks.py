"""A made-up click log, shaped like Criteo's, as `clicks.tsv`, `clicks.parquet` and `clicks.vw`.

A row has 13 counts with gaps, 26 columns of hexadecimal text, and `click`. The chance of a click
comes from a planted model: a curve for each count, an effect for each level, and three pairs.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

COUNTS, TEXTS, PAIRS = 13, 26, 3
FEWEST_LEVELS, MOST_LEVELS = 3, 10_000_000
ZIPF_EXPONENT = 1.1
# Rarer levels reuse the effects of the common ones.
_EFFECTS = 100_003
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def zipf_ranks(random: np.random.Generator, levels: int, rows: int) -> np.ndarray:
    """Draw ranks from 0, each with a chance in proportion to a power of its place."""
    totals = np.cumsum(np.arange(1.0, levels + 1) ** -ZIPF_EXPONENT)
    return np.searchsorted(totals, random.random(rows) * totals[-1])


def hex_names(numbers: np.ndarray) -> pl.Series:
    """Spell distinct numbers as eight digits that are distinct too, and show no order."""
    # To multiply by an odd number permutes the 32-bit words.
    words = numbers.astype(np.uint32) * np.uint32(2_654_435_761)
    digits = _HEX_DIGITS[words[:, None] >> np.arange(28, -1, -4) & 15]
    return pl.Series(digits.view("S8").ravel()).cast(pl.String)


def click_log(rows: int, seed: int = 0) -> tuple[pl.DataFrame, np.ndarray]:
    """Make the table, and each row's true chance. The model depends on the seed alone."""
    model, random = np.random.default_rng(seed).spawn(2)
    columns, margin = {}, np.zeros(rows)

    def add(name: str, cells: pl.Series, effects: np.ndarray, gap_share: float) -> None:
        is_gap = random.random(rows) < gap_share
        columns[name] = cells.scatter(np.flatnonzero(is_gap), None)
        margin[:] += np.where(is_gap, model.normal(0, 0.1), effects)

    for at in range(COUNTS):
        centre, spread = model.uniform(0, 4), model.uniform(1, 2)
        counts = np.exp(random.normal(centre, spread, rows)).astype(np.int64)
        curve = model.normal(0, 0.15) * (np.log1p(counts) - centre)
        add(f"count{at}", pl.Series(counts), curve, model.choice([0, 0.05, 0.2, 0.5]))

    sizes = model.permutation(np.geomspace(FEWEST_LEVELS, MOST_LEVELS, TEXTS).astype(int))
    ranks = [zipf_ranks(random, size, rows) for size in sizes]
    for at, rank in enumerate(ranks):
        effects = model.normal(0, model.uniform(0, 0.35), _EFFECTS)[rank % _EFFECTS]
        # No two columns share a name, so Vowpal Wabbit needs only one namespace for them.
        names = hex_names(rank + 1 + at * MOST_LEVELS)
        add(f"text{at}", names, effects, model.choice([0, 0, 0, 0.05, 0.45]))

    for first, second in model.permutation(np.argsort(sizes)[: 4 * PAIRS]).reshape(-1, 2)[:PAIRS]:
        table = model.normal(0, 0.35, (sizes[first], sizes[second]))
        margin += table[ranks[first], ranks[second]]

    chances = expit(margin - margin.mean() - 2)
    return pl.DataFrame(columns).with_columns(click=1 * (random.random(rows) < chances)), chances


def write_click_log(folder: Path, rows: int, seed: int = 0) -> float:
    """Write the three files, and return the planted model's log loss."""
    table, chances = click_log(rows, seed)
    table.write_csv(folder / "clicks.tsv", separator="\t")
    table.write_parquet(folder / "clicks.parquet", row_group_size=2**17)
    words = [pl.when(pl.col("click") == 1).then(pl.lit("1 |n")).otherwise(pl.lit("-1 |n"))]
    words += [pl.format(f"{at}:{{}}", f"count{at}") for at in range(COUNTS)]
    words += [pl.lit("|t"), *(pl.col(f"text{at}") for at in range(TEXTS))]
    lines = table.select(pl.concat_str(words, separator=" ", ignore_nulls=True))
    lines.write_csv(folder / "clicks.vw", include_header=False, quote_style="never")
    return float(-np.log(np.abs(1 - table["click"].to_numpy() - chances)).mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    loss = write_click_log(given.folder, given.rows, given.seed)
    print(f"The planted model's log loss is {loss:.4f}.")
