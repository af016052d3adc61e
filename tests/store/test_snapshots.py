"""Snapshots, `versions` and `restore`, from the command line and from Python."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import streamlearn
from streamlearn import DataWarning, SMDRegressor, UsageError
from streamlearn.store.snapshots import least_useful
from support import cli, cli_json
from support.servers import orders, predicted, succeed, write_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")
ASKED = orders(5, 9000)
FOLDER = Path("m.sl.versions")
RELEASED = sorted((Path(__file__).parents[1] / "models").rglob("*.sl"))


def learn(*arguments):
    dropped = [] if os.path.exists("m.sl") else ["--drop", "at,note"]
    return cli_json("run", *arguments, *dropped, "--resume", "m.sl", "--save", "m.sl")


def day(number, sign=1):
    rows = orders(60, 60 * number, y="amount")
    return write_rows(f"day{number}.jsonl", [row | {"y": sign * row["y"]} for row in rows])


def numbers():
    return [found["version"] for found in streamlearn.versions("m.sl")]


def saves(count, **options):
    model = SMDRegressor()
    for number in range(count):
        model.learn_one({"x": number}, number)
        model.save("m.sl", **options)
    return model


def test_a_restore_undoes_a_bad_day_which_is_not_learnt_again():
    learn(day(0), "--snapshots", 3)
    good = predicted("m.sl", ASKED)
    shutil.copy("m.sl", "spared.sl")
    learn(day(1, sign=-9))
    bad = predicted("m.sl", ASKED)

    first, second = cli_json("versions", "m.sl")["versions"]
    assert [first["rows"], second["rows"], second["current"]] == [60, 120, True]
    assert second["recent"]["metrics"]["loss"] > 3 * first["recent"]["metrics"]["loss"]
    assert cli_json("restore", "m.sl", 1) == {"version": 3, "restored": 1}
    assert predicted("m.sl", ASKED) == good != bad
    assert succeed("versions", "m.sl").stdout.splitlines()[-1].endswith("current, restores 1")

    assert learn("day0.jsonl", "day1.jsonl", day(2))["rows"] == 120
    succeed("run", "day2.jsonl", "--resume", "spared.sl", "--save", "spared.sl")
    assert predicted("m.sl", ASKED) == predicted("spared.sl", ASKED)
    succeed("restore", "m.sl", 2)
    assert predicted("m.sl", ASKED) == bad
    succeed("restore", "m.sl", 1, "--reread")
    assert learn("day0.jsonl", day(1))["rows"] == 120


def test_a_new_model_under_the_same_name_keeps_the_old_one():
    learn(day(0), "--snapshots", 2)
    good = predicted("m.sl", ASKED)
    succeed("run", day(1), "--drop", "at,note", "--interval", 0.8, "--save", "m.sl")
    streamlearn.restore("m.sl", 1)
    assert predicted("m.sl", ASKED) == good
    assert learn("day0.jsonl", "day1.jsonl")["rows"] == 60


def test_held_rows_go_on_waiting_though_a_mistyped_label_is_undone():
    rows = orders(90, y="sold")
    asked = [row | {"y": None} for row in rows]
    labels = [{"order": row["order"], "y": row["y"]} for row in rows]
    first = write_rows("a.jsonl", rows[:50] + asked[50:60])
    learn(first, "--id", "order", "--target", "y", "--loss", "logistic", "--snapshots", 2)
    mistyped = [label | {"y": 7} for label in labels[50:55]]
    assert learn(write_rows("b.jsonl", mistyped + asked[60:]))["held"] == 35
    succeed("restore", "m.sl", 1)
    assert cli_json("inspect", "m.sl")["held"] == 35
    found = learn(write_rows("c.jsonl", labels[50:]))
    assert [found[key] for key in ("rows", "held", "repeated", "unmatched")] == [85, 0, 5, 0]
    assert set(found["labels"]) == {"0", "1"}
    assert found["metrics"]["auc"] > 0.6


def test_false_labels_that_still_wait_are_not_learnt_after_a_restore():
    def shown(times):
        return [{"id": f"e{t}", "t": t, "ip": f"ip{t % 5}", "at": 0, "note": 0} for t in times]

    def clicks(times, now):
        return [{"id": f"e{t}", "t": now, "y": 1} for t in times]

    options = ["--id", "id", "--target", "y", "--time", "t", "--wait", 100, "--otherwise", 0]
    options += ["--loss", "logistic", "--derive", "lag:y,by=ip,mean=3", "--snapshots", 2]
    learn(write_rows("a.jsonl", shown(range(200)) + clicks([150, 190], 199)), *options)
    learn(write_rows("b.jsonl", shown(range(200, 240)) + clicks(range(160, 180), 239)))
    result = succeed("restore", "m.sl", 1, "--json")
    assert ('"held": 60' in result.stdout, "left behind" in result.stderr) == (True, True)
    later = clicks([230], 240) + shown(range(241, 400))
    assert learn(write_rows("c.jsonl", later))["labels"]["1"] == 2
    assert streamlearn.restore("m.sl", 2, reread=True)["held"] > 100


def test_delayed_rows_of_the_bad_day_are_left_behind():
    learn(day(0), "--delay", 20, "--snapshots", 1)
    shutil.copy("m.sl", "spared.sl")
    learn(day(1, sign=-9))
    succeed("restore", "m.sl", 1)
    learn("day1.jsonl", day(2))
    succeed("run", "day2.jsonl", "--resume", "spared.sl", "--save", "spared.sl")
    assert predicted("m.sl", ASKED) == predicted("spared.sl", ASKED)


def test_thinning_spares_a_restore_and_every_file_that_is_no_snapshot():
    model = saves(3, snapshots=2)
    own = min(FOLDER.iterdir())
    others = [FOLDER / "notes.txt", FOLDER / "1-20200101T000000Z-00000000.sl", FOLDER / "best.sl"]
    for other in others:
        shutil.copy(own, other)
    streamlearn.restore("m.sl", 2)
    for _ in range(6):
        model.save("m.sl")
    assert numbers() == [1, 2, 3, 9, 10]
    assert all(other.exists() for other in others)
    model.save("m.sl", snapshots=0)
    assert numbers() == [1, 2, 3, 9, 11]


@pytest.mark.parametrize("step", [300, 86_400])
def test_some_snapshot_is_not_much_older_than_any_trouble(step):
    kept = []
    for now in range(0, 8000 * step, step):
        kept.append(now - step)
        if len(kept) > 8:
            del kept[least_useful([now - saved for saved in kept])]
        for age in (3600, 86_400, 7 * 86_400):
            if now > age:
                assert min(now - s for s in kept if now - s >= age) <= 10 * max(age, step)


def test_without_snapshots_there_is_one_version():
    saves(2)
    assert (numbers(), os.listdir()) == ([2], ["m.sl"])
    assert "--snapshots" in succeed("versions", "m.sl").stdout
    for arguments, cause in [
        (["restore", "m.sl", 1], "has no version 1. It has 2. Earlier ones are kept only"),
        (["restore", "m.sl", "last"], "not a valid integer"),
        (["versions", "absent.sl"], "No such file"),
        (["restore", day(0), 1], "not a"),
        (["run", "day0.jsonl", "--snapshots", 2], "needs --save"),
    ]:
        result = cli(*arguments)
        assert (result.exit_code > 0, cause in result.stderr) == (True, True), result.stderr
    with pytest.raises(UsageError, match="whole number"):
        saves(1, snapshots=-1)


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 50)])
def test_a_lost_model_is_restored_without_hard_links(harm, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    weights = saves(5, snapshots=9).weights
    streamlearn.load("m.sl").save("m.sl")
    harm("m.sl")
    with pytest.warns(DataWarning, match="does not open"):
        streamlearn.restore("m.sl", 5)
    assert streamlearn.load("m.sl").weights == weights


def test_a_file_in_the_place_of_the_folder_is_left_alone(caplog):
    FOLDER.write_text("mine")
    saves(2, snapshots=2)
    assert (FOLDER.read_text(), numbers()) == ("mine", [2])
    assert "Version 1 of m.sl is not kept" in caplog.text


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_file_of_an_earlier_format_is_restored(released):
    shutil.copy(released, "m.sl")
    before = cli_json("inspect", "m.sl")
    saves(1, snapshots=1)
    assert succeed("versions", "m.sl").stdout.count("\n") == 3
    streamlearn.restore("m.sl", 1)
    assert cli_json("inspect", "m.sl") == before
    assert streamlearn.load("m.sl").weights == streamlearn.load(released).weights
