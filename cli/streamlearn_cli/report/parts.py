"""What a page is made of. Any text may be a user's: the templates escape it all."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import ClassVar, Literal

from streamlearn_cli.report.chart import Chart


@dataclass(frozen=True)
class Facts:
    """Labelled lines of text. Those with no text are left out."""

    kind: ClassVar[str] = "facts"

    facts: Mapping[str, str]


@dataclass(frozen=True)
class Grid:
    """A table whose cells are text, numbers or None. Columns of numbers align to the right."""

    kind: ClassVar[str] = "table"

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    _: KW_ONLY
    caption: str = ""

    @property
    def numeric(self) -> list[bool]:
        columns = range(len(self.header))
        return [any(isinstance(row[column], Real) for row in self.rows) for column in columns]


@dataclass(frozen=True)
class Notice:
    """A sentence or two that should not be missed."""

    kind: ClassVar[str] = "notice"

    text: str
    tone: Literal["info", "good", "warning", "bad"] = "warning"


@dataclass(frozen=True)
class Bars:
    """Horizontal bars from zero, each a pair of a name and a value, in the order given."""

    kind: ClassVar[str] = "bars"

    bars: Sequence[tuple[object, float]]
    _: KW_ONLY
    title: str = ""
    caption: str = ""

    def spans(self) -> list[tuple[float, float]]:
        """Give each bar's start and length, in percent. Only a finite value has a bar."""
        values = [float(value) if math.isfinite(value) else 0.0 for _, value in self.bars]
        greatest = max(map(abs, values), default=0.0) or 1.0
        shares = [value / greatest for value in values]
        low, high = min([0.0, *shares]), max([0.0, *shares])
        unit = 100 / ((high - low) or 1.0)
        return [((min(share, 0.0) - low) * unit, abs(share) * unit) for share in shares]


@dataclass(frozen=True)
class HeatMap:
    """A grid of values under labels, shaded by size and sign. NaN leaves a cell blank."""

    kind: ClassVar[str] = "heat_map"

    down: Sequence[object]
    across: Sequence[object]
    values: Sequence[Sequence[float]]
    _: KW_ONLY
    title: str = ""
    caption: str = ""
    prints_values: bool = False

    @property
    def greatest(self) -> float:
        sizes = (abs(value) for row in self.values for value in row if math.isfinite(value))
        return max(sizes, default=0.0) or 1.0


# Plain text is a paragraph.
Part = Facts | Grid | Notice | Bars | HeatMap | Chart | str


@dataclass(frozen=True)
class Section:
    """Parts under a title, which may be empty. A section without parts is left out."""

    title: str
    parts: Sequence[Part]
