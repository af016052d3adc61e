"""The largest effects are those that rows can have."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def shown(x):
    y = x + np.random.default_rng(1).normal(0, 0.1, len(x))
    pd.DataFrame({"x": x, "y": y}).to_csv("a.csv", index=False)
    summary = cli("run", "a.csv", "--save=m.sl", "--report=r.html").stdout
    return [summary, cli("inspect", "m.sl").stdout, Path("r.html").read_text()]


@pytest.mark.parametrize("small_rows", [12, 40])
def test_a_tail_from_a_young_scale_is_not_shown(small_rows):
    x = np.random.default_rng(0).uniform(-1, 1, 5000)
    x[:small_rows] /= 1000
    assert not [text for text in shown(x) if "x above" in text or "x below" in text]
    assert cli_json("inspect", "m.sl")["weights"] == cli_json("run", "a.csv")["weights"]


def test_a_tail_that_rows_reach_is():
    *texts, report = shown(np.random.default_rng(0).lognormal(0, 1.5, 5000))
    assert all("x above" in text and "x below" not in text for text in texts)
    # The report draws the column's whole effect as one curve.
    assert "x above" not in report


def test_features_within_one_have_no_tail_beyond_it():
    assert " above " not in cli("run", "--loss=abs", "--mirror=entropy").stdout
