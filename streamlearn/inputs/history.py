"""What a model has read and written, so that a later run can carry on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from streamlearn.inputs.bookmarks import Bookmarks


@dataclass
class History:
    """A model's record of its inputs and outputs.

    The fields from `data` to `keep` are the latest run's options of those names.
    """

    data: list[str] = field(default_factory=list)
    format: str | None = None
    source: str | None = None
    seed: int = 0
    shuffle: bool | None = None
    passes: int = 1
    keep: list[str] = field(default_factory=list)
    # If a shuffled or repeated pass was cut short: which rows it is over, and how many are `done`.
    unfinished: dict[str, Any] | None = None
    bookmarks: Bookmarks = field(default_factory=Bookmarks)
    # For each source that keeps its own place: that `position`, and the `rows` before it.
    positions: dict[str, dict[str, Any]] = field(default_factory=dict)
    # How to know `predictions` and `rejects` again.
    outputs: dict[str, Any] = field(default_factory=dict)
    # The id of the latest log of `serve --learn` whose rows it has learnt.
    served: str | None = None
    # How many earlier versions to keep beside its file, if anyone has said.
    snapshots: int | None = None

    def absorb(self, other: History) -> None:
        if not (self.data or self.source):
            self.data, self.format = other.data, other.format
            self.source, self.seed = other.source, other.seed
        self.positions |= other.positions
        for bookmark in other.bookmarks:
            self.bookmarks.add(bookmark)

    def export(self) -> dict[str, Any]:
        return {
            **vars(self),
            "data": list(self.data),
            "bookmarks": self.bookmarks.export(),
            "positions": [list(item) for item in self.positions.items()],
            "unfinished": self.unfinished and dict(self.unfinished),
            "outputs": dict(self.outputs),
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> History:
        parts = {"bookmarks": Bookmarks(state["bookmarks"]), "positions": dict(state["positions"])}
        return cls(**{**state, **parts, "outputs": dict(state["outputs"])})
