"""In a panel the last value is each series' own, and `evaluate` goes on from the model's."""

import numpy as np
import pandas as pd
import pytest

import streamlearn
from streamlearn import SMDClassifier, SMDRegressor
from streamlearn.scoring.latest import LatestValues
from support import cli, cli_json


def panel(days=60, shops=5):
    random = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product(
        [pd.date_range("2024-01-01", periods=days), [f"shop {n}" for n in range(shops)]],
        names=["day", "shop"],
    ).to_frame(index=False)
    walks = random.normal(size=(days, shops)).cumsum(axis=0) + 100 * np.arange(1, shops + 1)
    return rows.assign(y=walks.ravel().round(2))


def start(path, kind=SMDRegressor):
    model = kind()
    model._model.schema.series = ["shop"]
    model.save(path)
    return path


@pytest.mark.parametrize("size", [1, 7, 500])
def test_the_latest_values_are_a_bounded_dictionary_however_rows_are_cut(size):
    random = np.random.default_rng(0)
    keys, values = random.integers(-15, 15, 500), random.normal(size=500)
    values[random.random(500) < 0.3] = np.nan
    known, expected = {}, []
    for key, value in zip(keys, values, strict=True):
        expected.append(known.get(key, np.nan))
        if np.isfinite(value) and (key in known or len(known) < 20):
            known[key] = value
    table = LatestValues(most=20)
    found = [table.learn(keys[at:][:size], values[at:][:size]) for at in range(0, 500, size)]
    np.testing.assert_array_equal(np.concatenate(found), expected)


@pytest.mark.parametrize("days_late", [0, 3])
def test_a_run_repeats_each_series_own_last_value(tmp_path, days_late):
    rows = panel()
    rows.to_csv(tmp_path / "rows.csv", index=False)
    late = ["--delay", f"{days_late}d"] if days_late else []
    arguments = ["run", tmp_path / "rows.csv", "--time", "day", *late]
    found = cli_json(*arguments, "--resume", start(tmp_path / "m.sl"))
    own = rows.groupby("shop")["y"].shift(days_late or 1)
    guesses = own.fillna(0 if days_late else rows["y"].shift(fill_value=0))
    assert found["last_value"]["mae"] == pytest.approx((rows["y"] - guesses).abs().mean())
    known, later = (rows[: (n := found["final_rows"]["frozen_after"])], rows[n:])
    if not days_late:
        frozen = later["shop"].map(known.groupby("shop")["y"].last())
        assert found["final_last_value"]["mae"] == pytest.approx((later["y"] - frozen).abs().mean())


def test_each_series_repeats_its_own_label(tmp_path):
    rows = panel().assign(y=lambda rows: rows["shop"].str[-1].map(lambda n: "abc"[int(n) % 3]))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    model = start(tmp_path / "m.sl", SMDClassifier)
    found = cli_json("run", tmp_path / "rows.csv", "--resume", model)
    assert found["last_value"]["accuracy"] >= 1 - 5 / len(rows)


def test_evaluate_goes_on_from_the_baselines_of_a_merged_model(tmp_path):
    rows = panel()
    learnt, later = rows[:200], rows[200:]
    later.to_csv(tmp_path / "later.csv", index=False)
    for name, part in learnt.groupby(learnt["shop"] < "shop 2"):
        part.to_csv(tmp_path / f"{name}.csv", index=False)
        model = start(tmp_path / f"{name}.sl")
        cli_json("run", tmp_path / f"{name}.csv", "--resume", model, "--save", model)
    merged = tmp_path / "both.sl"
    assert not cli("merge", tmp_path / "True.sl", tmp_path / "False.sl", "--save", merged).exit_code
    found = cli_json("evaluate", merged, tmp_path / "later.csv")
    steps = rows.groupby("shop")["y"].diff().abs()[200:]
    assert found["last_value"]["mae"] == pytest.approx(steps.mean())
    frozen = later["shop"].map(learnt.groupby("shop")["y"].last())
    assert found["frozen_last_value"]["mae"] == pytest.approx((later["y"] - frozen).abs().mean())
    shown = " ".join(cli("evaluate", merged, tmp_path / "later.csv").stdout.split())
    assert "it repeats the previous target" in shown


def test_no_first_row_is_charged_a_guess_of_zero(tmp_path):
    rows = panel(days=320, shops=1).drop(columns="shop")
    rows[:300].to_csv(tmp_path / "learnt.csv", index=False)
    rows[300:].to_csv(tmp_path / "later.csv", index=False)
    from_file, from_frame = SMDRegressor(), SMDRegressor()
    streamlearn.adapters.learn_from(from_file, tmp_path / "learnt.csv")
    from_frame.learn_many(rows[["day"]][:300], rows["y"][:300])
    steps = rows["y"].diff().abs()[300:].mean()
    found = streamlearn.evaluate(from_file, tmp_path / "later.csv")
    assert found["last_value"]["mae"] == pytest.approx(steps)
    found = streamlearn.evaluate(from_frame, tmp_path / "later.csv")
    assert found["last_value"]["mae"] == pytest.approx(steps, abs=0.3)
