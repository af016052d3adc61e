"""The contextual bandit, which is also one of river's policies."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self

from river import bandit, base

from streamlearn.contracts import Mirror
from streamlearn.engine.policy_state import IN_PASSING, IN_TURN
from streamlearn.errors import DataError, UsageError
from streamlearn.estimators.batches import named_frame
from streamlearn.estimators.mutation import MutableEstimator
from streamlearn.features import DEFAULT_MAX_FEATURES
from streamlearn.model import Model, Settings
from streamlearn.model.bandit.actions import Actions
from streamlearn.model.bandit.choices import actions_in
from streamlearn.model.bandit.head import BanditHead
from streamlearn.model.row_values import as_float
from streamlearn.model.settings import REWARD_LOSS
from streamlearn.registry import installed_registry


class SMDBandit(MutableEstimator, bandit.base.ContextualPolicy):
    """Chooses an action for each row, and learns from the reward of that action alone.

    It estimates each action's mean reward, mostly takes the best, and gives every other a chance
    that falls with its gap to the best. Rows are read as `SMDRegressor` reads them. Rewards are 0
    and 1, or any numbers in any unit, and more is better. Nothing needs tuning.

    Parameters
    ----------
    actions
        The actions to start with, as text or numbers. Others join when they are first named.
    seed
        The draws depend on this and on the row's number alone.
    mirror, max_features, derive
        As for `SMDRegressor`. The actions share `max_features`.

    Examples
    --------
    >>> model = SMDBandit(["soup", "ice cream"])
    >>> for day in range(1000):
    ...     x = {"celsius": day * 7 % 40 - 5}
    ...     action, probability = model.choose_one(x)
    ...     sold = (action == "soup") == (x["celsius"] < 15)
    ...     model.learn_one(x, action, float(sold), probability)
    >>> model.choose_one({"celsius": 30})[0]
    'ice cream'
    """

    _task = "regression"

    def __init__(
        self,
        actions: Iterable[Any] = (),
        seed: int = 0,
        mirror: str | Mirror = "adaptive",
        max_features: int = DEFAULT_MAX_FEATURES,
        derive: Any = "auto",
    ):
        if isinstance(actions, str) or not isinstance(actions, Iterable):
            raise UsageError(f"actions is a list, such as ['a', 'b'] or range(3), not {actions!r}.")
        # river cannot clone an empty tuple.
        actions = actions if isinstance(actions, list | range) else actions_in(actions)
        bandit.base.ContextualPolicy.__init__(self)
        self._keep(locals())

    def choose_one(self, x: Mapping[Any, Any], actions: Any = None) -> tuple[Any, float]:
        """Draw an action for the row `x`, and give it with the chance that it had.

        `actions` lists those that are open to this row. By default, all are.
        """
        model = self._model
        if actions is not None and not (actions := actions_in(actions)):
            raise DataError("No action is open. To open them all, leave `actions` out.")
        with model.lock:
            choice: tuple[Any, float] = model.head.choose(model.derive_row(x), actions, IN_TURN)  # type: ignore[attr-defined]
        if choice[0] is None:
            raise UsageError("The bandit has no action yet. List some, here or as it is built.")
        return choice

    def learn_one(
        self, x: Mapping[Any, Any], action: Any, reward: float, probability: float | None = None
    ) -> None:
        """Learn that `action` earned `reward` for the row `x`, whoever chose it and however late.

        The `probability` that the action had must lie in (0, 1]. The estimates do not depend on it.
        """
        if probability is not None and not 0 < as_float(probability) <= 1:
            raise DataError(f"A probability must lie in (0, 1], not {probability!r}.")
        self._model.learn_row(x, (action, reward), 1.0)

    def choose_many(self, X: Any) -> Any:
        """Draw an action for each row of `X`, as `streamlearn predict` does.

        It gives a frame with `prediction` and `probability`. As no reward comes between its rows,
        it tries less than `choose_one`. This is the policy that `evaluate` judges.
        """
        with self._model.lock:
            return named_frame(X, self._head.answers(self._outputs(X)))  # type: ignore[arg-type]

    def estimate_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """The expected reward of each action for the row `x`. The model does not change."""
        model, head = self._model, self._head
        with model.lock:
            policy = head.learner.policy
            draws = int(policy["passing_draws"])
            head.choose(model.derive_row(x), (), IN_PASSING)
            policy["passing_draws"] = draws
            return dict(zip(head.actions.known, policy["estimate"].tolist(), strict=False))

    def update(self, arm_id: Any, context: Any, *reward_args: Any, **reward_kwargs: Any) -> None:
        """Learn a reward, as river's policies do."""
        self.learn_one(context or {}, arm_id, *reward_args, **reward_kwargs)
        super().update(arm_id, context, (*reward_args, reward_kwargs.get("reward"))[0])

    def _refuse(self, *_given: Any, **_named: Any) -> NoReturn:
        raise UsageError("A bandit cannot give reasons, and cannot be exported. See its `weights`.")

    explain_one = debug_one = export = _refuse
    # A policy's own table fails until `update` has been called.
    __repr__ = base.Base.__repr__

    @classmethod
    def _holding(cls, model: Model) -> Self:
        actions = list(model.head.actions.known)  # type: ignore[attr-defined]
        options: dict[str, Any] = {**model.settings.options, "actions": actions}
        held = cls(**{name: options[name] for name in cls._parameters()})
        held._model = model
        return held

    def _pull(self, arm_ids: Sequence[Any], context: Any = None) -> Any:
        return self.choose_one(context or {}, arm_ids)[0]

    @property
    def _mutable_attributes(self) -> set[str]:
        return set()

    @property
    def _head(self) -> BanditHead:
        return self._model.head  # type: ignore[return-value]

    @functools.cached_property
    def _model(self) -> Model:
        model = Model(self._settings())
        model.head.add_actions(vars(self)["actions"])  # type: ignore[attr-defined]
        return model

    def _settings(self) -> Settings:
        options = {name: getattr(self, name) for name in self._parameters()}
        Actions(options.pop("actions"))
        if options["seed"] is None:
            raise UsageError("seed is a whole number from 0, not None.")
        return Settings.resolve(installed_registry(), loss=REWARD_LOSS, **options)
