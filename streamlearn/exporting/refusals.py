"""Names what an export cannot express, and warns of where it differs from `predict`."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Mapping

from streamlearn.errors import UsageError, warn
from streamlearn.exporting.calendars import CalendarColumn
from streamlearn.exporting.features import zone_of
from streamlearn.model import Model
from streamlearn.model.heads.label_head import LabelHead
from streamlearn.model.series.reading import describe_own_past
from streamlearn.model.timing.clock import clock_of
from streamlearn.phrases import counted, some_of
from streamlearn.schema import Numbers
from streamlearn.scoring.label_scores import is_sigmoid

_LIST_WIDTH = 60


def require_expressible(model: Model, calendars: Container[Hashable]) -> None:
    """Refuse a model that cannot be written as a formula of one row's columns."""
    derivation, head, reasons = model.derivation, model.head, []
    if lags := [name for name in derivation.columns if name in derivation.lags]:
        reasons.append(f"{_listed(lags)} from earlier rows (leave out that --derive)")
    if derivation.replaced:
        reasons.append(f"the words or tags of {_listed(derivation.replaced)} (--drop that column)")
    covered = {*lags, *derivation.replaced}
    if made := [n for n in derivation.columns if n not in calendars and n not in covered]:
        reasons.append(f"{_listed(made)} from a feature plugin (add such columns to the data)")
    if model.learner.is_panel:
        key = _listed(model.schema.series)
        reasons.append(f"the own past of each series of {key} (learn with --series none)")
    if any(learner.space.is_hashing for learner in head.learners()):
        reasons.append("the hashed weights of an earlier release (learn the model again)")
    if (probability := model.settings.loss.probability) and not is_sigmoid(probability):
        reasons.append("the loss's own `probability` function (use --loss logistic)")
    if reasons:
        raise UsageError(f"An export cannot express {'; or '.join(reasons)}.")
    if not model.rows and not head.fit:
        raise UsageError("The model has learnt no rows, so there is nothing to export.")
    if isinstance(head, LabelHead) and not head.labels.is_certain:
        raise UsageError("The model has met only one label, so there is nothing to export.")


def check_rare_names(unnamed: Mapping[Hashable, int], drop_rare: bool, has_data: bool) -> None:
    """Refuse to leave out the features that are known only by a hash, unless that was asked for."""
    if not unnamed:
        return
    parts = [
        counted(count, "rare feature")
        if name is None
        else f"{counted(count, 'rare value')} of {name!r}"
        for name, count in unnamed.items()
    ]
    listed = some_of(parts, 2 * _LIST_WIDTH)
    if drop_rare:
        warn(f"The export leaves out {listed}, and answers for them as for unseen ones.")
        return
    if has_data:
        way_out = "DATA does not hold them. Give all the rows that it learnt"
    else:
        way_out = "Give the rows that it learnt as DATA, and the export will have their names"
    raise UsageError(
        f"The model knows {listed} only by a hash, which an export cannot compute. {way_out}; or "
        "add --drop-rare (drop_rare=True), to answer for them as for unseen ones."
    )


def warn_of_differences(model: Model, calendars: Mapping[Hashable, CalendarColumn]) -> None:
    """Say where an export's answers may not be those of `predict`."""
    clock = None if model.head.fit else clock_of(model.learner)
    loops = [loop for learner in model.head.learners() for loop in learner.engine.loops]
    if clock and clock.has_time:
        has_level = any(loop.is_auto and loop.parts["level"]["is_awake"] for loop in loops)
        if has_level or describe_own_past(model.learner.loop):
            warn(
                f"By a row's time in {clock.name!r}, `predict` adds what the latest targets "
                "suggest. An export has only what lasts: the features, the trend and the seasons. "
                f"So the two differ, most of all for times near {clock.written(clock.latest)}."
            )
    for name in dict.fromkeys(calendar.clock for calendar in calendars.values()):
        if len(model.derivation.zones_of(name).zones) > 1:
            warn(
                f"{name!r} was written in several zones, and `predict` reads the hour as it is "
                f"written. The export reads every time in UTC{zone_of(model, name) / 3600:+g}."
            )
    for name in model.learner.space.columns:
        kind = model.schema.kinds.get(name)
        if isinstance(kind, Numbers) and (kind.unit or kind.decimal == "comma"):
            share = " A percentage is a share: 5% is 0.05." if kind.unit == "%" else ""
            warn(f"An export needs {name!r} as plain numbers, with no unit or comma.{share}")


def _listed(names: Iterable[Hashable]) -> str:
    return some_of([repr(name) for name in names], _LIST_WIDTH)
