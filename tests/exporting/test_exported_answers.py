"""SQLite, DuckDB and onnxruntime give the answers that `predict` gives for the saved model."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlglot

from streamlearn import BatchRegressor, DataWarning, SMDClassifier, SMDRegressor, load
from streamlearn.model.effects.effects import effects_of
from support import cli
from support.exports import assert_alike, assert_exports, in_sqlite, predicted

MODELS = Path(__file__).parents[1] / "models"
A, B, TOWN, FAR = 'a"; DROP TABLE data; --', "sélect\\", "from", "v1"
TOWNS = ["O'slo", "Ber\\gen\\", "Tromsø", "new york", "none", "007", "ab", "AB", '"?%\n:x']
RESPELT = [" o'SLO ", "TROMSØ", "New   York", "None", "NONE", "NA", "7", "Ab", " AB", "", None, "x"]


def random_rows(rows, seed):
    """Curves, pairs, gaps, far values on one side, and two categories."""
    random = np.random.default_rng(seed)
    a, b, far = random.normal(size=(3, rows))
    town, shop = random.integers(len(TOWNS), size=rows), random.integers(40, size=rows)
    far[::40] += 300
    y = 5 + np.sin(2 * a) + a * b + (town < 3) * b + far / 100 + np.sin(town) + np.sin(shop)
    b[::9] = np.nan
    columns = {A: a, B: b, FAR: far, TOWN: np.array(TOWNS)[town], "shop": [f"s{n}" for n in shop]}
    return pd.DataFrame(columns | {"years": 1 + a % 1}), y + random.normal(0, 0.3, rows)


def awkward(X):
    """The rows twice over, and then with gaps, other spellings and values beyond every limit."""
    odd, random = X.copy(), np.random.default_rng(1)
    for name in X.select_dtypes("number"):
        factors = random.choice([1, 1, 1, np.nan, 0, 9, -9, 80, -80, 1e6, -1e6, np.inf], len(X))
        odd[name] = X[name] * factors
    if TOWN in X:
        odd[TOWN], odd["shop"] = random.choice(RESPELT, len(X)), X["shop"].str[:2]
    return pd.concat([X, X, odd], ignore_index=True)


def labels(count):
    names = np.array(["it's", "No", "no\\", "é\n1"])
    return lambda y: names[np.digitize(y, np.quantile(y, np.arange(1, count) / count))]


def saved(estimator, X, y, tmp_path):
    estimator.learn_many(X, y)
    estimator.save(tmp_path / "m.sl")
    return load(tmp_path / "m.sl")


def run(folder, *options):
    result = cli("run", str(folder / "rows.csv"), "--save", str(folder / "m.sl"), *options)
    assert result.exit_code == 0, result.stderr
    return load(folder / "m.sl")


HEADS = {
    "number": (SMDRegressor, {}, np.asarray),
    "floor": (SMDRegressor, {}, np.abs),
    "fixed step": (SMDRegressor, {"mirror": "euclidean", "step": 1e-4}, np.asarray),
    "interval": (SMDRegressor, {"interval": 0.8}, np.asarray),
    "centred": (SMDRegressor, {"loss": "pinball:0.9", "interval": 0.5}, np.asarray),
    "exposure": (SMDRegressor, {"loss": "poisson", "exposure": "years", "interval": 0.9}, np.abs),
    "two labels": (SMDClassifier, {}, labels(2)),
    "no probability": (SMDClassifier, {"loss": "hinge"}, labels(3)),
    "four labels": (SMDClassifier, {}, labels(4)),
}


@pytest.mark.parametrize("head", HEADS)
def test_every_head_with_awkward_names_and_values(head, tmp_path):
    (kind, options, target), (X, y) = HEADS[head], random_rows(3000, list(HEADS).index(head))
    model = saved(kind(**options), X, target(y), tmp_path)
    assert_exports(model, awkward(random_rows(150, 99)[0]))
    if head == "number":
        (margin,) = effects_of(model._model).margins
        assert margin.gaps.any()
        assert margin.tails.weights.any()
        assert {f"{A} x {B}", f"{B} x {TOWN}"} <= {table.name for table in margin.tables}


def test_other_dialects_parse_back_with_the_same_text(tmp_path):
    X, y = random_rows(800, 0)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index * 7919 % 800, "D")
    model = saved(SMDClassifier(), X, labels(3)(y), tmp_path)
    for dialect in ["postgres", "mysql", "bigquery", "snowflake", "spark", "trino"]:
        query = sqlglot.parse_one(model.export("sql", dialect=dialect, table="a.b c"), dialect)
        texts = {own.name for own in query.find_all(sqlglot.exp.Literal) if own.is_string}
        assert {"o'slo", "ber\\gen\\", "it's", "no\\"} <= texts
        assert {A, B, TOWN} <= {own.name for own in query.find_all(sqlglot.exp.Column)}
        assert ("a", "b c") in {(own.db, own.name) for own in query.find_all(sqlglot.exp.Table)}


def series(clock, rows=3000):
    random, at = np.random.default_rng(3), np.arange(rows)
    times = {
        "hours": pd.date_range("2023-01-02", periods=rows, freq="h", tz="Asia/Kolkata"),
        "days": pd.date_range("1967-01-01", periods=rows),
        "counter": at * 1.0,
    }[clock]
    x, wave = random.normal(size=rows), np.sin(at * np.pi / 12) + (at % 7 == 0) + np.sin(at / 58)
    X = pd.DataFrame({"t": times, "x": x, "wear": np.sqrt(at)})
    return X, 9 + at / 500 + 2 * wave + np.abs(x) + random.normal(0, 0.3, rows)


@pytest.mark.parametrize(
    ("clock", "head"), [("hours", "interval"), ("days", "two labels"), ("counter", "number")]
)
def test_the_trend_and_the_seasons(clock, head, tmp_path):
    (kind, options, target), (X, y) = HEADS[head], series(clock)
    model = saved(kind(**options), X[500:2500], target(y)[500:2500], tmp_path)
    assert effects_of(model._model).margins[0].timing
    if clock != "counter":
        with pytest.warns(DataWarning, match="time in 't', `predict` adds"):
            model.export("sql")
        # The warning names the only difference.
        for learner in model._model.head.learners():
            learner.loop.parts["level"]["is_awake"] = learner.loop.parts["series"]["is_wanted"] = 0
    X = awkward(X[3::7])
    assert_exports(model, X.assign(t=X["t"].where(X.index % 11 > 0)))


def test_the_calendar_of_shuffled_times_in_a_zone(tmp_path):
    random = np.random.default_rng(5)
    times = pd.to_datetime(random.integers(-2e9, 4e9, 3000), unit="s", utc=True)
    X = pd.DataFrame({"at": times.tz_convert("-09:30")})
    local = X["at"].dt
    y = local.month + (local.day_of_week > 4) * local.hour + random.normal(size=len(X))
    model = saved(SMDRegressor(), X, y, tmp_path)
    assert {"at.hour=05", "at.weekday=Sun", "at.month=Feb"} <= set(model.weights)
    assert_exports(model, X)
    assert_exports(model, pd.DataFrame({"at": times}))


def test_a_table_of_text_with_spellings_and_codes_for_gaps(tmp_path):
    random = np.random.default_rng(6)
    X = pd.DataFrame(
        {
            "x": random.choice(["1.5", "-2", " 3", "1e1", "-999", "-999.0", "?", ""], 500),
            "kind": random.choice(["NA", "unknown", "Unknown", "b"], 500),
            "is": random.choice(["true", "FALSE"], 500),
            "y": random.normal(size=500),
        }
    )
    X.to_csv(tmp_path / "rows.csv", index=False)
    model = run(tmp_path, "--missing", "-999", "--missing", "?", "--missing", "unknown")
    assert_exports(model, X.drop(columns="y"), ["sqlite", "duckdb"])


def test_codes_that_a_database_holds_as_numbers(tmp_path):
    random = np.random.default_rng(7)
    X = pd.DataFrame({"zip": random.choice([-1, 0, 7, 1234], 500), "y": random.normal(size=500)})
    X.to_csv(tmp_path / "rows.csv", index=False)
    model = run(tmp_path, "--categorical", "zip")
    assert_exports(model, X[["zip"]])
    assert_exports(model, pd.DataFrame({"zip": [-1.0, 7.0, np.nan, 0.0, 5.0]}))


def test_whole_numbers_that_are_ids_too(tmp_path):
    random = np.random.default_rng(10)
    shop, x = random.zipf(1.2, 5000) % 400, random.normal(size=5000)
    X, y = pd.DataFrame({"id": shop * 1000 - 5000, "x": x}), 3 * np.sin(shop**2) + x * (shop % 2)
    model = saved(SMDRegressor(interval=0.8), X, y + random.normal(size=5000), tmp_path)
    assert model._learner.space.ids == ["id"]
    assert_exports(model, X[:200], ["sqlite", "duckdb"], data=X)
    assert_exports(
        model, awkward(X[:200] + np.tile([[0], [0.5]], (100, 2))), data=X.to_dict("records")
    )


def test_counts_that_most_rows_lack():
    random, model = np.random.default_rng(8), SMDRegressor()
    rows = [{f"n{random.integers(6)}": float(random.integers(1, 4))} for _ in range(400)]
    model.learn_many(rows, [sum(row.values()) + ("n1" in row) for row in rows])
    assert not model._learner.space.columns
    assert_exports(model, awkward(pd.DataFrame(rows)))


def test_a_wide_model_is_within_the_limits_of_sqlite():
    random, model = np.random.default_rng(9), SMDRegressor(derive="none")
    numbers = {f"x{at}": random.normal(size=400) for at in range(1100)}
    texts = {f"c{at}": [f"l{(n + at) % 33}" for n in range(400)] for at in range(70)}
    model.learn_many(X := pd.DataFrame(numbers | texts), X["x0"])
    assert_alike(in_sqlite(model.export("sql"), X[:20]), predicted(model, X[:20]))


def test_a_batch_fit(tmp_path):
    BatchRegressor("lad").fit(*random_rows(600, 0)).save(tmp_path / "m.sl")
    assert_exports(load(tmp_path / "m.sl"), awkward(random_rows(100, 1)[0]))


@pytest.mark.filterwarnings("ignore::streamlearn.DataWarning")
@pytest.mark.parametrize("name", ["v1-auto", "v1-fixed", "v2-auto"])
def test_models_of_earlier_formats(name):
    X = pd.read_csv(MODELS / "shops.csv")
    assert_exports(load(MODELS / f"{name}.sl"), awkward(X[:100]), data=X)


def test_the_codes_that_format_1_took_for_gaps():
    rows, cases = pickle.loads((MODELS / "v1-far.pickle").read_bytes())
    model, _ = cases[-1]
    assert np.isfinite(effects_of(model._model).margins[0].codes).any()
    assert_exports(model, pd.DataFrame(rows))
