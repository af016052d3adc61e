"""Reads what rows say of the actions: which was taken, with what chance, and which were open."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.errors import DataError
from streamlearn.features.series_keys import key_column, spelt
from streamlearn.schema import Schema, label_of
from streamlearn.schema.schema import OPEN_ACTIONS

_SEPARATOR = "|"
_PLAIN_LISTING = re.compile(rf"(?s){OPEN_ACTIONS}(=.*|\.\d+)")


def spelling_of(action: Any) -> str:
    """Write an action as a file would. The number 1, and the texts `1` and `1.0`, are one."""
    if isinstance(action, str) and (text := label_of(action, lambda cell: not cell.strip())):
        return text
    if isinstance(action, numbers.Integral):
        return str(int(action))
    if isinstance(action, numbers.Real) and math.isfinite(action):
        return spelt(float(action))
    raise DataError(f"An action must be text or a number, not {action!r}.")


def actions_in(cell: Any) -> list[Any]:
    """List the actions in a collection, or in text such as `a|b`."""
    if isinstance(cell, str):
        return [action for action in cell.split(_SEPARATOR) if action.strip()]
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return []
    if isinstance(cell, set | frozenset):
        # A set's order differs between processes, and the draws must not.
        return sorted(cell, key=spelling_of)
    return list(cell) if isinstance(cell, Iterable) else [cell]


@dataclass(frozen=True)
class Choices:
    """A block's actions, by their place in `names`, which are in the order that they came.

    `taken` and `labels` have -1 for a row with none. Row `open_rows[i]` lists `open_actions[i]`.
    """

    names: list[str]
    taken: Integers
    labels: Integers
    propensities: Floats
    open_rows: Integers
    open_actions: Integers
    # The features that only list open actions.
    listing: list[str]

    @classmethod
    def of(cls, block: Block, schema: Schema) -> Choices:
        """Read a block. A row that is skipped names no action."""
        nothing, everywhere = Categories(np.full(len(block), -1), []), np.arange(len(block))
        taken = key_column(block, schema.action).distinct() if schema.action else nothing
        labels = block.target.distinct() if isinstance(block.target, Categories) else nothing
        listing, (open_rows, listed) = _open_in(block, schema)
        parts = [(open_rows, listed), (everywhere, taken), (everywhere, labels)]
        spellings = [list(map(spelling_of, column.levels)) for _, column in parts]
        names = sorted({name for own in spellings for name in own})
        places = {name: at for at, name in enumerate(names)}
        rows = np.concatenate([rows for rows, _ in parts])
        codes = np.concatenate(
            [
                np.array([*map(places.__getitem__, own), -1])[column.codes]
                for own, (_, column) in zip(spellings, parts, strict=True)
            ]
        )
        codes[np.isin(rows, [fault.row for fault in block.faults if fault.skipped])] = -1
        firsts = np.full(len(names) + 1, len(block))
        np.minimum.at(firsts, codes, rows)
        order = np.argsort(firsts[:-1], kind="stable")
        codes = np.append(np.argsort(order), -1)[codes]
        opened, *others = np.split(codes, [len(open_rows), len(open_rows) + len(block)])
        propensities = block.numbers_of(schema.propensity_column) if schema.action else None
        return cls(
            [names[at] for at in order.tolist() if firsts[at] < len(block)],
            others[0],
            others[1],
            np.full(len(block), np.nan) if propensities is None else propensities,
            open_rows[opened >= 0],
            opened[opened >= 0],
            listing,
        )

    def garbled_rows(self, block: Block) -> Integers:
        """Find the rows whose open actions are an object, or a list of more than plain values."""
        nested = (name for name in self.listing if not _PLAIN_LISTING.fullmatch(name))
        columns = (key_column(block, name).distinct() for name in nested)
        found = [np.isin(own.codes, np.flatnonzero(np.array(own.levels) != "0")) for own in columns]
        return np.flatnonzero(np.any(found, axis=0))

    def greatest(self, values: Integers) -> Integers:
        """Give the greatest of some names' `values` that each row takes or lists, or else -1."""
        found: Integers = np.append(values, -1)[self.taken]
        np.maximum.at(found, self.open_rows, values[self.open_actions])
        return found


def _open_in(block: Block, schema: Schema) -> tuple[list[str], tuple[Integers, Categories]]:
    """Find the features that list open actions, and give each such action with its row.

    A table spells them as `a|b`. A list of text has become tags, and one of numbers columns.
    """
    prefixes = f"{OPEN_ACTIONS}=", f"{OPEN_ACTIONS}."
    names = () if block.is_sparse else block.feature_names()
    listing = [name for name in names if isinstance(name, str) and name.startswith(prefixes)]
    rows, codes, levels = [np.zeros(0, int)], [np.zeros(0, int)], list[str]()
    for name in (OPEN_ACTIONS, *listing):
        column = key_column(block, name).distinct()
        # A row that lacks a flag has 0 there.
        absent = "0" if getattr(schema.kinds.get(name), "is_flag", False) else None
        cells = [[] if level == absent else actions_in(level) for level in column.levels]
        if name.startswith(prefixes[0]):
            cells = [[name.removeprefix(prefixes[0])] for _ in cells]
        sizes = np.array([*map(len, cells), 0])
        counts, starts = sizes[column.codes], (np.cumsum(sizes) - sizes)[column.codes]
        rows.append(np.repeat(np.arange(len(block)), counts))
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        codes.append(len(levels) + np.repeat(starts, counts) + within)
        levels += [action for cell in cells for action in cell]
    return listing, (np.concatenate(rows), Categories(np.concatenate(codes), levels).distinct())
