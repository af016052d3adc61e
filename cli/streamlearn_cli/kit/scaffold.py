"""`streamlearn plugins new`: a package from the templates."""

from __future__ import annotations

import builtins
import importlib.util
import keyword
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from streamlearn import UsageError
from streamlearn.phrases import printable
from streamlearn.registry import KINDS, Registry, installed_registry

# Only a name of this form reaches a path or the generated code, so nothing needs escaping.
_NAME = re.compile(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*")
# Any longer, and the generated lines would need wrapping.
_LONGEST_NAME = 24
# What the templates import or define, and `l`, which linters refuse.
_IN_USE = re.compile(r"np|math|pytest|hookimpl|l|(check|streamlearn)_.*|test.*")


def write_package(name: str, kinds: Sequence[str]) -> None:
    """Write a plugin's package in the new folder `name`, and print the next steps."""
    for kind in kinds:
        _require_usable(installed_registry(), name, kind)
    files = _rendered(name, list(dict.fromkeys(kinds)))
    folder = Path(name)
    try:
        folder.mkdir()
    except FileExistsError:
        raise UsageError(f"{name} already exists here. Choose another name or folder.") from None
    try:
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
    except BaseException:
        shutil.rmtree(folder)
        raise
    print("Wrote:", *(f"  {folder / path}" for path in files), sep="\n")
    steps = f"{_installer()} -e ./{name}", f"streamlearn plugins check {name}"
    print("\nNext, install it beside streamlearn and check it:", *steps, sep="\n  ")
    print(f"\n{os.path.join(name, 'README.md')} says what to change.")


def _installer() -> str:
    """Name the installer of this environment, which may not be the active one or have pip."""
    quote = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    python = printable(quote([sys.executable]))
    has_pip = importlib.util.find_spec("pip") is not None
    return f"{python} -m pip install" if has_pip else f"uv pip install --python {python}"


def _require_usable(registry: Registry, name: str, kind: str) -> None:
    if len(name) > _LONGEST_NAME:
        raise UsageError(f"A plugin's name has at most {_LONGEST_NAME} characters.")
    if not _NAME.fullmatch(name):
        tidied = "_".join(re.findall(r"[a-z0-9]+", name.lower()))
        is_usable = _NAME.fullmatch(tidied) and not keyword.iskeyword(tidied)
        raise UsageError(
            f"{name!r} cannot name a plugin. Start with a letter, and use lower-case letters and "
            f"digits, joined by _ or -, as in {tidied if is_usable else 'my_' + kind}."
        )
    if keyword.iskeyword(name):
        raise UsageError(f"{name!r} is a Python keyword. Try {name}_{kind}.")
    for offer in registry.offers[kind]:
        if offer.name == name:
            raise UsageError(f"{offer.package} already offers a {kind} {name!r}. Choose another.")
    if importlib.util.find_spec(module := _module(name)):
        raise UsageError(f"A module {module} is already installed. Choose another name.")


def _module(name: str) -> str:
    return f"streamlearn_{name.replace('-', '_')}"


def _rendered(name: str, kinds: list[str]) -> dict[str, str]:
    """Give each file's text by its path. Of several kinds, each has a module of its own."""
    module, factory = _module(name), name.replace("-", "_")
    if _IN_USE.fullmatch(factory) or hasattr(builtins, factory):
        factory = f"new_{factory}"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamlearn_cli.kit"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    hooks = {kind: f"streamlearn_{KINDS[kind][0]}" for kind in kinds}
    names: dict[str, Any] = {"name": name, "factory": factory, "hooks": hooks, "top": module}
    names["package"] = module.replace("_", "-")

    def render(template: str) -> str:
        return environment.get_template(f"{template}.jinja").render(names)

    files = {"README.md": "", "pyproject.toml": render("pyproject.toml")}
    files[f"src/{module}/__init__.py"] = render("init.py")
    for kind in kinds:
        own = module if len(kinds) == 1 else f"{module}.{kind}"
        source = f"src/{module}/{'__init__' if len(kinds) == 1 else kind}.py"
        names |= {"kind": kind, "hook": hooks[kind], "module": own, "source": source}
        files[source] = render(f"{kind}/plugin.py")
        files[f"tests/test_{own.replace('.', '_')}.py"] = render(f"{kind}/tests.py")
        files["README.md"] = f"{files['README.md']}\n{render(f'{kind}/README.md')}".lstrip()
    return files
