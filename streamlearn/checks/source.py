"""The checks of a source."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Iterator
from dataclasses import replace

from streamlearn.checks import law, learning
from streamlearn.checks.reading import ROWS, SourceProbe, between, blocks_of, difference, read
from streamlearn.checks.results import Check, Inapplicable, Refuted, shown
from streamlearn.contracts import Block, Request, Stream
from streamlearn.inputs.byte_stream import ByteStream

__all__ = ["CHECKS", "SourceProbe"]

_PARTS = 3
_MOST_ROWS_COUNTED = 200_000
# Primes, so that pieces end inside lines, numbers and characters.
_PIECES = (1, 2, 3, 5, 7, 61, 509, 4093)


def opens(probe: SourceProbe) -> str:
    return f"It gave {len(probe.first):,} rows for a {probe.task} task."


def repeatable(probe: SourceProbe) -> str:
    first = probe.first
    other = read(probe.open(seed=1))
    for seed, reading, source in (0, first, probe.source), (1, other, probe.rebuilt()):
        if found := difference(reading.blocks, read(probe.open(source, seed=seed)).blocks):
            if first.stream.position:
                raise Inapplicable("It gives other rows each time, and keeps a position instead.")
            raise Refuted(f"Opened twice with the seed {seed}, {found}.")
    if difference(first.blocks, other.blocks):
        return "The same seed gives the same rows, and another gives others."
    if first.stream.law:
        raise Refuted("It declares a law, but the seeds 0 and 1 give the same rows.")
    return "It gives the same rows each time, whatever the seed."


def resumable(probe: SourceProbe) -> str:
    first = probe.first
    if first.stream.position:
        if found := difference(between(first.blocks, first.cut), _rest(probe), first.cut):
            raise Refuted(f"Read on, and reopened at the position {first.position!r}, {found}.")
        return f"Reopened at its position after row {first.cut:,}, it carries on from there."
    fewer = len(first) // 3 + 1
    shorter = read(probe.open(rows=fewer), fewer)
    if found := difference(shorter.blocks, between(first.blocks, 0, fewer)):
        raise Refuted(
            f"Asked for {fewer:,} rows and for {ROWS:,}, {found}. A resumed run reads past the "
            "rows that it has learnt, so a longer run must begin with them."
        )
    return "A longer run begins with the rows of a shorter one."


def _rest(probe: SourceProbe) -> list[Block]:
    """Read the rows that a run would get if it were resumed at the first reading's cut."""
    first = probe.first
    if not first.stream.position:
        return between(read(probe.open(probe.rebuilt())).blocks, first.cut)
    left = len(first) - first.cut
    return read(probe.open(probe.rebuilt(), position=first.position), left).blocks if left else []


def length(probe: SourceProbe) -> str:
    if probe.first.stream.rows is None and probe.first.stream.progress is None:
        raise Inapplicable("It declares neither its rows nor its progress.")
    # Without a limit, a source that ignores `Request.rows` may have no end.
    for asked in (ROWS, None):
        stream, count, share = probe.open(rows=asked), 0, 0.0
        enough = (asked or _MOST_ROWS_COUNTED) if stream.rows else ROWS
        for block in blocks_of(stream):
            count += len(block)
            if stream.progress and not share <= (share := stream.progress()) <= 1:
                raise Refuted(
                    f"After {count:,} rows, progress() is {shown(share)}. It must rise from 0 to 1."
                )
            if stream.rows is not None and count > stream.rows:
                raise Refuted(f"Stream.rows is {stream.rows:,}, but it gave {count:,} or more.")
            if count > enough or (count == enough and stream.rows is None):
                break
        else:
            if stream.rows is not None and count < stream.rows and count != asked:
                raise Refuted(f"Stream.rows is {stream.rows:,}, but it gave {count:,}.")
    if stream.rows is None:
        return "Its progress rises from 0 to at most 1."
    if count < stream.rows:
        return f"It gave the first {count:,} of the {stream.rows:,} rows that it declares."
    return f"It gave the {count:,} rows that it declares."


