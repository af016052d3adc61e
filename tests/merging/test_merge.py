"""Merging: by name, weighted by rows, and the result learns on like any other model."""

import numpy as np
import pytest
import scipy.sparse

from streamlearn import Block, Categories, SMDClassifier, SMDRegressor, SparseRows, load
from streamlearn.contracts.links import project
from streamlearn.engine.memory import copied
from streamlearn.merging.models import merge_learners
from support import MIRRORS, as_dicts, cli, cli_json, learner, linear_rows


def taught(X, y, names=None, categories=None, **options):
    model = learner(**options)
    names = range(X.shape[1]) if names is None else names
    model.run_block(Block(numbers=X, names=names, target=y, categories=categories or {}))
    return model


def weights(model):
    return dict(model.coefficients().by_key())


def predictions(model, X):
    """Predict without the level, as a saved model does."""
    model.set_flag("is_in_stream", False)
    return np.array([model.predict_row(x) for x in as_dicts(X)])


@pytest.mark.parametrize("mirror", MIRRORS)
def test_a_fixed_step_averages_the_iterates_and_the_duals(mirror):
    X, y = linear_rows(400)
    for average in (True, False):
        options = {"mirror": mirror, "step": 0.05, "average": average, "fit_intercept": False}
        one = taught(X[:300], y[:300], **options)
        two = taught(X[300:, ::-1], y[300:], range(4, -1, -1), **options)
        each = [np.array([weights(model)[j] for j in range(5)]) for model in (one, two)]
        expected = 0.75 * each[0] + 0.25 * each[1]
        if not average and one.settings.mirror.to_primal:
            states = copied(one.state())["loops"] + copied(two.state())["loops"]
            duals = [(s["dense"]["dual"] * s["normaliser"]["shrink"])[:, 0] for s in states]
            expected = project(one.settings.mirror, 0.75 * duals[0] + 0.25 * duals[1]).weights
        merged = merge_learners([one, two])
        assert merged.rows == 400
        assert predictions(merged, X[:9]) == pytest.approx(X[:9] @ expected, rel=1e-9)


@pytest.mark.parametrize("mirror", MIRRORS)
def test_auto_is_as_good_as_one_pass_and_learns_on(mirror):
    X, y = linear_rows(9000)
    if "radius" not in mirror and mirror != "simplex":
        X = X * [1, 1e6, 1e-6, 1, 1] + [0, 0, 0, 1e9, 0]

    def error(model):
        return abs(predictions(model, X[8000:]) - y[8000:]).mean()

    parts = [taught(X[at:6000:3], y[at:6000:3], mirror=mirror) for at in range(3)]
    merged, whole = merge_learners(parts), taught(X[:6000], y[:6000], mirror=mirror)
    mean = np.mean([predictions(part, X[:50]) for part in parts], axis=0)
    assert predictions(merged, X[:50]) == pytest.approx(mean, abs=0.01)
    assert error(merged) < 1.02 * error(whole)
    more = Block(numbers=X[6000:8000], names=range(5), target=y[6000:8000])
    errors = [abs(model.run_block(more) - more.target) for model in (merged, whole)]
    assert errors[0][:100].mean() < 1.1 * errors[1][:100].mean()
    assert error(merged) < 1.02 * error(whole)


def test_parts_may_meet_other_levels_columns_and_scales():
    random = np.random.default_rng(0)

    def part(scale, levels, effects, names):
        X, codes = scale * random.normal(size=(4000, 2)) + 50, random.integers(0, 3, 4000)
        y = X @ [2.0, 0.0] + np.take(effects, codes) + 0.1 * random.normal(size=4000)
        return taught(X, y, names, {"town": Categories(codes, levels)})

    one = part(1, ["a", "b", "c"], [0, 1, -1], ["x", "p"])
    two = part(5, ["b", "a", "d"], [1, 0, -1], ["x", "q"])
    merged = merge_learners([one, two])
    assert weights(merged).keys() == {"x", "p", "q", *(f"town={level}" for level in "abcd")}
    for town, effect in {"a": 0, "b": 1, "c": -1, "d": -1}.items():
        assert merged.predict_row({"x": 53.0, "town": town}) == pytest.approx(106 + effect, abs=0.1)


