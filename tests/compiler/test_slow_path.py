"""What cannot be compiled still runs, and an exception in a plugin leaves the model whole."""

import copy
import math
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import scipy.special

from streamlearn import Loss, Mirror, PluginError, SlowPluginWarning, SMDRegressor
from streamlearn.engine import CompiledLoss, Engine, Rows, StoppedError, why_slow
from streamlearn.registry import installed_registry
from support import (
    COMMAND,
    LOSSES,
    MIRRORS,
    as_dicts,
    assert_same_state,
    in_new_process,
    linear_rows,
    progressive,
)

pytestmark = pytest.mark.filterwarnings("ignore::streamlearn.SlowPluginWarning")

SETTINGS = {"slope": 2.0}
ROLES = ("value", "gradient", "to_primal", "slope", "to_dual", "normalise", "unit")


class InPython:
    """A callable object, which cannot be compiled. From call number `fails_at` on, it raises."""

    def __init__(self, function):
        self.function, self.calls, self.fails_at = function, 0, math.inf
        self.error = KeyError("unlucky")

    def __call__(self, *arguments):
        self.calls += 1
        if self.calls >= self.fails_at:
            raise self.error
        return self.function(*arguments)


RAISING_LINE = InPython.__call__.__code__.co_firstlineno + 3


def slow(kind, spec):
    plugin = installed_registry().create(kind, spec)
    given = {role: getattr(plugin, role, None) for role in ROLES}
    return replace(plugin, **{role: InPython(f) for role, f in given.items() if f})


def engine_for(loss, mirror, step):
    create = installed_registry().create
    engine = Engine(create("loss", loss), create("mirror", mirror), step, True, True)
    engine.reserve(20)
    engine.add_columns([1, 2, 3])
    return engine