def file_format(probe: SourceProbe) -> str:
    source = probe.source
    if not source.suffixes or probe.sample is None:
        raise Inapplicable("It reads no files.")
    if isinstance(source.suffixes, str):
        raise Refuted(f"suffixes must be a tuple, as in ({source.suffixes!r},).")
    for suffix in source.suffixes:
        if suffix != "*" and not (suffix.startswith(".") and suffix == suffix.lower()):
            raise Refuted(f"The suffix {suffix!r} matches no file. Write it like '.csv'.")
    if source.recognises and not source.recognises(head := ByteStream(probe.sample).head()):
        raise Refuted(f"recognises is false for the sample, which starts with {head[:40]!r}.")

    def open_in_pieces(request: Request) -> Stream:
        assert request.chunks is not None
        return source.open(replace(request, chunks=_pieces(request.chunks)))

    pieces = read(probe.open(replace(source, open=open_in_pieces)))
    if found := difference(probe.first.blocks, pieces.blocks):
        raise Refuted(f"Read whole, and in chunks that end anywhere, {found}.")
    return "It reads the same rows wherever the chunks end."


def _pieces(chunks: Iterator[bytes]) -> Iterator[bytes]:
    sizes = itertools.cycle(_PIECES)
    for chunk in chunks:
        start = 0
        while start < len(chunk):
            yield chunk[start : (start := start + next(sizes))]


def split(probe: SourceProbe) -> str:
    """Check that `Source.split` shares out a file's rows, or gives a generator's distinct draws."""
    source, first = probe.source, probe.first
    if source.split is None:
        raise Inapplicable("It cannot be shared among workers.")
    request = Request(task=probe.task, rows=ROWS)
    if path := probe.sample if source.suffixes else None:
        chunks = ByteStream(path).chunks()
        request = replace(request, rows=None, path=path, origin=path, chunks=chunks)
    parts = source.split(request, _PARTS)
    try:
        parts = pickle.loads(pickle.dumps(parts))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise Refuted(f"Its parts cannot be pickled, so no worker can get them: {error}") from None
    if not parts:
        raise Inapplicable("It does not cut this input.")
    if len(parts) > _PARTS:
        raise Refuted(f"Asked for {_PARTS} parts, it gave {len(parts)}.")
    pieces = [read(probe.open(rows=request.rows, part=part)).blocks for part in parts]
    joined = between(itertools.chain(*pieces), 0)
    if found := difference(first.blocks, joined):
        if path:
            raise Refuted(f"Read whole, and in {len(parts)} parts, {found}.")
        if (rows := sum(map(len, itertools.chain(*pieces)))) != len(first):
            raise Refuted(f"Its parts hold {rows:,} rows in all, not {len(first):,}.")
        heads = [between(piece, 0, len(first) // _PARTS) for piece in pieces]
        for one, other in itertools.combinations(filter(None, heads), 2):
            if not difference(one, other):
                raise Refuted("Two of its parts begin with the same rows.")
    return f"Its {len(parts)} parts share out the rows."


def saves_and_resumes(probe: SourceProbe) -> str:
    first = probe.first
    return learning.require_same_after_saving(
        first.blocks,
        between(first.blocks, 0, first.cut),
        _rest(probe),
        loss=learning.PLAIN_LOSSES[probe.task],
        mirror=learning.PLAIN_MIRROR,
    )


CHECKS: dict[str, Check] = {
    "opens": opens,
    "repeatable": repeatable,
    "resumable": resumable,
    "length": length,
    "file format": file_format,
    "split": split,
    "sizes": law.sizes,
    "dependence": law.dependence,
    "best model": law.best_model,
    "compiles": learning.nothing_to_compile,
    "saves and resumes": saves_and_resumes,
}
