"""A bandit on the command line: learning from logs, simulating, and judging a policy."""

import csv
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import streamlearn
from streamlearn import SMDBandit, load
from support import cli, cli_json
from support.offers import OFFERS, logged, value_of, visitors
from support.pages import Page
from support.servers import succeed, write_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")
LOG = ("--action=offer", "--propensity=chance")


def write_csv(path, rows):
    pl.DataFrame(rows).write_csv(path)
    return path


def choices_in(text):
    rows = csv.DictReader(io.StringIO(text))
    return [(row["prediction"], float(row["probability"] or "nan")) for row in rows]


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    succeed("run", write_csv(folder / "log.csv", logged(3000)), *LOG, "--save", folder / "m.sl")
    return folder / "m.sl"


def test_a_run_estimates_its_reward_beside_the_logs():
    rows = logged(4000)
    found = cli_json("run", write_csv("log.csv", rows), *LOG, "--predictions=p.csv")
    earned = value_of(rows, [offer for offer, _ in choices_in(Path("p.csv").read_text())])
    assert found["metrics"] == {"reward": pytest.approx(earned, abs=0.03)}
    assert found["baseline"]["reward"] == pytest.approx(np.mean([row["sold"] for row in rows]))
    assert found["actions"] == {o: sum(row["offer"] == o for row in rows) for o in OFFERS}
    assert (found["numeric"], found["categorical"]) == (["age"], ["device"])


def test_evaluate_gives_the_doubly_robust_value_of_predicts_choices(policy):
    rows = logged(5000, seed=1)
    value = cli_json("evaluate", policy, write_csv("new.csv", rows))["policy_value"]
    chosen = choices_in(succeed("predict", policy, "new.csv").stdout)
    truth = value_of(rows, [offer for offer, _ in chosen])
    assert value["logged"] < value["lower"] < truth < value["upper"] < truth + 0.08
    assert value["is_reliable"]
    # The textbook's estimate, of the choices as they were drawn.
    model, terms = load(policy), []
    for x, row, (offer, _) in zip(visitors(5000, 1), rows, chosen, strict=True):
        guess = model.estimate_one(x)[offer]
        terms.append(guess + (offer == row["offer"]) * (row["sold"] - guess) / row["chance"])
    assert value["estimate"] == pytest.approx(np.mean(terms), abs=0.005)
    assert streamlearn.evaluate(model, "new.csv")["policy_value"] == value


def test_intervals_cover_under_small_propensities(policy):
    model, rows = load(policy), visitors(5000, 99)
    truth = value_of(rows, model.choose_many(rows)["prediction"])
    logs = (pl.DataFrame(logged(500, seed, (0.98, 0.01, 0.01))) for seed in range(15))
    values = [streamlearn.evaluate(model, log)["policy_value"] for log in logs]
    assert all(value["lower"] < truth < value["upper"] for value in values)
    assert not any(value["is_reliable"] for value in values)


@pytest.mark.parametrize(("rows", "chances"), [(300, (0.98, 0.01, 0.01)), (3000, (1.0, 0.0, 0.0))])
def test_evaluate_says_when_the_log_holds_too_little(policy, rows, chances):
    said = succeed("evaluate", policy, write_csv("new.csv", logged(rows, 1, chances))).stdout
    assert "holds too little of the policy's actions" in " ".join(said.split())
    assert "is better." not in said.replace("which is better.", "")


def test_a_log_without_propensities_teaches_but_cannot_judge():
    write_csv("log.csv", pl.DataFrame(logged(300)).drop("chance"))
    assert "no propensity" in succeed("run", "log.csv", "--action=offer", "--save=m.sl").stdout
    result = cli("evaluate", "m.sl", "log.csv")
    assert (result.exit_code, "--propensity" in result.stderr) == (2, True)


def test_a_misread_log_gets_advice_that_suits_a_bandit():
    write_csv("log.csv", [row | {"sold": "no"} for row in logged(50)])
    assert "Write a reward as a number" in " ".join(cli("run", "log.csv", *LOG).stderr.split())
    said = cli("run", write_csv("log.csv", logged(50)), "--propensity=chance").stderr
    assert "--action names another column" in " ".join(said.split())


def test_a_wait_may_be_added_with_no_new_rows():
    write_csv("log.csv", [{"id": f"r{at}"} | row for at, row in enumerate(logged(50))])
    succeed("run", "log.csv", *LOG, "--drop=id", "--save=m.sl")
    late = "--id=id", "--wait=3", "--otherwise=0"
    said = succeed("run", "log.csv", "--resume=m.sl", "--save=m.sl", *late).stdout
    assert "0 rows held" in " ".join(said.split())


