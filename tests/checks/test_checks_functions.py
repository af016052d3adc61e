"""The checks of losses and maps pass right plugins, and each catches a wrong one."""

import itertools
import math
import statistics
import sys
from dataclasses import replace

import numpy as np
import pytest

from streamlearn import Geometry, Loss, Mirror, UsageError
from streamlearn.checks import check_loss, check_mirror, loss, mirror
from streamlearn.checks.results import CheckOptions
from streamlearn.checks.suite import run_checks
from streamlearn.registry import installed_registry
from streamlearn_plugins.losses import absolute, hinge, huber, logistic, squared
from streamlearn_plugins.mirrors import entropy, euclidean, pnorm, simplex
from support import LOSSES, MIRRORS, in_new_process

LOG_LINKS = ["poisson", "gamma", "tweedie:1.3"]
COMPILING = {"compiles", "saves and resumes"}


def outcome(kind, plugin, check, **options):
    results = run_checks(kind, plugin, CheckOptions(**options), only={check})
    return next(result for result in results if result.check == check)


def in_python(kind, plugin, **options):
    checks = set((loss if kind == "loss" else mirror).CHECKS) - COMPILING
    return run_checks(kind, plugin, CheckOptions(**options), only=checks)


def with_status(results, status):
    return {result.check for result in results if result.status == status}


def test_the_specs_cover_every_built_in():
    for kind, specs in ("loss", [*LOSSES, *LOG_LINKS, "absolute"]), ("mirror", MIRRORS):
        offers = installed_registry().offers[kind]
        built_in = {offer.name for offer in offers if offer.package == "streamlearn"}
        assert built_in == {spec.partition(":")[0] for spec in specs}


@pytest.mark.parametrize("spec", LOSSES)
def test_built_in_losses_pass(spec):
    assert with_status(check_loss(spec), "skipped") <= {"rho", "probability"}


@pytest.mark.parametrize("spec", LOG_LINKS)
def test_log_links_pass(spec):
    assert with_status(check_loss(spec), "passed") >= {"gradient", "convexity", *COMPILING}


@pytest.mark.parametrize("spec", MIRRORS)
def test_built_in_maps_pass(spec):
    passed = with_status(check_mirror(spec), "passed")
    assert passed >= COMPILING
    assert ("Lemma 2" in passed) == (spec not in ("adaptive", "entropy"))
    assert ("feasibility" in passed) == ("radius" in spec or spec == "simplex")


def _sign(x):
    return (x > 0) - (x < 0)


RIGHT_LOSSES = {
    "tiny kinks": huber(1e-5),
    "far kinks": huber(1e4),
    "another subgradient": replace(absolute(), gradient=lambda y, p: _sign(p - y) or 0.3),
    "insensitive": Loss(
        value=lambda y, p: max(abs(y - p) - 0.5, 0),
        gradient=lambda y, p: _sign(p - y) * (abs(y - p) > 0.5),
    ),
    "cancelling": replace(squared(), value=lambda y, p: (y * y - 2 * y * p + p * p) / 2),
    "pseudo-Huber": Loss(
        value=lambda y, p: 1e4 * (math.sqrt(1 + ((p - y) / 100) ** 2) - 1),
        gradient=lambda y, p: (p - y) / math.sqrt(1 + ((p - y) / 100) ** 2),
        rho=1.0,
    ),
    "overflowing": Loss(
        value=lambda y, p: math.log(math.cosh(p - y)),
        gradient=lambda y, p: math.tanh(p - y),
        rho=1.0,
    ),
    "linex": Loss(
        value=lambda y, p: math.exp(p - y) - (p - y) - 1, gradient=lambda y, p: math.expm1(p - y)
    ),
    "root": Loss(
        value=lambda y, p: abs(p - y) ** 1.5,
        gradient=lambda y, p: 1.5 * math.copysign(abs(p - y) ** 0.5, p - y),
    ),
    "exponential": Loss(
        value=lambda y, p: math.exp(-y * p),
        gradient=lambda y, p: -y * math.exp(-y * p),
        task="binary",
    ),
}


@pytest.mark.parametrize("name", RIGHT_LOSSES)
def test_kinks_rounding_and_overflow_raise_no_alarm(name):
    results = in_python("loss", RIGHT_LOSSES[name])
    assert with_status(results, "failed") == set(), results
    assert with_status(results, "passed") >= {"gradient", "convexity", "sign"}


CAUCHY = Loss(
    value=lambda y, p: math.log1p((p - y) ** 2),
    gradient=lambda y, p: 2 * (p - y) / (1 + (p - y) ** 2),
)
UPSIDE_DOWN = replace(
    hinge(), value=lambda y, p: max(1 + y * p, 0), gradient=lambda y, p: y * (y * p > -1)
)


