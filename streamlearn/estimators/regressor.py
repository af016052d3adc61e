"""The river regressor."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from river import base

from streamlearn.batch import arrays
from streamlearn.contracts import Loss, Mirror
from streamlearn.errors import UsageError
from streamlearn.estimators import batches
from streamlearn.estimators.sklearn_face import SklearnFace
from streamlearn.features import DEFAULT_MAX_FEATURES
from streamlearn.model import feeding


class SMDRegressor(SklearnFace, base.Regressor):
    """Predicts a number, and learns one row at a time by stochastic mirror descent.

    A row is a dictionary. Its numbers need no scaling, its text is a category, and None, NaN and
    infinities count as missing. The model is linear, plus whatever curves, interactions, calendar
    parts and words `derive` finds useful. The defaults need no tuning.

    Parameters
    ----------
    loss
        What to minimise, as a spec or a `Loss`. `"abs"` predicts the median and resists outliers,
        `"squared"` predicts the mean, and `"pinball:0.9"` a quantile. `"poisson"`, `"gamma"` and
        `"tweedie"` use a log link, for counts and amounts that are never negative.
    mirror
        How gradients move the weights, as a spec or a `Mirror`. `"adaptive"` gives each feature a
        step of its own, and `"entropy"` suits many features of which few matter.
        `"euclidean:radius=2"` keeps the weights in a ball.
    step
        `"auto"` needs no tuning, but no theorem covers it. A number gives the textbook algorithm at
        that constant step, on the features as they are given.
    fit_intercept
        Whether to learn an intercept. Without one, features are not centred.
    average
        Whether predictions may use the average of the past weights, and not only the latest.
    max_features
        How many sparse features, such as levels and words, have a weight at a time. The rarest
        give way to new ones, so that memory stays bounded. The default is a million.
    derive
        Features to add. `"auto"` learns shapes (a curve in one column) and pairs (an interaction of
        two), takes calendar parts from dates, and splits free text into words. A spec such as
        `"lag:y,rows=24"`, a `Deriver`, or a list of them, adds to that. `"none"` turns it off.
    l1
        A penalty that makes some weights exactly 0. It applies to standardised features, in units
        of the typical error, so it has no unit. Under a penalty, no shapes or pairs are learnt.
    l2
        A penalty that shrinks all the weights, on the same scale as `l1`.
    exposure
        Under a log link, the key that says how much each row was exposed, such as years insured.
        The model learns a rate, and predicts that rate times the exposure.
    interval
        A chance such as 0.8. The model then also learns bounds that hold the target that often,
        which `predict_one(x, with_interval=True)` gives.
    series
        The key of a panel: a column's name, or a list of them. Each series then has its own level.
        `"auto"` takes the column, or the two, that tell apart rows of the same date. `"none"` takes
        all rows for one series.
    time
        The column that says when each row came. By default, the dates that the rows follow.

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
        series: str | Sequence[str] = "auto",
        time: str | None = None,
    ):
        self._keep(locals())

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn the row `x`, whose target is `y`. The sample weight `w` says how much it counts."""
        self._model.learn_row(x, y, w)

    def predict_one(self, x: Mapping[Any, Any], with_interval: bool = False) -> Any:
        """Predict the target of the row `x`. Keys that the model does not know add nothing.

        With `with_interval`, the answer is river's `Interval`, which has a `lower` and an `upper`
        end. The model must have been built with `interval`.
        """
        if not with_interval:
            return self._model.predict_row(x)
        self._require_interval()
        from river.conf import Interval

        answer = self._model.answer_row(x)
        return Interval(answer["lower"], answer["upper"])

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
        feeding.learn(self._model, replace(block, target=target, weight=weight))

    def predict_many(self, X: Any, with_interval: bool = False) -> Any:
        """Predict each row of `X`: a series for a frame, and otherwise an array.

        With `with_interval`, the answer is a frame with `prediction`, `lower` and `upper`. It is of
        the library of `X`; or else of pandas, or of polars if that is absent.
        """
        if not with_interval:
            return batches.series_like(X, self._outputs(X)[:, 0])
        self._require_interval()
        names = self._model.head.answer_names()
        return batches.named_frame(X, dict(zip(names, self._outputs(X).T, strict=False)))

    def forecast(self, horizon: Any, X: Any = None) -> Any:
        """Forecast each series at the times that come next. The model does not change.

        Parameters
        ----------
        horizon
            How far ahead: a number of steps, a time such as `"14d"` or `"3mo"`, or a `timedelta`.
        X
            A frame of the future rows' other features, which is matched to them by the time, the
            series' key, or both. It may name new series.

        Returns
        -------
        frame
            The time, the key's columns, `prediction`, and with an `interval` also `lower` and
            `upper`. It is of the library of `X`; or else of pandas, or of polars if that is absent.
        """
        from streamlearn.estimators.forecasts import forecast_frame

        return forecast_frame(self._model, horizon, X)

    def predict(self, X: Any) -> Any:
        """Predict each row of `X` as an array, as scikit-learn does."""
        return self._fitted_outputs(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the R² of the predictions for `X` against the targets `y`, as in scikit-learn."""
        return arrays.r_squared(self.predict(X), y, sample_weight)

    def _require_interval(self) -> None:
        if not self._model.settings.interval:
            raise UsageError("This model has no interval. Build it with interval=0.8, say.")
