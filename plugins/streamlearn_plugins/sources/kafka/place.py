"""The offsets that go into a checkpoint."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# For each partition, the offset of the next message to read.
Offsets = Mapping[int, int]


class Message(NamedTuple):
    timestamp: int
    partition: int
    offset: int
    key: bytes | None
    value: bytes


@dataclass(frozen=True)
class BlockOffsets:
    """The messages of the latest block, and the offsets on either side of them.

    It is replaced whole, so that a signal cannot leave it half changed. `after` is also past any
    tombstones and transaction markers, which are not rows.
    """

    first_row: int
    messages: Sequence[Message]
    before: Offsets
    after: Offsets

    def followed_by(self, messages: Sequence[Message], after: Offsets | None) -> BlockOffsets:
        after = _past(self.after, messages) if after is None else after
        return BlockOffsets(self.first_row + len(self.messages), messages, self.after, after)

    def offsets(self, rows: int) -> Offsets:
        """Give the offsets from which to carry on after the stream's first `rows` rows."""
        done = rows - self.first_row
        if not 0 <= done <= len(self.messages):
            raise ValueError(f"Row {rows} is not in the latest block.")
        return (
            self.after if done == len(self.messages) else _past(self.before, self.messages[:done])
        )


@dataclass(frozen=True)
class SavedOffsets:
    """What a checkpoint holds of one topic."""

    cluster: str
    topic_id: str
    offsets: Offsets

    @classmethod
    def of(cls, position: Any, topic: str) -> SavedOffsets | None:
        found = (position or {}).get("topics", {}).get(topic)
        return found and cls(found["cluster"], found.get("id", ""), dict(found["offsets"]))

    def into(self, position: Any, topic: str) -> dict[str, Any]:
        """Add these offsets to a model's `position`, which keeps those of its other topics."""
        offsets = sorted(map(list, self.offsets.items()))
        place = {"cluster": self.cluster, "id": self.topic_id, "offsets": offsets}
        return {"topics": {**(position or {}).get("topics", {}), topic: place}}


def _past(offsets: Offsets, messages: Sequence[Message]) -> Offsets:
    return {**offsets, **{message.partition: message.offset + 1 for message in messages}}
