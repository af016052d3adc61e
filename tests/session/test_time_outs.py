"""`--wait` and `--otherwise`, for logs that report only their positives."""

import json
import math
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streamlearn
from streamlearn import DataError, SMDBandit, SMDClassifier, UsageError, load
from streamlearn.adapters import learn_from
from streamlearn.inputs import byte_stream
from streamlearn.model import feeding
from streamlearn.model.late import matching
from streamlearn.serving import live as live_module
from streamlearn.serving.live import live_model, recover
from streamlearn.session.reading import Reading
from support import cli, cli_json, same_weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
AGAIN = ["--resume", "m.sl", "--save", "m.sl"]
JOIN = ["--id", "id", "--target", "click", "--time", "t", "--drop", "t"]
WAIT = [*JOIN, "--wait", "1m", "--otherwise", "0"]
LAG = "--derive=lag:click,by=ip,mean=5,sums=true"


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 5000)


def shown(rows=1200, labels=(1,)):
    """Make an advert a second, each with its true outcome."""
    random = np.random.default_rng(0)
    price, ip = random.normal(size=rows).round(2), random.integers(0, 20, rows)
    is_clicked = random.random(rows) < 1 / (1 + np.exp(1.5 + price - 2 * (ip < 4)))
    outcomes = np.where(is_clicked, random.choice(labels, rows), 0).tolist()
    return [
        {"id": f"e{t}", "t": t, "price": float(price[t]), "ip": f"ip{ip[t]}", "click": outcomes[t]}
        for t in range(rows)
    ]


def log_of(adverts, longest=60):
    """Report each advert without its outcome, and each click up to `longest` seconds later."""
    random, events = np.random.default_rng(1), []
    for advert in adverts:
        events.append({key: cell for key, cell in advert.items() if key != "click"})
        if advert["click"]:
            later = advert["t"] + int(random.integers(longest + 1))
            events.append({"id": advert["id"], "t": later, "click": advert["click"]})
    return sorted((e for e in events if e["t"] <= adverts[-1]["t"]), key=lambda e: e["t"])


def written(events, name="a.jsonl"):
    if name.endswith(".csv"):
        pd.DataFrame(events, dtype=object).to_csv(name, index=False)
    else:
        Path(name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return name


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ((1,), ["--loss=logistic"]),
        ((1, 2), ["--loss=logistic"]),
        ((3, 8), ["--loss=squared", "--interval=0.8"]),
        ((1, 4), ["--loss=poisson"]),
    ],
)
def test_it_learns_and_scores_as_if_every_label_came_after_the_wait(labels, options):
    adverts = shown(labels=labels)
    found = cli_json(
        "run", written(log_of(adverts)), *WAIT, *options, "--predictions=a", "--keep=id"
    )
    whole = ["--target=click", "--time=t", "--drop=t,id", "--delay=61s", "--predictions=b"]
    cli_json("run", written(adverts, "b.jsonl"), *whole, *options)
    answers = pd.read_csv("a").drop_duplicates("id").drop(columns="id").reset_index(drop=True)
    pd.testing.assert_frame_equal(answers[200:], pd.read_csv("b")[200:], check_dtype=False)
    assert (found["rows"], found["held"], found["late"]) == (1139, 61, 0)
    assert found["timed_out"] == sum(not advert["click"] for advert in adverts[:1139])


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("options", [WAIT, [*JOIN[:4], "--drop=t", "--wait=40", "--otherwise=0"]])
def test_a_run_that_is_cut_anywhere_ends_alike(name, options):
    events = log_of(shown(), longest=80)
    whole = cli_json("run", written(events, f"all{name}"), *options, LAG)
    assert (whole["loss"], whole["late"] > 20) == ("logistic", True)
    for rows in (3, 700, len(events)):
        found = cli_json("run", written(events, name), *options, LAG, *AGAIN, "--rows", rows)
    for key in ("rows", "held", "late", "timed_out", "metrics"):
        assert found[key] == whole[key]
    assert same_weights(found["weights"], whole["weights"])


