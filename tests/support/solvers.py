"""Problems for the solver tests, and answers found without the solvers' own code."""

import itertools

import numpy as np
from scipy.optimize import linprog, minimize

from streamlearn import Problem

WORKED_X = np.array([0.0, 1, 2, 3, 4, 5, 6, 40])[:, None]
WORKED_Y = np.array([0.1, 0.9, 2.2, 2.8, 4.1, 5.3, 5.8, -40])


def fit(solver, X, y, **problem):
    return solver.solve(Problem(X=X, y=y, **problem))


def predict(found, X):
    return X @ found.weights + found.intercept


def noisy_plane(rows, width, seed=0, leverage=0.0):
    """All true weights are 1. A share `leverage` of the rows, the first, are far off in x and y."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width))
    y = 1 + X.sum(axis=1) + random.normal(size=rows)
    bad = int(leverage * rows)
    X[:bad, 0] += 30
    y[:bad] -= 2 * X[:bad, 0]
    return X, y


def tilted_loss(r, weight=None, quantile=0.5):
    return np.average(abs(r) + (2 * quantile - 1) * r, weights=weight)


def truncated_loss(r, alpha):
    x = np.minimum(alpha * abs(r), 1)
    return -np.log(1 - x + x * x / 2).mean(axis=-1) / alpha


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def highs_optimum(A, y, weight=None, quantile=0.5):
    """The least tilted loss, from the dual linear program."""
    weight = np.ones(len(y)) if weight is None else weight
    found = linprog(
        -y,
        A_eq=1e3 * A.T,  # HiGHS treats entries under 1e-9 as 0.
        b_eq=np.zeros(A.shape[1]),
        bounds=np.outer(weight, [2 * quantile - 2, 2 * quantile]),
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert found.success
    return -found.fun / weight.sum()


def penalised_optimum(X, y, ridge, radius, weight=None, quantile=0.5):
    """By SLSQP, over the intercept, the weights, and an upper bound on each row's loss."""
    rows, width = X.shape
    weight = np.ones(rows) if weight is None else weight
    A, w = with_ones(X), slice(1, width + 1)
    slopes = (2 * quantile, 2 * quantile - 2)
    matrix = np.vstack([np.hstack([slope * A, np.eye(rows)]) for slope in slopes])
    floor = np.concatenate([slope * y for slope in slopes])
    cost = np.append(np.zeros(width + 1), weight / weight.sum())
    penalised = np.zeros(len(cost))
    penalised[w] = 1
    constraints = [{"type": "ineq", "fun": lambda z: matrix @ z - floor, "jac": lambda z: matrix}]
    if radius is not None:
        constraints.append(
            {
                "type": "ineq",
                "fun": lambda z: radius**2 - z[w] @ z[w],
                "jac": lambda z: -2 * penalised * z,
            }
        )
    return minimize(
        lambda z: cost @ z + ridge / 2 * z[w] @ z[w],
        np.append(np.zeros(width + 1), 2 * abs(y)),
        jac=lambda z: cost + ridge * penalised * z,
        constraints=constraints,
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 500},
    ).fun


def exhaustive_optimum(A, y, alpha):
    """Some global minimiser passes through as many rows as there are columns: try them all."""
    subsets = np.array(list(itertools.combinations(range(len(y)), A.shape[1])))
    fits = np.linalg.solve(A[subsets], y[subsets, None])[..., 0]
    return truncated_loss(y - fits @ A.T, alpha).min()


def small_hard_problem(seed):
    """Heavy tails, outliers or leverage points, and a cutoff from tight to loose."""
    random = np.random.default_rng(seed)
    rows, width = random.integers(10, 61), random.integers(1, 3)
    X = random.standard_t(random.choice([2, 30]), (rows, width))
    y = 1 + X.sum(axis=1) + random.standard_t(2.1, rows)
    bad = int(random.choice([0, 0.1, 0.2, 0.3]) * rows)
    X[:bad, 0] += random.choice([0, 10, 30])
    y[:bad] -= random.choice([10, 60])
    return X, y, random.choice([0.05, 0.125, 0.25, 0.5, 1.0])
