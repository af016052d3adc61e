"""The saved model's error on later rows of made-up ordered data, over the truth's error."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, mean_tweedie_deviance

from command_line import invoke, log_loss, predictions, true_label_chances
from ordered_cases import KINDS, Case
from reporting import against_limit, print_setting, print_table

# map: the factor by which it may exceed each kind's limit
MIRRORS = {"adaptive": 1.0, "entropy": 1.25}
TWEEDIE_POWER = 1.5


def over_truth(case: Case, answers: pd.DataFrame) -> float:
    """Divide the error of the answers to the later rows by that of the truth."""
    y, truth = case.rows["target"][case.learnt :], case.truth[case.learnt :]
    if case.metric == "log_loss":
        return log_loss(true_label_chances(y, answers)) / log_loss(truth)
    if case.metric == "deviance":
        ours = mean_tweedie_deviance(y, answers["prediction"], power=TWEEDIE_POWER)
        return ours / mean_tweedie_deviance(y, truth, power=TWEEDIE_POWER)
    return mean_absolute_error(y, answers["prediction"]) / mean_absolute_error(y, truth)


def ratios(case: Case, scratch: Path) -> list[float]:
    """Save a model under each map, and score it on the later rows."""
    earlier, later, model = scratch / "earlier.csv", scratch / "later.csv", scratch / "model.sl"
    case.rows[: case.learnt].to_csv(earlier, index=False)
    asked = case.rows if case.needs_later_targets else case.rows.drop(columns="target")
    asked[case.learnt :].to_csv(later, index=False)
    found = []
    for mirror in MIRRORS:
        invoke("run", earlier, *case.options, "--mirror", mirror, "--save", model)
        found.append(over_truth(case, predictions("predict", model, later)))
        model.unlink()
    return found


def table(seeds: int, scratch: Path) -> Iterator[list[object]]:
    """Yield each kind's medians beside its limits, and then how many kinds are within them."""
    within = np.zeros(len(MIRRORS), int)
    for name, (make, limit) in KINDS.items():
        cases = (make(np.random.default_rng(seed)) for seed in range(seeds))
        medians = np.median([ratios(case, scratch) for case in cases], axis=0)
        limits = limit * np.array(list(MIRRORS.values()))
        within += medians <= limits
        row: list[object] = [name]
        for median, most in zip(medians, limits, strict=True):
            row += [against_limit(median, most), f"{most:.4g}"]
        yield row
    default, entropy = (f"{count} of {len(KINDS)}" for count in within)
    yield ["**within the limit**", default, "", entropy, ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="take the median of this many")
    seeds = parser.parse_args().seeds
    print_setting()
    header = ["saved model's error over the truth's", "default map", "limit", "`entropy`", "limit"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(header, table(seeds, Path(scratch)))


if __name__ == "__main__":
    main()
