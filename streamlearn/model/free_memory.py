"""How much more memory this process may take."""

from __future__ import annotations

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

# For each version of control groups: its folder, and the names of its limit, its use, and the part
# of that use which is only cached files.
_GROUPS = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_memory(root: Path = Path("/")) -> float:
    """Give the bytes that the machine, the container and `ulimit` leave. Infinite if unknown."""
    rooms = (_in_machine(root), *_in_groups(root), *_under_limits(root))
    return max(min(rooms), 0.0)


def _in_machine(root: Path) -> float:
    if (free := _number(root / "proc/meminfo", "MemAvailable:")) is not None:
        return 1024.0 * free
    with contextlib.suppress(AttributeError, ValueError, OSError):
        return float(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return math.inf


def _in_groups(root: Path) -> Iterator[float]:
    """Give the room under each control group, and its ancestors, whose limits bind it too."""
    for controllers, path in re.findall(r"(?m)^\d+:(.*?):/(.*)", _text(root / "proc/self/cgroup")):
        for controller in _GROUPS.keys() & controllers.split(","):
            mount, limit_file, use_file, cached = _GROUPS[controller]
            for group in (Path(path), *Path(path).parents):
                folder = root / "sys/fs/cgroup" / mount / group
                if (limit := _number(folder / limit_file)) is not None:
                    used = _number(folder / use_file) or 0
                    yield limit - used + (_number(folder / "memory.stat", cached) or 0)


def _under_limits(root: Path) -> Iterator[float]:
    for name, use in (("Max address space", "VmSize:"), ("Max data size", "VmData:")):
        if (limit := _number(root / "proc/self/limits", name)) is not None:
            yield limit - 1024 * (_number(root / "proc/self/status", use) or 0)


def _number(path: Path, label: str = "") -> int | None:
    """Read the number after `label` at a line's start. None for no file, or a word like `max`."""
    found = re.search(rf"(?m)^{label}[ \t]*(\d+)", _text(path))
    return int(found[1]) if found else None


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
