"""Tells the two formats from tables and JSON. A file that could be a table is left to be one."""

from __future__ import annotations

import re

_HEAD_BYTES = 1 << 14
_LONGEST_LINE = 1 << 11
_BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xfe\xff"

_NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_LIBSVM_LINE = re.compile(
    rf"{_NUMBER}(?:\s+qid:\d+)?(?:\s+\d+:(?:{_NUMBER}|(?i:nan|[+-]?inf)))*+\s*(?:#.*)?"
)
_VW_HEAD = re.compile(rf"(?:{_NUMBER}\s+){{0,3}}(?:'\S*\s*|(?<=\s)[^\s,;\"]+)?")
_PAIR = re.compile(rf"(?<=\s)[^\s:,;\"/]++:{_NUMBER}(?![^\s#])")
# A time of day or a duration, perhaps after a date and before a zone.
_CLOCK = re.compile(r"(?:[\d.-]+[T_])?[+-]?\d{1,3}:[0-5]\d(?:\.\d+)?|.*\d[+-]\d\d:\d\d")
_NAMESPACE = re.compile(r"[^|]*\S \|(\w\S*) \S")


def is_libsvm(head: bytes) -> bool:
    lines = _first_lines(head)
    fitting = [line.partition("#")[0] for line in lines if _LIBSVM_LINE.fullmatch(line)]
    if not lines or not _LIBSVM_LINE.fullmatch(lines[0]) or 2 * len(fitting) <= len(lines):
        return False
    # Such as a number, a tab and the score of a match.
    is_table = all(re.fullmatch(r"\S+\t\d+:\d+", line) for line in fitting)
    return not is_table and any(map(_has_pair, fitting))


def is_vw(head: bytes) -> bool:
    lines = _first_lines(head)
    fitting = list(filter(_fits_vw, lines))
    if not lines or not _fits_vw(lines[0]) or 2 * len(fitting) <= len(lines):
        return False
    if any(_has_pair(line.partition("|")[2]) for line in fitting):
        return True
    # Bare words could be cells, unless line after line opens the same namespace.
    namespaces = {(found := _NAMESPACE.match(line)) and found[1] for line in fitting}
    return len(fitting) > 2 and len(namespaces) == 1 and None not in namespaces


def _fits_vw(line: str) -> bool:
    head, *sections = line.split("|")
    # A table has the same spacing at every bar: here later bars have a space on the left alone.
    return (
        bool(sections and _VW_HEAD.fullmatch(head))
        and all(section[-1:].isspace() for section in sections[:-1])
        and sum(not section[:1].strip() for section in sections) <= 1
    )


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
