"""Tells the two formats from tables and JSON. A file that could be a table is left to be one."""

from __future__ import annotations

import re
from collections import Counter

from streamlearn import Request

_HEAD_BYTES = 1 << 14
_LONGEST_LINE = 1 << 11
_BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xfe\xff"

_NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_LIBSVM_LINE = re.compile(
    rf"{_NUMBER}(?::{_NUMBER}(?=\s+\S+:))?(?:\s+qid:\d+)?(?:\s+\d+:(?:{_NUMBER}|(?i:nan|[+-]?inf)))*+\s*(?:#.*)?"
)
# Labels of any kind, so that those which cannot be learnt are refused as what they are.
_LABEL = r"(?:[-+.\d][-+.\d:,eE]*+|shared|ccb|slates|ca|action|slot)"
_VW_HEAD = re.compile(rf"(?:[^\s,;\"]*\t)?(?:{_LABEL}\s+)*+(?:'[^|]*|[^\s,;\"]+|{_LABEL})?")
_PAIR = re.compile(rf"(?<=\s)[^\s:,;\"/]*+:{_NUMBER}(?![^\s#])")
# A time of day or a duration, perhaps after a date and before a zone.
_CLOCK = re.compile(r"(?:[\d.-]+[T_])?[+-]?\d{1,3}:[0-5]\d(?:\.\d+)?|.*\d[+-]\d\d:\d\d")
_LONE_VALUE = re.compile(r"(?:[-+$€£]?\d[-+.,:/\dT%]*(?: \d\d:[\d:]+)?|NA)?")


def is_libsvm(head: bytes) -> bool:
    lines = _first_lines(head)
    fitting = [line.partition("#")[0] for line in lines if _LIBSVM_LINE.fullmatch(line)]
    if not lines or not _LIBSVM_LINE.fullmatch(lines[0]) or 2 * len(fitting) <= len(lines):
        return False
    # Such as a number, a tab and the score of a match.
    is_table = all(re.fullmatch(r"\S+\t\d+:\d+", line) for line in fitting)
    return not is_table and any(map(_has_pair, fitting))


def has_weights(head: bytes, request: Request) -> bool:
    """Say whether libsvm lines start with `label:weight`, and not with a feature."""
    rows = [re.findall(r"(\S*):\S*|\S+", line.partition("#")[0]) for line in _first_lines(head)]
    # Of each line that starts with a pair, what precedes the colons.
    pairs = [row for row in rows if row and row[0] not in ("", "qid")]
    if not pairs:
        return False
    labels = {row[0] for row in pairs}
    if not all(map(str.isdecimal, labels)) or any(row[1:2] == ["qid"] for row in pairs):
        return all(re.fullmatch(_NUMBER, label) for label in labels)
    # Indices rise along a line, so a first one that does not is a label.
    indices = [[int(word) for word in row if word.isdecimal()] for row in pairs]
    if all(row[1:] == sorted(set(row[1:])) for row in indices) and any(
        len(row) > 2 and row[0] >= row[1] for row in indices
    ):
        return True
    if "libsvm" in request.conventions:
        return labels == {"0", "1"}
    # A new model can make nothing of rows that all lack their labels.
    return request.labelled and len(pairs) == len(rows) and not request.schema.target


def is_vw(head: bytes) -> bool:
    lines = _first_lines(head)
    fitting = list(filter(_fits_vw, lines))
    if not lines or not _fits_vw(lines[0]) or 2 * len(fitting) <= len(lines):
        return False
    rows = [line.split("|") for line in fitting]
    # A line that starts with one word touching the bar has no label, and is more likely a table's.
    rows = [row for row in rows if len(row[0].split()) != 1 or _has_space(row[0] + row[1][:1])]
    if 2 * len(rows) <= len(fitting):
        return False
    if any(_has_pair(section) for row in rows for section in row[1:]):
        fits = [len(row) < 3 or all(map(_is_vw_section, row[1:])) for row in rows]
        return 2 * sum(fits) > len(rows)
    # Bare words could be cells, unless namespaces recur, or a table would have a text target.
    opened = Counter(
        word
        for row in rows
        for word in {s.split()[0] for s in row[1:] if s[:1].strip() and len(s.split()) > 1}
    )
    is_spaced = all(section[-1:].isspace() for row in rows for section in row[1:-1])
    if is_spaced and any(2 * count > len(rows) for count in opened.values()):
        return all(_is_label(row[0]) for row in rows[:1])
    pairs = [row for row in rows if len(row) == 2 and _is_label(row[0])]
    has_words = any(not _LONE_VALUE.fullmatch(row[1].strip()) for row in pairs)
    is_apart = all(row[0][-1:].isspace() or row[1][:1].isspace() or not row[1] for row in pairs)
    return len(pairs) == len(rows) and has_words and is_apart


def _fits_vw(line: str) -> bool:
    head, *sections = line.split("|")
    return bool(sections and _VW_HEAD.fullmatch(head))


def _has_space(text: str) -> bool:
    return any(map(str.isspace, text))


def _is_label(head: str) -> bool:
    """Say whether what precedes the first bar is more than a table's first name."""
    return not head or bool(re.search(r"\d|^shared|'", head))


def _is_vw_section(section: str) -> bool:
    """Say whether the text after a bar is more than a table's cell: one word in spaces."""
    is_cell = section[:1].isspace() and len(section.split()) == 1 and ":" not in section
    return not is_cell


def _has_pair(text: str) -> bool:
    return any(not _CLOCK.fullmatch(pair) for pair in _PAIR.findall(text))


def _first_lines(head: bytes) -> list[str]:
    # Without its NULs, UTF-16 is near enough to ASCII.
    text = head[:_HEAD_BYTES].replace(b"\0", b"").lstrip(_BYTE_ORDER_MARKS)
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(b"#")]
    if len(lines) > 1 and not text.endswith((b"\n", b"\r")):
        lines.pop()
    return [
        (line if len(line) < _LONGEST_LINE else line[:_LONGEST_LINE].rsplit(None, 1)[0]).decode(
            "latin-1"
        )
        for line in lines
    ]
