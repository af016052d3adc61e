"""What the user may say about how numbers and dates are written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Notation:
    """None leaves the choice to the file. `spec` names the format that takes these arguments."""

    spec: str
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
