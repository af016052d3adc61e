"""What comes out of a model file."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.errors import DataError, PluginError, StreamlearnError, UsageError
from streamlearn.features import Vocabulary
from streamlearn.model import Coefficients, LabelHead, Model, Settings
from streamlearn.model.effects.description import Description
from streamlearn.model.heads.labels import Labels
from streamlearn.model.settings import AUTO, NONE, derive_specs, key_columns, parse_step
from streamlearn.registry import Registry, specs
from streamlearn.store.atomic import StrPath
from streamlearn.store.container import read_tree
from streamlearn.store.row_log import RowLog
from streamlearn.store.saving import EFFECTS
from streamlearn.store.shape import require_shape
from streamlearn.store.snapshots import FIRST_VERSION

_PLUGINS = ("loss", "mirror")
_OPTIONS = ("step", "fit_intercept", "average", "max_features", "derive", "l1", "l2")
_OPTIONS += ("balanced", "exposure", "interval", "series", "time", "seed")  # type: ignore[assignment]
_NONSENSE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    MemoryError,
)


class ModelFile:
    """A model file that has been read. Only `settings` and `model` need its plugins."""

    def __init__(self, path: StrPath, tree: dict[str, Any] | None = None, minds_log: bool = True):
        self.path = path
        with self.checked():
            self.tree = tree or read_tree(path)
            require_shape(self.tree)
            saved = self.tree["settings"]
            self.version: int = self.tree.get("version", FIRST_VERSION)["number"]
            self.task: str = saved["task"]
            self.positive = saved["positive"]
            # The arguments of `Settings.resolve`. A plugin that was given as an object is None.
            self.options: dict[str, Any] = {
                **{kind: saved[kind]["spec"] for kind in _PLUGINS},
                **{key: saved[key] for key in _OPTIONS if key in saved},
            }
        if minds_log and tree is None:
            RowLog(path).warn_of_rows(self.tree["history"].get("served"))

    @contextlib.contextmanager
    def checked(self) -> Iterator[None]:
        """Open a context that reports errors from malformed content as an invalid model file."""
        try:
            yield
        except StreamlearnError:
            raise
        except _NONSENSE as error:
            raise DataError(f"{self.path} is not a valid model ({error!r}).") from None

    def settings(self, registry: Registry, **given: Any) -> Settings:
        """Build the model's settings. Any that are `given` must agree, or supply a saved object."""
        labels, positive = self.labels, given.pop("positive", None)
        if positive is not None and labels.is_certain and labels.sign(positive) < 0:
            raise self.conflict("the positive label", labels.pair[1], positive)
        if self.positive is not None or (labels.is_certain and self.task == "binary"):
            positive = self.positive
        plugins = {kind: self._plugin(registry, kind, given.get(kind)) for kind in _PLUGINS}
        objects = (
            spec for spec in derive_specs(given.get("derive", ())) if not isinstance(spec, str)
        )
        plugins["derive"] = [spec or next(objects, None) for spec in self.options["derive"]]
        if None in plugins["derive"]:
            raise UsageError(
                f"A feature plugin of {self.path} was a Python object, and a file holds no code. "
                "Give it again: load(path, derive=...)."
            )
        for spec in self.options["derive"]:
            if spec and spec != NONE:
                self._require(registry, "features", spec, "")
        for key in self.differences(registry, given):
            own = self._series() if key == "series" else self.options.get(key)
            raise self.conflict(key, own, given[key])
        settings = Settings.resolve(registry, **{**self.options, **plugins}, positive=positive)
        if settings.loss.task != self.task:
            raise UsageError(f"{self.path} needs a loss for a {self.task} task.")
        if settings.loss.link != (link := self.tree["settings"]["link"]):
            raise UsageError(f"{self.path} needs a loss with link={link!r}.")
        return settings

    def differences(self, registry: Registry, options: Mapping[str, Any]) -> Iterator[str]:
        """Yield the names of the `options` that differ in meaning from the model's own."""
        for key, value in options.items():
            own = self.options.get(key)
            if key == "step":
                own, value = parse_step(own), parse_step(value)
            elif key == "derive":
                # A model that cannot have the defaults drops them by itself.
                own, value = (
                    [s for s in derive_specs(v) if isinstance(s, str) and s != AUTO]
                    for v in (own, value)
                )
                if NONE in options[key] and NONE not in self.options[key]:
                    yield key
            elif key == "series":
                if (value := key_columns(value)) is None:
                    continue
                own, value = set(self.tree["schema"]["series"]), set(value)
            elif key == "balanced":
                own, value = bool(own), bool(value)
            elif key in _PLUGINS:
                if not (isinstance(own, str) and isinstance(value, str)):
                    continue
                own, value = _resolved(registry, key, own), _resolved(registry, key, value)
            if own != value:
                yield key

    def conflict(self, key: str, saved: object, given: object) -> UsageError:
        return UsageError(
            f"{self.path} was learnt with {key} {saved!r}, and cannot go on with {given!r}. "
            "Leave that option out, or start a new model."
        )

    def model(self, settings: Settings) -> Model:
        model = Model(replace(settings, positive=self.positive))
        with self.checked():
            model.restore(self.tree)
        if isinstance(model.head, LabelHead) and settings.positive is not None:
            model.head.request(settings.positive)
        model.keep_answer_names()
        return model

    @property
    def labels(self) -> Labels:
        with self.checked():
            return Labels(self.positive).including_all(self.tree["learner"].get("labels", ()))

    def describe(self) -> list[Description]:
        """Describe the online model, or that of each of many labels."""
        features, first = self.tree["learner"]["features"], self.tree["effects"]
        names, found = Vocabulary.restored(features["vocabulary"]), []
        for own in (first, *first["classes"]):
            weights = Coefficients(
                features["columns"], names, *(np.array(own[key]) for key in EFFECTS)
            )
            found.append(Description(weights, own["intercept"], own["terms"], own.get("time")))
        return found

    def _series(self) -> str:
        return ",".join(self.tree["schema"]["series"]) or NONE

    def _plugin(self, registry: Registry, kind: str, given: Any) -> Any:
        saved = self.tree["settings"][kind]
        spec = saved["spec"]
        if spec is None and given is None:
            raise UsageError(
                f"The {kind} of {self.path} was a Python object, and a file holds no code. "
                f"Give it again: load(path, {kind}=...), or --{kind} with its name as a plugin."
            )
        if spec is None or not (given is None or isinstance(given, str)):
            return given
        self._require(
            registry, kind, spec, f", from {saved['package']} {saved['version']}".rstrip()
        )
        return spec

    def _require(self, registry: Registry, kind: str, spec: str, origin: str) -> None:
        if not any(offer.name == specs.name_in(spec) for offer in registry.offers[kind]):
            raise PluginError(
                f"{self.path} needs the {kind} {spec!r}{origin}, which is not installed. Install "
                "it, or load its file with --plugin; `streamlearn plugins` lists any that failed "
                "to load."
            )


def _resolved(registry: Registry, kind: str, spec: str) -> object:
    """Resolve a spec to its factory and all its arguments, so that two spellings compare equal."""
    registry.create(kind, spec)
    factory = next(o.factory for o in registry.offers[kind] if o.name == specs.name_in(spec))
    call = inspect.signature(factory).bind(**specs.arguments_in(spec, factory))
    call.apply_defaults()
    return factory, call.arguments
