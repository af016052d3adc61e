"""The river regressor."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from river import base

from streamlearn.batch import arrays
from streamlearn.contracts import Loss, Mirror
from streamlearn.errors import UsageError
from streamlearn.estimators import batches
from streamlearn.estimators.sklearn_face import SklearnFace
from streamlearn.features import DEFAULT_MAX_FEATURES


class SMDRegressor(SklearnFace, base.MiniBatchRegressor):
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
    derive
        A spec such as `"lag:y,rows=24"`, a `Deriver`, or a list of them, to add to `"auto"`'s
        shapes, pairs, calendars and words. `"none"` is the plain linear model.
    l1, l2
        Penalties, on standardised features and in units of the typical error.
    exposure
        Under a log link, the column by which the rate is multiplied.
    interval
        The chance with which `predict_one(x, with_interval=True)` should hold the target.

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
        derive: Any = "auto",
        l1: float = 0.0,
        l2: float = 0.0,
        exposure: Hashable | None = None,
        interval: float | None = None,
    ):
        self._keep(locals())

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Take one step on the row `x`, with target `y` and sample weight `w`."""
        self._model.learn_row(x, y, w)

    def predict_one(self, x: Mapping[Any, Any], with_interval: bool = False) -> Any:
        """Predict the target of `x`, or give river's `Interval`. Unknown features add nothing."""
        if not with_interval:
            return self._model.predict_row(x)
        if not self._model.settings.interval:
            raise UsageError("This model has no interval. Build it with interval=0.8, say.")
        from river.conf import Interval

        return Interval(*self._outputs([x])[0, 1:3].tolist())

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
        return batches.series_like(X, self._outputs(X)[:, 0])

    def predict(self, X: Any) -> Any:
        """An array with a prediction for each row, as in scikit-learn."""
        return self._fitted_outputs(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as for any scikit-learn regressor."""
        return arrays.r_squared(self.predict(X), y, sample_weight)
