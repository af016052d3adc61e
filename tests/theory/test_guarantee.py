"""Planning a run at the theory's step, and watching over its guarantee."""

import json
import math
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from streamlearn import (
    Block,
    Categories,
    DataWarning,
    Fault,
    Request,
    SparseRows,
    Stream,
    UsageError,
)
from streamlearn.inputs import open_inputs
from streamlearn.model import Model, feeding
from streamlearn.registry import installed_registry
from streamlearn.theory.plan import Plan, plan_run
from streamlearn_cli.theory.options import take_theory
from support import cli_json, learner

BALL, L1_BALL = "euclidean:radius=1", "entropy:radius=1.5"
SMALL = "features=4,nonzero=2"
EXACT = {"regime": "realizable", "feature_bound": 1, "reference_risk": 0, "reference_loss": 0}


def planned(source, loss="abs", mirror=BALL, rows=None, model=None, **stated):
    settings = learner(loss, mirror, 1.0, **(model or {})).settings
    if isinstance(source, str):
        request = Request(task=settings.loss.task, rows=rows)
        source = next(open_inputs(installed_registry(), [], source, request))
    return plan_run(take_theory(stated), settings, source, rows), settings, source


def carried_out(*arguments, **options):
    """The plan of a whole run, and the model's excess risk."""
    plan, settings, stream = planned(*arguments, **options)
    run = Model(replace(settings, step=plan.step))
    for block in stream.blocks:
        plan.watch(block)
        feeding.take(run, block, lambda answers: None)
    plan.finish(run.learner)
    weights = dict(run.learner.coefficients().by_key())
    return plan, stream.excess_risk(run.learner.loss, weights, run.learner.intercept)


def on_a_file(rows=4, **options):
    return planned(Stream(blocks=[], target="y"), rows=rows, **options)[0]


def table(numbers=((0.5, 0.5),) * 4, target=(1, -1, 1, 1), **parts):
    numbers = np.array(numbers, float)
    return Block(numbers=numbers, names=["a", "b"], target=np.array(target, float), **parts)


@pytest.mark.parametrize(
    ("source", "loss", "mirror", "regime"),
    [
        ("iid", "abs", L1_BALL, "bounded"),
        ("markov", "huber:0.7", BALL, "markov"),
        (f"iid:{SMALL}", "pinball:0.8", "pnorm:p=1.5,radius=0.9", "bounded"),
        (f"iid:{SMALL}", "logistic", "simplex", "bounded"),
        (f"iid:{SMALL}", "abs", "euclidean", "polynomial"),
        (f"iid:{SMALL},noise=none", "squared", BALL, "realizable"),
        (f"iid:{SMALL},noise=gaussian", "squared", BALL, "polynomial"),
        (f"iid:{SMALL},inputs=student,tail=5", "abs", L1_BALL, "polynomial"),
        (f"markov:{SMALL},noise=bounded", "squared", L1_BALL, "markov"),
    ],
)
def test_a_source_gets_the_tightest_regime_that_it_satisfies(source, loss, mirror, regime):
    plan, excess = carried_out(source, loss, mirror, rows=3000)
    found = json.loads(json.dumps(plan.as_json(), allow_nan=False))
    assert (found["regime"], found["void"], found["delta"]) == (regime, None, 0.05)
    assert 0 < excess <= found["bound"] + found["domain_cost"]
    assert regime in plan.facts()["Guarantee"]


@pytest.mark.parametrize("intercept", [True, False])
def test_an_intercept_counts_as_a_feature(intercept):
    model = {"fit_intercept": intercept}
    euclidean, entropic = (
        planned(f"iid:{SMALL}", "abs", m, model=model)[0] for m in (BALL, L1_BALL)
    )
    assert euclidean.step == pytest.approx(0.01 / math.sqrt(4 + intercept))
    assert entropic.step == pytest.approx(0.015 * math.sqrt(2 * math.log(2 * (4 + intercept))))
    stated = on_a_file(10_000, feature_bound=2, model=model)
    asked = cli_json("bound", "--rows", 10_000, "--feature-bound", 2, *["--intercept"] * intercept)
    assert stated.step == asked["step"] == pytest.approx(euclidean.step)


