"""`streamlearn plugins new`: a package from the templates."""

from __future__ import annotations

import builtins
import importlib.util
import keyword
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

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


def new_session(name: str, kind: str) -> None:
    _require_usable(installed_registry(), name, kind)
    files = _rendered(name, kind)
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
    python = printable(shlex.quote(sys.executable))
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


def _rendered(name: str, kind: str) -> dict[str, str]:
    module, factory = _module(name), name.replace("-", "_")
    if _IN_USE.fullmatch(factory) or hasattr(builtins, factory):
        factory = f"new_{factory}"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamlearn_cli.kit"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    names = {"name": name, "kind": kind, "module": module, "factory": factory}
    names |= {"package": module.replace("_", "-"), "hook": f"streamlearn_{KINDS[kind][0]}"}
    templates = {
        "README.md": f"{kind}/README.md",
        "pyproject.toml": "pyproject.toml",
        f"src/{module}/__init__.py": f"{kind}/plugin.py",
        f"tests/test_{module}.py": f"{kind}/tests.py",
    }
    return {
        path: environment.get_template(f"{template}.jinja").render(names)
        for path, template in templates.items()
    }
