"""What goes into a model file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib import metadata
from types import MappingProxyType
from typing import Any

from streamlearn.contracts import Block
from streamlearn.features import Level, Missing
from streamlearn.model import BinaryLearner, Learner, Model, Settings, Term, learner_of
from streamlearn.model.warm_start import adopt
from streamlearn.registry import installed_registry
from streamlearn.registry.specs import name_in
from streamlearn.scoring import Run
from streamlearn.store.atomic import StrPath
from streamlearn.store.container import write_tree
from streamlearn.store.reading import Reading

EFFECTS = ("ids", "tails", "weights", "centres", "spreads")
_ONLINE = MappingProxyType({"loss": "abs", "mirror": "adaptive"})


def save_model(path: StrPath, model: Model, reading: Reading | None = None, **more: Any) -> None:
    """Write `model`, with any `more` sections, such as `summary`."""
    write_tree(path, _model_tree(model, reading, **more))


def save_run(path: StrPath, run: Run, reading: Reading, **more: Any) -> None:
    """Write a run's model with its books, so that they can be carried on."""
    write_tree(path, run_tree(run, reading, **more))


def run_tree(run: Run, reading: Reading, **more: Any) -> dict[str, Any]:
    return _model_tree(run.model, reading, summary=run.summary(), run=run.export(), **more)


def _model_tree(model: Model, reading: Reading | None, **more: Any) -> dict[str, Any]:
    learner = learner_of(model)
    terms = learner.terms()
    effects = {name: getattr(terms, name) for name in EFFECTS}
    return {
        "written_by": f"streamlearn {metadata.version('streamlearn')}",
        "settings": _settings(model),
        "reading": _listed(asdict(reading or Reading())),
        "effects": {**effects, "intercept": learner.intercept},
        "learner": model.export(),
        **more,
    }


def save_fit(
    path: StrPath,
    terms: Sequence[Term],
    intercept: float | None,
    blocks: Iterable[Block],
    summary: Mapping[str, Any],
    reading: Reading | None = None,
    online: Mapping[str, str] = _ONLINE,
) -> None:
    """Write a model that was fitted in memory.

    `predict` and `inspect` use its coefficients exactly. Beside them goes an online model that
    starts from them, for `run --resume` and `load`.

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
    """
    has_intercept = intercept is not None
    options: dict[str, Any] = {**_ONLINE, **online}
    settings = Settings.resolve(installed_registry(), fit_intercept=has_intercept, **options)
    learner = Learner(settings)
    for block in blocks:
        learner.run_block(block)
    fit = {"terms": [_saved_term(term) for term in terms], "intercept": intercept or 0.0}
    learner = adopt(learner, terms, intercept or 0.0)
    save_model(path, learner, reading, summary=dict(summary), fit=fit)


def _saved_term(term: Term) -> dict[str, Any]:
    name = term.name
    keys = name._asdict() if isinstance(name, Level | Missing) else {"number": name}
    return {**keys, "weight": term.weight, "centre": term.centre, "spread": term.spread}


def _settings(model: Model) -> dict[str, Any]:
    settings = learner_of(model).settings
    return {
        "task": settings.loss.task,
        "link": settings.loss.link,
        **settings.options,
        "loss": _plugin("loss", settings.loss_spec),
        "mirror": _plugin("mirror", settings.mirror_spec),
        "positive": model.labels.requested if isinstance(model, BinaryLearner) else None,
    }


def _plugin(kind: str, spec: str | None) -> dict[str, Any]:
    offers = installed_registry().offers[kind]
    found = next((offer for offer in offers if offer.name == name_in(spec or "")), None)
    package, version = (found.package, found.version) if found else (None, None)
    return {"spec": spec, "package": package, "version": version}


def _listed(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: list(v) if isinstance(v, tuple) else v for key, v in fields.items()}
