"""The error on shuffled data sets, in one pass and frozen, over that of an earlier release."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import data_sets
from command_line import (
    absolute_errors,
    invoke,
    log_loss,
    one_pass,
    predictions,
    true_label_chances,
)
from interpreters import Call, add_before_option, call_here, interpreter
from reporting import print_ratios, print_setting

# One order alone can move a ratio by more than the differences that matter here.
ORDERS = 3
LEARNT_SHARE = 0.8


def error(y: pd.Series, answers: pd.DataFrame, is_binary: bool) -> float:
    """Return the log loss or the MAE."""
    if is_binary:
        return log_loss(true_label_chances(y, answers))
    return float(absolute_errors(y, answers).mean())


def errors(call: Call, rows: pd.DataFrame, is_binary: bool) -> np.ndarray:
    """Return a release's error in one pass, and on the last rows after learning the others."""
    y, end = rows["target_"], int(LEARNT_SHARE * len(rows))
    with tempfile.TemporaryDirectory() as scratch:
        whole, later, model = (Path(scratch, name) for name in ("all.csv", "later.csv", "model.sl"))
        rows.to_csv(whole, index=False)
        rows[end:].drop(columns="target_").to_csv(later, index=False)
        loss = "--loss=logistic" if is_binary else "--loss=abs"
        learning = call(one_pass, whole, loss)
        call(invoke, "run", whole, loss, "--no-shuffle", "--rows", end, "--save", model)
        frozen = call(predictions, "predict", model, later)
    return np.array([error(y, learning, is_binary), error(y[end:], frozen, is_binary)])


def ratios(data: data_sets.DataSet, before: Call) -> list[float]:
    """Divide our two errors by the earlier release's, each summed over several orders."""
    now, then = np.zeros(2), np.zeros(2)
    for seed in range(ORDERS):
        rows = data.X.assign(target_=data.y).sample(frac=1, random_state=seed)
        now += errors(call_here, rows, data.is_binary)
        then += errors(before, rows, data.is_binary)
    return (now / then).tolist()


def main() -> None:
    parser = data_sets.parser(__doc__)
    add_before_option(parser, required=True)
    given = parser.parse_args()
    print_setting()
    with interpreter(given.before) as before:
        for title, sets in data_sets.collections(given.folder).items():
            found = {data.name: ratios(data, before) for data in sets if data.is_shuffled}
            if found:
                print_ratios([f"{title}: over the earlier release", "one pass", "frozen"], found)


if __name__ == "__main__":
    main()
