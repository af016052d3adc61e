"""What the derived features gain over the linear model."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import data_sets
from command_line import invoke
from reporting import geometric_mean, print_setting, print_table


def streamlearn(*arguments: object) -> Any:
    return json.loads(invoke(*arguments, "--json"))


def one_pass(X: pd.DataFrame, y: np.ndarray, loss: str, derive: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        X.assign(target=y).to_parquet(path := Path(folder, "rows.parquet"))
        found = streamlearn("run", path, "--loss", loss, "--derive", derive, "--no-shuffle")
    return float(found["metrics"]["log_loss" if loss == "logistic" else "mae"])


def contest(data: data_sets.DataSet) -> list[Any]:
    loss = "logistic" if data.is_binary else "abs"
    auto, none = (one_pass(data.X, data.y, loss, derive) for derive in ("auto", "none"))
    return [data.name, auto / none]


def with_nothing_to_find(rows: int, columns: int, signal: float) -> list[Any]:
    """The mean and the worst of five seeds."""
    ratios = []
    for random in map(np.random.default_rng, range(5)):
        X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
        y = signal * X.to_numpy() @ random.normal(size=columns) + random.standard_t(3, rows)
        ratios.append(one_pass(X, y, "abs", "auto") / one_pass(X, y, "abs", "none"))
    return [f"{rows:,} by {columns}", "linear" if signal else "noise", np.mean(ratios), max(ratios)]


def on_file(path: Path, metric: str, *options: str) -> list[Any]:
    runs = [streamlearn("run", path, *options, "--derive", derive) for derive in ("auto", "none")]
    return [path.name, metric, *(run[key][metric] for run in runs for key in ("metrics", "final"))]


def main() -> None:
    parser = data_sets.parser(__doc__)
    parser.add_argument("--bikes", type=Path, help="hour.csv, of UCI's Bike Sharing")
    parser.add_argument("--messages", type=Path, help="UCI's SMS Spam Collection")
    arguments = parser.parse_args()
    print_setting()
    for title, sets in data_sets.collections(arguments.folder).items():
        rows = [contest(data) for data in sets]
        mean = geometric_mean([ratio for _, ratio in rows])
        print_table([title, "one pass, over linear"], [*rows, ["**geometric mean**", mean]])
    shapes = [(n, d, s) for n, d in ((200, 5), (2000, 50), (20_000, 10)) for s in (0.0, 1.0)]
    header = ["rows and columns", "target", "mean, over linear", "worst"]
    print_table(header, (with_nothing_to_find(*shape) for shape in shapes))
    files = []
    if arguments.bikes:
        files.append(on_file(arguments.bikes, "mae", "--drop=casual,registered"))
    if arguments.messages:
        files.append(on_file(arguments.messages, "log_loss", "--target=column1"))
    print_table(["file", "metric", "one pass", "as saved", "linear: one pass", "as saved"], files)


if __name__ == "__main__":
    main()
