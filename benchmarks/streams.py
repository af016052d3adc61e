"""One pass over streams, with prompt and with late labels, against the best streaming peer."""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river import datasets, forest, linear_model, preprocessing, tree

from command_line import absolute_errors, log_loss, one_pass, true_label_chances
from reporting import geometric_mean, print_setting, print_table

# As in river, a row's label comes just before the row that is this many later is predicted.
PROMPT, LATE = 1, 48
# Trees and neighbours can give a label no chance at all, which would decide their log loss.
LEAST_CHANCE = 1e-3
SYNTHETIC_ROWS = 4000


@dataclass(frozen=True)
class Stream:
    """A file, with each peer's MAE or log loss for each delay at which it is scored."""

    name: str
    path: Path
    target: str
    has_labels: bool
    peers: dict[int, dict[str, float]]


def from_folder(folder: Path) -> Iterator[Stream]:
    """Yield a folder's streams, with the peers' scores that are recorded there."""
    for entry in json.loads((folder / "sets.json").read_text()):
        has_labels = entry["task"] == "classification"
        peers = {}
        for delay, key in ((PROMPT, "scores"), (LATE, "scores_late")):
            if entry.get(key):
                scores = entry[key]["log_loss" if has_labels else "mae"]
                peers[delay] = {k: v for k, v in scores.items() if not k.startswith("streamlearn")}
        path = folder / f"{entry['name']}.csv.gz"
        yield Stream(entry["name"], path, entry["target"], has_labels, peers)


def from_river(scratch: Path) -> Iterator[Stream]:
    """Yield streams that come with river, and run its learners on them."""
    synth = datasets.synth
    sources = {
        "hyperplane": synth.Hyperplane(seed=0, n_drift_features=10, mag_change=0.001),
        "friedman_drift": synth.FriedmanDrift("gra", position=(1500, 3000), seed=0),
        "segments": datasets.ImageSegments(),
        "approval": datasets.TrumpApproval(),
    }
    for name, source in sources.items():
        rows = list(source.take(SYNTHETIC_ROWS))
        has_labels = source.task != datasets.base.REG
        path = scratch / f"{name}.csv"
        pd.DataFrame([{**x, "target": y} for x, y in rows]).to_csv(path, index=False)
        peers: dict[int, dict[str, float]] = {PROMPT: {}, LATE: {}}
        for peer, model in river_models(has_labels).items():
            for delay, score in river_scores(model, rows, has_labels).items():
                peers[delay][peer] = score
        yield Stream(name, path, "target", has_labels, peers)


def river_models(has_labels: bool) -> dict[str, Any]:
    """Return a linear model, an adaptive tree and an adaptive forest, with their defaults."""
    scaler = preprocessing.StandardScaler
    if has_labels:
        return {
            "river_linear": scaler() | linear_model.SoftmaxRegression(),
            "river_hat": tree.HoeffdingAdaptiveTreeClassifier(seed=0),
            "river_arf": forest.ARFClassifier(seed=0),
        }
    return {
        "river_linear": scaler() | linear_model.LinearRegression(),
        "river_hat": scaler() | tree.HoeffdingAdaptiveTreeRegressor(seed=0),
        "river_arf": forest.ARFRegressor(seed=0),
    }


def river_scores(model: Any, rows: list[tuple[Any, Any]], has_labels: bool) -> dict[int, float]:
    """Score a model at both delays in one pass, by asking about later rows after each label."""
    found: dict[int, list[float]] = {PROMPT: [], LATE: []}
    for at, row in enumerate(rows):
        model.learn_one(*row)
        for delay, values in found.items():
            if at + delay >= len(rows):
                continue
            x, y = rows[at + delay]
            if has_labels:
                values.append(model.predict_proba_one(x).get(y, 0.0))
            else:
                values.append(abs(y - model.predict_one(x)))
    return {delay: mean_error(np.array(values), has_labels) for delay, values in found.items()}


def mean_error(values: np.ndarray, has_labels: bool) -> float:
    """Return the log loss of the true labels' chances, or the mean of absolute errors."""
    return log_loss(values, LEAST_CHANCE) if has_labels else float(values.mean())


def our_score(stream: Stream, delay: int) -> float:
    """Score `streamlearn run`, leaving out the rows that come before the first label."""
    options = ["--target", stream.target, "--loss", "logistic" if stream.has_labels else "abs"]
    if delay != PROMPT:
        options.append(f"--delay={delay}")
    y = pd.read_csv(stream.path)[stream.target]
    measure = true_label_chances if stream.has_labels else absolute_errors
    return mean_error(measure(y, one_pass(stream.path, *options))[delay:], stream.has_labels)


def table(streams: list[Stream], delay: int) -> Iterator[list[object]]:
    """Yield a row for each stream whose peers were scored at this delay, and then the mean."""
    ratios = []
    for stream in streams:
        if peers := stream.peers.get(delay):
            ours, best = our_score(stream, delay), min(peers, key=peers.get)
            ratios.append(ours / peers[best])
            yield [stream.name, f"{ours:.4g}", best, f"{peers[best]:.4g}", ratios[-1]]
    if ratios:
        yield ["**geometric mean**", "", "", "", geometric_mean(ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="streams in place of four from river: NAME.csv.gz files and sets.json, a list of "
        "{name, task, target, scores, scores_late}. The task is classification or regression, and "
        "the scores are {mae or log_loss: {peer: score}}",
    )
    folder = parser.parse_args().folder
    print_setting()
    with tempfile.TemporaryDirectory() as scratch:
        streams = list(from_folder(folder) if folder else from_river(Path(scratch)))
        for delay, title in ((PROMPT, "prompt labels"), (LATE, f"`--delay {LATE}`")):
            header = [f"{title}: MAE or log loss", "ours", "best peer", "its score", "ours / best"]
            print_table(header, table(streams, delay))


if __name__ == "__main__":
    main()
