"""Applies `drop` and `categorical` to the tokens, and settles those the scanner was unsure of."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn import Fault, Request, Texts, is_missing
from streamlearn_plugins.sources.common import quoted, warn

from .formats import GREATEST_INDEX, BadLineError, Format, index_in, number_in, read_each
from .loops.layout import (
    CATEGORY,
    DROPPED,
    MOST_BYTES_IN_A_NAME,
    MOST_FEATURES_IN_A_LINE,
    MOST_NAME_BYTES_IN_A_LINE,
    NAMESPACE,
    NUMBER,
    UNSURE,
    WITHIN,
    Bytes,
    Records,
)
from .scanner import Scan

Mask = NDArray[np.bool_]
# A token's kind, index and value.
Reading = tuple[int, int, float]
_READING = np.dtype("i4, u8, f8")

_WITH_COMMA = re.compile(r"[+-]?[\d.]*,[\d.,]*\d([eE][+-]?\d+)?")
# The host warns once for each name that holds stray text, and there is no end to names.
_MOST_STRAYS_NAMED = 20
_TOO_BIG = (
    f"the line is past a limit: {MOST_FEATURES_IN_A_LINE:,} features, {MOST_BYTES_IN_A_NAME:,} "
    f"bytes in one feature, or {MOST_NAME_BYTES_IN_A_LINE >> 20} MB of names"
)


class FeatureReader:
    def __init__(self, request: Request, form: Format):
        self._request = request
        self._form = form
        self._unseen = {*request.drop, *request.categorical} - {*request.optional, form.identifier}
        self._with_strays: set[str] = set()

    def settle(self, found: Scan) -> tuple[dict[int, BadLineError], list[Fault]]:
        """Set each token's final kind and value. Give the errors by row, and the stray values."""
        too_big = np.flatnonzero(found.rows["is_too_big"]).tolist()
        errors = dict.fromkeys(too_big, BadLineError(_TOO_BIG))
        if not (found.doubts or self._request.drop or self._request.categorical):
            return errors, []

        text, tokens, kinds = found.text, found.tokens, found.tokens["kind"]
        dropped = self._named(text, tokens, self._request.drop)
        categorical = self._named(text, tokens, self._request.categorical)
        kinds[dropped] = DROPPED
        if not self._form.is_vw:
            errors |= _read_tokens(found, [(kinds == UNSURE, _libsvm_feature)])
            return errors, self._strays(found)
        kinds[categorical & (kinds == NUMBER) & (tokens["colon"] < tokens["end"])] = CATEGORY
        readers = [
            ((kinds == NAMESPACE) & np.isnan(tokens["value"]), _namespace),
            ((kinds == UNSURE) & categorical, _vw_category),
            ((kinds == UNSURE) & ~categorical, _vw_feature),
        ]
        return errors | _read_tokens(found, readers), []

    def warn_of_unseen(self) -> None:
        """Any line may bring a new name, so a misspelt one is known only at the end."""
        for name in sorted(self._unseen):
            option = "--drop" if name in self._request.drop else "--categorical"
            hint = f" A feature in a namespace is written namespace{WITHIN}feature."
            warn(
                f"{option} names {name!r}, but {self._request.origin} has no such feature."
                + (hint if self._form.is_vw else "")
            )

    def _strays(self, found: Scan) -> list[Fault]:
        """Report libsvm's values that are text, and make them missing numbers."""
        tokens, faults = found.tokens, []
        strays = np.flatnonzero(tokens["kind"] == CATEGORY)
        tokens["kind"][strays], tokens["value"][strays] = NUMBER, np.nan
        values = Texts(found.text, tokens["colon"][strays] + 1, tokens["end"][strays])
        indices = map(str, tokens["index"][strays].tolist())
        for row, index, value in zip(found.rows_of(strays), indices, values, strict=True):
            if len(self._with_strays) < _MOST_STRAYS_NAMED:
                self._with_strays.add(index)
            column = index if index in self._with_strays else "other features"
            reason = f"{quoted(value)} in feature {index} is not a number"
            faults.append(Fault(row=row, reason=reason, skipped=False, column=column))
        return faults

    def _named(self, text: Bytes, tokens: Records, names: Iterable[str]) -> Mask:
        """Give the tokens that any of `names` stands for."""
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
    """Mark the tokens that `name` stands for.

    `a` is a feature outside any namespace, or a whole namespace; `a^b` is a feature in one.
    """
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


def _read_tokens(
    found: Scan, readers: Iterable[tuple[Mask, Callable[[str], Reading]]]
) -> dict[int, BadLineError]:
    """Have each reader settle its tokens, and give the first error of each row."""
    tokens = found.tokens
    errors: dict[int, BadLineError] = {}
    for mask, read in readers:
        if not len(chosen := np.flatnonzero(mask)):
            continue
        words = Texts(found.text, tokens["start"][chosen], tokens["end"][chosen])
        readings, failed = read_each(words, read, _READING)
        tokens[["kind", "index", "value"]][chosen] = readings
        errors |= {chosen[at]: error for at, error in failed.items()}
    last_first = sorted(errors, reverse=True)
    return dict(zip(found.rows_of(last_first), map(errors.__getitem__, last_first), strict=True))


def _namespace(word: str) -> Reading:
    scale = number_in(word.partition(":")[2])
    if scale is None or not math.isfinite(scale):
        raise BadLineError(
            f"the scale of the namespace {quoted(word)} is not a finite number (a feature needs "
            "a space after the bar)"
        )
    return NAMESPACE, 0, scale


def _vw_category(word: str) -> Reading:
    return (NUMBER, 0, math.nan) if is_missing(word.partition(":")[2]) else (CATEGORY, 0, 1.0)


def _vw_feature(word: str) -> Reading:
    number = _value(word, word.partition(":")[2].strip())
    return (CATEGORY, 0, 1.0) if number is None else (NUMBER, 0, number)


def _libsvm_feature(word: str) -> Reading:
    name, colon, value = word.partition(":")
    if not colon:
        hint = " (for Vowpal Wabbit text, use --format vw)" if "|" in word else ""
        raise BadLineError(f"{quoted(word)} is not index:value{hint}")
    if (index := index_in(name)) is None:
        raise BadLineError(
            f"the index in {quoted(word)} is not a whole number from 0 to {GREATEST_INDEX}"
        )
    number = _value(word, value)
    return (CATEGORY, index, 1.0) if number is None else (NUMBER, index, number)


def _value(word: str, value: str) -> float | None:
    """Read a feature's value: NaN if it is missing, and None if it is text."""
    if (number := number_in(value)) is not None:
        return number
    if _WITH_COMMA.fullmatch(value):
        raise BadLineError(f"{quoted(word)} has a comma: write numbers as 1234.5")
    return math.nan if is_missing(value) else None