def test_a_frame_is_learnt_as_its_file_is():
    events, model = log_of(shown()), SMDClassifier()
    found = cli_json("run", written(events), *WAIT)
    roles = {"id": "id", "target": "click", "time": "t", "drop": "t"}
    learn_from(model, pd.DataFrame(events), **roles, wait="1m", otherwise=0)
    assert model.weights == pytest.approx(found["weights"])
    assert set(model.predict_proba_one({"price": 1.0})) == {0, 1}


def test_a_files_dates_are_its_clock_and_empty_cells_beside_ones_time_out():
    frame = pd.DataFrame(shown(), dtype=object).replace({"click": {0: None}})
    frame["t"] = pd.to_datetime(frame["t"].astype(int), unit="m")
    frame.to_csv("a.csv", index=False)
    found = cli_json("run", "a.csv", *JOIN[:4], "--wait=1h", "--otherwise=0")
    assert (found["rows"], found["held"]) == (1139, 61)
    assert found["labels"]["1"] == frame["click"][:1139].count()


def test_odd_rows_are_counted():
    events = [{"id": key, "t": 0, "price": 1.0} for key in "abc"]
    events += [{"id": key, "t": 60, "click": 1} for key in "aaz"]
    events += [{"id": "a", "t": 60, "price": 2.0}, {"t": 61}, {"id": "b", "t": 0, "click": 1}]
    result = cli("run", written([*events, {"t": 121}]), *WAIT, "--json")
    found = json.loads(result.stdout)
    keys = ("held", "timed_out", "late", "repeated", "unmatched", "replaced", "without_id")
    assert [found[key] for key in keys] == [0, 2, 1, 1, 1, 1, 0]
    assert found["labels"] == {"1": 1, "0": 2}
    assert "1 labels came after the wait" in result.stderr


def test_one_wild_time_ends_no_wait():
    events = log_of(shown(300))
    events.insert(200, {"id": "wild", "t": 10**9, "price": 1.0})
    found = cli_json("run", written(events), *WAIT)
    assert (found["late"], found["held"]) == (0, 61)


def test_a_wait_alone_drops_rows_and_learns_labels_as_they_come():
    adverts = shown(300)
    events = [{key: a[key] for key in ("id", "t", "price")} for a in adverts]
    events += [{"id": a["id"], "t": a["t"] + 5, "click": a["click"]} for a in adverts[:290:2]]
    found = cli_json("run", written(sorted(events, key=lambda e: e["t"])), *JOIN, "--wait=1m")
    assert (found["rows"], found["expired"], found["held"]) == (145, 119, 36)


def test_at_the_limit_no_label_is_guessed(monkeypatch):
    monkeypatch.setattr(matching, "MOST_HELD", 30)
    result = cli("run", written(log_of(shown())), *WAIT, "--json")
    found = json.loads(result.stdout)
    assert found["rows"] + found["held"] + found["turned_away"] == 1200
    assert (found["late"], found["turned_away"]) == (0, 600)
    assert "which is the limit" in result.stderr


@pytest.mark.parametrize("more", [[], ["--loss=abs"], ["--checkpoint-every=500"], ["--wait=2m"]])
def test_a_log_of_only_clicks_is_refused(more):
    result = cli("run", written(log_of(shown())), *JOIN, *more, "--save=m.sl")
    assert result.exit_code == 1
    assert "--wait 1h --otherwise 0" in " ".join(result.stderr.split())
    assert not Path("m.sl").exists()


def test_a_model_whose_otherwise_is_a_word_predicts():
    events = [e | {"click": "yes"} if "click" in e else e for e in log_of(shown(300))]
    cli_json("run", written(events), *JOIN, "--wait=1m", "--otherwise=no", "--save=m.sl")
    answers = cli("predict", "m.sl", "a.jsonl").stdout.splitlines()[1:]
    assert {answer.split(",")[0] for answer in answers} == {"no", "yes"}


