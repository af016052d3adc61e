"""Chances stay true when labels are new, late, sorted or repeated, and odd targets are learnt."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from streamlearn import SMDClassifier, SMDRegressor
from support.ordered_rows import as_csv, command_answers, dated, log_loss, taught
from support.servers import succeed

pytestmark = pytest.mark.usefixtures("in_tmp_path")

LOGISTIC = ["--target", "y", "--loss", "logistic"]


def clusters(labels):
    """Give each label's rows a column of their own in which they stand out."""
    noise = np.random.default_rng(0).normal(size=(len(labels), 5))
    return pd.DataFrame(3 * np.eye(5)[labels] + noise, columns=list("vwxyz"))


@pytest.mark.parametrize("known", [2, 3])
def test_a_label_seen_once_is_rare(known):
    labels = np.random.default_rng(1).integers(known, size=2500)
    X = clusters(labels)
    labels[1999] = 4
    chances = taught(SMDClassifier(), X[:2000], labels[:2000]).predict_proba_many(X[2000:])
    assert 0 < chances[4].mean() < 0.01


def test_a_batch_of_only_new_labels_leaves_the_old_ones():
    random = np.random.default_rng(1)
    labels = np.r_[random.integers(3, size=2000), random.integers(3, 5, 300), np.arange(1000) % 5]
    X = clusters(labels)
    model = taught(SMDClassifier(), X[:2000], labels[:2000])
    model.learn_many(X[2000:2300], labels[2000:2300])
    is_right = model.predict_many(X[2300:]) == labels[2300:]
    assert is_right.groupby(labels[2300:]).mean().min() > 0.75


def clicks():
    X, random = dated(7000, "min")
    truth = expit(X["x"].to_numpy() - 2)
    return X, 1 * (random.random(7000) < truth), truth


@pytest.mark.parametrize("columns", [["t", "x"], ["x"]], ids=["dated", "undated"])
@pytest.mark.parametrize("delay", [50, 500])
def test_delayed_labels_leave_the_chances_calibrated(delay, columns):
    X, y, truth = clicks()
    data = as_csv("a.csv", X[columns], y)
    succeed("run", data, *LOGISTIC, "--delay", delay, "--predictions", "p.csv")
    chances = pd.read_csv("p.csv")["probability"][3000:]
    assert chances.mean() == pytest.approx(truth.mean(), rel=0.1)
    assert log_loss(chances, y[3000:]) < 1.03 * log_loss(truth[3000:], y[3000:])


@pytest.mark.parametrize("clicks_first", [False, True])
@pytest.mark.parametrize(("batch", "columns"), [(400, ["t", "x"]), (1000, ["x"])], ids=str)
def test_labels_in_sorted_batches_do_not_wreck_the_saved_chances(batch, clicks_first, columns):
    (X, y, truth), events = clicks(), []
    for start in range(0, 6000, batch):
        rows, ids = slice(start, start + batch), [f"r{start + at}" for at in range(batch)]
        labels = pd.DataFrame({"id": ids, "y": pd.array(y[rows], "Int64")})
        events.append(X[columns][rows].assign(id=ids))
        events.append(labels.sort_values("y", ascending=not clicks_first, kind="stable"))
    succeed("run", as_csv("a.csv", pd.concat(events)), *LOGISTIC, "--id", "id", "--save", "m.sl")
    chances = command_answers("m.sl", X[columns][6000:])["probability"]
    assert chances.mean() == pytest.approx(truth.mean(), rel=0.6)
    assert log_loss(chances, y[6000:]) < 1.15 * log_loss(truth[6000:], y[6000:])


@pytest.mark.parametrize("loss", ["abs", "squared"])
@pytest.mark.parametrize("share", [0.02, 0.1])
def test_refunds_of_one_amount_are_learnt(share, loss):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"kind": np.where(random.random(4000) < share, "refund", "sale")})
    y = np.where(X["kind"] == "refund", -50, 20 + random.normal(size=4000))
    asked = pd.DataFrame({"kind": ["refund", "sale"]})
    answers = taught(SMDRegressor(loss), X, y).predict_many(asked)
    assert answers.tolist() == pytest.approx([-50, 20], abs=2)


def test_ten_passes_over_few_rows_do_no_worse_than_one():
    losses = {1: [], 10: []}
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.normal(size=(2150, 4)), columns=list("abcd"))
        y = 1 * (random.random(2150) < expit(X @ [3, -2, 1, 0]))
        data = as_csv("a.csv", X[:150], y[:150])
        for passes, found in losses.items():
            succeed("run", data, *LOGISTIC, "--shuffle", "--passes", passes, "--save", "m.sl")
            found.append(log_loss(command_answers("m.sl", X[150:])["probability"], y[150:]))
    assert np.mean(losses[10]) < 1.01 * np.mean(losses[1])


@pytest.mark.parametrize("batch", [20, 200, 1000])
def test_a_new_label_that_no_feature_tells_apart_stays_near_its_share(batch):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 4))
    labels = (1.5 * X[:, :3] + random.gumbel(size=(6000, 3))).argmax(axis=1)
    labels[3000 : 3000 + batch] = 3
    model = taught(SMDClassifier(), pd.DataFrame(X[: 3000 + batch]), labels[: 3000 + batch])
    chances = model.predict_proba_many(pd.DataFrame(X[4000:]))
    assert chances[3].mean() < 0.1 + 2 * batch / (3000 + batch)
