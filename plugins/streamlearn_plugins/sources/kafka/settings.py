"""The client's settings file, and keeping what it holds out of messages."""

from __future__ import annotations

import json
import re
from pathlib import Path

from streamlearn import DataError, UsageError

_MOST_BYTES = 1 << 20
_BROKERS = ("bootstrap.servers", "metadata.broker.list")
_SETTING = re.compile(r"([a-z][a-z0-9._]*)\s*=\s*(.*)")
_SECRET_NAME = re.compile(r"password|passphrase|secret|username|principal|key|pem|oauthbearer|jaas")
_ADDRESS = re.compile(r"(\w+://)?(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d{1,5})?")
_HIDDEN = "[hidden]"


class ClientSettings:
    """The brokers' addresses, and the other `values` in the file at `path`."""

    def __init__(self, path: str | None, brokers: str | None):
        self._path = path
        self._lines: dict[str, int] = {}
        self.values: dict[str, str] = {}
        if path is not None:
            self._read(path)
        in_file = [self.values.pop(name) for name in _BROKERS if name in self.values]
        addresses = re.findall(r"[^\s,;]+", brokers or " ".join(in_file))
        if not addresses:
            raise UsageError(
                "kafka needs the brokers' address: add brokers=HOST:PORT, or settings=FILE with "
                "bootstrap.servers in it."
            )
        if not all(map(_ADDRESS.fullmatch, addresses)):
            raise UsageError(
                "A broker's address is HOST:PORT and nothing more. Put sasl.username and "
                "sasl.password in a file, and name it with settings=FILE."
            )
        self.brokers = ",".join(addresses)

    def without_secrets(self, text: str) -> str:
        """Hide any credential that a text from the client quotes."""
        secrets = [value for name, value in self.values.items() if _SECRET_NAME.search(name)]
        # sasl.oauthbearer.config holds several, as name=value.
        parts = [part for value in secrets for part in re.findall(r"=\"?([^\s\"=]{4,})", value)]
        return _without(text, [re.escape(secret) for secret in (*secrets, *parts)])

    def refusal(self, complaint: str) -> UsageError:
        """Turn the client's complaint into an error that shows no value from the file."""
        if unknown := re.search(r'No such configuration property: "(.*)"', complaint):
            return UsageError(
                f"{self._place(unknown[1])}: librdkafka has no setting of this name. Some of the "
                "Java client's differ: see librdkafka's CONFIGURATION.md."
            )
        if "JAAS" in complaint:
            return UsageError(
                f"{self._place('sasl.jaas.config')}: sasl.jaas.config is for the Java client. "
                "Use sasl.username and sasl.password."
            )
        words = [
            rf"(?<![\w.]){re.escape(value)}(?![\w.])" for value in self.values.values() if value
        ]
        complaint = _without(self.without_secrets(complaint), words)
        return UsageError(f"{self._path or 'kafka'}: {complaint.rstrip('.')}.")

    def _place(self, name: str) -> str:
        return f"{self._path}, line {self._lines[name]}" if name in self._lines else f"{self._path}"

    def _read(self, path: str) -> None:
        try:
            with Path(path).expanduser().open("rb") as file:
                content = file.read(_MOST_BYTES + 1)
        except OSError as error:
            raise DataError(f"Cannot read the Kafka settings {path}: {error.strerror}.") from None
        if len(content) > _MOST_BYTES:
            raise UsageError(f"{path} is over 1 MB, so it is not a file of Kafka settings.")
        try:
            text = content.decode(json.detect_encoding(content))
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not text in UTF-8. Save it again as that.") from None
        for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
            if not line or line[0] in "#!":
                continue
            if "\0" in line or not (setting := _SETTING.fullmatch(line)):
                raise UsageError(f"{path}, line {number}: each setting is one line, name=value.")
            self.values[setting[1]], self._lines[setting[1]] = setting[2], number


def _without(text: str, patterns: list[str]) -> str:
    longest_first = sorted(filter(None, patterns), key=len, reverse=True)
    return re.sub("|".join(longest_first), _HIDDEN, text) if longest_first else text
