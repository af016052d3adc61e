"""Ordinary Python compiles, and the cache is never stale."""

import functools
import logging
import math
import operator
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_double
from types import ModuleType

import numba
import numpy as np
import pytest

from streamlearn import Loss, Mirror, PluginError, SlowPluginWarning, SMDRegressor
from streamlearn.compiler import units
from streamlearn.engine import CompiledLoss, why_slow
from support import COMMAND, in_new_process, install, linear_rows

SCALE = 3.0
KNOTS = (0, 0.5, 1)
TABLE = np.array([1.0, 2.0])

PLUGIN = """
import helpers
from streamlearn import Loss, hookimpl

FACTOR = 1.0

def gradient(y, p):
    return FACTOR * helpers.pull(p - y) + 0.0

@hookimpl
def streamlearn_losses():
    return {"own": lambda: Loss(value=lambda y, p: abs(p - y), gradient=gradient)}
"""
HELPERS = "def pull(error):\n    return 1.0 if error > 0 else -1.0\n"
START = """
import logging
from streamlearn.model import Learner, Settings
from streamlearn.engine import CompiledLoss
from streamlearn.registry import installed_registry
logging.basicConfig(level=logging.INFO)
settings = Settings.resolve(
    installed_registry(), loss="own", mirror="euclidean", step=1, average=False
)
"""
ONE_STEP = (
    "m = Learner(settings); m.learn_row({'a': 1.0}, 5.0, 1.0); print(m.coefficients().weights[0])"
)
# The smallest thing that goes through the cache.
ONE_LOSS = "print(CompiledLoss(settings.loss)([5.0], [4.0])[0])"


def softened(error, width=2.0, *, power=2):
    return (error / width) ** power


@numba.njit
def doubled(value):
    return 2 * value


def test_ordinary_python_compiles():
    offset, count = 0.25, 3

    def value(y, p):
        total = 0
        for index in range(count):
            total += max(y, p) * TABLE[index % 2]
        near = softened(y - p) + softened(y, width=SCALE) + doubled(p)
        return total + near + math.gamma(abs(y) + offset) + np.tanh(p) + math.erf(p)

    compiled = CompiledLoss(Loss(value=value, gradient=lambda y, p: 1 if p > y else -1))
    assert compiled([1.5, -2.0], 0.3) == pytest.approx([value(1.5, 0.3), value(-2.0, 0.3)])


def first_int_then_float(y, p):
    total = 0
    for knot in KNOTS:
        total += max(y - p - knot, 0)
    for knot in (1, 2.5):
        total += knot
    return total if y > p else 0


def with_nested_helper(y, p):
    def raised(error, power):
        return p * error**power

    return raised(y - p, 2) + raised(y, 3)


def with_closure(width=0.5, at=1, knots=(1.0, 2.0), absent=None):
    def indexed(y, p):
        parts = np.zeros(2)
        parts[at] = width
        return parts.sum() + TABLE[at] + knots[at] + y**at + (absent is None) + at**2 + 2**at

    return indexed, lambda y, p: np.array([width * y * knot for knot in knots]).sum()


@functools.wraps(softened)
def decorated(y, p):
    return 2 * softened(y - p)


def with_no_source_file():
    names = {}
    exec("from math import *\ndef bend(e): return cosh(e)\nf = lambda y, p: log(bend(y), 2)", names)
    return names["f"]


@pytest.mark.parametrize(
    "value",
    [
        first_int_then_float,
        with_nested_helper,
        *with_closure(),
        decorated,
        with_no_source_file(),
        functools.partial(lambda q, y, p, shift=1, *, k: q * (y - p) ** k + shift, 0.3, k=2),
        lambda y, p: (p > y) - (p < y),
        lambda y, p: 2.0 ** -int(abs(y)) + pow(2, -int(abs(y))) + int(y) ** 2,
        lambda y, p: math.isclose(y, p) + math.cbrt(y) + math.fmod(y, 2) + np.heaviside(y, 0.5),
        lambda y, p, soften=softened: soften(y) + np.array([y, p]).sum(),
        lambda y, p: np.clip(y, -1, 1) + np.clip(y, 0, None) + np.where(p > y, 1, -0.5),
    ],
)
def test_what_a_stranger_writes_compiles_to_what_python_gives(value):
    loss = Loss(value=value, gradient=lambda y, p: 0)
    assert why_slow(loss) is None
    expected = [float(value(y, 0.3)) for y in (1.5, -2.0)]
    assert CompiledLoss(loss)([1.5, -2.0], 0.3) == pytest.approx(expected)


def with_nested_default(y, p):
    def raised(error, scale=1.0, power=2):
        return scale * error**power

    return raised(y - p, 3.0)


def with_nested_keywords(y, p):
    def raised(error, power):
        return error**power

    return raised(power=2, error=y - p)


