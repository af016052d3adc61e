"""What the manual promises to programs. An item of `surface.txt` may be added, and never removed.

Each line there has an owner, and its members, arguments, flags or JSON keys. `X@0` is an argument
that may also be given by position. To add what the manual newly shows, run this file as a script.
"""

import contextlib
import dataclasses
import importlib
import inspect
import itertools
import pkgutil
import re
import tempfile
from pathlib import Path

import numpy as np

from streamlearn import hookspecs
from streamlearn.registry import installed_registry
from streamlearn_cli import main
from support import cli_json, linear_rows

SURFACE = Path(__file__).resolve().with_name("surface.txt")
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


class Manual:
    """Tells what the pages and the API reference under `root` show."""

    def __init__(self, root=SURFACE.parents[1]):
        paths = [root / "README.md", *sorted(root.glob("docs/**/*.md"))]
        pages = [path.read_text(encoding="utf-8") for path in paths]
        self.words = code_words(pages)
        # For each entry of the API reference, the members that it lists, or "" for all.
        entry = r"^::: (\S+)(?:\s+options:\s+members: \[(.*?)\])?"
        self.entries = dict(re.findall(entry, "\n".join(pages), re.MULTILINE | re.DOTALL))
        docstrings = [pkgutil.resolve_name(name).__doc__ or "" for name in self.entries]
        self.json_keys = code_words([*(page for page in pages if "--json" in page), *docstrings])

    def shows(self, owner, item):
        name = item.partition("@")[0]
        if owner.startswith("json "):
            return self.json_keys.issuperset([*owner.split(".")[1:], name])
        if owner.endswith("()") and self.renders(owner.removesuffix("()")):
            return True
        return name in self.words or self.renders(f"{owner}.{name}")

    def renders(self, name):
        """Say whether the API reference has `name`. It leaves out a member with no docstring."""
        owner, _, member = name.rpartition(".")
        if name in self.entries or f"streamlearn.hookspecs.{member}" in self.entries:
            return True
        if owner not in self.entries:
            return False
        if listed := self.entries[owner]:
            return member in re.findall(r"\w+", listed)
        kind = pkgutil.resolve_name(owner)
        value = getattr(kind, member)
        if inspect.isroutine(value) or inspect.isdatadescriptor(value) or hasattr(value, "func"):
            return bool(value.__doc__)
        return member in re.findall(r"\w+", kind.__doc__)


def code_words(pages):
    """Collect the names and flags in the pages' code blocks and code spans."""
    code = [part for page in pages for part in re.findall(r"(?s)```.*?```|`[^`]+`", page)]
    return set(re.findall(r"--[\w-]+|\w+", " ".join(code)))


def arguments(name, function):
    given = [a for a in inspect.signature(function).parameters.values() if a.name != "self"]
    for place, argument in enumerate(given):
        if argument.name.startswith("_"):
            continue
        is_positional = argument.kind == argument.POSITIONAL_OR_KEYWORD
        yield f"{name}()", f"{argument.name}@{place}" if is_positional else argument.name


def members(name, kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("streamlearn")]
    if any("__init__" in vars(base) for base in own):
        yield from arguments(name, kind)
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for member in {key for base in own for key in vars(base) if key[0] != "_"} - {*fields}:
        yield name, member
        if inspect.isfunction(method := getattr(kind, member)):
            yield from arguments(f"{name}.{member}", method)


def python_names():
    for module in map(importlib.import_module, MODULES):
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            yield module.__name__, key
            if inspect.isclass(value):
                yield from members(name, value)
            elif inspect.isfunction(value):
                yield from arguments(name, value)
    yield from (("hook", name) for name in vars(hookspecs) if name.startswith("streamlearn_"))
    for kind, offers in installed_registry().offers.items():
        for offer in offers:
            if offer.package == "streamlearn":
                yield kind, offer.name
                yield from arguments(f"{kind} {offer.name}", offer.factory)


def flags(name, command):
    for option in command.params:
        yield from ((name, flag) for flag in option.opts if flag.startswith("-"))
    for key, subcommand in getattr(command, "commands", {}).items():
        yield name, key
        yield from flags(f"{name} {key}", subcommand)


def keys(path, value):
    for item in value if isinstance(value, list) else ():
        yield from keys(path, item)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield path, key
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
    """Find each (owner, item) that a program can reach. It writes to the current folder."""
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


def read_promises(text):
    lines = (line.split(": ") for line in text.splitlines())
    return {(owner, item) for owner, items in lines for item in items.split()}


def write_promises(promises):
    def order(promise):
        name, _, place = promise[1].partition("@")
        return promise[0], not place, int(place or 0), name

    owners = itertools.groupby(sorted(promises, key=order), lambda promise: promise[0])
    lines = (f"{owner}: {' '.join(item for _, item in own)}\n" for owner, own in owners)
    SURFACE.write_text("".join(lines))


def test_what_the_manual_shows_is_promised_and_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    promised, found, manual = read_promises(SURFACE.read_text()), surface(), Manual()
    assert sorted(promised - found) == [], "These were promised, and must keep working."
    new = [pair for pair in sorted(found - promised) if manual.shows(*pair)]
    assert new == [], "To promise these, run `python tests/test_surface.py`."


def test_every_public_name_argument_and_flag_is_documented():
    manual, public = Manual(), {*python_names(), *flags("command streamlearn", main)}
    hidden = [pair for pair in sorted(public) if not manual.shows(*pair)]
    assert hidden == [], "Document these, or make them private."


def test_the_api_reference_has_every_public_name():
    pages = "".join(p.read_text() for p in Path(__file__).parents[1].glob("docs/api*.md"))
    names = {key for name in MODULES[:-1] for key in importlib.import_module(name).__all__}
    names |= {name for name in vars(hookspecs) if name.startswith("streamlearn_")}
    assert [name for name in names if not re.search(rf"[.`]{name}[`\n]", pages)] == []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        found = surface()
    manual = Manual()
    write_promises(read_promises(SURFACE.read_text()) | {p for p in found if manual.shows(*p)})
