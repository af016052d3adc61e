"""The arguments of the source, checked."""

from __future__ import annotations

import re
from dataclasses import dataclass

from streamlearn import UsageError

_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
_LONGEST_TIMEOUT = 86_400


@dataclass(frozen=True)
class KafkaOptions:
    topic: str
    brokers: str | None
    settings: str | None
    predictions: str | None
    start: str
    until: str
    timeout: float
    reset: bool
    outage: float

    def __post_init__(self) -> None:
        for role, name in ("topic", self.topic), ("predictions", self.predictions):
            if name is not None and not _TOPIC.fullmatch(name):
                raise UsageError(
                    f"kafka's {role} must be a topic's name: letters, digits, '.', '_' and '-'. "
                    "An address goes in brokers=, with spaces between several."
                )
        if self.predictions == self.topic:
            raise UsageError("The predictions need a topic other than the one that is learnt.")
        if not self.outage >= 0:
            raise UsageError("kafka's outage is in seconds, and cannot be negative.")
        if not 0 < self.timeout <= _LONGEST_TIMEOUT:
            raise UsageError(
                f"kafka's timeout is in seconds, above 0 and up to {_LONGEST_TIMEOUT}."
            )
