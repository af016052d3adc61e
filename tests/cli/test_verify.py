"""`streamlearn verify`: what it measures, what it finds, and that it can fail."""

import json

import numpy as np
import pytest

from streamlearn.theory.seeded_runs import Bench, Setup
from support import cli, cli_json, learner

BALL = "euclidean:radius=1"
SMALL = "features=3,nonzero=2"
QUICK = "--workers", 1, "--runs", 4

PLUGINS = """
import numpy as np
from streamlearn import Block, Categories, Law, Loss, Source, Stream, hookimpl


def steep(claimed: float) -> Loss:
    return Loss(
        value=lambda y, p: 100.0 * abs(y - p),
        gradient=lambda y, p: 100.0 if p > y else -100.0,
        c1=claimed,
        c2=0.0,
    )


def coin(tosses: int = 10**9) -> Source:
    def open(request):
        heads = np.random.default_rng(request.seed).integers(2, size=min(request.rows, tosses))
        block = Block(categories={"side": Categories(heads, ["t", "h"])}, target=heads - 0.5)
        law = Law(
            names=["side=t", "side=h"],
            feature_size=lambda q, r: 1.0,
            target_size=lambda r: 0.5,
            best=lambda loss: (np.array([-0.5, 0.5]), 0.0),
        )
        return Stream(blocks=[block], target="y", law=law)

    return Source(open=open)


@hookimpl
def streamlearn_losses():
    return {"steep": steep}


@hookimpl
def streamlearn_sources():
    return {"coin": coin}
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGINS)
    return "--plugin", tmp_path / "mine.py"


@pytest.fixture(autouse=True)
def _few_probes(monkeypatch):
    monkeypatch.setattr("streamlearn.theory.seeded_runs._PROBE_ROWS", 2**14)


def test_every_regime_holds_at_its_rate_and_dependence_costs(tmp_path):
    found = cli_json("verify", *QUICK, "--rows", 25_600, "--report", tmp_path / "page.html")
    cases = found["regimes"]
    assert (found["passed"], found["skipped"]) == (True, [])
    assert [case["violations"] for case in cases] == [0] * 8
    rates = {case["regime"]: case["rate"] for case in cases}
    assert len(rates) == 5
    assert rates["realizable"] == pytest.approx(-1, abs=0.05)
    assert rates["bounded"] == pytest.approx(-0.5, abs=0.1)

    at_one_step = [c["horizons"][-1] for c in cases if c["regime"] == "bounded" or c["step_of"]]
    assert len({last["step"] for last in at_one_step}) == 1
    for measure in ("tau", "quantile"):
        assert (np.diff([last[measure] for last in at_one_step]) > 0).all()
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert ("Every bound held" in page, "What dependence costs" in page) == (True, True)
    assert ("<script" in page, "src=" in page) == (False, False)


@pytest.mark.parametrize("source", ["iid", "markov"])
def test_probes_measure_the_mean_excess_risk_of_the_iterates(source):
    bench = Bench(Setup(loss="squared", mirror=BALL, source=f"{source}:{SMALL},noise=bounded"), 1)
    best, rows = np.array([0.5, -0.5, 0, 0]), 1500
    (block,), exact = bench.open(rows, 7).blocks, []
    model = learner("squared", BALL, 0.002, average=False)
    for row in range(rows):
        weights = np.array(model.coefficients().weights.tolist() or [0, 0, 0])
        exact.append((np.sum((weights - best[:3]) ** 2) / 3 + model.intercept**2) / 2)
        model.run_block(block[row : row + 1])
    plans, baseline = [(500, 0.002), (rows, 0.002)], bench.probe_losses(best)
    measured = bench.mean_excess(plans, baseline, 7)
    assert measured == pytest.approx([np.mean(exact[:500]), np.mean(exact)], rel=0.15)


def test_a_loss_that_lies_about_its_constants_fails(plugin, tmp_path):
    line = "verify", *plugin, *QUICK, "--regime", "bounded", "--rows", 1000
    honest = cli(*line, "--loss", "steep:100")
    assert (honest.exit_code, "Every bound held" in honest.stdout) == (0, True)
    liar = cli(*line, "--loss", "steep:1", "--json", "--report", tmp_path / "page.html")
    found = json.loads(liar.stdout)
    assert (liar.exit_code, found["passed"]) == (1, False)
    assert found["regimes"][0]["horizons"][-1]["violations"] == 4 > found["allowed_violations"]
    assert "Too many runs broke the bound (bounded)" in liar.stderr
    assert "Too many runs" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_workers_see_plugin_files_and_change_no_result(plugin, monkeypatch):
    monkeypatch.undo()
    line = (
        "verify",
        *plugin,
        "--loss",
        "steep:100",
        "--regime",
        "bounded",
        "--rows",
        99,
        "--runs",
        5,
    )
    assert cli_json(*line, "--workers", 1) == cli_json(*line, "--workers", 2)


def test_a_source_of_ones_own_is_tested_where_its_law_allows(plugin):
    found = cli_json("verify", *plugin, *QUICK, "--source", "coin", "--rows", 100)
    assert [case["regime"] for case in found["regimes"]] == [
        *("subgaussian", "polynomial", "markov", "bounded")
    ]
    assert all(0 < case["horizons"][-1]["quantile"] < 0.5 for case in found["regimes"])
    assert "--reference-risk" in found["skipped"][0]["reason"]
    short = cli("verify", *plugin, *QUICK, "--source", "coin:50", "--rows", 100)
    assert (short.exit_code, "gave 50 of the" in short.stderr) == (1, True)


def test_a_best_model_out_of_reach_is_no_violation():
    line = "verify", *QUICK, "--mirror", "simplex", "--regime", "bounded", "--rows", 16_000
    (case,) = cli_json(*line, "--source", f"iid:{SMALL}")["regimes"]
    last = case["horizons"][-1]
    assert 0 < last["quantile"] < last["bound"] / 5
    assert -0.8 < case["rate"] < -0.3


def test_a_files_rows_and_names_stay_text(tmp_path):
    path = tmp_path / "<b>.csv"
    path.write_text("a,y\n" + "".join(f"{n / 20},{'ny'[n % 3 > 0]}\n" for n in range(20)))
    line = (
        "verify",
        *QUICK,
        "--loss",
        "logistic",
        "--source",
        f"markov:0.5,file={path}",
        "--rows",
        200,
    )
    result = cli(*line, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert (result.exit_code, "<b>" in page, "&lt;b&gt;" in page) == (0, False, True)
    assert "not independent" in page
    assert "would overwrite" in cli(*line, "--report", path).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--loss abs --regime realizable", "not self-bounding"),
        ("--mirror adaptive", "its own step"),
        ("--source river", "iid:file=FILE"),
        ("--regime bounded --runs 1", "could not fail"),
        ("--delta 0", "between 0 and 1"),
        ("--report -", "name of a file"),
    ],
)
def test_a_check_that_makes_no_sense_is_refused(line, message):
    result = cli("verify", *line.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
