"""Makes clients that are silent, sits out the brokers' absence, and explains their failures."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from streamlearn import DataError

from .options import KafkaOptions
from .settings import ClientSettings

# Signals are heard only between calls to a client.
POLL_SECONDS = 0.05
# A connection that is made again this soon is not worth a word.
_BLIP_SECONDS = 1.0
# Logs could show credentials, and a transaction would hold the predictions back.
_IGNORED = frozenset({"debug", "log_level", "log.queue", "transactional.id"})
_DEFAULTS = {"client.id": "streamlearn", "reconnect.backoff.max.ms": 500}
_REFUSALS = {
    KafkaError._AUTHENTICATION: ("refused the login", "the security settings and the credentials"),
    KafkaError._SSL: ("gave no secure connection", "the security settings and the certificates"),
}
# A broker that goes away in the middle of a handshake gives those codes too.
_CUT_OFF = re.compile(r"(?i)transport failure|disconnected|timed out|reset by peer|unexpected eof")
_THREAD_STATE = re.compile(r" \(after \d+ms in state .*")

_log = logging.getLogger("streamlearn")
# Outside logging's tree, so that no handler of the user's hears it.
_NO_LOG = logging.Logger("librdkafka")
_NO_LOG.disabled = True


class Brokers:
    """The settings and the outage state that a run's clients share.

    Until the run `has_begun`, silence means a wrong address.
    """

    def __init__(self, options: KafkaOptions):
        self.settings = ClientSettings(options.settings, options.brokers)
        self.timeout, self._outage = options.timeout, max(options.outage, options.timeout)
        self.has_begun = self._is_waiting = False
        self._trouble: KafkaError | None = None
        self._refusal: KafkaError | None = None

    def client(
        self,
        kind: Callable[[dict[str, Any]], Any],
        defaults: Mapping[str, Any],
        fixed: Mapping[str, Any],
    ) -> Any:
        """Make a client. The user's file may override `defaults`, but not what is `fixed`."""
        settings = self.settings
        given = {name: value for name, value in settings.values.items() if name not in _IGNORED}
        own = {"bootstrap.servers": settings.brokers, "logger": _NO_LOG, "log_level": 0}
        try:
            return kind({**_DEFAULTS, **defaults, **given, **fixed, **own, "error_cb": self.hear})
        except KafkaException as error:
            raise settings.refusal(error.args[0].str()) from None
        except (TypeError, ValueError) as error:
            raise settings.refusal(str(error)) from None

    def hear(self, error: KafkaError) -> None:
        """Keep the likeliest cause of a silence. librdkafka reconnects and retries by itself."""
        effects = KafkaError._ALL_BROKERS_DOWN, KafkaError._TIMED_OUT
        if self._trouble is None or error.code() not in effects:
            self._trouble = error
        if error.code() in _REFUSALS and not _CUT_OFF.search(error.str()):
            self._refusal = self._refusal or error

    def bear_silence(self, since: float, how_to_stop: str = "Ctrl-C stops") -> None:
        """Raise if nothing has come for too long. Before that, say once that the run waits.

        A wrong password or certificate raises at once, since more tries could lock the account.
        """
        if self._refusal:
            deed, remedy = _REFUSALS[self._refusal.code()]
            failure = self.failure(f"Kafka at {self.settings.brokers} {deed}", self._refusal)
            raise DataError(f"{failure} Check {remedy}.")
        seconds, cause = time.monotonic() - since, self._trouble
        what = f"No answer from Kafka at {self.settings.brokers}"
        if seconds > (limit := self._outage if self.has_begun else self.timeout):
            raise DataError(f"{self.failure(f'{what} in {limit:g} s', cause)} {self._advice()}")
        is_worth_saying = seconds > (_BLIP_SECONDS if cause else self.timeout)
        if self.has_begun and is_worth_saying and not self._is_waiting:
            self._is_waiting = True
            _log.info(f"{self.failure(what, cause)} Waiting up to {limit:g} s. {how_to_stop}.")

    def note_answer(self) -> None:
        if self._is_waiting:
            _log.info("Kafka answers again.")
        self._is_waiting, self._trouble, self._refusal = False, None, None

    def failure(self, what: str, cause: KafkaError | None) -> DataError:
        if cause is None:
            return DataError(f"{what}.")
        reason = _THREAD_STATE.sub("", self.settings.without_secrets(cause.str()))
        return DataError(f"{what} ({reason}).")

    def _advice(self) -> str:
        if self.has_begun:
            return "Raise outage= to wait longer."
        return "Check the address and the security settings, or raise timeout=."
