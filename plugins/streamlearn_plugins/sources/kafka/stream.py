"""Opens a Kafka topic as a stream."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from streamlearn import Block, DataError, Request, Stream
from streamlearn_plugins.sources.tabular.batch import OPENING_ROWS

from .brokers import Brokers
from .catalogue import Catalogue
from .decoding import Decoder
from .options import KafkaOptions
from .place import BlockOffsets, Message, Offsets, SavedOffsets
from .predictions import Predictions
from .reader import TopicReader

# A block, its messages, and the offsets after it if it is the last of its batch.
_Part = tuple[Block, Sequence[Message], Offsets | None]


class TopicStream:
    """Joins a topic's reader, its decoder and the writer of its predictions."""

    def __init__(self, options: KafkaOptions, request: Request):
        earlier = request.position or {}
        # The next message may list its keys in another order, or may not have come yet.
        request = replace(request, target=request.target or earlier.get("target") or None)
        self._options, self._request = options, request
        brokers, self._predictions = Brokers(options), None
        catalogue = Catalogue(brokers)
        try:
            saved = SavedOffsets.of(request.position, options.topic)
            self._reader = TopicReader(options, brokers, catalogue, saved)
            if options.predictions is not None:
                partitions = len(self._reader.offsets)
                self._predictions = Predictions(options, brokers, catalogue, partitions)
        except BaseException:
            catalogue.close()
            raise
        brokers.has_begun = True
        self._decoder = Decoder(request, options.topic)
        start = dict(self._reader.offsets)
        self._latest = BlockOffsets(0, (), start, start)
        self._answered = 0
        self._notes: list[str] = []

    def open(self) -> Stream:
        parts, opening = self._parts(), []
        if self._request.labelled and self._request.target is None:
            opening = self._until_the_target_shows(parts)
        self._update_notes()
        return Stream(
            blocks=self._blocks(itertools.chain(opening, parts)),
            target=self._decoder.reader.target,
            notes=self._notes,
            progress=self._reader.share_done if self._options.until == "end" else None,
            position=self._position,
            answer=self._answer if self._predictions else None,
        )

    def _until_the_target_shows(self, parts: Iterator[_Part]) -> list[_Part]:
        opening, rows = [], 0
        for part in parts:
            opening.append(part)
            if self._decoder.reader.is_settled:
                return opening
            if (rows := rows + len(part[0])) >= OPENING_ROWS:
                break
        topic = self._options.topic
        if not opening:
            raise DataError(f"The topic {topic!r} has no messages to read.")
        cause = next((f.reason for block, *_ in opening for f in block.faults), "they are empty")
        raise DataError(f"The topic {topic!r} does not hold JSON objects ({cause}).")

    def _parts(self) -> Iterator[_Part]:
        for messages, after in self._reader.batches():
            for block, part in self._decoder.blocks(messages):
                yield block, part, after if part[-1] is messages[-1] else None

    def _blocks(self, parts: Iterator[_Part]) -> Iterator[Block]:
        for block, messages, after in parts:
            self._latest = self._latest.followed_by(messages, after)
            self._update_notes()
            yield block
        self._latest = self._latest.followed_by((), dict(self._reader.offsets))
        self._update_notes()

    def _position(self, rows: int) -> dict[str, Any]:
        if self._predictions:
            self._predictions.require_delivered()
        saved = SavedOffsets(
            self._reader.cluster, self._reader.topic_id, self._latest.offsets(rows)
        )
        position = saved.into(self._request.position, self._options.topic)
        return {**position, "target": self._decoder.reader.target}

    def _answer(self, block: Block, columns: Mapping[str, Sequence[Any]]) -> None:
        assert self._predictions is not None
        first = self._answered - self._latest.first_row
        self._predictions.write(self._latest.messages[first : first + len(block)], columns)
        self._answered += len(block)

    def _update_notes(self) -> None:
        reader = self._reader
        counts = {
            "partition": len(reader.offsets),
            "tombstone": reader.tombstones,
            "expired offset": reader.expired,
        }
        noted = [f"{n:,} {noun}{'s' if n > 1 else ''}" for noun, n in counts.items() if n]
        self._notes[:] = [*noted, *self._decoder.reader.notes]
