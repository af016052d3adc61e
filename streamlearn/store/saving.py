"""What goes into a model file."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from importlib import metadata
from numbers import Integral
from types import MappingProxyType
from typing import Any

import numpy as np

from streamlearn.contracts import Block
from streamlearn.errors import DataError, StreamlearnError, UsageError
from streamlearn.model import Coefficient, Learner, Model, Settings
from streamlearn.model.effects.description import Description, describe
from streamlearn.model.heads.fit_head import saved_terms
from streamlearn.model.warm_start import adopt
from streamlearn.registry import installed_registry
from streamlearn.registry.specs import name_in
from streamlearn.schema import Schema
from streamlearn.store.atomic import StrPath
from streamlearn.store.container import write_tree
from streamlearn.store.shape import require_shape
from streamlearn.store.snapshots import new_version

EFFECTS = ("ids", "tails", "weights", "centres", "spreads")
_ONLINE = MappingProxyType({"loss": "abs", "mirror": "adaptive"})


def save_model(
    path: StrPath, model: Model, snapshots: int | None = None, thins: bool = True
) -> None:
    """Write the next version of a file. The model remembers how many `snapshots` to keep."""
    if snapshots is not None:
        if not (isinstance(snapshots, Integral) and snapshots >= 0):
            raise UsageError(f"snapshots must be a whole number from 0 up, not {snapshots!r}.")
        model.history.snapshots = int(snapshots)
    # The file's lock comes first, so that a later copy is never replaced by an earlier one. The
    # model's is held while it is written, which spares a copy, but not while the file is synced.
    with new_version(path, model.history.snapshots, thins) as (file, version), model.lock:
        model.keep_answer_names()
        try:
            require_shape(tree := tree_of(model))
        except StreamlearnError:
            raise
        except (ValueError, LookupError) as error:
            raise DataError(
                f"The model is damaged ({error}), so {path} is left as it was."
            ) from error
        tree["history"]["snapshots"] = version["snapshots"]
        write_tree(file, tree | {"version": version})


def tree_of(model: Model) -> dict[str, Any]:
    """Gather all that a file holds. Its arrays are valid only until the model next learns."""
    with model.lock:
        # The state comes first, so that its temporary arrays are freed before the effects are made.
        state = model.state()
        first, *others = map(_effects, describe(model))
        return {
            "written_by": f"streamlearn {metadata.version('streamlearn')}",
            "settings": _settings(model),
            "effects": {**first, "classes": others},
            "summary": model.summary(),
            "recent": model.books.recent(),
            **state,
        }


def _effects(described: Description) -> dict[str, Any]:
    (weights, intercept, terms, time) = described
    arrays = {name: getattr(weights, name) for name in EFFECTS} | {
        "ids": weights.ids.astype(np.int64)
    }
    return {**arrays, "intercept": intercept, "terms": terms, "time": time}


def online_settings(fit_intercept: bool, **options: Any) -> Settings:
    """Resolve the settings with which a batch fit goes on learning."""
    chosen: dict[str, Any] = {**_ONLINE, **options}
    return Settings.resolve(installed_registry(), fit_intercept=fit_intercept, **chosen)


def model_of_fit(
    terms: Sequence[Coefficient],
    intercept: float | None,
    blocks: Iterable[Block],
    summary: Mapping[str, Any],
    schema: Schema | None = None,
    online: Mapping[str, Any] = _ONLINE,
    crowded: Mapping[Hashable, int] = MappingProxyType({}),
) -> Model:
    """Make a model that answers with a batch fit's coefficients, and goes on learning.

    Parameters
    ----------
    terms
        Named by a column, a `Level` or a `Missing`. A gap counts as the term's `centre`, and
        turns its column's `Missing` on.
    intercept
        None if there is none.
    blocks
        The rows that were fitted, with no target for any to leave out. One pass over them gives
        the online model its scales.
    summary
        What `inspect` shows, as JSON values: `rows`, `skipped`, `metrics`, `solver` and the like.
    online
        The specs of the `loss` and the `mirror`, which has no radius, to go on learning with.
    crowded
        How many rows held each level or count that is one of many. A rare one's name is not kept.
    """
    settings = online_settings(intercept is not None, **online)
    learner, model = Learner(settings), Model(settings, schema)
    for block in blocks:
        learner.run_block(block)
    learner = adopt(learner, terms, intercept or 0.0)
    if crowded := {name: n for name, n in crowded.items() if name not in learner.space.columns}:
        learner.space.vocabulary.note_crowded(crowded)
    model.head.restore(learner.state())
    saved = saved_terms(terms, crowded)
    model.hold_fit({"terms": saved, "intercept": intercept or 0.0, "summary": dict(summary)})
    return model


def _settings(model: Model) -> dict[str, Any]:
    settings = model.settings
    return {
        "task": settings.loss.task,
        "link": settings.loss.link,
        **settings.options,
        "loss": _plugin("loss", settings.loss_spec),
        "mirror": _plugin("mirror", settings.mirror_spec),
        "positive": model.head.positive,
        "derive": [spec if isinstance(spec, str) else None for spec in settings.options["derive"]],
    }


def _plugin(kind: str, spec: str | None) -> dict[str, Any]:
    offers = installed_registry().offers[kind]
    found = next((offer for offer in offers if offer.name == name_in(spec or "")), None)
    package, version = (found.package, found.version) if found else (None, None)
    return {"spec": spec, "package": package, "version": version}
