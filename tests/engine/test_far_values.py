"""Far values: a column's go to its tails, and one in the target may be a code for "missing"."""

import re

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor
from streamlearn.merging.models import merge_learners
from support import cli, cli_json, linear_rows


def orders(seed=0, rows=20_000):
    """Units cost 4, and those of a bulk order 3."""
    random = np.random.default_rng(seed)
    is_bulk = random.random(rows) < 0.01
    units = np.where(is_bulk, random.uniform(200, 900, rows), random.uniform(1, 5, rows))
    return pd.DataFrame({"units": units}), (4 - is_bulk) * units + random.normal(0, 0.1, rows)


def taught(X, y, **options):
    model = SMDRegressor(**options)
    model.learn_many(X, y)
    return model


def test_a_tail_is_named_in_plain_words_and_gives_the_prediction(tmp_path):
    model = taught(*orders())
    (_, slope), (name, far_slope) = model.weights.items()
    edge = float(re.fullmatch(r"units above ([\d.]+)", name)[1])
    assert (slope, far_slope) == pytest.approx((4, 3), rel=0.03)
    expected = model.intercept + slope * edge + far_slope * (500 - edge)
    assert model.predict_one({"units": 500}) == pytest.approx(expected, rel=1e-5)

    table = model.debug_one({"units": 500})
    assert name in table
    assert "clipped" not in table
    assert name not in model.debug_one({"units": 3})

    model.save(tmp_path / "m.sl")
    inspected = cli_json("inspect", tmp_path / "m.sl")
    assert inspected["weights"][name] == far_slope
    assert inspected["ranges"]["units"][1] == pytest.approx(edge, rel=1e-5)
    assert inspected["ranges"][name][0] == pytest.approx(edge, rel=1e-5)
    assert name in cli("inspect", tmp_path / "m.sl").stdout


@pytest.mark.parametrize("mirror", ["adaptive", "entropy", "euclidean:radius=10"])
def test_merging_keeps_the_tails(mirror):
    parts = [taught(*orders(seed), mirror=mirror)._learner for seed in range(3)]
    merged = merge_learners(parts)
    for _ in range(2):
        assert merged.predict_row({"units": 3}) == pytest.approx(12, rel=0.03)
        assert merged.predict_row({"units": 600}) == pytest.approx(1800, rel=0.03)
        frame, y = orders(seed=9, rows=500)
        for x, target in zip(frame.to_dict("records"), y, strict=True):
            merged.learn_row(x, target, 1.0)


def written(path, code, rows):
    X, y = linear_rows(3000)
    y += 20
    y[rows] = code
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("loss", ["abs", "squared"])
@pytest.mark.parametrize("code", [-200, -9999, 2**31 - 1])
def test_a_code_in_the_target_is_learnt_and_named_until_it_is_declared(code, loss, tmp_path):
    rows = [*range(300, 3000, 100), *range(1010, 1050)]
    path = written(tmp_path / "a.csv", code, rows)
    coded = cli_json("run", path, "--loss", loss)
    assert coded["rows"] == 3000
    assert coded["suspicious_target"] == {"value": code, "rows": len(rows)}
    declared = cli_json("run", path, "--loss", loss, f"--missing={code}")
    blank = cli_json("run", written(tmp_path / "b.csv", np.nan, rows), "--loss", loss)
    assert declared["rows"] == 3000 - len(rows)
    for key in ("metrics", "baseline", "weights"):
        assert declared[key] == pytest.approx(blank[key])
    assert "suspicious_target" not in declared


@pytest.mark.parametrize(("value", "rows"), [(9999, range(300, 3000, 100)), (-9999, [300])])
def test_a_large_price_or_a_lone_loss_is_a_value_and_is_scored(value, rows, tmp_path):
    result = cli_json("run", written(tmp_path / "a.csv", value, list(rows)))
    assert result["rows"] == 3000
    assert result["metrics"]["mae"] > 0.99 * len(rows) * (abs(value) - 25) / 3000


def test_a_common_negative_value_is_no_code():
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 1))
    y = np.where(X[:, 0] > 0, 1.0, -1.0)
    assert taught(X, y)._learner.rows == 5000


def test_resuming_between_a_codes_first_rows_changes_nothing(tmp_path):
    path = written(tmp_path / "a.csv", -9999, [300, 2000, 2100])
    whole, frame = cli_json("run", path), pd.read_csv(path, dtype=str, keep_default_na=False)
    frame[:1000].to_csv(tmp_path / "first.csv", index=False)
    frame[1000:].to_csv(tmp_path / "rest.csv", index=False)
    cli("run", tmp_path / "first.csv", "--save", tmp_path / "m.sl")
    resumed = cli_json("run", tmp_path / "rest.csv", "--resume", tmp_path / "m.sl")
    for key in ("rows", "metrics", "weights"):
        assert resumed[key] == whole[key]
