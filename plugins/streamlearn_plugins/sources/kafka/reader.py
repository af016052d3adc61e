"""Draws the messages of every partition, from offsets that it alone keeps."""

from __future__ import annotations

import heapq
import logging
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from streamlearn import DataError, DataWarning
from streamlearn_plugins.sources.tabular.batch import OPENING_ROWS

from .client import Client
from .options import KafkaOptions
from .place import Message, Offsets, Saved
from .settings import ClientSettings

_MOST_MESSAGES = 10_000
_POLL_SECONDS = 0.05
# How often it looks for new partitions, and so learns whether the brokers are still there.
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

_log = logging.getLogger("streamlearn")


class Reader:
    """`offsets` is where it has got to. It counts the `tombstones` and the `expired` offsets."""

    def __init__(self, options: KafkaOptions, settings: ClientSettings, saved: Saved | None):
        self._options, self._topic = options, options.topic
        self._client = Client(Consumer, settings, options.timeout, _DEFAULTS, _FIXED)
        self.tombstones = self.expired = 0
        self.offsets: dict[int, int] = {}
        try:
            partitions, self.cluster = self._client.partitions(self._topic)
            ranges = {partition: self._range(partition) for partition in partitions}
            self._begin(ranges, saved)
        except BaseException:
            self._client.native.close()
            raise
        self._stops = options.until == "end"
        self._first, self._ends = dict(self.offsets), {p: end for p, (_, end) in ranges.items()}
        # The partitions that have yet to reach the end that they had at the start.
        self._behind = {p for p, end in self._ends.items() if self.offsets[p] < end}

    def share_done(self) -> float:
        whole = sum(end - self._first[p] for p, end in self._ends.items())
        return min(sum(self.offsets[p] - self._first[p] for p in self._ends) / (whole or 1), 1.0)

    def batches(self) -> Iterator[tuple[list[Message], Offsets]]:
        """Some messages at a time, and the offsets after them."""
        try:
            self._assign()
            # The first rows settle what the columns hold, so they are as many as can be had.
            held: list[Message] = []
            least, is_waiting = OPENING_ROWS, False
            refreshed = time.monotonic()
            while self._behind or not self._stops:
                held += self._poll()
                if held and (len(held) >= least or not self._behind):
                    yield _by_time(held), dict(self.offsets)
                    held, least = [], 1
                elif not held and not self._behind and not is_waiting:
                    is_waiting = True
                    _log.info(f"At the end of {self._topic}, and waiting for more. Ctrl-C stops.")
                if not self._stops and time.monotonic() - refreshed > _REFRESH_SECONDS:
                    self._add_new_partitions()
                    refreshed = time.monotonic()
        finally:
            self._client.native.close()

    def _poll(self) -> list[Message]:
        """One round of messages. While some are known to be there, it waits for them."""
        deadline = time.monotonic() + self._client.timeout
        while not (events := self._client.native.consume(_MOST_MESSAGES, _POLL_SECONDS)):
            if not self._behind:
                break
            if time.monotonic() > deadline:
                raise self._client.silence()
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
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                lost.add(partition)
            else:
                raise self._client.failure(f"Cannot read the topic {self._topic!r}", error)
        if lost:
            self._recover(lost)
        return messages

    def _advance(self, partition: int, offset: int) -> bool:
        """Move on to `offset`, unless that is backwards or beyond the end that was asked for."""
        if partition in self._behind and offset >= self._ends[partition]:
            self._behind.remove(partition)
        if offset <= self.offsets[partition] or (self._stops and offset > self._ends[partition]):
            return False
        self.offsets[partition] = offset
        return True

    def _begin(self, ranges: dict[int, tuple[int, int]], saved: Saved | None) -> None:
        if saved and (misfit := self._misfit(ranges, saved)):
            if not self._options.reset:
                raise self._replaced(misfit)
            _warn(f"The model's offsets for {self._topic!r} were dropped: {misfit}.")
            saved = None
        for partition, (first, end) in ranges.items():
            if saved is None:
                self.offsets[partition] = end if self._options.start == "latest" else first
            else:
                # All of a partition that was added since the checkpoint is new to the model.
                self.offsets[partition] = saved.offsets.get(partition, first)
                self._pass_expired(partition, first)

    def _misfit(self, ranges: dict[int, tuple[int, int]], saved: Saved) -> str | None:
        if saved.cluster and self.cluster and saved.cluster != self.cluster:
            return "they are from another cluster"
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
        """The broker no longer has the offsets that these partitions had got to."""
        for partition in partitions:
            first, end = self._range(partition)
            if misfit := self._misfit(
                {partition: (first, end)}, Saved("", {partition: self.offsets[partition]})
            ):
                raise self._replaced(misfit)
            self._pass_expired(partition, first)
        self._assign()

    def _pass_expired(self, partition: int, first: int) -> None:
        if (offset := self.offsets[partition]) < first:
            _warn(
                f"{self._topic}, partition {partition}: offsets {offset} to {first - 1} expired "
                "before they were read, and are lost. Reading goes on from the oldest message left."
            )
            self.expired += first - offset
            self.offsets[partition] = first

    def _add_new_partitions(self) -> None:
        partitions, _ = self._client.partitions(self._topic)
        if new := [partition for partition in partitions if partition not in self.offsets]:
            self.offsets.update({partition: self._range(partition)[0] for partition in new})
            self._assign()

    def _range(self, partition: int) -> tuple[int, int]:
        """The offset of the oldest message, and the one after the newest."""
        ask, place = (
            self._client.native.get_watermark_offsets,
            TopicPartition(self._topic, partition),
        )
        found: Any = self._client.patiently(lambda seconds: ask(place, timeout=seconds))
        return found[0], found[1]

    def _assign(self) -> None:
        places = [TopicPartition(self._topic, p, offset) for p, offset in self.offsets.items()]
        self._client.native.assign(places)


def _by_time(messages: list[Message]) -> list[Message]:
    """Partitions arrive in long runs. Interleave them, but keep each one's own order."""
    runs = defaultdict(list)
    for message in messages:
        runs[message.partition].append(message)
    return list(heapq.merge(*runs.values())) if len(runs) > 1 else messages


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
