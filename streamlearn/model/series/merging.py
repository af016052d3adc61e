"""Gives a merged model the series of its parts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streamlearn.engine.memory import Memory
from streamlearn.model.learner import Learner
from streamlearn.model.series.index import SeriesIndex
from streamlearn.model.series.rings import keep_series, make_room


def adopt_series(merged: Learner, parts: Sequence[Learner]) -> None:
    """Copy the stage of the part that ends last, and each series from where it ends last."""
    is_panel = any(part.series for part in parts)
    parts = [p for p in parts if _stage_of(p)["is_on"] and bool(p.series) == is_panel]
    if not parts:
        return
    parts.sort(key=lambda part: _ends_in(part).max())
    last, stage = parts[-1], _stage_of(merged)
    stage.restore({**_stage_of(last).state(), "columns": None})
    columns, own = stage.parts["columns"], _stage_of(last).parts["columns"]
    places = [merged.space.columns[name] for name in last.space.columns]
    columns["column"][places], columns["scaled_count"] = own["column"], own["scaled_count"]
    if last.series:
        merged.series = SeriesIndex(merged.engine, last.series.columns)
        _take_latest(merged.series, parts)


def _take_latest(index: SeriesIndex, parts: Sequence[Learner]) -> None:
    stage, stages = index.stage, list(map(_stage_of, parts))
    length = min(int(own.parts["rings"]["length"]) for own in stages)
    for own in stages:
        keep_series(own, np.arange(own.parts["table"].size), length)
    exported = [part.series.export(is_stored=False) for part in parts if part.series]
    keys = np.concatenate([own["keys"] for own in exported])
    names = [name for own in exported for name in own["names"]]
    ends = np.concatenate([_ends_in(part)[1:] for part in parts])
    latest_first = ends.argsort(kind="stable")[::-1]
    kept = np.sort(latest_first[np.unique(keys[latest_first], return_index=True)[1]])
    table, rings = stage.parts["table"], stage.parts["rings"]
    table.truncate(0)
    rings.truncate(0)
    rings["length"] = length
    make_room(stage, 1 + len(kept))
    table["series"][1:] = np.concatenate([own.parts["table"]["series"][1:] for own in stages])[kept]
    cells = np.concatenate([own.parts["rings"]["cell"][length:] for own in stages])
    rings["cell"][length:] = cells.reshape(-1, length)[kept].ravel()
    index.restore({"keys": keys[kept], "names": [names[at] for at in kept.tolist()]})
    _sum_pool(stage)
    # Each scale was against a typical series of its own part.
    sizes = [own.parts["table"].size - 1 for own in stages]
    typical = np.repeat(list(map(_typical_size, stages)), sizes)[kept]
    table["series"]["scale"][1:] *= np.exp(typical - _typical_size(stage))


def _typical_size(stage: Memory) -> float:
    pool = stage.parts["pool"]
    return float(pool["log_size"] / max(pool["with_size"], 1.0))


def _sum_pool(stage: Memory) -> None:
    pool, series = stage.parts["pool"], stage.parts["table"]["series"]
    pool["count"], pool["rows"] = np.count_nonzero(series["rows"]), series["rows"].sum()
    pool["centre"] = series["centre"].sum()
    for name in ("size", "spread"):
        has_one = series[name] > 0
        pool[f"with_{name}"], pool[f"log_{name}"] = has_one.sum(), series[f"log_{name}"] @ has_one
    for name in ("ratio", "excess"):
        pool[f"{name}_squares"] = series[name] @ series[name]


def _stage_of(learner: Learner) -> Memory:
    return learner.loop.parts["series"]


def _ends_in(learner: Learner) -> np.ndarray:
    """Give the latest time of each series, or minus infinity if it has none."""
    series = _stage_of(learner).parts["table"]["series"]
    return np.where((series["rows"] > 0) & np.isfinite(series["time"]), series["time"], -np.inf)
