"""`--plugin FILE.py`, and plugins passed as objects."""

import copy
import math
import sys

import click
import pytest

from streamlearn import Loss, Mirror, PluginError, SMDRegressor
from streamlearn.registry import Registry, installed_registry
from streamlearn_cli import main
from support import cli, cli_json, linear_rows

OWN = """\
from streamlearn import Loss, hookimpl
from beside import PULL

def own():
    return Loss(value=lambda y, p: abs(p - y), gradient=lambda y, p: PULL if p > y else -PULL)

@hookimpl
def streamlearn_losses():
    return {"own": own}
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "beside.py").write_text("PULL = 2.0")
    (tmp_path / "row.csv").write_text("a,y\n1,5\n")
    (tmp_path / "own.py").write_text(OWN)
    return tmp_path / "own.py"


def test_every_command_takes_the_option():
    pending = list(main.commands.values())
    for command in pending:
        assert sum("--plugin" in parameter.opts for parameter in command.params) == 1
        pending += command.commands.values() if isinstance(command, click.Group) else []


def test_a_file_serves_one_invocation(plugin):
    run = ["run", "row.csv", "--loss", "own", "--step", 1, "--no-average", "--mirror", "euclidean"]
    search_path = list(sys.path)
    assert cli_json(*run, "--plugin", "own.py", "--plugin", plugin)["weights"] == {"a": 2}
    assert cli("run", "--plugin", "own.py", "--rows", "many").exit_code == 2
    assert "Unknown loss 'own'" in cli(*run).stderr
    assert (installed_registry().files, sys.path) == ([], search_path)
    plugin.with_name("beside.py").write_text("PULL = 3.0")
    assert cli_json(*run, "--plugin", "own.py")["weights"] == {"a": 3}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def own():", "def own(:", "own.py, line 4: SyntaxError"),
        ("beside", "absent", "own.py, line 2: ModuleNotFoundError: No module named 'absent'"),
        ('{"own": own}', "1 / 0", "own.py, line 9: ZeroDivisionError"),
        ("@hookimpl", "raise SystemExit(3)", "own.py, line 7: SystemExit"),
        ("@hookimpl", "", "implements no hook"),
        ("_losses", "_loses", "streamlearn_loses"),
    ],
)
def test_a_broken_file_is_named_with_its_line(plugin, old, new, message):
    plugin.write_text(OWN.replace(old, new))
    result = cli("run", "--plugin", "own.py")
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr


def test_a_missing_file_is_a_wrong_call(plugin):
    result = cli("plugins", "--plugin", "none.py")
    assert (result.exit_code, "none.py does not exist" in result.stderr) == (2, True)


def test_a_file_is_added_whole_or_not_at_all(plugin):
    registry = Registry()
    plugin.write_text(OWN + "@hookimpl\ndef streamlearn_mirrors():\n    return 3\n")
    with pytest.raises(PluginError, match="name: factory"):
        registry.add_file("own.py")
    assert (registry.files, registry.offers["loss"]) == ([], [])
    plugin.write_text(OWN)
    with registry.temporarily():
        registry.add_file("own.py")
        assert registry.files == [str(plugin)]
        assert registry.create("loss", "own").gradient(0, 1) == 2


def test_an_estimator_with_objects_is_cloned_and_copied():
    loss = Loss(value=lambda y, p: (p - y) ** 2 / 2, gradient=lambda y, p: p - y)
    mirror = Mirror(norm=2, to_primal=math.asinh, to_dual=math.sinh, slope=lambda w: 1.0)
    X, y = linear_rows(60)
    model = SMDRegressor(loss, mirror, step=0.01)
    model.learn_many(X[:30], y[:30])
    clone, twin = model.clone(), copy.deepcopy(model)
    assert clone.weights == {}
    clone.learn_many(X, y)
    twin.learn_many(X[30:], y[30:])
    assert twin.weights != model.weights
    model.learn_many(X[30:], y[30:])
    assert clone.weights == twin.weights == model.weights
