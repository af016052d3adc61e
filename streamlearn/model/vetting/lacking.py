"""Finds the columns that a model uses and an input lacks, which would cost accuracy in silence."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable

from streamlearn.contracts import Block
from streamlearn.errors import DataError, warn
from streamlearn.features.loops.state import COUNTS
from streamlearn.model.model import Model
from streamlearn.phrases import some_of

_LIST_WIDTH = 60
_ROWS_EXAMINED = _COUNTS_EXAMINED = 100
_UNNAMED = re.compile(r"column\d+")
_TAG = re.compile(r"([^:=]+)=")


def used_columns(model: Model) -> list[Hashable]:
    """List the input's columns of numbers, categories and free text that a model has learnt."""
    space, derivation = model.learner.space, model.derivation
    names = dict.fromkeys([*space.columns, *space.texts, *derivation.replaced])
    unused = {*derivation.columns, *space.reader.unused()}.difference(derivation.replaced)
    # A word that every text has becomes a column.
    words = tuple(f"{name}:" for name in derivation.replaced)
    return [name for name in names if name not in unused and not str(name).startswith(words)]


def check_columns(block: Block, model: Model, is_learnt: bool = False) -> None:
    """Warn of the columns that an input's first block lacks, or refuse one that cannot be answered.

    An input that `is_learnt` may have any columns.
    """
    space, target = model.learner.space, model.schema.target
    if model.learner.series and not is_learnt:
        for name in model.learner.series.columns:
            if name not in block.feature_names():
                raise DataError(
                    f"{block.origin} lacks the column {name!r}, which says whose row each is. "
                    "Add it."
                )
    block = space.reader.read_block(block)
    if block.is_sparse:
        keys = block[:_ROWS_EXAMINED].feature_names()
        if keys and not (is_learnt or space.is_hashing or len(_unknown(keys, model)) < len(keys)):
            warn(f"{block.origin} starts with none of the model's features, so it gets a constant.")
        return
    present = block.feature_names()
    if not (absent := _absent(block, model)):
        return
    unknown = _unknown(present, model)
    if not (is_learnt or len(block.sparse.values)):
        if len(unknown) == len(present):
            raise DataError(
                f"{block.origin} has none of the model's columns ({_listed(absent)}); it has "
                f"{_listed(present) or 'none'}. Columns are matched by name: check the header, "
                "and --format."
            )
        if _UNNAMED.fullmatch(target or "") and any(_UNNAMED.fullmatch(str(n)) for n in absent):
            raise DataError(
                f"{block.origin} has no header and fewer columns than the model learnt from, so "
                f"they cannot be matched. Keep the target's column, {target}, even if it is empty."
            )
    _warn(block.origin or "The input", absent, [name for name in unknown if name != target])


def check_frame(block: Block, model: Model) -> None:
    """Warn of a frame that lacks free text, or has a new column in place of one that it lacks."""
    present = [*block.names, *block.categories]
    if block.is_sparse or set(present).issuperset(used_columns(model)):
        return
    block = model.learner.space.reader.read_block(block[:1])
    absent, unknown = _absent(block, model), _unknown(present, model)
    if absent and (unknown or set(absent) & set(model.derivation.replaced)):
        _warn("X", absent, unknown)


def _absent(block: Block, model: Model) -> list[Hashable]:
    """List the columns that a block lacks, with any lists of tags."""
    present, vocabulary = set(block.feature_names()), model.learner.space.vocabulary
    counts = vocabulary.named(vocabulary.features_in(COUNTS)[:_COUNTS_EXAMINED])
    lists = _lists(counts) if len(block) >= _ROWS_EXAMINED else set()
    absent = [*used_columns(model), *sorted(lists - _lists(present))]
    absent = [name for name in absent if name not in present]
    if absent and model.derivation.columns:
        # A plugin may add a dictionary, whose keys are columns of the model but not of the input.
        names = model.derived_names(block[:_ROWS_EXAMINED])
        added = {*names, *_lists(names), *model.derivation.columns}
        absent = [name for name in absent if name not in added]
    return absent


def _lists(names: Iterable[Hashable]) -> set[str]:
    return {tag[1] for name in names if isinstance(name, str) and (tag := _TAG.match(name))}


def _unknown(names: list[Hashable], model: Model) -> list[Hashable]:
    space = model.learner.space
    known = {*space.texts, *model.derivation.replaced}
    return [name for name in names if not (name in known or space.is_numeric(name))]


def _warn(origin: str, absent: list[Hashable], unknown: list[Hashable]) -> None:
    message = f"{origin} lacks {_listed(absent)}, which will count as missing."
    if unknown:
        message += f" It has {_listed(unknown)}, new to the model. Columns are matched by name."
    warn(message)


def _listed(names: list[Hashable]) -> str:
    return some_of(list(map(repr, names)), _LIST_WIDTH)
