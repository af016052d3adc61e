"""The examples in the README, the docs and the docstrings run as written."""

import doctest
import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from streamlearn_cli import main
from support import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts)
    for top, package in [(".", "streamlearn"), ("plugins", "streamlearn_plugins")]
    for path in sorted((ROOT / top / package).rglob("*.py"))
    if ">>> " in path.read_text()
]


def fenced(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if fenced(page, "python")], ids=lambda p: p.name
)
def test_python_examples(page):
    assert all(example.startswith(">>> ") for example in fenced(page, "python"))
    assert doctest.testfile(str(page), module_relative=False).failed == 0


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples(module):
    result = doctest.testmod(importlib.import_module(module))
    assert (result.attempted > 0, result.failed) == (True, 0)


@pytest.mark.parametrize(
    "command",
    [
        line.removeprefix("uv run ")
        for page in PAGES
        for block in fenced(page, "sh")
        for line in block.splitlines()
        if "streamlearn " in line
    ],
)
def test_commands(command, tmp_path, monkeypatch):
    rows = [
        f"{40 + row % 90},{'ab'[row % 2]},{row * 1000},{['no', 'yes'][row % 3 > 0]}"
        for row in range(99)
    ]
    homes = "\n".join(["area,town,price,sold", *rows, ""])
    (tmp_path / "homes.csv").write_text(homes)
    (tmp_path / "sales.csv").write_text("units;price\n1,5;2,5\n3;4,25\n")
    monkeypatch.chdir(tmp_path)
    for part in command.split(" && "):
        # A new process takes far longer than most commands, so only a pipe gets a shell.
        if " | " in part or " > " in part:
            monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
            subprocess.run(part, shell=True, check=True)
        else:
            program, *arguments = shlex.split(part, comments=True)
            result = cli(*arguments)
            assert (program, result.exit_code) == ("streamlearn", 0), result.stderr


def options_of(command):
    subcommands = getattr(command, "commands", {}).values()
    own = {name for option in command.params for name in option.opts if name.startswith("--")}
    return own.union(*map(options_of, subcommands))


def test_every_option_is_documented():
    mentioned = set(re.findall(r"--[\w-]+", "".join(page.read_text() for page in PAGES)))
    assert options_of(main) - mentioned == set()
    listed = re.findall(r"^\| `(--[\w-]+)", (ROOT / "docs/cli.md").read_text(), re.MULTILINE)
    assert set(listed) <= options_of(main.commands["run"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert (
            not heading
            or f"# {heading.replace('-', ' ')}\n" in linked.read_text().lower().replace("`", "")
        )
