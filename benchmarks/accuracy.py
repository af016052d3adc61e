"""Our defaults against river and Vowpal Wabbit, each tuned in hindsight for each data set."""

from __future__ import annotations

import multiprocessing
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import data_sets
from contenders import Rows, ours, river_runs, score, vw_runs
from reporting import geometric_mean, print_setting, print_table

MIRRORS = ("adaptive", "entropy")
METRICS = {"abs": "mae", "squared": "rmse", "logistic": "log_loss"}


@dataclass(frozen=True)
class Result:
    name: str
    loss: str
    ours: list[float]
    river: float
    vw: float
    recorded: float = np.inf
    coverage: float | None = None

    @property
    def ratios(self) -> list[float]:
        return [mine / min(self.river, self.vw, self.recorded) for mine in self.ours]


def contest(name: str, rows: Rows, y: np.ndarray, loss: str, scaled: bool = True) -> Result:
    def best(runs: Iterable[np.ndarray]) -> float:
        return min(score(loss, y, predictions) for predictions in runs)

    return Result(
        name,
        loss,
        [best([ours(rows, y, loss, mirror)]) for mirror in MIRRORS],
        best(river_runs(rows, y, loss, tuned=True, scaled=scaled)),
        best(vw_runs(rows, y, loss, tuned=True)),
    )


def on_data_set(data: data_sets.DataSet) -> list[Result]:
    rows, results = data.rows(), []
    for loss in ["logistic"] if data.is_binary else ["abs", "squared"]:
        # A better peer score that came with the data counts too.
        scores = data.recorded.get(METRICS[loss], {})
        recorded = min(scores.get(peer, np.inf) for peer in ("river_tuned", "vw_tuned"))
        coverage = np.mean(data.y < ours(rows, data.y, "pinball:0.9")) if loss == "abs" else None
        result = contest(data.name, rows, data.y, loss)
        results.append(replace(result, recorded=recorded, coverage=coverage))
    return results


def few_among_many() -> Result:
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 1000))
    y = X[:, :5] @ [1, -1, 1, -1, 1] + random.normal(size=len(X))
    rows = [dict(enumerate(x)) for x in X.tolist()]
    return contest("5 true weights among 1,000, 3,000 rows", rows, y, "abs")


def print_results(title: str, results: list[Result], with_mean: bool = True) -> None:
    rows = [
        [
            r.name,
            *(f"{s:.4g}" for s in (r.ours[0], r.river, r.vw, min(r.river, r.vw, r.recorded))),
            *r.ratios,
        ]
        for r in results
    ]
    if with_mean:
        means = map(geometric_mean, zip(*(result.ratios for result in results), strict=True))
        rows.append(["**geometric mean**", "", "", "", "", *means])
    ratios = (f"{mirror} / best" for mirror in MIRRORS)
    print_table([title, "ours", "river, tuned", "VW, tuned", "best peer", *ratios], rows)


def draw(collections: dict[str, list[Result]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.2 * len(collections), 4.2), layout="constrained")
    panels = figure.subplots(1, len(collections), sharex=True, squeeze=False)[0]
    for axes, (title, results) in zip(panels, collections.items(), strict=True):
        results = [result for result in results if result.loss != "squared"]
        results.sort(key=lambda result: -result.ratios[0])
        changes = [100 * (result.ratios[0] - 1) for result in results]
        colours = ["#2a7ab0" if change < 0 else "#c4573a" for change in changes]
        bars = axes.barh([result.name for result in results], changes, color=colours)
        axes.bar_label(bars, fmt="%+.1f%%", padding=3, fontsize=9)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.margins(x=0.2)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(title.capitalize(), fontsize=11)
    figure.supxlabel(
        "MAE or log loss against the best tuned peer's, in % (less is better)", size=10
    )
    figure.suptitle("streamlearn's defaults, against river and Vowpal Wabbit tuned for each set")
    figure.savefig(path, dpi=100, metadata={"Software": None})


def print_collection(title: str, results: list[Result]) -> None:
    print_results(f"{title}: MAE or log loss", [r for r in results if r.loss != "squared"])
    print_results(f"{title}: RMSE, squared loss", [r for r in results if r.loss == "squared"])
    covered = [[result.name, float(result.coverage)] for result in results if result.loss == "abs"]
    print_table(["`pinball:0.9`", "share of targets below the prediction"], covered)


def main() -> None:
    parser = data_sets.parser(__doc__)
    parser.add_argument("--chart", type=Path, help="also draw the results, as a PNG")
    arguments = parser.parse_args()
    print_setting()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        wide = [pool.submit(few_among_many)]
        for path in sorted(arguments.folder.glob("rcv1*.vw.gz")) if arguments.folder else []:
            rows, y = data_sets.documents(path)
            wide.append(pool.submit(contest, path.name, rows, y, "logistic", scaled=False))
        collections = {
            title: [result for some in pool.map(on_data_set, sets) for result in some]
            for title, sets in data_sets.collections(arguments.folder).items()
        }
    for title, results in collections.items():
        print_collection(title, results)
    print_results("wide data", [future.result() for future in wide], with_mean=False)
    if arguments.chart:
        draw(collections, arguments.chart)


if __name__ == "__main__":
    main()
