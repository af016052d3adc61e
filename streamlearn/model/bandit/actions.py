"""A bandit's actions, and the number of each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamlearn.engine.policy_state import MOST_ACTIONS
from streamlearn.errors import DataError
from streamlearn.model.bandit.choices import spelling_of
from streamlearn.model.heads.labels import typed

TOO_MANY = f"is new, and a bandit can have only {MOST_ACTIONS:,} actions"


class Actions:
    """Those that are `known` have loops. The `strangers` were listed only by the latest rows."""

    def __init__(self, known: Iterable[Any] = ()):
        self.known: list[Any] = []
        self.strangers: list[Any] = []
        # By spelling, and by the value that Python gave.
        self.numbers: dict[Any, int] = {}
        self.add(known)

    def __getitem__(self, number: int) -> Any:
        if number >= MOST_ACTIONS:
            return self.strangers[number - MOST_ACTIONS]
        return self.known[number] if number >= 0 else None

    def new_among(self, actions: Iterable[Any]) -> dict[str, Any]:
        """Give those that are not known, by their spellings."""
        new: dict[str, Any] = {}
        for action in actions:
            if (name := spelling_of(action)) not in self.numbers:
                new.setdefault(name, action)
        return new

    def add(self, actions: Iterable[Any]) -> None:
        """Number any that are new, or raise and number none."""
        new = self.new_among(actions)
        for name in list(new)[MOST_ACTIONS - len(self.known) :]:
            raise DataError(f"The action {name!r} {TOO_MANY}.")
        for name, action in new.items():
            self.known.append(action.item() if isinstance(action, np.generic) else action)
            self.numbers[name] = self.numbers[action] = len(self.known) - 1

    def numbers_of(self, actions: Iterable[Any]) -> list[int]:
        """Number some actions. Those that are not known become the strangers."""
        actions = list(actions)
        strangers = self.new_among(actions)
        self.strangers = list(strangers.values())
        places = dict(zip(strangers, range(MOST_ACTIONS, 2**62), strict=False))
        return [places.get(name) or self.numbers[name] for name in map(spelling_of, actions)]


def as_written(name: str) -> Any:
    """Give a file's action as Python should see it: a whole number, or else text."""
    return number if type(number := typed(name)) is int else name
