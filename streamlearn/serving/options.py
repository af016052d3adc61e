"""The options of `serve`."""

from __future__ import annotations

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path

from streamlearn.errors import UsageError
from streamlearn.session.reading import Reading

TOKEN_VARIABLE = "STREAMLEARN_TOKEN"
_ROLES = ("target", "time", "id", "wait", "otherwise")


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    model: str
    host: str
    port: int
    max_body: int
    token_file: str | None = None
    learn: bool = False
    target: str | None = None
    checkpoint_every: int | None = None
    snapshots: int | None = None
    time: str | None = None
    id: str | None = None
    wait: str | None = None
    otherwise: str | None = None

    @property
    def reading(self) -> Reading:
        """The options that say how a request's rows are read."""
        return Reading(**{name: getattr(self, name) for name in _ROLES})

    def check(self) -> None:
        for name in (*_ROLES, "checkpoint_every", "snapshots"):
            if not self.learn and getattr(self, name) is not None:
                raise UsageError(f"--{name.replace('_', '-')} needs --learn.")

    def token(self) -> bytes | None:
        """Read the token that every request must bring. Only a loopback address may go without."""
        if self.token_file:
            token, place = Path(self.token_file).read_bytes().strip(), self.token_file
        else:
            token, place = os.fsencode(os.environ.get(TOKEN_VARIABLE, "")).strip(), TOKEN_VARIABLE
        if not token and not self.token_file:
            if is_loopback(self.host):
                return None
            raise UsageError(
                f"Other machines could reach --host {self.host!r}, so it needs a token. Put one in "
                f"{TOKEN_VARIABLE}, or name a file that holds one with --token-file."
            )
        if not (token and all(0x20 < byte < 0x7F for byte in token)):
            raise UsageError(f"{place} must hold a token: one word of printable ASCII.")
        return token


def is_loopback(host: str) -> bool:
    """Say whether a host is this machine. Of names, only `localhost` cannot point elsewhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
