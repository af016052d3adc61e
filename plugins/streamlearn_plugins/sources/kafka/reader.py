"""Reads the messages of every partition, from offsets that it alone keeps."""

from __future__ import annotations

import heapq
import logging
import time
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from streamlearn import DataError
from streamlearn_plugins.sources.common import warn
from streamlearn_plugins.sources.tabular.batch import OPENING_ROWS

from .brokers import POLL_SECONDS, Brokers
from .catalogue import Catalogue, Ranges
from .options import KafkaOptions
from .place import Message, Offsets, SavedOffsets

_MOST_MESSAGES = 10_000
# How often it looks at the topic anew, and so learns whether the brokers are still there.
_REFRESH_SECONDS = 2.0
_DEFAULTS = {
    # The client insists on a group, though it joins none and commits nothing.
    "group.id": "streamlearn",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
}
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "allow.auto.create.topics": False,
}
# After these the client passes messages over, or can never read on. It retries after any other
# error that is not fatal, though it marks none of a fetch's as `retriable()`.
_UNREADABLE = frozenset(
    {
        KafkaError.TOPIC_AUTHORIZATION_FAILED,
        KafkaError.UNSUPPORTED_COMPRESSION_TYPE,
        KafkaError.MSG_SIZE_TOO_LARGE,
        KafkaError._BAD_COMPRESSION,
        KafkaError._BAD_MSG,
        KafkaError._NOT_IMPLEMENTED,
    }
)
_ABOUT_OFFSETS = (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET)
_MADE_ANEW = "it was deleted and made anew"

_log = logging.getLogger("streamlearn")


