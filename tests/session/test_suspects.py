"""A target that looks like a code is named, and left to `--missing`."""

import numpy as np
import pandas as pd
import pytest

from streamlearn import Block
from streamlearn.session.suspects import Extremes
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")
ROWS = 5000
TARGETS = {
    "normal": lambda r: r.normal(20, 5, ROWS),
    "heavy": lambda r: r.standard_t(3, ROWS).round(1),
    "prices": lambda r: r.lognormal(7, 1, ROWS).round(),
    "ratings": lambda r: r.integers(1, 6, ROWS),
    "counts": lambda r: r.negative_binomial(0.3, 0.05, ROWS),
}
ORDINARY = {
    **TARGETS,
    "claims": lambda r: (r.random(ROWS) < 0.05) * r.normal(5000, 100, ROWS),
    "capped": lambda r: r.lognormal(7, 1, ROWS).clip(None, 9999),
    "plans": lambda r: r.choice([9.99, 19.99, 499], ROWS),
    "prizes": lambda r: r.choice([0, 1, 2, 5, 10, 100, 1000], ROWS),
    "two values": lambda r: r.choice([0, 9999], ROWS),
    "signs": lambda r: r.integers(-1, 2, ROWS),
    "zipf": lambda r: r.zipf(1.8, ROWS),
}


def suspect_in(targets, size=ROWS):
    extremes = Extremes()
    for start in range(0, len(targets), size):
        extremes.add(Block(target=np.asarray(targets[start : start + size], float)))
    return extremes.suspect()


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("code", [-9999, -200, 999_999, 2_147_483_647])
@pytest.mark.parametrize("every", [2, 500])
def test_a_code_is_named_with_its_rows(kind, code, every):
    targets = TARGETS[kind](np.random.default_rng(0)).astype(float)
    targets[::every] = code
    assert suspect_in(targets) == suspect_in(targets, 137) == (code, ROWS // every)


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_targets_are_not(kind):
    for seed in range(20):
        assert suspect_in(ORDINARY[kind](np.random.default_rng(seed))) is None


def test_a_lone_wild_value_is_not_named_and_hides_no_code():
    targets = np.random.default_rng(0).normal(size=ROWS)
    targets[7] = -1e12
    assert suspect_in(targets) is None
    targets[100:110] = -9999
    assert suspect_in(targets) == (-9999, 10)


def test_the_summary_names_it_and_missing_is_the_way_out():
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    y = np.where(np.arange(2000) % 50 == 9, -9999, 3 * x + random.normal(size=2000))
    frame = pd.DataFrame({"x": x, "y": y})
    frame[:1000].to_csv("a.csv", index=False)
    frame[1000:].to_csv("b.csv", index=False)
    files, named = ["a.csv", "b.csv"], {"value": -9999, "rows": 40}
    for options in (["--save=m.sl"], ["--workers=2"], ["--passes=2"], ["--delay=10"]):
        assert cli_json("run", *files, *options)["suspicious_target"] == named
    assert cli_json("evaluate", "m.sl", *files)["suspicious_target"] == named
    for command, done in (["run"], "learnt"), (["evaluate", "m.sl"], "scored"):
        text = " ".join(cli(*command, *files).stdout.split())
        assert "-9999 recurs in 40 rows" in text
        assert f"{done} as they are" in text
        assert "--missing -9999." in text
        found = cli_json(*command, *files, "--missing", "-9999")
        assert (found["rows"], "suspicious_target" in found) == (1960, False)
        assert found["metrics"]["mae"] < 1