@pytest.mark.parametrize(
    ("check", "wrong", "evidence"),
    [
        (
            "defined",
            replace(absolute(), gradient=lambda y, p: (p - y) / abs(p - y)),
            "(0, 0) raised",
        ),
        ("defined", replace(absolute(), value=lambda y, p: None), "value(0, 0) is None"),
        ("defined", replace(absolute(), value=lambda y, p: math.inf), "infinite for every p"),
        ("gradient", replace(absolute(), gradient=lambda y, p: _sign(y - p)), "(0, 1) is -1"),
        ("gradient", replace(squared(), gradient=lambda y, p: 0.999 * (p - y)), "is 0.999"),
        ("gradient", replace(hinge(), gradient=lambda y, p: -y * (y * p < 0.9)), "there is -1"),
        (
            "gradient",
            replace(absolute(), c1=2.0, gradient=lambda y, p: _sign(p - y) or 1.5),
            "from -1 to 1",
        ),
        ("convexity", CAUCHY, "chord"),
        ("sign", replace(absolute(), value=lambda y, p: abs(y - p) - 0.01), "(0, 0) is -0.01"),
        ("sign", UPSIDE_DOWN, "towards the label"),
        ("c1 and c2", replace(huber(2.0), c1=1.9), "is only 1.9"),
        ("c1 and c2", replace(squared(), c2=0.99), "is only 0.99"),
        ("c1 and c2", replace(squared(), c1=1e6, c2=0.0), "is only 1000000"),
        ("rho", replace(absolute(), rho=1e4), "² is 1,"),
        ("rho", replace(logistic(), rho=0.2), "2 rho value is only"),
        ("probability", replace(logistic(), probability=math.tanh), "outside 0 to 1"),
        ("probability", replace(logistic(), probability=lambda p: float(p < 0)), "less than"),
    ],
)
def test_a_wrong_loss_fails_just_its_check(check, wrong, evidence):
    failures = {r.check: r.detail for r in in_python("loss", wrong) if r.status == "failed"}
    assert list(failures) == [check]
    assert evidence in failures[check]


def test_undeclared_constants_are_skipped():
    results = in_python("loss", replace(squared(), c2=None, rho=None))
    assert with_status(results, "skipped") == {"c1 and c2", "rho", "probability"}


def test_a_loss_for_counts_is_checked_on_counts():
    poisson = Loss(
        value=lambda y, p: math.exp(p) - y * p - y + (y * math.log(y) if y else 0.0),
        gradient=lambda y, p: math.exp(p) - y,
    )
    with pytest.raises(AssertionError, match=r"value\(-1, 0\) raised.*line \d+.*some targets"):
        check_loss(poisson)
    assert "saves and resumes" in with_status(check_loss(poisson, targets=[0, 1, 30]), "passed")
    with pytest.raises(UsageError, match="finite numbers"):
        check_loss(poisson, targets=[])


def slow_value(y, p):
    return statistics.fmean([abs(y - p)])


def test_the_slow_path_is_reported_with_its_line():
    slow = replace(absolute(), value=slow_value)
    line = f"test_checks_functions.py, line {slow_value.__code__.co_firstlineno + 1}"
    with pytest.raises(AssertionError, match=f"failed 1 check.\ncompiles: Loss.value .*{line}"):
        check_loss(slow)
    *_, compiles, resumes = check_loss(slow, allow_slow=True)
    assert (compiles.status, line in compiles.detail, resumes.status) == ("skipped", True, "passed")


def test_a_loss_that_means_something_else_when_compiled():
    wraps = replace(absolute(), value=lambda y, p: abs(y - p) * (int(abs(y) + 1) ** 5 > 0))
    result = outcome("loss", wraps, "compiles", targets=[7000.0])
    assert (result.status, "when compiled" in result.detail) == ("failed", True)


def test_a_loss_that_keeps_state_does_not_resume():
    calls = itertools.count(1)
    fading = replace(squared(), gradient=lambda y, p: (p - y) / math.log(1 + next(calls)))
    result = outcome("loss", fading, "saves and resumes")
    assert (result.status, "keep state" in result.detail) == ("failed", True)


def onto_ball(weights, gradient, rate):
    moved = weights - rate * gradient
    return moved / max(1.0, np.sqrt(moved @ moved))


def multiply(weights, gradient, rate):
    moved = weights * np.exp(-rate * gradient)
    return moved / moved.sum()


SQUARES = Geometry(
    divergence=lambda u, w: (u - w) @ (u - w) / 2, initial=lambda size, features: size**2 / 2
)
BALL = Mirror(norm=2, step=onto_ball, radius=1.0, geometry=SQUARES)
RIGHT_MAPS = {
    "whole-vector ball": BALL,
    "whole-vector entropy": Mirror(
        norm=math.inf,
        step=multiply,
        start=lambda features: np.full(features, 1 / features),
        radius=1.0,
        geometry=replace(
            simplex().geometry, divergence=lambda u, w: simplex().geometry.divergence(u, np.log(w))
        ),
    ),
    "bounded link": Mirror(
        norm=2,
        to_primal=lambda theta: math.tanh(3 * theta),
        to_dual=lambda w: math.atanh(w) / 3,
        slope=lambda w: 3 * (1 - w * w),
    ),
    "overflowing link": Mirror(
        norm=2,
        to_primal=lambda theta: math.sinh(100 * theta),
        to_dual=lambda w: math.asinh(w) / 100,
        slope=lambda w: 100 * math.hypot(1, w),
    ),
    "high power": pnorm(1.02),
    "tiny ball": entropy(1e-5),
    "huge ball": euclidean(1e6),
}


