"""What the tests of libsvm and Vowpal Wabbit text share, and plain readers to compare with."""

import itertools
import math
import re
from typing import NamedTuple

from streamlearn import Categories, Request, is_missing
from streamlearn_plugins.sources import sparse_text

SKIPPED = "skipped"


class Row(NamedTuple):
    line: int
    target: object
    weight: float
    features: object


def blocks(spec, text, cuts=(), **fields):
    data = text.encode() if isinstance(text, str) else text
    edges = [0, *cuts, len(data)]
    chunks = (data[start:end] for start, end in itertools.pairwise(edges))
    request = Request(chunks=filter(None, chunks), origin="rows", **fields)
    return list(getattr(sparse_text, spec)().open(request).blocks)


def read(spec, text, cuts=(), **fields):
    """The rows, with None for NaN. A skipped row has `SKIPPED` for its features."""
    rows = []
    for block in blocks(spec, text, cuts, **fields):
        target = block.target
        if isinstance(target, Categories):
            targets = [target.levels[code] if code >= 0 else None for code in target.codes]
        else:
            targets = list(map(_finite, target.tolist()))
        skipped = {fault.row for fault in block.faults if fault.skipped}
        for at, record in enumerate(block.to_records()):
            weight = 1.0 if block.weight is None or at in skipped else block.weight[at]
            assert len(record) == block.sparse.starts[at + 1] - block.sparse.starts[at]
            features = SKIPPED if at in skipped else {k: _finite(v) for k, v in record.items()}
            rows.append(Row(block.lines[at], targets[at], weight, features))
    return rows


def features(spec, text, **fields):
    return [row.features for row in read(spec, text, **fields)]


def plainly_read(spec, text):
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if row := (_libsvm_line if spec == "libsvm" else _vw_line)(line):
                rows.append(Row(number, *row))
        except ValueError:
            rows.append(Row(number, None, 1.0, SKIPPED))
    return rows


def _libsvm_line(line):
    words = line.split("#")[0].split()
    if not words:
        return None
    target = None if ":" in words[0] else _label(words.pop(0))
    if words and words[0].startswith("qid:"):
        del words[0]
    pairs = []
    for word in words:
        index, value = word.split(":", 1)
        if not (index.isascii() and index.isdigit() and int(index) < 2**64):
            raise ValueError
        pairs.append((int(index), _number(value, math.nan)))
    return target, 1.0, _summed(pairs)


def _vw_line(line):
    head, *sections = line.split("|")
    words = head.split()
    if not sections and (not words or words[0].startswith("#")):
        return None
    words = head.split("\t", 1)[-1].split()
    if words and (words[-1].startswith("'") or (sections and not head[-1].isspace())):
        words.pop()
    weight, *initial = map(float, words[1:] or ["1"])
    if not 0 <= weight < math.inf or len(initial) > 1:
        raise ValueError
    pairs = []
    for section in sections:
        written = re.sub(r"(?<!\S)([^\s:]*:)\s+(?=[^\s:]+(?!\S))", r"\1", section).split()
        namespace, colon, scale = (written.pop(0) if section[:1].strip() else "").partition(":")
        if not math.isfinite(scale := float(scale) if colon else 1.0):
            raise ValueError
        nameless = iter(range(len(written)))
        for word in written:
            name, colon, value = word.partition(":")
            name = f"{namespace}^" * bool(namespace) + (name or str(next(nameless)))
            number = _number(value, None) if colon else 1.0
            pairs.append((f"{name}={value}", 1.0) if number is None else (name, scale * number))
    sums = {name: value for name, value in _summed(pairs).items() if value != 0}
    return _label(words[0]) if words else None, weight, sums


def _label(text):
    if is_missing(text) and text.lower() != "nan":
        return None
    if not math.isfinite(float(text)):
        raise ValueError
    return float(text)


def _number(text, otherwise):
    try:
        return float(text)
    except ValueError:
        return math.nan if is_missing(text) else otherwise


def _summed(pairs):
    sums = {}
    for name, value in pairs:
        sums[name] = sums[name] + value if name in sums else value
    return {name: _finite(value) for name, value in sums.items()}


def _finite(number):
    return number if math.isfinite(number) else None
