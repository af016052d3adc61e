"""A loss with a log link takes the linear part, and the model answers with its exponential."""

import math

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor

from streamlearn import Block, Loss, PluginError, SMDRegressor, UsageError, load
from streamlearn.checks import check_loss
from streamlearn.model import Model, feeding
from support import learner


def deviance(y, p):
    return math.exp(p) - y * p + (y * math.log(y) - y if y > 0 else 0.0)


POISSON = Loss(value=deviance, gradient=lambda y, p: math.exp(p) - y, link="log")


def counts(rate, rows=20_000):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 3))
    return X * [1, 100, 1] + [0, 1000, 0], random.poisson(rate * np.exp(X @ [0.5, -0.3, 0])) * 1.0


@pytest.mark.parametrize("mirror", ["adaptive", "entropy"])
@pytest.mark.parametrize("rate", [0.2, 30, 1e6])
def test_counts_of_any_size_are_learnt_as_a_batch_fit_learns_them(rate, mirror):
    X, y = counts(rate)
    model = SMDRegressor(POISSON, mirror, derive="none")
    model.learn_many(X, y)
    batch = PoissonRegressor(alpha=0, solver="newton-cholesky").fit(X, y)
    assert abs(np.log(model.predict_many(X) / batch.predict(X))).mean() < 0.04
    linear = model.intercept + X[0] @ list(model.weights.values())
    assert model.predict_one(dict(enumerate(X[0]))) == pytest.approx(math.exp(linear))
    assert "clipped" not in model.debug_one(dict(enumerate(X[0])))


def test_a_numeric_step_is_plain_gradient_descent_on_the_linear_part():
    X, y = counts(2, rows=200)
    X, weight, model = (
        X[:, :1],
        0.0,
        learner(POISSON, "euclidean", 0.01, average=False, fit_intercept=False),
    )
    for (x,), target in zip(X, y, strict=True):
        assert model.predict_row({"x": x}) == pytest.approx(math.exp(weight * x))
        model.learn_row({"x": x}, target, 1.0)
        weight -= 0.01 * (math.exp(weight * x) - target) * x


def test_scores_take_answers_for_errors_and_logarithms_for_the_loss():
    X, y = counts(30, rows=500)
    run, answers = Model(learner(POISSON).settings), []
    feeding.take(run, Block(numbers=X, names=range(3), target=y), answers.append)
    predictions, summary = answers[0].predictions, run.summary()
    assert summary["metrics"]["mae"] == pytest.approx(abs(y - predictions).mean())
    assert run.books.scores.mean_loss == pytest.approx(
        np.mean(list(map(deviance, y, np.log(predictions))))
    )
    assert run.books.scores.mean_loss < run.books.scores.curve[-1].baseline < math.inf


def test_learnt_weights_never_meet_another_link(tmp_path):
    model = SMDRegressor(POISSON)
    model.learn_many(*counts(2, rows=50))
    with pytest.raises(UsageError, match="cannot change its loss"):
        model.mutate({"loss": "abs"})
    model.save(tmp_path / "m.sl")
    with pytest.raises(UsageError, match="link='log'"):
        load(tmp_path / "m.sl", loss="abs")
    assert load(tmp_path / "m.sl", loss=POISSON).weights == model.weights


@pytest.mark.parametrize("options", [{"link": "logit"}, {"link": "log", "task": "binary"}])
def test_a_link_that_makes_no_sense_is_refused(options):
    with pytest.raises(PluginError, match="link"):
        Loss(value=deviance, gradient=deviance, **options)


def test_it_passes_the_plugin_checks():
    assert {result.status for result in check_loss(POISSON)} <= {"passed", "skipped"}
