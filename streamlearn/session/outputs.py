"""The files that a command writes as it goes: predictions, and rejected rows."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from streamlearn.store.atomic import sync_file

_TAIL_BYTES = 4096


class Output:
    """Writes each block's lines at once, so that a reader on a pipe need not wait.

    A file that still holds what it held at `mark` is cut back to there, and carried on.
    """

    def __init__(
        self, stack: contextlib.ExitStack, path: str, mark: Mapping[str, int] | None = None
    ):
        self.path = path
        self.is_continued = False
        if path != "-" and mark and os.path.isfile(path) and self._mark_at(mark["bytes"]) == mark:
            os.truncate(path, mark["bytes"])
            self.is_continued = True
        mode = "a" if self.is_continued else "w"
        self._file = sys.stdout
        if path != "-":
            self._file = open(path, mode, encoding="utf-8", errors="replace", newline="")  # noqa: SIM115
            stack.callback(self.close)
        elif isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")

    def write(self, text: str) -> None:
        with self._named():
            self._file.write(text)
            self._file.flush()

    def starts_with(self, text: str) -> bool:
        if not self.is_continued:
            return False
        with open(self.path, encoding="utf-8", errors="replace", newline="") as file:
            return file.read(len(text)) == text

    def drop_last_line(self) -> None:
        if self.is_continued:
            size = os.path.getsize(self.path)
            tail = self._tail(size)
            os.truncate(self.path, size - len(tail) + tail.rfind(b"\n", 0, -1) + 1)

    def mark(self) -> dict[str, int] | None:
        """Put what has been written on the disk, and say how to know it again."""
        if self.path == "-" or not os.path.isfile(self.path):
            return None
        with self._named():
            sync_file(self._file.fileno())
        return self.mark_now()

    def mark_now(self) -> dict[str, int]:
        return self._mark_at(os.path.getsize(self.path))

    def _mark_at(self, size: int) -> dict[str, int]:
        return {"bytes": size, "tail_crc32": zlib.crc32(self._tail(size))}

    def _tail(self, size: int) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(max(size - _TAIL_BYTES, 0))
            return file.read(min(size, _TAIL_BYTES))

    def close(self) -> None:
        # Every write was flushed, so a failure here has been reported already.
        with contextlib.suppress(OSError):
            self._file.close()

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # This is how Windows says that a pipe's reader has gone.
            if sys.platform == "win32" and self.path == "-" and error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            error.filename = None if self.path == "-" else self.path
            raise


class Rejects:
    """Keeps the skipped rows under their header. With no path, it does nothing."""

    def __init__(self, stack: contextlib.ExitStack, path: str | None, mark: Any = None):
        self._stack, self._path, self._mark = stack, path, mark
        self.output: Output | None = None
        self._header: str | None = None

    def write(self, header: str | None, lines: Sequence[str]) -> None:
        if self._path is None:
            return
        if self.output is None:
            self.output = Output(self._stack, self._path, self._mark)
            if header and self.output.starts_with(f"{header}\n"):
                self._header = header
        if header not in (None, self._header):
            self._header, lines = header, [str(header), *lines]
        self.output.write("".join(f"{line}\n" for line in lines))
