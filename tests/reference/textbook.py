"""Stochastic mirror descent with a constant step."""

import numpy as np

from reference.formulas import LOSSES, MIRRORS


def textbook(X, y, weights, loss, mirror, step, fit_intercept=True, average=True):
    """Return each row's prediction and the final weights, the intercept last."""
    gradient_of, mirror = LOSSES[loss][1], MIRRORS[mirror]
    X = np.nan_to_num(np.column_stack([X, np.ones(len(X))]) if fit_intercept else X)
    theta, squares, iterates, predictions = np.zeros(X.shape[1]), 0.0, [], []

    def model():
        return np.mean(iterates, axis=0) if average and iterates else mirror.weights(theta)

    for x, target, weight in zip(X, y, weights, strict=True):
        predictions.append(model() @ x)
        iterates.append(mirror.weights(theta))
        gradient = weight * gradient_of(target, iterates[-1] @ x) * x
        if mirror.dual_norm == "each":
            squares += gradient**2
            gradient = gradient / np.sqrt(np.where(squares > 0, squares, 1))
        theta = mirror.project(theta - step * gradient)
    return np.array(predictions), model()
