"""One pass over streams, with prompt and with late labels, against river's forests."""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river import datasets, forest, preprocessing

from command_line import absolute_errors, log_loss, one_pass, true_label_chances
from reporting import geometric_mean, print_setting, print_table
from streamlearn import SMDClassifier, SMDRegressor

# As in river, a row's label comes just before the row that is this many later is predicted.
PROMPT, LATE = 1, 48
# Trees and neighbours can give a label no chance at all, which would decide their log loss.
LEAST_CHANCE = 1e-3
SYNTHETIC_ROWS, WARM_UP_ROWS = 4000, 300


@dataclass(frozen=True)
class Stream:
    """Some rows. For each delay, `recorded` has other learners' MAE or log loss on all of them."""

    name: str
    rows: pd.DataFrame
    target: str
    has_labels: bool
    delays: tuple[int, ...] = (PROMPT, LATE)
    recorded: dict[int, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """A learner's MAE or log loss at each delay, and its CPU microseconds for a row."""

    scores: dict[int, float]
    microseconds: float


def from_folder(folder: Path, most_rows: int | None) -> Iterator[Stream]:
    """Yield a folder's streams, with any scores that are recorded there."""
    for entry in json.loads((folder / "sets.json").read_text()):
        has_labels = entry["task"] == "classification"
        rows, recorded = pd.read_csv(folder / f"{entry['name']}.csv.gz"), {}
        for delay, key in ((PROMPT, "scores"), (LATE, "scores_late")):
            if entry.get(key) and len(rows[:most_rows]) == len(rows):
                scores = entry[key]["log_loss" if has_labels else "mae"]
                recorded[delay] = {k: v for k, v in scores.items() if "streamlearn" not in k}
        delays = (PROMPT,) if entry.get("order") == "shuffled" else (PROMPT, LATE)
        yield Stream(entry["name"], rows[:most_rows], entry["target"], has_labels, delays, recorded)


def from_river(most_rows: int) -> Iterator[Stream]:
    """Yield streams that river generates or includes."""
    synth, drifts = datasets.synth, (most_rows // 3, 2 * most_rows // 3)
    sources = {
        "hyperplane": synth.Hyperplane(seed=0, n_drift_features=10, mag_change=0.001),
        "friedman_drift": synth.FriedmanDrift("gra", position=drifts, seed=0),
        "agrawal": synth.Agrawal(classification_function=2, seed=0),
        "segments": datasets.ImageSegments(),
        "phishing": datasets.Phishing(),
        "approval": datasets.TrumpApproval(),
    }
    for name, source in sources.items():
        rows = pd.DataFrame([{**x, "target": y} for x, y in source.take(most_rows)])
        yield Stream(name, rows, "target", source.task != datasets.base.REG)


def river_forests(has_labels: bool) -> dict[str, Any]:
    """Return river's adaptive random forest and its Mondrian forest, with their defaults."""
    if has_labels:
        return {"ARF": forest.ARFClassifier(seed=0), "AMF": forest.AMFClassifier(seed=0)}
    # The adaptive forest's leaves hold linear models.
    scaled = preprocessing.StandardScaler() | forest.ARFRegressor(seed=0)
    return {"ARF": scaled, "AMF": forest.AMFRegressor(seed=0)}


def for_forests(features: pd.DataFrame) -> pd.DataFrame:
    """Replace each date by its hour and weekday, and other text by a flag for each value."""
    for name in features.select_dtypes(exclude=["number", "bool"]):
        dates = pd.to_datetime(features[name], errors="coerce", format="ISO8601")
        if dates.notna().all():
            parts = {f"{name}.hour": dates.dt.hour, f"{name}.weekday": dates.dt.day_of_week}
            features = features.drop(columns=name).assign(**parts)
    return pd.get_dummies(features, dtype=float).astype(float)


def row_by_row(
    model: Any, features: pd.DataFrame, stream: Stream, delays: tuple[int, ...]
) -> Result:
    """Score a model at some delays in one pass, by asking about later rows after each label."""
    rows, targets = features.to_dict("records"), stream.rows[stream.target].tolist()
    predict = model.predict_proba_one if stream.has_labels else model.predict_one
    answers: dict[int, list[Any]] = {delay: [] for delay in delays}
    seconds = 0.0
    for at, row in enumerate(rows):
        started = time.thread_time()
        model.learn_one(row, targets[at])
        for delay in (delay for delay in delays if at + delay < len(rows)):
            answers[delay].append(predict(rows[at + delay]))
            if delay == PROMPT:
                seconds += time.thread_time() - started
    scores = {}
    for delay, own in answers.items():
        pairs = zip(own, targets[delay:], strict=True)
        values = [p.get(y, 0.0) if stream.has_labels else abs(y - p) for p, y in pairs]
        scores[delay] = mean_error(np.array(values), stream.has_labels)
    return Result(scores, 1e6 * seconds / len(rows))


def mean_error(values: np.ndarray, has_labels: bool) -> float:
    """Return the log loss of the true labels' chances, or the mean of absolute errors."""
    return log_loss(values, LEAST_CHANCE) if has_labels else float(values.mean())


def our_score(stream: Stream, delay: int) -> float:
    """Score `streamlearn run`, leaving out the rows that come before the first label."""
    options = ["--target", stream.target, "--loss", "logistic" if stream.has_labels else "abs"]
    if delay != PROMPT:
        options.append(f"--delay={delay}")
    with tempfile.TemporaryDirectory() as scratch:
        stream.rows.to_csv(path := Path(scratch, "stream.csv"), index=False)
        answers = one_pass(path, *options)
    measure = true_label_chances if stream.has_labels else absolute_errors
    return mean_error(measure(stream.rows[stream.target], answers)[delay:], stream.has_labels)


def results_on(stream: Stream) -> dict[str, Result]:
    """Run our model and each forest. Our time is that of the estimator, as theirs is."""
    features = stream.rows.drop(columns=stream.target)
    ours = SMDClassifier if stream.has_labels else SMDRegressor
    ours().fit(features[:WARM_UP_ROWS], stream.rows[stream.target][:WARM_UP_ROWS])
    timed = row_by_row(ours(), features, stream, (PROMPT,))
    scores = {delay: our_score(stream, delay) for delay in stream.delays}
    results = {"ours": Result(scores, timed.microseconds)}
    for name, model in river_forests(stream.has_labels).items():
        results[name] = row_by_row(model, for_forests(features), stream, stream.delays)
    return results


def print_scores(runs: list[tuple[Stream, dict[str, Result]]], delay: int) -> None:
    """Print the scores at one delay, and ours over the better forest and the best recorded."""
    runs = [run for run in runs if delay in run[0].delays]
    has_records = all(delay in stream.recorded for stream, _ in runs)
    lines, over_forests, over_records = [], [], []
    for stream, results in runs:
        ours, *forests = scores = [result.scores[delay] for result in results.values()]
        over_forests.append(ours / min(forests))
        lines.append([stream.name, *(f"{score:.4g}" for score in scores), over_forests[-1]])
        if has_records:
            best = min(recorded := stream.recorded[delay], key=recorded.get)
            over_records.append(ours / recorded[best])
            lines[-1] += [f"{recorded[best]:.4g} ({best})", over_records[-1]]
    if not lines:
        return
    title = "prompt labels" if delay == PROMPT else f"`--delay {LATE}`"
    header = [f"{title}: MAE or log loss", "ours", "ARF", "AMF", "ours / better forest"]
    means = ["**geometric mean**", "", "", "", geometric_mean(over_forests)]
    if has_records:
        header += ["best recorded", "ours / that"]
        means += ["", geometric_mean(over_records)]
    print_table(header, [*lines, means])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="streams in place of six from river: NAME.csv.gz files and sets.json, a list of "
        "{name, task, target}. The task is classification or regression. An entry may also have "
        "the order 'shuffled', and scores and scores_late as {mae or log_loss: {learner: score}}",
    )
    parser.add_argument(
        "--rows", type=int, help=f"the most rows of a stream; without a folder, {SYNTHETIC_ROWS}"
    )
    given = parser.parse_args()
    print_setting()
    if given.folder:
        streams = from_folder(given.folder, given.rows)
    else:
        streams = from_river(given.rows or SYNTHETIC_ROWS)
    runs = [(stream, results_on(stream)) for stream in streams]
    for delay in (PROMPT, LATE):
        print_scores(runs, delay)
    times = (
        [stream.name, f"{len(stream.rows):,}", *(f"{r.microseconds:.0f}" for r in results.values())]
        for stream, results in runs
    )
    print_table(["µs to learn and predict a row", "rows", "ours", "ARF", "AMF"], times)


if __name__ == "__main__":
    main()
