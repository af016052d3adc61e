"""A batch fit gives a rare level its weight, but does not write its name down."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn import BatchRegressor, load
from streamlearn.store.container import read_tree
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def visits(sizes):
    """A person with under five rows has a name that starts with `secret`."""
    random = np.random.default_rng(0)
    people = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    names = [f"{'secret' if sizes[n] < 5 else 'known'}{n}@mail.org" for n in people]
    frame = pd.DataFrame({"x": random.normal(size=len(people)), "who": names})
    return frame.assign(y=frame["x"] + 10 * random.normal(size=len(sizes))[people])


def all_text(path):
    """Give what a file and a pickle of its model hold, without compression."""
    model = load(path)
    return pickle.dumps([read_tree(path), model, model.weights], protocol=4)


@pytest.mark.parametrize(
    "sizes",
    [[2, 3, 4] * 15 + [5, 60], [1] * 40 + [4] * 5 + [30] * 3, [4] * 40],
    ids=["many", "few with weights", "a rare reference"],
)
@pytest.mark.filterwarnings("ignore:Values that occur")
@pytest.mark.parametrize("door", ["command", "python"])
def test_a_rare_level_has_a_weight_but_no_name(sizes, door):
    frame = visits(sizes)
    X = frame[["x", "who"]]
    fitted = BatchRegressor("lad").fit(X, frame["y"])
    if door == "python":
        fitted.save("m.sl")
    else:
        frame.to_csv("a.csv", index=False)
        said = cli("fit", "a.csv", "--solver=lad", "--save=m.sl", "--report=r.html").stdout
        assert "secret" not in said + Path("r.html").read_text()
        assert "<id " in said
    content = all_text("m.sl")
    assert b"secret" not in content
    assert all(name.encode() in content for name in frame["who"] if name.startswith("known"))
    assert "secret" not in cli("inspect", "m.sl").stdout

    model, expected = load("m.sl"), fitted.predict(X)
    assert list(model.predict_many(X)) == pytest.approx(expected, abs=1e-4)
    assert [model.predict_one(x) for x in X.to_dict("records")] == pytest.approx(expected, abs=1e-4)

    model.learn_one({"x": 0.0, "who": "a new one"}, 0.0)
    model.save("later.sl")
    assert b"secret" not in all_text("later.sl")
    assert np.corrcoef(model.predict_many(X), expected)[0, 1] > 0.99


def test_the_levels_of_a_short_list_keep_their_names():
    frame = visits([3] * 32)
    BatchRegressor("lad").fit(frame[["x", "who"]], frame["y"]).save("m.sl")
    assert all(name.encode() in all_text("m.sl") for name in set(frame["who"]))


def test_a_rare_tag_has_a_weight_but_no_name():
    frame = visits([2, 3, 4] * 15 + [5, 60]).sort_values("who", ascending=False, kind="stable")
    frame.assign(who=[[name] for name in frame["who"]]).to_json(
        "a.jsonl", orient="records", lines=True
    )
    said = cli("fit", "a.jsonl", "--solver=lad", "--save=m.sl", "--report=r.html")
    assert "secret" not in said.stdout + said.stderr + Path("r.html").read_text()
    assert b"secret" not in all_text("m.sl")
    assert cli_json("evaluate", "m.sl", "a.jsonl")["metrics"]["mae"] < 1e-3
