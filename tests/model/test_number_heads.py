"""Log links, exposures, intervals and penalties."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from streamlearn import DataError, SMDRegressor, UsageError, load
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")
POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}


def policies(loss, rows=40_000, exposed=False):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 4))
    years = random.uniform(0.02, 1, rows) if exposed else np.ones(rows)
    rate = np.exp(X @ [0.5, -0.3, 0.2, 0] - 1)
    counts = random.poisson(rate * years)
    amounts = {"gamma": random.gamma(2, 50 * rate), "tweedie": random.gamma(2 * counts, 150)}
    return pd.DataFrame(X).add_prefix("x"), years, amounts.get(loss, counts).astype(float)


def saved(frame, name="a.csv", **more):
    frame.assign(**more).to_csv(name, index=False)
    return name


@pytest.mark.parametrize(
    ("loss", "exposed"), [*((k, False) for k in POWERS), ("poisson", True), ("tweedie", True)]
)
def test_a_log_link_nears_the_batch_glm(loss, exposed):
    X, years, y = policies(loss, exposed=exposed)
    glm = TweedieRegressor(power=POWERS[loss], alpha=0, link="log").fit(X, y / years, years)
    best = mean_tweedie_deviance(y, glm.predict(X) * years, power=POWERS[loss])
    options = ["--loss", loss, "--exposure", "years", "--save", "m.sl"]
    found = cli_json("run", saved(X, years=years, y=y), *options)
    as_saved = cli_json("evaluate", "m.sl", "a.csv")["metrics"]
    assert as_saved["deviance"] == pytest.approx(best, rel=0.01)
    assert as_saved["total_ratio"] == pytest.approx(1, abs=0.03)
    assert found["metrics"]["total_ratio"] == pytest.approx(1, abs=0.03)
    assert found["multipliers"]["x0"] == pytest.approx(np.exp(0.5), rel=0.05)
    assert "years" not in found["weights"]


@pytest.mark.parametrize("loss", POWERS)
def test_one_wild_row_overflows_nothing(loss):
    X, _, y = policies(loss, 6000)
    clean = SMDRegressor(loss).fit(X, y).predict(X)
    y[3000], X.loc[2000, "x0"] = 1e300, 1e300
    found = SMDRegressor(loss).fit(X, y).predict(X.drop(2000))
    assert np.median(found / np.delete(clean, 2000)) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("loss", POWERS)
def test_a_far_feature_keeps_its_answer_near_the_targets(loss):
    X, _, y = policies(loss, 3000)
    model = SMDRegressor(loss).fit(X, y)
    assert y.max() < model.predict_one({**X.iloc[0], "x0": 90.0}) < 3.1 * y.max()
    if loss == "gamma":
        assert model.predict_one({**X.iloc[0], "x0": -90.0}) > y.min() / 3.1


def test_a_negative_target_and_a_missing_exposure_are_bad_rows():
    X, years, y = policies("poisson", 200, exposed=True)
    y[5], years[9] = -1, np.nan
    result = cli("run", saved(X, years=years, y=y), "--loss=poisson", "--exposure=years")
    assert "line 7: the target is -1" in result.stderr
    assert "line 11: the exposure 'years' is missing" in result.stderr
    assert "198 learnt" in result.stdout
    with pytest.raises(DataError, match="numbers above 0"):
        SMDRegressor("gamma").learn_one({"x": 1}, 0)
    assert "no theorem" in cli("bound", "--loss", "poisson", "--rows", 100).stderr


def noisy(rows=12_000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.uniform(0, 1, rows), "z": random.normal(size=rows)}).round(4)
    noise = (
        (0.1 + frame["x"]) * random.standard_t(2, rows) * np.where(np.arange(rows) < rows / 2, 1, 3)
    )
    return frame, (2 * frame["z"] + noise).round(4)


@pytest.mark.parametrize("more", [[], ["--delay", 200]])
def test_intervals_cover_everywhere(more):
    frame, y = noisy()
    found = cli_json("run", saved(frame, y=y), "--interval", 0.8, "--predictions", "p", *more)
    answers = pd.read_csv("p")
    is_within = y.between(answers["lower"], answers["upper"])
    assert answers["prediction"].between(answers["lower"], answers["upper"]).all()
    assert found["metrics"]["coverage"] == is_within.mean() == pytest.approx(0.8, abs=0.02)
    assert is_within.groupby(frame["x"] * 3 // 1).mean()[:3].tolist() == pytest.approx(
        [0.8] * 3, abs=0.05
    )


@pytest.mark.parametrize(
    "options",
    [
        {"interval": 0.9},
        {"loss": "poisson", "exposure": "x", "interval": 0.5},
        {"l1": 0.05, "l2": 0.1},
    ],
)
def test_every_door_gives_one_model(options):
    frame, y = noisy(800)
    y, one, many = y.abs(), SMDRegressor(**options), SMDRegressor(**options)
    for x, target in zip(frame.to_dict("records"), y, strict=True):
        one.learn_one(x, target)
    many.learn_many(frame[:300], y[:300])
    (many := pickle.loads(pickle.dumps(many))).learn_many(frame[300:], y[300:])
    flags = [f"--{key}={value}" for key, value in options.items()]
    cli_json("run", saved(frame, y=y), *flags, "--save", "m.sl")
    x, ask = frame.iloc[0].to_dict(), {"with_interval": "interval" in options}
    assert one.predict_one(x, **ask) == many.predict_one(x, **ask)
    # A model that was only loaded gives a row with no time no level.
    one.save("one.sl")
    assert load("one.sl").predict_one(x, **ask) == load("m.sl").predict_one(x, **ask)
    first = pd.read_csv(pd.io.common.StringIO(cli("predict", "m.sl", "a.csv").stdout)).iloc[0]
    assert first["prediction"] == pytest.approx(one.predict_many(frame)[0])
    saved(frame[::-1], "b.csv", y=y)
    merged = cli_json("run", "a.csv", "b.csv", *flags, "--workers", 2, "--save", "n.sl")
    assert cli_json("evaluate", "n.sl", "a.csv")["metrics"].keys() == merged["metrics"].keys()


@pytest.mark.parametrize("mirror", ["adaptive", "euclidean", "entropy"])
def test_l1_keeps_the_true_weights_and_few_others(mirror):
    random = np.random.default_rng(0)
    Z = random.normal(size=(10_000, 200))
    X, y = Z * 10.0 ** random.uniform(-6, 6, 200), Z[:, :5].sum(axis=1) + random.normal(size=len(Z))
    model = SMDRegressor(mirror=mirror, l1=0.03).fit(X, y)
    weights = np.array([model.weights[column] for column in range(200)])
    assert weights[:5].all()
    assert np.count_nonzero(weights[5:]) < 20
    assert model.predict(X[:50]) == pytest.approx(X[:50] @ weights + model.intercept)


def test_l2_shrinks_as_ridge_does():
    X = np.random.default_rng(0).normal(size=(5000, 3))
    y = X @ [1, 2, 3] + np.random.default_rng(1).normal(size=len(X))
    assert list(SMDRegressor("squared", l2=1.0).fit(X, y).weights.values()) == pytest.approx(
        [0.5, 1, 1.5], abs=0.03
    )


@pytest.mark.parametrize(
    "options", [{"interval": 80}, {"l1": -1}, {"exposure": "x"}, {"l1": 0.1, "step": 0.1}]
)
def test_options_that_make_no_sense_are_refused(options):
    with pytest.raises(UsageError, match=f"--{next(iter(options))}"):
        SMDRegressor(**options)


def test_mostly_zeros_name_a_better_loss():
    X, _, y = policies("tweedie", 1000)
    assert "--loss tweedie" in " ".join(cli("run", saved(X, y=y)).stdout.split())
