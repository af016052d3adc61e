"""A consumer or a producer that is silent, and whose failures are explained."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from streamlearn import DataError, UsageError

from .settings import ClientSettings

_T = TypeVar("_T")

# Signals are heard only between calls to the client.
_LONGEST_CALL_SECONDS = 1.0
_PAUSE_SECONDS = 0.05
# Logs could show credentials, and a transaction would hold the predictions back.
_IGNORED = frozenset({"debug", "log_level", "log.queue", "transactional.id"})
_THREAD_STATE = re.compile(r" \(after \d+ms in state .*")

# Outside logging's tree, so that no handler of the user's hears it.
_NO_LOG = logging.Logger("librdkafka")
_NO_LOG.disabled = True


class Client:
    """One of confluent-kafka's clients, as `native`.

    Parameters
    ----------
    defaults, fixed
        Settings that the user's file may override, and those that the guarantees rest on.
    """

    def __init__(
        self,
        kind: Callable[[dict[str, Any]], Any],
        settings: ClientSettings,
        timeout: float,
        defaults: Mapping[str, Any],
        fixed: Mapping[str, Any],
    ):
        self._settings, self.timeout = settings, timeout
        self._troubles: list[KafkaError] = []
        given = {name: value for name, value in settings.values.items() if name not in _IGNORED}
        own = {"bootstrap.servers": settings.brokers, "logger": _NO_LOG, "log_level": 0}
        # The callback must not hold this object, or the client would never be freed.
        hear = {"error_cb": _keeping_the_last(self._troubles)}
        try:
            self.native = kind(
                {"client.id": "streamlearn", **defaults, **given, **fixed, **own, **hear}
            )
        except KafkaException as error:
            raise settings.refusal(error.args[0].str()) from None
        except (TypeError, ValueError) as error:
            raise settings.refusal(str(error)) from None

    def partitions(self, topic: str) -> tuple[list[int], str]:
        """The partitions of `topic`, and the cluster's identity."""

        def ask(seconds: float) -> tuple[list[int], str]:
            cluster = self.native.list_topics(topic, timeout=seconds)
            found = cluster.topics[topic]
            if found.error is None:
                return sorted(found.partitions), cluster.cluster_id or ""
            if found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                names = self.native.list_topics(timeout=seconds).topics
                # A topic that the broker is making on first use shows up here first.
                if topic not in names:
                    raise UsageError.unknown(
                        "topic", topic, sorted(n for n in names if n[:2] != "__")
                    )
            if found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise self.failure(f"The topic {topic!r} may not be used", found.error)
            raise KafkaException(found.error)

        return self.patiently(ask)

    def patiently(self, ask: Callable[[float], _T]) -> _T:
        """Call `ask(seconds)` until it succeeds, or the timeout has passed."""
        deadline = time.monotonic() + self.timeout
        while True:
            left = deadline - time.monotonic()
            try:
                return ask(min(max(left, _PAUSE_SECONDS), _LONGEST_CALL_SECONDS))
            except KafkaException as error:
                if time.monotonic() >= deadline:
                    raise self.silence(error.args[0]) from None
            time.sleep(_PAUSE_SECONDS)

    def silence(self, error: KafkaError | None = None) -> DataError:
        """The error for brokers that do not answer. The client is of no use after this."""
        # Polling delivers the callbacks that say why.
        self.native.poll(0)
        cause = self._troubles[-1] if self._troubles else error
        is_refusal = cause is not None and cause.code() in (
            KafkaError._AUTHENTICATION,
            KafkaError._SSL,
        )
        advice = (
            "Check the security settings and the credentials."
            if is_refusal
            else "Check the address and the security settings, or raise timeout=."
        )
        what = f"No answer from Kafka at {self._settings.brokers} in {self.timeout:g} s"
        return DataError(f"{self.failure(what, cause)} {advice}")

    def failure(self, what: str, cause: KafkaError | None) -> DataError:
        if cause is None:
            return DataError(f"{what}.")
        reason = _THREAD_STATE.sub("", self._settings.without_secrets(cause.str()))
        return DataError(f"{what} ({reason}).")


def _keeping_the_last(troubles: list[KafkaError]) -> Callable[[KafkaError], None]:
    def hear(error: KafkaError) -> None:
        # That all brokers are down is the effect, and not the cause.
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            troubles[:] = [error]

    return hear