class TopicReader:
    """Reads a topic from its `offsets`, and counts `tombstones` and `expired` offsets."""

    def __init__(
        self,
        options: KafkaOptions,
        brokers: Brokers,
        catalogue: Catalogue,
        saved: SavedOffsets | None,
    ):
        self._options, self._topic = options, options.topic
        self._brokers, self._catalogue = brokers, catalogue
        self._consumer = brokers.client(Consumer, _DEFAULTS, _FIXED)
        # A consumer that the garbage collector finds still open can abort the process.
        self._close = weakref.finalize(self, self._consumer.close)
        self.tombstones = self.expired = 0
        self.offsets: dict[int, int] = {}
        partitions, self.cluster, self.topic_id = catalogue.topic(self._topic)
        ranges = catalogue.ranges(self._topic, partitions)
        self._begin(ranges, saved)
        self._stops = options.until == "end"
        self._first, self._ends = dict(self.offsets), {p: end for p, (_, end) in ranges.items()}
        # The partitions that have yet to reach the end that they had at the start.
        self._behind = {p for p, end in self._ends.items() if self.offsets[p] < end}

    def share_done(self) -> float:
        whole = sum(end - self._first[p] for p, end in self._ends.items())
        return min(sum(self.offsets[p] - self._first[p] for p in self._ends) / (whole or 1), 1.0)

    def batches(self) -> Iterator[tuple[list[Message], Offsets]]:
        """Yield some messages at a time, with the offsets after them."""
        try:
            self._assign()
            # The first rows settle what the columns hold, so they are as many as can be had.
            held: list[Message] = []
            least, is_waiting = OPENING_ROWS, False
            refreshed = time.monotonic()
            while self._behind or not self._stops:
                held += self._poll()
                if time.monotonic() - refreshed > _REFRESH_SECONDS:
                    self._refresh()
                    refreshed = time.monotonic()
                if held and (len(held) >= least or not self._behind):
                    yield _by_time(held), dict(self.offsets)
                    held, least = [], 1
                elif not held and not self._behind and not is_waiting:
                    is_waiting = True
                    _log.info(f"At the end of {self._topic}, and waiting for more. Ctrl-C stops.")
        finally:
            self._close()
            self._catalogue.close()

    def _poll(self) -> list[Message]:
        """Fetch one round of messages. While some are known to be there, wait for them."""
        since = time.monotonic()
        while not (events := self._events()) and self._behind:
            self._brokers.bear_silence(since)
        if events:
            self._brokers.note_answer()
        messages, lost = [], set()
        for event in events:
            partition, offset = event.partition(), event.offset()
            if (error := event.error()) is None:
                if self._advance(partition, offset + 1):
                    if (value := event.value()) is None:
                        self.tombstones += 1
                    else:
                        when = event.timestamp()[1]
                        messages.append(Message(when, partition, offset, event.key(), value))
            elif error.code() == KafkaError._PARTITION_EOF:
                self._advance(partition, offset)
                self._behind.discard(partition)
            else:
                lost.add(partition)
        if lost:
            self._recover(lost)
        return messages

    def _events(self) -> list[Any]:
        """Fetch messages, the ends of partitions, and news of offsets that the broker lacks."""
        events = []
        for event in self._consumer.consume(_MOST_MESSAGES, POLL_SECONDS):
            error = event.error()
            if error is None or error.code() in _ABOUT_OFFSETS:
                events.append(event)
            elif error.fatal() or error.code() in _UNREADABLE:
                raise self._brokers.failure(f"Cannot read the topic {self._topic!r}", error)
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                self._brokers.hear(error)
        return events

    def _advance(self, partition: int, offset: int) -> bool:
        """Move on to `offset`, unless that is backwards or beyond the end that was asked for."""
        if partition in self._behind and offset >= self._ends[partition]:
            self._behind.remove(partition)
        if offset <= self.offsets[partition] or (self._stops and offset > self._ends[partition]):
            return False
        self.offsets[partition] = offset
        return True

    def _begin(self, ranges: Ranges, saved: SavedOffsets | None) -> None:
        if saved and (misfit := self._misfit(ranges, saved)):
            if not self._options.reset:
                raise self._replaced(misfit)
            warn(f"The model's offsets for {self._topic!r} were dropped: {misfit}.")
            saved = None
        for partition, (first, end) in ranges.items():
            if saved is None:
                self.offsets[partition] = end if self._options.start == "latest" else first
            else:
                # All of a partition that was added since the checkpoint is new to the model.
                self.offsets[partition] = saved.offsets.get(partition, first)
                self._pass_expired(partition, first)

    def _misfit(self, ranges: Ranges, saved: SavedOffsets) -> str | None:
        if saved.cluster and self.cluster and saved.cluster != self.cluster:
            return "they are from another cluster"
        if saved.topic_id and self.topic_id and saved.topic_id != self.topic_id:
            return _MADE_ANEW
        for partition, offset in saved.offsets.items():
            if partition not in ranges:
                return f"it has no partition {partition}"
            if offset > ranges[partition][1]:
                return f"partition {partition} ends at {ranges[partition][1]}, before {offset}"
        return None

    def _replaced(self, misfit: str) -> DataError:
        return DataError(
            f"The model's offsets do not fit the topic {self._topic!r}: {misfit}. If the topic was "
            "moved or made anew, add reset=true to the source to read it as a new one."
        )

    def _recover(self, partitions: set[int]) -> None:
        """Go on from the oldest messages left in partitions whose offsets the broker has lost."""
        self._refresh()
        ranges = self._catalogue.ranges(self._topic, partitions)
        if misfit := self._misfit(
            ranges, SavedOffsets("", "", {p: self.offsets[p] for p in partitions})
        ):
            raise self._replaced(misfit)
        for partition, (first, _) in ranges.items():
            self._pass_expired(partition, first)
        self._assign()

    def _pass_expired(self, partition: int, first: int) -> None:
        if (offset := self.offsets[partition]) < first:
            warn(
                f"{self._topic}, partition {partition}: offsets {offset} to {first - 1} expired "
                "before they were read, and are lost. Reading goes on from the oldest message left."
            )
            self.expired += first - offset
            self.offsets[partition] = first

    def _refresh(self) -> None:
        """Take up new partitions, if the topic is still the same one."""
        partitions, _, topic_id = self._catalogue.topic(self._topic)
        if topic_id and self.topic_id and topic_id != self.topic_id:
            raise self._replaced(_MADE_ANEW)
        if not self._stops and (new := set(partitions) - self.offsets.keys()):
            ranges = self._catalogue.ranges(self._topic, new)
            self.offsets.update({partition: first for partition, (first, _) in ranges.items()})
            self._assign()

    def _assign(self) -> None:
        places = [TopicPartition(self._topic, p, offset) for p, offset in self.offsets.items()]
        self._consumer.assign(places)


def _by_time(messages: list[Message]) -> list[Message]:
    """Interleave the partitions' messages by time, keeping each partition's own order."""
    runs = defaultdict(list)
    for message in messages:
        runs[message.partition].append(message)
    return list(heapq.merge(*runs.values())) if len(runs) > 1 else messages
