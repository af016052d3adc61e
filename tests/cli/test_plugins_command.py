"""`streamlearn plugins`, `plugins check` and `plugins new`."""

import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from streamlearn.registry import KINDS, installed_registry
from support import cli, cli_json

OWN = '''
import math
from streamlearn import Loss, Solver, hookimpl
from streamlearn_plugins.losses import squared
from streamlearn_plugins.solvers import lad

def wrong(size: float = math.inf):
    """[bold]Markup[/bold] and \\x1b[31m colour."""
    return Loss(value=squared().value, gradient=lambda y, p: 2 * (p - y), c1=0.0, c2=2.0)

def broken():
    raise KeyError("no table")

@hookimpl
def streamlearn_losses():
    return {"wrong": wrong, "broken": broken, "twin": squared}

@hookimpl
def streamlearn_solvers():
    return {"twin": lad}
'''


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    Path("own.py").write_text(OWN)


@pytest.fixture
def broken_package():
    with installed_registry().temporarily():
        installed_registry().add(object(), "Half_Done")
        yield


def checked(*arguments):
    result = cli("plugins", "check", *arguments, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["ok"] else 1)
    return {(entry["kind"], entry["spec"]): entry["status"] for entry in report["plugins"]}


def test_the_listing_as_json():
    listing = cli_json("plugins", "--plugin", "own.py")
    entries = {e["name"]: e for plural, _ in KINDS.values() for e in listing[plural]}
    assert entries["huber"]["constants"] == {"task": "regression", "c1": 1, "c2": 0, "rho": 1}
    assert entries["simplex"]["constants"] == {"norm": "inf", "radius": 1, "strongly_convex": True}
    assert (entries["kafka"]["required"], entries["kafka"]["constants"]) == (["topic"], None)
    assert (entries["wrong"]["arguments"], entries["wrong"]["package"]) == (
        {"size": "inf"},
        "own.py",
    )
    [failure] = listing["failed"]
    assert (failure["package"], "KeyError: 'no table'" in failure["error"]) == ("own.py", True)


def test_the_listing_fits_80_columns_and_keeps_text_as_text(broken_package):
    shown = cli("plugins", "--plugin", "own.py").stdout
    assert all(len(line) <= 80 and line == line.rstrip() for line in shown.splitlines())
    for phrase in (
        "Losses from streamlearn 0.",
        "Solvers from own.py twin Least absolute",
        "Takes delta=1.0. Declares task=regression, c1=1, c2=0, rho=1.",
        "topic (required)",
        r"[bold]Markup[/bold] and \x1b[31m colour.",
        "Half_Done PluginError: It implements no hook.",
        "failed: KeyError: 'no table'",
    ):
        assert phrase in " ".join(shown.split())


def test_a_failure_shows_its_counter_example():
    result = cli("plugins", "check", "wrong", "--plugin", "own.py")
    assert result.exit_code == 1
    assert all(len(line) <= 80 for line in result.stdout.splitlines())
    words = " ".join(result.stdout.split())
    assert "FAILED gradient gradient(0, 1) is 2, but the slope of value there is 1." in words
    assert "skipped rho It declares none." in words
    assert words.endswith("6 passed, 1 failed, 2 skipped. Failed: wrong.")


@pytest.mark.parametrize("call", ["own.py", "--plugin own.py", "own.py --plugin own.py"])
def test_a_file_stands_for_its_plugins(call):
    assert checked(*call.split(), "--kind", "loss") == {
        ("loss", "broken"): "failed",
        ("loss", "twin"): "passed",
        ("loss", "wrong"): "failed",
    }
    assert installed_registry().files == []


def test_a_name_that_two_kinds_share():
    call = ["--plugin", "own.py"]
    assert checked("twin", *call) == {("loss", "twin"): "passed", ("solver", "twin"): "passed"}
    assert checked("twin", "--kind", "loss", *call) == {("loss", "twin"): "passed"}
    result = cli("plugins", "check", "twin:0.9", *call)
    assert (result.exit_code, "choose one with --kind" in result.stderr) == (2, True)


def test_without_a_name_everything_is_checked(broken_package):
    report = json.loads(cli("plugins", "--json", "check", "--kind", "loss").stdout)
    assert {entry["status"] for entry in report["plugins"]} == {"passed"}
    assert len(report["plugins"]) == len(installed_registry().offers["loss"])
    assert (report["ok"], report["failed"][0]["package"]) == (False, "Half_Done")


def test_a_package_that_did_not_load_fails(broken_package):
    result = cli("plugins", "check", "half-done")
    assert (result.exit_code, "implements no hook" in result.stdout) == (1, True)
    assert "Half_Done failed to load" in cli("plugins", "check", "its_loss").stderr


