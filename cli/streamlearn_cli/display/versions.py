"""What `versions` shows."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.phrases import number
from streamlearn_cli.display.screen import number_table, print_screen

_NONE_KEPT = "No earlier version is kept. See --snapshots."


def print_versions(versions: Sequence[Mapping[str, Any]]) -> None:
    table = number_table(4, None)
    table.add_column()
    is_bandit = any("reward" in (found["recent"] or {}).get("metrics", ()) for found in versions)
    name = "reward" if is_bandit else "loss"
    table.add_row("version", "saved (UTC)", "rows", f"recent {name}", "baseline", style="dim")
    for found in versions:
        recent = found["recent"] or {}
        losses = (recent.get(whose, {}).get(name, math.nan) for whose in ("metrics", "baseline"))
        table.add_row(
            str(found["version"]),
            f"{dt.datetime.fromisoformat(found['time']):%Y-%m-%d %H:%M:%S}",
            "-" if found["rows"] is None else f"{found['rows']:,}",
            *map(number, losses),
            _remark(found),
        )
    print_screen([table], [_NONE_KEPT] if versions[0]["current"] else [])


def _remark(found: Mapping[str, Any]) -> str:
    remarks = ["current"] if found["current"] else []
    if found["restored"]:
        remarks.append(f"restores {found['restored']}")
    return ", ".join(remarks)