def test_bad_choices_are_bad_rows():
    rows = [row | {"open_actions": None} for row in logged(100)]
    faults = [{"chance": 0.0}, {"chance": 1.01}, {"chance": None}, {"offer": None}]
    for row, fault in zip(rows[10:], [*faults, {"open_actions": "x|y"}], strict=False):
        row |= fault
    write_csv("log.csv", rows)
    result = succeed("run", "log.csv", *LOG, "--target=sold", "--save=m.sl")
    said = " ".join(result.stderr.split())
    assert "log.csv, line 12: the propensity in 'chance' is 0, and not within (0, 1]" in said
    assert "no action in 'offer'" in said
    assert "is not among the open_actions" in said
    found = cli_json("inspect", "m.sl")
    assert (found["rows"], found["skipped"], set(found["actions"])) == (95, 5, set(OFFERS))


@pytest.mark.parametrize("late", [(), ("--delay=7",)])
def test_resuming_changes_no_choice(late):
    rows = logged(600)
    for row in rows[250::3]:
        row["offer"] = "voucher"
    options = write_csv("log.csv", rows), *LOG, *late
    whole = cli_json("run", *options, "--predictions=whole.csv", "--save=whole.sl")
    for count in (1, 40, 250, 251, 600):
        resume = "--resume=m.sl", "--save=m.sl", "--predictions=p.csv"
        found = cli_json("run", *options, *resume, "--rows", count)
    assert Path("p.csv").read_text() == Path("whole.csv").read_text()
    assert (found["weights"], found["metrics"]) == (whole["weights"], whole["metrics"])


def test_a_simulation_is_the_loop_that_python_would_write():
    rows = visitors(800)
    labels = ["young" if x["age"] < 40 else x["device"] for x in rows]
    write_csv("labels.csv", [x | {"y": y} for x, y in zip(rows, labels, strict=True)])
    options = "labels.csv", "--simulate-bandit", "--seed=5", "--predictions=p.csv"
    cli_json("run", *options, "--rows=2", "--save=m.sl")
    found = cli_json("run", *options, "--resume=m.sl", "--save=m.sl")
    model, chosen = SMDBandit(labels[:1], seed=5), []
    for x, y in zip(rows, labels, strict=True):
        chosen.append(choice := model.choose_one(x))
        model.learn_one(x, choice[0], choice[0] == y)
        model._head.add_actions([y])
    assert choices_in(Path("p.csv").read_text()) == chosen
    right = np.mean([action == y for (action, _), y in zip(chosen, labels, strict=True)])
    assert found["metrics"]["reward"] == pytest.approx(right)
    assert found["baseline"]["reward"] == pytest.approx(1 / 3, abs=0.01)
    assert cli_json("evaluate", "m.sl", "labels.csv")["metrics"]["reward"] > right > 0.8


@pytest.mark.parametrize("options", [(), ("--action=action", "--propensity=probability")])
def test_vowpal_wabbits_labels(options):
    rows, number = logged(1500), {offer: at + 1 for at, offer in enumerate(OFFERS)}
    lines = [
        f"{number[r['offer']]}:{-r['sold']}:{r['chance']} | age:{r['age']} {r['device']}\n"
        for r in rows
    ]
    Path("log.vw").write_text("".join([*lines, "1:-1:0 | age:30\n", "1:x:0.5 | age:30\n"]))
    found = cli_json("run", "log.vw", *options, "--save=m.sl")
    assert (found["rows"], found["skipped"]) == (1500, 2)
    assert found["baseline"]["reward"] == pytest.approx(np.mean([row["sold"] for row in rows]))
    assert cli_json("evaluate", "m.sl", "log.vw")["policy_value"]["lower"] > 0.5
    Path("new.vw").write_text("| age:20 phone\n2 3 | age:20 desk\n")
    chosen = choices_in(succeed("predict", "m.sl", "new.vw").stdout)
    assert [action for action, _ in chosen] == ["1", "3"]
    assert "log of choices" in cli("fit", "log.vw").stderr


