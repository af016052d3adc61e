"""A refused row, Ctrl-C or another thread never finds or leaves a model half changed."""

import contextlib
import math
import pickle
import signal
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

from streamlearn import (
    DataError,
    DivergenceError,
    Loss,
    PluginError,
    SMDClassifier,
    SMDRegressor,
    load,
)
from streamlearn.model.heads import label_head
from support import cli_json

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::streamlearn.SlowPluginWarning"),
]


def touchy_gradient(y, p):
    if 0.3 < abs(p) < 0.4:
        raise ArithmeticError("not here")
    return -y / (1.0 + math.exp(min(y * p, 50.0)))


def gradient_with_a_hole(y, p):
    """Compiles, and gives NaN only between the values on which a plugin is tried."""
    return math.nan if 0.5 < abs(p) < 0.6 else -y / (1.0 + math.exp(min(y * p, 50.0)))


def touchy_sign(y, p):
    if 0.3 < abs(p - y) < 0.4:
        raise ArithmeticError("not here")
    return math.copysign(1.0, p - y)


def of_labels(gradient):
    return Loss(value=lambda y, p: max(1.0 - y * p, 0.0), gradient=gradient, task="binary")


def of_numbers(**options):
    return Loss(value=lambda y, p: abs(p - y), gradient=touchy_sign, **options)


# A new model, and how many distinct targets it gets.
HEADS = {
    "number": (lambda: SMDRegressor(of_numbers()), 5),
    "interval": (lambda: SMDRegressor(of_numbers(), interval=0.8), 5),
    "log link": (lambda: SMDRegressor(of_numbers(link="log")), 3),
    "one label": (lambda: SMDClassifier(of_labels(touchy_gradient), step=0.02), 1),
    "two labels": (lambda: SMDClassifier(of_labels(touchy_gradient)), 2),
    "many labels": (lambda: SMDClassifier(of_labels(touchy_gradient)), 12),
    "balanced": (lambda: SMDClassifier(of_labels(touchy_gradient), balanced=True), 4),
    "compiled": (lambda: SMDClassifier(of_labels(gradient_with_a_hole)), 12),
    "fixed step": (lambda: SMDClassifier(of_labels(touchy_gradient), step=0.1), 4),
}


def rows_of(targets, count=240):
    """Later targets first come in later rows."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(count, 2)), columns=["a", "b"])
    y = np.minimum((abs(frame["a"]) * targets / 2).astype(int), np.arange(count) // 10)
    return frame, np.minimum(y.to_numpy(), targets - 1) + 1


def learnt_state(model):
    return model._model.export(is_stored=False)["learner"]


def assert_same(state, expected):
    # NumPy's comparison names the difference, but is slow on so many small arrays.
    if pickle.dumps(state) != pickle.dumps(expected):
        np.testing.assert_equal(state, expected)


@pytest.mark.parametrize("head", HEADS)
def test_a_refused_row_leaves_the_model_as_it_was(head):
    new_model, targets = HEADS[head]
    (frame, y), model, refused = rows_of(targets, 160), new_model(), []
    for at, (x, target) in enumerate(zip(frame.to_dict("records"), y.tolist(), strict=True)):
        before = learnt_state(model)
        try:
            model.learn_one(x, target)
        except PluginError:
            refused.append(at)
            assert_same(learnt_state(model), before)
    assert refused

    # A batch stops at the same rows, with all before them learnt.
    batched, done = new_model(), 0
    for at in refused:
        with pytest.raises(PluginError, match="as it was"):
            batched.learn_many(frame[done:], y[done:])
        done = at + 1
    batched.learn_many(frame[done:], y[done:])
    np.testing.assert_equal(learnt_state(batched), learnt_state(model))


def test_a_step_that_diverges_for_a_later_class_is_taken_back_for_all():
    model = SMDClassifier("hinge", mirror="euclidean", step=1.0)
    for label in "abcabc":
        model.learn_one({"u": 1.0, "v": float(label == "c")}, label)
    before = learnt_state(model)
    for label in "abcd":
        with pytest.raises(DivergenceError):
            model.learn_one({"u": 1.0, "v": 1e200}, label)
        np.testing.assert_equal(learnt_state(model), before)


def test_ctrl_c_as_labels_and_columns_come_leaves_a_model_that_saves():
    random, stops = np.random.default_rng(0), 0
    SMDClassifier().learn_many(*rows_of(3))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(6):
            model = SMDClassifier()
            for row in range(90):
                x = {f"c{at}": random.normal() for at in range(row % 2, 3 + row // 6)}
                try:
                    signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-5, -2.5))
                    model.learn_one({**x, "town": f"t{row % 7}"}, row // 8)
                    signal.setitimer(signal.ITIMER_REAL, 0)
                except KeyboardInterrupt:
                    stops += 1
                if row % 8 == 0:
                    model.learn_many(pd.DataFrame([x]), [0])
            model.save("m.sl")
            assert load("m.sl").weights == model.weights
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert stops


def test_a_damaged_model_does_not_replace_a_good_file():
    model = SMDRegressor()
    model.learn_many(*rows_of(5))
    model.save("m.sl")
    weights = model.weights
    model._learner.engine.cut_columns([0])
    with pytest.raises(DataError, match="damaged"):
        model.save("m.sl")
    assert load("m.sl").weights == weights


def test_batches_are_answered_while_another_thread_brings_labels():
    (frame, y), model = rows_of(2, 40), SMDClassifier()
    model.learn_many(frame, y)

    def teach():
        for label in range(3, 40):
            model.learn_one({"a": 1.0, "b": label}, label)
            time.sleep(0.001)

    with contextlib.ExitStack() as stack:
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-5)
        (teacher := threading.Thread(target=teach)).start()
        stack.callback(teacher.join)
        while teacher.is_alive():
            assert set(model.predict_many(frame)) <= set(range(1, 40))
            assert model.predict_proba_many(frame).sum(axis=1).tolist() == pytest.approx([1] * 40)


@pytest.mark.parametrize("options", [[], ["--balanced"], ["--step", "0.1"]])
def test_a_row_counts_once_however_many_passes_learn_it(options):
    frame, y = rows_of(3, 150)
    frame.loc[::10, "b"] = None
    frame.assign(town=["u", "v", None] * 50, y=y).to_csv("a.csv", index=False)
    command = ["run", "a.csv", "--loss", "logistic", *options]
    once, thrice = cli_json(*command), cli_json(*command, "--passes", 3, "--save", "m.sl")
    assert thrice["rows"] == cli_json("inspect", "m.sl")["rows"] == 150
    assert thrice["labels"] == pd.Series(y.astype(str)).value_counts().to_dict()
    assert thrice["missing"] == once["missing"] == {"b": 15, "town": 50}
    assert thrice["weights"] != once["weights"]


def test_labels_that_the_memory_cannot_hold_are_refused(monkeypatch):
    (frame, y), model = rows_of(3), SMDClassifier()
    model.learn_many(frame, y)
    before = learnt_state(model)
    monkeypatch.setattr(label_head, "available_memory", lambda: 2e7)
    with pytest.raises(DataError, match="not enough memory for 243 labels"):
        model.learn_many(frame, 10 + np.arange(len(y)))
    np.testing.assert_equal(learnt_state(model), before)
