"""A second model takes over only by winning, and a trial survives whatever a model must."""

import copy
import itertools

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor, load
from streamlearn.engine.memory import copied
from streamlearn.merging.models import merge_learners
from support import cli, cli_json, linear_rows, progressive

MAPS = ["adaptive", "entropy", "pnorm", "entropy:radius=50"]


def eventful(rows=4000):
    """A column's origin moves at row 1,000, and the target is stuck from 2,000 to 2,600."""
    X, y = linear_rows(rows, features=3)
    kind = np.random.default_rng(1).integers(0, 30, rows)
    X[1000:, 0] += 30
    X[7::50, 1] = np.nan
    y += 200 + kind % 3
    y[2000:2600] = 0
    return pd.DataFrame(X, columns=list("abc")).assign(kind=[f"k{k}" for k in kind]), y


def test_each_kind_of_rival_takes_over_when_it_should():
    model = SMDRegressor()
    model.learn_many(*eventful())
    count, (rescaled, fresh, earlier) = model._learner.loop.takeovers()
    assert (count, rescaled.rival, fresh.rival, earlier.rival) == (
        3,
        "rescaled",
        "fresh",
        "earlier",
    )
    assert 1032 < rescaled.row < 1400
    assert 2100 < fresh.row < 2300
    assert 2600 < earlier.row < 2620


def test_a_column_that_is_doubted_again_and_again_does_not_keep_a_fresh_rival_out():
    X, y = linear_rows(3000)
    X[1000:, 0] *= 1000
    y[2000:] += 500
    assert abs(y - progressive(X, y))[2500:].mean() < 0.5


@pytest.mark.parametrize("mirror", MAPS)
def test_no_rival_takes_over_on_steady_data(mirror):
    model = SMDRegressor(mirror=mirror)
    model.learn_many(*linear_rows(30_000))
    assert model._learner.loop.takeovers() == (0, [])


@pytest.mark.parametrize("mirror", MAPS)
def test_batching_and_saving_change_no_bit_in_any_phase_of_a_trial(mirror, tmp_path):
    frame, y = eventful()
    whole, pieces, phases = SMDRegressor(mirror=mirror), SMDRegressor(mirror=mirror), set()
    whole.learn_many(frame, y)
    cuts = [0, 105, *range(1000, 1200, 10), 2050, 2400, 2606, 2700, len(y)]
    for start, end in itertools.pairwise(cuts):
        if end - start < 100:
            for x, target in zip(frame[start:end].to_dict("records"), y[start:end], strict=True):
                pieces.learn_one(x, target)
        else:
            pieces.learn_many(frame[start:end], y[start:end])
        trial = copied(pieces._learner.state())["loops"][0]["trial"]
        phases.add((trial["rival"], trial["is_running"]))
        pieces.save(tmp_path / "m.sl")
        pieces = copy.deepcopy(load(tmp_path / "m.sl"))
    assert phases >= {(0, 0), (1, 1), (2, 1), (3, 0), (3, 1)}
    assert pieces.weights == whole.weights
    np.testing.assert_array_equal(pieces.predict_many(frame), whole.predict_many(frame))


@pytest.mark.parametrize("rows", [1200, 2050, 2400])
def test_weights_and_merging_use_the_model_that_answers(rows):
    frame, y = eventful()
    model = SMDRegressor()
    model.learn_many(frame[:rows], y[:rows])
    x, weights = {"a": 30.5, "b": -1.0, "c": 0.3, "kind": "k4"}, model.weights
    expected = model.intercept + weights["kind=k4"] + sum(weights[k] * x[k] for k in "abc")
    assert model.predict_many([x])[0] == pytest.approx(expected)
    merged = merge_learners([copy.deepcopy(model)._learner for _ in range(2)])
    assert merged.predict_row(x) == pytest.approx(expected)


def test_a_rival_holds_only_the_features_that_it_has_met():
    model = SMDRegressor()
    model.learn_many([{"id": f"u{n}"} for n in range(6410)], linear_rows(6410)[1])
    assert len(copied(model._learner.state())["loops"][0]["rival"]["sparse"]["in_use"]) == 10


def test_the_summary_says_when_a_rival_took_over(tmp_path):
    frame, y = eventful()
    frame.assign(y=y).to_csv(path := tmp_path / "events.csv", index=False)
    takeovers = cli_json("run", path)["takeovers"]
    assert [takeover["rival"] for takeover in takeovers] == ["rescaled", "fresh", "earlier"]
    words = " ".join(cli("run", path).stdout.split())
    assert f"a fresh model took over at row {takeovers[1]['row']:,}" in words
