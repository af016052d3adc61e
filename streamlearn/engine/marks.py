"""The marks by which a field of state says how it is saved and merged.

A field with no mark is saved as it is. A merged model takes it from its largest part, or for a
dense column from the part that knows that column best.
"""

from __future__ import annotations

from typing import Annotated, TypeAlias, TypeVar

from streamlearn.compiler.layout import Scratch, Uncopied

__all__ = ["Scratch", "Uncopied"]

_T = TypeVar("_T")

# Not saved, since it follows from the settings or from other fields.
Derived: TypeAlias = Annotated[_T, "derived"]
# Rows' own values. A stored model has zeros for them once the record's `count` says that they are
# all there, since nothing reads them after that.
Private: TypeAlias = Annotated[_T, "private"]

# What a merged model has: its parts' sum, greatest or least; their mean by rows, leaving out any
# that are still 0; or what a new model has.
Summed: TypeAlias = Annotated[_T, "summed"]
Greatest: TypeAlias = Annotated[_T, "greatest"]
Least: TypeAlias = Annotated[_T, "least"]
Averaged: TypeAlias = Annotated[_T, "averaged"]
Restarted: TypeAlias = Annotated[_T, "restarted"]
