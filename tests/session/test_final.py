"""`final` is what `evaluate` would say of the model, had it been saved earlier in the run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor
from streamlearn.adapters import learn_from
from streamlearn.inputs import byte_stream
from streamlearn.session.holdout import MOST_WEIGHTS_COPIED
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def table(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    x, shop = random.normal(size=rows).round(3), random.choice(["a", "b", "c"], rows)
    y = (2 * x + (shop == "a") + random.normal(size=rows)).round(3)
    return pd.DataFrame({"x": x, "shop": shop, "w": random.integers(1, 4, rows), "y": y})


def labelled(frame):
    return frame.assign(y=np.array(["low", "mid", "top"])[np.digitize(frame["y"], [-1, 1])])


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name


def summary(*arguments, **options):
    return " ".join(cli("run", *arguments, **options).stdout.split())


def evaluated(frame, after, *options, rows=None):
    cli_json("run", saved(frame[:after], "past.csv"), "--save", "past.sl", *options)
    return cli_json("evaluate", "past.sl", saved(frame[after:][:rows], "next.csv"))["metrics"]


def coin_flips(rows, words):
    random = np.random.default_rng(0)
    names = np.array(["".join(word) for word in random.choice(list("abcdefghij"), (words, 7))])
    texts = [" ".join(row) for row in random.choice(names, (rows, 20))]
    return pd.DataFrame({"text": texts, "y": random.choice(["heads", "tails"], rows)})


@pytest.mark.parametrize(
    "options", [[], ["--shuffle", "--passes=3"], ["--passes=2"], ["--workers=2"], ["--delay=50"]]
)
def test_random_words_do_not_predict_coin_flips(options):
    found = cli_json("run", saved(coin_flips(3000, 20_000)), *options)
    assert found["final"]["accuracy"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (None, []),
        (None, ["--weight=w"]),
        (None, ["--interval=0.8"]),
        (None, ["--derive=lag:y"]),
        (None, ["--step=0.01"]),
        (lambda frame: frame.assign(y=frame["y"].abs()), ["--loss=poisson", "--exposure=w"]),
        (lambda frame: frame.assign(y=frame["y"] > 0), []),
        (labelled, []),
        (lambda frame: labelled(frame).assign(y=lambda f: f["y"].mask(f.index > 1900, "new")), []),
    ],
)
def test_it_is_what_evaluate_gives_for_the_later_rows(change, options):
    frame = change(table()) if change else table()
    found = cli_json("run", saved(frame), *options)
    assert found["final_rows"] == {"frozen_after": 1600, "later": 400, "scored": 400}
    assert found["final"] == pytest.approx(evaluated(frame, 1600, *options))


def test_a_model_too_large_to_copy_answers_before_it_learns():
    frame = coin_flips(4000, 200_000)
    found = cli_json("run", saved(frame))
    assert len(found["weights"]) > 1.25 * MOST_WEIGHTS_COPIED
    assert found["final"] == pytest.approx(evaluated(frame, found["final_rows"]["frozen_after"]))
    shards = cli_json("run", "a.csv", saved(frame[:500], "b.csv"), "--workers=2")
    assert shards["final"]["accuracy"] == pytest.approx(0.5, abs=0.07)


def test_the_baseline_is_frozen_too():
    frame = table().assign(y=lambda f: f["y"] + 50 * (f.index >= 1600))
    found = cli_json("run", saved(frame), "--loss=squared")
    errors = frame["y"][1600:] - frame["y"][:1600].mean()
    assert found["final_baseline"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_it_changes_nothing_that_is_learnt_and_ignores_the_blocks(monkeypatch):
    whole = cli_json("run", saved(table(15_000)))
    learn_from(model := SMDRegressor(), "a.csv")
    assert model.weights == whole["weights"]
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 5000)
    cut = cli_json("run", "a.csv")
    assert (cut["final"], cut["metrics"]) == (whole["final"], whole["metrics"])


def test_files_of_unequal_size_and_rows_without_targets_do_not_move_it():
    frame = table()
    rest = pd.concat([frame[1950:], table(50, 1).assign(y=np.nan)])
    found = cli_json("run", saved(frame[:1950]), saved(rest, "b.csv"))
    assert found["final_rows"]["frozen_after"] == 1600
    assert cli_json("run", "a.csv", "--rows=1000")["final_rows"]["frozen_after"] == 800


@pytest.mark.parametrize("rows", [300, 1010, 4100])
def test_a_pipe_freezes_on_a_geometric_schedule(rows):
    frame = table(rows)
    text = summary("-", "--rows=1000000", input=frame.to_csv(index=False))
    after = {300: 200, 1010: 800, 4100: 2800}[rows]
    assert f"frozen after row {after:,} and scored on {rows - after:,} later rows" in text
    assert f"As saved MAE {evaluated(frame, after)['mae']:.4g} " in text


def test_a_resumed_run_holds_out_its_own_last_rows():
    frame = table(3000)
    cli_json("run", saved(frame[:2000]), "--save=m.sl")
    found = cli_json("run", saved(frame), "--resume=m.sl")
    assert found["final_rows"] == {"frozen_after": 2800, "later": 200, "scored": 200}
    assert found["final"] == pytest.approx(evaluated(frame, 2800))


def test_late_targets_count_from_the_last_row_learnt():
    frame = table()
    found = cli_json("run", saved(frame), "--delay=100")
    assert found["final_rows"] == {"frozen_after": 1500, "later": 500, "scored": 500}
    assert found["final"] == pytest.approx(evaluated(frame, 1500))


def test_labels_that_arrive_as_rows_are_scored_with_their_features():
    frame = table().assign(key=lambda f: "k" + f.index.astype(str))
    log = pd.concat([frame.drop(columns="y"), frame[["key", "y"]].set_axis(frame.index + 20.5)])
    found = cli_json("run", saved(log.sort_index(kind="stable")), "--id=key", "--target=y")
    assert found["final"] == pytest.approx(evaluated(frame.drop(columns="key"), 1600))


def test_shards_are_judged_by_their_merger():
    frame = table(4000)
    other = frame[2000:].assign(y=lambda f: f["y"] + 20)
    text = summary(saved(frame[:2000]), saved(other, "b.csv"), "--workers=2")
    assert text.startswith("The model as saved has MAE")
    assert "frozen after 3,200 of the shards' rows and scored on 800 later rows" in text


def test_shards_that_meet_labels_in_other_orders_share_a_baseline():
    frame = labelled(table(4000).assign(y=lambda f: f["y"] + 2))
    frame.loc[[0, 1, 2, 2000, 2001, 2002], "y"] = ["low", "mid", "top", "top", "low", "mid"]
    found = cli_json("run", saved(frame[:2000]), saved(frame[2000:], "b.csv"), "--workers=2")
    shares = frame["y"].value_counts(normalize=True)
    entropy = -(shares * np.log(shares)).sum()
    assert found["final_baseline"]["log_loss"] == pytest.approx(entropy, abs=0.05)


def test_a_copy_that_met_one_label_is_wrong_about_the_other():
    frame = table().assign(y=["ham"] * 1800 + ["spam"] * 200)
    assert cli_json("run", saved(frame), "--no-shuffle")["final"]["accuracy"] == 0.5


def test_the_summary_leads_with_it_only_when_it_differs():
    assert summary(saved(table())).startswith("Input")
    walk = table().assign(y=np.random.default_rng(1).normal(size=2000).cumsum())
    text = summary(saved(walk), "--report=r.html")
    assert text.startswith("The model as saved has MAE")
    assert "frozen after row 1,600 and scored on 400 later rows. In one pass" in text
    assert "drifts" not in text
    assert "The model as saved has MAE" in Path("r.html").read_text()


def test_too_few_rows_give_none():
    assert cli_json("run", saved(table(70)))["final"] is None
    text = summary("-", input=table(70).sort_values("y").to_csv(index=False))
    assert text.startswith("The rows are sorted by 'y'")


def test_the_risk_is_shown_only_where_it_is_asked_for():
    assert "Risk" not in summary(saved(table(200)))
    assert cli_json("run", "a.csv")["risk_interval"]["delta"] == 0.05
    for options in (
        ["a.csv", "--delta=0.05"],
        ["a.csv", "--second-moment=100"],
        ["--source=iid:features=3", "--rows=200"],
    ):
        assert "Risk" in summary(*options)
