"""On a series, neither the door, the batching nor a stop changes what is learnt."""

import functools
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDClassifier, SMDRegressor, load
from support.ordered_rows import as_csv, busy_series, command_answers, taught, with_own_lags
from support.servers import succeed

pytestmark = pytest.mark.usefixtures("in_tmp_path")

LEARNT = 700
LAGS = "lag:y,rows=2"
# kind: the estimator's options
KINDS = {
    "dated": {},
    "shared times": {},
    "numbered": {},
    "dated lags": {"derive": ["auto", LAGS]},
    "bare lags": {"derive": ["auto", LAGS]},
    "own lags": {},
    "entropy": {"mirror": "entropy"},
    "counts": {"loss": "poisson"},
    "interval": {"interval": 0.8},
    "two labels": {"loss": "logistic"},
    "three labels": {"loss": "logistic"},
}


@functools.cache
def rows_of(kind):
    X, y = busy_series(LEARNT + 60)
    if kind == "shared times":
        X["t"] = X["t"].dt.floor("4h")
    elif kind == "numbered":
        X["t"] = np.arange(len(X)) + 1.0
    elif kind == "bare lags":
        X = X.drop(columns="t")
    elif kind == "own lags":
        X, y = with_own_lags(y.cumsum())
        X = X.drop(columns="t")
    elif kind == "counts":
        y = y.round()
    elif kind.endswith("labels"):
        edges = [45] if kind == "two labels" else [42, 49]
        y = np.array(["low", "mid", "top"])[np.searchsorted(edges, y)]
    return X[:LEARNT], y[:LEARNT], X[LEARNT:]


def new(kind):
    return (SMDClassifier if kind.endswith("labels") else SMDRegressor)(**KINDS[kind])


def flags(kind):
    options = ["--target", "y", "--no-shuffle"]
    for name, values in KINDS[kind].items():
        for value in values if isinstance(values, list) else [values]:
            options += [f"--{name}", value]
    return options


def answers(model, later):
    """Give the answers to the stream's next row, and to a batch of later rows."""
    first = later.iloc[0].to_dict()
    if isinstance(model, SMDClassifier):
        one = [chance for _, chance in sorted(model.predict_proba_one(first).items())]
        return [*one, *model.predict_proba_many(later).sort_index(axis=1).to_numpy().ravel()]
    one = model.predict_one(first, with_interval=True) if model.interval else None
    bounds = [one.lower, one.upper] if one else []
    return [*bounds, model.predict_one(first), *model.predict_many(later)]


@functools.cache
def unbroken(kind):
    X, y, later = rows_of(kind)
    model = taught(new(kind), X, y)
    assert model.time_parts, "the series must wake the level or the time stage"
    return answers(model, later)


@pytest.mark.parametrize("kind", KINDS)
def test_single_rows_with_questions_between_them_teach_what_one_batch_does(kind):
    (X, y, later), model = rows_of(kind), new(kind)
    far = later.iloc[-1].to_dict()
    for at, (x, target) in enumerate(zip(X.to_dict("records"), y.tolist(), strict=True)):
        if at % 3 == 2:
            model.predict_one(x if at % 2 else far)
        model.learn_one(x, target)
    assert answers(model, later) == unbroken(kind)


@pytest.mark.parametrize("stop", ["file", "pickle"])
@pytest.mark.parametrize("kind", KINDS)
def test_uneven_batches_and_stops_between_them_change_no_bit(kind, stop):
    (X, y, later), model = rows_of(kind), new(kind)
    for start, end in itertools.pairwise([0, 1, 32, 129, 400, 401, 650, LEARNT]):
        if start and stop == "file":
            model.save("m.sl")
            model = load("m.sl")
        elif stop == "pickle":
            model = pickle.loads(pickle.dumps(model))
        model.learn_many(X[start:end], y[start:end])
    assert answers(model, later) == unbroken(kind)


@pytest.mark.parametrize("kind", KINDS)
def test_the_command_learns_what_python_does_and_resumes_exactly(kind):
    X, y, later = rows_of(kind)
    succeed("run", as_csv("all.csv", X, y), *flags(kind), "--save", "whole.sl")
    succeed("run", as_csv("a.csv", X[:450], y[:450]), *flags(kind), "--save", "m.sl")
    succeed("run", as_csv("b.csv", X[450:], y[450:]), "--resume", "m.sl", "--save", "m.sl")
    taught(new(kind), X, y).save("python.sl")
    expected = command_answers("whole.sl", later)
    assert command_answers("m.sl", later).equals(expected)
    found = command_answers("python.sl", later)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9, check_like=True)


def events(X, y):
    """Give each row, and up to 30 rows later its target, joined by an id."""
    ids, places = [f"r{at}" for at in range(len(X))], np.arange(len(X))
    waits = np.random.default_rng(0).uniform(0.1, 30, len(X))
    rows = X.assign(id=ids, place=places)
    targets = pd.DataFrame({"id": ids, "y": y, "place": places + waits})
    return pd.concat([rows, targets]).sort_values("place").drop(columns="place")


@pytest.mark.parametrize(
    ("kind", "late"),
    [
        ("dated", "--time t --delay 12h"),
        ("interval", "--delay 12"),
        ("numbered", "--delay 12"),
        ("dated lags", "--delay 12"),
        ("three labels", "--delay 12"),
        ("dated", "--id id"),
        ("numbered", "--id id"),
        ("three labels", "--id id"),
    ],
)
def test_a_run_with_late_targets_resumes_exactly(kind, late):
    X, y, later = rows_of(kind)
    stream = events(X, y) if "--id" in late else X.assign(y=y)
    options, cut = [*flags(kind), *late.split()], len(stream) * 2 // 3
    succeed("run", as_csv("all.csv", stream), *options, "--save", "whole.sl", "--predictions", "p0")
    succeed("run", as_csv("a.csv", stream[:cut]), *options, "--save", "m.sl", "--predictions", "p")
    again = ["--resume", "m.sl", "--save", "m.sl", "--predictions", "p"]
    succeed("run", as_csv("b.csv", stream[cut:]), *again)
    pd.testing.assert_frame_equal(pd.read_csv("p"), pd.read_csv("p0"), check_exact=True)
    assert command_answers("m.sl", later).equals(command_answers("whole.sl", later))
