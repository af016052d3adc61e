"""What the metrics are called, and which of them say something."""

from __future__ import annotations

import math
from collections.abc import Mapping

from streamlearn.scoring.scores import Metrics

# In the order in which they are shown.
METRIC_NAMES = {
    "reward": "reward",
    "loss": "loss",
    "deviance": "deviance",
    "mae": "MAE",
    "rmse": "RMSE",
    "mase": "MASE",
    "total_ratio": "total ratio",
    "coverage": "coverage",
    "width": "width",
    "interval_score": "interval score",
    "log_loss": "log loss",
    "auc": "AUC",
    "average_precision": "avg precision",
    "accuracy": "accuracy",
    "mistakes": "error rate",
}


def worth_showing(metrics: Mapping[str, tuple[float, float]]) -> Metrics:
    """Choose the metrics to show, headline first: the loss, unless another says the same."""
    value = {name: metrics.get(name, (math.nan,))[0] for name in METRIC_NAMES}
    alike = {
        "mae": value["mae"],
        "rmse": value["rmse"] * value["rmse"] / 2,
        "deviance": value["deviance"] / 2,
    }
    alike["log_loss"] = value["log_loss"]
    same = [
        name for name, other in alike.items() if math.isclose(other, value["loss"], rel_tol=0.01)
    ]
    names = [name for name in METRIC_NAMES if name in metrics and not (same and name == "loss")]
    shown = [name for name in names if not math.isnan(value[name])] or names
    return {name: metrics[name] for name in [*same[:1], *shown]}
