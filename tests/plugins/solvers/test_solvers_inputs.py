"""What both solvers do with odd shapes, units, weights and options."""

import tracemalloc

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from streamlearn import DataError, PluginError, Solver
from streamlearn_plugins.solvers import lad, truncated
from support.solvers import fit, noisy_plane, predict

both = pytest.mark.parametrize("solver", [lad, truncated])


@both
def test_memory_is_linear_in_rows(solver):
    peaks = []
    for rows in (50_000, 200_000):
        X, y = noisy_plane(rows, 3)
        tracemalloc.start()
        found = fit(solver(), X, y)
        peaks.append(tracemalloc.get_traced_memory()[1] / rows)
        tracemalloc.stop()
        assert found.weights == pytest.approx([1, 1, 1], abs=0.03)
    assert peaks[1] < 1.1 * peaks[0]


@both
@pytest.mark.parametrize("rows", [60, 3000])
def test_the_answer_scales_with_the_data(solver, rows):
    X, y = noisy_plane(rows, 3, leverage=0.1)
    plain = fit(solver(), X, y)
    for factor in (1e-9, 1e9):
        scaled = fit(solver(), X, y * factor)
        assert scaled.weights / factor == pytest.approx(plain.weights, rel=1e-6)
        assert scaled.objective / factor == pytest.approx(plain.objective, rel=1e-8)
    units = np.array([1e9, 1, 1e-9])
    assert fit(solver(), X * units, y).weights * units == pytest.approx(plain.weights, rel=1e-6)


@both
@pytest.mark.parametrize("rows", [60, 3000])
def test_a_timestamp_is_as_good_as_a_counter(solver, rows):
    X, y = noisy_plane(rows, 2)
    counted, stamped = (np.column_stack([X, start + np.arange(rows)]) for start in (0, 1.7e9))
    expected = fit(solver(), counted, y).weights
    assert fit(solver(), stamped, y).weights == pytest.approx(expected, rel=1e-6)


@both
def test_copies_share_a_weight_and_constants_get_none(solver):
    X, y = noisy_plane(61, 2)
    plain = fit(solver(), X, y)
    found = fit(solver(), np.column_stack([X, X[:, 0], np.full(61, 7.0), np.zeros(61)]), y)
    first, second = plain.weights
    assert found.weights == pytest.approx([first / 2, second, first / 2, 0, 0])
    assert found.intercept == pytest.approx(plain.intercept)


@both
@pytest.mark.parametrize("rows", [90, 9000])
def test_a_category_gets_its_medians_with_weights_that_sum_to_0(solver, rows):
    level = np.arange(rows) % 3
    y = np.array([1.0, 5, 12])[level] + np.arange(rows) // 3 % 5 - 2
    found = fit(solver(), np.eye(3)[level], y)
    assert found.converged
    assert [found.intercept, *found.weights] == pytest.approx([6, -5, -1, 6])


@both
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 1), (8, 40)])
def test_too_few_rows_are_fitted_exactly(solver, shape, intercept):
    X, y = noisy_plane(*shape)
    found = fit(solver(), X, y, fit_intercept=intercept)
    assert found.converged
    if shape[0] <= shape[1] + intercept:
        assert predict(found, X) == pytest.approx(y)
        assert len(y) == 1 or "says little about new rows" in found.cautions[0]


@both
@pytest.mark.parametrize("intercept", [True, False])
def test_nothing_to_fit(solver, intercept):
    X, y = noisy_plane(9, 2)
    assert not fit(solver(), X, 0 * y, fit_intercept=intercept).weights.any()
    for blank in (X[:, :0], 0 * X):
        found = fit(solver(), blank, y, fit_intercept=intercept)
        assert not found.weights.any()
        assert found.intercept == pytest.approx(np.median(y) if intercept else 0)


@pytest.mark.parametrize("solver", [lad(), lad(ridge=0.1), truncated(), truncated(radius=30)])
@pytest.mark.parametrize("shape", [(40, 2), (15, 30)])
def test_whole_weights_are_repeated_rows(solver, shape):
    X, y = noisy_plane(*shape, leverage=0.1)
    counts = np.random.default_rng(0).integers(0, 5, len(y))
    weighted = fit(solver, X[::-1], y[::-1], sample_weight=counts[::-1].astype(float))
    repeated = fit(solver, X.repeat(counts, axis=0), y.repeat(counts))
    assert predict(weighted, X) == pytest.approx(predict(repeated, X), rel=1e-8)
    assert weighted.alpha == pytest.approx(repeated.alpha)
    assert weighted.objective == pytest.approx(repeated.objective)


def test_a_row_of_weight_0_is_not_an_outlier():
    X, y = noisy_plane(40, 2, leverage=0.1)
    weight = np.append(0.0, np.ones(39))
    assert np.flatnonzero(fit(truncated(), X, y, sample_weight=weight).ignored).tolist() == [
        1,
        2,
        3,
    ]


@both
@pytest.mark.parametrize("rows", [30, 2500])
def test_read_only_input_in_either_order_gives_the_same_bits(solver, rows):
    X, y = noisy_plane(rows, 3)
    fortran, weight = np.asfortranarray(X), np.linspace(1, 2, rows)
    for array in (X, fortran, y, weight):
        array.flags.writeable = False
    first, second = (fit(solver(), given, y, sample_weight=weight) for given in (X, fortran))
    assert first.weights.tolist() == second.weights.tolist()


@both
def test_a_cell_beyond_floating_point_is_refused(solver):
    X, y = noisy_plane(20, 3)
    X[4, 1] = -1e300
    with pytest.raises(DataError, match=r"Feature 2 holds -1e\+300"):
        fit(solver(), X, y)
    with pytest.raises(DataError, match="The column 'b' holds"):
        fit(solver(), X, y, names=["a", "b", "c"])


@both
def test_a_penalty_beyond_floating_point_is_refused(solver):
    X, y = noisy_plane(20, 2)
    with pytest.raises(DataError, match="penalty overflows"):
        fit(solver(ridge=1), X * [1, 1e-200], y)


@pytest.mark.parametrize(
    ("solver", "options", "message"),
    [
        (truncated, {"alpha": 0}, "alpha must be positive"),
        (truncated, {"alpha": "best"}, "'auto', 'cv' or 'theory'"),
        (truncated, {"alpha": "theory", "radius": 1}, "needs radius, noise and eigenvalue"),
        (truncated, {"noise": 1}, "needs radius, noise and eigenvalue"),
        (truncated, {"ridge": -1}, "ridge must be"),
        (lad, {"radius": 0}, "radius must be"),
        (lad, {"quantile": 1}, "quantile must lie"),
        (lad, {"delta": 0}, "delta must lie"),
        (lad, {"row_norm": 1}, "needs radius"),
        (lad, {"row_norm": 1, "radius": 1, "quantile": 0.9}, "only the median"),
    ],
)
def test_wrong_options_are_refused(solver, options, message):
    with pytest.raises(ValueError, match=message):
        solver(**options)


def test_solve_must_take_a_problem():
    with pytest.raises(PluginError, match=r"function of \(problem\)"):
        Solver(solve=lambda X, y: None)


@both
def test_blas_has_one_thread_during_a_fit_and_its_own_afterwards(solver):
    X, y = noisy_plane(20, 2)
    fit(solver(), X, y)
    blas, seen = ThreadpoolController().select(user_api="blas"), set()

    def threads():
        return {library["num_threads"] for library in blas.info()}

    with blas.limit(limits=2):
        before = threads()
        fit(solver(), X, y, progress=lambda _: seen.update(threads()))
        assert seen <= {1}
        assert threads() == before
