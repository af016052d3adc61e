"""What a request must show in its headers before any of its body is read."""

from __future__ import annotations

import functools
import hmac
import re
from collections.abc import Mapping

from streamlearn.serving.options import is_loopback

_JSON = b"application/json"
_HOST = re.compile(rb"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::[0-9]*)?")


class RefusedError(Exception):
    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None):
        super().__init__(reason)
        self.status, self.headers = status, headers


class Guards:
    """Checks a request's token, host, media type and size.

    These also keep web pages out of a loopback server. A page cannot send JSON's media type to
    another site without CORS permission, which is never given. It can point its own name at this
    machine, but then that name is in `Host`, and it has no token.
    """

    def __init__(self, token: bytes | None, max_body: int):
        self._token, self._max_body = token, max_body

    def check_sender(self, headers: Mapping[bytes, bytes], is_private: bool) -> None:
        if self._token is None:
            if not _names_this_machine(headers.get(b"host", b"")):
                raise RefusedError(
                    403, "Host must be localhost or a loopback address, as the server has no token."
                )
        elif is_private:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if not (
                hmac.compare_digest(token.strip(), self._token) and scheme.lower() == b"bearer"
            ):
                reason = "Send the server's token in the header Authorization: Bearer TOKEN."
                raise RefusedError(401, reason, {"WWW-Authenticate": "Bearer"})

    def check_body(self, headers: Mapping[bytes, bytes]) -> None:
        given = headers.get(b"content-type", b"")
        if given != _JSON and given.partition(b";")[0].strip().lower() != _JSON:
            raise RefusedError(415, "Send the header Content-Type: application/json.")
        self.check_size(int(headers.get(b"content-length", 0)))

    def check_size(self, size: int) -> None:
        if size > self._max_body:
            raise RefusedError(
                413,
                f"The body has more than {self._max_body:,} bytes. Send fewer rows at once, or "
                "raise the server's --max-body.",
            )


@functools.lru_cache(16)
def _names_this_machine(host: bytes) -> bool:
    parts = _HOST.fullmatch(host)
    return parts is not None and is_loopback((parts[1] or parts[2]).decode())
