"""Ours and the peers. Each predicts every row before it learns it; binary answers are margins.

A row whose target is NaN is only predicted.
"""

from __future__ import annotations

import functools
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import vowpalwabbit
from river import linear_model, optim, preprocessing

from streamlearn import SMDClassifier, SMDRegressor

Rows = Sequence[dict[str, Any]]

_RIVER_RATES = {
    optim.SGD: (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3),
    optim.AdaGrad: (1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0),
    optim.Adam: (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3),
}
VW_RATES = [2.0**power for power in range(-8, 5)]
_VW_LOSSES = {"abs": "quantile", "squared": "squared", "logistic": "logistic"}
_LEAST_CHANCE = 1e-15


def errors(loss: str, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        if loss == "logistic":
            return np.minimum(np.logaddexp(0, -y * predictions), -math.log(_LEAST_CHANCE))
        return abs(y - predictions) ** (2 if loss == "squared" else 1)


def score(loss: str, y: np.ndarray, predictions: np.ndarray) -> float:
    """MAE, RMSE or log loss; infinite for a run that blew up."""
    mean = float(errors(loss, y, predictions).mean())
    return math.inf if math.isnan(mean) else math.sqrt(mean) if loss == "squared" else mean


def ours(rows: Rows, y: np.ndarray, loss: str, mirror: str = "adaptive") -> np.ndarray:
    if loss != "logistic":
        model = SMDRegressor(loss, mirror)
        return _progressive(model.predict_one, model.learn_one, rows, rows, y)
    return _classifier_margins(SMDClassifier(loss, mirror), rows, rows, y)


def river_optimisers() -> list[Any]:
    return [kind(rate) for kind, rates in _RIVER_RATES.items() for rate in rates]


def river_runs(
    rows: Rows, y: np.ndarray, loss: str, tuned: bool, scaled: bool = True
) -> Iterator[np.ndarray]:
    """Behind scalers for the features and the target: the default optimiser, or each of 24."""
    to_predict, to_learn = scaled_for_river(rows, np.isfinite(y).sum()) if scaled else (rows, rows)
    for optimiser in river_optimisers() if tuned else [None]:
        if loss == "logistic":
            model = linear_model.LogisticRegression(optimiser)
            yield _classifier_margins(model, to_predict, to_learn, y)
        else:
            kind = optim.losses.Absolute if loss == "abs" else optim.losses.Squared
            model = preprocessing.TargetStandardScaler(
                linear_model.LinearRegression(optimiser, kind())
            )
            yield _progressive(model.predict_one, model.learn_one, to_predict, to_learn, y)


def vw_runs(rows: Rows, y: np.ndarray, loss: str, tuned: bool) -> Iterator[np.ndarray]:
    """`--coin`, which needs no rate; or the default update at each of 13 rates, then `--coin`."""
    # Its steps are in the target's units.
    unit = 1.0 if loss == "logistic" else float(np.nanstd(y))
    rates = [f"--learning_rate={unit * rate}" for rate in VW_RATES]
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "rows.vw"), Path(folder, "predictions")
        write_for_vw(data, rows, y)
        for update in [*rates, "--coin"] if tuned else ["--coin"]:
            options = [
                f"--loss_function={_VW_LOSSES[loss]}",
                f"--data={data}",
                f"--predictions={output}",
            ]
            vowpalwabbit.Workspace(arg_list=["--quiet", update, *options]).finish()
            yield np.loadtxt(output)


def write_for_vw(path: Path, rows: Rows, y: np.ndarray) -> None:
    index: dict[str, int] = {}
    with path.open("w") as file:
        for x, target in zip(map(_one_hot, rows), y, strict=True):
            cells = (f"{index.setdefault(k, len(index))}:{v:.9g}" for k, v in x.items())
            label = "" if math.isnan(target) else f"{target:.9g}"
            file.write(f"{label} | {' '.join(cells)}\n")


def _one_hot(x: dict[str, Any]) -> dict[str, float]:
    return dict((f"{k}={v}", 1.0) if isinstance(v, str) else (k, v) for k, v in x.items())


def scaled_for_river(rows: Rows, learnt: float = math.inf) -> tuple[Rows, Rows]:
    """What a pipeline would hand on when predicting and when learning, worked out once."""
    scaler, to_predict, to_learn = preprocessing.StandardScaler(), [], []
    for row, x in enumerate(rows):
        numbers = {key: value for key, value in x.items() if not isinstance(value, str)}
        to_predict.append(_one_hot({**x, **scaler.transform_one(numbers)}))
        if row < learnt:
            scaler.learn_one(numbers)
        to_learn.append(_one_hot({**x, **scaler.transform_one(numbers)}))
    return to_predict, to_learn


def _classifier_margins(model: Any, to_predict: Rows, to_learn: Rows, y: np.ndarray) -> np.ndarray:
    predict = functools.partial(_chance, model)
    chances = _progressive(predict, lambda x, y: model.learn_one(x, y > 0), to_predict, to_learn, y)
    chances = np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return np.log(chances / (1 - chances))


def _chance(model: Any, x: dict[str, Any]) -> float:
    return model.predict_proba_one(x)[True]


def _progressive(
    predict: Callable[..., float], learn: Callable[..., None], asked: Rows, taught: Rows, y: Any
) -> np.ndarray:
    predictions = np.full(len(y), np.nan)
    try:
        for row, target in enumerate(y.tolist()):
            predictions[row] = predict(asked[row])
            if not math.isnan(target):
                learn(taught[row], target)
    except OverflowError:
        pass  # The rest stay NaN, and the run scores as infinite.
    return predictions
