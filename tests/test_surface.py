"""What programs rely on. A line of `surface.txt` may be added, and never removed."""

import dataclasses
import importlib
import inspect
import re
from pathlib import Path

import numpy as np

from streamlearn import hookspecs
from streamlearn.registry import installed_registry
from streamlearn_cli import main
from support import cli_json, linear_rows

MODULES = [
    "streamlearn",
    "streamlearn.adapters",
    "streamlearn.checks",
    "streamlearn.schema",
    "streamlearn.theory",
    "streamlearn_plugins.solvers.theory",
]
# Under these, the keys are users' names.
BY_NAME = {"weights", "missing", "ranges", "arguments", "stderr", "labels", "multipliers"}
SMALL = ["--source", "iid:features=3", "--rows", 200]
BALL = ["--mirror", "euclidean:radius=1"]
COMMANDS = [
    ["run", *SMALL, "--save", "m.sl"],
    ["run", *SMALL, "--loss", "logistic", "--save", "binary.sl"],
    ["run", "--source", "markov:features=3", "--rows", 200, *BALL, "--step", "theory"],
    ["run", "d.csv", "--workers", 2],
    ["run", "coded.csv"],
    ["run", "dated.csv", "--save", "dated.sl"],
    ["backtest", "dated.csv", "--horizon", 2, "--origins", 1, "--interval", 0.8],
    ["inspect", "m.sl"],
    ["inspect", "dated.sl"],
    ["inspect", "binary.sl"],
    ["versions", "binary.sl"],
    ["restore", "binary.sl", 1],
    ["merge", "m.sl", "m.sl"],
    ["compare", *SMALL],
    ["fit", "d.csv"],
    ["bound", "--regime", "bounded", *BALL, "--features", 3, "--rows", 1000],
    ["verify", "--regime", "bounded", "--runs", 2, "--rows", 64, "--workers", 1],
    ["plugins"],
    ["plugins", "check", "abs"],
]


def arguments(name, function):
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        is_positional = argument.kind == argument.POSITIONAL_OR_KEYWORD
        if argument.name != "self" and not argument.name.startswith("_"):
            yield f"{name}({argument.name})" + f" at {place}" * is_positional


def members(name, kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("streamlearn")]
    if any("__init__" in vars(base) for base in own):
        yield from arguments(name, kind)
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for member in {key for base in own for key in vars(base) if key[0] != "_"} - {*fields}:
        yield f"{name}.{member}"
        if inspect.isfunction(method := getattr(kind, member)):
            yield from arguments(f"{name}.{member}", method)


def python_names():
    for module in map(importlib.import_module, MODULES):
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            yield name
            if inspect.isclass(value):
                yield from members(name, value)
            elif inspect.isfunction(value):
                yield from arguments(name, value)
    yield from (f"hook {name}" for name in vars(hookspecs) if name.startswith("streamlearn_"))
    for kind, offers in installed_registry().offers.items():
        for offer in offers:
            if offer.package == "streamlearn":
                yield f"{kind} {offer.name}"
                yield from arguments(f"{kind} {offer.name}", offer.factory)


def flags(name, command):
    yield name
    yield from (
        f"{name} {flag}" for option in command.params for flag in option.opts if flag[0] == "-"
    )
    for key, subcommand in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {key}", subcommand)


def keys(path, value):
    for item in value if isinstance(value, list) else ():
        yield from keys(path, item)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}"
        if key not in BY_NAME:
            yield from keys(f"{path}.{key}", item)


def write_series(path):
    """Write a series with a trend and all three seasons."""
    days = np.arange(4000) / 4
    y = days / 100 + sum(np.sin(2 * np.pi * days / period) for period in (1, 7, 365.25))
    y += np.random.default_rng(0).normal(0, 0.1, len(y))
    times = np.datetime64("2020-01-01T00:00:00") + (days * 86_400).astype(int)
    Path(path).write_text("t,y\n" + "".join(f"{t},{v}\n" for t, v in zip(times, y, strict=True)))


def surface():
    X, y = linear_rows(60, 2)
    y[7] = 1e6
    np.savetxt("d.csv", np.column_stack([X, y]), delimiter=",")
    y[:5] = -9999
    np.savetxt("coded.csv", np.column_stack([X, y]), delimiter=",")
    write_series("dated.csv")
    found = {*python_names(), *flags("command streamlearn", main)}
    for command in COMMANDS:
        name = "check" if "check" in command else command[0]
        found.update(keys(f"json {name}", cli_json(*command)))
    return found


def test_nothing_public_disappears_or_appears_unnoticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    promised, found = (
        set(Path(__file__).with_name("surface.txt").read_text().splitlines()),
        surface(),
    )
    assert sorted(promised - found) == [], "These were promised, and must keep working."
    assert sorted(found - promised) == [], "Make these private, or add them to surface.txt."


def test_the_api_reference_has_every_public_name():
    pages = "".join(p.read_text() for p in Path(__file__).parents[1].glob("docs/api*.md"))
    names = {key for name in MODULES[:-1] for key in importlib.import_module(name).__all__}
    names |= {name for name in vars(hookspecs) if name.startswith("streamlearn_")}
    assert [name for name in names if not re.search(rf"[.`]{name}[`\n]", pages)] == []
