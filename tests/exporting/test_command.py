"""`streamlearn export`: rare levels, its options, and what it refuses."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn import Deriver, Loss, SMDClassifier, SMDRegressor, UsageError, load
from support import cli
from support.exports import assert_alike, assert_exports, in_duckdb, in_onnx, in_sqlite

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def clicks():
    """A log in which most users are rare, and a model of it in m.sl."""
    random = np.random.default_rng(0)
    users = random.zipf(1.3, 1500) % 500
    rows = pd.DataFrame({"user": [f"u{n}@x.org" for n in users], "bid": random.random(1500)})
    rows.loc[::50, "user"] = "long" * 200
    rows["clicked"] = np.where(random.random(1500) < 0.2 + 0.5 * (users % 2), "yes", "no")
    rows.to_csv("log.csv", index=False)
    assert cli("run", "log.csv", "--loss", "logistic", "--save", "m.sl").exit_code == 0
    return rows


def refusal(*arguments):
    result = cli("export", *arguments)
    assert result.exit_code == 2
    assert not result.stdout
    return " ".join(result.stderr.split())


def test_data_names_the_rare_levels(clicks):
    assert "rare values of 'user' only by a hash" in refusal("m.sl", "--to", "sql")
    expected = pd.read_csv(io.StringIO(cli("predict", "m.sl", "log.csv", "--keep", "user").stdout))
    options = "m.sl", "log.csv", "--to", "sql", "--keep", "user"
    assert_alike(in_sqlite(cli("export", *options).stdout, clicks), expected)
    # The rows with no level to join must keep their places.
    query, rows = cli("export", *options, "--dialect", "duckdb").stdout, clicks.copy()
    rows.loc[::3, "user"] = "new"
    assert in_duckdb(query, rows)["user"].tolist() == rows["user"].tolist()
    assert cli("export", "m.sl", "log.csv", "--to", "onnx", "--output", "m.onnx").exit_code == 0
    assert_alike(in_onnx(Path("m.onnx").read_bytes(), clicks), expected.drop(columns="user"))
    clicks[:100].to_csv("few.csv", index=False)
    assert "DATA does not hold them" in refusal("m.sl", "few.csv", "--to", "sql")


def test_rare_levels_are_dropped_only_on_request_and_never_named(clicks):
    counts = clicks["user"].map(clicks["user"].value_counts())
    result = cli("export", "m.sl", "--to", "sql", "--drop-rare")
    rare = clicks["user"][(counts < 5) | (clicks["user"].str.len() > 500)]
    assert f"leaves out {rare.nunique()} rare values of 'user'" in result.stderr
    assert not any(f"'{user}'" in result.stdout for user in rare)
    unseen = clicks.assign(user=clicks["user"].mask(clicks["user"].isin(rare), "new"))
    expected = load("m.sl").predict_proba_many(unseen)["yes"]
    np.testing.assert_allclose(in_sqlite(result.stdout, clicks)["probability"], expected)
    # A model in memory has the names, and still does not give them away.
    model = SMDRegressor(interval=0.8)
    model.learn_many(clicks[["user"]], clicks["bid"])
    with pytest.raises(UsageError, match="rare values of 'user'"):
        model.export("onnx")
    assert_exports(model, clicks[["user"]], data=clicks)


def test_wrong_options(clicks, monkeypatch):
    sql = "m.sl", "--to", "sql", "--drop-rare"
    assert "Did you mean 'duckdb'" in refusal(*sql, "--dialect", "duck")
    assert "are for --to sql" in refusal("m.sl", "--to", "onnx", "--table", "t")
    assert "two columns" in refusal(*sql, "--keep", "probability")
    for precious in ("m.sl", "log.csv"):
        assert "would overwrite" in refusal(*sql, "--output", precious)
    for to in ("sql", "onnx", "sql"):
        assert cli("export", "m.sl", "log.csv", "--to", to, "--output", "out").exit_code == 0
    with pytest.raises(Exception, match=r"no such column: s\.user"):
        in_sqlite(Path("out").read_text(), clicks[["bid"]])
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    assert "pip install sqlglot" in refusal(*sql)


def _days(table, state):
    is_late = (table["t"] % 86_400 >= 43_200) & ~(table["x"] > 0)
    return {"t.late": np.where(is_late, "yes", "no")}


PROBIT = Loss(
    value=lambda y, p: max(0.0, 1 - y * p),
    gradient=lambda y, p: -y if y * p < 1 else 0.0,
    probability=lambda p: min(max(0.5 + p / 2, 0.0), 1.0),
    task="binary",
)


@pytest.mark.parametrize(
    ("model", "columns", "named"),
    [
        (SMDRegressor(derive="lag:x"), ["x"], "'x.*' from earlier rows"),
        (SMDRegressor(), ["note"], "the words or tags of 'note'"),
        (SMDRegressor(derive=Deriver(derive=_days)), ["t", "x"], "'t.late' from a feature plugin"),
        (SMDRegressor(series="shop", time="t"), ["t", "shop"], "each series of 'shop'"),
        (SMDClassifier(loss=PROBIT), ["x"], "the loss's own `probability`"),
        (SMDRegressor(), ["x", "X"], "the columns 'X' and 'x' are one"),
        (SMDRegressor(), ["a\0b"], r"cannot hold the text 'a\\x00b'"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(model, columns, named):
    random, at = np.random.default_rng(1), np.arange(200)
    words = random.choice(list("abcdefgh"), (200, 12))
    X = pd.DataFrame({name: random.normal(size=200) for name in ("x", "X", "a\0b")})
    X["t"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(at // 2, "h")
    X["shop"], X["note"] = np.where(at % 2, "a", "b"), list(map(" ".join, words))
    model.learn_many(X[columns], (at % 3 > 0) * 1)
    with pytest.raises(UsageError, match=named):
        model.export("sql")
