"""Files and frames are learnt in time order, whatever order they are in."""

import io

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor, evaluate
from streamlearn.adapters import learn_from
from streamlearn.inputs import byte_stream
from streamlearn.session import shuffling, surveying, teaching
from streamlearn.session.session import Session
from support import cli, cli_json
from support.shop_panels import panel, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def walk(rows=400):
    random = np.random.default_rng(0)
    dates = pd.date_range("2022-01-01", periods=rows).strftime("%Y-%m-%d")
    x = random.normal(size=rows).round(3)
    return pd.DataFrame(
        {"date": dates, "x": x, "y": (x + random.normal(size=rows).cumsum()).round(3)}
    )


def by_shop(frame):
    return frame.sort_values("shop", kind="stable")


def jittered(frame):
    places = np.arange(len(frame)) + np.random.default_rng(0).uniform(0, 6, len(frame))
    return frame.iloc[places.argsort()]


def outcome(found):
    return found["rows"], found["metrics"], found["last_value"], found["weights"]


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(shuffling, "RUN_BYTES", 4000)
    monkeypatch.setattr(surveying, "HEAD_CELLS", 200)


LAYOUTS = [
    (walk(), lambda frame: frame[::-1], "newest first"),
    (walk(), jittered, "out of order"),
    (panel(), by_shop, "sorted by series"),
]


@pytest.mark.parametrize("options", [[], ["--delay=3d", "--derive=lag:y"], ["--time=date"]])
@pytest.mark.parametrize(("frame", "arrange", "words"), LAYOUTS)
def test_a_file_is_learnt_as_if_it_were_in_order(frame, arrange, words, options):
    expected = cli_json("run", saved(frame), *options, "--predictions=p0")
    assert expected["reordered"] is None
    found = cli_json("run", saved(given := arrange(frame)), *options, "--predictions=p")
    assert found["reordered"] == {"by": "date", "from": words}
    assert outcome(found) == outcome(expected)
    assert pd.read_csv("p").equals(pd.read_csv("p0").loc[given.index].reset_index(drop=True))


@pytest.mark.parametrize(("frame", "arrange", "words"), LAYOUTS)
def test_every_door_puts_the_rows_in_order(frame, arrange, words):
    early, late, lag = frame[:300], frame[300:], "lag:y"
    expected = cli_json("run", saved(early), "--derive", lag, "--save=m.sl")
    given = arrange(early)
    assert f"by 'date', as the rows are {words}" in cli("run", saved(given)).stdout
    assert cli_json("compare", "a.csv")["reordered"]["from"] == words
    learn_from(model := SMDRegressor(derive=lag), given)
    fitted = SMDRegressor(derive=lag).fit(given.drop(columns="y"), given["y"])
    assert model.weights == fitted.weights == pytest.approx(expected["weights"])

    scores, answers = cli_json("evaluate", "m.sl", saved(late)), cli("predict", "m.sl", "a.csv")
    given = arrange(late)
    assert outcome(cli_json("evaluate", "m.sl", saved(given))) == outcome(scores)
    assert evaluate("m.sl", given)["last_value"] == scores["last_value"]
    found = pd.read_csv(io.StringIO(cli("predict", "m.sl", "a.csv").stdout)).set_index(given.index)
    assert found.sort_index().to_csv(index=False) == answers.stdout


def test_no_shuffle_and_a_pipe_keep_the_order():
    frame = walk()[::-1]
    kept = cli_json("run", saved(frame), "--no-shuffle")
    (model := SMDRegressor()).learn_many(frame[["date", "x"]], frame["y"])
    assert (kept["reordered"], kept["weights"]) == (None, pytest.approx(model.weights))
    piped = cli("run", "-", input=frame.to_csv(index=False))
    assert "'date' goes back in 399 rows" in " ".join(piped.output.split())


def test_one_worker_sorts_a_file_that_is_out_of_order():
    expected = cli_json("run", saved(walk()))
    found = cli_json("run", saved(walk()[::-1]), "--workers=2")
    assert (found["shards"], found["metrics"]) == (1, expected["metrics"])


def test_a_file_for_each_series_is_one_panel():
    expected = cli_json("run", saved(panel()))
    names = [saved(rows, f"{shop}.csv") for shop, rows in panel().groupby("shop")]
    assert outcome(cli_json("run", *names)) == outcome(expected)


