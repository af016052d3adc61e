"""Drawing rows from a user's file, and the exact risk that goes with it."""

import math

import numpy as np
import pytest
import scipy.optimize

from reference.formulas import LOSSES
from streamlearn import Block, Request, SparseRows, Stream
from streamlearn.inputs import open_inputs
from streamlearn.registry import installed_registry
from streamlearn_plugins.sources.synthetic.minimise import least_loss
from streamlearn_plugins.sources.synthetic.table import read_table
from support import cli, cli_json

ROWS = 40


@pytest.fixture
def homes(tmp_path):
    random = np.random.default_rng(0)
    lines = [
        f"{area},{'ab'[row % 2]},{['no', 'yes'][int(area + 40 * noise > 100)]},{3 * area + noise}"
        for row, (area, noise) in enumerate(
            zip(range(60, 140, 2), random.normal(size=ROWS), strict=True)
        )
    ]
    (tmp_path / "homes.csv").write_text("\n".join(["area,town,sold,price", *lines]))
    return tmp_path / "homes.csv"


def opened(spec, **request):
    return next(open_inputs(installed_registry(), [], spec, Request(**request)))


def targets_of(spec, rows):
    return np.concatenate([block.target for block in opened(spec, rows=rows).blocks])


@pytest.mark.parametrize(
    ("source", "repeats"),
    [("iid:", 0), ("markov:0.8,", 0.8), ("markov:matrix=0.9 0.1/0.2 0.8,", None)],
)
def test_every_row_is_as_likely_as_any_other(homes, source, repeats):
    spec = f"{source}file={homes}"
    y = targets_of(spec, 200_000)
    _, counts = np.unique(y, return_counts=True)
    assert counts / len(y) == pytest.approx(np.full(ROWS, 1 / ROWS), rel=0.15)
    np.testing.assert_array_equal(targets_of(spec, 70_000), y[:70_000])
    if repeats is not None:
        assert np.mean(y[1:] == y[:-1]) == pytest.approx(repeats + (1 - repeats) / ROWS, abs=0.01)
    assert (opened(spec).law.witness is None) == (repeats == 0)


def test_the_risk_is_exact_on_the_files_rows(homes):
    y = np.loadtxt(homes, delimiter=",", skiprows=1, usecols=3)
    X = np.array([[60 + 2 * row, 1 - row % 2, row % 2] for row in range(ROWS)], float)
    source = f"iid:file={homes}"
    result = cli_json(
        "run", "--source", source, "--drop", "sold", "--loss", "squared", "--rows", 500
    )
    weights = [result["weights"][name] for name in ("area", "town=a", "town=b")]
    least = np.mean((y - X @ np.linalg.lstsq(X, y)[0]) ** 2) / 2
    risk = np.mean((y - X @ weights - result["intercept"]) ** 2) / 2
    assert result["excess_risk"] == pytest.approx(risk - least, rel=1e-6)
    law = opened(source, drop=["sold"]).law
    assert law.feature_size(2, math.inf) == pytest.approx(math.hypot(138, 1))
    assert law.feature_size(1, 2) == pytest.approx(np.sqrt(np.mean(X.sum(axis=1) ** 2)))
    assert law.target_size(1) == pytest.approx(y.mean())


def test_labels_become_signs(homes):
    line = "run", "--source", f"iid:file={homes}", "--target", "sold", "--drop", "price"
    result = cli_json(*line, "--loss", "logistic", "--rows", 20_000)
    assert (result["weights"]["area"] > 0, 0 < result["excess_risk"] < 0.01) == (True, True)
    assert "1 stands for 'yes'" in opened(line[2], target="sold", task="binary").notes[-1]


def test_gaps_are_filled_and_bad_rows_left_out(tmp_path):
    (tmp_path / "gaps.csv").write_text("a,y\n1,1\n,2\n3,3\n10,4\n7,\n1,2,3\n" + "3,5\n" * 20)
    stream = opened(f"iid:file={tmp_path / 'gaps.csv'}", rows=2000)
    (block,) = stream.blocks
    pairs = set(zip(block.numbers[:, 0].tolist(), block.target.tolist(), strict=True))
    assert pairs == {(1, 1), (3, 2), (3, 3), (10, 4), (3, 5)}
    assert stream.notes[1:] == ["2 unusable left out", "1 missing filled with medians"]