def test_a_truth_outside_the_domain_is_owned_up_to():
    outside, excess = carried_out(f"iid:{SMALL}", mirror="simplex", rows=50_000)
    found = outside.as_json()
    assert found["bound"] < excess < found["bound"] + found["domain_cost"]
    assert any("out of this model's reach" in caution for caution in outside.cautions())
    inside, _ = carried_out(f"iid:{SMALL}", mirror="entropy:radius=1", rows=50_000)
    assert (inside.as_json()["domain_cost"], inside.cautions()) == (0, [])


def test_idle_and_unproved_bounds_are_labelled():
    plan, _ = carried_out(f"iid:{SMALL},noise=bounded", "squared", "euclidean", rows=100)
    weak, unproved = plan.cautions()
    assert ("weaker than predicting zero" in weak, "not fully proved" in unproved) == (True, True)
    for size, is_weak in [(0.001, True), (1000, False)]:
        plan = on_a_file(4000, feature_bound=1)
        plan.watch(table([[0.5, 0.5]] * 4000, [size] * 4000))
        assert plan.as_json()["weaker_than_zero"] is is_weak


def test_the_witness_of_a_users_chain_is_reported():
    plan, *_ = planned(f"markov:{SMALL},matrix=0.9 0.1/0.2 0.8")
    assert plan.as_json()["witness"] == {
        "stationary": pytest.approx([2 / 3, 1 / 3]),
        "tau": 14,
        "eps": pytest.approx(0.00452149, rel=1e-6),
    }


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("iid", {"regime": "realizable"}, "not self-bounding"),
        ("iid", {"loss": "squared"}, "8 finite moments"),
        ("iid:inputs=student", {}, "4 finite moments"),
        ("iid:inputs=gaussian", {"regime": "subgaussian"}, "not known to be bounded"),
        ("iid:noise=bounded", {"loss": "squared", "regime": "realizable", "rows": 10**7}, "above"),
        ("markov", {"regime": "bounded"}, "not independent"),
        ("markov", {"tau": 3}, "needs 51 steps"),
        ("markov:0.9999", {}, "to mix"),
        ("iid", {"mirror": "euclidean", "weight_bound": 0.1}, "norm of 0.4472"),
        ("iid", {"mirror": "adaptive"}, "its own step"),
        (Stream(blocks=[], target="y"), {"feature_bound": 1}, "give --rows"),
        (Stream(blocks=[], target="y", rows=9), {}, "--feature-bound"),
        (Stream(blocks=[], target="y", rows=9), {"loss": "logistic", **EXACT}, "No data can meet"),
    ],
)
def test_a_failed_assumption_is_named(source, options, message):
    with pytest.raises(UsageError, match=message):
        planned(source, **options)


TOWNS = {"town": Categories(np.array([0, 0, 1, -1]), ["x", "y"])}
SPARSE = SparseRows(np.array([0, 1, 1, 3, 3]), np.array([0, 0, 1]), np.array([1, 0.8, 0.8]), 2)
RECORDS = [{"a": 1.0}, {"a": None, "b": "text"}, {"a": 0.1, "b": "text"}, {}]
LINES = {"origin": "f.csv", "lines": np.arange(2, 6)}
ENTROPIC = {"mirror": L1_BALL, "features": 9}
CHEBYSHEV = {"feature_bound": None, "mu1": 1.5, "mu2": 3, "moment_bound": 1}


@pytest.mark.parametrize(
    ("block", "options", "message"),
    [
        (table([[0, 1], [1, 1], [9, 9], [0, 0]], **LINES), {}, "row 2 (f.csv, line 3) has an ℓ2"),
        (table(categories=TOWNS), {}, "row 1 has an ℓ2 norm of 1.58114 with the intercept"),
        (Block(sparse=SPARSE, target=np.ones(4)), {}, "row 3 has an ℓ2"),
        (Block(records=RECORDS, target=np.ones(4)), {}, "row 3 has an ℓ2"),
        (
            table(target=[0, 2, 3, 0]),
            {"loss": "squared", "target_bound": 2},
            "row 3 has the target",
        ),
        (table(target=[0, np.nan, 0, 0]), {}, "row 2 has no target"),
        (table(faults=[Fault(row=3, reason="ragged", skipped=True)]), {}, "row 4 was skipped"),
        (table(weight=np.array([1, 1, 2, 1.0])), {}, "row 3 has the sample weight 2"),
        (table(), {"rows": 3}, "row 4 is past the 3 rows"),
        (table(), {"rows": 5}, "there were only 4"),
        (table(), {"model": {"average": False}}, "not the last one"),
        (table(categories=TOWNS), ENTROPIC, "row 3 brings the feature 'town=y'"),
        (Block(sparse=SPARSE, names=["a", "b"], target=np.ones(4)), ENTROPIC, "row 3 brings"),
        (table(), {**ENTROPIC, "features": 1}, "more features than the 1 stated"),
        (table([[1, 1], [5, 5], [99, 0], [0, 0]]), CHEBYSHEV, "row 3 has an ℓ2"),
    ],
)
def test_the_first_row_that_contradicts_an_assumption_voids_the_guarantee(block, options, message):
    plan = on_a_file(**{"feature_bound": 1, **options})
    plan.watch(block[:1])
    plan.watch(block[1:])
    assert message in plan.as_json()["void"]
    assert plan.as_json()["bound"] is plan.as_json()["weaker_than_zero"] is None
    assert (message in plan.cautions()[0], "VOID" in plan.facts()["Guarantee"]) == (True, True)


