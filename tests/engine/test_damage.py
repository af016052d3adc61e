"""No row, and no run of rows, can poison a model."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamlearn import DivergenceError, SMDClassifier, SMDRegressor
from support import LOSSES, MIRRORS, as_dicts, fields_in, learner, linear_rows, progressive

ROWS, DAMAGE_ENDS = 12_000, 5000
LATER = slice(DAMAGE_ENDS + 2000, None)
FEATURE, TARGET, WEIGHT = 0, -2, -1


def before(rows):
    return slice(DAMAGE_ENDS - rows, DAMAGE_ENDS)


DAMAGE = {
    "one 1e12": (before(1), lambda v: 1e12),
    "1e200 first": (slice(0, 1), lambda v: 1e200),
    "1e-200 first": (slice(0, 1), lambda v: 1e-200),
    "1e12 while young": (slice(7, 8), lambda v: 1e12),
    "sentinels first": (slice(0, 20), lambda v: -9999),
    "1% sentinels": (slice(50, None, 100), lambda v: -9999),
    "20% sentinels": (slice(1, None, 5), lambda v: -9999),
    "short burst": (before(20), lambda v: v * 1e9),
    "long burst": (before(500), lambda v: v * 1e9),
    "burst of sentinels": (before(500), lambda v: -9999),
    "stuck at zero": (before(100), lambda v: 0),
}
CHANGES = {"offset": (1, 1e6), "grows": (1000, 0), "shrinks": (1e-3, 0), "collapses": (1e-9, 0)}


def table():
    """Five features, the target and the weight."""
    X, y = linear_rows(ROWS)
    return np.column_stack([X + 20, y + 50, np.ones(ROWS)])


def errors(rows, **options):
    y = rows[:, TARGET]
    return abs(y - progressive(rows[:, :TARGET], y, rows[:, WEIGHT], **options))


@pytest.mark.parametrize(
    "options",
    [{}, {"mirror": "entropy"}, {"loss": "squared"}, {"mirror": "euclidean:radius=10"}],
    ids=str,
)
@pytest.mark.parametrize("column", [FEATURE, TARGET])
@pytest.mark.parametrize("damage", DAMAGE)
def test_later_error_is_as_on_clean_data(damage, column, options):
    if column == TARGET and "%" in damage and options.get("loss") == "squared":
        pytest.skip("A target that keeps coming is part of the mean, as the next test shows.")
    rows, (hit, change) = table(), DAMAGE[damage]
    clean, sound = errors(rows, **options), np.ones(ROWS, bool)
    rows[hit, column], sound[hit] = change(rows[hit, column]), False
    damaged = errors(rows, **options)
    assert damaged[LATER][sound[LATER]].mean() < 1.1 * clean[LATER][sound[LATER]].mean()


@pytest.mark.parametrize("damage", ["1% sentinels", "20% sentinels"])
def test_squared_loss_counts_a_far_target_that_keeps_coming(damage):
    rows, (hit, change) = table(), DAMAGE[damage]
    rows[hit, TARGET] = change(rows[hit, TARGET])
    y = rows[:, TARGET]
    predictions = progressive(rows[:, :TARGET], y, loss="squared")
    assert 50 - predictions[LATER].mean() == pytest.approx(50 - y[LATER].mean(), rel=0.15)


@pytest.mark.parametrize("options", [{}, {"mirror": "entropy"}, {"loss": "squared"}], ids=str)
@pytest.mark.parametrize("column", [FEATURE, TARGET])
@pytest.mark.parametrize("change", CHANGES)
def test_a_lasting_change_is_followed(change, column, options):
    rows, (factor, offset) = table(), CHANGES[change]
    clean = errors(rows, **options)
    rows[DAMAGE_ENDS:, column] = rows[DAMAGE_ENDS:, column] * factor + offset
    changed = errors(rows, **options) / (factor if column == TARGET else 1)
    assert changed[LATER].mean() < 1.1 * clean[LATER].mean()


@pytest.mark.parametrize("row", [0, 50, DAMAGE_ENDS])
def test_one_huge_sample_weight_does_not_silence_the_rest(row):
    rows = table()
    rows[DAMAGE_ENDS:, FEATURE] = 40 - rows[DAMAGE_ENDS:, FEATURE]
    clean = errors(rows)
    rows[row, WEIGHT] = 1e12
    assert errors(rows)[LATER].mean() < 1.1 * clean[LATER].mean()


@pytest.mark.parametrize("first", [1e200, 1e-200])
def test_a_sparse_feature_recovers_from_a_wild_first_value(first):
    random = np.random.default_rng(0)
    X = (random.random((4000, 3)) < 0.3) * random.uniform(1, 2, (4000, 3))
    X[:40, 0] = 0
    y = X @ [3, -1, 2] + random.normal(0, 0.1, 4000)
    X[40, 0] = first
    model = SMDRegressor()
    model.learn_many(scipy.sparse.csr_matrix(X), y)
    assert model.weights[0] == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("mirror", ["adaptive", "entropy"])
def test_raw_columns_learn_as_tidy_ones(mirror):
    random = np.random.default_rng(0)
    a, b, c = random.choice([-1.0, 1.0], (3, 3000))
    y = 2 * a + b - c + random.normal(0, 0.1, 3000)
    tidy = np.column_stack([a, b, c])
    raw = np.column_stack([a, b * 1e9, c * 1e-9, 1.7e9 + 60 * np.arange(3000), np.full(3000, 1e3)])
    on_raw, on_tidy = (abs(y - progressive(X, y, mirror=mirror))[500:].mean() for X in (raw, tidy))
    assert on_raw < 1.1 * on_tidy


def test_a_flag_that_is_first_raised_late_causes_no_jump():
    X, y = linear_rows(10_500)
    flag = np.arange(len(y)) >= 9999
    assert abs(progressive(np.column_stack([X, flag]), y) - progressive(X, y))[9999:].max() < 0.25


@pytest.mark.parametrize("spread", [0, 1])
def test_squared_loss_keeps_the_total_of_rare_large_claims(spread):
    random = np.random.default_rng(0)
    X = random.normal(size=(50_000, 3))
    y = (random.random(len(X)) < 0.02) * random.lognormal(7, spread, len(X))
    assert progressive(X, y, loss="squared").sum() == pytest.approx(y.sum(), rel=0.1)


def test_regimes_that_recur_are_learnt_rather_than_restarted_for_ever():
    random = np.random.default_rng(0)
    is_on = np.arange(40_000) // 500 % 2
    load = is_on * random.normal(size=len(is_on))
    y = 1000 * is_on + 100 * load + random.normal(size=len(is_on)) * (0.001 + 10 * is_on)
    assert abs(y - progressive(np.column_stack([is_on, load]), y))[20_000:].mean() < 6


@pytest.mark.parametrize("step", ["auto", 0.01])
def test_sample_weights_of_nothing_and_next_to_nothing(step):
    X, y = linear_rows(500)
    model = SMDRegressor(step=step, average=step == "auto")
    model.learn_many(X, y)
    x, before = as_dicts(X)[0], pickle.dumps(model)
    prediction = model.predict_one(x)
    model.learn_one({**x, "new": 1.0, "kind": "new"}, 1e6, w=0)
    with pytest.raises(ValueError, match="sample weight"):
        model.learn_one(x, 1e6, w=-1)
    assert pickle.dumps(model) == before
    model.learn_one(x, 1e6, w=1e-300)
    assert model.predict_one(x) == pytest.approx(prediction, abs=1e-6)


EXTREMES = [0.0, 1.0, -1.0, 5e-324, 1e-300, 1e-150, 1e150, -1e200, 1e308, -1.7e308]
any_float = st.one_of(st.floats(), st.sampled_from(EXTREMES), st.floats(-3, 3))
any_row = st.tuples(
    st.dictionaries(st.sampled_from("abcd"), any_float, min_size=2),
    any_float.filter(np.isfinite),
    st.one_of(st.just(1.0), st.floats(0, allow_infinity=False)),
)
# NaN marks "none yet" in these, and they never reach a prediction.
MAY_BE_NAN = (
    *("missing_code", "last_far_value", "dense.centre", "level.latest"),
    *("ordered.first", "ordered.last", "time.origins", "time.baseline", "time.seasons_at"),
)
# These are limits, which are infinite or NaN where there is none.
MAY_BE_OPEN = ("ordered.low", "ordered.high")
TINY_WEIGHT = 3.32279548761494e-256


@pytest.mark.parametrize("step", ["auto", 0.1])
@pytest.mark.parametrize("mirror", MIRRORS)
@settings(max_examples=30)
@given(
    loss=st.sampled_from(LOSSES),
    phases=st.lists(st.lists(any_row, min_size=1, max_size=8), min_size=1, max_size=4),
    fit_intercept=st.booleans(),
)
@example(
    loss="abs",
    phases=[[({"a": 0.0, "b": 0.0}, y, 1.0) for y in (0.0, 0.0, 5e-324, 3e17)]],
    fit_intercept=True,
)
@example(
    loss="abs",
    phases=[[({"a": 1.7976931348622239e308, "b": -5.992310449541512e307}, 0.0, TINY_WEIGHT)]],
    fit_intercept=False,
)
def test_any_floats_leave_the_state_finite(mirror, step, loss, phases, fit_intercept):
    model = learner(loss, mirror, step, fit_intercept=fit_intercept)
    is_binary = model.settings.loss.task == "binary"
    for x, y, weight in (row for rows in phases for row in rows * 15):
        try:
            model.learn_row(x, np.copysign(1.0, y) if is_binary else y, weight)
        except DivergenceError:
            assert step != "auto"
        assert step != "auto" or np.isfinite(model.predict_row(x))
    for name, values in fields_in(model.loop.state(with_derived=True)).items():
        values = np.atleast_1d(values)
        values = values[~np.isnan(values)] if name.endswith(MAY_BE_NAN) else values
        assert np.isfinite(values).all() or name in MAY_BE_OPEN, name


@pytest.mark.parametrize("mirror", ["adaptive", "euclidean", "entropy", "pnorm"])
@settings(max_examples=20)
@given(
    loss=st.sampled_from(["abs", "squared", "pinball:0.8"]),
    powers=st.lists(st.floats(-60, 60), min_size=6, max_size=6),
    shifts=st.lists(st.floats(-100, 100), min_size=6, max_size=6),
    seed=st.integers(0, 1000),
)
def test_a_change_of_units_changes_no_prediction(mirror, loss, powers, shifts, seed):
    X, y = linear_rows(300, seed=seed)
    # Only a target that was never negative has a floor, so no shift may change its sign.
    y = y - 200
    units = 10.0 ** np.array(powers)
    changed = (np.column_stack([X, y]) + shifts) * units
    predictions = progressive(changed[:, :-1], changed[:, -1], loss=loss, mirror=mirror)
    expected = progressive(X, y, loss=loss, mirror=mirror)
    np.testing.assert_allclose(predictions[1:] / units[-1] - shifts[-1], expected[1:], atol=1e-6)


def clicks(rows, rate):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 2))
    return x, random.random(rows) < rate * np.exp(x[:, 0] / 2)


def answers_while_learning(x, clicked):
    model, answers = SMDClassifier(), []
    for row, label in zip(x.tolist(), clicked.tolist(), strict=True):
        answers.append(model.predict_proba_one(dict(enumerate(row))).get(True, 0.0))
        model.learn_one(dict(enumerate(row)), label)
    return np.array(answers)


@pytest.mark.parametrize(("rate", "before"), [(0.002, 5000), (0.002, 30_000), (0.05, 3000)])
def test_a_burst_of_false_clicks_barely_moves_the_answers(rate, before):
    x, clicked = clicks(before + 1300, rate)
    clicked[before : before + 300] = True
    answers = answers_while_learning(x, clicked)
    assert answers[before : before + 300].mean() < 3 * rate
    assert answers[before + 300 :].mean() < 2 * rate


def test_a_label_that_goes_on_and_on_is_learnt_in_the_end():
    x, clicked = clicks(5000, 0.05)
    clicked[3000:] = True
    assert answers_while_learning(x, clicked)[-500:].mean() > 0.9