def halved_when_large(y, p):
    share = 2
    share **= -int(y > 100)
    return share


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (with_nested_default, "must be outside the function"),
        (with_nested_keywords, "must be outside the function"),
        (halved_when_large, "power of integers"),
        (lambda y, p: 2 ** -int(y > 100), "power of integers"),
        (lambda y, p: (int(abs(y)) + 1) ** -1, "power of integers"),
        (lambda y, p: operator.pow(2, -int(abs(y))), "differs from Python's"),
        (lambda y, p: e * e if (e := y - p) > 0 else -e, ":="),
        (lambda y, p: print(end="") or y, "`print`"),
    ],
)
def test_what_numba_would_get_wrong_runs_in_python(value, reason):
    with pytest.warns(SlowPluginWarning, match=f"test_compiler.py, line .*{reason}"):
        found = CompiledLoss(Loss(value=value, gradient=lambda y, p: 0))([1.5, 150.0], 0.3)
    assert found == pytest.approx([value(1.5, 0.3), value(150.0, 0.3)])


def test_a_slow_function_of_a_module_leaves_its_others_compiled():
    helpers = ModuleType("helpers")
    helpers.quick, helpers.slow = softened, with_nested_default
    loss = Loss(value=lambda y, p: helpers.quick(y), gradient=lambda y, p: helpers.slow(y, p))
    assert "Loss.gradient" in why_slow(loss)
    assert "Loss.value" not in why_slow(loss)


def test_a_map_may_mix_the_functions_of_math_and_numpy():
    def to_primal(theta):
        grown = math.exp(theta) + np.exp(-theta) + math.sinh(theta) + np.sinh(2 * theta)
        logs = math.log(grown**2) + np.log(2 + theta**2) + 2.0**theta + 10**theta
        return grown + logs + math.pow(3 + theta, 1.5) + np.power(4 + theta, 0.3)

    mirror = Mirror(norm=2, to_primal=to_primal, to_dual=math.sinh, slope=lambda w: 1.0)
    assert why_slow(mirror) is None
    model = SMDRegressor(mirror=mirror, step=0.5, average=False)
    model.learn_one({"a": 3.0}, 1e6)
    assert model.weights == pytest.approx({"a": to_primal(1.5)})


def test_a_handler_is_left_to_python():
    def value(y, p):
        try:
            return math.log(p - y)
        except ValueError:
            return 1.0

    loss = Loss(value=value, gradient=lambda y, p: 0)
    with pytest.warns(UserWarning, match=f"line {value.__code__.co_firstlineno + 3}.: `try`"):
        assert CompiledLoss(loss)([1.5], 0.3) == 1


@pytest.mark.parametrize("step", ["auto", 0.01])
def test_a_loss_that_raises_leaves_the_model_whole(step):
    def gradient(y, p):
        if y == 77:
            raise ValueError("unlucky")
        return p - y

    X, y = linear_rows(100)
    loss = Loss(value=lambda y, p: (y - p) ** 2 / 2, gradient=gradient)
    model, twin = SMDRegressor(loss, step=step), SMDRegressor(loss, step=step)
    twin.learn_many(X[:60], y[:60])
    y[60] = 77
    with pytest.raises(PluginError, match="row 61"):
        model.learn_many(X, y)
    assert model.weights == twin.weights


def test_a_map_that_cannot_be_vectorised_runs_quietly(capfd):
    mirror = Mirror(norm=2, to_primal=math.asinh, to_dual=math.sinh, slope=lambda w: 1.0)
    model = SMDRegressor(mirror=mirror, step=0.5, average=False)
    model.learn_one({"a": 3.0}, 10.0)
    assert model.weights == pytest.approx({"a": math.asinh(1.5)})
    assert capfd.readouterr().err == ""


def test_new_arguments_need_no_compiling(caplog):
    SMDRegressor("pinball:0.3", "entropy:radius=2", 0.1).predict_one({})
    caplog.clear()
    with caplog.at_level(logging.INFO, "streamlearn"):
        model = SMDRegressor("pinball:0.123", "entropy:radius=0.456", 100.0, average=False)
        model.learn_one({}, 5.0)
    assert model.intercept == pytest.approx(0.456)
    assert caplog.messages == []


def vectorised(probe):
    unit = units.Unit(
        title="a probe",
        module="streamlearn.compiler.elementary",
        entries=(),
        lanes=1,
        functions={"probe": probe},
        shared=("probe",),
        vectorise=True,
    )
    return units.load(unit).function("probe", c_double, *[c_double] * probe.__code__.co_argcount)


def test_the_vector_power_matches_libm():
    def probe(x: float, y: float) -> float:
        return (x**y + math.pow(x, y) + np.power(x, y)) / 3

    bases = [0.0, 1.0, -1.0, -2.5, 0.3, 7.0, 1e-80, 1e80, np.inf, np.nan]
    x, y = np.meshgrid(bases, [0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 0.5, 1.7, -0.3])
    with np.errstate(all="ignore"):
        found = np.vectorize(vectorised(probe), otypes=[float])(x, y)
        np.testing.assert_allclose(found, x**y, rtol=2e-13)


