"""A served bandit, whose rewards come late."""

import json
import shutil
from collections import Counter

import pytest

from streamlearn import DataError, SMDBandit, load
from streamlearn.serving.answering import Answering
from streamlearn.serving.live import live_model
from streamlearn.session.reading import Reading
from streamlearn.store import ModelFile
from support import cli_json
from support.offers import OFFERS, logged, visitors
from support.servers import predicted, server, succeed, write_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def waiting_model(*options):
    rows = [row | {"id": f"old{at}"} for at, row in enumerate(logged(30))]
    log = write_rows("log.jsonl", rows), "--action=offer", "--propensity=chance", "--target=sold"
    succeed("run", *log, "--id=id", *options, "--save=m.sl")
    return cli_json("inspect", "m.sl")["actions"]


def asked(count):
    return [x | {"id": f"new{at}"} for at, x in enumerate(visitors(count, seed=1))]


def test_choices_survive_a_kill_and_earn_their_rewards():
    before, rows = waiting_model(), asked(60)
    shutil.copy("m.sl", "unbroken.sl")
    rewards = [{"id": row["id"], "sold": at % 2} for at, row in enumerate(rows)]
    with server("m.sl", "--learn") as process:
        post, answers = process.client(), []
        for row in rows[:40]:
            # A row with no id is not logged, and so must not move the later draws.
            assert post("/predict", {"age": 30, "open_actions": ["x"]})["prediction"] == "x"
            answers.append(post("/predict", row))
        post("/learn", rewards[:10])
        assert 'label="gift"' in post("/metrics")
        assert post.send("/predict?explain=2", rows[0])[0] // 100 == 4
    with live_model("m.sl") as live:
        answers += live.predict(json.dumps(rows[40:]).encode())
        live.learn(json.dumps(rewards[10:]).encode())
    chosen = Counter(answer["prediction"] for answer in answers)
    assert cli_json("inspect", "m.sl")["actions"] == Counter(before) + chosen
    assert len(chosen) == 3
    write_rows("events.jsonl", [*rows[:40], *rewards[:10], *rows[40:], *rewards[10:]])
    succeed("run", "events.jsonl", "--resume=unbroken.sl", "--save=unbroken.sl")
    assert load("unbroken.sl").weights == load("m.sl").weights


def test_a_choice_that_waits_in_vain_earns_the_other_reward():
    waiting_model("--wait=5", "--otherwise=0")
    with live_model("m.sl") as live:
        answers = [live.predict(json.dumps(row).encode()) for row in asked(25)]
        live.learn(b'{"id": "new21", "sold": 1}')
        for row in asked(35)[25:]:
            answers.append(live.predict(json.dumps(row).encode()))
    found, old = cli_json("inspect", "m.sl"), logged(30)
    taught = [row["offer"] for row in old] + [answer["prediction"] for answer in answers]
    assert found["actions"] == Counter(taught[: found["rows"]])
    assert (found["rows"], found["held"], found["timed_out"]) == (59, 6, 28)


def test_a_bandit_from_python_learns_whole_rows():
    SMDBandit([1, 2]).save("m.sl")
    with live_model("m.sl", Reading(target="reward")) as live:
        assert live.predict(b'{"age": 3}') in [
            {"prediction": action, "probability": 0.5} for action in (1, 2)
        ]
        for action in (2, "2", "gift", 2):
            row = {"age": 3, "action": action, "propensity": 0.5, "reward": 1}
            live.learn(json.dumps(row).encode())
        for fault, message in [({"propensity": 2}, "propensity"), ({"action": None}, "no action")]:
            with pytest.raises(DataError, match=message):
                live.learn(json.dumps(row | fault).encode())
    assert cli_json("inspect", "m.sl")["actions"] == {"1": 0, "2": 3, "gift": 1}
    assert set(load("m.sl").estimate_one({"age": 3})) == {1, 2, OFFERS[1]}


def test_a_read_only_server_draws_as_predict_does():
    waiting_model()
    rows = visitors(30)
    expected = predicted("m.sl", rows)
    served = Answering(ModelFile("m.sl"))
    answers = [served.predict(json.dumps(row).encode()) for row in rows[:10]]
    assert answers + served.predict(json.dumps(rows[10:]).encode()) == expected


def test_odd_lists_of_actions_harm_no_later_row():
    waiting_model()
    with live_model("m.sl") as live:
        for key in ({}, {"id": "a"}):
            with pytest.raises(DataError, match="neither a list of actions nor text"):
                live.predict(json.dumps(key | {"age": 3, "open_actions": {"gift": True}}).encode())
        live.predict(b'{"id": "b", "age": 3, "open_actions": [true]}')
        answers = live.predict(json.dumps([row | {"new": 1} for row in asked(20)]).encode())
    assert 0 not in [answer["prediction"] for answer in answers]
