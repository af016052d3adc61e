"""Discovery, specs, and the built-in losses' declared constants."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from streamlearn import (
    Block,
    Categories,
    Loss,
    Mirror,
    PluginError,
    SparseRows,
    UsageError,
    hookimpl,
)
from streamlearn.registry import Registry, installed_registry
from support import COMMAND, LOSSES, cli, cli_json, in_new_process, install

ASYMMETRIC = '''
from streamlearn import Loss, hookimpl

def asymmetric(over: float = 1.0) -> Loss:
    """Over-prediction costs more."""
    return Loss(
        value=lambda y, p: over * (p - y) if p > y else y - p,
        gradient=lambda y, p: over if p > y else -1.0,
    )

@hookimpl
def streamlearn_losses():
    return {"asymmetric": asymmetric}
'''


def offering(**factories):
    return SimpleNamespace(streamlearn_losses=hookimpl(lambda: factories))


def flat():
    return Loss(value=lambda y, p: 0.0, gradient=lambda y, p: 0.0)


def test_the_built_ins_are_listed():
    listing = cli_json("plugins")
    names = {kind: [entry["name"] for entry in entries] for kind, entries in listing.items()}
    assert {"csv", "iid", "markov", "river"} <= set(names.pop("sources"))
    names.pop("solvers")
    assert names == {
        "losses": [
            *("abs", "absolute", "gamma", "hinge", "huber", "logistic", "pinball", "poisson"),
            *("squared", "tweedie"),
        ],
        "features": ["auto", "calendar", "cross", "holidays", "lag", "text"],
        "mirrors": ["adaptive", "entropy", "euclidean", "pnorm", "simplex"],
        "failed": [],
    }
    assert "quantile=0.5" in cli("plugins").stdout


def test_the_host_has_no_plugins_of_its_own():
    with pytest.raises(UsageError, match="There are none"):
        Registry().create("loss", "abs")


def test_broken_packages_never_stop_the_rest(tmp_path):
    install(tmp_path, "good", ASYMMETRIC)
    install(tmp_path, "raises", "raise RuntimeError('no licence')")
    install(tmp_path, "exits", "import sys; sys.exit(3)")
    install(tmp_path, "misspelt", ASYMMETRIC.replace("streamlearn_losses", "streamlearn_loses"))
    install(tmp_path, "unmarked", ASYMMETRIC.replace("@hookimpl", ""))
    install(tmp_path, "listing", ASYMMETRIC.replace('{"asymmetric": asymmetric}', "[asymmetric]"))
    install(tmp_path, "throwing", ASYMMETRIC.replace('{"asymmetric": asymmetric}', "1 / 0"))

    listing = json.loads(in_new_process(*COMMAND, "plugins", "--json", PYTHONPATH=tmp_path).stdout)
    errors = {failure["package"]: failure["error"] for failure in listing["failed"]}
    causes = {
        "raises": "no licence",
        "exits": "SystemExit",
        "misspelt": "streamlearn_loses",
        "unmarked": "hookimpl",
        "listing": "{name: factory}",
        "throwing": "ZeroDivisionError",
    }
    assert errors.keys() == causes.keys()
    assert all(cause in errors[package] for package, cause in causes.items())

    arguments = ["run", "--loss", "asymmetric:over=9", "--source", "iid:3,noise=bounded", "--json"]
    result = in_new_process(*COMMAND, *arguments, PYTHONPATH=tmp_path)
    assert json.loads(result.stdout)["intercept"] == pytest.approx(-0.08, abs=0.005)


def test_a_plugin_added_twice_counts_once():
    registry, plugin = Registry(), offering(flat=flat)
    registry.add(plugin, "first")
    registry.add(plugin, "again")
    assert registry.create("loss", "flat").value(1, 2) == 0
    assert registry.failures == []


def test_one_name_from_two_packages_is_an_error_on_use():
    registry = Registry()
    registry.add(offering(flat=flat, own=flat), "first")
    registry.add(offering(flat=lambda: flat()), "second")
    assert registry.create("loss", "own")
    with pytest.raises(PluginError, match="first and second"):
        registry.create("loss", "flat")


def test_a_class_is_instantiated_or_reported():
    class Plugin:
        @hookimpl
        def streamlearn_losses(self):
            return {"flat": flat}

    class Needy(Plugin):
        def __init__(self, key):
            self.key = key

    registry = Registry()
    registry.add(Plugin, "plain")
    registry.add(Needy, "needy")
    assert registry.create("loss", "flat")
    assert [(f.package, "key" in f.error) for f in registry.failures] == [("needy", True)]


def test_arguments_are_converted_by_annotation_or_default():
    given = []

    def factory(rate: float, count: int = 1, on: bool = False, name="", limit: float | None = 1.0):
        given.append((rate, count, on, name, limit))
        return flat()

    registry = Registry()
    registry.add(offering(own=factory, wrong=lambda: 3), "own")
    registry.create("loss", "own: 2, count=1e3, on=yes, name=007, limit=none")
    assert given == [(2.0, 1000, True, "007", None)]
    with pytest.raises(UsageError, match="needs its argument rate"):
        registry.create("loss", "own")
    with pytest.raises(PluginError, match="must return a Loss"):
        registry.create("loss", "wrong")


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("mirror", "entrpy", "Did you mean 'entropy'"),
        ("mirror", "euclidean:radious=2", "Did you mean 'radius'"),
        ("mirror", "euclidean:radius=big", "must be a number, not 'big'"),
        ("mirror", "euclidean:radius=nan", "must be a number"),
        ("mirror", "entropy:-1", "radius must be positive"),
        ("mirror", "pnorm:3", "at most 2"),
        ("loss", "pinball:90", "between 0 and 1"),
        ("loss", "pinball:0.1,quantile=0.2", "twice"),
        ("loss", "abs:1", "takes no arguments"),
        ("source", "iid:features=2.5", "whole number"),
        ("source", "iid:noise=studnet", "Did you mean 'student'"),
        ("source", "markov:stay=1", "under 1"),
    ],
)
def test_a_wrong_spec_names_the_way_out(kind, spec, message):
    with pytest.raises(UsageError, match=message):
        installed_registry().create(kind, spec)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Loss(value=lambda y: y, gradient=lambda y, p: y), r"function of \(y, p\)"),
        (lambda: Loss(value=max, gradient=max, task="ranking"), "'regression' or 'binary'"),
        (lambda: Mirror(norm=0.5), "a number from 1"),
        (lambda: Mirror(norm=2, to_primal=abs, slope=abs), "needs `to_dual`"),
        (lambda: Mirror(norm=2, radius=1), "needs `normalise`"),
    ],
)
def test_a_broken_contract_is_refused_when_handed_over(make, message):
    with pytest.raises(PluginError, match=message):
        make()


@pytest.mark.parametrize("spec", LOSSES)
def test_a_loss_matches_its_gradient_and_its_constants(spec):
    loss, random = installed_registry().create("loss", spec), np.random.default_rng(0)
    assert (loss.rho is not None) == (spec in ("squared", "huber:0.7", "logistic"))
    for y, p in random.normal(size=(500, 2)) * 10 ** random.uniform(-1, 1.5, (500, 1)):
        y = np.sign(y) if loss.task == "binary" else y
        value, gradient = loss.value(y, p), loss.gradient(y, p)
        slope = (loss.value(y, p + 1e-6) - loss.value(y, p - 1e-6)) / 2e-6
        assert value >= 0
        assert gradient == pytest.approx(slope, abs=1e-5)
        assert abs(gradient) <= loss.c1 + loss.c2 * (abs(y) + abs(p)) + 1e-12
        assert loss.rho is None or gradient**2 <= 2 * loss.rho * value + 1e-9


@pytest.mark.parametrize(
    ("parts", "rule"),
    [
        (lambda: {"sparse": SparseRows(np.arange(3), np.array([0, 5]), np.ones(2), 5)}, "width"),
        (lambda: {"sparse": SparseRows(np.arange(2), np.array([0]), np.ones(1), 5)}, "each row"),
        (lambda: {"sparse": SparseRows(np.array([0, 9, 1]), np.array([0]), np.ones(1), 5)}, "rise"),
        (lambda: {"records": [{}]}, "same rows"),
        (lambda: {"numbers": np.ones((2, 3))}, "names"),
        (lambda: {"categories": {"c": Categories(np.array([0, 1]), ["u"])}}, "codes"),
        (lambda: {"categories": {"c": Categories(np.array([0, 0]), [10])}}, "text"),
        (lambda: {"records": [{}, {}], "numbers": np.ones((2, 0))}, "or as `records`"),
    ],
)
def test_a_malformed_block_is_refused_before_compiled_code_sees_it(parts, rule):
    with pytest.raises(PluginError, match=rule):
        Block(target=np.ones(2), **parts())
