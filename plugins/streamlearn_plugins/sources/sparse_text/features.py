"""Applies `drop` and `categorical` to the tokens, and settles those the scanner was unsure of."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn import DataWarning, Fault, Request, is_missing
from streamlearn_plugins.sources.scanning.sparse_layout import (
    CATEGORY,
    DROPPED,
    MOST_BYTES_IN_A_NAME,
    MOST_FEATURES_IN_A_LINE,
    MOST_NAME_BYTES_IN_A_LINE,
    NAMESPACE,
    NUMBER,
    UNSURE,
    WITHIN,
    Records,
)
from streamlearn_plugins.sources.scanning.table_layout import Bytes

from .formats import GREATEST_INDEX, BadLineError, Format, index_in, number_in, quoted
from .scanner import Scan

Mask = NDArray[np.bool_]

_WITH_COMMA = re.compile(r"[+-]?[\d.]*,[\d.,]*\d([eE][+-]?\d+)?")
# The host warns once for each name that holds stray text, and there is no end to names.
_MOST_STRAYS_NAMED = 20
_TOO_BIG = (
    f"the line is past a limit: {MOST_FEATURES_IN_A_LINE:,} features, {MOST_BYTES_IN_A_NAME:,} "
    f"bytes in one feature, or {MOST_NAME_BYTES_IN_A_LINE >> 20} MB of names"
)


class Settled(NamedTuple):
    """The rows that cannot be used, and the values that were stray."""

    errors: dict[int, BadLineError]
    strays: list[Fault]


class FeatureReader:
    def __init__(self, request: Request, form: Format):
        self._request = request
        self._form = form
        self._unseen = {*request.drop, *request.categorical} - {*request.optional, form.identifier}
        self._with_strays: set[str] = set()

    def settle(self, found: Scan) -> Settled:
        """Afterwards, only a row with an error has a token that is `UNSURE`."""
        too_big = np.flatnonzero(found.rows["is_too_big"]).tolist()
        result = Settled(dict.fromkeys(too_big, BadLineError(_TOO_BIG)), [])
        if found.is_plain and not (self._request.drop or self._request.categorical):
            return result

        text, tokens, kinds = found.text, found.tokens, found.tokens["kind"]
        dropped = self._named(text, tokens, self._request.drop)
        categorical = self._named(text, tokens, self._request.categorical)
        kinds[dropped] = DROPPED
        if self._form.is_vw and categorical.any():
            kinds[categorical & (kinds == NUMBER) & (tokens["colon"] < tokens["end"])] = CATEGORY
        doubtful = np.flatnonzero(
            (kinds == UNSURE) | ((kinds == NAMESPACE) & np.isnan(tokens["value"]))
        )
        rows = np.searchsorted(found.rows["stop"], doubtful, side="right")
        data = text.data
        for at, row in zip(doubtful.tolist(), rows.tolist(), strict=True):
            if row in result.errors:
                continue
            start, _, end, kind, _, _ = tokens.item(at)
            word = str(data[start:end], "utf-8")
            try:
                if kind == NAMESPACE:
                    read = (NAMESPACE, 0, _scale(word))
                elif self._form.is_vw:
                    read = _vw_feature(word, categorical[at])
                else:
                    read = self._libsvm_feature(word, row, result.strays)
            except BadLineError as error:
                result.errors[row] = error.with_traceback(None)
            else:
                tokens[at] = (*tokens.item(at)[:3], *read)
        return result

    def warn_of_unseen(self) -> None:
        """Any line may bring a new name, so a misspelt one is known only at the end."""
        for name in sorted(self._unseen):
            option = "--drop" if name in self._request.drop else "--categorical"
            hint = f" A feature in a namespace is written namespace{WITHIN}feature."
            warnings.warn(
                f"{option} names {name!r}, but {self._request.origin} has no such feature."
                + hint * self._form.is_vw,
                DataWarning,
                stacklevel=2,
            )

    def _libsvm_feature(self, word: str, row: int, strays: list[Fault]) -> tuple[int, int, float]:
        name, colon, value = word.partition(":")
        if not colon:
            hint = " (for Vowpal Wabbit text, use --format vw)" * ("|" in word)
            raise BadLineError(f"{quoted(word)} is not index:value{hint}")
        if (index := index_in(name)) is None:
            raise BadLineError(
                f"the index in {quoted(word)} is not a whole number from 0 to {GREATEST_INDEX}"
            )
        number = _value(word, value)
        if number is None:
            if len(self._with_strays) < _MOST_STRAYS_NAMED:
                self._with_strays.add(str(index))
            column = str(index) if str(index) in self._with_strays else "other features"
            reason = f"{quoted(value)} in feature {index} is not a number"
            strays.append(Fault(row=row, reason=reason, skipped=False, column=column))
        return NUMBER, index, math.nan if number is None else number

    def _named(self, text: Bytes, tokens: Records, names: Iterable[str]) -> Mask:
        """The tokens that any of `names` stands for."""
        chosen = np.zeros(len(tokens), bool)
        for name in names:
            match = (_with_name if self._form.is_vw else _with_index)(text, tokens, name)
            if match.any():
                self._unseen.discard(name)
                chosen |= match
        return chosen


def _with_index(text: Bytes, tokens: Records, name: str) -> Mask:
    if (index := index_in(name)) is None:
        return np.zeros(len(tokens), bool)
    match: Mask = tokens["index"] == index
    # The scanner's index counts only where it was sure.
    for at in np.flatnonzero(tokens["kind"] == UNSURE).tolist():
        start, colon, end, *_ = tokens.item(at)
        match[at] = colon < end and index_in(str(text.data[start:colon], "utf-8")) == index
    return match


def _with_name(text: Bytes, tokens: Records, name: str) -> Mask:
    """`a` is a feature outside any namespace, or a whole namespace; `a^b` is a feature in one."""
    is_namespace = tokens["kind"] == NAMESPACE
    owners = np.cumsum(is_namespace) - 1

    def within(namespace: str) -> Any:
        return _spelt(text, tokens[is_namespace], namespace)[owners]

    match: Mask = within(name) if name else np.zeros(len(tokens), bool)
    namespace, _, feature = name.partition(WITHIN)
    for outer, inner in [("", name), (namespace, feature)]:
        if inner:
            match |= within(outer) & _spelt(text, tokens, inner) & ~is_namespace
    return match


def _spelt(text: Bytes, tokens: Records, name: str) -> Mask:
    spelling, starts = name.encode(errors="replace"), tokens["start"]
    alike = np.flatnonzero(tokens["colon"] - starts == len(spelling))
    for offset, byte in enumerate(spelling):
        alike = alike[text[starts[alike] + offset] == byte]
    match = np.zeros(len(tokens), bool)
    match[alike] = True
    return match


def _scale(word: str) -> float:
    scale = number_in(word.partition(":")[2])
    if scale is None or not math.isfinite(scale):
        raise BadLineError(
            f"the scale of the namespace {quoted(word)} is not a finite number (a feature needs "
            "a space after the bar)"
        )
    return scale


def _vw_feature(word: str, is_categorical: bool) -> tuple[int, int, float]:
    value = word.partition(":")[2].strip()
    number = None if is_categorical and not is_missing(value) else _value(word, value)
    return (CATEGORY, 0, 1.0) if number is None else (NUMBER, 0, number)


def _value(word: str, value: str) -> float | None:
    """NaN for what is missing, and None for text."""
    if (number := number_in(value)) is not None:
        return number
    if _WITH_COMMA.fullmatch(value):
        raise BadLineError(f"{quoted(word)} has a comma: write numbers as 1234.5")
    return math.nan if is_missing(value) else None
