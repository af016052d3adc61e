"""The bytes of a model file. `docs/model-format.md` describes them."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import json
import math
import os
import struct
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np

from streamlearn.errors import DataError, UsageError
from streamlearn.store.atomic import StrPath, locked, replacing
from streamlearn.store.migration import migrate_file
from streamlearn.store.values import Arrays, from_json, to_json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

VERSION = 3

_MAGIC = b"\x89streamlearn\r\n\x1a\n"
# After the magic: the version, and the sizes of the array index and of the tree.
_PREAMBLE = struct.Struct("<QQQ")
_CHECKSUM_BYTES = 32
_FIRST_COMPRESSED = 3
# Zstandard's quickest usual level. A large model's weights hardly shrink at any.
_COMPRESSION_LEVEL = 1
_ROWS_AT_ONCE = 2**15
_TYPES = {"float64": np.dtype("<f8"), "int64": np.dtype("<i8")}


@contextlib.contextmanager
def new_model_file(path: StrPath) -> Iterator[BinaryIO]:
    """Lock `path`, and open a file that replaces it once whole. Only a model is replaced."""
    with locked(path), replacing(path) as file:
        require_model_or_nothing(path)
        yield file


def write_tree(file: BinaryIO, tree: Mapping[str, Any]) -> None:
    arrays: Arrays = []
    text = _dumps(to_json(tree, arrays))
    arrays = list(map(np.atleast_1d, arrays))
    # An array of zeros is not stored. Bits are compared, so that -0.0 is kept.
    is_stored = [any(part.view(np.int64).any() for part in _parts(array)) for array in arrays]
    index = _dumps(
        [
            {"type": _type_of(array), "shape": array.shape, "zeros": not stored}
            for array, stored in zip(arrays, is_stored, strict=True)
        ]
    )
    head = _MAGIC, _PREAMBLE.pack(VERSION, len(index), len(text))
    body = (part.data for array in itertools.compress(arrays, is_stored) for part in _parts(array))
    checksum = hashlib.sha256()
    for piece in itertools.chain(head, _compressed(itertools.chain((index, text), body))):
        checksum.update(piece)
        file.write(piece)
    file.write(checksum.digest())


def require_model_or_nothing(path: StrPath) -> None:
    """Refuse to save over any other file, as `--save jan.csv feb.csv` would."""
    if os.path.isfile(path) and not could_be_model(path):
        raise UsageError(
            f"{path} exists and is not a model, so saving would destroy it. Name another file, or "
            "remove this one first."
        )


def could_be_model(path: StrPath) -> bool:
    """Say whether a file starts as a model does, though it may be cut short."""
    with open(path, "rb") as file:
        return _MAGIC.startswith(file.read(len(_MAGIC)))


def read_tree(path: StrPath) -> dict[str, Any]:
    with open(path, "rb") as file:
        magic = file.read(len(_MAGIC))
        if not _MAGIC.startswith(magic):
            raise DataError(f"{path} is not a streamlearn model, or its start is damaged.")
        content = memoryview(file.read())
    body, checksum = content[:-_CHECKSUM_BYTES], hashlib.sha256(magic)
    checksum.update(body)
    if len(body) < _PREAMBLE.size or checksum.digest() != content[-_CHECKSUM_BYTES:]:
        raise DataError(f"{path} is cut short or damaged: its checksum is wrong. Use another copy.")
    version, index_size, tree_size = _PREAMBLE.unpack_from(body)
    require_known(version, path)
    rest = body[_PREAMBLE.size :]
    if version >= _FIRST_COMPRESSED:
        rest = _decompressed(rest)
    index = json.loads(bytes(rest[:index_size]))
    arrays = list(_arrays(index, rest[index_size + tree_size :]))
    hook = functools.partial(from_json, arrays=arrays)
    tree = json.loads(bytes(rest[index_size : index_size + tree_size]), object_hook=hook)
    return migrate_file(dict(tree), version)


def read_outline(path: StrPath) -> dict[str, Any]:
    """Read a file's tree quickly: unchecked, in its own format, and with None for each array.

    It is empty if there is no file that can be read.
    """
    if not os.path.isfile(path):
        return {}
    unreadable = (OSError, ValueError, EOFError, OverflowError, MemoryError)
    with contextlib.suppress(*unreadable, struct.error, zstd.ZstdError), open(path, "rb") as file:
        if file.read(len(_MAGIC)) == _MAGIC:
            version, index_size, tree_size = _PREAMBLE.unpack(file.read(_PREAMBLE.size))
            body = zstd.ZstdFile(file) if version >= _FIRST_COMPRESSED else file
            arrays = [None] * len(json.loads(body.read(index_size)))
            hook = functools.partial(from_json, arrays=arrays)
            return dict(json.loads(body.read(tree_size), object_hook=hook))
    return {}


def checksum_of(path: StrPath) -> str:
    """Read the checksum at the end of a model file, which identifies it."""
    with open(path, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES, 0))
        return file.read().hex()


def require_known(version: int, name: object) -> None:
    if version > VERSION:
        raise DataError(
            f"{name} was saved by a newer streamlearn, in format {version}; this one reads up to "
            f"format {VERSION}. Upgrade streamlearn to open it."
        )


def _compressed(pieces: Iterable[Any]) -> Iterator[bytes]:
    compressor = zstd.ZstdCompressor(_COMPRESSION_LEVEL)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


def _decompressed(frame: memoryview) -> memoryview:
    try:
        return memoryview(zstd.decompress(frame))
    except zstd.ZstdError as error:
        raise ValueError(error) from None


def _arrays(index: list[dict[str, Any]], data: memoryview) -> Iterator[Any]:
    for entry in index:
        dtype, shape = _TYPES[entry["type"]], entry["shape"]
        if entry["zeros"]:
            yield np.broadcast_to(np.zeros((), dtype), shape)
        else:
            size = math.prod(shape) * dtype.itemsize
            yield np.frombuffer(data[:size], dtype).reshape(shape)
            data = data[size:]


def _parts(array: Any) -> Iterator[Any]:
    """Yield an array a few rows at a time, so that a large model is never in memory twice."""
    for at in range(0, array.shape[0], _ROWS_AT_ONCE):
        yield np.ascontiguousarray(array[at : at + _ROWS_AT_ONCE], _TYPES[_type_of(array)])


def _type_of(array: Any) -> str:
    return "float64" if array.dtype.kind == "f" else "int64"


def _dumps(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