@pytest.mark.filterwarnings("ignore:The limit of")
@pytest.mark.parametrize("max_features", [10, 1000])
def test_sparse_and_hashed_features_line_up(max_features):
    def part(seed, width):
        X = scipy.sparse.random(300, width, 0.1, "csr", rng=seed)
        model = learner(mirror="euclidean", step=0.05, max_features=max_features)
        sparse = SparseRows(X.indptr, X.indices, X.data, width)
        model.run_block(Block(sparse=sparse, target=X @ np.arange(width, dtype=float)))
        return model

    parts = [part(1, 8), part(2, 8 if max_features == 10 else 40)]
    for model in parts:
        for name in "abcdef":
            model.learn_row({"id": name}, 9.0, 1.0)
    merged = merge_learners(parts)
    for x in ({3: 1.0}, {7: 2.0, "id": "a"}, {"id": "f"}):
        assert merged.predict_row(x) == pytest.approx(np.mean([p.predict_row(x) for p in parts]))


def test_the_command_merges_files_whose_parts_saw_one_label_each(tmp_path):
    X, y = linear_rows(600, loss="logistic")
    for name, rows in {"ones": y < 0, "twos": y > 0, "both": y != 0}.items():
        model = SMDClassifier()
        model.learn_many(X[rows], np.where(y[rows] > 0, 2, 1))
        model.save(tmp_path / f"{name}.sl")
    found = cli_json("merge", tmp_path / "*.sl", "--save", tmp_path / "merged")
    assert (found["rows"], found["positive"]) == (1200, 2)
    chances = load(tmp_path / "merged").predict_proba_many(X)[:, 1]
    assert chances[y > 0].mean() > chances[y < 0].mean() + 0.3


def test_merged_files_keep_their_books_and_their_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = []
    for seed in (1, 2):
        np.savetxt(
            f"{seed}.csv", np.column_stack(linear_rows(100 * seed, seed=seed)), delimiter=","
        )
        runs.append(cli_json("run", f"{seed}.csv", "--save", f"{seed}.sl"))
    shown = cli("merge", "1.sl", "2.sl", "--save", "m.sl")
    assert "not one sequential pass" in shown.stderr
    resumed = cli_json("run", "2.csv", "1.csv", "--resume", "m.sl")
    mae = (runs[0]["metrics"]["mae"] + 2 * runs[1]["metrics"]["mae"]) / 3
    assert (resumed["rows"], resumed["metrics"]["mae"]) == (300, pytest.approx(mae))

    SMDRegressor("squared").save("other.sl")
    refused = cli("merge", "1.sl", "other.sl")
    assert (refused.exit_code, "same settings" in refused.stderr) == (2, True)
    assert cli("merge", "1.sl", "2.sl", "--save", "1.sl").exit_code == 2


def test_a_merged_model_clips_far_values_if_its_parts_did():
    random = np.random.default_rng(0)
    X = random.pareto(1.0, size=(6000, 1))
    y = np.log1p(X[:, 0])
    parts = [taught(X[at::2], y[at::2]) for at in range(2)]
    far = np.array([[1e6]])
    expected = np.mean([predictions(part, far) for part in parts])
    assert predictions(merge_learners(parts), far)[0] == pytest.approx(expected, rel=0.5)


def test_a_steep_slope_is_not_stretched_to_another_parts_wider_edge():
    random, models = np.random.default_rng(0), []
    for wet_share in (0.01, 0.01, 0.2):
        rain = (random.random(8000) < wet_share) * random.exponential(1, 8000)
        models.append(taught(rain[:, None], -5 * np.tanh(5 * rain) + random.normal(0, 0.1, 8000)))
    X = np.linspace(0.1, 3, 30)[:, None]
    lowest = min(predictions(model, X).min() for model in models)
    assert predictions(merge_learners(models), X).min() > 1.2 * lowest
