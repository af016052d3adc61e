"""The theorems' steps and bounds, the maps' geometries, and `streamlearn bound`."""

import math
import re
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize

from streamlearn import Block, UsageError
from streamlearn.contracts.links import project
from streamlearn.registry import installed_registry
from streamlearn.scoring.interval import DEFAULT_DELTA
from streamlearn.theory import REGIMES, Assumptions, RiskInterval, guarantee, rows_needed
from streamlearn.theory.domain import into_domain, weight_norm
from streamlearn_cli import main
from streamlearn_cli.theory import options as theory_options
from support import cli, cli_json, learner

BALL = "euclidean:radius=1"
MOMENTS = "--mu1 1.5 --mu2 3"
HEAVY, MIXING = f"{MOMENTS} --moment-bound 10 --p 2", "--tau 14 --eps 0.005"
UNIT = "--mu1 1 --mu2 1 --sigma 0"
NEAR_FIT = "--reference-risk 1e-5 --reference-loss 0.5"
EVERYTHING = {
    "realizable": Assumptions(feature_bound=2, target_bound=3, reference_risk=0, reference_loss=0),
    "subgaussian": Assumptions(mu1=1.5, mu2=3, sigma=2),
    "polynomial": Assumptions(mu1=1.5, mu2=3, moment_bound=10, p=3),
    "markov": Assumptions(feature_bound=2, target_bound=3, tau=14),
    "bounded": Assumptions(feature_bound=2, target_bound=3),
}


def bound(line):
    return cli_json("bound", *line.split())


@pytest.mark.parametrize(
    ("regime", "loss", "constants", "ceiling", "step", "radius", "expected"),
    [
        ("realizable", "squared", "", 0.5, 0.5, 1.3693064, 0.003832772),
        ("realizable", "logistic", NEAR_FIT, 2, 2, 4.0780532, 0.006175457),
        ("subgaussian", "abs", UNIT, None, 0.00091270307, 2.0451261, 0.45825863),
        ("subgaussian", "abs", "", None, 0.00091270307, 2.0451261, 0.45825863),
        ("subgaussian", "abs", f"{UNIT} --step 0.01", None, 0.01, 15.623325, 2.4408829),
        (
            *("subgaussian", "squared", f"{MOMENTS} --sigma 2"),
            *(0.0014252418, 0.00025325072, 2.0126227, 1.5994624),
        ),
        ("polynomial", "abs", HEAVY, None, 0.00019544284, 1.7522927, 0.78553138),
        ("polynomial", "squared", HEAVY, 0.0017918574, 0.00013645656, 1.7504669, 1.1227509),
        ("markov", "abs", MIXING, None, 0.00027522084, 3.487855, 2.2100675),
        ("markov", "squared", MIXING, 0.00053605627, 0.00013761042, 3.4759986, 4.390135),
        ("bounded", "abs", "", None, 0.01, None, 0.0589549),
    ],
)
def test_worked_values(regime, loss, constants, ceiling, step, radius, expected):
    found = bound(
        f"--regime {regime} --loss {loss} --mirror {BALL} --features 5 --rows 10000 "
        f"--delta 0.05 {constants}"
    )
    assert found["ceiling"] == (ceiling and pytest.approx(ceiling, rel=1e-7))
    assert (found["step"], found["bound"]) == pytest.approx((step, expected), rel=1e-6)
    if regime not in ("realizable", "bounded"):
        share = 1 if regime == "subgaussian" else 2
        assert math.sqrt(found["bound"] * share * step * 10_000) == pytest.approx(radius, rel=1e-6)


@pytest.mark.parametrize("loss", ["huber:0.7", "squared"])
@pytest.mark.parametrize("regime", REGIMES[1:])
@pytest.mark.parametrize("rows", [30, 10**6])
def test_no_other_step_has_a_smaller_bound(regime, loss, rows):
    def at(step=None):
        return guarantee(loss, BALL, EVERYTHING[regime], rows=rows, regime=regime, step=step)

    best = at()
    top = math.log(min(best.ceiling, 100)) - 1e-12
    searched = scipy.optimize.minimize_scalar(lambda s: at(math.exp(s)).bound, bounds=(-25, top))
    assert best.bound <= searched.fun * (1 + 1e-12)
    assert best.bound == pytest.approx(searched.fun, rel=1e-4)