@pytest.mark.parametrize("listed", [["gift", "never met"], "gift | never met", [3, 4]])
def test_predict_keeps_to_the_open_actions(policy, listed):
    rows = [x | {"open_actions": listed} for x in visitors(200)] + visitors(200)
    chosen = choices_in(succeed("predict", policy, write_rows("new.jsonl", rows)).stdout)
    expected = {"3", "4"} if listed == [3, 4] else {"gift", "never met"}
    assert {offer for offer, _ in chosen[:200]} == expected
    assert {offer for offer, _ in chosen[200:]} == set(OFFERS)


def test_late_rewards_go_to_the_logged_actions():
    rows, events = logged(400), []
    for at, row in enumerate(rows):
        events.append({"id": f"r{at}"} | {key: row[key] for key in row if key != "sold"})
        if at >= 5:
            events.append({"id": f"r{at - 5}", "sold": rows[at - 5]["sold"]})
    # The bandit must not learn this for a draw that nobody saw.
    events.append({"id": "other", "age": 30, "device": "desk", "sold": 1})
    write_rows("log.jsonl", events)
    found = cli_json("run", "log.jsonl", *LOG, "--id=id", "--target=sold", "--save=m.sl")
    prompt = cli_json("run", write_csv("log.csv", rows[:-5]), *LOG)
    assert (found["actions"], found["baseline"]) == (prompt["actions"], prompt["baseline"])
    assert (found["held"], found["unmatched"]) == (5, 1)
    judged = cli_json("evaluate", "m.sl", "log.jsonl")["policy_value"]
    assert judged["logged"] == pytest.approx(prompt["baseline"]["reward"])


def test_the_report_and_inspect():
    rows = [row | {"offer": row["offer"].replace("gift", "<b>gift")} for row in logged(1500)]
    succeed("run", write_csv("log.csv", rows), *LOG, "--report=r.html", "--save=m.sl")
    succeed("evaluate", "m.sl", "log.csv", "--report=e.html")
    for name in ("r.html", "e.html"):
        page = Page(Path(name).read_text())
        shown = {"the log", "Each action's share", "What favours each action", "<b>gift", "age"}
        assert shown <= set(page.texts)
        assert "b" not in page.tags
    weights = cli_json("inspect", "m.sl")["weights"]
    assert weights["<b>gift"]["age"] > weights["shipping"]["age"] > weights["discount"]["age"]
    assert "For discount" in succeed("inspect", "m.sl").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("merge MODEL MODEL --save m.sl", "cannot be merged"),
        ("export MODEL --to sql", "cannot be exported"),
        ("predict MODEL log.csv --explain 2", "cannot give reasons"),
        ("forecast MODEL --horizon 3", "cannot forecast"),
        ("run log.csv --action offer --workers 2", "cannot be merged from shards"),
        ("run log.csv --action offer --interval 0.9", "cannot go with --interval"),
        ("run log.csv --action offer --loss abs", "cannot go with --loss"),
        ("run log.csv --action offer --step 0.1", "cannot go with --step"),
        ("run log.csv --action offer --series device", "cannot go with --series"),
        ("run log.csv --action ofer", "Did you mean 'offer'"),
        ("run log.csv --action sold", "is no reward"),
        ("run log.csv --action offer --target offer", "both --action and the target"),
        ("run log.csv --action offer --propensity offer", "both --propensity and --action"),
        ("run log.csv --action offer --simulate-bandit", "is for labelled rows"),
        ("run log.csv --simulate-bandit --delay 3", "cannot go with --id or --delay"),
        ("run log.csv --resume MODEL --action device", "is a feature of the bandit"),
        ("run log.csv --resume plain.sl --action offer", "are for a bandit"),
    ],
)
def test_refusals(policy, command, message):
    write_csv("log.csv", logged(50))
    if "plain.sl" in command:
        succeed("run", "log.csv", "--save=plain.sl")
    result = cli(*(policy if word == "MODEL" else word for word in command.split()))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in " ".join(result.stderr.split())


@pytest.mark.parametrize("shared", ["", "shared | age:30\n"])
def test_a_line_for_each_action_is_refused(shared):
    Path("log.vw").write_text(f"{shared}0:-1:0.5 | gift\n| discount\n\n" * 20)
    result = cli("run", "log.vw")
    assert (result.exit_code, "a line for each action" in result.stderr) == (1, True)


def test_a_column_of_ids_is_no_action():
    write_csv("log.csv", [{"id": f"r{at}"} | row for at, row in enumerate(logged(1002))])
    result = cli("run", "log.csv", "--action=id")
    assert "of 1,002 rows were skipped" in result.stderr
    assert "only 1,000 actions" in " ".join(result.stderr.split())
