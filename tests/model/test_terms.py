"""Shapes and pairs."""

import pickle

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDClassifier, SMDRegressor
from support import cli, cli_json, linear_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")
NOISE = 0.3 * (2 / np.pi) ** 0.5


def curved(rows=12_000, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-2, 2, (rows, 4)).round(3), columns=list("abcd"))
    frame["town"], frame["store"] = (
        random.choice(list("uvw"), rows),
        random.choice([1043, 2210, 3377], rows),
    )
    y = np.sin(2 * frame["a"]) + frame["b"] * (frame["town"] == "u") + (frame["store"] == 2210)
    frame.loc[random.random(rows) < 0.05, "d"] = np.nan
    return frame, y + random.normal(0, 0.3, rows)


def error(model, frame, y):
    return abs(model.predict(frame) - y).mean()


@pytest.mark.parametrize(
    "options", [{}, {"loss": "squared"}, {"mirror": "entropy"}, {"loss": "huber"}]
)
def test_curves_pairs_and_codes_are_learnt(options):
    model = SMDRegressor(**options).fit(*curved())
    assert error(model, *curved(2000, 1)) < 1.12 * NOISE
    assert {term["name"] for term in model.terms[:5]} >= {"a", "b x town", "store"}


def test_a_shape_is_its_columns_whole_effect():
    model = SMDRegressor().fit(*curved())
    [shape] = (term for term in model.terms if term["name"] == "a")
    knots = np.array(shape["points"][0][:-1])
    whole = np.array(shape["values"][:-1]) + model.weights["a"] * knots
    assert whole - whole.mean() == pytest.approx(
        np.sin(2 * knots) - np.sin(2 * knots).mean(), abs=0.25
    )


def test_the_parts_add_up():
    def shares(points, value):
        if points[-1] is not None:
            return np.eye(len(points))[points.index(value) if value in points else 0]
        units = np.eye(len(points))
        return (
            units[-1]
            if value != value
            else np.array([np.interp(value, points[:-1], u[:-1]) for u in units])
        )

    frame, y = curved(4000)
    model = SMDRegressor().fit(frame, y)
    for x in frame.dropna()[:20].to_dict("records"):
        total = model.intercept + model.weights[f"town={x['town']}"]
        total += sum(model.weights[name] * x[name] for name in x if name != "town")
        row = {**x, "<linear>": total}
        for term in model.terms:
            values = np.array(term["values"])
            for name, points in zip(term["columns"], term["points"], strict=True):
                values = shares(points, row[name]) @ values
            total += values
        assert model.predict_one(x) == pytest.approx(total)
        table = model.debug_one(x, decimals=9)
        assert "Nonlinear part of a" in table
        assert "clipped" not in table


@pytest.mark.parametrize("kind", [SMDRegressor, SMDClassifier])
def test_batching_and_saving_change_nothing(kind):
    frame, y = curved(3000)
    y, w = y if kind is SMDRegressor else y > 0.3, np.random.default_rng(0).integers(0, 4, len(y))
    one, many = kind(), kind()
    for x, target, weight in zip(frame.to_dict("records"), y, w.tolist(), strict=True):
        one.learn_one(x, target, weight)
    for rows in np.split(np.arange(3000), [7, 33, 48, 500, 501, 2100]):
        many.learn_many(frame.iloc[rows], y.iloc[rows], w[rows])
        many = pickle.loads(pickle.dumps(many))
    assert one.terms == many.terms != []


@pytest.mark.parametrize(("rows", "features"), [(300, 5), (3000, 30), (20_000, 10)])
def test_linear_data_loses_nothing(rows, features):
    X, y = linear_rows(rows, features)
    np.savetxt("a.csv", np.column_stack([X, y]), delimiter=",")
    with_terms, plain = (
        cli_json("run", "a.csv", "--derive", d)["metrics"]["mae"] for d in ("auto", "none")
    )
    assert with_terms < 1.005 * plain


def test_useless_terms_give_up_their_places():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (150_000, 22))
    early, late = np.cos(2 * X[:, :18]).sum(axis=1), 3 * abs(X[:, 20]) + X[:, 19] * X[:, 21]
    y = np.where(np.arange(len(X)) < 30_000, early, late) + random.normal(0, 0.3, len(X))
    assert error(SMDRegressor().fit(X, y), X[-2000:], y[-2000:]) < 1.3 * NOISE


def test_shards_and_merged_files_keep_their_terms():
    for seed in range(3):
        frame, y = curved(6000, seed)
        frame.assign(y=y).to_csv(f"{seed}.csv", index=False)
        cli_json("run", f"{seed}.csv", "--save", f"{seed}.sl")
    cli_json("run", "0.csv", "1.csv", "--workers", 2, "--save", "shards.sl")
    cli_json("merge", "0.sl", "1.sl", "--save", "merged.sl")
    for name in ("shards.sl", "merged.sl"):
        assert cli_json("evaluate", name, "2.csv")["metrics"]["mae"] < 1.2 * NOISE
        assert (
            cli_json("run", "2.csv", "--resume", name)["this_run"]["metrics"]["mae"] < 1.2 * NOISE
        )
    assert "b x town" in cli("inspect", "merged.sl").stdout


@pytest.mark.parametrize(
    "options", [{"derive": "none"}, {"step": 0.01}, {"mirror": "euclidean:radius=9"}]
)
def test_what_the_theorems_cover_stays_linear(options):
    assert SMDRegressor(**options).fit(*curved(1000)).terms == []
    assert cli_json("run", "--source", "iid:features=3", "--loss", "logistic")["terms"] == []
