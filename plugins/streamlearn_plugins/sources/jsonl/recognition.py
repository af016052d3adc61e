"""Tells JSON from other text."""

from __future__ import annotations

import re

# Comments, and the fence around text that was copied from Markdown.
REMARKS = rb"(?:[\s\x1e]|(?://|```)[^\n]*+\n)*+"

_START = re.compile(
    rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?"
    + REMARKS
    + rb"""(?:(?:\[\s*)?\{\s*(?:["'}]|\Z)|\[\s*(?:\[|\]?\s*\Z)|\[[-\d.,\s]+\]\s*\n)"""
)
_INDENTED_MEMBER = re.compile(rb'^[ \t]*\{\r?\n[ \t]+"[^"\n]*": ', re.MULTILINE)
_ANOTHER_ROW = re.compile(rb'^\{\s*"[^\n]*\}\s*$', re.MULTILINE)


def is_json(head: bytes) -> bool:
    # Without its zero bytes, UTF-16 looks like ASCII.
    head = head[: 1 << 16].replace(b"\0", b"")
    if _START.match(head) or _INDENTED_MEMBER.search(head, 0, 1000):
        return True
    # A log that is joined in the middle starts with part of a line.
    first_lines = b"\n".join(head.split(b"\n", 4)[:4])
    return len(_ANOTHER_ROW.findall(first_lines)) >= max(min(head.count(b"\n"), 4) - 1, 1)