@pytest.mark.parametrize("regime", ["realizable", "subgaussian", "markov", "bounded"])
def test_a_change_of_units_changes_the_step_and_the_bound_as_it_changes_the_run(regime):
    """Features times 4 and targets times 10 are the same run, with weights times 10 / 4."""
    unit = EVERYTHING["bounded" if regime == "subgaussian" else regime]
    unit = replace(unit, feature_bound=1, target_bound=1)
    plain = guarantee("squared", BALL, unit, rows=1000, regime=regime)
    scaled = replace(unit, feature_bound=4, target_bound=10)
    found = guarantee("squared", "euclidean:radius=2.5", scaled, rows=1000, regime=regime)
    assert (found.step, found.bound) == pytest.approx((plain.step / 16, plain.bound * 100))


def test_the_bounded_regime_uses_the_largest_gradient():
    found = guarantee("squared", "euclidean:radius=5", EVERYTHING["bounded"], rows=400, delta=0.1)
    gradient, d0 = 2 * (3 + 2 * 5), 12.5
    assert found.step == pytest.approx(math.sqrt(2 * d0 / 400) / gradient)
    expected = gradient * (math.sqrt(2 * d0) + 10 * math.sqrt(2 * math.log(10))) / 20
    assert (found.regime, found.bound) == ("bounded", pytest.approx(expected))


@pytest.mark.parametrize(
    ("options", "d0", "size"),
    [
        ("--mirror entropy:radius=2 --features 50", 4 * math.log(100), 1),
        ("--mirror simplex --features 49 --intercept", math.log(50), 1),
        ("--mirror pnorm:p=1.5,radius=3", 9, 1),
        ("--mirror pnorm:p=1.5,radius=3 --intercept", 9, 2 ** (1 / 3)),
    ],
)
def test_each_map_brings_its_own_divergence_and_norm(options, d0, size):
    assert bound(f"{options} --rows 100")["step"] == pytest.approx(math.sqrt(d0 / 50) / size)


@pytest.mark.parametrize("regime", REGIMES)
def test_the_rows_needed_are_the_fewest_that_will_do(regime):
    problem = "squared", BALL, EVERYTHING[regime]
    found = rows_needed(*problem, excess_risk=0.01, regime=regime)
    assert found.bound <= 0.01 < guarantee(*problem, rows=found.rows - 1, regime=regime).bound


def test_the_reverse_question_on_the_command_line():
    found = bound("--excess-risk 0.0589550")
    assert (found["regime"], found["rows"]) == ("bounded", 10_000)
    assert "10,000" in cli("bound", "--excess-risk", 0.058955).stdout


