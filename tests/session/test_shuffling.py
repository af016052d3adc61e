"""Sorted files give good models, and `--shuffle` and `--passes` resume exactly."""

import os

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor
from streamlearn.adapters import learn_from
from streamlearn.inputs import byte_stream
from streamlearn.session import shuffling, teaching
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def shops(rows=3000):
    random = np.random.default_rng(0)
    shop = random.integers(8, size=rows)
    frame = pd.DataFrame({"x": random.normal(size=rows).round(3), "shop": [f"s{n}" for n in shop]})
    return frame.assign(y=(10 * frame["x"] + 7 * (shop % 3) + random.normal(size=rows)).round(3))


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name


@pytest.mark.parametrize("more", [[], ["--workers", 2]])
@pytest.mark.parametrize("by", ["y", "shop"])
def test_a_sorted_file_gives_a_model_that_earns_its_score(by, more):
    found = cli_json("run", saved(shops().sort_values(by, kind="stable")), "--save", "m.sl", *more)
    assert found["shuffled"]
    assert repr(by) in found["sorted"]
    assert cli_json("evaluate", "m.sl", "a.csv")["metrics"]["mae"] == pytest.approx(0.8, abs=0.05)
    learn_from(model := SMDRegressor(), "a.csv")
    assert model.weights == found["weights"]


def test_a_file_for_each_label_is_sorted_too():
    frame = shops().assign(y=lambda frame: np.where(frame["y"] > 7, "high", "low"))
    names = [saved(part, f"{label}.csv") for label, part in frame.groupby("y")]
    found = cli_json("run", *names, "--loss", "logistic")
    assert found["final"]["accuracy"] == pytest.approx(found["metrics"]["accuracy"], abs=0.03)
    assert found["final"]["accuracy"] > 0.95


def test_a_trend_and_an_ordinary_file_keep_their_order():
    trend = shops().sort_values("y").assign(day=range(3000))
    assert not cli_json("run", saved(trend), "--target", "y")["shuffled"]
    assert not cli_json(
        "run", saved(shops().assign(name=[f"n{n}" for n in range(3000)])), "--target=y"
    )["shuffled"]


def test_sorted_rows_that_cannot_be_shuffled_lead_with_the_saved_score():
    text = shops().sort_values("y").to_csv(index=False)
    assert cli("run", "-", input=text).stdout.startswith("The model as saved has MAE")
    assert "sorted by 'y'" in cli("run", saved(shops().sort_values("y")), "--no-shuffle").stdout
    assert "needs files" in cli("run", "-", "--shuffle", input=text).stderr


@pytest.mark.parametrize("name", ["a.csv", "a.svm"])
def test_the_order_depends_on_the_seed_and_not_on_the_memory(name, monkeypatch):
    frame = shops()
    saved(frame)
    with open("a.svm", "w") as file:
        file.writelines(f"{y} {shop[1:]}:1 9:{x}\n" for x, shop, y in frame.itertuples(index=False))
    expected = cli_json("run", name, "--shuffle", "--passes", 2)
    assert (expected["rows"], expected["this_run"]["rows"]) == (3000, 3000)
    assert (
        cli_json("run", name, "--shuffle", "--passes", 2, "--seed", 1)["weights"]
        != expected["weights"]
    )
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 5000)
    monkeypatch.setattr(shuffling, "RUN_BYTES", 30_000)
    found = cli_json("run", name, "--shuffle", "--passes", 2)
    assert (found["metrics"], found["weights"]) == (expected["metrics"], expected["weights"])


def test_passes_in_order_are_the_rows_again_as_no_new_evidence():
    frame, model = shops(500), SMDRegressor()
    for _ in range(3):
        model.learn_many(frame[["x", "shop"]], frame["y"])
        model._learner.set_flag("is_repeating", True)
    found = cli_json("run", saved(frame), "--passes", 3)
    assert found["weights"] == model.weights
    assert found["metrics"] == cli_json("run", "a.csv")["metrics"]


@pytest.mark.parametrize("lessons", [3, 9])
def test_a_shuffled_run_that_dies_resumes_exactly(lessons, monkeypatch):
    def dying(self, lesson):
        if len(calls) == lessons:
            raise SystemExit
        calls.append(teach(self, lesson))

    frame, calls, teach = shops().astype(object), [], teaching.Teaching._teach
    frame.loc[77, "y"] = "oops"
    options = ["run", saved(frame), "--shuffle", "--passes=2", "--keep=x", "--checkpoint-every=500"]
    whole = cli_json(*options, "--save=w.sl", "--predictions=p0", "--rejects=r0")
    options += ["--save=m.sl", "--resume=m.sl", "--predictions=p", "--rejects=r"]
    with monkeypatch.context() as patch:
        patch.setattr(teaching.Teaching, "_teach", dying)
        cli(*options)
    assert "same files" in cli("run", saved(frame[1:], "b.csv"), "--resume=m.sl").stderr
    found, answers = cli_json(*options), pd.read_csv("p")
    assert (found["metrics"], found["weights"]) == (whole["metrics"], whole["weights"])
    assert answers.equals(pd.read_csv("p0"))
    assert answers["x"].drop(77).tolist() == frame["x"].drop(77).tolist()
    assert (answers["prediction"] - frame["y"].drop(77)).abs().mean() == pytest.approx(
        whole["metrics"]["mae"]
    )
    assert pd.read_csv("r").equals(pd.read_csv("r0"))
    assert not [name for name in os.listdir() if name.startswith(".")]
    assert cli_json(*options)["rows"] == whole["rows"]