@pytest.mark.parametrize("name", RIGHT_MAPS)
def test_unusual_maps_raise_no_alarm(name):
    results = in_python("mirror", RIGHT_MAPS[name])
    assert with_status(results, "failed") == set(), results


def with_geometry(base, **changes):
    return replace(base, geometry=replace(base.geometry, **changes))


def normalised(base, normalise):
    return replace(base, normalise=normalise)


@pytest.mark.parametrize(
    ("check", "wrong", "evidence"),
    [
        ("defined", replace(entropy(), to_primal=math.exp), "must be 0, not [1]"),
        ("defined", replace(entropy(), to_primal=math.asin), "ValueError"),
        ("defined", replace(entropy(), unit=lambda features: 1 - features), "unit(1) is 0"),
        ("defined", replace(BALL, step=lambda w, g, rate: w[:1]), "must return 3 weights"),
        ("inverse links", replace(entropy(), to_dual=math.atan), "to_primal(1) gives 1.175201"),
        ("inverse links", replace(pnorm(), to_dual=lambda u, ref: u * ref), "to_dual takes that"),
        ("slope", replace(entropy(), slope=lambda w: 1.0), "rises at 1.543"),
        ("slope", replace(simplex(), slope=lambda u, term, ref: term / 2), "rises at 1."),
        ("monotone", replace(entropy(), to_primal=lambda theta: -theta), "uphill"),
        ("monotone", replace(BALL, step=lambda w, g, rate: w + rate * g), "uphill"),
        ("ref", normalised(euclidean(1.0), lambda total, ref: (1.0, 1.0)), "with ref ="),
        ("ref", normalised(simplex(), lambda total, ref: (1 / total, 0.5)), "theta / ref alone"),
        ("feasibility", replace(euclidean(1.01), radius=1.0), "ℓ2 norm is 1.01"),
        ("feasibility", replace(BALL, norm=math.inf), "ℓ1 norm is"),
        ("feasibility", normalised(simplex(), lambda total, ref: (0.9 / total, 1.0)), "project"),
        ("feasibility", replace(BALL, step=lambda w, g, r: onto_ball(w, g, r) / 2), "step of zero"),
        (
            "feasibility",
            replace(simplex(), to_primal=lambda theta, ref: (math.exp(theta), math.exp(theta))),
            "OverflowError",
        ),
        ("strong convexity", replace(euclidean(), norm=math.inf), "|u - w|² / 2 is"),
        ("strong convexity", replace(entropy(), geometry=entropy(1e3).geometry), "divergence("),
        ("strong convexity", replace(BALL, step=lambda w, g, r: onto_ball(w, g, 2 * r)), "|d|²"),
        ("Lemma 2", with_geometry(BALL, divergence=lambda u, w: (u - w) @ (u - w)), "For u ="),
        ("Lemma 2", replace(BALL, step=lambda w, g, r: np.clip(w - r * g, -0.1, 0.1)), "For u ="),
        ("initial divergence", with_geometry(simplex(), initial=lambda size, d: 1.0), "is only 1"),
    ],
)
def test_a_wrong_map_is_caught(check, wrong, evidence):
    result = outcome("mirror", wrong, check)
    assert (result.status, evidence in result.detail) == ("failed", True), result


def test_the_rest_wait_for_the_first_check():
    first, *rest = run_checks("mirror", replace(entropy(), to_primal=math.exp), CheckOptions())
    assert {(result.status, result.detail) for result in rest} == {
        ("skipped", f"It needs `{first.check}` to pass.")
    }


def test_a_map_that_draws_random_numbers_neither_compiles_nor_resumes():
    noise = np.random.default_rng(0)
    noisy = Mirror(norm=2, step=lambda w, g, rate: w - rate * g * noise.random())
    results = run_checks("mirror", noisy, CheckOptions(), only=COMPILING)
    assert with_status(results, "failed") == COMPILING


def test_a_wrong_call_is_not_a_failed_check():
    for wrong in ("pinbal", "pinball:2", euclidean()):
        with pytest.raises(UsageError):
            check_loss(wrong)


def test_the_checks_need_no_pytest():
    code = "import sys, streamlearn.checks; print({'pytest', 'numba'} & set(sys.modules))"
    assert in_new_process(sys.executable, "-c", code).stdout == "set()\n"
