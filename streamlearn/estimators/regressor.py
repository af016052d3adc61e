"""The river regressor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from river import base

from streamlearn.contracts import Loss, Mirror
from streamlearn.estimators import batches
from streamlearn.estimators.mutation import MutableEstimator
from streamlearn.features import DEFAULT_MAX_FEATURES


class SMDRegressor(MutableEstimator, base.MiniBatchRegressor):
    """Linear regression by stochastic mirror descent, one row at a time.

    Features need no scaling. Text is a category, and None, NaN and infinities are missing.

    Parameters
    ----------
    loss
        A spec such as `"abs"`, `"squared"` or `"pinball:0.9"`, or a `Loss`.
    mirror
        A spec such as `"adaptive"`, `"entropy"` or `"euclidean:radius=2"`, or a `Mirror`.
    step
        `"auto"` needs no tuning, but no theorem covers it. A number is the textbook algorithm at
        that constant step, on the features as given.
    fit_intercept
        Whether to learn an intercept. Without one, `"auto"` centres nothing.
    average
        Whether predictions may use the average of the iterates, rather than only the last.
    max_features
        How many sparse features get a weight of their own. Later ones share hashed weights.

    Examples
    --------
    >>> model = SMDRegressor()
    >>> for day in range(2000):
    ...     x = {"area": 50 + day % 90, "city": "Oslo" if day % 7 else "Bergen"}
    ...     model.learn_one(x, 3000 * x["area"] + (40_000 if x["city"] == "Oslo" else 0))
    >>> round(model.predict_one({"area": 100, "city": "Oslo"}), -3)
    340000.0
    """

    _task = "regression"

    def __init__(
        self,
        loss: str | Loss = "abs",
        mirror: str | Mirror = "adaptive",
        step: str | float = "auto",
        fit_intercept: bool = True,
        average: bool = True,
        max_features: int = DEFAULT_MAX_FEATURES,
    ):
        super().__init__(loss, mirror, step, fit_intercept, average, max_features)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Take one step on the row `x`, with target `y` and sample weight `w`."""
        self._model.learn_row(x, y, w)

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        """Predict the target of `x`. Features that were never learnt add nothing."""
        return self._model.predict_row(x)  # type: ignore[no-any-return]

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Take one step for each row of `X`, in order, just as `learn_one` would.

        Parameters
        ----------
        X : (rows, features)
            A pandas, polars or pyarrow frame, an array or a SciPy sparse matrix.
        y : (rows,)
            The targets.
        w : (rows,) or a number
            The sample weights.
        """
        block = batches.block_of(X)
        target, weight = batches.targets_of(y, len(block)), batches.weights_of(w, len(block))
        self._model.learn(replace(block, target=target, weight=weight))

    def predict_many(self, X: Any) -> Any:
        """Predict each row of `X`: a series for a frame, and otherwise an array."""
        return batches.series_like(X, self._predictions(X))
