"""The anytime interval, against its formulas and against the truth."""

import numpy as np
import pytest

from streamlearn.theory import RiskInterval
from support import cli, cli_json


def test_the_worked_value():
    interval = RiskInterval(scale=1, levels=16)
    interval.add([0.5, 1.5] * 500)
    assert interval.ends(0.05, 2) == pytest.approx((0.87820777, 1.16588349), abs=1e-8)


@pytest.mark.parametrize("size", [1e-9, 1.0, 1e15])
def test_tallying_only_widens_it_and_by_little(size):
    losses = size * abs(np.random.default_rng(0).standard_t(3, 5000))
    losses[::9] = 0.0
    interval, rates, price = RiskInterval(), 2.0 ** (32 - np.arange(128)), np.log(256 / 0.05)
    for part in np.array_split(losses, 7):
        interval.add(part)
    lower = max((np.log1p(rate * losses).sum() - price) / (rate * 5000) for rate in rates)
    upper = losses.mean() + min(rates * (losses**2).sum() / 2 + price / rates) / 5000
    found = interval.ends()
    assert 0.996 * lower < found[0] <= lower
    assert found[1] == pytest.approx(upper, rel=1e-12)
    assert 0.85 < found[0] / losses.mean() < 1 < found[1] / losses.mean() < 1.15


def test_only_a_known_second_moment_covers_a_rare_huge_loss():
    random, misses = np.random.default_rng(0), np.zeros(2)
    for _ in range(40):
        losses = np.where(random.random(1000) < 0.001, 500.0, 1.0)
        interval, missed = RiskInterval(scale=1, levels=16), np.zeros(2, bool)
        for part in np.split(losses, 4):
            interval.add(part)
            ends = interval.ends(second_moment=251), interval.ends()
            missed |= [not lower <= 1.499 <= upper for lower, upper in ends]
        misses += missed
    assert misses[0] <= 2 < 20 <= misses[1]


def test_a_negative_loss_has_no_interval():
    interval = RiskInterval()
    interval.add([1.0, -0.1])
    assert np.isnan(interval.ends()).all()


def test_a_run_labels_the_upper_end():
    options = ["run", "--source", "iid:features=5,noise=gaussian"]
    assert "heuristic upper end" in cli(*options).stdout
    found = cli_json(*options, "--second-moment", 0.5, "--delta", 0.01)
    interval = found["risk_interval"]
    assert (interval["heuristic"], interval["delta"]) == (False, 0.01)
    assert interval["lower"] < found["metrics"]["mae"] < interval["upper"]
    assert cli_json(*options, "--second-moment", 1e-6)["risk_interval"]["heuristic"]
