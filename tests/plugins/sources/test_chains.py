"""Markov sources: their witnesses, a user's own matrix, and what every synthetic law declares."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.stats

from reference.formulas import LOSSES
from streamlearn import DataError
from support import cli
from support.synthetic import SMALL, TRUTH, drawn, opened

TWO_STATES = "0.9 0.1/0.2 0.8"


def written_out(matrix):
    return "/".join(" ".join(map(repr, row)) for row in matrix.tolist())


def distances(matrix, stationary):
    """From the stationary law after 1, 2, ... steps, from the worst start."""
    power = matrix
    while True:
        yield abs(power - stationary).sum(axis=1).max() / 2
        power = power @ matrix


def first_within(target, matrix, stationary):
    return next(pair for pair in enumerate(distances(matrix, stationary), 1) if pair[1] <= target)


def test_the_worked_witness():
    law = opened(f"markov:matrix={TWO_STATES}").law
    assert law.stationary == pytest.approx([2 / 3, 1 / 3])
    assert law.witness(0.005) == (14, pytest.approx(0.00452149, rel=1e-6))


@pytest.mark.parametrize("seed", range(8))
def test_a_witness_is_the_first_step_that_is_near_enough(seed):
    random = np.random.default_rng(seed)
    states = 2 + seed
    matrix = (
        0.01 + random.random((states, states)) ** 8 + 5 * np.roll(np.eye(states), seed % 2, axis=1)
    )
    matrix /= matrix.sum(axis=1, keepdims=True)
    stationary = scipy.linalg.null_space(matrix.T - np.eye(states), rcond=1e-9)[:, 0]
    stationary /= stationary.sum()
    law = opened(f"markov:matrix={written_out(matrix)}").law
    assert law.stationary == pytest.approx(stationary)
    for target in (1.0, 0.3, 1e-2, 1e-6):
        assert law.witness(target) == pytest.approx(first_within(target, matrix, stationary))


@pytest.mark.parametrize("stay", [0.001, 0.5, 0.99])
def test_the_sticky_witness_is_that_of_its_matrix(stay):
    # Two features and the noise have eight patterns of signs.
    matrix = stay * np.eye(8) + (1 - stay) / 8
    witness = opened(f"markov:{stay},features=2").law.witness
    for target in (0.9, 0.1, 1e-4):
        assert witness(target) == pytest.approx(first_within(target, matrix, 1 / 8))


@pytest.mark.parametrize(
    ("noise", "law"),
    [
        ("bounded", scipy.stats.uniform(-1, 2)),
        ("gaussian", scipy.stats.norm()),
        ("student", scipy.stats.t(2.5)),
        ("none", scipy.stats.uniform(-1, 2)),
    ],
)
def test_rows_follow_the_matrix_and_keep_the_law_of_iid(noise, law):
    X, y = drawn(f"markov:{SMALL},noise={noise},scale=1,matrix={TWO_STATES}", 30_000)
    banded = X[:, 0] if noise == "none" else y - X @ TRUTH
    states = law.cdf(banded) > 2 / 3
    assert states[1:][~states[:-1]].mean() == pytest.approx(0.1, abs=0.01)
    assert states[1:][states[:-1]].mean() == pytest.approx(0.8, abs=0.02)
    assert scipy.stats.kstest(banded[::15], law.cdf).pvalue > 0.001


def test_a_longer_walk_begins_with_a_shorter_one():
    spec = f"markov:noise=pareto,matrix={TWO_STATES}"
    np.testing.assert_array_equal(drawn(spec, 700)[1], drawn(spec, 2000)[1][:700])


@pytest.mark.parametrize(
    "content",
    [
        b"0.9,0.1\n0.2,0.8\n",
        b'\xef\xbb\xbf"0,9";"0,1"\r\n"0,2";"0,8"\r\n\r\n',
        "0.9\t0.1\r\n0.2\t0.8\r\n".encode("utf-16"),
        b"# from, to\n9.0e-01 1.0e-01\n2.0e-01 8.0e-01",
        b"[\n [0.9,\n  0.1],\n [0.2, 0.8]\n]\n",
    ],
)
def test_a_matrix_as_people_save_it(content, tmp_path):
    (tmp_path / "chain.csv").write_bytes(content)
    assert opened(f"markov:matrix={tmp_path / 'chain.csv'}").law.witness(0.005)[0] == 14


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("matrix=0 1/1 0", "periodic: it returns to a state only in multiples of 2"),
        ("matrix=0 1 0 0/0 0 .5 .5/1 0 0 0/1 0 0 0", "multiples of 3"),
        ("matrix=1 0/0 1", "reducible: state 1 never leads to state 2"),
        ("matrix=.5 .5/0 1", "reducible: state 2 never leads to state 1"),
        ("matrix=.9 .2/.1 .8", "row 1 of the matrix sums to 1.1"),
        ("matrix=.5 .5/1", "must be square"),
        ("matrix=1.5 -.5/.5 .5", "'1.5' in row 1"),
        ("matrix=/ /", "is empty"),
        ("matrix=absent.csv", "cannot read the matrix absent.csv"),
        (f"stay=0.5,matrix={TWO_STATES}", "not both"),
        ("stay=1", "under 1"),
    ],
)
def test_a_chain_that_cannot_be_used(arguments, message):
    result = cli("run", "--source", f"markov:{arguments}")
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_chain_that_all_but_never_mixes():
    with pytest.raises(DataError, match="nearly periodic or reducible"):
        opened("markov:matrix=1 1e-17/1e-17 1").law.witness(0.01)


@pytest.mark.parametrize("inputs", ["bounded", "gaussian", "student", "pareto"])
def test_a_law_bounds_the_moments_of_its_rows_closely(inputs):
    spec = f"iid:{SMALL},inputs={inputs},noise={inputs},tail=12"
    law, (X, y) = opened(spec).law, drawn(spec, 50_000)
    for order in (1, 2, 4):
        for q in (1, 2, 3, math.inf):
            seen = np.mean(np.linalg.norm(X, q, axis=1) ** order) ** (1 / order)
            assert 0.97 * seen <= law.feature_size(q, order) <= 2 * seen
        assert np.mean(abs(y) ** order) ** (1 / order) <= law.target_size(order)
    assert law.feature_size(2, 2) == pytest.approx(np.sqrt(np.mean(X**2) * 3), rel=0.03)
    assert (law.feature_size(2, 12) < math.inf) == (inputs in ("bounded", "gaussian"))
    assert law.feature_size(2, math.inf) == (math.sqrt(3) if inputs == "bounded" else math.inf)


def test_a_law_knows_its_best_model():
    law = opened(f"iid:{SMALL},noise=bounded,scale=2").law
    weights, intercept = law.best(LOSSES["pinball:0.8"][0])
    assert (weights.tolist(), intercept) == (TRUTH.tolist(), pytest.approx(1.2, abs=0.01))
    assert law.best(LOSSES["abs"][0])[1] == 0
    assert law.best_loss(LOSSES["squared"][0]) == pytest.approx((2 / 3, 2), rel=1e-4)

    logistic, spec = LOSSES["logistic"][0], f"iid:{SMALL},scale=0.3"
    law, (X, y) = opened(spec, task="binary").law, drawn(spec, 30_000, task="binary")
    losses, (mean, largest) = logistic(y, X @ law.best(logistic)[0]), law.best_loss(logistic)
    assert (losses.mean(), losses.max() <= largest) == (pytest.approx(mean, rel=0.02), True)