def test_a_bound_says_when_it_is_idle_or_unproved():
    tight, idle = (cli("bound", "--rows", rows) for rows in (10_000, 10))
    assert (tight.stderr, "weaker than predicting zero" in idle.stderr) == ("", True)
    line = "--loss squared --regime subgaussian --rows 100000000"
    unbounded = f"{line} --mirror euclidean --weight-bound 1"
    assert "not fully proved" in cli("bound", *unbounded.split()).stderr
    assert (bound(line)["proved"], bound(unbounded)["proved"]) == (True, False)
    assert bound(line)["bound"] == bound(unbounded)["bound"]
    impossible = cli("bound", "--loss", "logistic", "--regime", "realizable", "--rows", 10**6)
    assert "No data can meet" in impossible.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--regime realizable", "not self-bounding"),
        ("--regime realizable --loss squared --reference-risk 1 --reference-loss 1", "is above"),
        ("--regime realizable --loss squared --reference-risk 1e-9", "--reference-loss"),
        ("--regime markov", "--tau"),
        ("--regime polynomial", "--mu1, --mu2, --moment-bound"),
        ("--regime markov --tau 5000", "5,000 rows to mix"),
        ("--regime bounded --tau 5", "not independent"),
        ("--regime bounded --mirror euclidean --weight-bound 1", "no radius"),
        (f"--regime polynomial {MOMENTS}", "--moment-bound"),
        (f"--regime subgaussian {MOMENTS}", "--sigma"),
        (f"--regime polynomial {MOMENTS} --moment-bound 3 --p 1", "--p must be"),
        ("--loss squared --mu1 0.5 --mu2 1 --sigma 1", "under 1"),
        ("--regime markov --tau 2 --loss squared --step 1", "above its ceiling"),
        ("--mirror adaptive", "its own step"),
        ("--mirror entropy", "strongly convex"),
        ("--mirror euclidean", "--weight-bound"),
        ("--mirror simplex", "--features"),
        ("--mirror simplex --features 1", "two features"),
        ("--delta 1", "between 0 and 1"),
        ("--delta nan", "between 0 and 1"),
        ("--feature-bound inf", "--feature-bound"),
        ("--feature-bound 1e300", "too large"),
        ("--mirror euclidean:radius=1e300", "too large"),
        ("--eps 0.1", "goes with --tau"),
        ("--excess-risk 0.1", "either --rows"),
    ],
)
def test_a_failed_assumption_is_named(line, message):
    result = cli("bound", "--rows", 1000, *line.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_an_excess_that_no_number_of_rows_reaches():
    for line in (f"--regime markov {MIXING}", f"--regime realizable --loss squared {NEAR_FIT}"):
        result = cli("bound", "--excess-risk", 1e-5, *line.split())
        assert (result.exit_code, "No number of rows" in result.stderr) == (2, True)


def test_a_loss_without_constants_has_no_guarantee():
    loss = replace(installed_registry().create("loss", "abs"), c1=None)
    with pytest.raises(UsageError, match="c1 and c2"):
        guarantee(loss, BALL, EVERYTHING["bounded"], rows=10)


def test_the_command_line_offers_what_python_does():
    assert (theory_options.REGIMES, theory_options.DEFAULT_DELTA) == (REGIMES, DEFAULT_DELTA)
    offered = {option.name for option in main.commands["bound"].params}
    assert {field.name for field in fields(Assumptions)} <= offered


def test_the_worked_interval():
    interval = RiskInterval(scale=1, levels=16)
    interval.add([0.5, 1.5] * 500)
    assert interval.ends(0.05, second_moment=2) == pytest.approx((0.87820777, 1.16588349), abs=1e-8)


def test_bounded_rows_have_every_moment():
    line = "--rows 10000 --regime polynomial"
    assert bound(f"{line} --feature-bound 1")["bound"] == pytest.approx(
        bound(f"{line} --mu1 1 --mu2 1 --moment-bound 0.1")["bound"]
    )


def test_no_stated_constant_is_passed_over_in_silence():
    assert bound("--rows 10000 --loss squared --reference-risk 0")["regime"] == "realizable"
    result = cli("bound", "--rows", 10_000, "--regime", "bounded", "--mu1", 50)
    assert "takes no moments" in result.stderr


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (BALL, [-0.43643578, 0.87287156, -0.21821789]),
        ("simplex", [0.14780405, 0.66241179, 0.18978416]),
        ("entropy:radius=2", [-0.15953479, 0.32909255, -0.07914825]),
        ("pnorm:p=1.5", [-0.11963614, 0.47854455, -0.02990903]),
    ],
)
def test_one_step_of_each_map(spec, expected):
    model = learner("abs", spec, 0.5, fit_intercept=False, average=False)
    row = np.array([[1.0, -2.0, 0.5]])
    model.run_block(Block(numbers=row, names=range(3), target=np.array([-9.0])))
    assert model.coefficients().weights.tolist() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "spec",
    ["euclidean", "euclidean:radius=0.8", "entropy:radius=1.5", "simplex", "pnorm:1.5,0.9"],
)
def test_the_divergences_obey_the_lemmas_that_the_bounds_rest_on(spec):
    mirror, random = installed_registry().create("mirror", spec), np.random.default_rng(0)
    squared, geometry = installed_registry().create("loss", "squared"), mirror.geometry
    for _ in range(10):
        u, theta = into_domain(mirror, random.normal(size=4) * random.random()), np.zeros(4)
        start = geometry.divergence(u, theta)
        assert start <= geometry.initial(weight_norm(mirror, u), 4) + 1e-12
        for _ in range(30):
            w, theta = project(mirror, theta)
            before = geometry.divergence(u, theta)
            assert before >= weight_norm(mirror, u - w) ** 2 / 2 - 1e-12
            x, y, step = random.normal(size=4), random.normal(), 0.5 * random.random()
            x /= np.linalg.norm(x, mirror.norm)
            slope, mine, other = (
                squared.gradient(y, w @ x),
                *(squared.value(y, v @ x) for v in (w, u)),
            )
            theta = project(mirror, theta - step * slope * x).theta
            gain = geometry.divergence(u, theta) - before - 1e-12
            assert gain <= step * (other - mine) + (step * slope) ** 2 / 2
            assert gain <= step * (other - mine / 2)


def test_the_manual_shows_real_output():
    manual = (Path(__file__).parents[2] / "docs/theory.md").read_text(encoding="utf-8")
    examples = re.findall(r"^\$ streamlearn (bound .*?)\n(.*?)^(?:```|\.\.\.)", manual, re.M | re.S)
    assert len(examples) == 2
    for line, shown in examples:
        assert cli(*line.split()).stdout.startswith(shown)
    for command in ("bound", "verify"):
        for option in main.commands[command].params:
            assert option.opts[0] in manual
