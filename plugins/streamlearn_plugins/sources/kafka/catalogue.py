"""Asks the brokers about topics."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from streamlearn import UsageError

from .brokers import POLL_SECONDS, Brokers

_T = TypeVar("_T")

# For each partition, the offset of the oldest message and the one after the newest.
Ranges = dict[int, tuple[int, int]]


class Topic(NamedTuple):
    partitions: list[int]
    cluster: str
    id: str  # empty if the brokers give none


class Catalogue:
    """Looks up topics and their offsets, with an admin client."""

    def __init__(self, brokers: Brokers):
        self._brokers = brokers
        self._admin = brokers.client(AdminClient, {}, {"allow.auto.create.topics": False})

    def close(self) -> None:
        # An admin client ends with its last reference.
        self._admin = None

    def topic(self, name: str) -> Topic:
        def ask(admin: Any, seconds: float) -> Topic:
            cluster, topic_id = admin.list_topics(name, timeout=seconds), ""
            if (found := cluster.topics[name]).error is not None:
                raise KafkaException(found.error)
            # The client sends this request only to a controller, which some clusters do not name.
            if cluster.controller_id in cluster.brokers:
                answers = admin.describe_topics(TopicCollection([name]), request_timeout=seconds)
                given = answers[name].result().topic_id
                topic_id = str(given) if given and given.get_least_significant_bits() else ""
            return Topic(sorted(found.partitions), cluster.cluster_id or "", topic_id)

        return self._ask(ask, name)

    def ranges(self, name: str, partitions: Iterable[int]) -> Ranges:
        places = [TopicPartition(name, partition) for partition in partitions]
        # The end must be one that the consumer can reach, whatever transactions are open.
        level = self._brokers.settings.values.get("isolation.level", "read_committed")
        isolation = IsolationLevel[level.upper()]

        def ask(which: Any, admin: Any, seconds: float) -> dict[int, int]:
            answers = admin.list_offsets(
                dict.fromkeys(places, which()), isolation_level=isolation, request_timeout=seconds
            )
            return {place.partition: answer.result().offset for place, answer in answers.items()}

        first = self._ask(functools.partial(ask, OffsetSpec.earliest), name)
        end = self._ask(functools.partial(ask, OffsetSpec.latest), name)
        return {place.partition: (first[place.partition], end[place.partition]) for place in places}

    def _ask(self, ask: Callable[[Any, float], _T], topic: str) -> _T:
        """Call `ask(admin, seconds)` until it succeeds. Each attempt has the whole timeout."""
        since = time.monotonic()
        while True:
            answer = _in_background(ask, self._admin, self._brokers.timeout)
            while wait([answer], POLL_SECONDS).not_done:
                self._bear_silence(since)
            if not isinstance(error := answer.exception(), KafkaException):
                self._brokers.note_answer()
                return answer.result()
            self._judge(error.args[0], topic)
            self._bear_silence(since)
            time.sleep(POLL_SECONDS)

    def _bear_silence(self, since: float) -> None:
        # Polling delivers the callbacks that say why.
        self._admin.poll(0)
        self._brokers.bear_silence(since)

    def _judge(self, error: KafkaError, topic: str) -> None:
        brokers = self._brokers
        if error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise brokers.failure(f"The topic {topic!r} may not be used", error) from None
        # Later on, a broker that is starting may not know the topic yet.
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and not brokers.has_begun:
            try:
                names = self._admin.list_topics(timeout=brokers.timeout).topics
            except KafkaException:
                names = {}
            # A topic that the broker is making on first use shows up here first.
            if topic not in names:
                known = sorted(name for name in names if name[:2] != "__")
                raise UsageError.unknown("topic", topic, known) from None
        # The callback has said why the transport failed, which a request's own error does not.
        if error.code() != KafkaError._TRANSPORT:
            brokers.hear(error)


def _in_background(function: Callable[..., _T], *arguments: Any) -> Future[_T]:
    """Call a function on a daemon thread, which blocks neither signals nor the exit."""
    future: Future[_T] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            # The traceback would keep the client alive.
            future.set_exception(error.with_traceback(None))

    threading.Thread(target=call, daemon=True).start()
    return future
