"""`streamlearn compare`: every combination in one pass."""

import json

import numpy as np
import pytest

from support import cli, cli_json, linear_rows

GRID = ["--loss", "abs", "--loss", "squared", "--mirror", "adaptive", "--mirror", "euclidean"]


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = linear_rows(600, 3)
    table = np.column_stack([X, y > 0, y])
    np.savetxt("d.csv", table, "%.5f", ",", header="a,<b>,c,up,y", comments="")


def test_each_candidate_scores_as_it_would_alone_even_on_a_pipe(tmp_path):
    piped = (tmp_path / "d.csv").read_text()
    found = json.loads(cli("compare", "-", *GRID, "--json", "--save", "m.sl", input=piped).stdout)
    ranked = found["candidates"]
    assert (found["metric"], [c["rank"] for c in ranked]) == ("mae", [1, 2, 3, 4])
    assert sorted(ranked, key=lambda c: c["metrics"]["mae"]) == ranked
    for candidate in reversed(ranked):
        alone = cli_json(
            "run", "d.csv", "--loss", candidate["loss"], "--mirror", candidate["mirror"]
        )
        assert candidate["metrics"] == alone["metrics"]
        assert found["baseline"]["mae"] == alone["baseline"]["mae"]
        assert candidate["seconds_per_row"] > 0
    resumed = cli_json("run", "d.csv", "--resume", "m.sl")
    assert (resumed["rows"], resumed["weights"]) == (600, alone["weights"])


def test_one_that_diverges_or_cannot_start_does_not_stop_the_others():
    options = ["d.csv", "--loss", "squared", "--mirror", "euclidean", "--rows", 500]
    steps = ["--step", "50", "--step", "theory", "--step", "0.01"]
    best, diverged, refused = cli_json("compare", *options, *steps)["candidates"]
    assert (best["step"], best["error"], diverged["rank"]) == ("0.01", None, None)
    assert ("diverged" in diverged["error"], bool(refused["error"])) == (True, True)
    assert best["metrics"]["loss"] == pytest.approx(best["metrics"]["rmse"] ** 2 / 2)
    alone = cli("compare", *options, *steps[:2])
    assert (alone.exit_code, "Every candidate" in alone.stderr) == (1, True)


def test_the_metric_is_one_that_all_can_give():
    binary = ["d.csv", "--target", "up", "--drop", "y", "--loss", "logistic", "--loss", "hinge"]
    found = cli_json("compare", *binary)
    assert found["metric"] == "error_rate"
    assert found["baseline"]["error_rate"] == pytest.approx(1 - found["baseline"]["accuracy"])
    for wrong in (["--metric", "log_loss"], ["--loss", "abs"], ["--mirror", "entropi"]):
        assert cli("compare", *binary, *wrong).exit_code == 2


def test_the_screen_and_the_page_overlay_the_curves(tmp_path):
    shown = cli("compare", "d.csv", *GRID, "--target", "<b>", "--report", "r.html").stdout
    plot = "".join(line.partition("|")[2] for line in shown.splitlines())
    assert {"1", "."} <= set(plot)
    page = (tmp_path / "r.html").read_text()
    assert ("squared, euclidean" in page, "&lt;b&gt;" in page, "<b>" in page) == (True, True, False)
