"""Opening a file: the stages, joined."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from streamlearn import Block, Categories, Fault, Request, Stream
from streamlearn_plugins.sources.lines import check_encoding, whole_lines
from streamlearn_plugins.sources.scanning.sparse_layout import DROPPED

from .features import FeatureReader
from .formats import LABEL, Format
from .heads import HeadReader
from .matrix import matrix_of
from .scanner import Scan, Scanner
from .vocabulary import Vocabulary


def open_stream(request: Request, form: Format, encoding: str | None) -> Stream:
    assert request.chunks is not None
    check_encoding(encoding)
    notes: list[str] = []
    pieces = whole_lines(request.chunks, encoding, request.origin, notes, form.spec)
    # The first piece settles the encoding, which may add a note or refuse the file.
    first = list(itertools.islice(pieces, 1))
    if request.drop:
        notes.append(f"dropped {', '.join(request.drop)}")
    blocks = _Reader(request, form).blocks(itertools.chain(first, pieces))
    return Stream(blocks=blocks, target=LABEL, notes=tuple(notes))


class _Reader:
    def __init__(self, request: Request, form: Format):
        self._form = form
        self._origin = request.origin
        self._heads = HeadReader(request, form)
        self._features = FeatureReader(request, form)
        self._vocabulary = Vocabulary(self._form.is_vw)

    def blocks(self, pieces: Iterable[bytes]) -> Iterator[Block]:
        line, scanner = 1, Scanner(self._form.is_vw)
        for piece in pieces:
            while piece:
                found = scanner.scan(piece)
                if len(found.rows):
                    yield self._block(piece, found, line)
                piece, line = piece[found.size :], line + found.lines
        self._features.warn_of_unseen()

    def _block(self, piece: bytes, found: Scan, first_line: int) -> Block:
        rows = found.rows
        heads = self._heads.read(piece, rows)
        errors, strays = self._features.settle(found)
        errors |= heads.errors

        faults = [fault for fault in strays if fault.row not in errors]
        for row, error in errors.items():
            start, _, end, _, stop, *_ = rows.item(row)
            found.tokens["kind"][rows["stop"][row - 1] if row else 0 : stop] = DROPPED
            line = piece[start:end].decode()
            faults.append(
                Fault(row=row, reason=str(error), skipped=True, column=error.part, text=line)
            )
        if isinstance(heads.target, Categories):
            heads.target.codes[list(errors)] = -1
        else:
            heads.target[list(errors)] = np.nan

        if self._vocabulary.is_full:
            self._vocabulary = Vocabulary(self._form.is_vw)
        matrix = matrix_of(found, self._vocabulary, self._form.is_vw)
        return Block(
            target=heads.target,
            sparse=matrix,
            # Even indices go by name, or the width would depend on where the block ends.
            names=self._vocabulary.names,
            weight=heads.weight,
            carried=heads.carried,
            faults=sorted(faults, key=lambda fault: fault.row),
            origin=self._origin,
            lines=first_line + rows["line"],
        )
