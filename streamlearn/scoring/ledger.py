"""Counts the rows that were read, and what was wrong with them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

from streamlearn.contracts import Block
from streamlearn.contracts.block import located
from streamlearn.errors import DataError
from streamlearn.inputs.blocks import without_targets

_FAULTS_SHOWN = 5
_MOST_SKIPPED = 0.1


class UnusableError(DataError):
    """The input was probably misunderstood, so what was learnt from it is not to be saved."""


class Ledger:
    """Counts the rows that were read and skipped, and the stray text in numeric columns.

    `examples` holds a message for the first few skipped rows, and for each column's first stray.
    """

    def __init__(self, strict: bool = False):
        self.strict = strict
        self.rows_read = 0
        self.skipped: Counter[Hashable] = Counter()  # by the column at fault; None if ragged
        self.stray: Counter[Hashable] = Counter()
        self.examples: list[str] = []
        self._examples_told = 0

    @property
    def is_misread(self) -> bool:
        return self.skipped.total() > _MOST_SKIPPED * self.rows_read

    def screen(self, block: Block) -> tuple[Block, DataError | None]:
        """Blank the targets of skipped rows. If strict, cut at a fault and return its error."""
        if self.strict and block.faults:
            fault = block.faults[0]
            reason = located(block, fault.row, fault.reason)
            return block[: fault.row], DataError(f"{reason}. Without --strict, it would go on.")
        skipped = [fault.row for fault in block.faults if fault.skipped]
        return without_targets(block, skipped) if skipped else block, None

    def record(self, block: Block) -> None:
        self.rows_read += len(block)
        for fault in block.faults:
            counts = self.skipped if fault.skipped else self.stray
            counts[fault.column] += 1
            reason = located(block, fault.row, fault.reason)
            if fault.skipped and self.skipped.total() <= _FAULTS_SHOWN:
                self.examples.append(f"{reason}; the row was skipped.")
            elif not fault.skipped and counts[fault.column] == 1:
                self.examples.append(f"{reason}; it counts as missing.")

    def news(self) -> list[str]:
        """Return the examples that no earlier call has returned."""
        told, self._examples_told = self._examples_told, len(self.examples)
        return self.examples[told:]

    def check_usable(self, target: str | None) -> None:
        """Raise if so much was skipped that the input was probably misunderstood."""
        skipped = self.skipped.total()
        if self.is_misread:
            column, _ = self.skipped.most_common(1)[0]
            causes: dict[Hashable, str] = {
                target: f"Most have a bad target: is {target!r} the right one? Name another with "
                "--target, or for labels use `streamlearn run --loss logistic`.",
                None: "Most do not fit the header or the format: check --format, the separator "
                "and the quotes.",
            }
            cause = causes.get(column, f"Most have a bad value in the column {column!r}.")
            raise UnusableError(f"{skipped:,} of {self.rows_read:,} rows were skipped. {cause}")
        if not self.rows_read:
            raise UnusableError("The input has no rows.")

    def export(self) -> dict[str, Any]:
        return {
            "rows_read": self.rows_read,
            "skipped": [list(item) for item in self.skipped.items()],
            "stray": [list(item) for item in self.stray.items()],
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rows_read = state["rows_read"]
        self.skipped, self.stray = Counter(dict(state["skipped"])), Counter(dict(state["stray"]))

    def __add__(self, other: Ledger) -> Ledger:
        both = Ledger(self.strict)
        both.rows_read = self.rows_read + other.rows_read
        both.skipped, both.stray = self.skipped + other.skipped, self.stray + other.stray
        both.examples = (self.examples + other.examples)[: _FAULTS_SHOWN + len(both.stray)]
        return both