@pytest.mark.parametrize(
    ("name", "low", "high"), [("exp", -700, 709), ("sinh", -700, 700), ("log", 0, 1e308)]
)
def test_the_vector_functions_match_libm(name, low, high):
    function = getattr(math, name)

    def probe(x: float) -> float:
        return function(x)

    compiled = vectorised(probe)
    sizes = 10 ** np.random.default_rng(0).uniform(-320, 308, 3000)
    values = [x for x in (*sizes, *-sizes, *np.linspace(-750, 750, 9001) / 7) if low < x < high]
    expected = [function(x) for x in values]
    assert list(map(compiled, values)) == pytest.approx(expected, rel=2e-15, abs=0)
    with np.errstate(all="ignore"):
        edges = [0.0, -1e4, 1e4, np.inf, -np.inf, np.nan]
        np.testing.assert_allclose(list(map(compiled, edges)), getattr(np, name)(edges))


@pytest.fixture
def one_step(tmp_path):
    """One step with a plugin's loss in a new process: the weight, and whether it compiled."""
    install(tmp_path, "own", PLUGIN)
    (tmp_path / "helpers.py").write_text(HELPERS)

    def run(script=ONE_STEP, **variables):
        variables |= {"PYTHONPATH": tmp_path, "PYTHONDONTWRITEBYTECODE": 1}
        result = in_new_process(sys.executable, "-c", START + script, **variables)
        assert result.returncode == 0, result.stderr
        return float(result.stdout), "Compiling" in result.stderr

    return run


def test_an_edited_plugin_is_compiled_again(one_step, tmp_path):
    assert one_step()[0] == 1
    assert one_step() == (1, False)
    (tmp_path / "own.py").write_text(PLUGIN.replace("+ 0.0", "- 1.0"))
    assert one_step()[0] == 2
    (tmp_path / "own.py").write_text(PLUGIN.replace("FACTOR = 1.0", "FACTOR = 3.0"))
    assert one_step()[0] == 3
    (tmp_path / "helpers.py").write_text(HELPERS.replace("-1.0", "-4.0"))
    assert one_step()[0] == 12


@pytest.mark.parametrize(
    "helpers",
    [
        "import numba\n@numba.vectorize\ndef pull(error):\n    return -{}\n",
        "import helpers\nSIZE = {}\nof = lambda m: m.SIZE\npull = lambda e: -of(helpers)\n",
    ],
    ids=["an opaque object", "a module as an argument"],
)
def test_an_edit_behind_an_indirection_is_seen(one_step, tmp_path, helpers):
    for size in (2.0, 5.0):
        (tmp_path / "helpers.py").write_text(helpers.format(size))
        assert one_step()[0] == size


def test_a_plugin_compiles_where_numba_is_switched_off(one_step, tmp_path):
    script = "from streamlearn.engine import why_slow; print(int(why_slow(settings.loss) is None))"
    assert one_step(script, NUMBA_DISABLE_JIT=1, STREAMLEARN_CACHE_DIR=tmp_path / "new")[0] == 1


def test_a_constant_changed_in_a_running_process_is_seen(monkeypatch):
    loss = Loss(value=lambda y, p: SCALE, gradient=lambda y, p: 0.0)
    assert CompiledLoss(loss)([0], [0]) == 3
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 4.0)
    assert CompiledLoss(loss)([0], [0]) == 4


def test_a_cache_that_is_shared_damaged_or_unwritable_only_costs_time(one_step, tmp_path):
    cache, blocked = tmp_path / "cache", tmp_path / "row.csv" / "cache"
    with ThreadPoolExecutor(2) as pool:
        both = pool.map(
            lambda folder: one_step(ONE_LOSS, STREAMLEARN_CACHE_DIR=folder), [cache, cache]
        )
        assert [weight for weight, _ in both] == [1, 1]
        assert one_step(ONE_LOSS, STREAMLEARN_CACHE_DIR=cache) == (1, False)
        for file in cache.iterdir():
            file.write_bytes(file.read_bytes()[:-100])
        both = pool.map(
            lambda folder: one_step(ONE_LOSS, STREAMLEARN_CACHE_DIR=folder), [cache, blocked]
        )
        assert list(both) == [(1, True), (1, True)]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numba river numpy"),
        (["run", "--help"], "numba river numpy"),
        (["run", "--rows", "50"], "numba river polars scipy"),
    ],
)
def test_heavy_libraries_load_only_when_needed(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    subprocess.run(command, capture_output=True, check=True)
    imported = {
        line.split("|")[-1].strip() for line in in_new_process(*command).stderr.splitlines()
    }
    assert "click" in imported
    assert imported.isdisjoint(unwanted.split())
