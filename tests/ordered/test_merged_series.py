"""Models of parts of a dated series merge into about the model of the whole."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamlearn import SMDRegressor, learn_shards, load
from support.ordered_rows import as_csv, daily_wave, dated, mae, persistent, taught
from support.servers import succeed

pytestmark = pytest.mark.usefixtures("in_tmp_path")

LEARNT, ROWS = 6000, 6700


def series(kind):
    """Give the rows, their targets and the truth, which leaves out errors of size 1 or more."""
    X, random = dated(ROWS)
    truth = 100 + 2 * X["x"].to_numpy() + 8 * daily_wave(X)
    if kind == "trend":
        truth += np.arange(ROWS) / 200
    errors = persistent(random, ROWS) if kind == "errors persist" else random.normal(size=ROWS)
    return X, truth + errors, truth


def merged(X, y, parts):
    for number, rows in enumerate(parts):
        taught(SMDRegressor(), X.iloc[rows], y[rows]).save(f"{number}.sl")
    succeed("merge", *(f"{number}.sl" for number in range(len(parts))), "--save", "m.sl")
    return load("m.sl")


def stretches(X, y):
    return merged(X, y, np.split(np.arange(LEARNT), 3))


def alternate_rows(X, y):
    return merged(X, y, [np.arange(first, LEARNT, 5) for first in range(5)])


def shards(X, y):
    files = [as_csv(f"{at}.csv", X[at : at + 2000], y[at : at + 2000]) for at in (0, 2000, 4000)]
    with ThreadPoolExecutor(1) as executor:
        return learn_shards(SMDRegressor(), files, executor=executor, workers=3)


@pytest.mark.parametrize(
    ("kind", "split"),
    [
        ("cycle", stretches),
        ("cycle", alternate_rows),
        ("trend", stretches),
        ("trend", shards),
        ("errors persist", shards),
    ],
)
def test_later_rows_are_answered_about_as_well_as_by_one_pass(kind, split):
    X, y, _ = series(kind)
    whole = taught(SMDRegressor(), X[:LEARNT], y[:LEARNT])
    found, best = (mae(m.predict_many(X[LEARNT:]), y[LEARNT:]) for m in (split(X, y), whole))
    assert found < 1.15 * best


def test_the_order_of_the_files_does_not_matter():
    X, y, _ = series("trend")
    parts = np.split(np.arange(LEARNT), 3)
    forward, backward = (merged(X, y, p).predict_many(X[LEARNT:]) for p in (parts, parts[::-1]))
    assert backward.to_numpy() == pytest.approx(forward.to_numpy(), abs=0.5)


def test_a_merged_model_goes_on_learning_the_series():
    X, y, truth = series("trend")
    model = taught(stretches(X, y), X[LEARNT:6400], y[LEARNT:6400])
    assert mae(model.predict_many(X[6400:]), truth[6400:]) < 1.5