def test_python_refuses_it_too():
    with pytest.raises(DataError, match="--otherwise"):
        learn_from(SMDClassifier(), written(log_of(shown())), id="id", target="click")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--wait=5"], "needs --id"),
        (["--id=id", "--otherwise=0"], "needs --wait"),
        (["--id=id", "--wait=1h"], "--wait 1h needs --time"),
        (["--id=id", "--wait=soon"], "--wait is a number of rows"),
        (["--id=id", "--wait=0"], "more than 0"),
        (["--id=id", "--wait=5", "--otherwise=no", "--loss=abs"], "is no number"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    result = cli("run", written(log_of(shown(50))), "--target=click", *options)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_a_lag_sees_only_the_labels_that_were_known():
    adverts, seen = shown(400), []

    def spy(_, block, *rest, original=feeding._run):
        seen.extend(x for x, y in zip(block.to_records(), rest[0], strict=True) if math.isnan(y))
        original(_, block, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feeding, "_run", spy)
        lags = [LAG, "--derive=lag:price,by=ip"]
        cli_json("run", written(log_of(adverts)), *WAIT, *lags, "--save=m.sl")
    assert len(seen) == len(adverts)
    by_ip = defaultdict(list)
    for advert, x in zip(adverts, seen, strict=True):
        earlier = by_ip[advert["ip"]]
        known = [a["click"] for a in earlier if a["t"] + 60 < advert["t"]][-5:]
        expected = [known[-1] if known else np.nan, sum(known), len(known)]
        expected.append(earlier[-1]["price"] if earlier else np.nan)
        names = [f"click.lag1.by.ip{end}" for end in ("", ".sum5", ".count5")]
        found = [x[name] for name in (*names, "price.lag1.by.ip")]
        assert found == pytest.approx(expected, nan_ok=True)
        earlier.append(advert)
    model, x = load("m.sl"), {"t": 400, "ip": "ip1", "price": 0.0}
    answers = cli("predict", "m.sl", written([x, x], "x.jsonl")).stdout.splitlines()
    assert float(answers[1].split(",")[1]) == pytest.approx(model.predict_proba_one(x)[1])


def test_an_address_that_came_once_is_not_saved_after_its_wait():
    adverts = shown(400)
    adverts[100]["ip"] = "10.20.30.40"
    cli_json("run", written(log_of(adverts)), *WAIT, LAG, "--save=m.sl")
    assert "10.20.30.40" not in repr(streamlearn.store.ModelFile("m.sl").tree)
    assert b"10.20.30.40" not in Path("m.sl").read_bytes()


def test_merged_models_go_on_waiting():
    adverts = shown()
    for name, own in (("a", adverts[::2]), ("b", adverts[1::2])):
        events = [event for event in log_of(own, longest=40) if event["t"] < 600]
        cli_json("run", written(events, f"{name}.jsonl"), *WAIT, "--save", f"{name}.sl")
    assert cli("merge", "a.sl", "b.sl", "--save=m.sl").exit_code == 0
    later = [e for own in (adverts[::2], adverts[1::2]) for e in log_of(own, 40) if e["t"] >= 600]
    found = cli_json("run", written(sorted(later, key=lambda e: e["t"])), *AGAIN)
    assert (found["rows"], found["held"], found["unmatched"], found["late"]) == (1139, 61, 0, 0)
    assert found["labels"]["1"] == sum(advert["click"] for advert in adverts[:1139])


def test_evaluate_joins_a_later_log_to_the_held_rows_but_not_a_labelled_table():
    adverts = shown()
    events = log_of(adverts)
    learnt = cli_json("run", written([e for e in events if e["t"] < 600]), *WAIT, "--save=m.sl")
    found = cli_json("evaluate", "m.sl", written([e for e in events if e["t"] >= 600], "b.jsonl"))
    others = [a | {"id": f"other{a['t']}"} for a in adverts[learnt["rows"] : 1139]]
    table = cli_json("evaluate", "m.sl", written(others, "c.jsonl"))
    assert (found["rows"], found["unmatched"]) == (1139 - learnt["rows"], 0)
    assert found["metrics"]["log_loss"] == pytest.approx(table["metrics"]["log_loss"])
    assert table["rows"] == len(others)


def test_rows_that_format_2_held_still_find_their_labels():
    shutil.copy(Path(__file__).parents[1] / "models" / "v2-joined.model", "m.sl")
    labels = [{"id": key, "click": 1} for key in ("a", "b", 7.0, "z")]
    found = cli_json("run", written(labels), *AGAIN)
    assert [found[key] for key in ("rows", "held", "repeated", "unmatched")] == [3, 1, 1, 1]
    rows = [{"id": key, "price": 1.0} for key in "xyz"]
    found = cli_json("run", written(rows, "b.jsonl"), *AGAIN, "--wait=1", "--otherwise=0")
    assert (found["timed_out"], found["held"]) == (2, 2)


def test_compare_waits_too():
    cli_json("compare", written(log_of(shown())), *WAIT, "--step=auto", "--save=m.sl")
    assert cli_json("inspect", "m.sl")["rows"] == 1139


def test_an_idle_server_ends_waits_exactly_once(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(live_module.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(live_module, "CHECKPOINT_SECONDS", 1000.0)
    cli_json("run", written(log_of(shown(300))), *WAIT, LAG, "--save=m.sl")
    with live_model("m.sl") as live:
        live.tend()
        live.predict(b'{"id": "x", "t": 300, "price": 1, "ip": "ip1"}')
        live.predict(b'{"id": "y", "price": 1, "ip": "ip1"}')
        assert live.learn(b'{"id": "x", "click": 1}')["late"] == 0
        for clock[0], held in ((0.0, 62), (30.0, 32), (61.0, 0)):
            live.tend()
            assert live.describe()["held"] == held
        assert live.learn(b'{"id": "y", "click": 1}')["late"] == 1
        for suffix in ("", ".wal"):
            shutil.copy(f"m.sl{suffix}", f"killed.sl{suffix}")
    recover("killed.sl")
    found, expected = cli_json("inspect", "killed.sl"), cli_json("inspect", "m.sl")
    assert found["rows"] == 302
    assert (found["weights"], found["metrics"]) == (expected["weights"], expected["metrics"])


@pytest.mark.parametrize("is_bandit", [False, True])
def test_a_server_makes_a_model_from_python_wait(is_bandit, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(live_module.time, "monotonic", lambda: clock[0])
    model = SMDBandit(["a", "b"]) if is_bandit else SMDClassifier()
    for row in range(50):
        model.learn_one({"price": row % 7}, *["a"][:is_bandit], row % 2)
    model.save("m.sl")
    with (
        pytest.raises(UsageError, match="needs --time"),
        live_model("m.sl", Reading(id="id", wait="1m")),
    ):
        pass
    with pytest.raises(UsageError, match="as a feature"), live_model("m.sl", Reading(id="price")):
        pass
    with live_model("m.sl", Reading(id="id", time="t", wait="1m", otherwise="0")) as live:
        live.predict(b'[{"id": "x", "price": 1}, {"id": "z", "price": 2}]')
        assert live.learn(b'{"id": "x", "y": 1}')["unmatched"] == 0
        for clock[0], held in ((0.0, 2), (30.0, 2), (61.0, 0)):
            live.tend()
            assert live.describe()["held"] == held
    found = cli_json("inspect", "m.sl")
    assert (found["rows"], found["timed_out"]) == (52, 1)
    assert not {"id", "t"} & {name.split("=")[0] for name in found["weights"]}
