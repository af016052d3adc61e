"""An estimator's forecasts, as a frame."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.estimators.batches import block_of, usual_library
from streamlearn.features.frames import as_frame
from streamlearn.model import Model
from streamlearn.session.forecasts.future import Future
from streamlearn.session.forecasts.horizon import Horizon
from streamlearn.session.forecasts.origins import frozen_copy
from streamlearn.session.forecasts.spelling import TimeColumn, distinct_names, key_cells


def forecast_frame(model: Model, horizon: Any, X: Any) -> Any:
    """Forecast with a copy of `model`. The frame is of the library of `X`, or else of pandas."""
    import narwhals as nw

    future = Future(frozen_copy(model), Horizon.parse(horizon))
    parts = list(future.forecasts(None if X is None else block_of(X)))
    times, series, outputs = map(np.concatenate, zip(*parts, strict=True))
    time = future.time
    columns: dict[Any, Any] = {time.name: _as_dates(times) if time.has_dates else _narrowed(times)}
    for name, cells in zip(future.key, key_cells(future.names, series), strict=True):
        is_number = future.is_number(name)
        columns[name] = (
            _narrowed(np.array([float(c or "nan") for c in cells])) if is_number else cells
        )
    columns |= zip(distinct_names(model.head.answer_names(), columns), outputs.T, strict=False)
    like = None if X is None else as_frame(X)
    frame = nw.from_dict(columns, backend=usual_library() if like is None else like.implementation)
    return _in_zone(frame, time).to_native()


def _as_dates(seconds: Floats) -> Any:
    return np.round(seconds * 1e6).astype(np.int64).astype("datetime64[us]")


def _narrowed(numbers: Floats) -> Any:
    """Give whole numbers, such as years, as integers."""
    return numbers.astype(np.int64) if (numbers == numbers.round()).all() else numbers


def _in_zone(frame: Any, time: TimeColumn) -> Any:
    """Give dates the zone that they were learnt in. One that is no whole hour is given as UTC."""
    if not (time.has_dates and time.zone):
        return frame
    hours, rest = divmod(time.zone, 3600)
    # In these names, the sign is the opposite of the usual one.
    zone = "UTC" if rest else f"Etc/GMT{-int(hours):+d}"
    return frame.with_columns(
        frame[time.name].dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    )
