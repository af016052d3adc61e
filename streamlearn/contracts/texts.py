"""Many texts, kept as bytes."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn import spans
from streamlearn.array_types import Integers
from streamlearn.errors import PluginError
from streamlearn.spans import arrow

# Python's text may hold half of a surrogate pair.
UNPAIRED = "surrogatepass"


class Texts(Sequence[str]):
    """A sequence of texts that are kept as UTF-8, so that a reader need make no Python strings.

    Parameters
    ----------
    data
        Bytes, or an array of them.
    starts, ends
        Text `i` is `data[starts[i]:ends[i]]`. The spans may overlap, and leave holes.

    Examples
    --------
    >>> words = Texts(b"to be or", [0, 3, 6, 0], [2, 5, 8, 2])
    >>> words.tolist()
    ['to', 'be', 'or', 'to']
    """

    data: NDArray[np.uint8]
    starts: Integers
    ends: Integers

    def __init__(self, data: Any, starts: Any, ends: Any):
        self.data = np.frombuffer(data, np.uint8)
        self.starts, self.ends = (np.ascontiguousarray(part, np.int64) for part in (starts, ends))
        # Compiled code trusts these numbers with its memory.
        last = self.ends.max(initial=0)
        if self.starts.shape != self.ends.shape or (self.starts > self.ends).any():
            raise PluginError("Each of some texts needs a start, and an end that is not before it.")
        if self.starts.min(initial=0) < 0 or last > len(self.data):
            raise PluginError("Some texts lie outside their data.")
        if last + spans.PADDING > len(self.data):
            self.data = np.concatenate([self.data, np.zeros(spans.PADDING, np.uint8)])

    @classmethod
    def of(cls, texts: Iterable[str]) -> Texts:
        """Encode some Python strings. `Texts` are returned as they are."""
        if isinstance(texts, Texts):
            return texts
        listed: list[Any] = list(texts)
        if not (joined := "".join(listed)).isascii():
            listed = [text.encode(errors=UNPAIRED) for text in listed]
        data = joined.encode(errors=UNPAIRED) + bytes(spans.PADDING)
        sizes = np.fromiter(map(len, listed), np.int64, len(listed))
        return cls._end_to_end(np.frombuffer(data, np.uint8), sizes)

    @classmethod
    def from_arrow(cls, column: Any) -> Texts:
        """Copy a column of text from polars, pyarrow or the like. A null becomes empty text."""
        return cls.concat([cls._trusted(*chunk) for chunk in arrow.chunks_of(column)])

    @classmethod
    def concat(cls, parts: Sequence[Texts]) -> Texts:
        """Join some texts, one part after another."""
        if len(parts) < 2:
            return parts[0] if parts else cls.of(())
        firsts = np.cumsum([0, *(len(part.data) for part in parts[:-1])])
        shifts = np.repeat(firsts, list(map(len, parts)))
        return cls._trusted(
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.starts for part in parts]) + shifts,
            np.concatenate([part.ends for part in parts]) + shifts,
        )

    @classmethod
    def join(cls, parts: Sequence[Texts | str], separator: str = "") -> Texts:
        """Join the texts at each position of some parts. A plain string is at every position.

        >>> Texts.join(["town", Texts.of(["Ely", "Rye"])], "=").tolist()
        ['town=Ely', 'town=Rye']
        """
        count = max(len(part) for part in parts if isinstance(part, Texts))
        if separator:
            parts = [piece for part in parts for piece in (separator, part)][1:]
        starts, ends = np.empty((2, count, len(parts)), np.int64)
        data: list[NDArray[np.uint8]] = []
        for at, part in enumerate(parts):
            own, shift = cls.of([part]) if isinstance(part, str) else part, sum(map(len, data))
            starts[:, at], ends[:, at] = own.starts + shift, own.ends + shift
            data.append(own.data)
        pieces = cls._trusted(np.concatenate(data), starts.ravel(), ends.ravel())[:]
        firsts, lasts = pieces.starts[:: len(parts)], pieces.ends[len(parts) - 1 :: len(parts)]
        return cls._trusted(pieces.data, firsts.copy(), lasts.copy())

    def take(self, positions: Any) -> Texts:
        """Copy the texts at some positions. They share no memory with the rest."""
        starts = np.ascontiguousarray(self.starts[positions])
        ends = np.ascontiguousarray(self.ends[positions])
        sizes = ends - starts
        data = np.zeros(sizes.sum() + spans.PADDING, np.uint8)
        spans.run("copy_spans", len(sizes), self.data, starts, ends, data)
        return self._end_to_end(data, sizes)

    def distinct(self) -> tuple[Integers, Texts]:
        """Give each text's position among the distinct ones, and those in order of first sight."""
        mask = (1 << (len(self) * 3 // 2).bit_length()) - 1
        table = np.zeros(2 * mask + 2, np.int64)
        codes, firsts = np.empty((2, len(self)), np.int64)
        count = self._run("number_distinct", mask, table, codes, firsts)
        return codes, self.take(firsts[:count])

    def tolist(self) -> list[str]:
        """Make a Python string of each text."""
        data, bounds = self.data.tobytes(), map(slice, self.starts.tolist(), self.ends.tolist())
        if data.isascii():
            return list(map(data.decode().__getitem__, bounds))
        return [data[span].decode(errors=UNPAIRED) for span in bounds]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return self.take(at)
        return self.data[self.starts[at] : self.ends[at]].tobytes().decode(errors=UNPAIRED)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Texts | list | tuple) and self.tolist() == list(other)

    def __repr__(self) -> str:
        return f"Texts.of({self.tolist()!r})"

    def _start_with(self, prefix: str) -> NDArray[np.bool_]:
        """Say for each text whether it starts with `prefix`."""
        spelt, found = prefix.encode(errors=UNPAIRED), np.zeros(len(self), bool)
        alike = np.flatnonzero(self.ends - self.starts >= len(spelt))
        for at, byte in enumerate(spelt):
            alike = alike[self.data[self.starts[alike] + at] == byte]
        found[alike] = True
        return found

    def _checksums(self) -> Integers:
        """Give each text's CRC-32."""
        sums = np.empty(len(self), np.int64)
        self._run("checksums", _checksum_tables(), sums)
        return sums

    def _hashes(self) -> Integers:
        """Give each text's 64-bit hash."""
        hashes = np.empty(len(self), np.int64)
        self._run("hash_spans", hashes)
        return hashes

    def _run(self, loop: str, *arguments: Any) -> int:
        return spans.run(loop, len(self), self.data, self.starts, self.ends, *arguments)

    @classmethod
    def _end_to_end(cls, data: NDArray[np.uint8], sizes: Integers) -> Texts:
        bounds = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=bounds[1:])
        return cls._trusted(data, bounds[:-1], bounds[1:])

    @classmethod
    def _trusted(cls, data: NDArray[np.uint8], starts: Integers, ends: Integers) -> Texts:
        """Make texts from spans that are known to be valid, without checking them."""
        texts = object.__new__(cls)
        texts.data, texts.starts, texts.ends = data, starts, ends
        return texts


@functools.cache
def _checksum_tables() -> Integers:
    effects = [
        zlib.crc32(bytes([byte]) + bytes(later)) ^ zlib.crc32(bytes(later + 1))
        for later in range(8)
        for byte in range(256)
    ]
    return np.array(effects, np.int64)
