"""The scores of `run` and `evaluate`, against scikit-learn's and pandas'."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from streamlearn import evaluate, load
from support import cli, cli_json, linear_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def saved(X, y, name="a.csv", **more):
    pd.DataFrame(X).add_prefix("x").assign(**more, y=y).to_csv(name, index=False)
    return name


def run(*options):
    return cli_json("run", *options, "--predictions", "p"), pd.read_csv("p")


@pytest.mark.parametrize(("signal", "level"), [(2.0, 0.0), (0.1, -3.0)])
def test_auc_is_scikit_learns(signal, level):
    X, _ = linear_rows(20_000, 2)
    y = 1 * (np.random.default_rng(1).logistic(size=len(X)) < level + signal * X[:, 0])
    found, answers = run(saved(X, y), "--loss", "logistic")
    assert found["metrics"]["auc"] == pytest.approx(
        metrics.roc_auc_score(y, answers["probability"]), abs=1e-3
    )


@pytest.mark.parametrize(("signal", "level"), [(2.0, 0.0), (1.5, -7.3), (0.1, -6.2)])
def test_average_precision_is_scikit_learns(signal, level):
    """At the lower levels, about 0.2% of the rows are positive."""
    X, _ = linear_rows(60_000, 2)
    y = 1 * (np.random.default_rng(1).logistic(size=len(X)) < level + signal * X[:, 0])
    found, answers = run(saved(X, y), "--loss", "logistic", "--positive", 1, "--report", "r.html")
    expected = metrics.average_precision_score(y, answers["probability"])
    assert found["metrics"]["average_precision"] == pytest.approx(expected, rel=0.01)
    assert found["baseline"]["average_precision"] == pytest.approx(y.mean())
    assert "Precision and recall" in Path("r.html").read_text()


def test_average_precision_covers_resumed_and_merged_rows():
    X, y = linear_rows(3000, 2)
    y, chances = 1 * (y > 1.5), []
    for name, rows in {"a": slice(1000), "b": slice(1000, 2000)}.items():
        _, answers = run(saved(X[rows], y[rows]), "--positive", 1, "--save", f"{name}.sl")
        chances += list(answers["probability"])
    cli_json("merge", "a.sl", "b.sl", "--save", "m.sl")
    found, answers = run(saved(X[2000:], y[2000:], "c.csv"), "--resume", "m.sl")
    chances += list(answers["probability"])
    for scores, first in (found, 0), (found["this_run"], 2000):
        expected = metrics.average_precision_score(y[first:], chances[first:])
        assert scores["metrics"]["average_precision"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("options", [[], ["--shuffle"], ["--delay", 20]])
def test_a_mistyped_label_takes_no_column_and_no_score_from_a_saved_model(options):
    X, y = linear_rows(900, 2)
    y = np.where(y > 0.5, "yes", "no")
    run(saved(X[:500], y[:500]), "--save", "m.sl", *options)
    y[600] = "yse"
    later = saved(X[500:], y[500:], "b.csv")
    found, answers = run(later, "--resume", "m.sl", "--save", "m.sl")
    assert answers["probability"].tolist() == answers["probability=yes"].tolist()
    assert answers.filter(like="=").sum(axis=1).tolist() == pytest.approx([1] * 900)
    assert found["metrics"]["auc"] == pytest.approx(
        metrics.roc_auc_score(y == "yes", answers["probability"]), abs=1e-3
    )
    assert cli("predict", "m.sl", later).stdout.startswith("prediction,probability,probability=")
    assert cli_json("evaluate", "m.sl", later)["metrics"]["average_precision"] > 0.9


def test_a_quantile_is_scored_by_its_own_loss_and_coverage():
    X, y = linear_rows(5000, 2)
    found, answers = run(saved(X, y), "--loss", "pinball:0.9")
    assert found["metrics"]["loss"] == pytest.approx(
        metrics.mean_pinball_loss(y, answers, alpha=0.9)
    )
    assert found["metrics"]["coverage"] == pytest.approx(np.mean(y <= answers["prediction"]))
    assert found["baseline"]["coverage"] == pytest.approx(0.9, abs=0.02)
    assert "coverage" in cli("run", "a.csv", "--loss", "pinball:0.9").stdout


def test_the_verdict_counts_sample_weights():
    X, _ = linear_rows(30_000, 2)
    y = 1 * (np.random.default_rng(1).logistic(size=len(X)) < 1.5 * X[:, 0] - 7.3)
    options = saved(X, y, w=1 + 499 * y), "--loss", "logistic", "--weight", "w"
    found, answers = run(*options)
    expected = metrics.log_loss(y, answers["probability"], sample_weight=1 + 499 * y)
    assert found["metrics"]["loss"] == pytest.approx(expected, rel=1e-6)
    assert "worse than" not in cli("run", *options).stdout


def test_a_bad_day_shows_after_many_good_ones():
    X, y = linear_rows(31_050, 2)
    y[30_000:] += 3 * np.random.default_rng(1).normal(size=1050)
    assert cli_json("run", saved(X[:30_000], y[:30_000]), "--save", "m.sl")["drift"] == []
    found, answers = run(saved(X[30_000:], y[30_000:], "b.csv"), "--resume", "m.sl")
    errors = abs(answers["prediction"] - y[30_000:])
    for key in ("this_run", "recent"):
        assert (found[key]["rows"], found[key]["metrics"]["mae"]) == (
            1050,
            pytest.approx(errors.mean()),
        )
    assert found["drift"] == [30_001]
    whole = cli_json("run", "a.csv", "b.csv", "--report", "r.html")
    assert (whole["recent"], whole["drift"]) == (found["recent"], [30_001])
    assert "drift at row 30,001" in Path("r.html").read_text()


def test_wild_rows_are_no_drift():
    X, _ = linear_rows(50_000, 2)
    y = X[:, 0] + np.random.default_rng(1).standard_t(1.5, len(X))
    y[20_000] = 1e12
    assert cli_json("run", saved(X, y))["drift"] == []


def test_a_wandering_level_shows_in_the_last_value_and_the_saved_score():
    X, _ = linear_rows(4000, 2)
    y = np.cumsum(np.random.default_rng(1).normal(size=len(X)))
    found = cli_json("run", saved(X, y), "--save", "m.sl")
    assert found["last_value"]["mae"] == pytest.approx(abs(np.diff(y, prepend=0)).mean())
    assert found["final"]["mae"] > 2 * found["metrics"]["mae"]
    shown = " ".join(cli("run", "a.csv").stdout.split())
    assert "last value" in shown
    assert shown.startswith("The model as saved has MAE")


def test_evaluate_scores_the_saved_model_and_leaves_it():
    X, y = linear_rows(3000, 3)
    cli_json("run", saved(X[:2000], y[:2000]), "--save", "m.sl")
    before, model = Path("m.sl").read_bytes(), load("m.sl")
    found = cli_json(
        "evaluate", "m.sl", "a.csv", saved(X[2000:], y[2000:], "b.csv"), "--report", "r.html"
    )
    predictions = model.predict_many(pd.DataFrame(X).add_prefix("x"))
    assert found["metrics"]["mae"] == pytest.approx(metrics.mean_absolute_error(y, predictions))
    assert (found["rows"], found["skipped"], Path("m.sl").read_bytes()) == (3000, 0, before)
    for given in (model, "m.sl"):
        assert evaluate(given, "a.csv", "b.csv")["metrics"] == found["metrics"]
    assert model.weights == load("m.sl").weights
    pd.read_csv("a.csv").drop(columns="y").to_csv("c.csv", index=False)
    assert "'y'" in cli("evaluate", "m.sl", "c.csv").stderr


def test_no_probability_is_written_before_it_is_known_whose_it_is():
    X, _ = linear_rows(20, 2)
    _, answers = run(saved(X, ["cat"] * 20), "--loss", "logistic")
    assert answers["probability"].isna().all()
