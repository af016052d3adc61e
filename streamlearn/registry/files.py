"""Plugins that are one Python file, with no package around them."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType


def import_file(path: Path) -> ModuleType:
    """Run the file as a module. It may import the modules beside it, which shadow no others."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    for name in (path.stem, _module_name(path)):
        if getattr(sys.modules.get(name), "__file__", None) == str(path):
            return sys.modules[name]
    loader = SourceFileLoader(_module_name(path), str(path))
    spec = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert spec
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    try:
        # Cached bytecode would miss an edit made within a second of the last run.
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    except BaseException:
        del sys.modules[loader.name]
        raise
    return module


def forget_file(path: Path, search_path: list[str]) -> None:
    """Undo `import_file`, which found `sys.path` equal to `search_path`."""
    sys.modules.pop(_module_name(path), None)
    if str(path.parent) in search_path or str(path.parent) not in sys.path:
        return
    sys.path.remove(str(path.parent))
    for name, module in list(sys.modules.items()):
        stem = path.parent / name.partition(".")[0]
        origin = getattr(module, "__dict__", {}).get("__file__")
        if str(origin).startswith((f"{stem}.py", f"{stem}{os.sep}")):
            del sys.modules[name]


def place_in(path: Path, error: BaseException) -> str:
    """Name the file, with the last of its lines that led to `error`."""
    lines = [
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == str(path)
    ]
    if isinstance(error, SyntaxError) and error.filename == str(path) and error.lineno:
        lines.append(error.lineno)
    return f"{path}, line {lines[-1]}" if lines else str(path)


def _module_name(path: Path) -> str:
    """Name a plugin file's module alike in every process, so that pickles can refer to it."""
    return f"streamlearn_file_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
