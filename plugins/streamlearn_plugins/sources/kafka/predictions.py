"""Writes each message's prediction to a topic, at least once."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from streamlearn import DataError

from .brokers import POLL_SECONDS, Brokers
from .catalogue import Catalogue
from .options import KafkaOptions
from .place import Message

# Keys are hashed as Java's producers do it, and only `outage` limits the wait.
_DEFAULTS = {"partitioner": "murmur2_random", "message.timeout.ms": 0}
_BY_KEY = -1
# An acknowledgement must mean that the prediction is safe. The second name is the first's alias.
_FIXED = {"acks": "all", "request.required.acks": "all", "delivery.report.only.error": True}


class Predictions:
    def __init__(
        self, options: KafkaOptions, brokers: Brokers, catalogue: Catalogue, partitions: int
    ):
        """Connect to the output topic. `partitions` is how many the input topic has."""
        assert options.predictions is not None
        self._topic, self._source, self._brokers = options.predictions, options.topic, brokers
        self._producer = brokers.client(Producer, _DEFAULTS, _FIXED)
        with contextlib.suppress(KafkaException):
            # A producer's question makes the topic, if the brokers make topics on first use.
            self._producer.list_topics(self._topic, timeout=brokers.timeout)
        is_alike = len(catalogue.topic(self._topic).partitions) == partitions
        has_partitioner = "partitioner" in brokers.settings.values
        # However the messages' keys were hashed, their predictions then lie beside them.
        self._mirrored = partitions if is_alike and not has_partitioner else 0
        self._failures: list[KafkaError] = []
        self._unsent: DataError | None = None

    def write(self, messages: Sequence[Message], columns: Mapping[str, Sequence[Any]]) -> None:
        """Write a prediction for each message, and wait until the brokers have them all."""
        self._unsent = DataError(f"Some predictions did not reach the topic {self._topic!r}.")
        try:
            for message, *answers in zip(messages, *columns.values(), strict=True):
                place = {
                    "topic": self._source,
                    "partition": message.partition,
                    "offset": message.offset,
                }
                self._produce(message, json.dumps(place | dict(zip(columns, answers, strict=True))))
            self._flush()
        except DataError as error:
            self._unsent = error
            raise
        self._unsent = None

    def require_delivered(self) -> None:
        """Raise if a prediction was lost, since offsets saved past it would skip it for good."""
        if self._unsent is not None:
            raise DataError(f"{self._unsent} The model is not saved past the last that arrived.")

    def _produce(self, message: Message, value: str) -> None:
        partition = message.partition if message.partition < self._mirrored else _BY_KEY
        # The queue holds this callback, so it must not hold the producer in turn.
        failures = self._failures

        def produce() -> None:
            self._producer.produce(
                self._topic, value, message.key, partition, lambda error, _: failures.append(error)
            )

        try:
            try:
                produce()
            except BufferError:
                self._flush()
                produce()
        except KafkaException as error:
            raise self._failure(error.args[0]) from None

    def _flush(self) -> None:
        """Wait for as long as the queue keeps shrinking."""
        producer = self._producer
        queued, since = len(producer), time.monotonic()
        try:
            while (left := producer.flush(POLL_SECONDS)) and not self._failures:
                if left < queued:
                    queued, since = left, time.monotonic()
                self._brokers.bear_silence(since, "Ctrl-C twice leaves without saving")
        except BaseException:
            producer.purge()
            producer.poll(0)
            raise
        if self._failures:
            raise self._failure(self._failures[0])
        self._brokers.note_answer()

    def _failure(self, cause: KafkaError) -> DataError:
        return self._brokers.failure(f"Cannot write to the topic {self._topic!r}", cause)