def run(engine, start, end):
    """Three columns and a sparse feature, of which new ones keep coming."""
    X, y = linear_rows(400, features=4)
    features = 4 + np.arange(400) % (1 + np.arange(400) // 30)
    count, rows = end - start, slice(start, end)
    given = Rows(X[rows, :3], np.arange(count + 1), features[rows], X[rows, 3])
    return engine.run(given, y[rows], np.ones(count))


def test_the_built_ins_compile_and_need_no_journal():
    for kind, specs in (("loss", LOSSES), ("mirror", MIRRORS)):
        for spec in specs:
            assert why_slow(installed_registry().create(kind, spec)) is None
            assert (
                engine_for(**{"loss": "abs", "mirror": "adaptive", kind: spec}, step=1.0)._journal
                is None
            )


def test_one_warning_names_each_line():
    def helper(error):
        size = abs(error)
        return SETTINGS["slope"] * size

    def gradient(y, p):
        sign = 2 * scipy.special.expit(1e9 * (p - y)) - 1
        return 2.0 * sign

    loss = Loss(value=lambda y, p: helper(y - p), gradient=gradient)
    model = SMDRegressor(loss)
    with pytest.warns(SlowPluginWarning) as caught:
        [each.learn_many(*linear_rows(50)) for each in (model, model.clone())]
    (warning,) = caught
    first_line = helper.__code__.co_firstlineno
    assert (warning.filename, warning.lineno) == (__file__, first_line + 2)
    assert f"Loss.gradient ({__file__}, line {first_line + 5})" in str(warning.message)
    assert "SETTINGS" in why_slow(loss)
    assert why_slow(loss) in str(warning.message)


def test_a_function_with_no_lines_is_placed_where_it_was_handed_over():
    mirror = Mirror(norm=2, to_primal=scipy.special.erfi, to_dual=math.asinh, slope=abs)
    line = sys._getframe().f_lineno - 1
    assert f"Mirror.to_primal cannot be compiled ({__file__}, line {line})" in why_slow(mirror)


def test_a_second_run_does_not_try_to_compile_again(tmp_path):
    (tmp_path / "own.py").write_text(
        "from streamlearn import Loss, hookimpl\n"
        "PULL = {True: 1.0, False: -1.0}\n"
        "own = lambda: Loss(value=lambda y, p: abs(p - y), gradient=lambda y, p: PULL[p > y])\n"
        "streamlearn_losses = hookimpl(lambda: {'own': own})\n"
    )
    arguments = ["run", "--rows", 50, "--plugin", tmp_path / "own.py", "--loss", "own"]
    for _ in range(2):
        said = in_new_process(*COMMAND, *arguments, PYTHONPROFILEIMPORTTIME=1).stderr
        assert said.count("Warning: Loss.gradient cannot be compiled") == 1
        assert "own.py, line 3" in said
    assert " numba\n" not in said


@pytest.mark.parametrize("step", ["auto", 0.05])
@pytest.mark.parametrize("mirror", ["entropy", "pnorm:p=1.5"])
def test_the_slow_path_gives_the_compiled_results(mirror, step):
    X, y = linear_rows(200)
    found = progressive(X, y, loss=slow("loss", "huber"), mirror=slow("mirror", mirror), step=step)
    assert found == pytest.approx(progressive(X, y, loss="huber", mirror=mirror, step=step), 1e-7)


def test_the_slow_path_overflows_as_machine_code_does():
    X, y = linear_rows(50)
    options = {"loss": "squared", "step": 1e4}
    found = progressive(X, y, mirror=slow("mirror", "simplex"), **options)
    assert found == pytest.approx(progressive(X, y, mirror="simplex", **options))


@pytest.mark.parametrize(
    ("spec", "role", "step"),
    [
        *[("huber", role, None) for role in ("value", "gradient")],
        *[("entropy", role, None) for role in ("to_primal", "slope", "to_dual", "unit")],
        *[("pnorm:p=1.5", role, None) for role in ("to_primal", "normalise")],
        ("huber", "gradient", 0.05),
        ("entropy", "to_primal", 0.05),
        ("pnorm:p=1.5", "normalise", 0.05),
    ],
)
def test_an_exception_takes_back_exactly_its_row(spec, role, step):
    def make():
        if spec == "huber":
            return engine_for(plugin := slow("loss", spec), "adaptive", step), getattr(plugin, role)
        return engine_for("huber", plugin := slow("mirror", spec), step), getattr(plugin, role)

    (engine, function), (twin, _) = make(), make()
    run(engine, 0, 20)
    function.fails_at = function.calls + 7
    with pytest.raises(StoppedError, match=f"line {RAISING_LINE}. raised KeyError") as caught:
        run(engine, 20, 400)
    assert caught.value.cause is function.error
    assert not caught.value.diverged
    done = 20 + len(caught.value.predictions)
    np.testing.assert_array_equal(run(twin, 0, done)[20:], caught.value.predictions)
    assert_same_state(engine, twin)
    function.fails_at = math.inf
    np.testing.assert_array_equal(run(engine, done, 400), run(twin, done, 400))


def fussy_value(y, p):
    if y > 3:
        raise ValueError(f"{y} is too large")
    return (y - p) ** 2 / 2


def fussy_link(theta):
    if abs(theta) > 0.5:
        raise OverflowError("out of range")
    return math.sinh(theta)


def partial_link(theta):
    return math.asin(2 * theta) / 2


@pytest.mark.parametrize(
    ("loss", "link", "step", "error", "line"),
    [
        (Loss(value=fussy_value, gradient=lambda y, p: p - y), None, None, ValueError, 2),
        ("huber", fussy_link, 0.05, OverflowError, 2),
        ("huber", partial_link, 0.05, ValueError, 1),
    ],
    ids=["loss", "link", "domain"],
)
def test_compiled_code_raises_as_python_would(loss, link, step, error, line):
    mirror = Mirror(norm=2, to_primal=link, to_dual=math.asinh, slope=abs) if link else "adaptive"
    assert why_slow(mirror if link else loss) is None
    engine, twin = engine_for(loss, mirror, step), engine_for(loss, mirror, step)
    line += (link or fussy_value).__code__.co_firstlineno
    with pytest.raises(StoppedError, match=f"test_slow_path.py, line {line}") as caught:
        run(engine, 0, 400)
    assert type(caught.value.cause) is error
    assert engine.rows > 5
    run(twin, 0, engine.rows)
    assert_same_state(engine, twin)


@pytest.mark.parametrize("step", [None, 0.01])
def test_a_gradient_of_nan_is_explained(step):
    def gradient(y, p):
        return math.sqrt(-1.0) if 2.5 < y < 30 else p - y

    engine = engine_for(Loss(value=lambda y, p: abs(p - y), gradient=gradient), "adaptive", step)
    line = gradient.__code__.co_firstlineno + 1
    with pytest.raises(StoppedError, match=f"line {line}. raised ValueError"):
        run(engine, 0, 400)


def test_scoring_raises_from_the_original():
    scorer = CompiledLoss(Loss(value=fussy_value, gradient=lambda y, p: p - y))
    with pytest.raises(PluginError, match=r"Loss.value .* ValueError: 4.0 is too large") as caught:
        scorer([1.0, 4.0], 0.0)
    assert type(caught.value.__cause__) is ValueError
    assert scorer([2.0], 0.0) == 2


def test_rows_that_come_one_at_a_time_survive_many_failures():
    loss = Loss(value=fussy_value, gradient=lambda y, p: p - y)
    X, y = linear_rows(12_000)
    y = np.where(np.arange(len(y)) % 4500 == 20, 3.5, np.clip(y, -2.5, 2.5))
    model, twin, refused = SMDRegressor(loss), SMDRegressor("squared"), 0
    for x, target in zip(as_dicts(X), y.tolist(), strict=True):
        try:
            model.learn_one(x, target)
            twin.learn_one(x, target)
        except PluginError:
            refused += 1
    assert refused == 3
    assert copy.deepcopy(model).weights == pytest.approx(twin.weights, rel=1e-9)


def test_a_map_that_fails_on_new_columns_refuses_the_row():
    mirror = slow("mirror", "simplex")
    model, twin = (SMDRegressor(mirror=m, step=0.1) for m in (mirror, "simplex"))
    mirror.normalise.fails_at = 0
    with pytest.raises(PluginError):
        model.learn_one({"a": 1.0, "b": 2.0}, 3.0)
    # A blend that has learnt nothing gives the plain mean.
    assert model.predict_one({"a": 1.0, "b": 2.0}) == 1.5
    mirror.normalise.fails_at = math.inf
    for each in (model, twin):
        each.learn_many(*linear_rows(5))
    assert all(map(math.isfinite, model.weights.values()))
    assert sum(model.weights.values()) + model.intercept == pytest.approx(1)


def test_ctrl_c_in_a_slow_plugin_is_heard_and_takes_back_its_row():
    loss = slow("loss", "huber")
    engine, twin = (
        engine_for(loss, "adaptive", None),
        engine_for(slow("loss", "huber"), "adaptive", None),
    )
    value = loss.value.function
    loss.value.function = lambda y, p: signal.raise_signal(signal.SIGINT) if y > 3 else value(y, p)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(engine, 0, 400)
    finally:
        signal.signal(signal.SIGINT, previous)
    run(twin, 0, engine.rows)
    assert_same_state(engine, twin)


def test_threads_take_turns_in_a_slow_model():
    inside, overlaps = threading.Lock(), []

    def gradient(y, p):
        overlaps.append(inside.locked())
        with inside:
            threading.Event().wait(1e-5)
        return p - y

    model = SMDRegressor(Loss(value=lambda y, p: (p - y) ** 2 / 2, gradient=gradient), step=0.01)
    model.learn_one({"a": 1.0}, 1.0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: model.learn_one({"a": 1.0}, 2.0), range(200)))
    assert len(overlaps) > 200
    assert not any(overlaps)