def test_sparse_rows_and_records_make_the_same_table():
    sparse = SparseRows(np.array([0, 1, 2]), np.array([0, 1]), np.array([2.0, 1.0]), 2)
    for parts in (
        {"sparse": sparse, "names": ["a", "b=x"]},
        {"records": [{"a": 2, "b": None}, {"b": "x"}]},
    ):
        table = read_table(Stream(blocks=[Block(target=np.ones(2), **parts)], target="y"), "f")
        assert (table.names, table.inputs.tolist()) == (["a", "b=x"], [[2, 0], [0, 1]])


@pytest.mark.parametrize(
    ("content", "arguments", "status", "message"),
    [
        (None, [], 1, "No such file"),
        ("a,y\n1,2\n", ["--weight", "a"], 2, "leave out --weight"),
        ("a,y\n1,2\n", ["--target", "z"], 2, "'z'"),
        ("a,y\n1,\n", [], 1, "no row has a usable value"),
        ("a,y\n1,p\n2,q\n3,r\n", ["--loss", "logistic"], 1, "'p', 'q', 'r'"),
        ("id,y\n" + "".join(f"k{n},1\n" for n in range(600)), [], 1, "500 features"),
    ],
    ids=["absent", "weight", "column", "no target", "labels", "wide"],
)
def test_a_file_that_cannot_be_drawn_from(tmp_path, content, arguments, status, message):
    if content:
        (tmp_path / "f.csv").write_text(content)
    result = cli("run", "--source", f"iid:file={tmp_path / 'f.csv'}", *arguments)
    assert result.exit_code == status
    assert message.lower() in result.stderr.lower()


def awkward_rows(seed):
    """Far offsets, mixed scales, a repeated and a constant column, ties and heavy tails."""
    random = np.random.default_rng(seed)
    X = random.standard_t(2, (300, 4))
    y = X @ random.normal(size=4) + random.standard_cauchy(300)
    y = np.round(y) if seed % 2 else y
    raw = np.column_stack([X * [1e-4, 1, 1e5, 1] + [0, 1e6, 0, 0], 2 * X[:, 3], np.full(300, 0.1)])
    return raw, np.column_stack([X, np.ones(300)]), y


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", ["abs", "pinball:0.8", "hinge"])
def test_the_best_model_matches_a_linear_program(loss, seed):
    (raw, X, y), value = awkward_rows(seed), LOSSES[loss][0]
    y = np.where(y > 0, 1.0, -1.0) if loss == "hinge" else y
    under, over = {"abs": (1, 1), "pinball:0.8": (0.8, 0.2), "hinge": (y > 0, y < 0)}[loss]
    costs = np.concatenate([np.zeros(5), under * np.ones(300), over * np.ones(300)]) / 300
    program = scipy.optimize.linprog(
        costs,
        A_eq=np.hstack([X, np.eye(300), -np.eye(300)]),
        b_eq=y,
        bounds=[(None, None)] * 5 + [(0, None)] * 600,
    )
    weights, intercept = least_loss(raw, y, value)
    assert value(y, raw @ weights + intercept).mean() == pytest.approx(program.fun, rel=1e-6)


@pytest.mark.parametrize("loss", ["huber:0.7", "logistic"])
def test_the_best_model_matches_a_smooth_minimiser(loss):
    (raw, X, y), value = awkward_rows(0), LOSSES[loss][0]
    y = np.sign(y) if loss == "logistic" else y
    least = scipy.optimize.minimize(lambda w: value(y, X @ w).mean(), np.zeros(5)).fun
    weights, intercept = least_loss(raw, y, value)
    assert value(y, raw @ weights + intercept).mean() == pytest.approx(least, rel=1e-7)
