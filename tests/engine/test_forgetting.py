"""A sparse feature that is forgotten leaves no trace, so its number can be used again."""

import numpy as np
import pytest

from streamlearn import Mirror, SMDClassifier, SMDRegressor, load
from streamlearn.engine import Engine, Rows
from streamlearn.engine.level_state import KEYS
from streamlearn.registry import installed_registry
from support import MIRRORS

WHOLE = Mirror(norm=2, step=lambda weights, gradient, rate: weights - rate * gradient)
RULES = [(mirror, step) for mirror in MIRRORS for step in (None, 0.05)] + [(WHOLE, 0.05)]


def new_engine(mirror, step):
    create = installed_registry().create
    mirror = create("mirror", mirror) if isinstance(mirror, str) else mirror
    engine = Engine(create("loss", "abs"), mirror, step, True, True)
    engine.reserve(2 * KEYS)
    engine.add_columns([1, 2])
    return engine


def teach(engine, count, seed, numbering):
    rng = np.random.default_rng(seed)
    numbers, features = rng.normal(size=(count, 2)), rng.integers([3, 23], [23, 43], (count, 2))
    targets = numbers[:, 0] + (features % 3).sum(axis=1)
    values = np.where(rng.random(2 * count) < 0.1, np.nan, 1.0)
    numbers[::9, 1] = np.nan
    rows = Rows(numbers, 2 * np.arange(count + 1), numbering[features].ravel(), values)
    return engine.run(rows, targets, np.ones(count))


@pytest.mark.parametrize(("mirror", "step"), RULES)
def test_a_forgotten_number_serves_as_well_as_a_new_one(mirror, step):
    forgotten, same = np.arange(4, 43, 3), np.arange(43)
    fresh = same + KEYS * np.isin(same, forgotten)
    answers = []
    for numbering in (same, fresh):
        engine = new_engine(mirror, step)
        # A rival starts at row 100, and has met most features by now.
        teach(engine, 125, 0, same)
        engine.forget(forgotten)
        assert not np.isin(engine.loops[0].read_out().ids, forgotten).any()
        assert not engine.missing()[1][forgotten].any()
        answers.append(teach(engine, 400, 1, numbering))
    np.testing.assert_array_equal(*answers)


def test_the_other_features_keep_their_weights():
    engine = new_engine("adaptive", None)
    teach(engine, 125, 0, np.arange(43))
    before = engine.loops[0].read_out()
    engine.forget(np.arange(3, 23))
    after = engine.loops[0].read_out()
    assert after.ids.tolist() == [feature for feature in before.ids if not 3 <= feature < 23]
    assert set(after.weights) < set(before.weights)


@pytest.mark.parametrize("kind", [SMDRegressor, SMDClassifier])
def test_the_levels_of_terms_are_pinned_and_the_rest_can_go_before_a_save(kind, tmp_path):
    model = kind()
    for row in range(420):
        model.learn_one({"a": row % 5, "town": "xyz"[row % 3], "id": f"u{row}"}, row % 3)
    engine = model._learner.engine
    pinned, used = engine.pinned_features(), engine.loops[0].read_out().ids
    # The intercept, the flag of `a`, and the towns.
    assert len(pinned) == 5
    with pytest.raises(ValueError, match="pinned"):
        engine.forget(used)
    engine.forget(np.setdiff1d(used, pinned))
    assert len(engine.loops[0].read_out().ids) == 3
    model.save(tmp_path / "m.sl")
    loaded = load(tmp_path / "m.sl")
    for one in (model, loaded):
        for row in range(300):
            one.learn_one({"a": row % 5, "town": "xyz"[row % 3], "id": f"u{row}"}, row % 3)
    assert loaded.weights == model.weights
