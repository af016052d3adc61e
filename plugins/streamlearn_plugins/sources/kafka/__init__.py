"""Kafka.

A `reader` fetches messages, `decoding` makes rows of them, `place` knows the offsets after any row,
and `predictions` writes the answers back.
"""

from __future__ import annotations

import importlib.util
from typing import Literal

from streamlearn import Request, Source, Stream, StreamlearnError

from .options import KafkaOptions

__all__ = ["kafka"]


def kafka(
    topic: str,
    brokers: str | None = None,
    settings: str | None = None,
    predictions: str | None = None,
    start: Literal["earliest", "latest"] = "earliest",
    until: Literal["stopped", "end"] = "stopped",
    timeout: float = 5.0,
    reset: bool = False,
    outage: float = 600.0,
) -> Source:
    """A Kafka topic of JSON objects, such as kafka:sales,brokers=HOST:PORT.

    Parameters
    ----------
    topic
        The topic to learn from.
    brokers
        `HOST:PORT`, or several with spaces between. By default, `bootstrap.servers` in `settings`.
    settings
        A file of librdkafka's `name=value` settings. Credentials go here, and nowhere else.
    predictions
        A topic to which each message's prediction is written.
    start
        Where to begin if the model has no offsets for this topic.
    until
        `end` stops at the messages that were there at the start; `stopped` waits for more.
    timeout
        How many seconds the brokers may take to answer one request.
    reset
        Whether to begin at `start` if the model's offsets belong to another topic of this name.
    outage
        How many seconds to wait for brokers that go away during the run.
    """

    def open_topic(request: Request) -> Stream:
        # Checked only now: a factory's errors quote the spec, which might hold a password.
        options = KafkaOptions(
            topic, brokers, settings, predictions, start, until, timeout, reset, outage
        )
        if importlib.util.find_spec("confluent_kafka") is None:
            raise StreamlearnError(
                "The kafka source needs one more library: pip install confluent-kafka. In a clone "
                "of streamlearn, pip install '.[kafka]' does the same."
            )
        from .stream import TopicStream

        return TopicStream(options, request).open()

    return Source(open=open_topic)