def test_the_time_is_the_date_that_the_rows_follow():
    frame, random = walk(), np.random.default_rng(0)
    born = pd.Timestamp("1960") + pd.to_timedelta(random.integers(15_000, size=400), "D")
    assert cli_json("run", saved(frame.assign(date=born)))["reordered"] is None
    sent = pd.to_datetime(frame["date"]) + pd.to_timedelta(random.integers(9, size=400), "D")
    frame = pd.concat([pd.DataFrame({"born": born, "sent": sent}), frame], axis=1)
    assert cli_json("run", saved(frame))["reordered"] is None
    assert cli_json("run", saved(frame[::-1]))["reordered"]["by"] == "date"
    assert cli_json("run", "a.csv", "--time=sent")["reordered"]["by"] == "sent"


def test_a_spool_that_spills_is_stable_and_even_however_the_times_tie(little_memory):
    times = np.random.default_rng(0).choice([0, 1, 5, 9], 3000, p=[0.1, 0.7, 0.1, 0.1]) * 1.0
    block = shuffling.Block(target=np.arange(3000.0), numbers=times[:, None], names=["t"])
    with shuffling.Spool() as spool:
        for start in range(0, 3000, 50):
            spool.add(block[start : start + 50])
        parts = list(spool.by_time("t"))
    assert max(len(part) for part, _ in parts) < 200
    assert all((part.target == places).all() for part, places in parts)
    assert np.concatenate([places for _, places in parts]).tolist() == sorted(
        range(3000), key=times.__getitem__
    )


def test_a_long_file_in_order_is_read_once(little_memory, monkeypatch):
    def refusing(*_):
        raise AssertionError

    monkeypatch.setattr(Session, "again", refusing)
    assert cli_json("run", saved(walk()))["final_rows"]["frozen_after"] == 320


def test_disorder_beyond_the_head_is_sorted_or_else_told(little_memory):
    frame = panel(shops=3, days=100)
    assert cli_json("run", saved(by_shop(frame)))["series"] == {"columns": ["shop"], "count": 3}
    swapped = pd.concat([walk()[200:], walk()[:200]])
    assert "'date' goes back in 1 row" in " ".join(cli("run", saved(swapped)).output.split())
    assert cli_json("run", saved(walk()[200:]), saved(walk()[:200], "b.csv"))["reordered"]


@pytest.mark.parametrize("more", [[], ["--delay=2d"]])
def test_a_sorted_run_that_dies_resumes_exactly(more, monkeypatch):
    def dying(self, lesson):
        if len(calls) == 3:
            raise SystemExit
        calls.append(teach(self, lesson))

    calls, teach = [], teaching.Teaching._teach
    monkeypatch.setattr(shuffling, "RUN_BYTES", 4000)
    options = ["run", saved(by_shop(panel(is_numbered=True))), "--checkpoint-every=50", *more]
    whole = cli_json(*options, "--save=w.sl", "--predictions=p0")
    options += ["--save=m.sl", "--resume=m.sl", "--predictions=p"]
    with monkeypatch.context() as patch:
        patch.setattr(teaching.Teaching, "_teach", dying)
        cli(*options)
    found = cli_json(*options)
    assert (outcome(found), found["reordered"]) == (outcome(whole), whole["reordered"])
    assert pd.read_csv("p").equals(pd.read_csv("p0"))


@pytest.mark.parametrize("name", ["a.csv", "b.csv"])
@pytest.mark.parametrize("first", [0, 30])
@pytest.mark.parametrize(("frame", "arrange", "words"), LAYOUTS[::2])
def test_a_file_that_has_grown_anywhere_teaches_only_its_new_rows(
    frame, arrange, words, first, name
):
    expected = cli_json("run", saved(frame))
    cli_json("run", saved(arrange(frame[:240])), "--save=m.sl")
    for last in (300, len(frame), len(frame)):
        found = cli_json(
            "run", saved(arrange(frame[first:last]), name), "--save=m.sl", "--resume=m.sl"
        )
    assert outcome(found) == outcome(expected)


def test_a_log_out_of_order_may_grow_at_its_end_with_late_rows():
    frame = jittered(walk())
    cli_json("run", saved(frame[:200]), "--save=m.sl")
    assert cli_json("run", saved(frame), "--resume=m.sl")["rows"] == 400


def test_new_rows_among_the_old_times_are_refused_or_told():
    frame = by_shop(panel())
    cli_json("run", saved(frame[(frame["shop"] > "shop 1") & (frame.index < 300)]), "--save=m.sl")
    for name in ("a.csv", "b.csv"):
        assert "cannot be told" in cli("run", saved(frame, name), "--resume=m.sl").stderr
    others = saved(frame[frame["shop"] <= "shop 1"], "c.csv")
    assert "100 rows came no later" in cli("run", others, "--resume=m.sl").stderr
