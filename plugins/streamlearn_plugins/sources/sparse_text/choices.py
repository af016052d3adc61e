"""Vowpal Wabbit's labels for a bandit: `action:cost:probability`, among any other open actions."""

from __future__ import annotations

import math
import re
from dataclasses import replace

import numpy as np

from streamlearn import Block, Categories, DataError, Request, Texts
from streamlearn.schema import OPEN_ACTIONS
from streamlearn_plugins.sources.common import quoted

from .formats import LABEL, BadLineError, number_in
from .heads import Heads
from .scanner import Scan

_LABELLED_LINE = re.compile(rb"^(?:[^\s|:#]+ +)*?[^\s|:#]+:[^\s|:]+:[^\s|:]+[ |]", re.MULTILINE)
_HEAD_BYTES = 1 << 16


def has_choices(piece: bytes, origin: str) -> bool:
    """Say whether a file's first labels are mostly a bandit's. Raise if its examples span lines."""
    lines = [line.strip() for line in piece[:_HEAD_BYTES].splitlines()]
    labelled = [line for line in lines if line[:1] not in b"|#'"]
    choices = sum(bool(_LABELLED_LINE.match(line)) for line in labelled)
    has_groups = b"" in lines[:-1] and any(line.startswith(b"|") for line in lines)
    if choices and (has_groups or any(line.startswith(b"shared") for line in labelled)):
        raise DataError(
            f"{origin} has a line for each action, as for --cb_adf, but actions can have no "
            "features of their own. Write each choice as `action:cost:probability | features`."
        )
    return 2 * choices > len(labelled)


class ChoiceReader:
    """Reads the heads of a log's lines. A reward is a cost with its sign changed."""

    def __init__(self, request: Request):
        self._request = request
        self._choices: list[tuple[str, float, float, str]] = []

    def read(self, found: Scan) -> Heads:
        """Give the rewards, and keep the rest for `with_choices`."""
        self._choices, errors = [], {}
        heads = Texts(found.text, found.rows["label_start"], found.rows["numbers_end"])
        for row, head in enumerate(heads):
            try:
                self._choices.append(_choice_in(head.split()))
            except BadLineError as error:
                errors[row] = error.with_traceback(None)
                self._choices.append(_choice_in([]))
        rewards = np.array([reward for _, reward, _, _ in self._choices])
        return Heads(rewards if self._request.labelled else rewards * np.nan, None, errors)

    def with_choices(self, block: Block) -> Block:
        """Add the columns of the action, its propensity and the open actions to the latest rows."""
        schema = self._request.schema
        actions, _, chances, listed = zip(*self._choices, strict=True) if len(block) else [()] * 4
        columns = {schema.action: actions, OPEN_ACTIONS: listed}
        return replace(
            block,
            numbers=np.array(chances, float)[:, None],
            names=[schema.propensity_column],
            categories={
                name: Categories.from_cells(Texts.of(cells), schema.gaps)
                for name, cells in columns.items()
            },
        )


def _choice_in(words: list[str]) -> tuple[str, float, float, str]:
    """Give a head's action, reward, propensity and open actions. One label alone opens them all."""
    taken = [word for word in words if ":" in word]
    listed = "|".join(word.partition(":")[0] for word in words) if words != taken else ""
    if not taken:
        return "", math.nan, math.nan, listed
    action, *parts = taken[0].split(":")
    numbers = [number for part in parts if (number := number_in(part)) is not None]
    if len(taken) > 1 or not (len(parts) == len(numbers) == 2 and np.isfinite(numbers).all()):
        label = quoted(" ".join(taken))
        raise BadLineError(f"the label {label} is not one action:cost:probability", LABEL)
    return action, 0.0 - numbers[0], numbers[1], listed