@pytest.mark.parametrize(
    ("loss", "row", "target", "message"),
    [
        ("abs", [20, 0], 0, "mean ℓ2 norm to 20.02"),
        ("squared", [0, 0], 8, "mean size of the targets to 8"),
    ],
)
def test_rows_that_pass_singly_can_contradict_a_stated_mean(loss, row, target, message):
    plan, settings, _ = planned(Stream(blocks=[], target="y"), loss, rows=5000, **CHEBYSHEV)
    for _ in range(10):
        plan.watch(table([row] * 500, [target] * 500))
        plan = Plan.restore(settings, json.loads(json.dumps(plan.export(), allow_nan=False)))
    assert message in plan.void


def test_a_second_pass_voids_the_guarantee():
    plan = on_a_file(8, feature_bound=1)
    plan.watch(table(**LINES))
    plan.watch(table(**{**LINES, "origin": "./f.csv"}))
    assert "row 5 (./f.csv, line 2) was read before" in plan.void


def test_a_plan_is_resumed_under_its_own_assumptions():
    plan = on_a_file(feature_bound=1)
    plan.require_same(take_theory({"feature_bound": 1, "delta": 0.05}))
    for changed in ({"feature_bound": 2}, {"delta": 0.01}, {"tau": 5}, {"regime": "markov"}):
        with pytest.raises(UsageError, match="step was chosen for"):
            plan.require_same(take_theory(changed))


def test_rows_at_the_bound_with_gaps_or_wild_targets_keep_it():
    plan = on_a_file(feature_bound=1)
    rows = [[0.6, 0.8], [np.nan, 1], [np.inf, -1], [0, 0]]
    plan.watch(table(rows, [1e300, 0, 0, 0], weight=np.ones(4)))
    assert plan.void is None


def test_features_with_no_weight_void_the_guarantee():
    plan, model = on_a_file(feature_bound=2), learner("abs", BALL, 1.0, max_features=1)
    plan.watch(table(categories=TOWNS))
    with pytest.warns(DataWarning):
        model.run_block(table(categories=TOWNS))
    plan.finish(model)
    assert "had no weight" in plan.void


@pytest.mark.parametrize("rest", [table()[2:], table(categories=TOWNS)[2:]])
def test_a_plan_survives_json(rest):
    plan, settings, _ = planned(Stream(blocks=[], target="y", rows=4), feature_bound=1, **ENTROPIC)
    plan.watch(table()[:2])
    resumed = Plan.restore(settings, json.loads(json.dumps(plan.export(), allow_nan=False)))
    for each in (plan, resumed):
        each.watch(rest)
    assert (resumed.as_json(), resumed.cautions()) == (plan.as_json(), plan.cautions())
    assert (resumed.void is None) == (not rest.categories)


def test_the_manuals_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{40 + row % 90},{'ab'[row % 2]},{row * 1000},no" for row in range(99)]
    (tmp_path / "homes.csv").write_text("\n".join(["area,town,price,sold", *rows]))
    (tmp_path / "chain.csv").write_text("0.9,0.1\n0.2,0.8\n")
    manual = (Path(__file__).parents[2] / "docs/theory.md").read_text(encoding="utf-8")
    lines = re.findall(r"^\$ streamlearn (run .*)", manual.replace("\\\n", ""), re.MULTILINE)
    assert len(lines) == 6
    for line in lines:
        found = cli_json(*shlex.split(line))
        if "theory" in line:
            assert found["guarantee"]["void"] is None
        else:
            assert found["excess_risk"] < 0.1 * found["baseline"]["mae"]