def test_a_format_is_skipped_until_it_has_a_sample():
    result = cli("plugins", "check", "csv")
    assert (result.exit_code, "Not checked at all: csv." in result.stdout) == (1, True)
    Path("rows.data").write_text("a,y\n1,2\n2,4\n3,7\n")
    assert checked("csv", "--sample", "rows.data") == {("source", "csv"): "passed"}


def test_samples_go_to_the_formats_that_they_suit():
    Path("formats.py").write_text(
        "from streamlearn import hookimpl\n"
        "from streamlearn_plugins.sources import csv, jsonl\n"
        "@hookimpl\n"
        "def streamlearn_sources():\n"
        "    return {'table': csv.csv, 'objects': jsonl.jsonl}\n"
    )
    Path("rows.csv").write_text("a,y\n1,2\n2,4\n3,7\n")
    statuses = checked("formats.py", "--sample", "rows.csv")
    assert statuses == {("source", "objects"): "skipped", ("source", "table"): "passed"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("pinbal", "Did you mean 'pinball'?"),
        ("pinball:2", "between 0 and 1"),
        ("pinball:level=1", "Choose from: quantile"),
        ("abs --kind solver", "Unknown solver 'abs'"),
        ("abs --targets 1,many", "--targets takes numbers"),
        ("abs --targets nan", "finite numbers"),
        ("csv --sample none.csv", "none.csv is not a file"),
        ("none.py", "does not exist"),
        ("--plugin own.py --kind mirror", "offer no mirror"),
    ],
)
def test_a_wrong_call(call, message):
    result = cli("plugins", "check", *call.split())
    assert (result.exit_code, result.stdout, message in result.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../x", "as in x."),
        ("My Loss", "as in my_loss."),
        ('a"b', "cannot name a plugin"),
        ("a\n", "cannot name a plugin"),
        ("{{x}}", "cannot name a plugin"),
        ("3d", "as in my_loss."),
        ("é", "cannot name a plugin"),
        ("", "cannot name a plugin"),
        ("x" * 5000, "at most 24"),
        ("lambda", "keyword"),
        ("huber", "streamlearn already offers"),
        ("cli", "streamlearn_cli is already installed"),
        ("taken", "already exists"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_name_writes_nothing(name, message):
    Path("taken").mkdir()
    result = cli("plugins", "new", name, "--kind", "loss")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert sorted(os.listdir()) + os.listdir("taken") == ["own.py", "taken"]


def generated(name, kind):
    """The module that the new package's entry point names."""
    assert cli("plugins", "new", name, "--kind", kind).exit_code == 0
    project = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]
    return Path(name, "src", project["entry-points"]["streamlearn"][name], "__init__.py")


@pytest.mark.parametrize("kind", KINDS)
def test_the_commands_in_a_new_readme_work(kind):
    module = generated("my-own", kind)
    lines = Path("my-own/README.md").read_text().splitlines()
    check, use = (shlex.split(line)[1:] for line in lines if line.startswith("streamlearn "))
    for command in (check, use):
        result = cli(*command, "--plugin", module)
        assert result.exit_code == 0, result.output


def test_a_new_package_may_have_several_kinds(monkeypatch):
    assert cli("plugins", "new", "both", "--kind", "loss", "--kind", "source").exit_code == 0
    monkeypatch.syspath_prepend("both/src")
    Path("entry.py").write_text("from streamlearn_both import *")
    assert checked("entry.py") == {("loss", "both"): "passed", ("source", "both"): "passed"}
    readme = Path("both/README.md").read_text()
    for kind in ("loss", "source"):
        assert f"src/streamlearn_both/{kind}.py" in readme
        runpy.run_path(f"both/tests/test_streamlearn_both_{kind}.py")


@pytest.mark.parametrize("name", ["math", "float", "hookimpl", "value"])
def test_a_name_that_the_template_uses(name):
    assert checked(name, "--plugin", generated(name, "loss")) == {("loss", name): "passed"}


def test_new_packages_are_tidy():
    ruff = shutil.which(
        "ruff", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    if ruff is None:
        pytest.skip("ruff is not installed")
    Path("own.py").unlink()
    for kind in KINDS:
        for name in (kind, f"{kind}-".ljust(24, "x")):
            generated(name, kind)
    generated("l", "loss")
    cli("plugins", "new", "every", *(f"--kind={kind}" for kind in KINDS))
    for command in ("check", "check --select B,E,F,I,PT,SIM,UP,W", "format --diff"):
        result = subprocess.run([ruff, *command.split(), "."], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
