"""A column that only counts rows keeps no sorted file in order, and is not learnt from it."""

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDClassifier, load
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def numbered(by="y", first=1, rows=1000):
    random = np.random.default_rng(first)
    x, shop = random.normal(size=rows).round(3), random.choice(["a", "b", "c"], rows)
    frame = pd.DataFrame({"x": x, "shop": shop, "y": 1 * (3 * x > random.logistic(size=rows))})
    frame = frame.sort_values(by, kind="stable") if by else frame
    frame.insert(0, "n", np.arange(first, first + rows))
    return frame.reset_index(drop=True)


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name


@pytest.mark.parametrize("options", [[], ["--workers=2"], ["--shuffle"]])
@pytest.mark.parametrize("by", ["y", "shop"])
def test_the_file_is_shuffled_and_the_counter_stays_out(by, options):
    found = cli_json("run", saved(numbered(by).drop([5, 600])), "--save=m.sl", *options)
    assert (found["shuffled"], found["numeric"]) == (True, ["x"])
    assert "Left out n," in " ".join(cli("run", "a.csv", *options).stdout.split())
    later = numbered(None, 5000)
    assert cli_json("evaluate", "m.sl", saved(later, "b.csv"))["metrics"]["accuracy"] > 0.8
    without = cli("predict", "m.sl", saved(later.drop(columns="n"), "c.csv"))
    assert (without.stdout, without.stderr) == (cli("predict", "m.sl", "b.csv").stdout, "")
    assert cli_json("run", "b.csv", "--resume=m.sl")["numeric"] == ["x"]
    model = load("m.sl")
    model.learn_one({"n": 9, "x": 1.0}, 1)
    assert "n" not in model.weights


@pytest.mark.parametrize(
    "column",
    [np.arange(1000) * 60, np.arange(1000) + 0.5, pd.date_range("2024", periods=1000, freq="s")],
)
def test_a_time_is_no_counter(column):
    frame = numbered().assign(n=column)
    assert not cli_json("run", saved(frame))["shuffled"]
    assert "n" in SMDClassifier().fit(frame[["n", "x"]], frame["y"]).weights


def test_a_running_total_stays_in_order_though_it_is_grouped():
    found = cli_json("run", saved(numbered("shop").assign(y=np.arange(1000) * 2.5)))
    assert (found["shuffled"], found["numeric"]) == (False, ["n", "x"])


def test_rows_that_stay_in_order_get_only_advice_that_works():
    text = " ".join(cli("run", "-", input=numbered().to_csv(index=False)).stdout.split())
    assert "sorted by 'y'" in text
    assert "they will be shuffled" in text
    assert "Left out" not in text
    assert "shuffled" not in cli("run", saved(numbered()), "--delay=5").stdout
    assert cli_json("run", "a.csv", "--time=n")["sorted"] is None


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_fit_leaves_it_out_too(form):
    frame, later = numbered(), numbered(None, 5000)
    model = SMDClassifier().fit(form(frame[["n", "x"]]), frame["y"])
    assert len(model.weights) == 1
    assert model.score(form(later[["n", "x"]]), later["y"]) > 0.8
    assert len(SMDClassifier().fit(form(frame[["n"]]), frame["y"]).weights) >= 1
