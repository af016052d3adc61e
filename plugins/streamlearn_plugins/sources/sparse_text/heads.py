"""What precedes a line's features: its label, weight, and tag or query."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn import Categories, DataWarning, Request, is_missing
from streamlearn_plugins.sources.scanning.sparse_layout import Records

from .formats import LABEL, WEIGHT, BadLineError, Format, number_in, quoted

_TAG_HINT = "a tag starts with ' or touches the bar"


class Head(NamedTuple):
    """`label` and `identifier` are as written. `target` is NaN if there is none to learn."""

    label: str = ""
    identifier: str = ""
    target: float = math.nan
    weight: float = 1.0
    error: BadLineError | None = None


class Heads(NamedTuple):
    target: NDArray[np.float64] | Categories
    weight: NDArray[np.float64] | None
    carried: dict[str, list[str]]
    errors: dict[int, BadLineError]


class HeadReader:
    def __init__(self, request: Request, form: Format):
        self._request = request
        self._form = form
        self._warned: set[str] = set()

    def read(self, piece: bytes, rows: Records) -> Heads:
        request = self._request
        # Most heads are one number, which the scanner has nearly always read.
        wants_numbers = request.labelled and request.task == "regression" and not request.carry
        if wants_numbers and np.isfinite(rows["label"]).all():
            return Heads(rows["label"].copy(), None, {}, {})

        spans = zip(rows["start"].tolist(), rows["head_end"].tolist(), strict=True)
        texts = [piece[start:end] for start, end in spans]
        if self._form.is_vw and b"\t" in piece:
            texts = list(map(self._after_tab, texts))
        if wants_numbers:
            with contextlib.suppress(ValueError):
                numbers = np.fromiter(map(float, texts), float, len(texts))
                if np.isfinite(numbers).all():
                    return Heads(numbers, None, {}, {})

        distinct = {text: self._head(text) for text in dict.fromkeys(texts)}
        heads = [distinct[text] for text in texts]
        weights = np.array([head.weight for head in heads])
        return Heads(
            _labels(heads) if request.task == "binary" else np.array([h.target for h in heads]),
            None if (weights == 1).all() else weights,
            {
                name: [head.label if name == LABEL else head.identifier for head in heads]
                for name in request.carry
            },
            {row: head.error for row, head in enumerate(heads) if head.error},
        )

    def _after_tab(self, text: bytes) -> bytes:
        """Vowpal Wabbit takes what precedes a tab for an identifier, and ignores it."""
        before, tab, after = text.partition(b"\t")
        if tab and before.strip() and not after.strip() and self._request.labelled:
            self._warn_once(
                "tab",
                f"has a tab between {quoted(before.decode())} and the bar. As in Vowpal Wabbit, "
                "what precedes a tab is ignored, so such a line has no label. Use a space.",
            )
        return after if tab else text

    def _warn_once(self, subject: str, message: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            warnings.warn(f"{self._request.origin} {message}", DataWarning, stacklevel=2)

    def _head(self, text: bytes) -> Head:
        words = text.decode().split()
        identifier = ""
        if not self._form.is_vw:
            if words and words[-1].startswith("qid:"):
                identifier = words.pop().removeprefix("qid:")
        elif words and (words[-1].endswith("|") or words[-1].startswith("'")):
            identifier = words.pop().removesuffix("|").removeprefix("'")
        label = words[0] if words else ""
        try:
            if len(words) > 1 and (":" in words[1] or not self._form.is_vw):
                raise BadLineError(self._misplaced(words[1]))
            if not words or not self._request.labelled:
                return Head(label, identifier)
            return Head(label, identifier, _target(label), self._weight(words[1:]))
        except BadLineError as error:
            return Head(label, identifier, error=error.with_traceback(None))

    def _misplaced(self, word: str) -> str:
        if not self._form.is_vw:
            return f"{quoted(word)} is not index:value"
        return f"{quoted(word)} has no bar before it (for libsvm text, use --format libsvm)"

    def _weight(self, words: list[str]) -> float:
        if not words:
            return 1.0
        weight = number_in(words[0])
        if weight is None or not 0 <= weight < math.inf:
            hint = f" ({_TAG_HINT})" * (weight is None)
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


def _target(label: str) -> float:
    number = number_in(label)
    if number is None and is_missing(label):
        return math.nan
    if number is None or not math.isfinite(number):
        complaint = "a number" if number is None else "finite"
        raise BadLineError(f"the label {quoted(label)} is not {complaint}", LABEL)
    return number


def _labels(heads: Sequence[Head]) -> Categories:
    levels: dict[str, int] = {}
    codes = [
        -1 if math.isnan(head.target) else levels.setdefault(head.label, len(levels))
        for head in heads
    ]
    return Categories(np.array(codes, np.int64), list(levels))
