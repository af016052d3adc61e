"""The documented ways in. Each learns a case in the working folder, and gives its answers.

An answer is a list of numbers: a prediction and any bounds, or the chances of the labels. A door
gives those for the `WATCHED` rows, each made before the row was learnt, and those of the saved
model for the later rows.
"""

import csv
import functools
import itertools
import random
from collections import Counter, OrderedDict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from recorded.cases import LEARNT, features
from recorded.forms import (
    answer_in,
    answer_of,
    answers_in,
    array,
    by_label,
    json_text,
    polars_frame,
    sparse_matrix,
    write,
)
from streamlearn import SMDClassifier, SMDRegressor, load
from streamlearn.adapters import learn_from
from support.servers import server, succeed

WATCHED = [40, 70, 130, 260, 390, 520, 650, 780, 910, 1040, 1130, 1180]


class ReadOnly(Mapping):
    """A mapping that is no dict."""

    def __init__(self, cells):
        self._cells = cells

    def __getitem__(self, name):
        return self._cells[name]

    def __iter__(self):
        return iter(self._cells)

    def __len__(self):
        return len(self._cells)


def shuffled(x):
    return dict(random.Random(repr(x)).sample(list(x.items()), len(x)))


def new_model(case):
    return (SMDClassifier if case.label else SMDRegressor)(**case.model)


def run(case, data, *more):
    options = ["--no-shuffle", "--save", "m.sl"]
    if case.label:
        options += ["--loss", "logistic"]
    if Path(data).suffix not in (".vw", ".libsvm"):
        options += ["--target", "y"]
    for name, values in (case.model | case.reading).items():
        options += [f"--{name}={value}" for value in np.atleast_1d(values)]
    succeed("run", data, *options, *more)


def predict(case, suffix):
    return answers_in(succeed("predict", "m.sl", write(case.later, f"later.{suffix}")).stdout)


def watched(case):
    """Give the places of the watched rows. A late label has no answer, so take the row after it."""
    rows = case.learnt
    if "id" not in case.reading:
        return WATCHED
    return [at + (rows[at]["y"] is not None) for at in WATCHED]


def pieces(case):
    """Give each watched row, after the rows since the last. The final piece has none."""
    rows = case.learnt
    for first, last in itertools.pairwise([0, *watched(case), LEARNT]):
        yield rows[first:last], features(rows[last]) if last < LEARNT else None


def by_command(suffix, case):
    run(case, write(case.learnt, f"rows.{suffix}"), "--predictions", "answers.csv")
    with open("answers.csv", encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    return [answer_in(lines[at]) for at in watched(case)], predict(case, suffix)


def by_learn_from(case):
    """This door gives no answers while it learns."""
    model = new_model(case)
    learn_from(model, write(case.learnt, "rows.csv"), target="y", shuffle=False, **case.reading)
    model.save("m.sl")
    return None, predict(case, "jsonl")


def by_mappings(kind, case):
    model, answers = new_model(case), []
    for row in case.learnt:
        x = kind(features(row))
        answers.append(answer_of(model, x) if len(answers) in WATCHED else model.predict_one(x))
        model.learn_one(x, row["y"])
    model.save("m.sl")
    saved = load("m.sl")
    return [answers[at] for at in WATCHED], [answer_of(saved, kind(x)) for x in case.later]


def by_batches(kind, case):
    model, answers = new_model(case), []
    for rows, x in pieces(case):
        model.learn_many(kind([features(row) for row in rows]), [row["y"] for row in rows])
        if x is not None:
            answers.append(answer_of(model, dict(enumerate(x.values())) if kind is array else x))
    model.save("m.sl")
    saved, later = load("m.sl"), kind(case.later)
    if not case.label:
        return answers, [[float(answer)] for answer in saved.predict_many(later)]
    chances = saved.predict_proba_many(later)
    labels = getattr(chances, "columns", saved.classes_)
    return answers, [by_label(dict(zip(labels, row, strict=True))) for row in np.asarray(chances)]


def by_server(case):
    """The command learns the first piece, since a server starts from a saved model."""
    (first, x), *rest = pieces(case)
    run(case, write(first, "rows.jsonl"))
    answers = []
    with server("m.sl", "--learn") as process:
        ask = process.client()
        for rows, following in rest:
            answers.append(answer_in(ask("/predict", json_text(x).encode())))
            # With an id, the row that was asked about is held already.
            ask("/learn", json_text(rows[1:] if "id" in case.reading else rows).encode())
            x = following
        process.terminate()
        assert process.wait(60) == 0
    with server("m.sl") as process:
        later = process.client()("/predict", json_text(case.later).encode())
    return answers, [answer_in(reply) for reply in later]


SUFFIXES = ["csv", "jsonl", "parquet", "vw", "libsvm"]
MAPPINGS = {
    "dict": dict,
    "OrderedDict": OrderedDict,
    "Counter": Counter,
    "Mapping": ReadOnly,
    "shuffled dict": shuffled,
}
BATCHES = {
    "pandas": pd.DataFrame,
    "polars": polars_frame,
    "list of dicts": list,
    "array": array,
    "sparse matrix": sparse_matrix,
}
DOORS = {
    **{suffix: functools.partial(by_command, suffix) for suffix in SUFFIXES},
    **{name: functools.partial(by_mappings, kind) for name, kind in MAPPINGS.items()},
    **{name: functools.partial(by_batches, kind) for name, kind in BATCHES.items()},
    "learn_from": by_learn_from,
    "server": by_server,
}
