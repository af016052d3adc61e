"""What the regressor and the classifier share."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar, Self

from streamlearn.array_types import Floats
from streamlearn.contracts import Task
from streamlearn.engine import check_step
from streamlearn.errors import UsageError, warn
from streamlearn.estimators.batches import block_of
from streamlearn.model import Learner, Model, Settings
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import purified
from streamlearn.model.reasons.explaining import explain_row
from streamlearn.model.timing.parts import describe_time
from streamlearn.model.vetting.lacking import check_frame
from streamlearn.registry import installed_registry
from streamlearn.store import save_model
from streamlearn.store.atomic import StrPath
from streamlearn.store.container import VERSION, require_known
from streamlearn.store.migration import migrate_pickle
from streamlearn.summaries.explanation import explain

_ESTIMATOR_FOR = {"regression": "SMDRegressor", "binary": "SMDClassifier"}


class LinearEstimator:
    """The base of the estimators. It holds their arguments, and builds the model on first use."""

    _task: ClassVar[Task]

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """Store a constructor's arguments under their own names, where `clone` looks for them."""
        vars(self).update({name: arguments[name] for name in self._parameters()})
        self._settings()

    @classmethod
    def _parameters(cls) -> Mapping[str, inspect.Parameter]:
        own = next(c for c in cls.__mro__ if c.__module__.startswith("streamlearn."))
        return inspect.signature(own).parameters

    @property
    def weights(self) -> dict[Hashable, Any]:
        """The linear part's weights in the data's own units, keyed `column` or `column=level`.

        With more than two labels, there is such a dictionary under each label. Under a log link,
        the weights add up to the logarithm of the prediction. See also `terms`.
        """
        return self._each(lambda learner: dict(learner.coefficients().by_key()))  # type: ignore[no-any-return]

    @property
    def intercept(self) -> Any:
        """The linear part's value where every feature is 0. With many labels, one for each."""
        return self._each(lambda learner: learner.intercept)

    @property
    def terms(self) -> Any:
        """The shapes and pairs that are added to the linear part, with the largest effect first.

        Each is a dictionary with its `name`, its `columns`, its typical `effect`, and its `values`
        at a grid of `points`, where `shares` says how many of the rows lie. The last is a constant.
        With more than two labels, there is such a list under each label.
        """
        return self._each(lambda learner: [t.as_json() for t in purified(learner.tables())])

    @property
    def time_parts(self) -> Any:
        """The `trend`, the `seasons` and the `level`, as under `time` in `inspect --json`.

        It is None if the rows have no clock and their errors are independent. With more than two
        labels, there is one under each label.
        """
        return self._each(lambda learner: describe_time(self._model, learner))

    @property
    def missing(self) -> dict[Hashable, int]:
        """For each feature that has had gaps, the number of learnt rows in which it had one."""
        return self._model.missing()

    def explain_one(self, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """Split the answer to `x` into each input column's effect, relative to a typical row.

        The largest comes first, and `"<typical>"` last. They add up to the prediction; under a log
        link to its logarithm; for two labels to the positive one's margin; and for more to the
        logit of the one predicted. What no column explains is under a name such as `"<level>"`.
        """
        return explain_row(self._model, x)

    def debug_one(self, x: Mapping[Any, Any], decimals: int = 5) -> str:
        """Tabulate, as text, what each feature of `x` adds to the prediction or the margin."""
        with self._model.lock:
            return explain(self._model, x, decimals)

    def save(self, path: StrPath, *, snapshots: int | None = None) -> None:
        """Write the model to `path`, for `load` or the command line.

        A crash leaves the old file or the new one, whole. A file that is no model is not replaced.
        With `snapshots`, this and later saves keep so many earlier versions for `restore`.
        """
        save_model(path, self._model, snapshots)

    def export(
        self,
        to: str,
        output: StrPath | None = None,
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: str | Sequence[str] = (),
        data: Any = None,
        drop_rare: bool = False,
    ) -> Any:
        """Give the model as the text of a SQL query, or as the bytes of an ONNX file.

        A part that the format cannot express raises a `UsageError` that names it.

        Parameters
        ----------
        to
            `"sql"` or `"onnx"`.
        output
            A file to write it to as well.
        dialect, table, keep
            For SQL: the database's name, by default `"sqlite"`; the table to read, by default
            `"data"`; and any of its columns to select before the answers.
        data
            Rows, as `predict_many` takes them. An export names a rare level only if they hold it.
        drop_rare
            Whether to leave out the other rare levels, and not refuse.
        """
        from streamlearn.exporting.export import ExportOptions, export_model

        keep = [keep] if isinstance(keep, str) else list(keep)
        options = ExportOptions(
            to=to, output=output, dialect=dialect, table=table, keep=keep, drop_rare=drop_rare
        )
        return export_model(self._model, options, None if data is None else [block_of(data)])

    @property
    def _learner(self) -> Learner:
        return self._model.learner

    def _each(self, read: Callable[[NamedLoop], Any]) -> Any:
        with self._model.lock:
            if parts := self._model.head.parts():
                return {label: read(part) for label, part in parts.items()}
            return read(self._learner)

    def _outputs(self, X: Any) -> Floats:
        space, given = self._learner.space, block_of(X)
        if any(isinstance(name, str) for name in (*given.names, *given.categories)):
            check_frame(given, self._model)
        elif space.columns and given.names and not any(map(space.is_numeric, given.names)):
            known = next(iter(space.columns))
            warn(f"X has none of the numeric features that were learnt, such as {known!r}.")
        return self._model.predict(given)

    @functools.cached_property
    def _model(self) -> Model:
        return Model(self._settings())

    def _settings(self) -> Settings:
        options = {name: getattr(self, name) for name in self._parameters()}
        loss = installed_registry().create("loss", options["loss"])
        if loss.task != self._task:
            name = repr(options["loss"]) if isinstance(options["loss"], str) else "given"
            raise UsageError(
                f"The loss {name} is for a {loss.task} task: use {_ESTIMATOR_FOR[loss.task]}."
            )
        settings = Settings.resolve(installed_registry(), **options)
        check_step(settings.mirror, settings.step)
        return settings

    def _state(self, is_stored: bool) -> dict[str, Any]:
        attributes = dict(vars(self))
        model = attributes.pop("_model", None)
        # A bandit that has learnt nothing may have made draws, and met actions.
        has_state = model and (model.settings.is_bandit or not model.is_blank)
        learnt = model.export(is_stored) if has_state else None
        return {"version": VERSION, "attributes": attributes, "learnt": learnt}

    def __getstate__(self) -> dict[str, Any]:
        return self._state(is_stored=True)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        require_known(state["version"], "This pickle")
        defaults = {name: parameter.default for name, parameter in self._parameters().items()}
        vars(self).update(
            defaults | ({"derive": "none"} if state["version"] < 2 else {}) | state["attributes"]
        )
        if state["learnt"] is not None:
            self._model.restore(migrate_pickle(state["learnt"], state["version"]))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self._state(is_stored=False), memo))
        return twin
