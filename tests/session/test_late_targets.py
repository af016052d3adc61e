"""`--time`, `--delay` and `--id`: a row is predicted now, and learnt when its target is known."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from river import evaluate as river_evaluate
from river import metrics

from streamlearn import SMDClassifier, SMDRegressor, load
from streamlearn.adapters import as_pairs, learn_from
from streamlearn.inputs import byte_stream
from streamlearn.model.late import matching
from support import cli, cli_json, same_weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
AGAIN = ["--resume", "m.sl", "--save", "m.sl"]


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 9000)


def hires(rows=1500):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"t": np.cumsum(random.integers(0, 3, rows)) * 1800})
    frame["warmth"], frame["dock"] = (
        random.normal(size=rows).round(3),
        random.choice(list("abc"), rows),
    )
    frame["y"] = (np.cumsum(random.normal(size=rows)) + 3 * frame["warmth"]).round(3)
    return frame


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name


@pytest.mark.parametrize(
    ("options", "moment", "delay"),
    [
        (["--delay", 7], None, 7),
        (["--time", "t", "--delay", "24h"], "t", 86_400),
        (["--delay", 1], None, 1),
    ],
)
@pytest.mark.parametrize("loss", ["abs", "logistic"])
def test_the_scores_are_rivers_while_the_level_rests(options, moment, delay, loss):
    """An awake level is taught by how late the rows are, which river does not tell a model."""
    frame, model, metric, positive = hires(), SMDRegressor(), metrics.MAE(), None
    frame["y"] = (np.random.default_rng(1).normal(size=len(frame)) + frame["warmth"]).round(3)
    # The column of `--time` is a clock and no plain number, so it serves neither as a feature.
    options = [*options, "--drop=t"]
    if loss == "logistic":
        frame["y"], positive = 1 * (frame["y"] > frame["y"].median()), 1
        model, metric, options = (
            SMDClassifier(positive=True),
            metrics.LogLoss(),
            [*options, "--positive=1"],
        )
    found = cli_json("run", saved(frame), "--loss", loss, *options)
    pairs, times = (
        as_pairs(saved(frame.drop(columns="t"), "b.csv"), positive=positive),
        iter(frame["t"]),
    )
    clock = moment and (lambda _: next(times))
    river_evaluate.progressive_val_score(pairs, model, metric, moment=clock, delay=delay)
    assert found["metrics"]["mae" if loss == "abs" else "log_loss"] == pytest.approx(metric.get())
    assert (found["rows"], found["weights"]) == (len(frame), model.weights)
    ranked = cli_json("compare", "a.csv", "--loss", loss, *options)
    assert ranked["candidates"][0]["metrics"].items() >= found["metrics"].items()


def test_the_baselines_wait_too():
    y = hires()["y"]
    found = cli_json("run", saved(hires()), "--delay", 10)
    assert found["last_value"]["mae"] == pytest.approx((y - y.shift(10).fillna(0)).abs().mean())
    means = y.expanding().mean().shift(10).fillna(0)
    assert found["baseline"]["rmse"] == pytest.approx(((y - means) ** 2).mean() ** 0.5)


def test_a_delayed_run_resumes_as_if_it_had_not_stopped():
    frame, options = hires(), ["--time", "t", "--delay", "1d", "--drop", "t"]
    whole = cli_json("run", saved(frame), *options, "--predictions", "p0")
    cli_json("run", saved(frame[:700], "b.csv"), *options, *AGAIN, "--predictions", "p")
    assert 30 < cli_json("inspect", "m.sl")["held"] < 70
    learn_from(model := load("m.sl"), saved(frame[700:], "c.csv"))
    found = cli_json("run", "c.csv", *AGAIN, "--predictions", "p")
    assert found["metrics"] == whole["metrics"]
    assert same_weights(found["weights"], whole["weights"])
    assert model.weights == whole["weights"]
    assert "t" not in found["weights"]
    assert pd.read_csv("p").equals(pd.read_csv("p0"))


def test_pairs_may_have_dates_and_a_timedelta():
    start, model = dt.datetime(2024, 1, 1), SMDRegressor()
    pairs = [({"at": start + dt.timedelta(hours=n), "x": n % 5}, n % 5) for n in range(200)]
    learn_from(model, source=pairs, time="at", delay=dt.timedelta(days=1))
    model.save("m.sl")
    assert cli_json("inspect", "m.sl")["held"] == 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--delay", "soon"], "such as 90s"),
        (["--delay", "2h"], "needs --time"),
        (["--time", "dock"], "neither dates nor numbers"),
        (["--time", "when"], "Unknown column"),
        (["--delay", 3, "--shuffle"], "cannot go with"),
        (["--delay", 3, "--id", "t"], "leave out --delay"),
        (["--delay", 3, "--workers", 2], "one sequential pass"),
    ],
)
def test_what_makes_no_sense_is_refused_before_anything_is_written(options, message, tmp_path):
    output = [] if "--workers" in options else ["--predictions", "p"]
    result = cli("run", saved(hires()), *options, "--save", "m.sl", *output)
    assert result.exit_code != 0
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def clicks(count=1500, lag=200):
    random, events = np.random.default_rng(0), []
    for number in range(count):
        x = {"price": round(random.normal(), 3), "ad": str(random.choice(list("uvw")))}
        events.append((number, {"id": f"e{number}", **x}))
        if number % 10:
            y = int(random.random() < 1 / (1 + np.exp(2 * x["price"])))
            events.append((number + lag * random.random(), {"id": f"e{number}", "click": y}))
    return [event for _, event in sorted(events, key=lambda event: event[0])]


def written(events, name):
    if name.endswith(".csv"):
        return saved(pd.DataFrame(events, columns=["id", "price", "ad", "click"]), name)
    with open(name, "w") as file:
        file.writelines(json.dumps(event) + "\n" for event in events)
    return name


CLICKS = ["--id", "id", "--target", "click", "--loss", "logistic", "--positive", 1]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_label_teaches_its_row_and_scores_the_answer_given_then(name):
    events, model, waiting, metric = clicks(), SMDClassifier(positive=1), {}, metrics.LogLoss()
    for event in map(dict, events):
        key = event.pop("id")
        if "click" in event:
            x, chance = waiting.pop(key)
            metric.update(event["click"], chance)
            model.learn_one(x, event["click"])
        else:
            waiting[key] = event, model.predict_proba_one(event)[1]
    found = cli_json("run", written(events, name), *CLICKS, "--predictions", "p", "--keep", "id")
    assert found["metrics"]["log_loss"] == pytest.approx(metric.get())
    assert (found["weights"], found["held"]) == (model.weights, len(waiting))
    answers = pd.read_csv("p").set_index("id")["probability"].dropna()
    assert answers["e1490"] == pytest.approx(waiting["e1490"][1])
    assert len(answers) == 1500


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("first", [3, 1200])
def test_held_rows_survive_a_save(first, name):
    events = clicks()
    whole = cli_json("run", written(events, f"all{name}"), *CLICKS)
    held = cli_json("run", written(events[:first], name), *CLICKS, *AGAIN)["held"]
    assert cli_json("inspect", "m.sl")["held"] == held > 0
    found = cli_json("run", written(events[first:], f"more{name}"), *AGAIN)
    assert found["metrics"] == whole["metrics"]
    assert same_weights(found["weights"], whole["weights"])


def test_rows_and_labels_that_find_no_partner_are_counted(monkeypatch):
    monkeypatch.setattr(matching, "MOST_HELD", 2)
    events = [{"id": key, "price": 1.0} for key in "abc"]
    events += [{"id": key, "click": 1} for key in "abbz"] + [{"id": "d", "price": 2.0, "click": 0}]
    result = cli("run", written(events, "a.csv"), *CLICKS, "--json")
    found = json.loads(result.stdout)
    counts = [found[key] for key in ("rows", "held", "expired", "unmatched", "repeated")]
    assert counts == [2, 1, 1, 2, 1]
    assert "2 labels had no row" in result.stderr


@pytest.mark.parametrize("delay", [3, 400])
def test_delayed_words_and_tags_survive_a_save(delay):
    random, words = np.random.default_rng(0), [f"word{letter}" for letter in "abcdefghijklmnopq"]
    rows = [
        {
            "note": " ".join(random.choice(words, 9)),
            "tags": list(random.choice(words, 2)),
            "town": f"town {n % 7}",
            "x": round(random.normal(), 3),
        }
        for n in range(900)
    ]
    rows = [x | {"y": x["note"].count("worda") + 3 * ("wordb" in x["tags"])} for x in rows]
    options = ["--target=y", "--delay", delay]
    whole = cli_json("run", written(rows, "all.jsonl"), *options)
    prompt = cli_json("run", "all.jsonl", "--target=y")
    assert whole["weights"].keys() == prompt["weights"].keys()
    cli_json("run", written(rows[:500], "a.jsonl"), *options, *AGAIN)
    found = cli_json("run", written(rows[500:], "b.jsonl"), *AGAIN)
    assert found["metrics"] == whole["metrics"]
    assert same_weights(found["weights"], whole["weights"])
