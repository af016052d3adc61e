"""What each format has in place of columns, and so which requests it can meet."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamlearn import Request, Texts, UsageError
from streamlearn_plugins.sources.common import chunks_of

LABEL = "label"
WEIGHT = "weight"
GREATEST_INDEX = 2**64 - 1


class BadLineError(ValueError):
    """Why a line cannot be used, and the `part` of it that is at fault."""

    def __init__(self, reason: str, part: str = "features"):
        super().__init__(reason)
        self.part = part


@dataclass(frozen=True)
class Format:
    """A format: its plugin's name, `spec`, and the field that names a row, `identifier`."""

    spec: str
    title: str
    identifier: str
    is_vw: bool

    def check(self, request: Request) -> None:
        """Refuse the options that make no sense here."""
        chunks_of(request, self.spec)
        where = f"{request.origin} is {self.title}"
        if request.labelled and request.target not in (None, LABEL, *request.optional):
            raise UsageError(
                f"{where}, whose target is the label that starts each line, not "
                f"{request.target!r}. Leave out --target."
            )
        weights = (None, *request.optional, WEIGHT if self.is_vw else None)
        if request.labelled and request.weight not in weights:
            has = "whose weights follow the labels" if self.is_vw else "which has no weights"
            raise UsageError(f"{where}, {has}. Leave out --weight.")
        for name in request.carry:
            if name not in (self.identifier, LABEL):
                raise UsageError(
                    f"{where}, from which only {self.identifier!r} and {LABEL!r} can be carried, "
                    f"not {name!r}."
                )
        if set(request.numeric).difference(request.optional, [LABEL, request.schema.propensity]):
            raise UsageError(f"{where}, where each value shows its kind. Leave out --numeric.")
        if self.is_vw:
            return
        if set(request.categorical).difference(request.optional):
            raise UsageError(f"{where}, which holds only numbers. Leave out --categorical.")
        for name in request.drop:
            if index_in(name) is None and name not in (*request.optional, self.identifier):
                raise UsageError(f"{where}, so --drop takes indices such as 3, not {name!r}.")


LIBSVM = Format("libsvm", "libsvm text", "qid", is_vw=False)
VW = Format("vw", "Vowpal Wabbit text", "tag", is_vw=True)


def read_each(
    texts: Texts, read: Callable[[str], Any], dtype: DTypeLike
) -> tuple[NDArray[Any], dict[int, BadLineError]]:
    """Call `read` once for each distinct text. Give each text's result, and errors by position."""
    codes, distinct = texts.distinct()
    results, errors = np.zeros(len(distinct), dtype), {}
    for code, text in enumerate(distinct):
        try:
            results[code] = read(text)
        except BadLineError as error:
            errors[code] = error.with_traceback(None)
    failed = np.flatnonzero(np.isin(codes, list(errors))).tolist()
    return results[codes], {at: errors[codes[at]] for at in failed}


def index_in(text: str) -> int | None:
    digits = text.lstrip("0") or "0"
    is_whole = text.isascii() and text.isdigit() and len(digits) <= len(str(GREATEST_INDEX))
    return int(digits) if is_whole and int(digits) <= GREATEST_INDEX else None


def number_in(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
