"""Writes each message's prediction to a topic, at least once."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from streamlearn import DataError

from .client import Client
from .options import KafkaOptions
from .place import Message
from .settings import ClientSettings

_WAIT_SECONDS = 0.05
# An acknowledgement must mean that the prediction is safe. The second name is the first's alias.
_FIXED = {"acks": "all", "request.required.acks": "all", "delivery.report.only.error": True}


class Predictions:
    def __init__(self, options: KafkaOptions, topic: str, settings: ClientSettings):
        self._topic, self._source = topic, options.topic
        self._client = Client(Producer, settings, options.timeout, {}, _FIXED)
        self._client.partitions(topic)
        self._failures: list[KafkaError] = []
        self._unsent: DataError | None = None

    def write(self, messages: Sequence[Message], columns: Mapping[str, Sequence[Any]]) -> None:
        """Return only once the brokers have every one of them."""
        self._unsent = DataError(f"Some predictions did not reach the topic {self._topic!r}.")
        try:
            for message, *answers in zip(messages, *columns.values(), strict=True):
                place = {
                    "topic": self._source,
                    "partition": message.partition,
                    "offset": message.offset,
                }
                self._produce(
                    message.key, json.dumps(place | dict(zip(columns, answers, strict=True)))
                )
            self._flush()
        except DataError as error:
            self._unsent = error
            raise
        self._unsent = None

    def require_delivered(self) -> None:
        """Offsets saved past a lost prediction would mean that it is never made again."""
        if self._unsent is not None:
            raise DataError(f"{self._unsent} The model is not saved past the last that arrived.")

    def _produce(self, key: bytes | None, value: str) -> None:
        def produce() -> None:
            self._client.native.produce(self._topic, value, key, on_delivery=self._hear)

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
        producer = self._client.native
        queued, deadline = len(producer), time.monotonic() + self._client.timeout
        while (left := producer.flush(_WAIT_SECONDS)) and not self._failures:
            if left < queued:
                queued, deadline = left, time.monotonic() + self._client.timeout
            elif time.monotonic() > deadline:
                silence = self._client.silence()
                producer.purge()
                producer.poll(0)
                raise silence
        if self._failures:
            raise self._failure(self._failures[0])

    def _hear(self, error: KafkaError | None, _: object) -> None:
        if error is not None and not self._failures:
            self._failures.append(error)

    def _failure(self, cause: KafkaError) -> DataError:
        return self._client.failure(f"Cannot write to the topic {self._topic!r}", cause)
