"""Opens libsvm or Vowpal Wabbit text as a stream."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from streamlearn import Block, Fault, Request, Stream
from streamlearn_plugins.sources.common import warn
from streamlearn_plugins.sources.lines import check_encoding, whole_lines

from .choices import ChoiceReader, has_choices
from .features import FeatureReader
from .formats import LABEL, BadLineError, Format
from .heads import HeadReader, cells_of, labels_of
from .loops.layout import DROPPED
from .recognition import has_weights
from .scanner import Scan, entries_of, scans_of

# Names are compared byte for byte, so these make names that look alike and are not.
_INVISIBLE_MARKS = {
    "\N{NO-BREAK SPACE}".encode(): "no-break spaces, which do not part words. Use plain spaces.",
    b"\xcc": "accents stored apart from their letters, which make other names. Convert it to NFC.",
}


def open_stream(
    request: Request, form: Format, encoding: str | None, weights: bool | None
) -> Stream:
    check_encoding(encoding)
    notes: list[str] = []
    pieces = whole_lines(request, encoding, notes, form.spec)
    # The first piece settles the encoding, which may add a note or refuse the file.
    first = list(itertools.islice(pieces, 1))
    if weights is None:
        weights = bool(first) and has_weights(first[0], request)
    if weights:
        notes.append("weights after the labels")
        request.conventions["libsvm"] = "weights"
    if request.drop:
        notes.append(f"dropped {', '.join(request.drop)}")
    blocks = _blocks(itertools.chain(first, pieces), request, form, weights)
    if is_log := form.is_vw and any(has_choices(piece, request.origin) for piece in first):
        notes.append("each reward is a cost with its sign changed")
    return Stream(blocks=blocks, target=LABEL, notes=tuple(notes), is_log=is_log)


def _blocks(
    pieces: Iterable[bytes], request: Request, form: Format, weights: bool
) -> Iterator[Block]:
    choices = ChoiceReader(request) if form.is_vw and request.schema.action else None
    head_reader = choices or HeadReader(request, weights)
    feature_reader = FeatureReader(request, form)
    for found in scans_of(_warn_of_marks(pieces, request.origin), form.is_vw, weights):
        heads = head_reader.read(found)
        errors, strays = feature_reader.settle(found)
        errors |= heads.errors
        faults = [fault for fault in strays if fault.row not in errors]
        faults += [_skip(found, row, error) for row, error in errors.items()]
        heads.target[list(errors)] = np.nan
        has_labels = request.task == "binary" and not choices
        block = Block(
            target=labels_of(found, heads.target) if has_labels else heads.target,
            sparse=entries_of(found, form.is_vw),
            weight=heads.weight,
            carried={name: cells_of(found, name) for name in request.carry},
            faults=sorted(faults, key=lambda fault: fault.row),
            origin=request.origin,
            lines=found.lines,
        )
        yield choices.with_choices(block) if choices else block
    feature_reader.warn_of_unseen()


def _warn_of_marks(pieces: Iterable[bytes], origin: str) -> Iterator[bytes]:
    """Pass on the pieces, and warn once of each of the `_INVISIBLE_MARKS` that they hold."""
    marks = dict(_INVISIBLE_MARKS)
    for piece in pieces:
        # Looking for one byte is many times faster than looking for several.
        for mark in [mark for mark in marks if mark[-1] in piece and mark in piece]:
            warn(f"{origin} has {marks.pop(mark)}")
        yield piece


def _skip(found: Scan, row: int, error: BadLineError) -> Fault:
    """Drop the features of a row, and give its fault."""
    rows = found.rows
    found.tokens["kind"][rows["stop"][row - 1] if row else 0 : rows["stop"][row]] = DROPPED
    line = found.text[rows["start"][row] : rows["end"][row]].tobytes().decode()
    return Fault(row=row, reason=str(error), skipped=True, column=error.part, text=line)
