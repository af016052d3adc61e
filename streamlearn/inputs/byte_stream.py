"""Bytes from a file or a pipe, decompressed, a bounded chunk at a time."""

from __future__ import annotations

import bz2
import gzip
import io
import itertools
import lzma
import os
import queue
import re
import stat
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, cast

from streamlearn.errors import DataError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 4 << 20

_HEAD_BYTES = 1 << 16
# A file that changed within so many seconds may still be being written.
_QUIET_SECONDS = 10

# Seconds to wait on a pipe that has already sent something: (in silence, in all). The first chunk
# decides how the rest is read, so it is given longer to grow as large as a file's would be.
_FIRST_WAIT = (0.25, 1.0)
_LATER_WAIT = (0.005, 0.02)
# Some libraries make an endless wait deaf to Ctrl-C.
_IDLE_WAIT = 0.2
_PIECE_BYTES = 1 << 16
_PIECES_AHEAD = 32

_Readable = io.RawIOBase | io.BufferedIOBase

_MAGIC_BYTES = 10
_DECOMPRESSORS: dict[bytes, Callable[[Any], io.BufferedIOBase]] = {
    rb"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
    # Parallel compressors start with a frame that holds no data.
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.ZstdFile,
}


# For each pipe that was looked into, all its chunks from the top.
_rewound: dict[object, Iterator[bytes]] = {}
_is_looking_ahead: ContextVar[bool] = ContextVar("is_looking_ahead", default=False)


@contextmanager
def looking_ahead() -> Iterator[None]:
    """Keep what is read from a pipe meanwhile, so that it is read again when next opened."""
    token = _is_looking_ahead.set(True)
    try:
        yield
    finally:
        _is_looking_ahead.reset(token)


class ByteStream:
    """The content of `path`, or of standard input for `-`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._bytes_read = 0
        self._ahead: list[bytes] = []
        self._rest: Iterator[bytes] = self._read()
        self.origin = "standard input" if path == "-" else path
        with self._explained():
            status = None if path == "-" else os.stat(path)
        if status and stat.S_ISDIR(status.st_mode):
            raise DataError(f"{path} is a directory, where one file is needed.")
        self.size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
        pipe = sys.stdin if path == "-" else (path, status and status.st_ino)
        self._rest = _rewound.pop(pipe, self._rest)
        if self.size is None and _is_looking_ahead.get():
            self._rest, _rewound[pipe] = _twice(self._rest)

    def share_read(self) -> float:
        return min(self._bytes_read / (self.size or 1), 1.0)

    def has_just_changed(self) -> bool:
        """Say whether this is a file, perhaps on standard input, that was written to just now."""
        try:
            status = os.stat(sys.stdin.fileno() if self.path == "-" else self.path)
        except (OSError, ValueError, AttributeError):
            return False
        return stat.S_ISREG(status.st_mode) and abs(time.time() - status.st_mtime) < _QUIET_SECONDS

    def head(self) -> bytes:
        """Give the start of the content, to at least the end of its first line with text."""
        head = b"".join(self._ahead)
        while len(head) < _HEAD_BYTES and not re.search(rb"[\r\n]", head.lstrip()):
            if not (chunk := next(self._rest, b"")):
                break
            self._ahead.append(chunk)
            head += chunk
        return head[:_HEAD_BYTES]

    def is_blank(self) -> bool:
        head = self.head()
        return len(head) < _HEAD_BYTES and not head.strip()

    def chunks(self) -> Iterator[bytes]:
        """Give full chunks, or what has arrived when a pipe falls silent."""
        if self._ahead:
            ahead, self._ahead = b"".join(self._ahead), []
            yield ahead
        yield from self._rest

    def _read(self) -> Iterator[bytes]:
        with self._explained():
            if self.size is None:
                yield from _as_they_arrive(self._pieces())
            else:
                with open(self.path, "rb") as file, _decompressed(file) as content:
                    while chunk := content.read(CHUNK_BYTES):
                        self._bytes_read = file.tell()
                        yield chunk
                self._bytes_read = self.size

    def _pieces(self) -> Iterator[bytes]:
        with ExitStack() as stack:
            if self.path != "-":
                pipe: _Readable = stack.enter_context(open(self.path, "rb", buffering=0))
            elif sys.stdin is None:
                return
            else:
                # Unbuffered: a thread left waiting on the buffer's lock would abort Python's exit.
                pipe = cast(_Readable, getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
            content = stack.enter_context(_decompressed(pipe))
            while piece := content.read1(_PIECE_BYTES):
                yield piece

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except EOFError:
            raise DataError(
                f"{self.origin} is truncated: its compressed data stops before the end."
            ) from None
        except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            cause = getattr(error, "strerror", None) or f"its compressed data is damaged ({error})"
            raise DataError(f"Cannot read {self.origin}: {cause}.") from None


def _twice(chunks: Iterator[bytes]) -> list[Iterator[bytes]]:
    """Copy an iterator. Both copies raise its error, which one would else take for the end."""

    def caught() -> Iterator[bytes | DataError]:
        try:
            yield from chunks
        except DataError as error:
            yield error

    def raised(item: bytes | DataError) -> bytes:
        if isinstance(item, DataError):
            raise item
        return item

    return [map(raised, copy) for copy in itertools.tee(caught())]


class _Replayed(io.RawIOBase):
    """`head` and then the rest of `file`, since a pipe cannot be rewound."""

    def __init__(self, head: bytes, file: _Readable) -> None:
        self._head = io.BytesIO(head)
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        return self._head.readinto(buffer) or self._file.readinto(buffer)


def _decompressed(file: _Readable) -> io.BufferedIOBase:
    head = b""
    # No magic number holds a line end, so a short first line need not wait for more.
    while len(head) < _MAGIC_BYTES and b"\n" not in head and (more := file.read(1)):
        head += more
    whole = _Replayed(head, file)
    for magic, decompressor in _DECOMPRESSORS.items():
        if re.match(magic, head):
            return decompressor(whole)
    return io.BufferedReader(whole)


def _as_they_arrive(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Join `pieces` into chunks. A thread reads them, as that can time out on every platform."""
    arrived: queue.Queue[bytes | Exception] = queue.Queue(_PIECES_AHEAD)
    abandoned = threading.Event()

    def read_ahead() -> None:
        try:
            for piece in pieces:
                arrived.put(piece)
                if abandoned.is_set():
                    return
            arrived.put(b"")
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read_ahead, name="streamlearn-pipe", daemon=True).start()
    chunk = bytearray()
    silence, patience = _FIRST_WAIT
    deadline = 0.0
    try:
        while True:
            wait = max(min(silence, deadline - time.monotonic()), 0) if chunk else _IDLE_WAIT
            try:
                piece = arrived.get(timeout=wait)
            except queue.Empty:
                piece = None
            if isinstance(piece, Exception):
                raise piece
            if not chunk:
                deadline = time.monotonic() + patience
            chunk += piece or b""
            if chunk and (not piece or len(chunk) >= CHUNK_BYTES):
                # Cut where a file would be cut, so that both are read alike.
                yield bytes(chunk[:CHUNK_BYTES])
                del chunk[:CHUNK_BYTES]
                silence, patience = _LATER_WAIT
                deadline = time.monotonic() + patience
            if piece == b"":
                return
    finally:
        abandoned.set()
        while not arrived.empty():
            arrived.get()
