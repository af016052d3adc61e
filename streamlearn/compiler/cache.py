"""Compiled code on disk. A cache that is damaged or cannot be written only costs time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

_DIGEST_SIZE = hashlib.sha256().digest_size
_in_memory: dict[str, bytes] = {}


def read(key: str) -> bytes | None:
    """Give the content stored under `key`, or None if it is absent or damaged."""
    if key in _in_memory:
        return _in_memory[key]
    try:
        stored = (_folder() / key).read_bytes()
    except OSError:
        return None
    content = stored[_DIGEST_SIZE:]
    if stored[:_DIGEST_SIZE] != _checksum(key, content):
        return None
    return _in_memory.setdefault(key, content)


def write(key: str, content: bytes, to_disk: bool = True) -> None:
    """Store `content`. Another process sees either all of it or none."""
    _in_memory[key] = content
    if not to_disk:
        return
    with contextlib.suppress(OSError):
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_folder()) as staging:
            partial = Path(staging, key)
            partial.write_bytes(_checksum(key, content) + content)
            partial.replace(_folder() / key)


def _folder() -> Path:
    return Path(
        os.environ.get("STREAMLEARN_CACHE_DIR") or platformdirs.user_cache_dir("streamlearn")
    )


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
