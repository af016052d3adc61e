"""What precedes a line's features: its label, weight, and tag or query."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from streamlearn import Categories, Request, Texts, is_missing
from streamlearn_plugins.sources.common import quoted, warn

from .formats import LABEL, WEIGHT, BadLineError, number_in, read_each
from .loops.layout import Floats, Integers
from .scanner import Scan

_TAG_HINT = "a tag starts with ' or touches the bar"
_WORD = re.compile(r"[^\0- ]+")


class Heads(NamedTuple):
    """The rows' numbers. A target is NaN if there is none to learn."""

    target: Floats
    weight: Floats | None
    errors: dict[int, BadLineError]


class HeadReader:
    """Takes the numbers that the scanner has read, and reads the others itself."""

    def __init__(self, request: Request, has_weights: bool = False):
        self._request, self._has_weights = request, has_weights
        self._warned: set[str] = set()

    def read(self, found: Scan) -> Heads:
        rows = found.rows
        target, weight = rows["label"].copy(), rows["weight"].copy()
        is_plain = np.isfinite([target, weight, rows["initial"]]).all(axis=0) & (weight >= 0)
        # One initial prediction is enough for the warning.
        is_plain[np.flatnonzero(is_plain & (rows["initial"] != 0))[:1]] = False
        errors: dict[int, BadLineError] = {}
        if len(odd := np.flatnonzero(~is_plain)):
            heads = Texts(found.text, rows["label_start"][odd], rows["numbers_end"][odd])
            numbers, failed = read_each(heads, self._numbers, (float, 2))
            target[odd], weight[odd] = numbers.T
            errors = {int(odd[at]): error for at, error in failed.items()}
            weight[list(errors)] = 1.0
        if not self._request.labelled:
            return Heads(np.full(len(rows), np.nan), None, errors)
        self._warn_of_tab(found)
        return Heads(target, None if (weight == 1).all() else weight, errors)

    def _numbers(self, head: str) -> tuple[float, float]:
        """Read the target and the weight from a head that has no tag."""
        words = _WORD.findall(head.replace(":", " ", 1) if self._has_weights else head)
        if len(words) > 1 and ":" in words[1]:
            raise BadLineError(
                f"{quoted(words[1])} has no bar before it (for libsvm text, use --format libsvm)"
            )
        if not words or not self._request.labelled:
            return math.nan, 1.0
        return _target(words[0]), self._weight(words[1:])

    def _weight(self, words: list[str]) -> float:
        if not words:
            return 1.0
        weight = number_in(words[0])
        if weight is None or not 0 <= weight < math.inf:
            hint = f" ({_TAG_HINT})" if weight is None and not self._has_weights else ""
            raise BadLineError(
                f"the weight {quoted(words[0])} is not a number from 0 up{hint}", WEIGHT
            )
        if len(words) > 1:
            initial = number_in(words[1])
            if initial is None or len(words) > 2:
                extra = words[1 if initial is None else 2]
                raise BadLineError(f"{quoted(extra)} follows the weight ({_TAG_HINT})", WEIGHT)
            if initial:
                self._warn_once(
                    "initial",
                    f"has initial predictions, such as {quoted(words[1])} after a weight, and they "
                    "are ignored. To use them, make them a feature.",
                )
        return weight

    def _warn_of_tab(self, found: Scan) -> None:
        """Warn if a label is lost because a tab follows it."""
        rows = found.rows
        is_lost = (rows["start"] < rows["ignored_end"]) & (rows["label_start"] == rows["tag_end"])
        for row in rows[is_lost][:1]:
            ignored = found.text[row["start"] : row["ignored_end"]].tobytes().decode()
            self._warn_once(
                "tab",
                f"has a tab between {quoted(ignored)} and the bar. As in Vowpal Wabbit, "
                "what precedes a tab is ignored, so such a line has no label. Use a space.",
            )

    def _warn_once(self, subject: str, message: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            warn(f"{self._request.origin} {message}")


def labels_of(found: Scan, target: Floats) -> Categories:
    """Give the labels as they are written, for the rows that have a target."""
    codes, labelled = np.full(len(target), -1), np.flatnonzero(~np.isnan(target))
    codes[labelled], levels = cells_of(found, LABEL, labelled).distinct()
    return Categories(codes, levels.tolist())


def cells_of(found: Scan, name: str, rows: Integers | slice = slice(None)) -> Texts:
    """Give the labels, or else the tags or queries, as they are written."""
    field = "label" if name == LABEL else "tag"
    return Texts(found.text, found.rows[f"{field}_start"][rows], found.rows[f"{field}_end"][rows])


def _target(label: str) -> float:
    number = number_in(label)
    if number is None and is_missing(label):
        return math.nan
    if number is None or not math.isfinite(number):
        complaint = "a number" if number is None else "finite"
        raise BadLineError(f"the label {quoted(label)} is not {complaint}", LABEL)
    return number
