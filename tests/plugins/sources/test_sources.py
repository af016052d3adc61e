"""The synthetic sources and river's data sets."""

import numpy as np
import pytest
import scipy.stats

from reference.formulas import LOSSES
from support import BINARY_LOSSES, cli, cli_json
from support.synthetic import SMALL, TRUTH, drawn, opened


@pytest.mark.parametrize("source", ["iid", "markov"])
def test_a_seed_fixes_the_rows_however_many_are_asked_for(source):
    X, y = drawn(source, 2000, seed=1)
    np.testing.assert_array_equal(drawn(source, 700, seed=1)[1], y[:700])
    assert abs(X).max() <= 1
    assert not np.array_equal(drawn(source, 2000, seed=2)[1], y)


@pytest.mark.parametrize(
    ("law", "size"),
    [
        ("bounded", scipy.stats.uniform()),
        ("gaussian", scipy.stats.halfnorm()),
        ("student", scipy.stats.foldcauchy(0)),
        ("pareto", scipy.stats.lomax(1.0001)),
    ],
)
def test_features_and_noise_follow_their_laws(law, size):
    X, y = drawn(f"iid:{SMALL},inputs={law},noise={law},scale=2,tail=1.0001", 5000)
    for sample in (X[:, 2], (y - X @ TRUTH) / 2):
        assert scipy.stats.kstest(abs(sample), size.cdf).pvalue > 0.001
        assert abs(np.sign(sample).mean()) < 0.05


def test_without_noise_the_truth_is_exact():
    X, y = drawn(f"iid:{SMALL},noise=none", 100)
    np.testing.assert_allclose(y, X @ TRUTH)


@pytest.mark.parametrize("stay", [0, 0.5, 0.95])
def test_the_chain_mixes_at_the_stated_speed(stay):
    signs = np.sign(drawn(f"markov:{stay},features=200", 20_000)[0])
    for lag in (1, 5):
        assert np.mean(signs[lag:] * signs[:-lag]) == pytest.approx(stay**lag, abs=0.02)


@pytest.mark.parametrize("noise", ["bounded", "gaussian", "student", "pareto"])
@pytest.mark.parametrize("loss", ["abs", "huber:0.7", "pinball:0.8", *BINARY_LOSSES])
def test_excess_risks_differ_as_the_losses_on_fresh_rows_do(loss, noise):
    spec, value = f"iid:{SMALL},noise={noise},scale=0.3", LOSSES[loss][0]
    request = {"task": "binary"} if loss in BINARY_LOSSES else {}
    (X, y), stream = drawn(spec, 400_000, **request), opened(spec, **request)
    models = [(np.array([0.0, 0.3, 0.5]), -0.4), (np.array([0.7, -0.6, 0.1]), 0.1)]
    far, near = (
        stream.excess_risk(value, dict(zip(["x0", "x1", "x2"], w, strict=True)), b)
        for w, b in models
    )
    sampled = [value(y, X @ w + b).mean() for w, b in models]
    assert far - near == pytest.approx(sampled[0] - sampled[1], rel=0.02)


def test_excess_risk_matches_closed_forms():
    stream = opened(f"iid:{SMALL},noise=gaussian,scale=1")
    truth = {"x0": 0.5, "x1": -0.5}
    squared = stream.excess_risk(LOSSES["squared"][0], {**truth, "x0": 0.503, "x2": 0.004}, 0.002)
    assert squared == pytest.approx((0.003**2 / 3 + 0.004**2 / 3 + 0.002**2) / 2, rel=0.02)
    pinball = LOSSES["pinball:0.8"][0]
    assert stream.excess_risk(pinball, truth, scipy.stats.norm.ppf(0.8)) < 1e-5
    at_median = scipy.stats.norm.pdf(0) - scipy.stats.norm.pdf(scipy.stats.norm.ppf(0.8))
    assert stream.excess_risk(pinball, truth, 0.0) == pytest.approx(at_median, rel=1e-3)


def test_a_long_run_of_a_classifier_nears_the_best_linear_risk():
    result = cli_json("run", "--loss", "logistic", "--source", f"iid:{SMALL}", "--rows", 200_000)
    assert 0 <= result["excess_risk"] < 1e-3
    assert result["weights"]["x0"] == pytest.approx(-result["weights"]["x1"], rel=0.05)


def test_entropy_visibly_helps_on_the_default_source():
    entropy, adaptive = (cli_json("run", "--mirror", mirror) for mirror in ("entropy", "adaptive"))
    assert entropy["excess_risk"] < 0.6 * adaptive["excess_risk"]
    assert entropy["metrics"]["mae"] < 0.95 * adaptive["metrics"]["mae"]


@pytest.mark.parametrize(
    ("name", "loss", "rows", "metric"),
    [
        ("TrumpApproval", "abs", 1001, "mae"),
        ("AirlinePassengers", "squared", 144, "rmse"),
        ("phishing", "logistic", 1250, "log_loss"),
    ],
)
def test_rivers_data_sets(name, loss, rows, metric):
    result = cli_json("run", "--source", f"river:{name}", "--loss", loss)
    assert result["rows"] == rows
    assert result["metrics"][metric] < 0.6 * result["baseline"][metric]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--source", "river:Higgs"], "Choose from: AirlinePassengers"),
        (["--source", "river:Phishing"], "--loss logistic"),
        (["--source", "river", "--drop", "galup"], "Did you mean 'gallup'"),
        (["--target", "x3"], "no columns to choose"),
    ],
)
def test_a_request_that_a_source_cannot_meet(arguments, message):
    result = cli("run", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)
